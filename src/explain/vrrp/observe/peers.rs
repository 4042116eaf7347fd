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
    agreement::compare(config, &node.config.peers, |instance| {
        own_addresses(node, instance).unwrap_or_default()
    })
}

/// The addresses of an instance's interface that its adverts can come from.
fn own_addresses(node: &Node, instance: &Instance) -> Option<Vec<IpAddr>> {
    let interfaces = node.network.interfaces.as_ref()?;
    let addresses = interfaces.addresses_of(link_of(interfaces, instance)?.index);
    let ips = addresses.map(|address| address.subnet.ip);
    Some(
        ips.filter(|ip| {
            ip.is_ipv6() == instance.is_ipv6 && (instance.is_owner() || !instance.has_address(*ip))
        })
        .collect(),
    )
}
