//! The least that lets a script's user read or run a file.

use std::path::Path;

use crate::explain::facts::Facts;
use crate::explain::findings::Fix;
use crate::format::text::{shell_path, shell_word};
use crate::keepalived::identity::ScriptIdentity;
use crate::keepalived::vet::TreeEntry;

/// `nogroup` or `nobody`, which is the primary group of many system accounts.
const NOGROUP: u32 = 65534;

/// `/etc/x (owner root:kube, mode 0750)`.
pub(super) fn modes(facts: &Facts, entry: &TreeEntry) -> String {
    let accounts = &facts.installation.accounts;
    let (user, group) = (
        accounts.user_name(entry.uid),
        accounts.group_name(entry.gid),
    );
    let (path, mode) = (shell_path(&entry.path), entry.mode & 0o7777);
    format!("{path} (owner {user}:{group}, mode {mode:04o})")
}

/// The group as a word for the host's shell, which does not know a container's names.
fn group_word(facts: &Facts, gid: u32) -> String {
    if facts.sandbox.is_container {
        return gid.to_string();
    }
    shell_word(&facts.installation.accounts.group_name(gid))
}

/// Gives `who` these rights, `r` or `rx`, to a file that the host has at `on_host`.
///
/// Nobody outside the user's own group learns what the file holds, and nobody loses access.
pub(super) fn grant(
    facts: &Facts,
    who: &ScriptIdentity,
    file: &TreeEntry,
    on_host: &Path,
    rights: &str,
) -> Fix {
    let (path, group) = (shell_path(on_host), group_word(facts, who.gid));
    let user = &who.user;
    let command = if who.uid == 0 || who.uid == file.uid {
        format!("chmod u+{rights} {path}")
    } else if who.gid == file.gid {
        format!("chmod g+{rights} {path}")
    } else if file.mode & 0o004 != 0 {
        format!("chmod o+{rights} {path}")
    } else if who.gid == NOGROUP {
        return Fix::from(format!(
            "other services share the group of user `{user}`, so do not open {path} to it. Run the \
             script as an account of its own, and let that account's group read the file"
        ));
    } else if file.gid == 0 || file.mode & 0o070 == 0 {
        format!("chmod g={rights} {path} && chgrp {group} {path}")
    } else {
        let theirs = facts.installation.accounts.group_name(file.gid);
        return Fix::from(format!(
            "the group `{theirs}` uses {path} too. Give user `{user}` a copy of its own, or run the \
             script with the group `{theirs}`"
        ));
    };
    Fix::new().run(command)
}

/// The command that installs a copy which only root can change, and only `who` can read and run.
pub(super) fn install(facts: &Facts, who: &ScriptIdentity, source: &Path, copy: &Path) -> String {
    let access = match who.uid {
        0 => "-m 700".to_owned(),
        _ => format!("-m 750 -g {}", group_word(facts, who.gid)),
    };
    let (source, copy) = (shell_path(source), shell_path(copy));
    format!("install -D {access} {source} {copy}")
}
