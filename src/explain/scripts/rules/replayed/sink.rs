//! The words and the fix for a file that apicheck cannot write under keepalived.

use std::path::Path;

use super::unit;
use crate::explain::facts::Facts;
use crate::explain::findings::Fix;
use crate::explain::scripts::observe::CheckFacts;
use crate::explain::scripts::observe::checks::sinks::{Blocked, WriteFault};
use crate::explain::scripts::rules::selinux_confined::permit;
use crate::format::text::{shell_path, shell_word};
use crate::node::root::file_name;

/// `/run/apicheck cannot be made, as /run cannot be written by user probe`.
pub(crate) fn obstacle(facts: &Facts, check: &CheckFacts, blocked: &Blocked) -> String {
    let user = &check.identity.user;
    let predicate = match &blocked.obstacle {
        WriteFault::Missing => "does not exist".to_owned(),
        WriteFault::NotSocket => "is not a socket".to_owned(),
        WriteFault::NotDirectory => "is not a directory".to_owned(),
        WriteFault::NoListener => "has no listener".to_owned(),
        WriteFault::KernelOnly => "holds only the kernel's own files".to_owned(),
        WriteFault::Discarded => "is /dev/null under keepalived".to_owned(),
        WriteFault::RootOnly => format!("is closed to user `{user}`"),
        WriteFault::Mode(_) => format!("cannot be written by user `{user}`"),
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
    use WriteFault::{Full, Missing, Mode, ReadOnly, Selinux};
    let (wanted, user) = (&blocked.wanted, &check.identity.user);
    let (is_absent, shown) = (*wanted != blocked.at, wanted.display());
    match (&blocked.obstacle, &check.selinux) {
        (Full(point), _) => format!("free some space or some inodes in {}", point.display()).into(),
        _ if facts.sandbox.is_container => {
            format!("mount a directory that user `{user}` can write at {shown}").into()
        }
        (ReadOnly, _) if facts.sandbox.option_over(&blocked.at).is_some() => {
            // With the dash, a missing directory does not keep keepalived from starting.
            let amendment = unit::amend(&facts.sandbox, &[format!("ReadWritePaths=-{shown}")]);
            if is_absent || wanted.starts_with("/run") && is_apichecks(wanted) {
                return make_directory(wanted, user).then(amendment);
            }
            amendment
        }
        (Selinux(refused), _) if refused.permission == "unlink" => {
            let words =
                "remove the file, so that the check creates it again with the right SELinux label:";
            Fix::from(words).run(format!("rm {}", shell_path(wanted)))
        }
        (Selinux(_), Some(access)) => permit(facts, check, access, &[]),
        (Missing | Mode(_), _) if is_absent => make_directory(wanted, user),
        // A directory of another user may be another check's.
        (Missing | Mode(0), _) if is_apichecks(wanted) => make_directory(wanted, user),
        _ => format!("give {option} a file in a directory that user `{user}` can write").into(),
    }
}

/// Whether a directory may be given to the check's user without taking it from another program.
fn is_apichecks(directory: &Path) -> bool {
    let is_for_state = directory.starts_with("/run") || directory.starts_with("/var");
    is_for_state && file_name(directory).contains("apicheck")
}

fn make_directory(directory: &Path, user: &str) -> Fix {
    let (owner, path) = (shell_word(user), shell_path(directory));
    let make = format!("install -d -o {owner} {path}");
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
    Fix::from("make the directory now, and at every boot:")
        .run(make)
        .run(format!("mkdir -p /etc/tmpfiles.d && echo {line} >{file}"))
}
