//! The facts of the `vrrp` area, and their observers. Nothing here judges or words anything.

pub(crate) mod peers;
pub(crate) mod trace;
pub(crate) mod wire;

use self::trace::AdvertTraces;
use self::wire::WireFacts;
use crate::keepalived::agreement::Disagreement;

#[derive(Debug, Default)]
pub(crate) struct VrrpFacts {
    /// Where this node's config and the peers' files differ.
    pub(crate) disagreements: Vec<Disagreement>,
    pub(crate) wire: WireFacts,
    pub(crate) traces: AdvertTraces,
}
