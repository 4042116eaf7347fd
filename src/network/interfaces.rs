//! Interfaces, addresses, routes and neighbours, as the kernel has them.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::{fmt, io};

use libc::{
    IFLA_ADDRESS, IFLA_IFNAME, IFLA_INFO_KIND, IFLA_LINK, IFLA_LINK_NETNSID, IFLA_LINKINFO,
    IFLA_MASTER, IFLA_MTU,
};

use super::Mac;
use super::netlink::{self, TableEntry};

/// The states of a neighbour whose hardware address is known.
const KNOWN: u16 =
    libc::NUD_PERMANENT | libc::NUD_REACHABLE | libc::NUD_STALE | libc::NUD_DELAY | libc::NUD_PROBE;

/// One network namespace at one moment.
#[derive(Debug, Clone, Default)]
pub(crate) struct Interfaces {
    pub(crate) links: Vec<Link>,
    pub(crate) addresses: Vec<Address>,
    /// The unicast routes of the main table.
    pub(crate) routes: Vec<Route>,
    pub(crate) neighbours: Vec<Neighbour>,
}

/// A network interface.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Link {
    pub(crate) index: u32,
    pub(crate) name: String,
    pub(crate) state: LinkState,
    pub(crate) mac: Option<Mac>,
    pub(crate) mtu: u32,
    /// The driver of a virtual interface, such as `bridge` or `macvlan`.
    pub(crate) kind: Option<String>,
    /// The bridge, bond or VRF that it is a port of.
    pub(crate) master: Option<u32>,
    /// The interface of this namespace that a VLAN or macvlan sits on.
    pub(crate) parent: Option<u32>,
    pub(crate) is_loopback: bool,
    pub(crate) has_multicast: bool,
    /// Whether it is an Ethernet on which hosts ask for each other's addresses.
    pub(crate) has_arp: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum LinkState {
    Up,
    /// Switched on, but the cable or the other end is not.
    NoCarrier,
    /// Switched off on this node.
    Down,
}

/// An address with the length of its prefix.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Subnet {
    pub(crate) ip: IpAddr,
    pub(crate) prefix: u8,
}

/// An address of an interface.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Address {
    pub(crate) link: u32,
    pub(crate) subnet: Subnet,
    /// An IPv6 address that has not passed duplicate address detection, and cannot be used.
    pub(crate) is_tentative: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Route {
    pub(crate) destination: Subnet,
    /// Absent for a route with several next hops.
    pub(crate) link: Option<u32>,
    pub(crate) gateway: Option<IpAddr>,
    pub(crate) metric: u32,
}

/// An entry of the ARP or IPv6 neighbour table.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Neighbour {
    pub(crate) link: u32,
    pub(crate) ip: IpAddr,
    pub(crate) mac: Mac,
    /// Whether nothing has been heard of it lately. Such an entry may stay for days.
    pub(crate) is_stale: bool,
}

impl Interfaces {
    /// Reads the calling thread's namespace; see `Namespace::enter` for another.
    pub(crate) fn read() -> io::Result<Self> {
        let routes = netlink::ROUTES.read(Route::parse)?;
        let mut all = Self {
            routes,
            ..Self::default()
        };
        all.refresh()?;
        Ok(all)
    }

    /// Reads everything anew but the routes, of which a router may have very many.
    pub(crate) fn refresh(&mut self) -> io::Result<()> {
        self.links = netlink::LINKS.read(Link::parse)?;
        self.addresses = netlink::ADDRESSES.read(Address::parse)?;
        self.neighbours = netlink::NEIGHBOURS.read(Neighbour::parse)?;
        Ok(())
    }

    pub(crate) fn named(&self, name: &str) -> Option<&Link> {
        self.links.iter().find(|link| link.name == name)
    }

    pub(crate) fn link(&self, index: u32) -> Option<&Link> {
        self.links.iter().find(|link| link.index == index)
    }

    /// The interfaces that are up, and may lead to other hosts.
    pub(crate) fn working(&self) -> impl Iterator<Item = &Link> {
        self.links.iter().filter(|it| it.is_up() && !it.is_loopback)
    }

    pub(crate) fn addresses_of(&self, link: u32) -> impl Iterator<Item = &Address> {
        let addresses = self.addresses.iter();
        addresses.filter(move |address| address.link == link)
    }

    pub(crate) fn subnets_of(&self, link: u32) -> impl Iterator<Item = Subnet> {
        self.addresses_of(link).map(|address| address.subnet)
    }

