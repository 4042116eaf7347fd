//! The rules of the `daemon` area: a file for each id.

pub(crate) mod config_rejected;
pub(crate) mod config_syntax;
pub(crate) mod daemon_complains;
pub(crate) mod instance_fault;
pub(crate) mod interface_unusable;
pub(crate) mod keepalived_down;
pub(crate) mod reload_needed;
#[cfg(test)]
pub(crate) mod tests;
pub(crate) mod tracking_fixes;

use crate::explain::rule::Rule;

pub(crate) const RULES: &[Rule] = &[
    keepalived_down::RULE,
    instance_fault::RULE,
    config_syntax::RULE,
    config_rejected::RULE,
    reload_needed::RULE,
    interface_unusable::RULE,
    daemon_complains::RULE,
];
