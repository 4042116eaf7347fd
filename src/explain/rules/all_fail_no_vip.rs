//! Weights that leave nobody holding the VIP when every node fails.

use super::Rule;
use crate::explain::facts::Facts;
use crate::explain::findings::{Findings, Harm, Kind};

pub(crate) const ALL_FAIL_NO_VIP: &Kind = &Kind {
    id: "all-fail-no-vip",
    harm: Harm::Later,
    meaning: "With weight 0 a failing node gives up the VIP. A fault that all nodes share, or the \
        first `kubeadm init`, then leaves nobody holding it.",
    advice: "Use a negative weight larger than the gap between the priorities, so that the best \
        node keeps the VIP when all fail.",
};

pub(super) const RULE: Rule = Rule {
    kinds: &[ALL_FAIL_NO_VIP],
    judge,
};

fn judge(_facts: &Facts, _findings: &mut Findings) {}
