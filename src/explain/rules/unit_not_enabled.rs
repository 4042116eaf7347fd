//! Units that do not start at boot.

use super::Rule;
use crate::explain::facts::Facts;
use crate::explain::findings::{Findings, Harm, Kind};

pub(crate) const UNIT_NOT_ENABLED: &Kind = &Kind {
    id: "unit-not-enabled",
    harm: Harm::Later,
    meaning: "A control-plane component has a unit that does not start at boot.",
    advice: "Run `systemctl enable --now` on the unit.",
};

pub(super) const RULE: Rule = Rule {
    kinds: &[UNIT_NOT_ENABLED],
    judge,
};

fn judge(_facts: &Facts, _findings: &mut Findings) {}
