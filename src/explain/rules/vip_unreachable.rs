//! Probes that pass on this node and fail through the VIP.

use super::Rule;
use super::replayed::said;
use crate::explain::facts::Facts;
use crate::explain::findings::{Finding, Findings, Fix, Harm, Kind, Severity, Subject};

pub(crate) const VIP_UNREACHABLE: &Kind = &Kind {
    id: "vip-unreachable",
    harm: Harm::Now,
    meaning: "The check passes on this node, but the same probe fails through the VIP. Nobody \
        holds the VIP, or nothing healthy listens behind it on that port.",
    advice: "Run `apicheck explain` on the node that should hold the VIP, and make sure that the \
        apiserver or balancer listens on that address.",
};

pub(super) const RULE: Rule = Rule {
    kinds: &[VIP_UNREACHABLE],
    judge,
};

fn judge(facts: &Facts, findings: &mut Findings) {
    let probes = (facts.checks.iter()).flat_map(|examined| &examined.through_vip.probes);
    let has_just_arrived = |vip| {
        let mut pictures = facts.wire.pictures.iter();
        pictures.any(|picture| picture.instance.has_address(vip) && picture.has_just_settled())
    };
    for probe in probes.filter(|probe| !probe.passed && !has_just_arrived(probe.vip)) {
        let message = format!(
            "the check passes on this node and fails through {}",
            probe.url
        );
        let finding = Finding::new(
            VIP_UNREACHABLE,
            Subject::Vip(probe.vip),
            Severity::Warning,
            message,
        );
        let advice = Fix::from_advice(VIP_UNREACHABLE.advice);
        findings.add(finding.evidence(said(&probe.trace)).fix(advice));
    }
}
