//! Hears VRRP in three places: leaving an interface, arriving at it, and past the input filter.
//!
//! Nothing here can send a VRRP packet.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::io;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::os::fd::{AsFd, OwnedFd};
use std::time::Duration;

use libc::{BPF_B, BPF_JEQ, BPF_JSET, BPF_W};
use rustix::net::sockopt::{set_ip_add_membership_with_ifindex, set_ipv6_add_membership};
use rustix::net::{RecvFlags, recvfrom};

use super::Mac;
use super::advert::{AH, Advert, Packet, VRRP};
use super::headers::{ETHERTYPE_ARP, ETHERTYPE_IPV4, ETHERTYPE_IPV6, ICMPV6, IPV6_HEADER};
use super::neighbour::{AddressQuery, Claim, NEIGHBOUR_ADVERTISEMENT};
use super::socket::{self, ETHERTYPE, jump, keep, load};
use crate::sys::packet::{self, Frame, Instruction};

/// The most packets taken from one socket at a time, so that a flood cannot hold up the caller.
const BURST: usize = 256;
/// Enough for an advert with 255 IPv6 addresses.
const MAX_PACKET: usize = 4352;

/// Passes VRRP, ARP and neighbour advertisements.
///
/// A frame with a VLAN's tag belongs to another segment, where the same router id is no collision.
const FILTER: [Instruction; 20] = [
    /*  0 */ load(BPF_W, ETHERTYPE + libc::SKF_AD_VLAN_TAG_PRESENT as u32),
    /*  1 */ jump(BPF_JEQ, 0, 2, 0),
    /*  2 */ load(BPF_W, ETHERTYPE + libc::SKF_AD_VLAN_TAG as u32),
    /*  3 */ jump(BPF_JSET, 0x0fff, 15, 0),
    /*  4 */ load(BPF_W, ETHERTYPE),
    /*  5 */ jump(BPF_JEQ, ETHERTYPE_ARP as u32, 12, 0),
    /*  6 */ jump(BPF_JEQ, ETHERTYPE_IPV4 as u32, 0, 5),
    /*  7 */ load(BPF_B, 9),
    /*  8 */ jump(BPF_JEQ, VRRP as u32, 9, 0),
    /*  9 */ jump(BPF_JEQ, AH as u32, 0, 9),
    /* 10 */ load(BPF_B, 20),
    /* 11 */ jump(BPF_JEQ, VRRP as u32, 6, 7),
    /* 12 */ jump(BPF_JEQ, ETHERTYPE_IPV6 as u32, 0, 6),
    /* 13 */ load(BPF_B, 6),
    /* 14 */ jump(BPF_JEQ, VRRP as u32, 3, 0),
    /* 15 */ jump(BPF_JEQ, ICMPV6 as u32, 0, 3),
    /* 16 */ load(BPF_B, IPV6_HEADER as u32),
    /* 17 */ jump(BPF_JEQ, NEIGHBOUR_ADVERTISEMENT as u32, 0, 1),
    /* 18 */ keep(MAX_PACKET as u32),
    /* 19 */ keep(0),
];

/// Something that was heard. The number is the interface's index.
#[derive(Debug, Clone)]
pub(crate) enum Event {
    /// An advert left.
    Sent(u32, Packet),
    /// An advert arrived, from this hardware address.
    Arrived(u32, Option<Mac>, Packet),
    /// An advert passed the input filter.
    Delivered { source: IpAddr, router_id: u8 },
    /// A host on the segment said that it has an address.
    Claimed(u32, Claim),
}

/// Open sockets in one network namespace.
#[derive(Debug, Default)]
pub(crate) struct Captures {
    /// By interface.
    wires: HashMap<u32, OwnedFd>,
    /// They get a copy of what keepalived's sockets get. By protocol, and whether that is over IPv6.
    stacks: HashMap<(u8, bool), OwnedFd>,
}

