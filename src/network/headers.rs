//! The headers of IP, TCP, ping and ARP packets. Nothing here reads what a connection carries.

use std::net::{IpAddr, SocketAddr};

use super::field;

pub(super) const ETHERTYPE_ARP: u16 = 0x0806;
pub(super) const ETHERTYPE_IPV4: u16 = 0x0800;
pub(super) const ETHERTYPE_IPV6: u16 = 0x86dd;
pub(super) const IPV6_HEADER: usize = 40;
pub(super) const ICMPV6: u8 = 58;
pub(crate) const TCP: u8 = 6;
pub(super) const ICMP: u8 = 1;
pub(crate) const FIN: u8 = 0x01;
pub(crate) const SYN: u8 = 0x02;
pub(crate) const RST: u8 = 0x04;
pub(crate) const ACK: u8 = 0x10;

/// An IPv4 or IPv6 packet, or the first fragment of one.
pub(super) struct Datagram<'a> {
    pub(super) source: IpAddr,
    pub(super) destination: IpAddr,
    pub(super) protocol: u8,
    pub(super) ttl: u8,
    pub(super) is_fragment: bool,
    /// What follows the header. It may be padded, or cut short.
    pub(super) payload: &'a [u8],
    /// The length of the payload, as the header gives it.
    pub(super) length: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Header {
    Tcp(Segment),
    /// A ping or its answer, with its identifier and sequence number.
    Echo(u32),
    /// An ARP request or a neighbour solicitation: the address that is sought, and the asker's.
    WhoHas(IpAddr, IpAddr),
    /// The answer to one, with the same two addresses.
    IsAt(IpAddr, IpAddr),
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

impl<'a> Datagram<'a> {
    pub(super) fn parse(packet: &'a [u8]) -> Option<Self> {
        let short = |offset| field(packet, offset).map(|it| usize::from(u16::from_be_bytes(it)));
        let header = usize::from(packet.first()? & 0x0f) * 4;
        match packet[0] >> 4 {
            // Only the first fragment has the next header.
            4 if header >= 20 && short(6)? & 0x1fff == 0 => Some(Self {
                source: field::<4>(packet, 12)?.into(),
                destination: field::<4>(packet, 16)?.into(),
                protocol: packet[9],
                ttl: packet[8],
                is_fragment: short(6)? & 0x2000 != 0,
                payload: packet.get(header..)?,
                length: short(2)?.saturating_sub(header),
            }),
            6 => Some(Self {
                source: field::<16>(packet, 8)?.into(),
                destination: field::<16>(packet, 24)?.into(),
                protocol: packet[6],
                ttl: packet[7],
                is_fragment: false,
                payload: &packet[IPV6_HEADER..],
                length: short(4)?,
            }),
            _ => None,
        }
    }
}

impl Header {
    pub(super) fn parse(ethertype: u16, packet: &[u8]) -> Option<Self> {
        if ethertype == ETHERTYPE_ARP {
            let (sender, target) = (field::<4>(packet, 14)?, field::<4>(packet, 24)?);
            return match field(packet, 6)? {
                [0, 1] if sender == target => None,
                [0, 1] => Some(Self::WhoHas(target.into(), sender.into())),
                _ => Some(Self::IsAt(sender.into(), target.into())),
            };
        }
        let datagram = Datagram::parse(packet)?;
        let (source, destination, rest) = (datagram.source, datagram.destination, datagram.payload);
        let short = |offset| field(rest, offset).map(u16::from_be_bytes);
        let word = |offset| field(rest, offset).map(u32::from_be_bytes);
        match (datagram.protocol, *rest.first()?) {
            (TCP, _) => {
                let [size, flags] = field(rest, 12)?;
                Some(Self::Tcp(Segment {
                    source: SocketAddr::new(source, short(0)?),
                    destination: SocketAddr::new(destination, short(2)?),
                    sequence: word(4)?,
                    acknowledged: word(8)?,
                    flags,
                    length: datagram.length.saturating_sub(usize::from(size >> 4) * 4) as u32,
                }))
            }
            (ICMP, 0 | 8) | (ICMPV6, 128 | 129) => Some(Self::Echo(word(4)?)),
            (ICMPV6, 135) => Some(Self::WhoHas(field::<16>(rest, 8)?.into(), source)),
            (ICMPV6, 136) => Some(Self::IsAt(field::<16>(rest, 8)?.into(), destination)),
            _ => None,
        }
    }
}

impl Segment {
    pub(crate) fn has(&self, flag: u8) -> bool {
        self.flags & flag != 0
    }
}
