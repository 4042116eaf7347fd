//! The opening lines, which say who holds each VIP.

use std::net::IpAddr;

use crate::explain::facts::Facts;
use crate::keepalived::config::Instance;

pub(super) fn opening(facts: &Facts) -> Vec<String> {
    let instances = facts
        .config()
        .into_iter()
        .flat_map(|config| &config.instances);
    instances
        .flat_map(|instance| lines(facts, instance))
        .collect()
}

/// A line for each group of an instance's addresses that are in the same place.
fn lines(facts: &Facts, instance: &Instance) -> Vec<String> {
    let mut groups: Vec<(String, Vec<String>)> = Vec::new();
    for address in &instance.addresses {
        let place = place(facts, instance, address.ip);
        match groups.iter_mut().find(|(known, _)| *known == place) {
            Some((_, addresses)) => addresses.push(address.ip.to_string()),
            None => groups.push((place, vec![address.ip.to_string()])),
        }
    }
    let line = |(place, addresses): (String, Vec<String>)| {
        format!("VIP {} ({}): {place}", addresses.join(", "), instance.name)
    };
    groups.into_iter().map(line).collect()
}

fn place(facts: &Facts, instance: &Instance, vip: IpAddr) -> String {
    match facts.network.holds(instance, vip) {
        Some(true) => "held by this node".to_owned(),
        Some(false) => match facts.network.last_seen_on(vip) {
            Some(other) => format!("last seen on {other}"),
            None => "not held by this node".to_owned(),
        },
        None if facts.is_live() => "its holder cannot be seen from here".to_owned(),
        None => "its holder cannot be seen from files".to_owned(),
    }
}
