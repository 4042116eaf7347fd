//! Scripts that keepalived drops when it loads them.

mod remedies;

use std::path::Path;

use super::script_fixes::edits_for_apicheck;
use super::script_shell_syntax::through_shell;
use super::scripts::judged;
use crate::explain::daemon::rules::config_syntax::CONFIG_SYNTAX;
use crate::explain::facts::Facts;
use crate::explain::findings::{Finding, Findings, Fix, Harm, Kind, Severity};
use crate::explain::fixes;
use crate::explain::rule::Rule;
use crate::explain::scripts::observe::reading::ScriptFacts;
use crate::format::text::shell_path;
use crate::keepalived::config::Line;
use crate::keepalived::identity::{DEFAULT_USER, Identity};
use crate::keepalived::shell::assignment;
use crate::keepalived::vet::{Defect, Entry, Fault, Outcome};

pub(crate) const SCRIPT_MISSING: &Kind = &Kind {
    id: "script-missing",
    harm: Harm::Now,
    meaning: "keepalived cannot reach the script's file, so it drops the script at load and \
        nothing guards the VIP.",
    advice: "Use an absolute path that the script's user can reach, inside the container if \
        keepalived runs in one, and reload keepalived.",
};

pub(crate) const SCRIPT_NOT_EXECUTABLE: &Kind = &Kind {
    id: "script-not-executable",
    harm: Harm::Now,
    meaning: "The file's mode does not let the script's user execute it, so keepalived drops the \
        script at load. ACLs and supplementary groups do not count.",
    advice: "Run `chmod 755` on the file and reload keepalived.",
};

pub(crate) const SCRIPT_INSECURE: &Kind = &Kind {
    id: "script-insecure",
    harm: Harm::Now,
    meaning: "The script runs as root, and another user can change it or a directory above it. \
        With `enable_script_security`, keepalived drops the script at load.",
    advice: "Make root the only owner and writer of every part of the path, or set `user` to an \
        account without privileges.",
};

pub(crate) const SCRIPT_USER: &Kind = &Kind {
    id: "script-user",
    harm: Harm::Now,
    meaning: "The script's user or group does not exist, or script security is on and no user is \
        set. keepalived drops the script or runs it as someone else.",
    advice: "Name an existing account with `user`, on a line after `script`.",
};

pub(crate) const RULE: Rule = Rule {
    kinds: &[
        SCRIPT_MISSING,
        SCRIPT_NOT_EXECUTABLE,
        SCRIPT_INSECURE,
        SCRIPT_USER,
    ],
    judge,
};

fn judge(facts: &Facts, findings: &mut Findings) {
    for script in judged(facts) {
        for defect in &script.vetted.defects {
            if let Some(why) = out_of_sight(facts, &defect.fault) {
                // Without --root, a lint is not meant to look at files or accounts.
                if !facts.installation.root.is_empty() {
                    findings.skip(format!("whether {} is loaded", script.name()), why);
                }
            } else {
                findings.extend(
                    Case {
                        facts,
                        script,
                        defect,
                    }
                    .finding(),
                );
            }
        }
    }
}

/// Why it cannot be told whether there is a fault at all.
fn out_of_sight(facts: &Facts, fault: &Fault) -> Option<String> {
    let node = &facts.installation;
    Some(match fault {
        Fault::UnseenFile(path) if node.offline => {
            format!("--root leaves out {}", shell_path(path))
        }
        Fault::UnseenFile(path) => {
            format!("cannot look at {}; run this with sudo", shell_path(path))
        }
        Fault::UnseenAccount(name) if node.accounts.has_directory => {
            format!("`{name}` is not a local account, and may be a directory service's")
        }
        Fault::UnseenAccount(name) => format!("no account database says whether `{name}` exists"),
        // Only a running daemon shows which `-i` it is given.
        Fault::NoCommand if facts.matches_no_config_id() && node.daemon.is_none() => {
            "its command may be on a line for another id".to_owned()
        }
        _ => return None,
    })
}

/// One defect of one script.
struct Case<'a> {
    facts: &'a Facts,
    script: &'a ScriptFacts,
    defect: &'a Defect,
}

