//! Checks that pass when replayed, and go on failing under keepalived.
//!
//! What could not be reproduced is named as the suspect, under its own id.

use super::{DIFFERS_SANDBOX, DIFFERS_UNKNOWN};
use crate::explain::facts::Facts;
use crate::explain::findings::{Finding, FindingKind, Findings, Fix, Severity};
use crate::explain::model::sandbox::SECCOMP_OPTIONS;
use crate::explain::scripts::observe::CheckFacts;
use crate::explain::scripts::rules::check_flaky::{SERVERS, recent_failures};
use crate::explain::scripts::rules::replayed::unit::{amend, located, undone};

/// `is_outside_domain` says that the replay lacked the check's SELinux domain, which is then the suspect.
pub(super) fn judge(
    facts: &Facts,
    examined: &CheckFacts,
    is_outside_domain: bool,
    findings: &mut Findings,
) {
    let is_loaded = facts.installation.daemon.is_some() && facts.load.edit.is_none();
    let passes = examined.replay_passed() && examined.was_tried();
    let (Some(runs), Some(failure)) = (&examined.real_runs, examined.real_failure()) else {
        return;
    };
    if !is_loaded || !passes || recent_failures(facts, examined).is_some() {
        return;
    }
    let error = |kind: &'static FindingKind, manner: &str| {
        (examined.finding(kind, Severity::Error, &format!("fails {manner}")))
            .evidence_from([&failure, "it passes when replayed"])
            .fix(Fix::from_advice(kind.advice))
    };
    if !runs.is_settled {
        let label = examined.check.label();
        let why = "its last run failed, and its next verdict is not due yet";
        findings.skip(format!("whether keepalived sees {label} pass again"), why);
        findings.doubt("keepalived has not seen the check pass yet");
    } else if !is_outside_domain {
        let suspect = unreproduced_sandbox(facts, examined, |how| error(DIFFERS_SANDBOX, how));
        let unknown = error(DIFFERS_UNKNOWN, "under keepalived, but not in a replay");
        findings.add(suspect.map_or(unknown.follows(SERVERS), Finding::inferred));
    }
}

/// A system call filter, or an AppArmor profile that the replay could not enter.
fn unreproduced_sandbox(
    facts: &Facts,
    examined: &CheckFacts,
    error: impl Fn(&str) -> Finding,
) -> Option<Finding> {
    let sandbox = &facts.sandbox;
    let replayed = &examined.replay.as_ref().ok()?.contexts.keepalived.sandbox;
    if let (Some(profile), None) = (&sandbox.limits.apparmor, &replayed.apparmor)
        && !sandbox.is_container
    {
        let why = format!("keepalived has the profile {profile}, which the replay could not enter");
        return Some(error("in its AppArmor profile").evidence(why));
    }
    let options = (SECCOMP_OPTIONS.map(|key| sandbox.options_among(&[key]))).concat();
    let likeliest = options.first().filter(|_| sandbox.has_seccomp)?;
    let why = "filters system calls, and a replay cannot do the same";
    let lines = (options.iter()).map(|option| format!("{} {why}", located(option)));
    let error = error(&format!("with {}=", likeliest.key)).evidence_from(lines);
    Some(error.fix(amend(sandbox, &[undone(likeliest)])))
}
