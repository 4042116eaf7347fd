//! Serving certificates that do not list the VIP.

use super::Rule;
use crate::explain::facts::Facts;
use crate::explain::findings::{Finding, Findings, Harm, Kind, Severity, Subject};
use crate::explain::observe::checks::through_vip::Unlisted;

pub(crate) const VIP_NOT_IN_CERT: &Kind = &Kind {
    id: "vip-not-in-cert",
    harm: Harm::Now,
    meaning: "The apiserver's certificate does not list the VIP, so clients that connect to that \
        address refuse it. Clients that use a listed DNS name are not affected.",
    advice: "Add the VIP to the certificate's names (`apiServer.certSANs` on kubeadm) and reissue \
        it.",
};

pub(super) const RULE: Rule = Rule {
    kinds: &[VIP_NOT_IN_CERT],
    judge,
};

fn judge(facts: &Facts, findings: &mut Findings) {
    for examined in facts.checks.iter() {
        findings.extend(examined.through_vip.unlisted.as_ref().map(unlisted));
    }
}

fn unlisted(
    Unlisted {
        vip,
        names,
        endpoint,
    }: &Unlisted,
) -> Finding {
    let clients_use_a_listed_name = endpoint.as_ref().is_some_and(|endpoint| {
        endpoint.ip().is_none() && names.iter().any(|name| name == endpoint.host())
    });
    let severity = if clients_use_a_listed_name {
        Severity::Note
    } else {
        Severity::Warning
    };
    let message = format!("the apiserver's certificate does not list the VIP {vip}");
    let mut finding = Finding::new(VIP_NOT_IN_CERT, Subject::Vip(*vip), severity, message)
        .evidence(format!("it lists {}", names.join(" ")));
    if let Some(endpoint) = endpoint {
        finding = finding.evidence(format!(
            "this node's kubeconfig connects to {}",
            endpoint.host()
        ));
    }
    finding.fix(format!(
        "add {vip} to the certificate's names (`apiServer.certSANs` on kubeadm) and reissue it"
    ))
}
