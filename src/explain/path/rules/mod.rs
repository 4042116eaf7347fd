//! The rules of the `path` area: a file for each id, or for a family of ids.

pub(crate) mod vip_filtered;
pub(crate) mod vip_misplaced;
pub(crate) mod vip_unanswered;
pub(crate) mod vip_unreachable;

use crate::explain::rule::Rule;

pub(crate) const RULES: &[Rule] = &[
    vip_misplaced::RULE,
    vip_filtered::RULE,
    vip_unanswered::RULE,
    vip_unreachable::RULE,
];