impl Case<'_> {
    fn finding(&self) -> Option<Finding> {
        let fault = &self.defect.fault;
        let mut finding = self.describe()?;
        if let (
            Fault::Unreachable(_) | Fault::NotExecutable(_) | Fault::Unsearchable(_),
            Some(who),
        ) = (fault, &self.script.vetted.identity)
        {
            let Identity { user, chosen, .. } = who;
            finding = finding.evidence(format!(
                "{} runs as {user}, because {chosen}",
                self.script.name()
            ));
        }
        if self.defect.outcome == Outcome::Dropped || self.script.vetted.always_passes() {
            finding = finding.breaks(super::replayed::guards(self.facts, self.script.name()));
        }
        let finding = finding.evidence(self.consequence());
        Some(finding.then(fixes::reload(self.facts)))
    }

    fn consequence(&self) -> String {
        let name = self.script.name();
        match (self.defect.outcome, &self.defect.fault) {
            (Outcome::Dropped, _) => {
                format!("keepalived drops {name}, which can then never move the VIP")
            }
            (Outcome::ExecFails, _) | (_, Fault::MissingOperand(_)) => {
                super::script_exec_fails::consequence(self.script, self.defect)
            }
            (_, Fault::LinkedDirectory(_) | Fault::Unsearchable(_)) => {
                "earlier versions run it; say which with --keepalived-version".into()
            }
            (_, Fault::UserSetBelow(_)) => {
                format!("keepalived runs {name} from its start, and drops it at every reload")
            }
            (_, Fault::Insecure(_)) => {
                "keepalived runs it only for want of `enable_script_security`".into()
            }
            _ => format!("keepalived runs {name} as {}", self.user()),
        }
    }

    /// The headline, the first evidence and the fix; `None` for a fault that another rule words.
    fn describe(&self) -> Option<Finding> {
        let (facts, script) = (self.facts, self.script);
        let (name, user) = (script.name(), self.user());
        let operand = script.vetted.operand.to_string_lossy();
        let first = operand.split_whitespace().next().unwrap_or_default();
        let not_found = || {
            self.headline(
                SCRIPT_MISSING,
                format!("the program of {name} is not found"),
            )
        };
        Some(match &self.defect.fault {
            Fault::NoCommand => self
                .headline(SCRIPT_MISSING, format!("{name} has no command"))
                .fix(edits_for_apicheck(self.facts, self.script)),
            Fault::OpenQuote => self
                .headline(CONFIG_SYNTAX, "a quote inside the command is never closed")
                .fix("close it, or move the command into a script file"),
            Fault::NoAccount(line, unknown) => self
                .headline(SCRIPT_USER, format!("the account of {name} does not exist"))
                .at(line)
                .evidence(unknown.to_string())
                .fix(self.add_account(line, unknown)),
            Fault::NoDefaultUser => self
                .headline(SCRIPT_USER, format!("nothing says who runs {name}"))
                .evidence(format!(
                    "script security is on, no user is set, and there is no account {DEFAULT_USER}"
                ))
                .fix(fixes::set_in_script(script.block()?, None, "user", "root")),
            Fault::UserForgotten(line) => self
                .headline(SCRIPT_USER, "keepalived forgets this `user`")
                .at(line)
                .evidence(format!(
                    "in {}, `script` resets a `user` above it",
                    facts.installation.version()
                ))
                .fix(
                    Fix::new()
                        .insert_below(script.line()?, line.text.trim())
                        .delete(line),
                ),
            Fault::UserSetBelow(line) => self.lost_at_reload(line)?,
            Fault::NotInPath { .. } | Fault::Missing { .. } if assignment(first).is_some() => {
                not_found()
                    .evidence(format!(
                        "keepalived takes the assignment `{first}` for the program's name"
                    ))
                    .fix(through_shell(facts, script))
            }
            Fault::Unsearchable(path) => not_found()
                .evidence(format!(
                    "from 2.2.5, keepalived finds `{first}` in PATH for no user but root"
                ))
                .fix(script.set_command(&operand.replacen(first, &shell_path(path), 1))),
            Fault::NotInPath { name, path } => not_found()
                .evidence(format!(
                    "`{name}` is in no directory of keepalived's PATH{}: {path}",
                    self.inside()
                ))
                .fix("install the program, and name it by its absolute path"),
            Fault::Missing { path, absent } => not_found()
                .evidence(self.absence(path, absent))
                .fix(self.misspelt(path).unwrap_or_else(|| self.supply(first))),
            Fault::MissingOperand(path) => self
                .headline(SCRIPT_MISSING, format!("the file of {name} is not found"))
                .evidence(format!(
                    "{}, which {first} is to run, does not exist{}",
                    shell_path(path),
                    self.inside()
                ))
                .fix(
                    self.misspelt(path)
                        .unwrap_or_else(|| "install the file or correct the path".into()),
                ),
            Fault::Unreachable(directory) => self
                .headline(
                    SCRIPT_MISSING,
                    format!("{user} cannot reach the file of {name}"),
                )
                .evidence(format!("{user} may not enter {}", modes(facts, directory)))
                .fix(self.change("chmod o+x", directory)),
            Fault::NotExecutable(file) if !file.is(libc::S_IFREG) => self
                .headline(SCRIPT_NOT_EXECUTABLE, format!("{name} names no program"))
                .evidence(format!("{} is not a regular file", shell_path(&file.path)))
                .fix("name the program itself"),
            Fault::NotExecutable(file) => self
                .headline(SCRIPT_NOT_EXECUTABLE, format!("{name} is not executable"))
                .evidence(format!("{user} may not execute {}", modes(facts, file)))
                .fix(self.change("chmod 755", file)),
            Fault::Insecure(parts) => {
                let mut finding = self.headline(
                    SCRIPT_INSECURE,
                    format!("others can change {name}, which root runs"),
                );
                let mut fix = Fix::new();
                for part in parts {
                    finding = finding.evidence(format!("others can change {}", modes(facts, part)));
                    fix = fix.then(self.secure(part));
                }
                finding.fix(fix)
            }
            Fault::LinkedDirectory(link) => {
                let (real, link) = (
                    shell_path(&facts.installation.root.resolve(link).ok()?),
                    shell_path(link),
                );
                self.headline(
                    SCRIPT_INSECURE,
                    format!("the path of {name} leads through a link"),
                )
                .evidence(format!(
                    "{link} is a link, and from 2.3 keepalived runs nothing under one as root"
                ))
                .fix(script.edit_command(&format!("{link}/"), &format!("{real}/")))
            }
            Fault::Exec(_)
            | Fault::NameLost(_)
            | Fault::UnseenFile(_)
            | Fault::UnseenAccount(_) => return None,
        })
    }

    fn headline(&self, kind: &'static Kind, message: impl Into<String>) -> Finding {
        let Defect { fault, outcome } = self.defect;
        let is_harmful = *outcome != Outcome::Runs || matches!(fault, Fault::MissingOperand(_));
        self.script
            .finding(kind, Severity::error_if(is_harmful), message)
    }

    fn lost_at_reload(&self, line: &Line) -> Option<Finding> {
        let (facts, name) = (self.facts, self.script.name());
        let account = &facts.config()?.script_user.as_ref()?.value;
        let operands = format!(
            "{} {}",
            account.user,
            account.group.as_deref().unwrap_or_default()
        );
        let mut finding = self
            .headline(SCRIPT_USER, format!("a reload drops {name}"))
            .harm(Harm::Later)
            .evidence(format!(
                "it has no `user`, and `script_user` comes only later, at {line}"
            ))
            .fix(fixes::set_in_script(
                self.script.block()?,
                None,
                "user",
                operands.trim_end(),
            ));
        let Some(entry) = facts.log.run().dropped(self.script.name(), None) else {
            return Some(finding);
        };
        finding.severity = Severity::Error;
        let logged = format!("keepalived's log says:\n{}", entry.quoted());
        Some(finding.harm(Harm::Now).evidence(logged))
    }

    fn user(&self) -> &str {
        let identity = self.script.vetted.identity.as_ref();
        identity.map_or("its user", |identity| &identity.user)
    }

    fn is_in_container(&self) -> bool {
        let node = &self.facts.installation;
        node.daemon.is_some() && !node.root.is_host()
    }

    fn inside(&self) -> &'static str {
        if self.is_in_container() {
            " in keepalived's file system"
        } else {
            ""
        }
    }

    fn absence(&self, path: &Path, absent: &Path) -> String {
        let missing = format!("{} does not exist{}", shell_path(path), self.inside());
        if self.facts.installation.root.read_link(absent).is_ok() {
            format!("{missing}: {} is a link to nothing", shell_path(absent))
        } else if absent != path {
            format!("{missing}: there is no {}", shell_path(absent))
        } else {
            missing
        }
    }
}

/// `/etc/x (owner root:kube, mode 0750)`.
pub(crate) fn modes(facts: &Facts, entry: &Entry) -> String {
    let accounts = &facts.installation.accounts;
    let user = accounts.user_with_uid(entry.uid).map(|user| user.name);
    let group = accounts.group_with_gid(entry.gid).map(|group| group.name);
    let user = user.unwrap_or_else(|| entry.uid.to_string());
    let group = group.unwrap_or_else(|| entry.gid.to_string());
    let (path, mode) = (shell_path(&entry.path), entry.mode & 0o7777);
    format!("{path} (owner {user}:{group}, mode {mode:04o})")
}
