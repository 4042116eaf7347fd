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

/// What became of the adverts from and to one address.
#[derive(Debug)]
pub(crate) struct AdvertTrace {
    pub(crate) protocol: u8,
    pub(crate) peer: IpAddr,
    pub(crate) culprit: io::Result<Option<Culprit>>,
}

pub(crate) fn observe(node: &Node, wire: &WireFacts) -> Vec<AdvertTrace> {
    if !node.settings.run {
        return Vec::new();
    }
    let mut flows = Vec::new();
    for group in wire.groups.iter().filter(|group| group.has_lasted()) {
        let unheard = group.masters.iter().filter(|master| !master.is_delivered);
        let mut peers: Vec<IpAddr> = unheard.map(|master| master.source()).collect();
        if group.is_mute() {
            peers.extend(group.destinations().first());
        }
        flows.extend(peers.into_iter().map(|peer| (group.protocol(), peer)));
    }
    flows.sort();
    flows.dedup();
    flows.truncate(MAX_TRACES as usize);
    let trace = |(protocol, peer)| {
        let port = None;
        let traffic = Traffic {
            protocol,
            peer,
            port,
        };
        let culprit = find_rule(&node.network.namespace, &traffic, LONGEST_TRACE);
        AdvertTrace {
            protocol,
            peer,
            culprit,
        }
    };
    flows.into_iter().map(trace).collect()
}
