//! The TCP sockets that listen in this network namespace, and which addresses are its own.
//!
//! sock_diag looks at listeners alone. Reading /proc/net/tcp walks the table of connections too.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use super::netlink;
use super::sockets::{self, States};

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
}

/// The listeners on `port`, or on any port for 0. An error means that the kernel would not say.
pub(crate) fn on_port(port: u16) -> io::Result<Vec<Listener>> {
    let found = sockets::list(States::LISTENING, port)?.into_iter();
    let listeners = found.map(|socket| Listener {
        address: SocketAddr::new(socket.local.ip(), socket.local.port()),
        inode: socket.inode,
        ipv6_only: socket.ipv6_only,
    });
    Ok(listeners.collect())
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
