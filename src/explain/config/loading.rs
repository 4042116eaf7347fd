//! Scripts that keepalived drops when it loads them, or cannot start afterwards.

use std::path::{Path, PathBuf};

use super::command_line::through_shell;
use super::{SOUND_CHECK, Subject, command_place, error_if};
use crate::explain::finding::{Finding, FindingId, Findings};
use crate::format::suggest::nearest;
use crate::format::text::shell_word;
use crate::keepalived::identity::{DEFAULT_USER, Identity, UnknownAccount};
use crate::keepalived::shell::assignment;
use crate::keepalived::vet::{Entry, ExecFault, Fault, Outcome, Vetted};
use crate::node::root::file_name;

pub fn examine(subject: &Subject, vetted: &Vetted, findings: &mut Findings) {
    let name = &vetted.script.name;
    for (fault, outcome) in &vetted.faults {
        let Some((id, message, fix)) = describe(subject, vetted, fault) else {
            findings.skip(
                format!("whether {name} is loaded"),
                out_of_sight(subject, fault),
            );
            continue;
        };
        let is_harmful = *outcome != Outcome::Runs
            || matches!(
                fault,
                Fault::Exec(_) | Fault::MissingOperand(_) | Fault::NameLost(_)
            );
        let mut finding = Finding::new(id, error_if(is_harmful), message).fix(fix);
        finding = finding.at(match fault {
            Fault::NoAccount(line, _) | Fault::UserForgotten(line) => line.into(),
            _ => command_place(&vetted.script),
        });
        if let (
            Fault::Unreachable(_) | Fault::NotExecutable(_) | Fault::Unsearchable(_),
            Some(who),
        ) = (fault, &vetted.identity)
        {
            let Identity { user, chosen, .. } = who;
            finding = finding.evidence(format!("{name} runs as {user}, because {chosen}"));
        }

        finding = finding.evidence(match (outcome, fault) {
            (Outcome::Dropped, _) => {
                format!("keepalived drops {name}, which can then never move the VIP")
            }
            (Outcome::ExecFails, _) if vetted.always_passes() => {
                format!("keepalived counts that as success, so {name} always passes")
            }
            (Outcome::Unknown, _) => "keepalived counts that as success, unless it was built with \
                libmagic and hands the file to a shell"
                .to_owned(),
            (Outcome::ExecFails, _) | (_, Fault::Exec(_) | Fault::MissingOperand(_)) => {
                format!("so {name} fails on every run")
            }
            (_, Fault::NameLost(_)) => "that file acts by the name that it is started under".into(),
            (_, Fault::LinkedDirectory(_) | Fault::Unsearchable(_)) => {
                "earlier versions run it; say which with --keepalived-version".into()
            }
            (_, Fault::Insecure(_)) => {
                "keepalived runs it only for want of `enable_script_security`".into()
            }
            _ => format!("keepalived runs {name} as {}", user(vetted)),
        });
        // An ACL may allow what the mode does not.
        let is_unsure =
            *outcome == Outcome::Unknown || matches!(fault, Fault::Exec(ExecFault::Unreadable(_)));
        findings.add(if is_unsure {
            finding.inferred()
        } else {
            finding
        });
    }
}

fn out_of_sight(subject: &Subject, fault: &Fault) -> String {
    let node = subject.installation;
    match fault {
        Fault::UnseenFile(path) if node.offline => format!("--root leaves out {}", word(path)),
        Fault::UnseenFile(path) => format!("cannot look at {}; run this with sudo", word(path)),
        Fault::UnseenAccount(name) if node.accounts.has_directory => {
            format!("`{name}` is not a local account, and may be a directory service's")
        }
        Fault::UnseenAccount(name) => format!("no account database says whether `{name}` exists"),
        _ => "its command may be on a line for another id".to_owned(),
    }
}

