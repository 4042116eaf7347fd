//! From a `script` line to a file, with the checks that keepalived makes when it loads one.

use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::exec::{self, Start};
use super::tree::{EXECUTE, Tree, TreeEntry};
use super::{Defect, Fault, Vetted, Vetting};
use crate::format::suggest::nearest;
use crate::format::text::shell_path;
use crate::keepalived::command::KernelCommand;
use crate::keepalived::config::split_arguments;
use crate::keepalived::identity::ScriptIdentity;
use crate::keepalived::installation::VersionSource;
use crate::keepalived::shell::SHELLS;
use crate::keepalived::version::Version;
use crate::node::root::file_name;

/// Programs that choose what to do by the name that they are started under.
const MULTI_CALL: [&str; 5] = ["killall5", "busybox", "toybox", "coreutils", "snap"];

impl Vetted {
    /// Splits the operand, sets the command and its file, and notes their faults.
    pub(super) fn find_command(&mut self, tree: &Tree) {
        let version = tree.node.version();
        let Some(argv) = words(&self.operand, version) else {
            return self.fault(Fault::OpenQuote, Vetting::Dropped);
        };
        if self.operand.as_bytes().starts_with(b"</") && version.resolves_links() {
            // keepalived has a shell open the file, and looks at nothing.
            self.command = Some(KernelCommand::Shell(self.operand.clone()));
            return;
        }
        if version.uses_shell() && has_open_quote(self.operand.as_bytes()) {
            self.fault(Fault::OpenQuote, Vetting::ExecFails);
        }
        self.find_program(tree, argv);
    }

    pub(super) fn find_program(&mut self, tree: &Tree, mut argv: Vec<OsString>) {
        let version = tree.node.version();
        let Some(written) = argv.first().map(PathBuf::from) else {
            return self.fault(Fault::NoCommand, Vetting::Dropped);
        };
        self.command = Some(if version.uses_shell() {
            KernelCommand::Shell(self.operand.clone())
        } else {
            let (program, argv) = (written.clone(), argv.clone());
            KernelCommand::Exec { program, argv }
        });
        let program = match locate(tree, &written, &self.operand, self.identity.as_ref()) {
            Ok(program) => program,
            Err(fault @ Fault::UnseenFile(_)) => return self.fault(fault, Vetting::Unknown),
            Err(fault) => return self.fault(fault, Vetting::Dropped),
        };
        let (path, name, file) = (&program.path, &program.name, &program.file);
        self.file = Some(file.path.clone());
        if !version.uses_shell() {
            argv[0] = name.clone().into();
            let is_resolved = version.keeps_script_name() && !tree.keeps_links;
            self.command = Some(KernelCommand::Exec {
                program: if is_resolved { &file.path } else { name }.clone(),
                argv: argv.clone(),
            });
            if name.file_name() != written.file_name() && MULTI_CALL.contains(&file_name(name)) {
                self.fault(Fault::NameLost(path.clone()), Vetting::Runs);
            }
        }
        if let Some(identity) = self.identity.clone() {
            self.judge_access(tree, &identity, &program, &argv);
        }
        if SHELLS.contains(&file_name(&written))
            && let Some(operand) = argv.get(1).map(Path::new)
            && operand.is_absolute()
            && let Err(Fault::Missing { path, similar, .. }) = find(tree, operand)
            && shell_path(&path) == path.to_string_lossy()
        {
            self.fault(Fault::MissingOperand { path, similar }, Vetting::Runs);
        }
    }

    /// Notes what keeps `who` from running the program, at load or afterwards.
    fn judge_access(
        &mut self,
        tree: &Tree,
        who: &ScriptIdentity,
        program: &FirstWordFile,
        argv: &[OsString],
    ) {
        let version = tree.node.version();
        let (path, name, file) = (&program.path, &program.name, &program.file);
        if program.was_searched && who.uid != 0 && !version.searches_as_others() {
            self.fault(Fault::Unsearchable(path.clone()), dropped_if_sure(tree));
        }
        match refusal(tree, who, path, file) {
            Some(fault @ Fault::Unreachable(_)) if !version.resolves_links() => {
                return self.fault(fault, Vetting::ExecFails);
            }
            Some(fault) => return self.fault(fault, Vetting::Dropped),
            None => {}
        }
        if who.uid == 0 || who.gid == 0 || file.grants_root() {
            self.defects.extend(insecurity(tree, name, file));
        }
        match exec::predict(tree, who, file) {
            Start::Directly => {}
            Start::ThroughShell => self.command = Some(KernelCommand::shell_line(argv)),
            Start::Fails(fault, outcome) => self.fault(Fault::Exec(fault), outcome),
        }
    }
}

/// The file behind the first word of a command.
struct FirstWordFile {
    /// Where the word leads, before links are resolved.
    path: PathBuf,
    /// The name under which keepalived starts the file.
    name: PathBuf,
    file: TreeEntry,
    /// Whether it was found through `PATH`.
    was_searched: bool,
}

