//! The rules of the `vrrp` area: a file for each id, or for a family of ids.

pub(crate) mod adverts_blocked;
mod cut_off;
pub(crate) mod heard;
mod logged;
pub(crate) mod peer_mismatch;
pub(crate) mod split_brain;
#[cfg(test)]
mod tests;
pub(crate) mod vip_conflict;
pub(crate) mod vip_flapping;
pub(crate) mod vip_leftover;
pub(crate) mod vip_unheld;
pub(crate) mod vrid_collision;
pub(crate) mod wire_unseen;

use crate::explain::rule::Rule;

pub(crate) const RULES: &[Rule] = &[
    cut_off::RULE,
    vip_leftover::RULE,
    vip_flapping::RULE,
    peer_mismatch::RULE,
    adverts_blocked::RULE,
    split_brain::RULE,
    vrid_collision::RULE,
    vip_conflict::RULE,
    vip_unheld::RULE,
    wire_unseen::RULE,
];
