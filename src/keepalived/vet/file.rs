//! From a `script` line to a file, with the checks that keepalived makes when it loads one.

use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::exec::{self, Start};
use super::tree::{EXECUTE, Entry, Tree};
use super::{Fault, Outcome, Vetted};
use crate::format::text::shell_word;
use crate::keepalived::command::Command;
use crate::keepalived::config::{Config, split_arguments};
use crate::keepalived::identity::Identity;
use crate::keepalived::installation::VersionSource;
use crate::keepalived::shell::SHELLS;
use crate::keepalived::version::Version;
use crate::node::root::file_name;

/// Programs that choose what to do by the name that they are started under.
const MULTI_CALL: [&str; 5] = ["killall5", "busybox", "toybox", "coreutils", "snap"];

impl Vetted {
    /// Sets the command and its file, and notes their faults.
    pub(super) fn find_command(&mut self, tree: &Tree, config: &Config) {
        let version = tree.node.version();
        let operand = self.script.command.clone().map(|command| command.value);
        let operand = operand.as_deref().unwrap_or_default();
        let Some(mut argv) = words(operand, version) else {
            return self.fault(Fault::OpenQuote, Outcome::Dropped);
        };
        let Some(written) = argv.first().map(PathBuf::from) else {
            return self.fault(Fault::NoCommand, Outcome::Dropped);
        };
        let only_opens = operand.as_bytes().starts_with(b"</") && version.resolves_links();
        self.command = Some(match version.uses_shell() || only_opens {
            true => Command::Shell(operand.to_owned()),
            false => Command::Exec {
                program: written.clone(),
                argv: argv.clone(),
            },
        });
        if only_opens {
            return;
        }
        if version.uses_shell() && has_open_quote(operand.as_bytes()) {
            self.fault(Fault::OpenQuote, Outcome::ExecFails);
        }
        // Up to 1.3.5, a slash in any argument turns the search off.
        let searched = match version.resolves_links() {
            true => written.as_os_str(),
            false => operand,
        };
        let has_directory = searched.as_bytes().contains(&b'/');
        let path = match has_directory {
            true => Ok(tree.context.cwd.join(&written)),
            false => search(tree, &written, self.identity.as_ref()),
        };
        let found = path.and_then(|path| Ok((find(tree, &path)?, path)));
        let (file, path) = match found {
            Ok(found) => found,
            Err(fault @ Fault::UnseenFile(_)) => return self.fault(fault, Outcome::Unknown),
            Err(fault) => return self.fault(fault, Outcome::Dropped),
        };
        self.file = Some(file.path.clone());
        let is_named = version.keeps_script_name() && has_directory;
        // From 2.3, a relative name is put under `/`, whatever the working directory.
        let name = match is_named {
            true => name_for(tree, &Path::new("/").join(&written), &file.path),
            false => name_for(tree, &path, &file.path),
        };
        if !version.uses_shell() {
            argv[0] = name.clone().into();
            let is_resolved = version.keeps_script_name() && !config.keeps_links;
            self.command = Some(Command::Exec {
                program: if is_resolved { &file.path } else { &name }.clone(),
                argv: argv.clone(),
            });
        }
        let is_renamed = !version.uses_shell() && name.file_name() != written.file_name();
        if is_renamed && MULTI_CALL.contains(&file_name(&name)) {
            self.fault(Fault::NameLost(path.clone()), Outcome::Runs);
        }
        let Some(identity) = self.identity.clone() else {
            return;
        };
        if !has_directory && identity.uid != 0 && !version.searches_as_others() {
            self.fault(Fault::Unsearchable(path.clone()), dropped_if_sure(tree));
        }
        match refusal(tree, &identity, &path, &file) {
            Some(fault @ Fault::Unreachable(_)) if !version.resolves_links() => {
                return self.fault(fault, Outcome::ExecFails);
            }
            Some(fault) => return self.fault(fault, Outcome::Dropped),
            None => {}
        }
        if identity.uid == 0 || identity.gid == 0 || file.grants_root() {
            self.faults.extend(insecurity(tree, config, &name, &file));
        }
        match exec::predict(tree, &identity, &file) {
            Start::Directly => {}
            Start::ThroughShell => self.command = Some(shell_line(&argv)),
            Start::Fails(fault, outcome) => self.fault(Fault::Exec(fault), outcome),
        }
        let is_shell = SHELLS.contains(&file_name(&written));
        let operand = argv.get(1).map(Path::new);
        if let Some(operand) = operand.filter(|it| is_shell && it.is_absolute())
            && let Err(Fault::Missing { path, .. }) = find(tree, operand)
            && shell_word(&path.to_string_lossy()) == path.to_string_lossy()
        {
            self.fault(Fault::MissingOperand(path), Outcome::Runs);
        }
    }
}

