//! Whether the kernel would answer a host on the segment for one of this node's addresses.

use std::io::ErrorKind;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use super::firewall::ipv4_setting;
use super::interfaces::{Interfaces, Link, Subnet};
use super::netlink;

/// The values of `arp_ignore` that answer only within the address's own subnet, and never.
const SAME_SUBNET: u8 = 2;
const NEVER: u8 = 8;
/// The most known hosts whose routes are looked up.
const MAX_HOSTS: usize = 16;

/// Why hosts on the segment get no answer.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Silence {
    /// The interface has the flag NOARP, which stops IPv6's neighbour discovery too.
    ArpOff,
    /// The parts of `net.ipv4.conf`, `all` or the interface, whose `arp_ignore` forbids the answer.
    ArpIgnored(Vec<(String, u8)>),
    /// No packet from the address has a route to this host, nor to any other that was tried.
    NoRoute(IpAddr),
    /// Packets for this host, heard on the segment, leave by a link that knows no such host.
    WrongLink { host: IpAddr, link: String },
}

/// Examines `ip`, which is on `link`, in the calling thread's namespace. It sends nothing.
///
/// `segment` is `link`, or the interface under it if that is a virtual one.
pub(crate) fn silence(
    interfaces: &Interfaces,
    link: &Link,
    segment: &Link,
    ip: IpAddr,
) -> Option<Silence> {
    // An ipvlan in layer 3 mode has no ARP by design, and a link without a MAC never has.
    if !link.has_arp && link.mac.is_some() && link.kind.as_deref() != Some("ipvlan") {
        return Some(Silence::ArpOff);
    }
    arp_ignored(interfaces, link, ip).or_else(|| {
        // A VRF has a table of its own, which a plain lookup does not use.
        if segment.master.is_some() {
            return None;
        }
        let mut subnets = interfaces.addresses_of(segment.index).map(|it| it.subnet);
        let subnet = subnets.find(|subnet| subnet.contains(ip) && !subnet.is_single_host())?;
        no_route(interfaces, segment, subnet, ip)
            .or_else(|| wrong_link(interfaces, segment, subnet, ip))
    })
}

fn arp_ignored(interfaces: &Interfaces, link: &Link, ip: IpAddr) -> Option<Silence> {
    if !link.has_arp || !ip.is_ipv4() {
        return None;
    }
    let is_alone = !interfaces.is_on_segment(link.index, ip);
    let forbids = |value| value == NEVER || value == SAME_SUBNET && is_alone;
    let mut settings: Vec<_> = ["all", &link.name]
        .into_iter()
        .filter_map(|part| Some((part.to_owned(), ipv4_setting(part, "arp_ignore")?)))
        .collect();
    // The kernel goes by the greater of the two.
    let effective = settings.iter().map(|(_, value)| *value).max()?;
    settings.retain(|(_, value)| forbids(*value));
    forbids(effective).then_some(Silence::ArpIgnored(settings))
}

/// A route that shuts out only some hosts may be meant, so every host must lack one.
fn no_route(
    interfaces: &Interfaces,
    segment: &Link,
    subnet: Subnet,
    ip: IpAddr,
) -> Option<Silence> {
    let known = interfaces.neighbours.iter().map(|neighbour| neighbour.ip);
    let hosts: Vec<_> = known
        .chain(interfaces.gateways(segment.index))
        .chain(first_hosts(subnet))
        .filter(|host| subnet.contains(*host) && !interfaces.is_local(*host))
        .take(MAX_HOSTS)
        .collect();
    let first = *hosts.first()?;
    // An address that has just moved to another node has no routes either.
    let is_still_here =
        || Interfaces::read_with_routes_of(interfaces).is_ok_and(|now| now.is_local(ip));
    (hosts.iter().all(|host| lacks_route(ip, *host)) && is_still_here())
        .then_some(Silence::NoRoute(first))
}

/// For a node that has heard of no host. There are two, since one may be this node.
fn first_hosts(subnet: Subnet) -> [IpAddr; 2] {
    let prefix = u32::from(subnet.prefix);
    [1, 2].map(|host: u8| match subnet.ip {
        IpAddr::V4(ip) => {
            Ipv4Addr::from_bits(ip.to_bits() & !(u32::MAX >> prefix) | u32::from(host)).into()
        }
        IpAddr::V6(ip) => {
            Ipv6Addr::from_bits(ip.to_bits() & !(u128::MAX >> prefix) | u128::from(host)).into()
        }
    })
}

fn lacks_route(from: IpAddr, to: IpAddr) -> bool {
    use ErrorKind::{HostUnreachable, InvalidInput, NetworkUnreachable, PermissionDenied};
    // The errors of `blackhole`, `prohibit`, `unreachable` and of no route at all.
    netlink::direct_link(from, to).is_err_and(|error| {
        matches!(
            error.kind(),
            InvalidInput | PermissionDenied | HostUnreachable | NetworkUnreachable
        )
    })
}

/// A second interface on the same segment serves as well, and has then met hosts of the subnet.
fn wrong_link(
    interfaces: &Interfaces,
    segment: &Link,
    subnet: Subnet,
    ip: IpAddr,
) -> Option<Silence> {
    let is_on_segment = |link: &Link| link == segment || link.is_alias_of(segment.index);
    let known = (interfaces.neighbours.iter()).filter(|known| subnet.contains(known.ip));
    let heard = known
        .clone()
        .filter(|known| interfaces.link(known.link).is_some_and(is_on_segment));
    let mut found = None;
    for host in heard.take(MAX_HOSTS).map(|known| known.ip) {
        let link = interfaces.link(netlink::direct_link(ip, host).ok()??)?;
        // A tunnel may lead round to the host.
        if is_on_segment(link)
            || !link.has_arp
            || known.clone().any(|known| known.link == link.index)
        {
            return None;
        }
        let link = link.name.clone();
        found.get_or_insert(Silence::WrongLink { host, link });
    }
    found
}