    /// The interfaces that have this address.
    pub(crate) fn links_with(&self, ip: IpAddr) -> impl Iterator<Item = &Link> {
        self.addresses
            .iter()
            .filter(move |address| address.subnet.ip == ip)
            .filter_map(|address| self.link(address.link))
    }

    pub(crate) fn is_local(&self, ip: IpAddr) -> bool {
        self.links_with(ip).next().is_some()
    }

    /// Whether `ip` is in one of an interface's subnets, and so is reached without a router.
    pub(crate) fn is_on_segment(&self, link: u32, ip: IpAddr) -> bool {
        let mut subnets = self.subnets_of(link);
        subnets.any(|subnet| subnet.contains(ip) && !subnet.is_single_host())
    }

    /// The routers that default routes through an interface name.
    pub(crate) fn gateways(&self, link: u32) -> impl Iterator<Item = IpAddr> {
        self.routes
            .iter()
            .filter(move |route| route.link == Some(link) && route.destination.prefix == 0)
            .filter_map(|route| route.gateway)
    }

    /// The route of the main table that packets to `ip` take.
    pub(crate) fn route_to(&self, ip: IpAddr) -> Option<&Route> {
        self.routes
            .iter()
            .filter(|route| route.destination.contains(ip))
            .min_by_key(|route| (u8::MAX - route.destination.prefix, route.metric))
    }
}

impl Link {
    fn parse(entry: &TableEntry) -> Option<Self> {
        let flags = entry.word(8)?;
        let has = |flag: libc::c_int| flags & flag.cast_unsigned() != 0;
        let state = if !has(libc::IFF_UP) {
            LinkState::Down
        } else if has(libc::IFF_RUNNING) {
            LinkState::Up
        } else {
            LinkState::NoCarrier
        };
        let parent = match entry.attribute(IFLA_LINK_NETNSID) {
            Some(_) => None,
            None => entry.number(IFLA_LINK),
        };
        let details = entry.nested(IFLA_LINKINFO);
        Some(Self {
            index: entry.word(4)?,
            name: entry.text(IFLA_IFNAME)?,
            state,
            mac: mac(entry, IFLA_ADDRESS),
            mtu: entry.number(IFLA_MTU)?,
            kind: details.and_then(|details| details.text(IFLA_INFO_KIND)),
            master: entry.number(IFLA_MASTER),
            parent,
            is_loopback: has(libc::IFF_LOOPBACK),
            has_multicast: has(libc::IFF_MULTICAST),
            has_arp: entry.short(2)? == libc::ARPHRD_ETHER && !has(libc::IFF_NOARP),
        })
    }

    pub(crate) fn is_up(&self) -> bool {
        self.state == LinkState::Up
    }

    /// Whether it is a macvlan or ipvlan on `base`, such as `use_vmac` makes.
    pub(crate) fn is_alias_of(&self, base: u32) -> bool {
        self.parent == Some(base) && matches!(self.kind.as_deref(), Some("macvlan" | "ipvlan"))
    }
}

impl Address {
    fn parse(entry: &TableEntry) -> Option<Self> {
        // On a point-to-point link, IFA_ADDRESS is the other end's.
        let local = entry.address(libc::IFA_LOCAL);
        Some(Self {
            link: entry.word(4)?,
            subnet: Subnet {
                ip: local.or_else(|| entry.address(libc::IFA_ADDRESS))?,
                prefix: entry.byte(1)?,
            },
            is_tentative: u32::from(entry.byte(2)?) & libc::IFA_F_TENTATIVE != 0,
        })
    }
}

impl Route {
    fn parse(entry: &TableEntry) -> Option<Self> {
        if entry.byte(4)? != libc::RT_TABLE_MAIN || entry.byte(7)? != libc::RTN_UNICAST {
            return None;
        }
        let anywhere = match i32::from(entry.byte(0)?) {
            libc::AF_INET => Ipv4Addr::UNSPECIFIED.into(),
            libc::AF_INET6 => Ipv6Addr::UNSPECIFIED.into(),
            _ => return None,
        };
        Some(Self {
            destination: Subnet {
                ip: entry.address(libc::RTA_DST).unwrap_or(anywhere),
                prefix: entry.byte(1)?,
            },
            link: entry.number(libc::RTA_OIF),
            gateway: entry.address(libc::RTA_GATEWAY),
            metric: entry.number(libc::RTA_PRIORITY).unwrap_or(0),
        })
    }
}

