//! Serving certificates that lack the VIP.

use super::Rule;
use crate::explain::facts::Facts;
use crate::explain::findings::{Findings, Harm, Kind};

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

fn judge(_facts: &Facts, _findings: &mut Findings) {}
