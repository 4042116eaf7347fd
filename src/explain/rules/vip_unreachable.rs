//! VIPs through which clients get no answer.

use super::Rule;
use crate::explain::facts::Facts;
use crate::explain::findings::{Findings, Harm, Kind};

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

fn judge(_facts: &Facts, _findings: &mut Findings) {}
