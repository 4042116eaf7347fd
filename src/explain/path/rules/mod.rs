//! The rules of the `path` area: a file for each id, and the reasoning that `standby` shares.

pub(crate) mod blockage;
pub(crate) mod vip_misplaced;
pub(crate) mod vip_unreachable;

use crate::explain::rule::Rule;

pub(crate) const RULES: &[Rule] = &[vip_misplaced::RULE, vip_unreachable::RULE];
