//! The words and the fix for a difference in the environment, the user or the namespaces.

use std::ffi::OsStr;

use super::{Blame, Cured, DIFFERS_CWD, DIFFERS_ENV, DIFFERS_NAMESPACE, DIFFERS_TTY};
use super::{DIFFERS_UMASK, DIFFERS_USER};
use crate::explain::findings::{Fix, Span};
use crate::explain::fixes::{reload, set_in_script, substitute};
use crate::explain::scripts::observe::replay::Contexts;
use crate::explain::scripts::observe::replay::difference::{Difference, variable};
use crate::explain::scripts::rules::file_access::{grant, modes};
use crate::format::text::{shell_path, shell_word};
use crate::keepalived::shell::assignment;

impl Cured<'_> {
    pub(super) fn blame(self, difference: &Difference) -> Option<Blame> {
        let Contexts {
            keepalived, shell, ..
        } = &self.replay.contexts;
        let elsewhere = |manner, remedy| Blame::new(DIFFERS_NAMESPACE, manner, remedy);
        Some(match difference {
            Difference::Variable(name) => self.variable(difference, name),
            Difference::PathEntry(directory) => {
                let path = variable(keepalived, OsStr::new("PATH")).unwrap_or_default();
                let (directory, path) = (shell_path(directory), path.display());
                let remedy = format!("with {directory} on PATH");
                Blame::new(DIFFERS_ENV, "with its short PATH", &remedy)
                    .because(format!("keepalived's PATH lacks {directory}: {path}"))
                    .fix(self.start_script_with(&format!("export PATH={directory}:$PATH")))
            }
            Difference::Group(gid) => self.group(*gid),
            Difference::User => self.user(),
            Difference::Cwd => {
                let (its, yours) = (keepalived.cwd.display(), shell_path(&shell.cwd));
                let manner = format!("in the directory {its}");
                Blame::new(DIFFERS_CWD, &manner, &format!("in the directory {yours}"))
                    .because(format!("under keepalived, the working directory is {its}"))
                    .fix(self.start_script_with(&format!("cd {yours} || exit 1")))
            }
            Difference::Umask => {
                let (its, yours) = (keepalived.umask, format!("umask {:04o}", shell.umask));
                let manner = format!("with umask {its:04o}");
                Blame::new(DIFFERS_UMASK, &manner, &format!("with {yours}"))
                    .because(format!("under keepalived, the umask is {its:04o}"))
                    .fix(self.start_script_with(&yours))
            }
            Difference::Terminal => {
                Blame::new(DIFFERS_TTY, "without a terminal", "with a terminal")
                    .because("under keepalived, it has no terminal")
            }
            Difference::Network => {
                let fix = "give keepalived the host's network (`hostNetwork: true`), or probe an \
                    address that its namespace can reach";
                let why = "keepalived runs in another network namespace";
                (elsewhere("in its network", "in your network").because(why)).fix(fix)
            }
            Difference::Container => elsewhere("in its container", "outside the container")
                .fix("mount what the check needs into keepalived's container, at the same path"),
            Difference::Namespaces => self.mounts().unwrap_or_else(|| {
                elsewhere("in its sandbox", "with your files")
                    .because("keepalived has namespaces of its own")
                    .fix("mount what the check needs where keepalived sees it, at the same path")
            }),
            Difference::NoNewPrivileges => self.no_new_privileges(),
            Difference::Capability(number) => self.capability(*number),
            Difference::Cgroup => self.address_filter()?,
            Difference::AppArmor => self.apparmor()?,
            Difference::Selinux => self.selinux()?,
        })
    }

    fn variable(self, difference: &Difference, name: &OsStr) -> Blame {
        let (contexts, user) = (&self.replay.contexts, &self.examined.identity.user);
        let value = |context| variable(context, name).map(OsStr::to_string_lossy);
        let (its, yours) = (value(&contexts.keepalived), value(&contexts.shell));
        let name = name.to_string_lossy();
        let (manner, state) = match (its, &yours) {
            (_, None) => (format!("with {name} set"), "is set".into()),
            (None, _) => (format!("without {name}"), "is not set".into()),
            (Some(path), _) if name == "PATH" => ("with its own PATH".into(), format!("is {path}")),
            _ => (format!("with another {name}"), "has another value".into()),
        };
        let fix = match &yours {
            None => self.start_script_with(&format!("unset {name}")),
            Some(path) if name == "PATH" => {
                self.start_script_with(&format!("export PATH={}", shell_word(path)))
            }
            Some(_) if difference.is_secret(&contexts.shell) => Fix::from(format!(
                "make the script read {name} from a file that only user `{user}` can read"
            )),
            Some(value) => self.copy_variable(&name, value),
        };
        let remedy = yours.map_or(format!("without {name}"), |_| format!("with your {name}"));
        let why = format!("under keepalived, {name} {state}");
        (Blame::new(DIFFERS_ENV, &manner, &remedy).because(why)).fix(fix)
    }

    fn group(self, gid: u32) -> Blame {
        let user = &self.examined.identity.user;
        let group = self.facts.installation.accounts.group_name(gid);
        let is_group = |need: &&Difference| matches!(need, Difference::Group(_));
        let fix = match self.cure.needs.iter().filter(is_group).count() {
            1 => self.run_as(&format!("{user} {group}")),
            _ => Fix::from(format!(
                "a script has only one group, so give user `{user}` access without `{group}`"
            )),
        };
        let manner = format!("without the group `{group}`");
        let why = format!("under keepalived, user `{user}` is not in the group `{group}`");
        Blame::new(DIFFERS_USER, &manner, &format!("with the group `{group}`"))
            .because(why)
            .because("keepalived drops supplementary groups, so `usermod -aG` has no effect")
            .fix(fix)
    }

    /// The files that the user may not read are opened to it alone. Root is the last resort.
    fn user(self) -> Blame {
        let (facts, who) = (self.facts, &self.examined.identity);
        let (user, chosen) = (&who.user, &who.chosen);
        let mut closed = Vec::from_iter(&self.cure.paths);
        closed.retain(|used| !used.closed.is_empty());
        if closed.iter().any(|used| used.is_printed) {
            closed.retain(|used| used.is_printed);
        }
        let why = format!("it runs as user `{user}`, not root, because {chosen}");
        let mut blame =
            Blame::new(DIFFERS_USER, &format!("as user `{user}`"), "as root").because(why);
        let mut fix = Fix::new();
        for used in &closed {
            let (part, path) = (&used.closed[0], shell_path(&used.path));
            blame = blame.because(format!("user `{user}` cannot read {}", modes(facts, part)));
            // A name that the script holds may be no part of what fails.
            fix = match &used.on_host {
                Some(file) if used.is_printed && part.is(libc::S_IFREG) => {
                    fix.then(grant(facts, who, part, file, "r"))
                }
                _ => fix.say(format!(
                    "give the check a copy of {path} that only user `{user}` can read, in a \
                     directory that this user can enter"
                )),
            };
        }
        if closed.is_empty() {
            fix = fix.say(format!(
                "give user `{user}` the one right that the check needs, such as a file or a `sudo` rule"
            ));
        }
        let last_resort = fix.or("only if that is not enough, run the check as root:");
        blame.fix(last_resort.then(self.run_as("root")))
    }

    fn start_script_with(self, line: &str) -> Fix {
        match &self.examined.uses.editable_script {
            Some(file) => Fix::new().insert_below(Span::file(file).line.numbered(1), line),
            None => Fix::from("run it from a shell script that starts with:").text(line),
        }
    }

    /// The value is not printed, so the caller's own shell fills it in.
    fn copy_variable(self, name: &str, value: &str) -> Fix {
        if value.contains('\'') || assignment(&format!("{name}=")).is_none() {
            return format!("set {name} at the top of the script").into();
        }
        let print = format!("printf \"export {name}='%s'\\n\" \"${{{name}:?}}\"");
        let editable = self.examined.uses.editable_script.as_ref();
        // `sed -i` makes a new file, which a container that mounts the old one would not see.
        let Some(file) = editable.filter(|_| !self.facts.sandbox.is_container) else {
            let words =
                format!("set {name} at the top of the script. This prints the line to add:");
            return Fix::from(words).text(print);
        };
        let copy = format!("{print} | sed -i '1r /dev/stdin' {}", shell_path(file));
        Fix::from(format!("copy your {name} to the top of the script:")).run(copy)
    }

    fn run_as(self, account: &str) -> Fix {
        let Some(script) = self.examined.check.block() else {
            let words = Fix::from("add this to the vrrp_script block, below `script`:");
            return words.text(format!("user {account}"));
        };
        let old = script.user.as_ref();
        let edit = match old.and_then(|old| Some((old, old.value.group.as_ref()?))) {
            Some((old, group)) => {
                let written = format!("user {} {group}", old.value.user);
                substitute(&old.line, &written, &format!("user {account}"))
            }
            None => set_in_script(script, old.map(|old| &old.line), "user", account),
        };
        edit.then(reload(self.facts))
    }
}
