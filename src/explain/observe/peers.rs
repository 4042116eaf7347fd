//! Compares the config with the peers' files.

use std::net::IpAddr;

use super::network::link_of;
use crate::explain::facts::Facts;
use crate::keepalived::agreement::{self, Disagreement};
use crate::keepalived::config::Instance;

pub(super) fn observe(facts: &Facts) -> Vec<Disagreement> {
    let Some(config) = facts.loadable_config() else {
        return Vec::new();
    };
    agreement::compare(config, &facts.config.peers, |instance| {
        own_addresses(facts, instance).unwrap_or_default()
    })
}

/// The addresses of an instance's interface that its adverts can come from.
fn own_addresses(facts: &Facts, instance: &Instance) -> Option<Vec<IpAddr>> {
    let interfaces = facts.network.interfaces.as_ref()?;
    let addresses = interfaces.addresses_of(link_of(interfaces, instance)?.index);
    let ips = addresses.map(|address| address.subnet.ip);
    Some(
        ips.filter(|ip| {
            ip.is_ipv6() == instance.is_ipv6 && (instance.is_owner() || !instance.has_address(*ip))
        })
        .collect(),
    )
}
