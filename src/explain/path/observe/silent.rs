//! Asks the kernel whether it would answer a host on the segment for each VIP that is here.

use std::net::IpAddr;

use crate::explain::model::Node;
use crate::explain::model::network::{keeps_copies, link_of_vip};
use crate::keepalived::config::Instance;
use crate::network::interfaces::{Interfaces, LinkState};
use crate::network::reach::{self, Silence};

/// The search for silent VIPs ends at this many. They tend to share one cause.
const MAX_SILENT: usize = 16;

/// A VIP that this node holds, and for which its kernel answers no host on the segment.
#[derive(Debug)]
pub(crate) struct SilentVip {
    pub(crate) instance: String,
    pub(crate) vip: IpAddr,
    /// The interface that has it.
    pub(crate) link: String,
    pub(crate) why: Silence,
}

pub(crate) fn observe(node: &Node) -> Vec<SilentVip> {
    let Some(interfaces) = &node.network.interfaces else {
        return Vec::new();
    };
    let found = node
        .network
        .namespace
        .enter(|| Ok(silent_vips(interfaces, node.instances())));
    found.unwrap_or_default()
}

/// Only VIPs of the segment count: a router brings the others, and nobody asks for them.
fn silent_vips(interfaces: &Interfaces, instances: &[Instance]) -> Vec<SilentVip> {
    let examine = |instance: &Instance, vip| {
        let segment = link_of_vip(interfaces, instance, vip)?;
        let mut links = interfaces.links_with(vip);
        let link = links.find(|link| *link == segment || link.is_alias_of(segment.index))?;
        let is_asked_for = link.state == LinkState::Up
            && !keeps_copies(link)
            && interfaces.is_on_segment(segment.index, vip);
        if !is_asked_for {
            return None;
        }
        Some(SilentVip {
            why: reach::silence(interfaces, link, segment, vip)?,
            instance: instance.name.clone(),
            vip,
            link: link.name.clone(),
        })
    };
    let silent = instances.iter().flat_map(|instance| {
        let addresses = instance.addresses.iter();
        addresses.filter_map(move |address| examine(instance, address.ip))
    });
    silent.take(MAX_SILENT).collect()
}
