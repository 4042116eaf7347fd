//! Checks that pass while what they guard is down.

use super::Rule;
use crate::explain::facts::Facts;
use crate::explain::findings::{Findings, Harm, Kind};

pub(crate) const SCRIPT_FALSE_HEALTHY: &Kind = &Kind {
    id: "script-false-healthy",
    harm: Harm::Later,
    meaning: "The check passes while this node's API is down: curl without `-f`, a test that the \
        process exists, or a probe of the VIP, which another node may answer.",
    advice: "Ask the local apiserver for `/readyz` and fail on any status but 2xx. `apicheck \
        init` prints such a check.",
};

pub(super) const RULE: Rule = Rule {
    kinds: &[SCRIPT_FALSE_HEALTHY],
    judge,
};

fn judge(_facts: &Facts, _findings: &mut Findings) {}
