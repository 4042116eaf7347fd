//! Hears VRRP in three places: leaving an interface, arriving at it, and past the input filter.
//!
//! A packet socket sees frames before the input filter and after the output filter. A raw IP
//! socket gets a copy of what keepalived's gets. Nothing here can send a VRRP packet.

use std::io;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::num::NonZeroU32;
use std::os::fd::{AsFd, OwnedFd};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::net::sockopt::{set_ip_add_membership_with_ifindex, set_ipv6_add_membership};
use rustix::net::{AddressFamily, Protocol, RecvFlags, SocketFlags, SocketType};

use super::Mac;
use super::advert::{AH, Advert, Packet, VRRP};
use super::filter::{MAX_PACKET, PROGRAM};
use super::neighbour::{AddressQuery, Claim, ETHERTYPE_ARP, ETHERTYPE_IPV6};
use crate::sys::packet;

/// The most packets taken from one socket at a time, so that a flood cannot hold up the caller.
const BURST: usize = 256;

/// Something that was heard.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Event {
    /// An advert left this interface.
    Sent { link: u32, packet: Packet },
    /// An advert arrived at this interface.
    Arrived {
        link: u32,
        mac: Option<Mac>,
        packet: Packet,
    },
    /// An advert passed the input filter.
    Delivered { source: IpAddr, router_id: u8 },
    /// A host on this interface's segment said that it has an address.
    Claimed { link: u32, claim: Claim },
}

/// Open sockets in one network namespace.
#[derive(Debug, Default)]
pub(crate) struct Captures {
    sockets: Vec<Capture>,
}

#[derive(Debug)]
struct Capture {
    fd: OwnedFd,
    place: Place,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Place {
    Wire { link: u32 },
    Stack { is_ipv6: bool, protocol: u8 },
}

impl Captures {
    /// Starts hearing the adverts that go to `destination` on an interface. Needs CAP_NET_RAW.
    ///
    /// A multicast group is joined until the listener is dropped. Otherwise the interface would
    /// discard its frames whenever keepalived is not running.
    pub(crate) fn watch(&mut self, link: u32, destination: IpAddr) -> io::Result<()> {
        self.open(Place::Wire { link })?;
        let is_ipv6 = destination.is_ipv6();
        let stack = |protocol| Place::Stack { is_ipv6, protocol };
        if !is_ipv6 {
            self.open(stack(AH))?;
        }
        let socket = self.open(stack(VRRP))?;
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
        let place = Place::Wire { link };
        self.sockets.iter().any(|socket| socket.place == place)
    }

    /// Sends a question on an interface that is being watched.
    pub(crate) fn ask(&self, link: u32, question: &AddressQuery) -> io::Result<()> {
        let place = Place::Wire { link };
        let socket = self.sockets.iter().find(|socket| socket.place == place);
        let socket = socket.ok_or(io::ErrorKind::NotConnected)?.fd.as_fd();
        let Mac(to) = question.to;
        packet::send(socket, link, question.ethertype, to, &question.payload)
    }

    /// Waits at most `limit` for packets, and gives what they said.
    pub(crate) fn receive(&self, limit: Duration) -> Vec<Event> {
        let mut waiting: Vec<PollFd> = self
            .sockets
            .iter()
            .map(|socket| PollFd::new(&socket.fd, PollFlags::IN))
            .collect();
        let limit = Timespec::try_from(limit).unwrap_or_default();
        // The sockets do not block, so reading them is right however the wait ended.
        let _ = poll(&mut waiting, Some(&limit));
        let mut buffer = [0; MAX_PACKET];
        let mut events = Vec::new();
        for socket in &self.sockets {
            let packets = (0..BURST).map_while(|_| socket.read(&mut buffer).ok());
            events.extend(packets.flatten());
        }
        events
    }

    fn open(&mut self, place: Place) -> io::Result<&OwnedFd> {
        let known = self.sockets.iter().position(|socket| socket.place == place);
        let index = known.unwrap_or(self.sockets.len());
        if known.is_none() {
            self.sockets.push(Capture::open(place)?);
        }
        Ok(&self.sockets[index].fd)
    }
}

impl Capture {
    fn open(place: Place) -> io::Result<Self> {
        let flags = SocketFlags::CLOEXEC | SocketFlags::NONBLOCK;
        let fd = match place {
            Place::Wire { link } => {
                // With no protocol it receives nothing until it is bound, by when it has its filter.
                let fd = rustix::net::socket_with(
                    AddressFamily::PACKET,
                    SocketType::DGRAM,
                    flags,
                    None,
                )?;
                packet::attach_filter(fd.as_fd(), &PROGRAM)?;
                packet::bind(fd.as_fd(), link)?;
                fd
            }
            Place::Stack { is_ipv6, protocol } => {
                let family = if is_ipv6 {
                    AddressFamily::INET6
                } else {
                    AddressFamily::INET
                };
                let protocol = NonZeroU32::new(protocol.into()).map(Protocol::from_raw);
                rustix::net::socket_with(family, SocketType::RAW, flags, protocol)?
            }
        };
        Ok(Self { fd, place })
    }

    /// Reads one packet, which may say nothing of interest.
    fn read(&self, buffer: &mut [u8]) -> io::Result<Option<Event>> {
        match self.place {
            Place::Wire { link } => {
                let frame = packet::receive(self.fd.as_fd(), buffer)?;
                Ok(on_wire(link, frame, &buffer[..frame.length]))
            }
            Place::Stack { .. } => {
                let (length, _, sender) =
                    rustix::net::recvfrom(&self.fd, &mut *buffer, RecvFlags::empty())?;
                let sender = sender.and_then(|sender| SocketAddr::try_from(sender).ok());
                Ok(sender.and_then(|sender| in_stack(sender.ip(), &buffer[..length])))
            }
        }
    }
}

fn on_wire(link: u32, frame: packet::Frame, payload: &[u8]) -> Option<Event> {
    let claim = match frame.ethertype {
        ETHERTYPE_ARP => Some(Claim::parse_arp(payload)?),
        ETHERTYPE_IPV6 => frame
            .sender
            .and_then(|sender| Claim::parse_ipv6(payload, sender)),
        _ => None,
    };
    match claim {
        Some(_) if frame.is_outgoing => None,
        Some(claim) => Some(Event::Claimed { link, claim }),
        None if frame.is_outgoing => Some(Event::Sent {
            link,
            packet: Packet::parse(payload)?,
        }),
        None => Some(Event::Arrived {
            link,
            mac: frame.sender.map(Mac),
            packet: Packet::parse(payload)?,
        }),
    }
}

fn in_stack(source: IpAddr, bytes: &[u8]) -> Option<Event> {
    // A raw socket gets IPv4's header, and not IPv6's.
    let advert = match source {
        IpAddr::V4(_) => Packet::parse(bytes)?.advert,
        IpAddr::V6(_) => Advert::parse::<16>(bytes)?,
    };
    Some(Event::Delivered {
        source,
        router_id: advert.router_id,
    })
}
