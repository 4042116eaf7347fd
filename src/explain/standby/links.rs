//! The links that lead to this area's findings and that their rules do not state yet.

use crate::explain::causes::links::{Fold, Link};
use crate::explain::standby::rules::no_failover;
use crate::explain::vrrp::rules::peer_mismatch;
use crate::explain::vrrp::rules::peer_mismatch::PEER_MISMATCH;

pub(crate) const LINKS: &[Link] = &[Link {
    causes: &[PEER_MISMATCH],
    effects: &[no_failover::NO_FAILOVER],
    when: peer_mismatch::leaves_no_peer,
    fold: Fold::DropFix,
}];
