//! Failures that leave the VIP where it is.

use super::Rule;
use crate::explain::facts::Facts;
use crate::explain::findings::{Findings, Harm, Kind};

pub(crate) const NO_FAILOVER: &Kind = &Kind {
    id: "no-failover",
    harm: Harm::Later,
    meaning: "A failing check would leave the VIP where it is: the lowered priority is still not \
        below the next node's, or `nopreempt` stops that node from taking over.",
    advice: "Make the weight larger than the gap between the priorities, or use `weight 0` with \
        `nopreempt`. Pass each other node's config with `--peer` for exact sums.",
};

pub(super) const RULE: Rule = Rule {
    kinds: &[NO_FAILOVER],
    judge,
};

fn judge(_facts: &Facts, _findings: &mut Findings) {}