impl Captures {
    /// Starts hearing the adverts that go to `destination` on an interface.
    ///
    /// A multicast group is joined until the listener is dropped. Otherwise the interface would
    /// discard its frames whenever keepalived is not running.
    pub(crate) fn watch(&mut self, link: u32, destination: IpAddr) -> io::Result<()> {
        if let Entry::Vacant(place) = self.wires.entry(link) {
            place.insert(socket::on_link(link, &FILTER)?);
        }
        let is_ipv6 = destination.is_ipv6();
        for &protocol in if is_ipv6 { &[VRRP][..] } else { &[AH, VRRP] } {
            if let Entry::Vacant(place) = self.stacks.entry((protocol, is_ipv6)) {
                place.insert(socket::raw(destination, protocol)?);
            }
        }
        let socket = &self.stacks[&(VRRP, is_ipv6)];
        let joined = match destination {
            _ if !destination.is_multicast() => Ok(()),
            IpAddr::V4(group) => {
                set_ip_add_membership_with_ifindex(socket, &group, &Ipv4Addr::UNSPECIFIED, link)
            }
            IpAddr::V6(group) => set_ipv6_add_membership(socket, &group, link),
        };
        match joined {
            Ok(()) | Err(rustix::io::Errno::ADDRINUSE) => Ok(()),
            Err(error) => Err(error.into()),
        }
    }

    pub(crate) fn is_watching(&self, link: u32) -> bool {
        self.wires.contains_key(&link)
    }

    /// Sends a question on an interface that is being watched.
    pub(crate) fn ask(&self, link: u32, query: &AddressQuery) -> io::Result<()> {
        let socket = self.wires.get(&link).ok_or(io::ErrorKind::NotConnected)?;
        let Mac(to) = query.to;
        packet::send(socket.as_fd(), link, query.ethertype, to, &query.payload)
    }

    /// Waits at most `limit` for packets, and gives what they said.
    pub(crate) fn receive(&self, limit: Duration) -> Vec<Event> {
        socket::wait(self.wires.values().chain(self.stacks.values()), limit);
        let (mut buffer, mut events) = ([0; MAX_PACKET], Vec::new());
        for (&link, socket) in &self.wires {
            let read = |_| {
                let frame = packet::receive(socket.as_fd(), &mut buffer).ok()?;
                Some(on_wire(link, frame, &buffer[..frame.length]))
            };
            events.extend((0..BURST).map_while(read).flatten());
        }
        for socket in self.stacks.values() {
            let read = |_| {
                let (length, _, sender) =
                    recvfrom(socket, &mut buffer[..], RecvFlags::empty()).ok()?;
                let source = SocketAddr::try_from(sender?).ok()?.ip();
                Some(in_stack(source, &buffer[..length]))
            };
            events.extend((0..BURST).map_while(read).flatten());
        }
        events
    }
}

fn on_wire(link: u32, frame: Frame, payload: &[u8]) -> Option<Event> {
    let claim = match (frame.ethertype, frame.sender) {
        (ETHERTYPE_ARP, _) => Some(Claim::parse_arp(payload)?),
        (ETHERTYPE_IPV6, Some(sender)) => Claim::parse_ipv6(payload, sender),
        _ => None,
    };
    Some(match claim {
        Some(_) if frame.is_outgoing => return None,
        Some(claim) => Event::Claimed(link, claim),
        None if frame.is_outgoing => Event::Sent(link, Packet::parse(payload)?),
        None => Event::Arrived(link, frame.sender.map(Mac), Packet::parse(payload)?),
    })
}

fn in_stack(source: IpAddr, bytes: &[u8]) -> Option<Event> {
    let Advert { router_id, .. } = match source {
        IpAddr::V4(_) => Packet::parse(bytes)?.advert,
        IpAddr::V6(_) => Advert::parse::<16>(bytes)?,
    };
    Some(Event::Delivered { source, router_id })
}
