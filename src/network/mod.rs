//! The network as the kernel has it, and what can be heard of VRRP on it. Knows no config.

pub mod advert;
pub(crate) mod arp;
pub(crate) mod firewall;
pub(crate) mod headers;
pub(crate) mod interfaces;
pub(crate) mod listener;
pub(crate) mod namespace;
pub mod neighbour;
mod netlink;
pub(crate) mod prober;
pub(crate) mod recording;
pub(crate) mod route;
mod socket;
pub(crate) mod tap;
pub(crate) mod trace;

use std::fmt;
use std::net::IpAddr;

use rustix::net::AddressFamily;

use crate::probe::netlink::field;

fn family(ip: IpAddr) -> AddressFamily {
    match ip {
        IpAddr::V4(_) => AddressFamily::INET,
        IpAddr::V6(_) => AddressFamily::INET6,
    }
}

/// An address as packets carry it.
fn octets(ip: IpAddr) -> Vec<u8> {
    match ip {
        IpAddr::V4(ip) => ip.octets().to_vec(),
        IpAddr::V6(ip) => ip.octets().to_vec(),
    }
}

/// An Ethernet address.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Mac(pub(crate) [u8; 6]);

impl Mac {
    pub(crate) const BROADCAST: Self = Self([0xff; 6]);

    /// The router id, if this is one of the addresses that VRRP reserves for virtual routers.
    pub(crate) fn virtual_router_id(self) -> Option<u8> {
        match self {
            Self([0x00, 0x00, 0x5e, 0x00, 0x01 | 0x02, id]) => Some(id),
            _ => None,
        }
    }
}

impl fmt::Display for Mac {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self([a, b, c, d, e, f]) = self;
        write!(out, "{a:02x}:{b:02x}:{c:02x}:{d:02x}:{e:02x}:{f:02x}")
    }
}

/// The eight bytes of `auth_pass` that count. It can be compared, and cannot be printed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Password([u8; 8]);

impl Password {
    /// Cuts or pads `bytes` as keepalived does.
    pub(crate) fn new(bytes: &[u8]) -> Self {
        Self(std::array::from_fn(|at| {
            bytes.get(at).copied().unwrap_or(0)
        }))
    }
}

impl fmt::Debug for Password {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Password")
    }
}