impl Neighbour {
    fn parse(entry: &TableEntry) -> Option<Self> {
        if entry.short(8)? & KNOWN == 0 {
            return None;
        }
        Some(Self {
            link: entry.word(4)?,
            ip: entry.address(libc::NDA_DST)?,
            mac: mac(entry, libc::NDA_LLADDR)?,
            is_stale: entry.short(8)? & libc::NUD_STALE != 0,
        })
    }
}

fn mac(entry: &TableEntry, attribute: u16) -> Option<Mac> {
    entry.attribute(attribute)?.try_into().ok().map(Mac)
}

impl Subnet {
    pub(crate) fn contains(self, ip: IpAddr) -> bool {
        let shared_bits = match (self.ip, ip) {
            (IpAddr::V4(a), IpAddr::V4(b)) => (a.to_bits() ^ b.to_bits()).leading_zeros(),
            (IpAddr::V6(a), IpAddr::V6(b)) => (a.to_bits() ^ b.to_bits()).leading_zeros(),
            _ => return false,
        };
        shared_bits >= u32::from(self.prefix)
    }

    /// Whether the prefix leaves room for no other host.
    pub(crate) fn is_single_host(self) -> bool {
        self.prefix >= if self.ip.is_ipv4() { 32 } else { 128 }
    }
}

impl fmt::Display for Subnet {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}/{}", self.ip, self.prefix)
    }
}

/// Whether `ip` has a meaning on one link only.
pub(crate) fn is_link_local(ip: IpAddr) -> bool {
    match ip {
        IpAddr::V4(ip) => ip.is_link_local(),
        IpAddr::V6(ip) => ip.is_unicast_link_local(),
    }
}

#[cfg(test)]
impl Interfaces {
    /// Plain interfaces that are up, numbered from 2. Each has these addresses, with a mask of 24.
    pub(crate) fn of(links: &[(&str, &str)]) -> Self {
        let mut all = Self::default();
        for (index, (name, ips)) in (2..).zip(links) {
            all.links.push(Link {
                index,
                name: name.to_string(),
                state: LinkState::Up,
                mac: None,
                mtu: 1500,
                kind: None,
                master: None,
                parent: None,
                is_loopback: false,
                has_multicast: true,
                has_arp: true,
            });
            all.addresses
                .extend(ips.split_whitespace().map(|ip| Address {
                    link: index,
                    subnet: tests::subnet(&format!("{ip}/24")),
                    is_tentative: false,
                }));
        }
        all
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    pub(super) fn subnet(text: &str) -> Subnet {
        let (ip, prefix) = text.split_once('/').unwrap();
        Subnet {
            ip: ip.parse().unwrap(),
            prefix: prefix.parse().unwrap(),
        }
    }

    #[test]
    fn a_subnet_contains_the_addresses_that_share_its_prefix() {
        for (network, ip, expected) in [
            ("192.0.2.11/24", "192.0.2.255", true),
            ("192.0.2.11/25", "192.0.2.128", false),
            ("192.0.2.11/32", "192.0.2.11", true),
            ("192.0.2.11/32", "192.0.2.10", false),
            ("0.0.0.0/0", "203.0.113.1", true),
            ("0.0.0.0/0", "2001:db8::1", false),
            ("2001:db8::11/64", "2001:db8::ffff:1", true),
            ("2001:db8::11/64", "2001:db8:0:1::11", false),
        ] {
            let found = subnet(network).contains(ip.parse().unwrap());
            assert_eq!(found, expected, "{ip} in {network}");
        }
    }

    #[test]
    fn the_longest_prefix_wins_and_then_the_lowest_metric() {
        let route = |destination, link, metric| Route {
            destination: subnet(destination),
            link: Some(link),
            gateway: None,
            metric,
        };
        let interfaces = Interfaces {
            routes: vec![
                route("0.0.0.0/0", 1, 0),
                route("192.0.2.0/24", 2, 200),
                route("192.0.2.0/24", 3, 100),
            ],
            ..Interfaces::default()
        };
        let link = |ip: &str| interfaces.route_to(ip.parse().unwrap())?.link;
        assert_eq!(link("192.0.2.1"), Some(3));
        assert_eq!(link("203.0.113.1"), Some(1));
        assert_eq!(link("2001:db8::1"), None);
    }

    #[test]
    fn the_kernel_lists_its_loopback_interface() {
        let interfaces = Interfaces::read().unwrap();
        let loopback = interfaces.named("lo").unwrap();
        assert!(loopback.is_loopback && !loopback.has_arp);
        let mut subnets = interfaces.subnets_of(loopback.index);
        assert!(subnets.any(|own| own == subnet("127.0.0.1/8")));
    }
}
