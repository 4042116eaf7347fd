//! Components that are configured and not running.

use super::Rule;
use crate::explain::facts::Facts;
use crate::explain::findings::{Findings, Harm, Kind};

pub(crate) const COMPONENT_DOWN: &Kind = &Kind {
    id: "component-down",
    harm: Harm::Now,
    meaning: "A control-plane component is configured on this node and is not running.",
    advice: "Mend the cause that is shown above it, or read the component's log.",
};

pub(super) const RULE: Rule = Rule {
    kinds: &[COMPONENT_DOWN],
    judge,
};

fn judge(_facts: &Facts, _findings: &mut Findings) {}
