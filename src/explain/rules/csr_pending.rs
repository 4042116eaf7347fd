//! Certificate requests that pile up.

use super::Rule;
use crate::explain::facts::Facts;
use crate::explain::findings::{Findings, Harm, Kind};

pub(crate) const CSR_PENDING: &Kind = &Kind {
    id: "csr-pending",
    harm: Harm::Now,
    meaning: "Certificate signing requests pile up, because nobody approves them or nobody signs \
        them. Kubernetes never approves a kubelet's serving certificate by itself.",
    advice: "Review them with `kubectl get csr` and approve them with `kubectl certificate \
        approve`. If they are approved already, look at the controller manager.",
};

pub(super) const RULE: Rule = Rule {
    kinds: &[CSR_PENDING],
    judge,
};

fn judge(_facts: &Facts, _findings: &mut Findings) {}
