//! The kernel's table of TCP sockets in this network namespace, through sock_diag.

use std::io;
use std::net::{IpAddr, SocketAddr, SocketAddrV6};

use rustix::net::netlink::SOCK_DIAG;

use super::netlink::{NetlinkRequest, attribute, field};

const IPV4: u8 = libc::AF_INET as u8;
const IPV6: u8 = libc::AF_INET6 as u8;
const SOCK_DIAG_BY_FAMILY: u16 = 20;
const SOCK_DESTROY: u16 = 21;
const INET_DIAG_SKV6ONLY: u16 = 11;
/// The size of `struct inet_diag_sockid`.
const ID_SIZE: usize = 48;

/// A set of TCP states, with one bit for each.
#[derive(Debug, Clone, Copy)]
pub(crate) struct States(u32);

impl States {
    pub(crate) const LISTENING: Self = Self(1 << 10);
    /// ESTABLISHED, FIN-WAIT-1, CLOSE-WAIT, LAST-ACK and CLOSING: the peer may still wait for data.
    pub(crate) const CONNECTED: Self = Self(1 << 1 | 1 << 4 | 1 << 8 | 1 << 9 | 1 << 11);
    /// FIN-WAIT-2 and TIME-WAIT: the peer knows that the connection is over.
    pub(crate) const CLOSED: Self = Self(1 << 5 | 1 << 6);
}

/// One TCP socket. IPv4 addresses are given as such, also for an IPv6 socket.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Socket {
    pub(crate) local: SocketAddr,
    pub(crate) peer: SocketAddr,
    pub(crate) inode: u64,
    pub(crate) ipv6_only: bool,
    family: u8,
    /// It has the kernel's cookie, so it never names a later socket with the same addresses.
    id: [u8; ID_SIZE],
}

impl Socket {
    /// Reads a `struct inet_diag_msg` and the attributes after it.
    fn parse(message: &[u8]) -> Option<Self> {
        let family = *message.first()?;
        let interface = u32::from_ne_bytes(field(message, 40)?);
        let address = |port_at, ip_at| {
            let port = u16::from_be_bytes(field(message, port_at)?);
            let ip = match family {
                IPV4 => IpAddr::from(field::<4>(message, ip_at)?),
                _ => IpAddr::from(field::<16>(message, ip_at)?).to_canonical(),
            };
            Some(match ip {
                IpAddr::V6(ip) if ip.is_unicast_link_local() => {
                    SocketAddrV6::new(ip, port, 0, interface).into()
                }
                ip => SocketAddr::new(ip, port),
            })
        };
        Some(Self {
            local: address(4, 8)?,
            peer: address(6, 24)?,
            inode: u32::from_ne_bytes(field(message, 68)?).into(),
            ipv6_only: attribute(message.get(72..)?, INET_DIAG_SKV6ONLY) == Some(&[1]),
            family,
            id: field(message, 4)?,
        })
    }

    /// Ends it, so that its owner gets an error. Needs Linux 4.5 with `CONFIG_INET_DIAG_DESTROY`.
    pub(crate) fn destroy(&self) -> io::Result<()> {
        let question = NetlinkRequest {
            protocol: Some(SOCK_DIAG),
            kind: SOCK_DESTROY,
            dump: false,
            payload: &request(self.family, States::CONNECTED, &self.id),
        };
        match question.ask(&mut |_| {}) {
            // The kernel answers only to refuse, and has done so by the time that it is asked.
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => Ok(()),
            Err(error) if matches!(error.raw_os_error(), Some(libc::ENOENT | libc::ESTALE)) => {
                Ok(())
            }
            result => result,
        }
    }
}

/// The sockets in these states on a local port, or on any port for 0.
pub(crate) fn list(states: States, port: u16) -> io::Result<Vec<Socket>> {
    let mut id = [0; ID_SIZE];
    id[..2].copy_from_slice(&port.to_be_bytes());
    let mut found = Vec::new();
    for family in [IPV4, IPV6] {
        let question = NetlinkRequest {
            protocol: Some(SOCK_DIAG),
            kind: SOCK_DIAG_BY_FAMILY,
            dump: true,
            payload: &request(family, states, &id),
        };
        question.ask(&mut |message| found.extend(Socket::parse(message)))?;
    }
    Ok(found)
}

/// A `struct inet_diag_req_v2`.
fn request(family: u8, states: States, id: &[u8; ID_SIZE]) -> Vec<u8> {
    let head = [family, libc::IPPROTO_TCP as u8, 0, 0];
    [&head[..], &states.0.to_ne_bytes(), id].concat()
}
