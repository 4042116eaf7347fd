//! The TCP sockets that listen in this network namespace, and which addresses are its own.
//!
//! sock_diag looks at listeners alone. Reading /proc/net/tcp walks the table of connections too.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use rustix::net::netlink::SOCK_DIAG;

use super::netlink::{self, Question, attribute, field};

const IPV4: u8 = libc::AF_INET as u8;
const IPV6: u8 = libc::AF_INET6 as u8;
const SOCK_DIAG_BY_FAMILY: u16 = 20;
const TCP_LISTEN: u32 = 10;
const INET_DIAG_SKV6ONLY: u16 = 11;

/// A listening TCP socket.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Listener {
    /// The address and port that it is bound to.
    pub(crate) address: SocketAddr,
    /// The number in the `socket:[N]` links of the processes that hold it.
    pub(crate) inode: u64,
    /// Whether, bound to `::`, it turns IPv4 away.
    pub(crate) ipv6_only: bool,
}

impl Listener {
    /// Whether it takes connections to `ip`, an address of this node.
    pub(crate) fn accepts(&self, ip: IpAddr) -> bool {
        let ip = ip.to_canonical();
        match self.address.ip() {
            IpAddr::V4(Ipv4Addr::UNSPECIFIED) => ip.is_ipv4(),
            IpAddr::V6(Ipv6Addr::UNSPECIFIED) => ip.is_ipv6() || !self.ipv6_only,
            bound => bound == ip,
        }
    }

    /// Reads a `struct inet_diag_msg` and the attributes after it.
    fn parse(message: &[u8]) -> Option<Self> {
        let ip = match *message.first()? {
            IPV4 => IpAddr::from(field::<4>(message, 8)?),
            _ => IpAddr::from(field::<16>(message, 8)?).to_canonical(),
        };
        Some(Self {
            address: SocketAddr::new(ip, u16::from_be_bytes(field(message, 4)?)),
            inode: u32::from_ne_bytes(field(message, 68)?).into(),
            ipv6_only: attribute(message.get(72..)?, INET_DIAG_SKV6ONLY) == Some(&[1]),
        })
    }
}

/// The listeners on `port`, or on any port for 0. An error means that the kernel would not say.
pub(crate) fn on_port(port: u16) -> io::Result<Vec<Listener>> {
    let mut found = Vec::new();
    for family in [IPV4, IPV6] {
        // A `struct inet_diag_req_v2`: family, protocol, wanted states and local port.
        let mut request = [0; 56];
        request[..2].copy_from_slice(&[family, libc::IPPROTO_TCP as u8]);
        request[4..8].copy_from_slice(&(1_u32 << TCP_LISTEN).to_ne_bytes());
        request[8..10].copy_from_slice(&port.to_be_bytes());
        let question = Question {
            protocol: Some(SOCK_DIAG),
            kind: SOCK_DIAG_BY_FAMILY,
            dump: true,
            payload: &request,
        };
        question.ask(&mut |message| found.extend(Listener::parse(message)))?;
    }
    Ok(found)
}

/// Whether the kernel delivers connections to `ip` on this node.
///
/// A trial `bind` cannot tell: nodes with a VIP often set `ip_nonlocal_bind`.
pub(crate) fn is_local(ip: IpAddr) -> io::Result<bool> {
    let ip = ip.to_canonical();
    if ip.is_loopback() || ip.is_unspecified() {
        return Ok(true);
    }
    Ok(netlink::route(ip, None)?.get(7) == Some(&libc::RTN_LOCAL))
}

#[cfg(test)]
mod tests {
    use std::net::{TcpListener, TcpStream};

    use super::*;

    #[test]
    fn a_listener_is_found_with_its_inode_and_its_connections_are_not() {
        let socket = TcpListener::bind("127.0.0.3:0").unwrap();
        let address = socket.local_addr().unwrap();
        let _connection = TcpStream::connect(address).unwrap();
        let expected = Listener {
            address,
            inode: rustix::fs::fstat(&socket).unwrap().st_ino,
            ipv6_only: false,
        };
        let mut found = on_port(address.port()).unwrap();
        found.retain(|listener| listener.address == address);
        assert_eq!(found, [expected]);
    }

    #[test]
    fn a_list_longer_than_one_datagram_is_whole() {
        let bind = |_| TcpListener::bind("127.0.0.4:0").unwrap();
        let sockets: Vec<_> = (0..300).map(bind).collect();
        let found = on_port(0).unwrap();
        for socket in &sockets {
            let address = socket.local_addr().unwrap();
            assert!(found.iter().any(|listener| listener.address == address));
        }
    }
}
