//! The headers of TCP, ping and ARP packets. Nothing here reads what a connection carries.

use std::net::{IpAddr, SocketAddr};

use super::advert::IPV6_HEADER;
use super::field;
use super::neighbour::{ETHERTYPE_ARP, ETHERTYPE_IPV4, ETHERTYPE_IPV6, ICMPV6};

pub(crate) const TCP: u8 = 6;
pub(super) const ICMP: u8 = 1;
pub(crate) const FIN: u8 = 0x01;
pub(crate) const SYN: u8 = 0x02;
pub(crate) const RST: u8 = 0x04;
pub(crate) const ACK: u8 = 0x10;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Header {
    Tcp(Segment),
    /// A ping or its answer. The tag is its identifier and sequence number.
    Echo {
        tag: u32,
    },
    /// An ARP request or a neighbour solicitation.
    WhoHas {
        ip: IpAddr,
        asker: IpAddr,
    },
    /// The answer to one.
    IsAt {
        ip: IpAddr,
        asker: IpAddr,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Segment {
    pub(crate) source: SocketAddr,
    pub(crate) destination: SocketAddr,
    pub(crate) sequence: u32,
    pub(crate) acknowledged: u32,
    pub(crate) flags: u8,
    /// The number of bytes of data.
    pub(crate) length: u32,
}

impl Header {
    pub(super) fn parse(ethertype: u16, packet: &[u8]) -> Option<Self> {
        let v4 = |offset| field::<4>(packet, offset).map(IpAddr::from);
        let v6 = |offset| field::<16>(packet, offset).map(IpAddr::from);
        let short = |offset| field(packet, offset).map(u16::from_be_bytes);
        let (protocol, source, destination, start, end) = match ethertype {
            ETHERTYPE_ARP if short(6)? == 1 => {
                let (ip, asker) = (v4(24)?, v4(14)?);
                return (ip != asker).then_some(Self::WhoHas { ip, asker });
            }
            ETHERTYPE_ARP => {
                return Some(Self::IsAt {
                    ip: v4(14)?,
                    asker: v4(24)?,
                });
            }
            // Only the first fragment has a header.
            ETHERTYPE_IPV4 if short(6)? & 0x1fff == 0 => {
                let start = usize::from(packet[0] & 0x0f) * 4;
                (*packet.get(9)?, v4(12)?, v4(16)?, start, short(2)?.into())
            }
            ETHERTYPE_IPV6 => {
                let end = IPV6_HEADER + usize::from(short(4)?);
                (*packet.get(6)?, v6(8)?, v6(24)?, IPV6_HEADER, end)
            }
            _ => return None,
        };
        let word = |offset| field(packet, start + offset).map(u32::from_be_bytes);
        match (protocol, *packet.get(start)?) {
            (TCP, _) => {
                let [size, flags] = field(packet, start + 12)?;
                Some(Self::Tcp(Segment {
                    source: SocketAddr::new(source, short(start)?),
                    destination: SocketAddr::new(destination, short(start + 2)?),
                    sequence: word(4)?,
                    acknowledged: word(8)?,
                    flags,
                    length: end.saturating_sub(start + usize::from(size >> 4) * 4) as u32,
                }))
            }
            (ICMP, 0 | 8) | (ICMPV6, 128 | 129) => Some(Self::Echo { tag: word(4)? }),
            (ICMPV6, 135) => Some(Self::WhoHas {
                ip: v6(start + 8)?,
                asker: source,
            }),
            (ICMPV6, 136) => Some(Self::IsAt {
                ip: v6(start + 8)?,
                asker: destination,
            }),
            _ => None,
        }
    }
}

impl Segment {
    pub(crate) fn has(&self, flag: u8) -> bool {
        self.flags & flag != 0
    }
}
