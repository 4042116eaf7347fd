//! The words and the fix for each way in which the caller's context differs from keepalived's.

use std::ffi::OsStr;
use std::path::PathBuf;

use super::{
    DIFFERS_CWD, DIFFERS_ENV, DIFFERS_NAMESPACE, DIFFERS_TTY, DIFFERS_UMASK, DIFFERS_USER,
};
use crate::explain::facts::Facts;
use crate::explain::findings::{Fix, Kind, Span};
use crate::explain::fixes::{reload, set_in_script, substitute};
use crate::explain::scripts::observe::checks::Check;
use crate::explain::scripts::observe::replay::difference::{Difference, variable};
use crate::explain::scripts::rules::differs_sandbox::has_mount_options;
use crate::explain::scripts::rules::replayed::Cured;
use crate::format::text::{shell_path, shell_word};
use crate::keepalived::mounts::host_path;
use crate::keepalived::shell::assignment;

pub(super) struct Blame {
    pub(super) kind: &'static Kind,
    /// Follows "fails under keepalived" in the headline.
    pub(super) manner: String,
    /// Follows "under keepalived,".
    pub(super) clause: String,
    /// Follows "it passes with".
    pub(super) remedy: String,
    pub(super) note: Option<String>,
    pub(super) fix: Fix,
}

impl Blame {
    /// `None` for a difference that has a rule of its own.
    pub(super) fn of(facts: &Facts, cured: Cured, difference: &Difference) -> Option<Self> {
        let (check, contexts) = (cured.check, &cured.replay.contexts);
        let (theirs, ours, user) = (&contexts.keepalived, &contexts.shell, &check.identity.user);
        Some(match difference {
            Difference::Variable(name) => Self::variable(facts, cured, difference, name),
            Difference::PathEntry(directory) => {
                let directory = shell_path(directory);
                Self {
                    kind: DIFFERS_ENV,
                    manner: "with its short PATH".to_owned(),
                    clause: format!("PATH lacks {directory}"),
                    remedy: format!("{directory} on PATH"),
                    note: daemon_path(cured),
                    fix: start_script_with(facts, check, &format!("export PATH={directory}:$PATH")),
                }
            }
            Difference::Group(gid) => {
                let group = facts.installation.accounts.group_with_gid(*gid);
                let group = group.map_or_else(|| gid.to_string(), |group| group.name);
                let why = "keepalived drops supplementary groups, so `usermod -aG` has no effect";
                let groups = cured
                    .cure
                    .needs
                    .iter()
                    .filter(|need| matches!(need, Difference::Group(_)));
                let fix = match groups.count() {
                    1 => run_as(facts, check, &format!("{user} {group}")),
                    _ => {
                        format!("a script has one group: give {user} access without {group}").into()
                    }
                };
                Self {
                    kind: DIFFERS_USER,
                    manner: format!("without the group {group}"),
                    clause: format!("{user} is not in the group {group}"),
                    remedy: format!("the group {group}"),
                    note: Some(why.to_owned()),
                    fix,
                }
            }
            Difference::User => Self {
                kind: DIFFERS_USER,
                manner: format!("as {user}"),
                clause: format!(
                    "it runs as {user}, not root, because {}",
                    check.identity.chosen
                ),
                remedy: "the user root".to_owned(),
                note: None,
                fix: run_as(facts, check, "root")
                    .or(format!("let {user} read what the check needs")),
            },
            Difference::Cwd => Self {
                kind: DIFFERS_CWD,
                manner: format!("in the directory {}", theirs.cwd.display()),
                clause: format!("the working directory is {}", theirs.cwd.display()),
                remedy: format!("the directory {}", shell_path(&ours.cwd)),
                note: None,
                fix: start_script_with(
                    facts,
                    check,
                    &format!("cd {} || exit 1", shell_path(&ours.cwd)),
                ),
            },
            Difference::Umask => Self {
                kind: DIFFERS_UMASK,
                manner: format!("with umask {:04o}", theirs.umask),
                clause: format!("the umask is {:04o}", theirs.umask),
                remedy: format!("umask {:04o}", ours.umask),
                note: None,
                fix: start_script_with(facts, check, &format!("umask {:04o}", ours.umask)),
            },
            Difference::Terminal => Self {
                kind: DIFFERS_TTY,
                manner: "without a terminal".to_owned(),
                clause: "it has no terminal".to_owned(),
                remedy: "a terminal".to_owned(),
                note: None,
                fix: Fix::from_advice(DIFFERS_TTY.advice),
            },
            Difference::Network => Self {
                kind: DIFFERS_NAMESPACE,
                manner: "in its network".to_owned(),
                clause: "it is in another network namespace".to_owned(),
                remedy: "your network".to_owned(),
                note: None,
                fix: "give keepalived the host's network (`hostNetwork: true`), or probe an \
                      address that its namespace can reach"
                    .into(),
            },
            Difference::Container => Self {
                kind: DIFFERS_NAMESPACE,
                manner: "in its container".to_owned(),
                clause: "it is in a container".to_owned(),
                remedy: "your files, processes and capabilities".to_owned(),
                note: None,
                fix: "mount what the check needs into keepalived's container, at the same path"
                    .into(),
            },
            Difference::Namespaces if !has_mount_options(facts) => Self {
                kind: DIFFERS_NAMESPACE,
                manner: "in its sandbox".to_owned(),
                clause: "it has namespaces of its own".to_owned(),
                remedy: "your files".to_owned(),
                note: None,
                fix: "mount what the check needs where keepalived sees it, at the same path".into(),
            },
            Difference::Namespaces
            | Difference::NoNewPrivileges
            | Difference::Capability(_)
            | Difference::Cgroup
            | Difference::AppArmor
            | Difference::Selinux => return None,
        })
    }

