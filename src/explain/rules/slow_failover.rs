//! Failovers that keep clients waiting.

use super::Rule;
use crate::explain::facts::Facts;
use crate::explain::findings::{Findings, Harm, Kind};

pub(crate) const SLOW_FAILOVER: &Kind = &Kind {
    id: "slow-failover",
    harm: Harm::Later,
    meaning: "The VIP does move, but clients wait a long time: `interval` times `fall`, plus the \
        election.",
    advice: "Lower `interval` or `fall`, unless the delay is meant to ride out restarts.",
};

pub(super) const RULE: Rule = Rule {
    kinds: &[SLOW_FAILOVER],
    judge,
};

fn judge(_facts: &Facts, _findings: &mut Findings) {}
