//! Sees the headers of some TCP ports' packets, and of ping and ARP, on every interface.
//!
//! What arrives is seen before the firewall and the routes, and what leaves is seen after them.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::time::Duration;

use libc::{BPF_B, BPF_H, BPF_IND, BPF_JEQ, BPF_JMP, BPF_LD, BPF_LDX, BPF_MSH, BPF_W};
use rustix::net::sockopt::{set_socket_recv_buffer_size, set_socket_recv_buffer_size_force};

use super::Mac;
use super::headers::{
    ETHERTYPE_ARP, ETHERTYPE_IPV4, ETHERTYPE_IPV6, Header, ICMP, ICMPV6, IPV6_HEADER, TCP,
};
use super::socket::{self, ETHERTYPE, instruction, jump, keep, load};
use crate::sys::packet::{self, Instruction};

/// The kernel copies this much of a packet: the longest headers that are read.
const HEADERS: usize = 74;
const BUFFER: usize = 8 << 20;
/// The most packets taken at a time, so that a flood cannot hold up the caller.
const BURST: usize = 4096;

/// A packet that this node sent, or that was sent to it.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Seen {
    pub(crate) link: u32,
    pub(crate) is_outgoing: bool,
    pub(crate) sender: Option<Mac>,
    pub(crate) header: Header,
}

pub(crate) struct Tap(OwnedFd);

impl Tap {
    pub(crate) fn open(ports: &[u16]) -> io::Result<Self> {
        // It takes nothing in until its buffer is large enough.
        let fd = socket::on_link(0, &[keep(0)])?;
        set_socket_recv_buffer_size_force(&fd, BUFFER)
            .or_else(|_| set_socket_recv_buffer_size(&fd, BUFFER))?;
        packet::attach_filter(fd.as_fd(), &program(ports))?;
        Ok(Self(fd))
    }

    /// Waits at most `limit` for packets.
    pub(crate) fn receive(&self, limit: Duration) -> Vec<Seen> {
        socket::wait([&self.0], limit);
        let mut buffer = [0; HEADERS];
        let read = |_| {
            let frame = packet::receive(self.0.as_fd(), &mut buffer).ok()?;
            let header = Header::parse(frame.ethertype, &buffer[..frame.length]);
            Some(header.filter(|_| !frame.is_for_another).map(|header| Seen {
                link: frame.link,
                is_outgoing: frame.is_outgoing,
                sender: frame.sender.map(Mac),
                header,
            }))
        };
        (0..BURST).map_while(read).flatten().collect()
    }

    /// Whether packets have come faster than they were read, since this was last asked.
    pub(crate) fn has_overflowed(&self) -> bool {
        packet::dropped(self.0.as_fd()).is_ok_and(|count| count > 0)
    }
}

fn program(ports: &[u16]) -> Vec<Instruction> {
    let mut program = vec![
        /*  0 */ load(BPF_W, ETHERTYPE),
        /*  1 */ jump(BPF_JEQ, ETHERTYPE_ARP.into(), 10, 0),
        /*  2 */ jump(BPF_JEQ, ETHERTYPE_IPV4.into(), 0, 3),
        /*  3 */ instruction(BPF_LDX | BPF_B | BPF_MSH, 0),
        /*  4 */ load(BPF_B, 9),
        /*  5 */ instruction(BPF_JMP, 3),
        /*  6 */ jump(BPF_JEQ, ETHERTYPE_IPV6.into(), 0, 6),
        /*  7 */ instruction(BPF_LDX, IPV6_HEADER as u32),
        /*  8 */ load(BPF_B, 6),
        /*  9 */ jump(BPF_JEQ, TCP.into(), 4, 0),
        /* 10 */ jump(BPF_JEQ, ICMP.into(), 1, 0),
        /* 11 */ jump(BPF_JEQ, ICMPV6.into(), 0, 1),
        /* 12 */ keep(HEADERS as u32),
        /* 13 */ keep(0),
    ];
    for offset in [0, 2] {
        program.push(instruction(BPF_LD | BPF_H | BPF_IND, offset));
        for &port in ports {
            program.extend([jump(BPF_JEQ, port.into(), 0, 1), keep(HEADERS as u32)]);
        }
    }
    program.push(keep(0));
    program
}
