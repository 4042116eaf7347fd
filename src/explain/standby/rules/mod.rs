//! The rules of the `standby` area: a file for each id, or for a family of ids.

pub(crate) mod all_fail_no_vip;
pub(crate) mod no_failover;
pub(crate) mod slow_failover;
pub(crate) mod standby_unready;

use crate::explain::rule::Rule;

pub(crate) const RULES: &[Rule] = &[
    no_failover::RULE,
    slow_failover::RULE,
    all_fail_no_vip::RULE,
    standby_unready::RULE,
];
