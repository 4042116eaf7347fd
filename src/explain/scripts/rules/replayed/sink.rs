//! The words and the fix for a file that apicheck cannot write under keepalived.

use std::path::Path;

use super::{selinux, unit};
use crate::explain::facts::Facts;
use crate::explain::findings::Fix;
use crate::explain::scripts::observe::checks::CheckFacts;
use crate::explain::scripts::observe::checks::sinks::{Blocked, WriteFault};
use crate::format::text::{shell_path, shell_word};
use crate::node::root::file_name;

/// `/run/apicheck cannot be made, as /run cannot be written by user probe`.
pub(crate) fn obstacle(facts: &Facts, check: &CheckFacts, blocked: &Blocked) -> String {
    let user = &check.check.identity.user;
    let predicate = match &blocked.obstacle {
        WriteFault::Missing => "does not exist".to_owned(),
        WriteFault::NotSocket => "is not a socket".to_owned(),
        WriteFault::NotDirectory => "is not a directory".to_owned(),
        WriteFault::NoListener => "has no listener".to_owned(),
        WriteFault::KernelOnly => "holds only the kernel's own files".to_owned(),
        WriteFault::Discarded => "is /dev/null under keepalived".to_owned(),
        WriteFault::RootOnly => format!("is closed to user `{user}`"),
        WriteFault::Mode { .. } => format!("cannot be written by user `{user}`"),
        WriteFault::Full(point) => {
            format!("is on the file system {}, which is full", point.display())
        }
        WriteFault::ReadOnly => match facts.sandbox.option_over(&blocked.at) {
            Some(option) => format!("is read-only under {}", unit::located(option)),
            None => "is on a read-only mount".to_owned(),
        },
        WriteFault::Selinux(refused) => format!(
            "is labelled {}, on which SELinux refuses `{}`",
            refused.file_type, refused.permission
        ),
    };
    let (wanted, at) = (blocked.wanted.display(), blocked.at.display());
    if blocked.wanted == blocked.at {
        format!("{at} {predicate}")
    } else {
        format!("{wanted} cannot be made, because {at} {predicate}")
    }
}

/// Lets the check replace the file that `option` names.
pub(crate) fn make_writable(
    facts: &Facts,
    check: &CheckFacts,
    blocked: &Blocked,
    option: &str,
) -> Fix {
    let (wanted, user) = (&blocked.wanted, &check.check.identity.user);
    let elsewhere = format!("give {option} a file in a directory that user `{user}` can write");
    let is_absent = *wanted != blocked.at;
    match (&blocked.obstacle, &check.selinux) {
        (WriteFault::Full(point), _) => {
            format!("free some space or some inodes in {}", point.display()).into()
        }
        _ if facts.sandbox.is_container => Fix::new().say(format!(
            "mount a directory that user `{user}` can write at {}",
            wanted.display()
        )),
        (WriteFault::ReadOnly, _) if facts.sandbox.option_over(&blocked.at).is_some() => {
            // With the dash, a missing directory does not keep keepalived from starting.
            let line = format!("ReadWritePaths=-{}", wanted.display());
            let before = if is_absent || wanted.starts_with("/run") && is_ours(wanted) {
                make_directory(wanted, user)
            } else {
                Fix::new()
            };
            before.then(unit::amend(&facts.sandbox, &[line]))
        }
        (WriteFault::Selinux(refused), _) if refused.permission == "unlink" => Fix::new()
            .say(
                "remove the file, so that the check creates it again with the right SELinux label:",
            )
            .run(format!("rm {}", shell_path(wanted))),
        (WriteFault::Selinux(_), Some(access)) => selinux::permit(facts, &check.check, access, &[]),
        (WriteFault::Missing | WriteFault::Mode { .. }, _) if is_absent => {
            make_directory(wanted, user)
        }
        // A directory of another user may be another check's.
        (WriteFault::Missing | WriteFault::Mode { owner: 0 }, _) if is_ours(wanted) => {
            make_directory(wanted, user)
        }
        _ => elsewhere.into(),
    }
}

/// Whether a directory may be given to the check's user without taking it from another program.
fn is_ours(directory: &Path) -> bool {
    let is_for_state = directory.starts_with("/run") || directory.starts_with("/var");
    is_for_state && file_name(directory).contains("apicheck")
}

fn make_directory(directory: &Path, user: &str) -> Fix {
    let make = format!(
        "install -d -o {} {}",
        shell_word(user),
        shell_path(directory)
    );
    if !directory.starts_with("/run") && !directory.starts_with("/var/run") {
        return Fix::new().say("make the directory:").run(make);
    }
    // A file of the package's own name takes the place of the package's.
    let name = match file_name(directory) {
        "apicheck" => "apicheck.conf".to_owned(),
        other => format!("apicheck-{other}.conf"),
    };
    let line = shell_word(&format!("d {} 0755 {user} - -", directory.display()));
    let file = shell_path(Path::new("/etc/tmpfiles.d").join(name));
    Fix::new()
        .say("make the directory now, and at every boot:")
        .run(make)
        .run(format!("mkdir -p /etc/tmpfiles.d && echo {line} >{file}"))
}
