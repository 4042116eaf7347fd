//! Scripts that no instance runs.

use super::Rule;
use crate::explain::facts::Facts;
use crate::explain::findings::{Findings, Harm, Kind};

pub(crate) const SCRIPT_NOT_TRACKED: &Kind = &Kind {
    id: "script-not-tracked",
    harm: Harm::Later,
    meaning: "The script never runs. Nothing tracks it, it is defined below the instance that \
        tracks it, or it has a weight where weights are ignored: at priority 255 or in a \
        sync group.",
    advice: "Define the `vrrp_script` above the instance and list its exact name in \
        `track_script`. At priority 255 or in a sync group, use `weight 0`.",
};

pub(super) const RULE: Rule = Rule {
    kinds: &[SCRIPT_NOT_TRACKED],
    judge,
};

fn judge(_facts: &Facts, _findings: &mut Findings) {}
