//! Checks that outlast keepalived's timeout.

use super::Rule;
use crate::explain::facts::Facts;
use crate::explain::findings::{Findings, Harm, Kind};

pub(crate) const SCRIPT_TIMEOUT: &Kind = &Kind {
    id: "script-timeout",
    harm: Harm::Later,
    meaning: "The check's own deadline, or the time that it took, is not below keepalived's \
        `timeout`, which defaults to `interval`. keepalived kills it before it can say what \
        is wrong.",
    advice: "Try once per run, with a deadline below `timeout`, and leave retries to `fall`.",
};

pub(super) const RULE: Rule = Rule {
    kinds: &[SCRIPT_TIMEOUT],
    judge,
};

fn judge(_facts: &Facts, _findings: &mut Findings) {}
