//! Says which checks were not tried as keepalived runs them, and why. It has no finding of its own.

use super::replayed::said;
use crate::explain::facts::Facts;
use crate::explain::findings::Findings;
use crate::explain::model::Scope;
use crate::explain::model::sandbox::{CGROUP_FILTERS, MOUNT_OPTIONS, SECCOMP_OPTIONS};
use crate::explain::rule::Rule;
use crate::explain::scripts::observe::checks::{Check, CheckFacts, LeftOut, MAX_CHECKS};
use crate::explain::scripts::observe::replay::{Gap, NotReplayed, NotRun};
use crate::format::time::millis;

pub(crate) const RULE: Rule = Rule { kinds: &[], judge };

const NEEDS_ROOT: &str = "that needs root; run this with sudo";
const EXCEEDS_RIGHTS: &str =
    "that would use rights which keepalived does not give the check; add --run to allow it";

fn judge(facts: &Facts, findings: &mut Findings) {
    if facts.scope() == Scope::Lint {
        return;
    }
    for check in facts.scripts.checks.iter() {
        skip_replay(check, findings);
    }
    for left_out in &facts.scripts.checks.left_out {
        let (what, why) = match left_out {
            LeftOut::TooMany => (
                format!("scripts after the first {MAX_CHECKS}"),
                "name one with --script",
            ),
            LeftOut::Mistaken(name) => (
                format!("replay of `{name}`"),
                "it would start the wrong program",
            ),
            LeftOut::Unknown(name) => (
                format!("replay of `{name}`"),
                "its user or its command is unknown",
            ),
        };
        findings.skip(what, why);
    }
    skip_sandbox(facts, findings);
    if facts.config().is_none() && facts.scope() != Scope::Command {
        findings.doubt("keepalived's config was not read");
    } else if !facts.scripts.checks.all_tried() {
        findings.doubt("the check was not tried");
    }
}

/// Only a running daemon has a sandbox to join.
fn skip_sandbox(facts: &Facts, findings: &mut Findings) {
    let keys = [&MOUNT_OPTIONS[..], &SECCOMP_OPTIONS, &CGROUP_FILTERS].concat();
    if facts.installation.daemon.is_none()
        && facts.scripts.checks.iter().any(CheckFacts::replay_passed)
        && let Some(option) = facts.sandbox.options_among(&keys).first()
    {
        let what = format!("replay in the sandbox of {}", facts.sandbox.unit);
        let why = format!(
            "{}= can be tried only while keepalived runs this config",
            option.key
        );
        findings.skip(what, why);
    }
}

fn skip_replay(facts: &CheckFacts, findings: &mut Findings) {
    let (check, name) = (&facts.check, facts.check.label());
    let why = match &facts.replay {
        Ok(replay) => {
            skip_gaps(check, &replay.contexts.gaps, findings);
            if let Some(refusal) = &replay.refusal {
                findings.skip(format!("replay of {name} in your shell"), refused(refusal));
            }
            if !replay.untried.is_empty() {
                let what =
                    format!("whether keepalived's network or sandbox keeps {name} from connecting");
                findings.skip(what, EXCEEDS_RIGHTS);
            }
            return;
        }
        Err(NotReplayed::WouldExceedRights(gaps)) => {
            skip_gaps(check, gaps, findings);
            EXCEEDS_RIGHTS.to_owned()
        }
        Err(NotReplayed::Forbidden) => return,
        Err(NotReplayed::Offline) => "--root runs and probes nothing".to_owned(),
        Err(NotReplayed::NotAllowed) => "a script may do harm when it fails, such as stopping \
            keepalived; read it, then add --run"
            .to_owned(),
        Err(NotReplayed::NotACheck) => "that command of apicheck is not a check".to_owned(),
        Err(NotReplayed::Refused(refusal)) => refused(refusal),
        Err(NotReplayed::TooLong(limit)) => {
            format!(
                "it was stopped after {}, short of keepalived's timeout",
                millis(*limit)
            )
        }
        Err(NotReplayed::NeedsRoot { gaps, trace }) => {
            skip_gaps(check, gaps, findings);
            format!("as your own user, it ends with {}", said(trace))
        }
    };
    findings.skip(format!("replay of {name}"), why);
}

fn skip_gaps(check: &Check, gaps: &[Gap], findings: &mut Findings) {
    for gap in gaps {
        match gap {
            Gap::User => findings.skip(
                format!("replay as user `{}`", check.identity.user),
                NEEDS_ROOT,
            ),
            Gap::Groups => findings.skip("replay without your supplementary groups", NEEDS_ROOT),
            Gap::Namespaces => {
                findings.skip(
                    "replay with the daemon's environment and namespaces",
                    NEEDS_ROOT,
                );
            }
            Gap::Refused { name, error } => {
                findings.skip(
                    format!("replay as {name}"),
                    format!("it cannot be entered: {error}"),
                );
            }
            Gap::OtherExecutable { profile } => findings.skip(
                format!("replay in the AppArmor profile {profile}"),
                format!(
                    "run explain from {}, because the profile applies only to that file",
                    check.command.file().display()
                ),
            ),
        }
    }
}

fn refused(refusal: &NotRun) -> String {
    match refusal {
        NotRun::Writable(path) => format!(
            "a user other than root can change {}, so it is not run as root; move the script, or \
             have another user run it",
            path.display()
        ),
        NotRun::SecurityModule(error) => format!("cannot enter its security domain: {error}"),
        NotRun::Context(error) => {
            format!("it could not be started with its user, directory and namespaces: {error}")
        }
    }
}
