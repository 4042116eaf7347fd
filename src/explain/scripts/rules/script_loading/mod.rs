//! Checks and notify scripts that keepalived drops when it loads them, or cannot start.

mod hook;
mod load;
mod start;

use super::scripts::judged;
use crate::explain::facts::Facts;
use crate::explain::findings::{
    Finding, FindingKind, Findings, Fix, Harm, Severity, Subject, Thing,
};
use crate::explain::fixes;
use crate::explain::rule::Rule;
use crate::explain::scripts::observe::ScriptFacts;
use crate::format::text::shell_path;
use crate::keepalived::config::{Line, Script};
use crate::keepalived::vet::{Defect, ExecFault, Fault, Vetted, Vetting};

pub(crate) const SCRIPT_MISSING: &FindingKind = &FindingKind {
    id: "script-missing",
    harm: Harm::Now,
    meaning: "keepalived cannot reach the script's file, so it drops the script at load. A \
        dropped check does not guard the VIP, and a dropped notify script never runs.",
    advice: "Use an absolute path that the script's user can reach, inside the container if \
        keepalived runs in one, and reload keepalived.",
};

pub(crate) const SCRIPT_NOT_EXECUTABLE: &FindingKind = &FindingKind {
    id: "script-not-executable",
    harm: Harm::Now,
    meaning: "The file's mode does not let the script's user execute it, so keepalived drops the \
        script at load. ACLs and supplementary groups do not count.",
    advice: "Let the script's user read and execute the file, as its owner or through its own \
        group, and reload keepalived. Do not open a file that holds a password to other users.",
};

pub(crate) const SCRIPT_INSECURE: &FindingKind = &FindingKind {
    id: "script-insecure",
    harm: Harm::Now,
    meaning: "The script runs as root, and another user can change it or a directory above it. \
        With `enable_script_security`, keepalived drops the script at load.",
    advice: "Move the script to a directory that only root can change, and give the file to root. \
        Or set `user` to an account without privileges.",
};

pub(crate) const SCRIPT_USER: &FindingKind = &FindingKind {
    id: "script-user",
    harm: Harm::Now,
    meaning: "The script's user or group does not exist, or script security is on and no user is \
        set. keepalived drops the script or runs it as someone else.",
    advice: "Name an existing account with `user`, on a line after `script`.",
};

pub(crate) const SCRIPT_EXEC_FAILS: &FindingKind = &FindingKind {
    id: "script-exec-fails",
    harm: Harm::Now,
    meaning: "The script cannot be started: its `#!` line is absent, ends in a carriage return or \
        names no interpreter that exists. keepalived 2.x counts that as success. It is also \
        reported for wrong arguments of `apicheck notify`.",
    advice: "Start the file with a `#!` line that names an installed interpreter, and save it \
        with Unix line ends.",
};

pub(crate) const RULE: Rule = Rule {
    kinds: &[
        SCRIPT_MISSING,
        SCRIPT_NOT_EXECUTABLE,
        SCRIPT_INSECURE,
        SCRIPT_USER,
        SCRIPT_EXEC_FAILS,
    ],
    judge,
};

fn judge(facts: &Facts, findings: &mut Findings) {
    let hooks = facts.scripts.configured.hooks.iter();
    let hooks = hooks.filter(|_| facts.loadable_config().is_some());
    let checks = judged(facts).map(|check| (&check.vetted, Some(check)));
    for (vetted, check) in checks.chain(hooks.clone().map(|hook| (&hook.vetted, None))) {
        let label = match (check, &vetted.script) {
            (None, Some(hook)) => format!("the `{}` script", hook.name),
            _ => vetted.label(),
        };
        for defect in &vetted.defects {
            let case = Case {
                facts,
                vetted,
                check,
                label: &label,
                defect,
            };
            match out_of_sight(facts, &defect.fault) {
                // Without --root, a lint is not meant to look at files or accounts.
                Some(_) if facts.installation.root.is_empty() => {}
                Some(why) => findings.skip(format!("whether {label} is loaded"), why),
                None => findings.extend(case.finding()),
            }
        }
    }
    findings.extend(hooks.filter_map(|hook| hook::mistake(facts, hook)));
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
            format!("`{name}` is not a local account, and may come from LDAP or a similar service")
        }
        Fault::UnseenAccount(name) => {
            format!("it is not known whether the account `{name}` exists")
        }
        // Only a running daemon shows which `-i` it is given.
        Fault::NoCommand if facts.matches_no_config_id() && node.daemon.is_none() => {
            "its command may be on an `@` line for another node".to_owned()
        }
        _ => return None,
    })
}

/// One defect of one script.
struct Case<'a> {
    facts: &'a Facts,
    vetted: &'a Vetted,
    /// `None` for a notify script.
    check: Option<&'a ScriptFacts>,
    /// What messages call the script.
    label: &'a str,
    defect: &'a Defect,
}

