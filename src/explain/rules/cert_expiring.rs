//! Certificates near or past their end.

use super::Rule;
use crate::explain::facts::Facts;
use crate::explain::findings::{Findings, Harm, Kind};

pub(crate) const CERT_EXPIRING: &Kind = &Kind {
    id: "cert-expiring",
    harm: Harm::Later,
    meaning: "A certificate that the check relies on expires within 30 days. Nodes that were \
        installed together then fail together.",
    advice: "Renew it, with `kubeadm certs renew all` on kubeadm, and restart the control plane.",
};

pub(super) const RULE: Rule = Rule {
    kinds: &[CERT_EXPIRING],
    judge,
};

fn judge(_facts: &Facts, _findings: &mut Findings) {}
