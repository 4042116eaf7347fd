//! Scripts that fail only in keepalived's SELinux domain.

use super::replayed::selinux::{grounds, refusal, unconfine};
use super::replayed::{Cured, denied, finding, real_failure};
use super::selinux_confined::is_stopped;
use crate::explain::facts::Facts;
use crate::explain::findings::{Finding, Findings, Harm, Kind, Severity};
use crate::explain::rule::Rule;
use crate::explain::scripts::observe::checks::CheckFacts;
use crate::explain::scripts::observe::replay::difference::Difference;
use crate::explain::scripts::observe::selinux::{Access, Policy, Start};

pub(crate) const DIFFERS_SELINUX: &Kind = &Kind {
    id: "differs-selinux",
    harm: Harm::Now,
    meaning: "The script passes in your shell and fails in keepalived's SELinux domain. The \
        finding shows what the replay was denied there. Where the kernel refuses us the domain, \
        it is inferred.",
    advice: "Put the real file in `/usr/libexec/keepalived/` and run `restorecon` on it, so \
        that it runs unconfined, or allow the denied access in a local policy module.",
};

pub(crate) const RULE: Rule = Rule {
    kinds: &[DIFFERS_SELINUX],
    judge,
};

fn judge(facts: &Facts, findings: &mut Findings) {
    let Some(policy) = &facts.scripts.selinux else {
        return;
    };
    for examined in facts.scripts.checks.iter() {
        let Some(access) = &examined.selinux else {
            continue;
        };
        if let Some(cured) = Cured::of(examined).filter(|cured| cured.needs(&Difference::Selinux)) {
            findings.add(observed(facts, policy, access, cured));
        } else if passed_outside_domain(examined) {
            let suspicion = inferred(facts, policy, examined, access);
            // The kernel can be asked about all that apicheck uses, and not all that a script does.
            let is_vouched_for =
                examined.passes_under_keepalived() == Some(true) || examined.probe.is_some();
            if suspicion.is_some() || is_stopped(examined) || !is_vouched_for {
                let why = "it cannot be entered, so the replay that passed ran outside it";
                findings.skip("replay in keepalived's SELinux domain", why);
            }
            if !is_vouched_for {
                findings.doubt("the check was not tried in its SELinux domain");
            }
            findings.extend(suspicion);
        }
    }
}

/// Whether a check that keepalived confines has passed only where it was not confined.
pub(crate) fn passed_outside_domain(examined: &CheckFacts) -> bool {
    let is_confined =
        (examined.selinux.as_ref()).is_some_and(|access| access.start == Start::Confined);
    is_confined && examined.replay_passed() && !examined.was_replayed_confined()
}

fn observed(facts: &Facts, policy: &Policy, access: &Access, cured: Cured) -> Finding {
    let domain = &policy.domain;
    let manner = format!("in the domain {domain}");
    let mut error = cured.finding(DIFFERS_SELINUX, &manner, "outside that SELinux domain", 1);
    let denials = cured.denials(domain);
    if denials.is_empty() {
        // A policy can keep a denial out of the audit log.
        let port = access.closed_port;
        let port =
            port.map(|port| format!("the kernel refuses {domain} a connection to port {port}"));
        let file = (access.closed_file.as_ref()).map(|refused| refusal(policy, refused));
        error.evidence.extend(port.into_iter().chain(file));
    }
    error.evidence.extend(denials);
    let [_, label] = grounds(policy, access);
    let actions = || cured.replay.denials.iter().map(|denial| &denial.action);
    let only_ports = access.closed_file.is_none()
        && actions().next().is_some()
        && actions().all(|action| action == "name_connect");
    error
        .evidence(label)
        .fix(unconfine(facts, cured.check, access, only_ports))
}

fn inferred(
    facts: &Facts,
    policy: &Policy,
    examined: &CheckFacts,
    access: &Access,
) -> Option<Finding> {
    let (check, domain) = (&examined.check, &policy.domain);
    let denial = policy.last_denial.as_ref().ok().and_then(Option::as_ref);
    let (severity, predicate) = match examined.passes_under_keepalived() {
        _ if is_stopped(examined) => return None,
        Some(false) if examined.has_settled() => {
            (Severity::Error, format!("fails in the domain {domain}"))
        }
        None if denial.is_some() => (Severity::Warning, format!("may fail in {domain}")),
        _ => return None,
    };
    let mut suspicion = finding(check, DIFFERS_SELINUX, severity, &predicate).inferred();
    suspicion.evidence.extend(real_failure(examined));
    suspicion.evidence.extend(grounds(policy, access));
    let denial = denial.map(|denial| format!("the audit log shows {}", denied(denial)));
    suspicion.evidence.extend(denial);
    Some(suspicion.fix(unconfine(facts, check, access, false)))
}
