//! Putting one question to the kernel over netlink.

use std::io::{self, ErrorKind};
use std::net::IpAddr;

use rustix::buffer::spare_capacity;
use rustix::net::{self, AddressFamily, Protocol, RecvFlags, SendFlags, SocketFlags, SocketType};

/// The size of `struct nlmsghdr`.
const HEADER: usize = 16;
/// The kernel fits the parts of a dump to the reader's buffer, but may fill this much in any case.
const PART: usize = 8 << 10;

/// A netlink request.
pub(crate) struct NetlinkRequest<'a> {
    /// `None` is `NETLINK_ROUTE`.
    pub(crate) protocol: Option<Protocol>,
    pub(crate) kind: u16,
    /// Whether it asks for a list, and not for one object.
    pub(crate) dump: bool,
    pub(crate) payload: &'a [u8],
}

impl NetlinkRequest<'_> {
    /// Gives the payload of each answer to `visit`. The kernel answers within our own system
    /// calls, so nothing here waits.
    pub(crate) fn ask(&self, visit: &mut dyn FnMut(&[u8])) -> io::Result<()> {
        let socket = net::socket_with(
            AddressFamily::NETLINK,
            SocketType::DGRAM,
            SocketFlags::CLOEXEC | SocketFlags::NONBLOCK,
            self.protocol,
        )?;
        net::send(&socket, &self.encode(), SendFlags::empty())?;
        let mut part = Vec::with_capacity(PART);
        loop {
            part.clear();
            net::recv(&socket, spare_capacity(&mut part), RecvFlags::empty())?;
            if read_part(&part, visit)? || !self.dump {
                return Ok(());
            }
        }
    }

    pub(crate) fn encode(&self) -> Vec<u8> {
        let flags = libc::NLM_F_REQUEST | if self.dump { libc::NLM_F_DUMP } else { 0 };
        let mut message = Vec::new();
        message.extend(((HEADER + self.payload.len()) as u32).to_ne_bytes());
        message.extend(self.kind.to_ne_bytes());
        message.extend((flags as u16).to_ne_bytes());
        message.resize(HEADER, 0);
        message.extend(self.payload);
        message
    }
}

/// The route that a packet would take, with every rule applied: a `struct rtmsg` and attributes.
pub(crate) fn route(to: IpAddr, from: Option<IpAddr>) -> io::Result<Vec<u8>> {
    let octets = |ip| match ip {
        IpAddr::V4(ip) => ip.octets().to_vec(),
        IpAddr::V6(ip) => ip.octets().to_vec(),
    };
    let family = if to.is_ipv4() {
        libc::AF_INET
    } else {
        libc::AF_INET6
    };
    let (to, from) = (octets(to), from.map(octets).unwrap_or_default());
    // A `struct rtmsg` begins with the family and the two prefix lengths.
    let mut request = vec![family as u8, 8 * to.len() as u8, 8 * from.len() as u8];
    request.resize(12, 0);
    for (kind, address) in [(libc::RTA_DST, to), (libc::RTA_SRC, from)] {
        if !address.is_empty() {
            request.extend((4 + address.len() as u16).to_ne_bytes());
            request.extend(kind.to_ne_bytes());
            request.extend(address);
        }
    }
    let question = NetlinkRequest {
        protocol: None,
        kind: libc::RTM_GETROUTE,
        dump: false,
        payload: &request,
    };
    let mut route = Vec::new();
    question.ask(&mut |answer| route = answer.to_vec())?;
    Ok(route)
}

/// Visits the answers in one datagram, and says whether it was the last.
pub(crate) fn read_part(mut part: &[u8], visit: &mut dyn FnMut(&[u8])) -> io::Result<bool> {
    while !part.is_empty() {
        let (kind, payload) = take_message(&mut part).ok_or(ErrorKind::InvalidData)?;
        if !matches!(kind.into(), libc::NLMSG_DONE | libc::NLMSG_ERROR) {
            visit(payload);
            continue;
        }
        return match field(payload, 0).map_or(0, i32::from_ne_bytes) {
            0 => Ok(true),
            status => Err(io::Error::from_raw_os_error(-status)),
        };
    }
    Ok(false)
}

/// Takes the first message off a datagram, and gives its type and payload.
fn take_message<'a>(part: &mut &'a [u8]) -> Option<(u16, &'a [u8])> {
    let length = u32::from_ne_bytes(field(part, 0)?) as usize;
    let kind = u16::from_ne_bytes(field(part, 4)?);
    let payload = part.get(HEADER..length)?;
    *part = part.get(length.next_multiple_of(4)..).unwrap_or_default();
    Some((kind, payload))
}

/// The value of the first attribute of this kind.
pub(crate) fn attribute(mut attributes: &[u8], kind: u16) -> Option<&[u8]> {
    loop {
        let length = usize::from(u16::from_ne_bytes(field(attributes, 0)?));
        let value = attributes.get(4..length)?;
        if u16::from_ne_bytes(field(attributes, 2)?) & libc::NLA_TYPE_MASK as u16 == kind {
            return Some(value);
        }
        attributes = attributes.get(length.next_multiple_of(4)..)?;
    }
}

/// The bytes of a structure's field.
pub(crate) fn field<const SIZE: usize>(bytes: &[u8], offset: usize) -> Option<[u8; SIZE]> {
    bytes.get(offset..)?.first_chunk().copied()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refusal_by_the_kernel_is_an_error_and_no_empty_list() {
        let question = NetlinkRequest {
            protocol: Some(net::netlink::SOCK_DIAG),
            kind: 20,
            dump: true,
            payload: &[u8::MAX; 56],
        };
        assert!(question.ask(&mut |_| panic!("an answer")).is_err());
    }
}
