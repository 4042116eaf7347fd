//! Checks that fail wherever they run.

use super::Rule;
use crate::explain::facts::Facts;
use crate::explain::findings::{Findings, Harm, Kind};

pub(crate) const CHECK_FAILS: &Kind = &Kind {
    id: "check-fails",
    harm: Harm::Now,
    meaning: "The check fails in keepalived's context, and your shell's does not cure it. The \
        fault is in what it probes or in the check itself.",
    advice: "Mend the cause that is shown above it, or follow the check's own message.",
};

pub(super) const RULE: Rule = Rule {
    kinds: &[CHECK_FAILS],
    judge,
};

fn judge(_facts: &Facts, _findings: &mut Findings) {}
