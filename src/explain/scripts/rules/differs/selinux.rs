//! Scripts that fail only in keepalived's SELinux domain.

use super::{Blame, Cured, DIFFERS_SELINUX};
use crate::explain::facts::Facts;
use crate::explain::findings::{Finding, Findings, Severity};
use crate::explain::scripts::observe::checks::CheckFacts;
use crate::explain::scripts::observe::selinux::{Access, Policy};
use crate::explain::scripts::rules::replayed::selinux::{grounds, permit, refusals};
use crate::explain::scripts::rules::replayed::{denied, finding, real_failure};

/// A replay in the domain has failed, and one outside it has passed.
pub(super) fn domain(cured: Cured) -> Option<Blame> {
    let (policy, access) = (
        cured.facts.scripts.selinux.as_ref()?,
        cured.examined.selinux.as_ref()?,
    );
    let denials = cured
        .replay
        .denials
        .iter()
        .filter(|denial| denial.domain == policy.domain);
    let ports = denials.map(|denial| {
        denial
            .object
            .parse()
            .ok()
            .filter(|_| denial.action == "name_connect")
    });
    let ports: Option<Vec<u16>> = ports.collect();
    let ports = ports
        .filter(|_| access.closed_file.is_none())
        .unwrap_or_default();
    let fix = permit(cured.facts, cured.check(), access, &ports);
    let manner = format!("in the domain {}", policy.domain);
    let mut blame = Blame::new(DIFFERS_SELINUX, manner, "outside that SELinux domain", fix);
    blame.evidence = cured.denials(&policy.domain);
    if blame.evidence.is_empty() {
        // A policy can keep a denial out of the audit log.
        blame.evidence = refusals(policy, access);
    }
    let [_, label] = grounds(policy, access);
    Some(blame.because(label))
}

/// For a check that has passed only outside the domain, because that could not be entered.
pub(super) fn untried(facts: &Facts, examined: &CheckFacts, findings: &mut Findings) {
    let (Some(policy), Some(access)) = (&facts.scripts.selinux, &examined.selinux) else {
        return;
    };
    let suspicion = inferred(facts, policy, examined, access);
    // The kernel can be asked about all that apicheck uses, and not all that a script does.
    let is_vouched_for =
        examined.passes_under_keepalived() == Some(true) || examined.probe.is_some();
    if suspicion.is_some() || examined.is_stopped_by_selinux() || !is_vouched_for {
        let why = "it cannot be entered, so the replay that passed ran outside it";
        findings.skip("replay in keepalived's SELinux domain", why);
    }
    if !is_vouched_for {
        findings.doubt("the check was not tried in its SELinux domain");
    }
    findings.extend(suspicion);
}

fn inferred(
    facts: &Facts,
    policy: &Policy,
    examined: &CheckFacts,
    access: &Access,
) -> Option<Finding> {
    let (check, domain) = (&examined.check, &policy.domain);
    let denial = policy.last_denial.as_ref().ok().and_then(Option::as_ref);
    let (severity, verb) = match examined.passes_under_keepalived() {
        _ if examined.is_stopped_by_selinux() => return None,
        Some(false) if examined.has_settled() => (Severity::Error, "fails"),
        None if denial.is_some() => (Severity::Warning, "may fail"),
        _ => return None,
    };
    let predicate = format!("{verb} in the domain {domain}");
    let mut suspicion = finding(check, DIFFERS_SELINUX, severity, &predicate).inferred();
    suspicion.evidence.extend(real_failure(examined));
    suspicion.evidence.extend(grounds(policy, access));
    let denial = denial.map(|denial| format!("the audit log shows {}", denied(denial)));
    suspicion.evidence.extend(denial);
    Some(suspicion.fix(permit(facts, check, access, &[])))
}
