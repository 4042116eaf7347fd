//! Units, environment files and manifests that would be misread.

use super::Rule;
use crate::explain::facts::Facts;
use crate::explain::findings::{Findings, Harm, Kind};

pub(crate) const UNIT_SYNTAX: &Kind = &Kind {
    id: "unit-syntax",
    harm: Harm::Now,
    meaning: "A unit, environment file or static-pod manifest of the control plane would be \
        misread, so the component gets other options than the file seems to give.",
    advice: "Correct the line. For a unit, run `systemctl daemon-reload` and restart it.",
};

pub(super) const RULE: Rule = Rule {
    kinds: &[UNIT_SYNTAX],
    judge,
};

fn judge(_facts: &Facts, _findings: &mut Findings) {}
