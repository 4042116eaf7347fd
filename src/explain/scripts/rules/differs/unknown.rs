//! Checks that pass when replayed, and go on failing under keepalived.
//!
//! What could not be reproduced is named as the suspect, under its own id.

use super::{DIFFERS_SANDBOX, DIFFERS_UNKNOWN};
use crate::explain::facts::Facts;
use crate::explain::findings::{Finding, FindingKind, Findings, Fix, Severity};
use crate::explain::model::sandbox::SECCOMP_OPTIONS;
use crate::explain::scripts::observe::checks::CheckFacts;
use crate::explain::scripts::rules::check_flaky::{SERVERS, recent_failures};
use crate::explain::scripts::rules::replayed::{finding, real_failure, unit};

pub(super) fn judge(facts: &Facts, examined: &CheckFacts, findings: &mut Findings) {
    let is_loaded = facts.installation.daemon.is_some() && facts.load.edit.is_none();
    let passes = examined.replay_passed() && examined.was_tried();
    let Some(failure) = real_failure(examined).filter(|_| is_loaded && passes) else {
        return;
    };
    if recent_failures(facts, examined).is_some() {
        return;
    }
    if !examined.has_settled() {
        let what = format!(
            "whether keepalived sees {} pass again",
            examined.check.label()
        );
        findings.skip(
            what,
            "its last run failed, and its next verdict is not due yet",
        );
        findings.doubt("keepalived has not seen the check pass yet");
    } else if !examined.passed_outside_domain() {
        let suspect = unreproduced_sandbox(facts, examined);
        let mut error = suspect.unwrap_or_else(|| {
            error(
                examined,
                DIFFERS_UNKNOWN,
                "under keepalived, but not in a replay",
            )
            .follows(SERVERS)
        });
        let seen = [failure, "it passes when replayed".to_owned()];
        error.evidence.splice(..0, seen);
        findings.add(error);
    }
}

fn error(examined: &CheckFacts, kind: &'static FindingKind, manner: &str) -> Finding {
    finding(
        &examined.check,
        kind,
        Severity::Error,
        &format!("fails {manner}"),
    )
    .fix(Fix::from_advice(kind.advice))
}

/// A system call filter, or an AppArmor profile that the replay could not enter.
fn unreproduced_sandbox(facts: &Facts, examined: &CheckFacts) -> Option<Finding> {
    let sandbox = &facts.sandbox;
    let replayed = &examined.replay.as_ref().ok()?.contexts.keepalived.sandbox;
    if let (Some(profile), None) = (&sandbox.limits.apparmor, &replayed.apparmor)
        && !sandbox.is_container
    {
        let why = format!("keepalived has the profile {profile}, which the replay could not enter");
        return Some(
            error(examined, DIFFERS_SANDBOX, "in its AppArmor profile")
                .inferred()
                .evidence(why),
        );
    }
    let options = SECCOMP_OPTIONS
        .map(|key| sandbox.options_among(&[key]))
        .concat();
    let likeliest = options.first().filter(|_| sandbox.has_seccomp)?;
    let mut suspicion = error(
        examined,
        DIFFERS_SANDBOX,
        &format!("with {}=", likeliest.key),
    )
    .inferred();
    let filters = |option| {
        format!(
            "{} filters system calls, and a replay cannot do the same",
            unit::located(option)
        )
    };
    suspicion
        .evidence
        .extend(options.iter().copied().map(filters));
    Some(suspicion.fix(unit::amend(sandbox, &[unit::undone(likeliest)])))
}
