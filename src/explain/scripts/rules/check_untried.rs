//! Says which checks were not tried as keepalived runs them, and why. It has no finding of its own.

use super::replayed::said;
use crate::explain::facts::Facts;
use crate::explain::findings::Findings;
use crate::explain::model::Scope;
use crate::explain::model::sandbox::{CGROUP_FILTERS, MOUNT_OPTIONS, SECCOMP_OPTIONS, UnitOption};
use crate::explain::rule::Rule;
use crate::explain::scripts::observe::checks::LeftOut::{Mistaken, TooMany, Unknown};
use crate::explain::scripts::observe::checks::MAX_CHECKS;
use crate::explain::scripts::observe::{CheckFacts, Gap, NotReplayed, NotRun};
use crate::format::time::millis;

pub(crate) const RULE: Rule = Rule { kinds: &[], judge };

const NEEDS_ROOT: &str = "that needs root; run this with sudo";
const EXCEEDS_RIGHTS: &str =
    "that would use rights which keepalived does not give the check; add --run to allow it";

fn judge(facts: &Facts, findings: &mut Findings) {
    if facts.scope() == Scope::Lint {
        return;
    }
    let checks = &facts.scripts.checks;
    for examined in checks.iter() {
        skip_replay(examined, findings);
    }
    for left_out in &checks.left_out {
        let (first, replay) = (MAX_CHECKS, |name| format!("replay of `{name}`"));
        let (what, why) = match left_out {
            TooMany => (
                format!("scripts after the first {first}"),
                "name one with --script",
            ),
            Mistaken(name) => (replay(name), "it would start the wrong program"),
            Unknown(name) => (replay(name), "its user or its command is unknown"),
        };
        findings.skip(what, why);
    }
    // Only a running daemon has a sandbox to join.
    let keys = [&MOUNT_OPTIONS[..], &SECCOMP_OPTIONS, &CGROUP_FILTERS].concat();
    if facts.installation.daemon.is_none()
        && checks.iter().any(CheckFacts::replay_passed)
        && let Some(UnitOption { key, .. }) = facts.sandbox.options_among(&keys).first()
    {
        let what = format!("replay in the sandbox of {}", facts.sandbox.unit);
        let why = format!("{key}= can be tried only while keepalived runs this config");
        findings.skip(what, why);
    }
    let is_complete = !checks.examined.is_empty() && checks.left_out.is_empty();
    if facts.config().is_none() && facts.scope() != Scope::Command {
        findings.doubt("keepalived's config was not read");
    } else if !is_complete || !checks.iter().all(CheckFacts::was_tried) {
        findings.doubt("the check was not tried");
    }
}

fn skip_replay(examined: &CheckFacts, findings: &mut Findings) {
    let gaps = match &examined.replay {
        Ok(replay) => &replay.contexts.gaps[..],
        Err(NotReplayed::WouldExceedRights(gaps) | NotReplayed::NeedsRoot { gaps, .. }) => gaps,
        Err(_) => &[],
    };
    for gap in gaps {
        let (how, why) = describe(examined, gap);
        findings.skip(format!("replay {how}"), why);
    }
    let name = examined.check.label();
    let why = match &examined.replay {
        Ok(replay) => {
            if let Some(refusal) = &replay.refusal {
                findings.skip(format!("replay of {name} in your shell"), refused(refusal));
            }
            if replay.has_untried {
                let what =
                    format!("whether keepalived's network or sandbox keeps {name} from connecting");
                findings.skip(what, EXCEEDS_RIGHTS);
            }
            return;
        }
        Err(NotReplayed::Forbidden) => return,
        Err(NotReplayed::WouldExceedRights(_)) => EXCEEDS_RIGHTS.to_owned(),
        Err(NotReplayed::Offline) => "--root runs and probes nothing".to_owned(),
        Err(NotReplayed::NotAllowed) => "a script may do harm when it fails, such as stopping \
            keepalived; read it, then add --run"
            .to_owned(),
        Err(NotReplayed::NotACheck) => "that command of apicheck is not a check".to_owned(),
        Err(NotReplayed::Refused(refusal)) => refused(refusal),
        Err(NotReplayed::TooLong(limit)) => {
            let limit = millis(*limit);
            format!("it was stopped after {limit}, short of keepalived's timeout")
        }
        Err(NotReplayed::NeedsRoot { trace, .. }) => {
            format!("as your own user, it ends with {}", said(trace))
        }
    };
    findings.skip(format!("replay of {name}"), why);
}

/// How the check was not replayed, and why.
fn describe(examined: &CheckFacts, gap: &Gap) -> (String, String) {
    let needs_root = |how: &str| (how.to_owned(), NEEDS_ROOT.to_owned());
    match gap {
        Gap::User => needs_root(&format!("as user `{}`", examined.identity.user)),
        Gap::Groups => needs_root("without your supplementary groups"),
        Gap::Namespaces => needs_root("with the daemon's environment and namespaces"),
        Gap::Refused { name, error } => (
            format!("as {name}"),
            format!("it cannot be entered: {error}"),
        ),
        Gap::OtherExecutable { profile } => {
            let file = examined.command.file().display().to_string();
            let why =
                format!("run explain from {file}, because the profile applies only to that file");
            (format!("in the AppArmor profile {profile}"), why)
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
