//! The words and the fix for a difference in the environment, the user or the namespaces.

use std::ffi::OsStr;

use super::{
    Blame, Cured, DIFFERS_CWD, DIFFERS_ENV, DIFFERS_NAMESPACE, DIFFERS_TTY, DIFFERS_UMASK,
    DIFFERS_USER, sandbox, selinux,
};
use crate::explain::findings::{Fix, Span};
use crate::explain::fixes::{reload, set_in_script, substitute};
use crate::explain::scripts::observe::replay::difference::{Difference, variable};
use crate::explain::scripts::rules::file_access::{grant, group_name, modes};
use crate::format::text::{shell_path, shell_word};
use crate::keepalived::shell::assignment;

impl Cured<'_> {
    pub(super) fn blame(self, difference: &Difference) -> Option<Blame> {
        let (theirs, ours) = (
            &self.replay.contexts.keepalived,
            &self.replay.contexts.shell,
        );
        Some(match difference {
            Difference::Variable(name) => self.variable(difference, name),
            Difference::PathEntry(directory) => {
                let directory = shell_path(directory);
                let fix = self.start_script_with(&format!("export PATH={directory}:$PATH"));
                Blame::new(
                    DIFFERS_ENV,
                    "with its short PATH",
                    format!("with {directory} on PATH"),
                    fix,
                )
                .because(format!(
                    "keepalived's PATH lacks {directory}: {}",
                    self.daemon_path()
                ))
            }
            Difference::Group(gid) => self.group(*gid),
            Difference::User => self.user(),
            Difference::Cwd => {
                let (theirs, ours) = (theirs.cwd.display(), shell_path(&ours.cwd));
                let fix = self.start_script_with(&format!("cd {ours} || exit 1"));
                Blame::new(
                    DIFFERS_CWD,
                    format!("in the directory {theirs}"),
                    format!("in the directory {ours}"),
                    fix,
                )
                .because(format!(
                    "under keepalived, the working directory is {theirs}"
                ))
            }
            Difference::Umask => {
                let (theirs, ours) = (theirs.umask, format!("umask {:04o}", ours.umask));
                let fix = self.start_script_with(&ours);
                Blame::new(
                    DIFFERS_UMASK,
                    format!("with umask {theirs:04o}"),
                    format!("with {ours}"),
                    fix,
                )
                .because(format!("under keepalived, the umask is {theirs:04o}"))
            }
            Difference::Terminal => {
                let fix = Fix::from_advice(DIFFERS_TTY.advice);
                Blame::new(DIFFERS_TTY, "without a terminal", "with a terminal", fix)
                    .because("under keepalived, it has no terminal")
            }
            Difference::Network => {
                let fix = "give keepalived the host's network (`hostNetwork: true`), or probe an \
                    address that its namespace can reach";
                Blame::new(
                    DIFFERS_NAMESPACE,
                    "in its network",
                    "in your network",
                    fix.into(),
                )
                .because("keepalived runs in another network namespace")
            }
            Difference::Container => {
                let fix =
                    "mount what the check needs into keepalived's container, at the same path";
                Blame::new(
                    DIFFERS_NAMESPACE,
                    "in its container",
                    "outside the container",
                    fix.into(),
                )
            }
            Difference::Namespaces => sandbox::mounts(self).unwrap_or_else(|| {
                let fix = "mount what the check needs where keepalived sees it, at the same path";
                Blame::new(
                    DIFFERS_NAMESPACE,
                    "in its sandbox",
                    "with your files",
                    fix.into(),
                )
                .because("keepalived has namespaces of its own")
            }),
            Difference::NoNewPrivileges => sandbox::no_new_privileges(self),
            Difference::Capability(number) => sandbox::capability(self, *number),
            Difference::Cgroup => sandbox::address_filter(self)?,
            Difference::AppArmor => sandbox::apparmor(self)?,
            Difference::Selinux => selinux::domain(self)?,
        })
    }

    fn variable(self, difference: &Difference, name: &OsStr) -> Blame {
        let contexts = &self.replay.contexts;
        let value = |context| variable(context, name).map(OsStr::to_string_lossy);
        let (theirs, ours) = (value(&contexts.keepalived), value(&contexts.shell));
        let name = name.to_string_lossy();
        let Some(ours) = ours else {
            let fix = self.start_script_with(&format!("unset {name}"));
            return Blame::new(
                DIFFERS_ENV,
                format!("with {name} set"),
                format!("without {name}"),
                fix,
            )
            .because(format!("under keepalived, {name} is set"));
        };
        let (manner, state) = match theirs {
            None => (format!("without {name}"), "is not set".to_owned()),
            Some(path) if name == "PATH" => ("with its own PATH".to_owned(), format!("is {path}")),
            Some(_) => (
                format!("with another {name}"),
                "has another value".to_owned(),
            ),
        };
        let fix = if name == "PATH" {
            self.start_script_with(&format!("export PATH={}", shell_word(&ours)))
        } else if difference.is_secret(&contexts.shell) {
            let user = &self.check().identity.user;
            format!("make the script read {name} from a file that only user `{user}` can read")
                .into()
        } else {
            self.copy_variable(&name, &ours)
        };
        Blame::new(DIFFERS_ENV, manner, format!("with your {name}"), fix)
            .because(format!("under keepalived, {name} {state}"))
    }

    fn daemon_path(self) -> String {
        let path = variable(&self.replay.contexts.keepalived, OsStr::new("PATH"));
        path.unwrap_or_default().to_string_lossy().into_owned()
    }

    fn group(self, gid: u32) -> Blame {
        let (user, group) = (&self.check().identity.user, group_name(self.facts, gid));
        let needs = self.cure.needs.iter();
        let fix = match needs
            .filter(|need| matches!(need, Difference::Group(_)))
            .count()
        {
            1 => self.run_as(&format!("{user} {group}")),
            _ => format!(
                "a script has only one group, so give user `{user}` access without `{group}`"
            )
            .into(),
        };
        Blame::new(
            DIFFERS_USER,
            format!("without the group `{group}`"),
            format!("with the group `{group}`"),
            fix,
        )
        .because(format!(
            "under keepalived, user `{user}` is not in the group `{group}`"
        ))
        .because("keepalived drops supplementary groups, so `usermod -aG` has no effect")
    }

    /// The files that the user may not read are opened to it alone. Root is the last resort.
    fn user(self) -> Blame {
        let (facts, who) = (self.facts, &self.check().identity);
        let user = &who.user;
        let mut closed: Vec<_> = (self.cure.paths.iter())
            .filter(|used| !used.closed.is_empty())
            .collect();
        if closed.iter().any(|used| used.is_printed) {
            closed.retain(|used| used.is_printed);
        }
        let mut blame = Blame::new(
            DIFFERS_USER,
            format!("as user `{user}`"),
            "as root",
            Fix::new(),
        )
        .because(format!(
            "it runs as user `{user}`, not root, because {}",
            who.chosen
        ));
        for used in &closed {
            let part = &used.closed[0];
            blame = blame.because(format!("user `{user}` cannot read {}", modes(facts, part)));
            // A name that the script holds may be no part of what fails.
            let step = match &used.on_host {
                Some(file) if used.is_printed && part.is(libc::S_IFREG) => grant(facts, who, part, file, "r"),
                _ => format!(
                    "give the check a copy of {} that only user `{user}` can read, in a directory that this user can enter",
                    shell_path(&used.path)
                )
                .into(),
            };
            blame.fix = blame.fix.then(step);
        }
        if closed.is_empty() {
            let words = format!(
                "give user `{user}` the one right that the check needs, such as a file or a `sudo` rule"
            );
            blame.fix = words.into();
        }
        let last_resort = blame
            .fix
            .or("only if that is not enough, run the check as root:");
        blame.fix = last_resort.then(self.run_as("root"));
        blame
    }

    fn start_script_with(self, line: &str) -> Fix {
        match &self.check().uses.editable_script {
            Some(file) => Fix::new().insert_below(Span::file(file).line.numbered(1), line),
            None => Fix::new()
                .say("run it from a shell script that starts with:")
                .text(line),
        }
    }

    /// The value is not printed, so the caller's own shell fills it in.
    fn copy_variable(self, name: &str, value: &str) -> Fix {
        if value.contains('\'') || assignment(&format!("{name}=")).is_none() {
            return format!("set {name} at the top of the script").into();
        }
        let print = format!("printf \"export {name}='%s'\\n\" \"${{{name}:?}}\"");
        match &self.check().uses.editable_script {
            // `sed -i` makes a new file, which a container that mounts the old one would not see.
            Some(file) if !self.facts.sandbox.is_container => Fix::new()
                .say(format!("copy your {name} to the top of the script:"))
                .run(format!(
                    "{print} | sed -i '1r /dev/stdin' {}",
                    shell_path(file)
                )),
            _ => Fix::new()
                .say(format!(
                    "set {name} at the top of the script. This prints the line to add:"
                ))
                .text(print),
        }
    }

    fn run_as(self, account: &str) -> Fix {
        let Some(script) = &self.check().script else {
            return Fix::new()
                .say("add this to the vrrp_script block, below `script`:")
                .text(format!("user {account}"));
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
