//! Who holds a virtual address.

use std::fs;
use std::net::{IpAddr, Ipv6Addr};
use std::path::PathBuf;

use crate::keepalived::installation::Installation;

/// Where a VIP is.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Holder {
    /// An interface of this node has it.
    ThisNode,
    /// It is not here. The neighbour table may know another address of the node that has it.
    Elsewhere(Option<String>),
}

/// Looks for `vip` in keepalived's network namespace; `None` where that cannot be seen.
pub fn holder(installation: &Installation, vip: IpAddr) -> Option<Holder> {
    if installation.offline {
        return None;
    }
    let daemon = installation.daemon.as_ref();
    let tables = daemon.map_or_else(|| PathBuf::from("/proc/net"), |it| it.runner().entry("net"));
    let table = |name| fs::read_to_string(tables.join(name)).ok();
    let is_local = match vip {
        IpAddr::V4(_) => has_local_route(&table("fib_trie")?, &vip.to_string()),
        IpAddr::V6(vip) => has_address(&table("if_inet6")?, vip),
    };
    Some(match is_local {
        true => Holder::ThisNode,
        false => Holder::Elsewhere(table("arp").and_then(|arp| twin(&arp, &vip.to_string()))),
    })
}

fn has_local_route(trie: &str, address: &str) -> bool {
    let mut leaves = trie.split("|-- ").filter_map(|leaf| leaf.split_once('\n'));
    leaves.any(|(key, routes)| key == address && routes.contains("/32 host LOCAL"))
}

fn has_address(table: &str, address: Ipv6Addr) -> bool {
    let mut addresses = table.lines().filter_map(|line| line.split(' ').next());
    addresses.any(|hex| u128::from_str_radix(hex, 16) == Ok(address.to_bits()))
}

/// Another address that has the same hardware address.
fn twin(arp: &str, address: &str) -> Option<String> {
    let mut known = arp.lines().filter_map(|line| {
        let mut fields = line.split_whitespace();
        let (address, flags, hardware) = (fields.next()?, fields.nth(1)?, fields.next()?);
        (flags == "0x2").then_some((address, hardware))
    });
    let hardware = known.clone().find(|entry| entry.0 == address)?.1;
    let twin = known.find(|entry| entry.1 == hardware && entry.0 != address);
    twin.map(|entry| entry.0.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_local_route_means_that_an_address_is_held() {
        let trie = "  |-- 192.0.2.10\n   /32 host LOCAL\n  |-- 192.0.2.100\n   /32 link UNICAST\n";
        assert!(has_local_route(trie, "192.0.2.10"));
        assert!(!has_local_route(trie, "192.0.2.100"));
        assert!(!has_local_route(trie, "192.0.2.1"));
    }

    #[test]
    fn ipv6_addresses_are_compared_as_numbers() {
        let table = "20010db8000000000000000000000064 02 40 00 80 eth0\n";
        assert!(has_address(table, "2001:db8::64".parse().unwrap()));
        assert!(!has_address(table, "2001:db8::65".parse().unwrap()));
    }

    #[test]
    fn the_holder_is_the_neighbour_with_the_same_hardware_address() {
        let arp = "192.0.2.100 0x1 0x2 02:00:00:00:00:0c * eth0\n\
                   192.0.2.13 0x1 0x2 02:00:00:00:00:0d * eth0\n\
                   192.0.2.12 0x1 0x2 02:00:00:00:00:0c * eth0\n";
        assert_eq!(twin(arp, "192.0.2.100").unwrap(), "192.0.2.12");
        assert_eq!(twin(arp, "192.0.2.13"), None);
    }
}
