//! The fixes for a script that keepalived drops. The reload is added to each by the caller.

use std::path::{Path, PathBuf};

use super::Case;
use crate::explain::findings::Fix;
use crate::explain::fixes;
use crate::format::suggest::nearest;
use crate::format::text::{shell_path, shell_word};
use crate::keepalived::config::Line;
use crate::keepalived::identity::UnknownAccount;
use crate::keepalived::vet::Entry;
use crate::node::root::file_name;

impl Case<'_> {
    /// The fix for a missing program, given the first word of the command.
    pub(super) fn supply(&self, first: &str) -> Fix {
        if first.starts_with(['“', '”', '‘'])
            && let Some(line) = self.script.line()
        {
            let plain = line
                .text
                .trim()
                .replace(['“', '”', '‘', '’'], "\"")
                .replace("\"\"", "\"");
            return Fix::new()
                .say("use plain quotes, not typographic ones")
                .replace(line, &plain);
        }
        if !first.starts_with('/') {
            "start the command with the program's absolute path".into()
        } else if self.is_in_container() {
            "mount the file into keepalived's container, or correct the path".into()
        } else {
            "install the file or correct the path".into()
        }
    }

    /// The fix for a missing file, if one beside it has nearly its name.
    pub(super) fn misspelt(&self, path: &Path) -> Option<Fix> {
        // Among programs, a short name is always near some other.
        let extension = path.extension()?;
        let neighbours = self.facts.installation.root.list(path.parent()?).ok()?;
        let is_alike = |other: &&PathBuf| other.extension() == Some(extension);
        let mut names = neighbours
            .iter()
            .filter(is_alike)
            .map(|other| file_name(other));
        let name = file_name(path);
        let meant = nearest(name, &mut names).filter(|meant| *meant != name)?;
        let question = format!("did you mean {}?", shell_path(path.with_file_name(meant)));
        Some(
            Fix::new()
                .say(question)
                .then(self.script.edit_command(name, meant)),
        )
    }

    pub(super) fn add_account(&self, line: &Line, unknown: &UnknownAccount) -> Fix {
        match unknown {
            UnknownAccount::User(name) if name.contains(':') => {
                fixes::substitute(line, name, &name.replace(':', " "))
            }
            _ if self.is_in_container() => {
                "name an account that keepalived's container has, such as root".into()
            }
            UnknownAccount::User(name) => {
                Fix::new().run(format!("useradd --system {}", shell_word(name)))
            }
            UnknownAccount::Group(name) => {
                Fix::new().run(format!("groupadd --system {}", shell_word(name)))
            }
        }
    }

    pub(super) fn secure(&self, part: &Entry) -> Fix {
        let mut fix = Fix::new();
        if part.uid != 0 {
            fix = self.change("chown -h root", part);
        }
        if part.is_shared() {
            fix = fix.then(self.change("chmod go-w", part));
        }
        fix
    }

    pub(super) fn change(&self, command: &str, entry: &Entry) -> Fix {
        Fix::new().run(format!(
            "{command} {}",
            fixes::host_path(self.facts, &entry.path)
        ))
    }
}