/// The outcome for a fault of newer versions alone, which a guess at the version must not condemn.
fn dropped_if_sure(tree: &Tree) -> Outcome {
    match tree.node.version_source {
        VersionSource::Assumed => Outcome::Runs,
        _ => Outcome::Dropped,
    }
}

/// The command's words; for a shell, only the first matters.
fn words(operand: &OsStr, version: Version) -> Option<Vec<OsString>> {
    if !version.uses_shell() {
        return split_arguments(operand, version);
    }
    let words = operand.as_bytes().split(|&byte| byte == b' ');
    let words = words.filter(|word| !word.is_empty());
    Some(words.map(|word| OsStr::from_bytes(word).into()).collect())
}

fn shell_line(argv: &[OsString]) -> Command {
    let words: Vec<_> = (argv.iter().map(|it| shell_word(&it.to_string_lossy()))).collect();
    Command::Shell(words.join(" ").into())
}

/// The first file of this name in `PATH` that the user can execute, or else the first at all.
fn search(tree: &Tree, name: &Path, identity: Option<&Identity>) -> Result<PathBuf, Fault> {
    let path = tree.context.search_path();
    let mut refused = None;
    for directory in path.split(':') {
        let candidate = tree.context.cwd.join(directory).join(name);
        match (tree.target(&candidate), identity) {
            (Ok(file), Some(who)) if refusal(tree, who, &candidate, &file).is_some() => {
                refused.get_or_insert(candidate);
            }
            (Ok(_), _) => return Ok(candidate),
            (Err(_), _) => {}
        }
    }
    refused.ok_or_else(
        || match tree.leaves_out(&Path::new("/usr/bin").join(name)) {
            true => Fault::UnseenFile(name.to_owned()),
            false => Fault::NotInPath {
                name: name.to_string_lossy().into_owned(),
                path,
            },
        },
    )
}

fn find(tree: &Tree, path: &Path) -> Result<Entry, Fault> {
    tree.target(path).map_err(|error| {
        if error.kind() == io::ErrorKind::PermissionDenied || tree.leaves_out(path) {
            return Fault::UnseenFile(path.to_owned());
        }
        let absent = (path.ancestors()).take_while(|part| !tree.node.root.exists(part));
        Fault::Missing {
            path: path.to_owned(),
            absent: absent.last().unwrap_or(path).to_owned(),
        }
    })
}

/// The name under which keepalived knows a file after loading.
///
/// Before 2.3 that is the link's target, unless the link's own name leads to the same file in the
/// target's directory, as with busybox.
fn name_for(tree: &Tree, path: &Path, real: &Path) -> PathBuf {
    let version = tree.node.version();
    if version.keeps_script_name() || !version.resolves_links() {
        return path.components().collect();
    }
    let alias = real.with_file_name(path.file_name().unwrap_or_default());
    match tree.target(&alias) {
        Ok(file) if file.path == real => alias,
        _ => real.to_owned(),
    }
}

fn refusal(tree: &Tree, who: &Identity, path: &Path, file: &Entry) -> Option<Fault> {
    let mut parts = [path, &file.path]
        .into_iter()
        .flat_map(|it| tree.components(it));
    if let Some(dir) = parts.find(|it| it.is(libc::S_IFDIR) && !it.allows(who, EXECUTE)) {
        return Some(Fault::Unreachable(dir));
    }
    let is_executable = file.is(libc::S_IFREG) && file.allows(who, EXECUTE);
    (!is_executable).then(|| Fault::NotExecutable(file.clone()))
}

/// The walk down the path that keepalived makes for a script with root's rights.
fn insecurity(tree: &Tree, config: &Config, name: &Path, file: &Entry) -> Option<(Fault, Outcome)> {
    if let Err(fault) = find(tree, name) {
        return Some((fault, Outcome::Dropped));
    }
    let mut parts = tree.components(name);
    if tree.node.version().resolves_links() {
        let mut directories = parts.iter().filter(|it| it.path != name);
        if let Some(link) = directories.find(|it| it.is(libc::S_IFLNK)) {
            return Some((
                Fault::LinkedDirectory(link.path.clone()),
                dropped_if_sure(tree),
            ));
        }
        parts.extend(tree.components(&file.path));
    } else {
        parts = parts.iter().flat_map(|it| tree.target(&it.path)).collect();
    }
    let part = parts.into_iter().find(Entry::is_insecure)?;
    let outcome = match config.script_security {
        Some(_) => Outcome::Dropped,
        None => Outcome::Runs,
    };
    Some((Fault::Insecure(part), outcome))
}

/// Whether a shell is sure to find a single quote open.
fn has_open_quote(text: &[u8]) -> bool {
    let quotes = text.iter().filter(|&&byte| byte == b'\'').count();
    quotes % 2 == 1 && !text.iter().any(|byte| b"\\\"#".contains(byte))
}
