//! Compares the config with the peers' files.

use std::net::IpAddr;

use crate::explain::model::Node;
use crate::explain::model::network::link_of;
use crate::keepalived::agreement::{self, Disagreement};
use crate::keepalived::config::Instance;

pub(crate) fn observe(node: &Node) -> Vec<Disagreement> {
    let Some(config) = node.loadable_config() else {
        return Vec::new();
    };
    agreement::compare(config, &node.config.peers, |it| {
        sources(node, it).unwrap_or_default()
    })
}

/// The addresses of an instance's interface that its adverts can come from.
fn sources(node: &Node, instance: &Instance) -> Option<Vec<IpAddr>> {
    let interfaces = node.network.interfaces.as_ref()?;
    let subnets = interfaces.subnets_of(link_of(interfaces, instance)?.index);
    let mut ips: Vec<_> = subnets.map(|subnet| subnet.ip).collect();
    ips.retain(|ip| ip.is_ipv6() == instance.is_ipv6);
    ips.retain(|ip| instance.is_owner() || !instance.has_address(*ip));
    Some(ips)
}
