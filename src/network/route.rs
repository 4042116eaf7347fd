//! Asks the kernel what it would do with a server's packets, with every rule and table applied.

use std::io::{self, ErrorKind};
use std::net::{IpAddr, SocketAddr};
use std::os::fd::AsFd;

use rustix::net::{self, SocketFlags, SocketType};

use super::headers::TCP;
use super::interfaces::Interfaces;
use super::netlink::{Attributes, ROUTES};
use super::{Mac, family, octets};
use crate::sys::packet;

const RTA_IP_PROTO: u16 = 27;
const RTA_SPORT: u16 = 28;
const RTA_DPORT: u16 = 29;

/// Where a reply goes.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum ReplyRoute {
    /// No route matches.
    Missing,
    /// A `blackhole`, `prohibit` or `unreachable` route or rule matches.
    Discarded,
    Out(NextHop),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct NextHop {
    pub(crate) link: String,
    /// The router, or else the client itself.
    pub(crate) ip: IpAddr,
    pub(crate) mac: Option<Mac>,
    /// Whether packets can leave for it: it has answered ARP, or its link needs none.
    pub(crate) is_found: bool,
    /// The routing table, unless it is the main one.
    pub(crate) table: Option<u32>,
}

/// The route from a server on this node to a client; `None` if the kernel will not say.
pub(crate) fn of_reply(all: &Interfaces, server: SocketAddr, client: IpAddr) -> Option<ReplyRoute> {
    let port = Attributes::new().bytes(RTA_SPORT, &server.port().to_be_bytes());
    let found = ROUTES.ask(&request(server.ip(), client, port), false, |route| {
        let link = all.link(route.number(libc::RTA_OIF)?)?;
        let ip = route.address(libc::RTA_GATEWAY).unwrap_or(client);
        let mut neighbours = all.neighbours.iter();
        let known = neighbours.find(|known| known.link == link.index && known.ip == ip);
        let table = route.number(libc::RTA_TABLE);
        Some(NextHop {
            link: link.name.clone(),
            ip,
            mac: known.map(|known| known.mac),
            is_found: known.is_some() || !link.has_arp && !link.is_loopback,
            table: table.filter(|table| *table != u32::from(libc::RT_TABLE_MAIN)),
        })
    });
    found.map_or_else(|it| refusal(&it), |mut it| it.pop().map(ReplyRoute::Out))
}

/// Why replies to a client could not leave from an address, if this node were given it.
pub(crate) fn refusal_from_absent(absent: IpAddr, client: IpAddr) -> Option<ReplyRoute> {
    let (kind, flags) = (SocketType::DGRAM, SocketFlags::CLOEXEC);
    let socket = net::socket_with(family(absent), kind, flags, None).ok()?;
    packet::allow_any_source(socket.as_fd(), absent.is_ipv6()).ok()?;
    net::bind(&socket, &SocketAddr::new(absent, 0)).ok()?;
    // Connecting a UDP socket looks its route up, and sends nothing.
    let error = net::connect(&socket, &SocketAddr::new(client, 9)).err()?;
    refusal(&error.into())
}

/// Whether the kernel turns away a client's packets that arrive on `link`, as `rp_filter` does.
pub(crate) fn rejects(link: u32, client: IpAddr, server: SocketAddr) -> bool {
    let details = Attributes::new()
        .bytes(RTA_DPORT, &server.port().to_be_bytes())
        .bytes(libc::RTA_IIF, &link.to_ne_bytes());
    let request = request(client, server.ip(), details);
    match ROUTES.ask(&request, false, |route| route.byte(7)) {
        Ok(kinds) => kinds != [libc::RTN_LOCAL],
        Err(error) => error.kind() == ErrorKind::CrossesDevices || refusal(&error).is_some(),
    }
}

/// A `struct rtmsg`, which begins with the family and the two prefix lengths, and its attributes.
fn request(from: IpAddr, to: IpAddr, details: Attributes) -> Vec<u8> {
    let bits = 8 * octets(to).len() as u8;
    let mut request = vec![family(to).as_raw() as u8, bits, bits];
    request.resize(12, 0);
    let Attributes(attributes) = details
        .bytes(libc::RTA_DST, &octets(to))
        .bytes(libc::RTA_SRC, &octets(from))
        .bytes(RTA_IP_PROTO, &[TCP]);
    [request, attributes].concat()
}

fn refusal(error: &io::Error) -> Option<ReplyRoute> {
    match error.kind() {
        ErrorKind::NetworkUnreachable => Some(ReplyRoute::Missing),
        ErrorKind::InvalidInput | ErrorKind::PermissionDenied | ErrorKind::HostUnreachable => {
            Some(ReplyRoute::Discarded)
        }
        _ => None,
    }
}