/// The finding's id, message and fix; `None` if nothing is known to be wrong.
fn describe(
    subject: &Subject,
    vetted: &Vetted,
    fault: &Fault,
) -> Option<(FindingId, String, String)> {
    use FindingId::*;
    let (name, user) = (&vetted.script.name, user(vetted));
    let version = subject.installation.version();
    let inside = match subject.installation.daemon.is_some() && !subject.installation.root.is_host()
    {
        true => " in keepalived's file system",
        false => "",
    };
    let operand = vetted.script.command.as_ref();
    let operand = operand.map_or("".into(), |it| it.value.to_string_lossy());
    let first = operand.split_whitespace().next().unwrap_or_default();
    Some(match fault {
        // Only a running daemon shows which `-i` it is given.
        Fault::NoCommand if subject.matches_no_id() && subject.installation.daemon.is_none() => {
            return None;
        }
        Fault::NoCommand => (
            ScriptMissing,
            format!("{name} has no command"),
            SOUND_CHECK.to_owned(),
        ),
        Fault::OpenQuote => (
            ConfigSyntax,
            "a quote inside the command is never closed".to_owned(),
            "close it, or move the command into a script file".to_owned(),
        ),
        Fault::NoAccount(_, unknown) => {
            let fix = match unknown {
                UnknownAccount::User(name) if name.contains(':') => {
                    format!("write it with a space: {}", name.replace(':', " "))
                }
                UnknownAccount::User(name) => format!("useradd --system {}", shell_word(name)),
                UnknownAccount::Group(name) => format!("groupadd --system {}", shell_word(name)),
            };
            (ScriptUser, unknown.to_string(), fix)
        }
        Fault::NoDefaultUser => (
            ScriptUser,
            format!(
                "script security is on, {name} has no user, and there is no account {DEFAULT_USER}"
            ),
            "script_user root    # inside global_defs".to_owned(),
        ),
        Fault::UserForgotten(_) => (
            ScriptUser,
            format!("keepalived {version} forgets a `user` that stands above `script`"),
            "move this line below the `script` line".to_owned(),
        ),
        Fault::NotInPath { .. } | Fault::Missing { .. } if assignment(first).is_some() => (
            ScriptMissing,
            format!("keepalived takes the assignment `{first}` for the program's name"),
            through_shell(&operand, subject.installation),
        ),
        Fault::Unsearchable(path) => (
            ScriptMissing,
            format!("from 2.2.5, keepalived finds `{first}` in PATH for no user but root"),
            format!("write {} in place of `{first}`", word(path)),
        ),
        Fault::MissingOperand(path) => (
            ScriptMissing,
            format!(
                "{}, which {first} is to run, does not exist{inside}",
                word(path)
            ),
            misspelt(subject, path).unwrap_or("install the file or correct the path".to_owned()),
        ),
        Fault::NameLost(link) => (
            ScriptArgumentsLost,
            format!(
                "{} is a link, and keepalived {version} starts it as {}",
                word(link),
                word(vetted.file.as_deref()?)
            ),
            through_shell(&operand, subject.installation),
        ),
        Fault::NotInPath { name, path } => (
            ScriptMissing,
            format!("`{name}` is in no directory of keepalived's PATH{inside}: {path}"),
            "install the program, and name it by its absolute path".to_owned(),
        ),
        Fault::Missing { path, absent } => {
            let mut message = format!("{} does not exist{inside}", word(path));
            if subject.installation.root.read_link(absent).is_ok() {
                message += &format!(": {} is a link to nothing", word(absent));
            } else if absent != path {
                message += &format!(": there is no {}", word(absent));
            }
            let fix = match (first.starts_with('/'), inside) {
                _ if first.starts_with(['“', '”', '‘']) => {
                    "use plain \" quotes, not typographic ones"
                }
                (false, _) => "start the command with the program's absolute path",
                (true, "") => {
                    "install the file or correct the path, then: systemctl reload keepalived"
                }
                (true, _) => "mount the file into keepalived's container, or correct the path",
            };
            let fix = misspelt(subject, path).unwrap_or(fix.to_owned());
            (ScriptMissing, message, fix)
        }
        Fault::Unreachable(directory) => (
            ScriptMissing,
            format!("{user} may not enter {}", modes(subject, directory)),
            format!(
                "chmod o+x {}    # or move the script out of it",
                word(&directory.path)
            ),
        ),
        Fault::NotExecutable(file) if !file.is(libc::S_IFREG) => (
            ScriptNotExecutable,
            format!("{} is not a regular file", word(&file.path)),
            "name the program itself".to_owned(),
        ),
        Fault::NotExecutable(file) => (
            ScriptNotExecutable,
            format!("{user} may not execute {}", modes(subject, file)),
            format!(
                "chmod 755 {} && systemctl reload keepalived",
                word(&file.path)
            ),
        ),
        Fault::Insecure(part) => {
            let cure = if part.uid != 0 {
                "chown -h root"
            } else {
                "chmod go-w"
            };
            let message = format!(
                "{name} has root's rights, and others can change {}",
                modes(subject, part)
            );
            (
                ScriptInsecure,
                message,
                format!("{cure} {}", word(&part.path)),
            )
        }
        Fault::LinkedDirectory(link) => {
            let real = subject.installation.root.resolve(link).ok()?;
            let (link, real) = (word(link), word(&real));
            let message =
                format!("{link} is a link, and from 2.3 keepalived runs nothing under one as root");
            (
                ScriptInsecure,
                message,
                format!("write {real}/ in place of {link}/"),
            )
        }
        Fault::Exec(fault) => {
            let file = word(vetted.file.as_deref()?);
            let (why, fix) = exec_fault(subject, fault, &file, user);
            (
                ScriptExecFails,
                format!("{file} cannot be started: {why}"),
                fix,
            )
        }
        Fault::UnseenFile(_) | Fault::UnseenAccount(_) => return None,
    })
}

