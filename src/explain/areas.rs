//! The six areas, each of which settles one claim that `sound` stands on.

use super::facts::Facts;
use super::findings::{FindingKind, Findings};
use super::rule::Rule;
use super::{daemon, path, scripts, service, standby, vrrp};

/// Every rule, by area. Findings of equal weight are printed in this order, and so is the manual.
const RULES: [&[Rule]; 6] = [
    daemon::rules::RULES,
    scripts::rules::RULES,
    vrrp::rules::RULES,
    path::rules::RULES,
    service::rules::RULES,
    standby::rules::RULES,
];

pub(super) fn judge(facts: &Facts) -> Findings {
    assert!(!facts.settings.panics, "a test asked for this");
    let mut findings = Findings::default();
    for rule in RULES.into_iter().flatten() {
        (rule.judge)(facts, &mut findings);
    }
    findings
}

/// Every kind of finding, in the order of the manual.
pub fn kinds() -> impl Iterator<Item = &'static FindingKind> + Clone {
    let rules = RULES.into_iter().flatten();
    rules.flat_map(|rule| rule.kinds).copied()
}
