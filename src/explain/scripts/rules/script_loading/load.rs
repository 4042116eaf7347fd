//! The words and the fix for each reason for which keepalived drops a script.

use std::path::{Path, PathBuf};

use super::{Case, SCRIPT_INSECURE, SCRIPT_MISSING, SCRIPT_NOT_EXECUTABLE, SCRIPT_USER};
use crate::explain::daemon::rules::config_syntax::CONFIG_SYNTAX;
use crate::explain::findings::{Finding, Fix, Harm, Severity};
use crate::explain::fixes;
use crate::explain::scripts::rules::file_access::{install, modes};
use crate::explain::scripts::rules::script_fixes::edits_for_apicheck;
use crate::format::text::{shell_path, shell_word};
use crate::keepalived::config::Line;
use crate::keepalived::identity::{DEFAULT_USER, UnknownAccount};
use crate::keepalived::shell::assignment;
use crate::keepalived::vet::{Fault, TreeEntry};
use crate::node::root::file_name;

impl Case<'_> {
    /// The headline, the first evidence and the fix; `None` for a fault that another rule words.
    pub(super) fn describe(&self) -> Option<Finding> {
        let (facts, name, user) = (self.facts, &self.label, self.user());
        let operand = self.vetted.operand.to_string_lossy();
        let first = operand.split_whitespace().next().unwrap_or_default();
        let unfound = format!("the program of {name} is not found");
        let not_found = || self.headline(SCRIPT_MISSING, &unfound);
        Some(match &self.defect.fault {
            Fault::NoCommand => self
                .headline(SCRIPT_MISSING, format!("{name} has no command"))
                .fix(self.check.map_or_else(|| "name a program, or remove the line".into(), |check| edits_for_apicheck(facts, check))),
            Fault::OpenQuote => self
                .headline(CONFIG_SYNTAX, "a quote inside the command is never closed")
                .fix("close it, or move the command into a script file"),
            Fault::NoAccount(line, unknown) => self
                .headline(SCRIPT_USER, format!("the account of {name} does not exist"))
                .at(line)
                .evidence(unknown.to_string())
                .fix(self.correct_account(line, unknown)),
            Fault::NoDefaultUser => self
                .headline(SCRIPT_USER, format!("nothing says who runs {name}"))
                .evidence(format!("script security is on, no user is set, and there is no account `{DEFAULT_USER}`"))
                .fix(self.set_user("root")?),
            Fault::UserForgotten(line) => self
                .headline(SCRIPT_USER, "keepalived forgets this `user`")
                .at(line)
                .evidence(format!("in {}, `script` resets a `user` above it", facts.installation.version()))
                .fix(Fix::new().insert_below(self.line()?, line.code().trim()).delete(line)),
            Fault::UserSetBelow(line) => self.lost_at_reload(line)?,
            Fault::NotInPath { .. } | Fault::Missing { .. } if assignment(first).is_some() => not_found()
                .evidence(format!("keepalived reads the assignment `{first}` as the program's name"))
                .fix(self.set_command(&format!("/usr/bin/env {operand}"))),
            Fault::Unsearchable(path) => not_found()
                .evidence(format!("from 2.2.5, keepalived finds `{first}` in PATH only for root"))
                .fix(self.replace_in_command(first, &shell_path(path))),
            Fault::NotInPath { name, path } => not_found()
                .evidence(format!("`{name}` is in no directory of keepalived's PATH{}: {path}", self.inside()))
                .fix("install the program, and name it by its absolute path"),
            Fault::Missing { path, absent, is_link, similar } => {
                let detail = match shell_path(absent) {
                    part if *is_link => format!(": {part} is a broken link"),
                    part if absent != path => format!(": there is no {part}"),
                    _ => String::new(),
                };
                not_found()
                    .evidence(format!("{} does not exist{}{detail}", shell_path(path), self.inside()))
                    .fix(self.supply(first, path, similar))
            }
            Fault::MissingOperand { path, similar } => self
                .headline(SCRIPT_MISSING, format!("the file of {name} is not found"))
                .evidence(format!("{first} is to run {}, which does not exist{}", shell_path(path), self.inside()))
                .fix(self.supply("/", path, similar)),
            Fault::Unreachable(directory) => self
                .headline(SCRIPT_MISSING, format!("{user} cannot access the file of {name}"))
                .evidence(format!("{user} may not enter {}", modes(facts, directory)))
                .fix(self.relocate()),
            Fault::NotExecutable(file) if !file.is(libc::S_IFREG) => self
                .headline(SCRIPT_NOT_EXECUTABLE, format!("{name} names no program"))
                .evidence(format!("{} is not a regular file", shell_path(&file.path)))
                .fix("name the program itself"),
            Fault::NotExecutable(file) => self
                .headline(SCRIPT_NOT_EXECUTABLE, format!("{name} is not executable"))
                .evidence(format!("{user} may not execute {}", modes(facts, file)))
                .fix(self.make_runnable(file)?),
            Fault::Insecure(parts) => {
                let message = format!("other users can change {name}, which root runs");
                let lines = parts.iter().map(|part| format!("other users can change {}", modes(facts, part)));
                lines.fold(self.headline(SCRIPT_INSECURE, message), Finding::evidence).fix(self.secure(parts))
            }
            Fault::LinkedDirectory { link, target } => {
                let (link, target) = (shell_path(link), shell_path(target));
                self.headline(SCRIPT_INSECURE, format!("the path of {name} leads through a link"))
                    .evidence(format!("{link} is a link, and from 2.3 keepalived drops a root script whose path has a linked directory"))
                    .fix(self.replace_in_command(&format!("{link}/"), &format!("{target}/")))
            }
            Fault::Exec(fault) => self.cannot_start(fault)?,
            Fault::NameLost(_) | Fault::UnseenFile(_) | Fault::UnseenAccount(_) => return None,
        })
    }

    fn lost_at_reload(&self, line: &Line) -> Option<Finding> {
        let account = &self.facts.config()?.script_user.as_ref()?.value;
        let group = account.group.as_deref().unwrap_or_default();
        let operands = format!("{} {group}", account.user);
        let why = format!("it names no user, and `script_user` comes only later, at {line}");
        let mut finding = self
            .headline(SCRIPT_USER, format!("a reload drops {}", self.label))
            .evidence(why)
            .fix(self.set_user(operands.trim_end())?);
        let Some(entry) = self.facts.log.run().dropped(self.vetted.name(), None) else {
            return Some(finding.harm(Harm::Later));
        };
        finding.severity = Severity::Error;
        Some(finding.evidence(format!("keepalived's log says:\n{}", entry.quoted())))
    }

    /// The fix for a missing file, given the first word of the command.
    fn supply(&self, first: &str, path: &Path, similar: &Option<PathBuf>) -> Fix {
        const CURLY: [char; 4] = ['“', '”', '‘', '’'];
        if let Some(meant) = similar {
            let question = Fix::new().say(format!("did you mean {}?", shell_path(meant)));
            question.then(self.replace_in_command(file_name(path), file_name(meant)))
        } else if let Some(line) = self.line().filter(|_| first.starts_with(CURLY)) {
            let written = line.code().trim();
            let plain = written.replace(CURLY, "\"").replace("\"\"", "\"");
            let advice = Fix::new().say("use plain quotes, not typographic ones");
            advice.then(fixes::substitute(line, written, &plain))
        } else if !first.starts_with('/') {
            "start the command with the program's absolute path".into()
        } else if self.is_in_container() {
            "mount the file into keepalived's container, or correct the path".into()
        } else {
            "install the file, or correct the path".into()
        }
    }

    fn correct_account(&self, line: &Line, unknown: &UnknownAccount) -> Fix {
        match unknown {
            UnknownAccount::User(name) if name.contains(':') => {
                fixes::substitute(line, name, &name.replace(':', " "))
            }
            _ if self.check.is_none() && self.line() == Some(line) => {
                "keepalived reads the words after a notify command as its user and group. Put the \
                 command and all its arguments inside one pair of quotes, and any `>` or `|` inside \
                 the script. If the word is meant as a user, create that account"
                    .into()
            }
            _ if self.is_in_container() => "name an account that keepalived's container has".into(),
            UnknownAccount::User(name) => Fix::new().run(format!("useradd --system {}", shell_word(name))),
            UnknownAccount::Group(name) => Fix::new().run(format!("groupadd --system {}", shell_word(name))),
        }
    }

    /// A directory that serves another user or program is left as it is.
    fn secure(&self, parts: &[TreeEntry]) -> Fix {
        let is_keepaliveds =
            |part: &TreeEntry| part.uid == 0 && file_name(&part.path).contains("keepalived");
        if (parts.iter()).any(|part| part.is(libc::S_IFDIR) && !is_keepaliveds(part)) {
            return self.relocate();
        }
        let mut fix = Fix::new();
        for part in parts {
            let path = shell_path(self.vetted.on_host(&part.path));
            if part.uid != 0 {
                fix = fix.run(format!("chown -h root {path}"));
            }
            if part.is_shared() {
                fix = fix.run(format!("chmod go-w {path}"));
            }
        }
        fix
    }

    /// Has keepalived run a copy, from a directory that only root can change.
    pub(super) fn relocate(&self) -> Fix {
        let (vetted, user) = (self.vetted, self.user());
        let (Some(file), Some(copy), Some(who)) =
            (&vetted.file, &vetted.safe_place, &vetted.identity)
        else {
            return format!(
                "move the file to a directory that only root can change and that {user} can enter"
            )
            .into();
        };
        let operand = vetted.operand.to_string_lossy();
        let first = operand.split_whitespace().next().unwrap_or_default();
        Fix::from("read the script, and then move it. Move any file that it loads as well:")
            .run(install(self.facts, who, file, copy))
            .then(self.replace_in_command(first, &shell_path(copy)))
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
}