impl Case<'_> {
    fn finding(&self) -> Option<Finding> {
        use Fault::{Exec, NoAccount, NoDefaultUser, NotExecutable, Unreachable, Unsearchable};
        let (fault, mut finding) = (&self.defect.fault, self.describe()?);
        if let (Unreachable(_) | NotExecutable(_) | Unsearchable(_), Some(who)) =
            (fault, &self.vetted.identity)
        {
            let (user, chosen) = (self.user(), &who.chosen);
            finding = finding.evidence(format!("it runs as {user}, because {chosen}"));
        }
        finding = finding.evidence(self.consequence());
        let line = self.line().cloned().map(Thing::Line);
        let is_lost = self.defect.outcome == Vetting::Dropped || self.vetted.always_passes();
        finding = match self.check {
            None => finding.breaks(line.clone()),
            Some(check) if is_lost => finding.breaks(check.guard_things(self.facts)),
            Some(check) if matches!(fault, Exec(_)) => finding.breaks([check.thing()]),
            Some(_) => finding,
        };
        if finding.kind == SCRIPT_MISSING && self.check.is_some() {
            finding = finding.follows(line).keeps_fix();
        } else if matches!(fault, NoDefaultUser | NoAccount(..)) {
            finding = finding.follows([Thing::Keyword("script_user")]);
        }
        // Each run reads the file afresh, so a change to its content needs no reload.
        if matches!(fault, Exec(fault) if !matches!(fault, ExecFault::NoExecMount(_))) {
            return Some(finding);
        }
        Some(finding.then(fixes::reload(self.facts)))
    }

    fn consequence(&self) -> String {
        let (name, is_check) = (&self.label, self.check.is_some());
        match (self.defect.outcome, &self.defect.fault) {
            (Vetting::Dropped, _) if is_check => {
                format!("keepalived drops {name}, which can then never move the VIP")
            }
            (Vetting::Dropped, _) => format!("keepalived drops {name}, which then never runs"),
            (Vetting::ExecFails, _) if is_check && self.vetted.always_passes() => {
                format!("keepalived counts that as success, so {name} always passes")
            }
            (Vetting::Unknown, _) if is_check => {
                "keepalived counts that as success, unless it was \
                built with libmagic and hands the file to a shell"
                    .into()
            }
            (Vetting::Unknown, _) => "it runs only if keepalived was built with libmagic".into(),
            (Vetting::ExecFails, _) | (_, Fault::Exec(_) | Fault::MissingOperand { .. }) => {
                format!("so {name} fails on every run")
            }
            (_, Fault::LinkedDirectory { .. } | Fault::Unsearchable(_)) => {
                "earlier versions run it; name yours with --keepalived-version".into()
            }
            (_, Fault::UserSetBelow(_)) => {
                format!("keepalived runs {name} from its start, and drops it at every reload")
            }
            (_, Fault::Insecure(_)) => {
                "keepalived runs it only because `enable_script_security` is not set".into()
            }
            _ => format!("keepalived runs {name} as {}", self.user()),
        }
    }

    /// A finding at the script's line. A check that nothing tracks does no harm yet.
    fn headline(&self, kind: &'static FindingKind, message: impl Into<String>) -> Finding {
        let Defect { fault, outcome } = self.defect;
        let fails = matches!(fault, Fault::MissingOperand { .. } | Fault::Exec(_));
        let is_harmful =
            (*outcome != Vetting::Runs || fails) && self.vetted.outcome != Vetting::Untracked;
        let name = self.vetted.name().to_owned();
        Finding::new(
            kind,
            Subject::Script(name),
            Severity::error_if(is_harmful),
            message,
        )
        .at_if_known(self.line())
        .harm(self.check.map_or(Harm::Later, |_| kind.harm))
    }

    fn user(&self) -> String {
        let identity = self.vetted.identity.as_ref();
        identity.map_or("its user".to_owned(), |who| format!("user `{}`", who.user))
    }

    fn line(&self) -> Option<&Line> {
        self.vetted.script.as_ref().map(Script::command_line)
    }

    fn set_command(&self, command: &str) -> Fix {
        match (self.check, &self.vetted.script) {
            (Some(check), _) => check.set_command(command),
            (None, Some(hook)) => {
                fixes::set_value(&hook.line, &hook.name, &format!("\"{command}\""))
            }
            (None, None) => Fix::new(),
        }
    }

    fn replace_in_command(&self, old: &str, new: &str) -> Fix {
        match self.line() {
            Some(line) => fixes::substitute(line, old, new),
            None => self.set_command(&self.vetted.operand.to_string_lossy().replacen(old, new, 1)),
        }
    }

    fn set_user(&self, account: &str) -> Option<Fix> {
        let script = self.vetted.script.as_ref()?;
        Some(match self.check {
            Some(_) => fixes::set_in_script(script, None, "user", account),
            None => format!("name its user after the closing quote, such as `{account}`").into(),
        })
    }
}
