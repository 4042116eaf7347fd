//! The packet that makes an idle client speak: a SYN-ACK on its established connection.
//!
//! TCP answers that with an ACK, whatever its sequence number (RFC 9293, 3.10.7.4). The ACK goes to
//! the VIP's new holder, which knows no such connection and resets it with exactly the number that
//! the client expects. A connection that is alive is not harmed.
//!
//! A bare ACK would do as much, but connection tracking calls one with a wrong number invalid, and
//! firewalld drops it. It lets a SYN-ACK through, as a late copy of the handshake's.
//!
//! An IPv4 client on the new holder itself is out of reach: its kernel drops a packet that comes
//! from outside with one of its own addresses.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::os::fd::OwnedFd;

use rustix::io::Errno;
use rustix::net::{self, AddressFamily, SendFlags, SocketFlags, SocketType, ipproto};

use crate::probe::sockets::Socket;

const TCP: u8 = libc::IPPROTO_TCP as u8;
const HOP_LIMIT: u8 = 64;
const SEGMENT_SIZE: u8 = 20;
const SYN_ACK: u8 = 0x12;

/// Prompts the peer of each connection. One that fails does not keep the rest from being sent.
pub(super) fn send(connections: &[Socket]) -> io::Result<()> {
    let mut result = Ok(());
    for family in [AddressFamily::INET, AddressFamily::INET6] {
        let mut sender = Sender {
            family,
            socket: None,
        };
        for Socket { local, peer, .. } in connections {
            // A client that used the VIP as its own address is on this node, and cannot answer.
            if peer.is_ipv4() == (family == AddressFamily::INET) && peer.ip() != local.ip() {
                result = result.and(sender.send(*local, *peer));
            }
        }
    }
    Ok(result?)
}

struct Sender {
    family: AddressFamily,
    socket: Option<OwnedFd>,
}

impl Sender {
    fn send(&mut self, from: SocketAddr, to: SocketAddr) -> Result<(), Errno> {
        match self.send_once(from, to) {
            // Packets for hosts that do not answer ARP have filled the socket's buffer.
            Err(Errno::AGAIN | Errno::NOBUFS) => {
                self.socket = None;
                self.send_once(from, to)
            }
            result => result,
        }
    }

    fn send_once(&mut self, from: SocketAddr, to: SocketAddr) -> Result<(), Errno> {
        let socket = match &mut self.socket {
            Some(socket) => socket,
            none => {
                let flags = SocketFlags::CLOEXEC | SocketFlags::NONBLOCK;
                let opened =
                    net::socket_with(self.family, SocketType::RAW, flags, Some(ipproto::RAW));
                none.insert(opened?)
            }
        };
        // To a raw IPv6 socket, a port would mean a protocol.
        let mut host = to;
        host.set_port(0);
        net::sendto(socket, &packet(from, to), SendFlags::empty(), &host).map(drop)
    }
}

/// The IP header and the segment. The kernel fills in an IPv4 header's length and checksum.
fn packet(from: SocketAddr, to: SocketAddr) -> Vec<u8> {
    let octets = |address: SocketAddr| match address.ip() {
        IpAddr::V4(ip) => ip.octets().to_vec(),
        IpAddr::V6(ip) => ip.octets().to_vec(),
    };
    let addresses = [octets(from), octets(to)].concat();
    let header: &[u8] = match from {
        SocketAddr::V4(_) => &[0x45, 0, 0, 0, 0, 0, 0, 0, HOP_LIMIT, TCP, 0, 0],
        SocketAddr::V6(_) => &[0x60, 0, 0, 0, 0, SEGMENT_SIZE, TCP, HOP_LIMIT],
    };
    let mut segment = [0; SEGMENT_SIZE as usize];
    segment[0..2].copy_from_slice(&from.port().to_be_bytes());
    segment[2..4].copy_from_slice(&to.port().to_be_bytes());
    segment[12..14].copy_from_slice(&[(SEGMENT_SIZE / 4) << 4, SYN_ACK]);
    let sum = checksum(&[&addresses[..], &[0, TCP, 0, SEGMENT_SIZE], &segment].concat());
    segment[16..18].copy_from_slice(&sum.to_be_bytes());
    [header, &addresses, &segment].concat()
}

/// The Internet checksum of an even number of bytes.
fn checksum(bytes: &[u8]) -> u16 {
    let (words, _) = bytes.as_chunks();
    !words.iter().fold(0_u16, |sum, &word| {
        let (sum, carried) = sum.overflowing_add(u16::from_be_bytes(word));
        sum + u16::from(carried)
    })
}