/// The fix for a missing file, if one beside it has nearly its name.
fn misspelt(subject: &Subject, path: &Path) -> Option<String> {
    let neighbours = subject.installation.root.list(path.parent()?).ok()?;
    let (name, is_alike) = (file_name(path), |it: &&PathBuf| {
        it.extension() == path.extension()
    });
    // Among programs, a short name is always near some other.
    path.extension()?;
    let mut names = neighbours.iter().filter(is_alike).map(|it| file_name(it));
    let meant = nearest(name, &mut names).filter(|meant| *meant != name)?;
    Some(format!(
        "did you mean {}?",
        word(&path.with_file_name(meant))
    ))
}

fn exec_fault(subject: &Subject, fault: &ExecFault, file: &str, user: &str) -> (String, String) {
    match fault {
        ExecFault::CarriageReturn => (
            "its #! line ends in a carriage return".to_owned(),
            format!("sed -i 's/\\r$//' {file}"),
        ),
        ExecFault::NoShebang => (
            "its first line is not a #! line".to_owned(),
            format!("sed -i '1i #!/bin/sh' {file}"),
        ),
        ExecFault::ByteOrderMark => (
            "a byte order mark stands before its #!".to_owned(),
            format!("sed -i '1s/^\\xef\\xbb\\xbf//' {file}"),
        ),
        ExecFault::NoInterpreter(path) => (
            format!(
                "its interpreter {} is missing or not executable",
                word(path)
            ),
            "install that interpreter where keepalived runs, or correct the #! line".to_owned(),
        ),
        ExecFault::NoLoader(path) => (
            format!("it needs the loader {}, which is missing", word(path)),
            "use a statically linked build".to_owned(),
        ),
        ExecFault::OtherMachine(machine) => (
            format!("it is built for {machine}, and this node is not"),
            "install the build for this node's `uname -m`".to_owned(),
        ),
        ExecFault::Unreadable(entry) => (
            format!("{user} may not read {}", modes(subject, entry)),
            format!("chmod 755 {file}"),
        ),
        ExecFault::NoExecMount(point) => (
            format!("{} is mounted noexec", word(point)),
            "move the file to /usr/libexec/keepalived".to_owned(),
        ),
        ExecFault::NoCapability(name) => (
            format!("keepalived lacks CAP_{name}, so it cannot become {user}"),
            format!("add {name} to the capabilities of keepalived's container or unit"),
        ),
    }
}

/// `/etc/x (owner root:kube, mode 0750)`.
fn modes(subject: &Subject, entry: &Entry) -> String {
    let accounts = &subject.installation.accounts;
    let user = accounts.user_with_uid(entry.uid).map(|user| user.name);
    let group = accounts.group_with_gid(entry.gid).map(|group| group.name);
    let user = user.unwrap_or_else(|| entry.uid.to_string());
    let group = group.unwrap_or_else(|| entry.gid.to_string());
    let (path, mode) = (word(&entry.path), entry.mode & 0o7777);
    format!("{path} (owner {user}:{group}, mode {mode:04o})")
}

fn user<'a>(vetted: &'a Vetted) -> &'a str {
    (vetted.identity.as_ref()).map_or("its user", |it| &it.user)
}

fn word(path: &Path) -> String {
    shell_word(&path.to_string_lossy())
}
