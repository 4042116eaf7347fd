//! Sends pings and lone SYNs from a chosen address. No connection is made: the kernel resets it.

use std::io;
use std::net::{IpAddr, SocketAddr, SocketAddrV6};
use std::os::fd::{AsFd, OwnedFd};

use libc::{BPF_B, BPF_H, BPF_IND, BPF_JEQ, BPF_LD, BPF_LDX, BPF_MSH};
use rustix::net::{self, RecvFlags, SendFlags};

use super::headers::{ICMP, ICMPV6, SYN, TCP};
use super::neighbour::checksum;
use super::socket::{self, instruction, jump, keep};
use super::{field, octets};
use crate::sys::packet;

/// Raw sockets on one of this node's addresses. Needs CAP_NET_RAW.
///
/// Each packet has a tag, which its answer repeats. The upper half of every tag is one token.
pub(crate) struct Prober {
    source: IpAddr,
    /// The interface on which link-local addresses are meant.
    link: u32,
    icmp: OwnedFd,
    tcp: OwnedFd,
}

impl Prober {
    pub(crate) fn open(source: IpAddr, link: u32, token: u16) -> io::Result<Self> {
        let open = |protocol: u8, filter: &[packet::Instruction]| -> io::Result<OwnedFd> {
            let socket = socket::raw(source, protocol)?;
            packet::attach_filter(socket.as_fd(), filter)?;
            net::bind(&socket, &SocketAddr::new(source, 0))?;
            Ok(socket)
        };
        // A raw socket gets IPv4's header, and not IPv6's.
        let (icmp, find_header) = match source {
            IpAddr::V4(_) => (ICMP, BPF_LDX | BPF_B | BPF_MSH),
            IpAddr::V6(_) => (ICMPV6, BPF_LDX),
        };
        let only_answers = [
            instruction(find_header, 0),
            instruction(BPF_LD | BPF_H | BPF_IND, 8),
            jump(BPF_JEQ, token.into(), 0, 1),
            keep(u32::MAX),
            keep(0),
        ];
        Ok(Self {
            source,
            link,
            icmp: open(icmp, &[keep(0)])?,
            tcp: open(TCP, &only_answers)?,
        })
    }

    /// Sends an IP packet of `size` bytes. Like TCP's, it is not split unless its route demands that.
    pub(crate) fn ping(&self, host: IpAddr, tag: u32, size: usize) -> io::Result<()> {
        let (request, header) = if host.is_ipv4() { (8, 20) } else { (128, 40) };
        let mut message = [[request, 0, 0, 0], tag.to_be_bytes()].concat();
        message.resize(size.saturating_sub(header).max(8) & !1, 0);
        // For IPv6, the kernel puts its own sum in place of this one.
        let sum = checksum(&message);
        message[2..4].copy_from_slice(&sum.to_be_bytes());
        self.send(&self.icmp, host, &message)
    }

    pub(crate) fn syn(&self, from_port: u16, to: SocketAddr, tag: u32) -> io::Result<()> {
        let ports = [from_port.to_be_bytes(), to.port().to_be_bytes()].concat();
        let rest = [0, 0, 0, 0, 5 << 4, SYN, 0xff, 0xff, 0, 0, 0, 0];
        let mut segment = [&ports[..], &tag.to_be_bytes(), &rest].concat();
        let addresses = [octets(self.source), octets(to.ip())].concat();
        let sum = checksum(&[&addresses[..], &[0, TCP, 0, 20], &segment].concat());
        segment[16..18].copy_from_slice(&sum.to_be_bytes());
        self.send(&self.tcp, to.ip(), &segment)
    }

    /// The tags of the SYNs whose answers have passed this node's firewall since the last call.
    pub(crate) fn delivered(&self) -> Vec<u32> {
        let mut buffer = [0; 80];
        let read = |_| {
            net::recv(&self.tcp, &mut buffer[..], RecvFlags::empty()).ok()?;
            let header = usize::from(buffer[0] & 0x0f) * 4;
            let start = if self.source.is_ipv4() { header } else { 0 };
            Some(u32::from_be_bytes(field(&buffer, start + 8)?).wrapping_sub(1))
        };
        (0..256).map_while(read).collect()
    }

    fn send(&self, socket: &OwnedFd, host: IpAddr, bytes: &[u8]) -> io::Result<()> {
        let to = match host {
            IpAddr::V4(_) => SocketAddr::new(host, 0),
            IpAddr::V6(ip) => SocketAddrV6::new(ip, 0, 0, self.link).into(),
        };
        net::sendto(socket, bytes, SendFlags::empty(), &to)?;
        Ok(())
    }
}
