//! Raw and packet sockets, none of which blocks, and their filters. They need CAP_NET_RAW.
//!
//! A filter keeps a busy node's other traffic in the kernel. Its offsets count from the IP header.

use std::io;
use std::net::IpAddr;
use std::num::NonZeroU32;
use std::os::fd::{AsFd, OwnedFd};
use std::time::Duration;

use libc::{BPF_ABS, BPF_JMP, BPF_LD, BPF_RET};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::net::{AddressFamily, Protocol, SocketFlags, SocketType, socket_with};

use super::family;
use crate::sys::packet::{self, Instruction};

const FLAGS: SocketFlags = SocketFlags::CLOEXEC.union(SocketFlags::NONBLOCK);
/// The offset at which the kernel offers a filter the frame's type, in place of its bytes.
pub(super) const ETHERTYPE: u32 = libc::SKF_AD_OFF.cast_unsigned();

/// Gets a copy of each packet that passes the input filter, with IPv4's header and without IPv6's.
pub(super) fn raw(family_of: IpAddr, protocol: u8) -> io::Result<OwnedFd> {
    let protocol = NonZeroU32::new(protocol.into()).map(Protocol::from_raw);
    Ok(socket_with(
        family(family_of),
        SocketType::RAW,
        FLAGS,
        protocol,
    )?)
}

/// Sees the frames of one interface, or of all for 0: before the input filter, and after the output's.
pub(super) fn on_link(link: u32, filter: &[Instruction]) -> io::Result<OwnedFd> {
    // With no protocol it receives nothing until it is bound, by when it has its filter.
    let socket = socket_with(AddressFamily::PACKET, SocketType::DGRAM, FLAGS, None)?;
    packet::attach_filter(socket.as_fd(), filter)?;
    packet::bind(socket.as_fd(), link)?;
    Ok(socket)
}

/// Waits at most `limit` for a packet. Reading the sockets is right however the wait ended.
pub(super) fn wait<'a>(sockets: impl IntoIterator<Item = &'a OwnedFd>, limit: Duration) {
    let mut waiting = Vec::from_iter(sockets.into_iter().map(|it| PollFd::new(it, PollFlags::IN)));
    let limit = Timespec::try_from(limit).unwrap_or_default();
    let _ = poll(&mut waiting, Some(&limit));
}

pub(super) const fn load(size: u32, offset: u32) -> Instruction {
    instruction(BPF_LD | size | BPF_ABS, offset)
}

/// A jump says how many instructions to skip if its test holds, and how many if not.
pub(super) const fn jump(test: u32, k: u32, jt: u8, jf: u8) -> Instruction {
    let code = (BPF_JMP | test) as u16;
    Instruction { code, jt, jf, k }
}

pub(super) const fn keep(bytes: u32) -> Instruction {
    instruction(BPF_RET, bytes)
}

pub(super) const fn instruction(code: u32, k: u32) -> Instruction {
    let (code, jt, jf) = (code as u16, 0, 0);
    Instruction { code, jt, jf, k }
}