    fn variable(facts: &Facts, cured: Cured, difference: &Difference, name: &OsStr) -> Self {
        let (check, contexts) = (cured.check, &cured.replay.contexts);
        let value = |context| variable(context, name).map(OsStr::to_string_lossy);
        let (theirs, ours) = (value(&contexts.keepalived), value(&contexts.shell));
        let name = name.to_string_lossy();
        let with_ours = |manner, clause, fix| Self {
            kind: DIFFERS_ENV,
            manner,
            clause,
            remedy: format!("your {name}"),
            note: None,
            fix,
        };
        let Some(ours) = ours else {
            let fix = start_script_with(facts, check, &format!("unset {name}"));
            return Self {
                remedy: format!("{name} unset"),
                ..with_ours(format!("with {name} set"), format!("{name} is set"), fix)
            };
        };
        if name == "PATH" && theirs.is_some() {
            let fix =
                start_script_with(facts, check, &format!("export PATH={}", shell_word(&ours)));
            let clause = "PATH finds other programs".to_owned();
            return Self {
                note: daemon_path(cured),
                ..with_ours("with its own PATH".to_owned(), clause, fix)
            };
        }
        let is_secret = difference.is_secret(&contexts.shell);
        let fix = copy_variable(facts, check, &name, &ours, is_secret);
        match theirs {
            None => with_ours(format!("without {name}"), format!("{name} is not set"), fix),
            Some(_) => with_ours(
                format!("with another {name}"),
                format!("{name} has another value"),
                fix,
            ),
        }
    }
}

fn daemon_path(cured: Cured) -> Option<String> {
    let path = variable(&cured.replay.contexts.keepalived, OsStr::new("PATH"))?;
    Some(format!("keepalived's PATH: {}", path.display()))
}

/// The check's shell script, by the name that a shell on the host knows it by.
fn editable_script(facts: &Facts, check: &Check) -> Option<PathBuf> {
    let installation = &facts.installation;
    let script = installation
        .root
        .resolve(check.uses.shell_script.as_ref()?)
        .ok()?;
    if !check.uses.has_shebang {
        return None;
    }
    Some(match &installation.daemon {
        Some(daemon) => host_path(daemon, &script),
        None => script,
    })
}

fn start_script_with(facts: &Facts, check: &Check, line: &str) -> Fix {
    match editable_script(facts, check) {
        Some(file) => {
            let shebang = Span::file(file).line.numbered(1);
            Fix::new().insert_below(shebang, line)
        }
        None => Fix::new()
            .say("run it from a shell script that starts with:")
            .text(line),
    }
}

/// No value is printed but PATH's, so the caller's own shell fills it in.
fn copy_variable(facts: &Facts, check: &Check, name: &str, value: &str, is_secret: bool) -> Fix {
    let user = &check.identity.user;
    if is_secret {
        return format!("have the script read {name} from a file that only {user} can read").into();
    }
    if value.contains('\'') || assignment(&format!("{name}=")).is_none() {
        return format!("set {name} at the top of the script").into();
    }
    let print = format!("printf \"export {name}='%s'\\n\" \"${{{name}:?}}\"");
    match editable_script(facts, check) {
        // `sed -i` makes a new file, which a container that mounts the old one would not see.
        Some(file) if !facts.sandbox.is_container => Fix::new()
            .say(format!("copy your {name} to the top of the script:"))
            .run(format!(
                "{print} | sed -i '1r /dev/stdin' {}",
                shell_path(&file)
            )),
        _ => Fix::new()
            .say(format!(
                "set {name} at the top of the script; this prints the line to add:"
            ))
            .text(print),
    }
}

fn run_as(facts: &Facts, check: &Check, account: &str) -> Fix {
    let statement = format!("user {account}");
    let Some(script) = &check.script else {
        return Fix::new()
            .say("in the vrrp_script block, below `script`:")
            .text(statement);
    };
    let edit = match &script.user {
        Some(old) => {
            let words = old
                .line
                .text
                .split_whitespace()
                .skip_while(|word| *word != "user");
            let length = if old.value.group.is_some() { 3 } else { 2 };
            substitute(
                &old.line,
                &words.take(length).collect::<Vec<_>>().join(" "),
                &statement,
            )
        }
        None => set_in_script(script, None, "user", account),
    };
    edit.then(reload(facts))
}
