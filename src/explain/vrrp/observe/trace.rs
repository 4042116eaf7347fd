//! Under `--run`, asks the kernel which firewall rule drops the adverts that are lost on this node.

use std::io;
use std::net::IpAddr;
use std::time::Duration;

use super::wire::WireFacts;
use crate::explain::firewall::find_rule;
use crate::explain::model::Node;
use crate::network::trace::{Culprit, Traffic};

const MAX_TRACES: u32 = 6;
const LONGEST_TRACE: Duration = Duration::from_secs(3);
pub(crate) const LIMIT: Duration = LONGEST_TRACE.saturating_mul(MAX_TRACES);

/// What became of the adverts of an IP protocol, from and to one address.
pub(crate) type AdvertTraces = Vec<((u8, IpAddr), io::Result<Option<Culprit>>)>;

pub(crate) fn observe(node: &Node, wire: &WireFacts) -> AdvertTraces {
    if !node.settings.run {
        return Vec::new();
    }
    let mut flows = Vec::new();
    for group in wire.groups.iter().filter(|group| group.has_lasted()) {
        let unheard = group.masters.iter().filter(|master| !master.is_delivered);
        let unreached = group.destinations().into_iter().find(|_| group.is_mute());
        let peers = unheard.map(|master| master.source()).chain(unreached);
        flows.extend(peers.map(|peer| (group.protocol(), peer)));
    }
    flows.sort();
    flows.dedup();
    flows.truncate(MAX_TRACES as usize);
    let trace = |(protocol, peer)| {
        let traffic = Traffic {
            protocol,
            peer,
            port: None,
        };
        let culprit = find_rule(&node.network.namespace, &traffic, LONGEST_TRACE);
        ((protocol, peer), culprit)
    };
    flows.into_iter().map(trace).collect()
}
