//! Instances that track no check.

use super::Rule;
use crate::explain::facts::Facts;
use crate::explain::findings::{Findings, Harm, Kind};

pub(crate) const INSTANCE_UNGUARDED: &Kind = &Kind {
    id: "instance-unguarded",
    harm: Harm::Later,
    meaning: "The instance tracks no check, so its VIP stays on a node whose apiserver is down.",
    advice: "Add a `vrrp_script` and list it in `track_script`. `apicheck init` prints both.",
};

pub(super) const RULE: Rule = Rule {
    kinds: &[INSTANCE_UNGUARDED],
    judge,
};

fn judge(_facts: &Facts, _findings: &mut Findings) {}
