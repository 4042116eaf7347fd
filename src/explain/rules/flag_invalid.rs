//! Malformed options of the control plane.

use super::Rule;
use crate::explain::facts::Facts;
use crate::explain::findings::{Findings, Harm, Kind};

pub(crate) const FLAG_INVALID: &Kind = &Kind {
    id: "flag-invalid",
    harm: Harm::Now,
    meaning: "An option of a control-plane component is malformed, or names a file that is \
        missing, of the wrong kind or expired.",
    advice: "Correct the option at the file and line shown, and restart the component.",
};

pub(super) const RULE: Rule = Rule {
    kinds: &[FLAG_INVALID],
    judge,
};

fn judge(_facts: &Facts, _findings: &mut Findings) {}
