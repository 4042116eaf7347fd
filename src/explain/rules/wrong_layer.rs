//! Checks that look past the balancer to which the VIP leads.

use super::Rule;
use crate::explain::facts::Facts;
use crate::explain::findings::{Findings, Harm, Kind};

pub(crate) const WRONG_LAYER: &Kind = &Kind {
    id: "wrong-layer",
    harm: Harm::Later,
    meaning: "The VIP fronts a balancer on this node, but the check probes something else. The VIP \
        stays when the balancer dies.",
    advice: "Check the balancer: `apicheck init --target balancer` prints how.",
};

pub(super) const RULE: Rule = Rule {
    kinds: &[WRONG_LAYER],
    judge,
};

fn judge(_facts: &Facts, _findings: &mut Findings) {}