fn locate(
    tree: &Tree,
    written: &Path,
    operand: &OsStr,
    who: Option<&ScriptIdentity>,
) -> Result<FirstWordFile, Fault> {
    let version = tree.node.version();
    // Up to 1.3.5, a slash in any argument turns the search off.
    let decisive = if version.resolves_links() {
        written.as_os_str()
    } else {
        operand
    };
    let was_searched = !decisive.as_bytes().contains(&b'/');
    let path = if was_searched {
        search(tree, written, who)?
    } else {
        tree.context.cwd.join(written)
    };
    let file = find(tree, &path)?;
    // From 2.3, a relative name is put under `/`, whatever the working directory.
    let name = if version.keeps_script_name() && !was_searched {
        name_for(tree, &Path::new("/").join(written), &file.path)
    } else {
        name_for(tree, &path, &file.path)
    };
    Ok(FirstWordFile {
        path,
        name,
        file,
        was_searched,
    })
}

/// The outcome for a fault of newer versions alone, which a guess at the version must not condemn.
fn dropped_if_sure(tree: &Tree) -> Vetting {
    match tree.node.version_source {
        VersionSource::Assumed => Vetting::Runs,
        _ => Vetting::Dropped,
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

/// The first file of this name in `PATH` that the user can execute, or else the first at all.
fn search(tree: &Tree, name: &Path, identity: Option<&ScriptIdentity>) -> Result<PathBuf, Fault> {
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
    if let Some(refused) = refused {
        return Ok(refused);
    }
    if tree.leaves_out(&Path::new("/usr/bin").join(name)) {
        return Err(Fault::UnseenFile(name.to_owned()));
    }
    let name = name.to_string_lossy().into_owned();
    Err(Fault::NotInPath { name, path })
}

fn find(tree: &Tree, path: &Path) -> Result<TreeEntry, Fault> {
    tree.target(path).map_err(|error| {
        if error.kind() == io::ErrorKind::PermissionDenied || tree.leaves_out(path) {
            return Fault::UnseenFile(path.to_owned());
        }
        let absent = (path.ancestors()).take_while(|part| !tree.node.root.exists(part));
        let absent = absent.last().unwrap_or(path).to_owned();
        Fault::Missing {
            path: path.to_owned(),
            is_link: tree.node.root.read_link(&absent).is_ok(),
            absent,
            similar: similar_file(tree, path),
        }
    })
}

fn similar_file(tree: &Tree, path: &Path) -> Option<PathBuf> {
    // Among programs, a short name is always near some other.
    let extension = path.extension()?;
    let neighbours = tree.node.root.list(path.parent()?).ok()?;
    let alike = (neighbours.iter()).filter(|other| other.extension() == Some(extension));
    let meant = nearest(file_name(path), &mut alike.map(|other| file_name(other)))?;
    (meant != file_name(path)).then(|| path.with_file_name(meant))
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

fn refusal(tree: &Tree, who: &ScriptIdentity, path: &Path, file: &TreeEntry) -> Option<Fault> {
    let mut parts = (tree.components(path).into_iter()).chain(tree.components(&file.path));
    if let Some(dir) = parts.find(|part| part.is(libc::S_IFDIR) && !part.allows(who, EXECUTE)) {
        return Some(Fault::Unreachable(dir));
    }
    let is_executable = file.is(libc::S_IFREG) && file.allows(who, EXECUTE);
    (!is_executable).then(|| Fault::NotExecutable(file.clone()))
}

/// The walk down the path that keepalived makes for a script with root's rights.
fn insecurity(tree: &Tree, name: &Path, file: &TreeEntry) -> Option<Defect> {
    let defect = |fault, outcome| Some(Defect { fault, outcome });
    if let Err(fault) = find(tree, name) {
        return defect(fault, Vetting::Dropped);
    }
    let mut parts = tree.components(name);
    if tree.node.version().resolves_links() {
        let mut directories = parts.iter().filter(|part| part.path != name);
        if let Some(link) = directories.find(|directory| directory.is(libc::S_IFLNK)) {
            let (link, target) = (link.path.clone(), tree.node.root.resolve(&link.path).ok()?);
            let fault = Fault::LinkedDirectory { link, target };
            return defect(fault, dropped_if_sure(tree));
        }
        parts.extend(tree.components(&file.path));
    } else {
        parts = Vec::from_iter(parts.iter().flat_map(|part| tree.target(&part.path)));
    }
    parts.retain(TreeEntry::is_changeable_by_others);
    parts.sort_by(|one, other| one.path.cmp(&other.path));
    parts.dedup();
    match tree.has_script_security {
        _ if parts.is_empty() => None,
        true => defect(Fault::Insecure(parts), Vetting::Dropped),
        false => defect(Fault::Insecure(parts), Vetting::Runs),
    }
}

/// Whether a shell is sure to find a single quote open.
fn has_open_quote(text: &[u8]) -> bool {
    let quotes = text.iter().filter(|&&byte| byte == b'\'').count();
    quotes % 2 == 1 && !text.iter().any(|byte| b"\\\"#".contains(byte))
}
