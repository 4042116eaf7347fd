//! Checks that pass when replayed, and go on failing under keepalived.
//!
//! What could not be reproduced is named as the suspect, under its own id.

use super::differs::DIFFERS_USER;
use super::differs_sandbox::DIFFERS_SANDBOX;
use super::differs_selinux::{DIFFERS_SELINUX, passed_outside_domain};
use super::replayed::{finding, real_failure, unit};
use crate::explain::facts::Facts;
use crate::explain::findings::{Finding, Findings, Fix, Harm, Kind, Severity};
use crate::explain::rule::Rule;
use crate::explain::scripts::observe::checks::CheckFacts;
use crate::explain::scripts::observe::selinux::type_of;
use crate::format::text::clip;

pub(crate) const DIFFERS_UNKNOWN: &Kind = &Kind {
    id: "differs-unknown",
    harm: Harm::Now,
    meaning: "keepalived's log or the state file says that the check fails, while it passes \
        when replayed, and no known difference explains that.",
    advice: "Find out what the real runs see: put `exec >>/run/check.log 2>&1; set -x` at \
        the top of the script, or read apicheck's own line with `journalctl -t apicheck`. \
        Resource limits and the parent process are not replayed.",
};

pub(crate) const RULE: Rule = Rule {
    kinds: &[DIFFERS_UNKNOWN],
    judge,
};

fn judge(facts: &Facts, findings: &mut Findings) {
    if facts.installation.daemon.is_none() || facts.load.edit.is_some() {
        return;
    }
    for examined in facts.scripts.checks.iter() {
        let Some(failure) = real_failure(examined) else {
            continue;
        };
        if !examined.replay_passed() || !examined.was_tried() {
            continue;
        }
        if !examined.has_settled() {
            let what = format!(
                "whether keepalived sees {} pass again",
                examined.check.name()
            );
            findings.skip(
                what,
                "it last saw a failure, and takes longer to change its mind than we wait",
            );
            findings.doubt("keepalived has not seen the check pass yet");
        } else if !passed_outside_domain(examined) {
            let suspect =
                other_identity(examined).or_else(|| unreproduced_sandbox(facts, examined));
            let mut error = suspect.unwrap_or_else(|| unexplained(examined));
            error
                .evidence
                .splice(..0, [failure, "it passes when replayed".to_owned()]);
            findings.add(error);
        }
    }
}

fn unexplained(examined: &CheckFacts) -> Finding {
    let predicate = "fails under keepalived, not in a replay";
    let advice = Fix::from_advice(DIFFERS_UNKNOWN.advice);
    finding(&examined.check, DIFFERS_UNKNOWN, Severity::Error, predicate).fix(advice)
}

/// The state file shows another user or domain than the replay had.
fn other_identity(examined: &CheckFacts) -> Option<Finding> {
    let file = examined
        .state_file
        .as_ref()
        .filter(|file| file.passes.is_some())?;
    let (real, expected) = (
        &file.state.as_ref().ok()?.context.identity,
        &examined.check.identity,
    );
    let (kind, identity) = if (real.uid, real.gid) != (expected.uid, expected.gid) {
        (
            DIFFERS_USER,
            format!("uid {} and gid {}", real.uid, real.gid),
        )
    } else {
        let domain = type_of(real.selinux.as_deref()?)?;
        if domain.contains("unconfined") || examined.was_replayed_confined() {
            return None;
        }
        (DIFFERS_SELINUX, clip(domain, 100))
    };
    let predicate = format!("fails as {identity}");
    let error = finding(&examined.check, kind, Severity::Error, &predicate).inferred();
    Some(error.fix(Fix::from_advice(kind.advice)))
}

/// A system call filter, or an AppArmor profile that the replay could not enter.
fn unreproduced_sandbox(facts: &Facts, examined: &CheckFacts) -> Option<Finding> {
    let sandbox = &facts.sandbox;
    let error = |manner: &str| {
        let predicate = format!("fails {manner}");
        finding(
            &examined.check,
            DIFFERS_SANDBOX,
            Severity::Error,
            &predicate,
        )
        .inferred()
    };
    let replayed = &examined.replay.as_ref().ok()?.contexts.keepalived.sandbox;
    if let (Some(profile), None) = (&sandbox.limits.apparmor, &replayed.apparmor)
        && !sandbox.is_container
    {
        let why = format!("keepalived has the profile {profile}, which the replay could not enter");
        return Some(
            error("in its AppArmor profile")
                .evidence(why)
                .fix(Fix::from_advice(DIFFERS_SANDBOX.advice)),
        );
    }
    if !sandbox.has_seccomp {
        return None;
    }
    let mut options = sandbox.options_among(&crate::explain::model::sandbox::SECCOMP_OPTIONS);
    let rank = |key: &str| {
        crate::explain::model::sandbox::SECCOMP_OPTIONS
            .iter()
            .position(|known| *known == key)
    };
    options.sort_by_key(|option| rank(&option.key));
    let likeliest = options.first()?;
    let mut suspicion = error(&format!("with {}=", likeliest.key));
    for option in &options {
        let located = unit::located(option);
        suspicion = suspicion.evidence(format!(
            "{located} filters system calls, which no replay can"
        ));
    }
    Some(suspicion.fix(unit::amend(sandbox, &[unit::undone(likeliest)])))
}
