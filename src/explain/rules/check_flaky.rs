//! Checks that both pass and fail in one context.

use super::Rule;
use crate::explain::facts::Facts;
use crate::explain::findings::{Findings, Harm, Kind};

pub(crate) const CHECK_FLAKY: &Kind = &Kind {
    id: "check-flaky",
    harm: Harm::Now,
    meaning: "The check both passed and failed in the same context, so no difference between \
        contexts can be blamed.",
    advice: "Look for a server that is restarting or overloaded, or for state that the script \
        keeps between runs.",
};

pub(super) const RULE: Rule = Rule {
    kinds: &[CHECK_FLAKY],
    judge,
};

fn judge(_facts: &Facts, _findings: &mut Findings) {}
