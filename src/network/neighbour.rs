//! Asking who has an address, by ARP or IPv6 neighbour discovery, and reading the answers.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use super::headers::{ETHERTYPE_ARP, ETHERTYPE_IPV6, ICMPV6, IPV6_HEADER};
use super::{Mac, field};

pub(super) const NEIGHBOUR_ADVERTISEMENT: u8 = 136;
const NEIGHBOUR_SOLICITATION: u8 = 135;
/// Ethernet and IPv4, with the lengths of their addresses, and the high byte of the operation.
const ARP_PREFIX: [u8; 7] = [0, 1, 8, 0, 6, 4, 0];
const ARP_REQUEST: u8 = 1;

/// A host's statement that it has an address.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Claim {
    pub(crate) ip: IpAddr,
    pub(crate) mac: Mac,
    /// Whether it told everyone unasked, as keepalived does when it becomes or stays master.
    pub(crate) is_announcement: bool,
}

/// A frame that asks who has an address.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct AddressQuery {
    pub(super) ethertype: u16,
    pub(crate) to: Mac,
    pub(super) payload: Vec<u8>,
}

impl Claim {
    /// Reads an ARP packet. Requests count too, since they name their sender.
    pub fn parse_arp(packet: &[u8]) -> Option<Self> {
        let sender = Ipv4Addr::from(field::<4>(packet, 14)?);
        let target = Ipv4Addr::from(field::<4>(packet, 24)?);
        if !packet.starts_with(&ARP_PREFIX) || sender.is_unspecified() {
            return None;
        }
        Some(Self {
            ip: sender.into(),
            mac: Mac(field(packet, 8)?),
            is_announcement: sender == target,
        })
    }

    /// Reads an IPv6 packet with a neighbour advertisement, which came in a frame from `sender`.
    pub fn parse_ipv6(packet: &[u8], sender: [u8; 6]) -> Option<Self> {
        let [protocol, hop_limit] = field(packet, 6)?;
        let message: [u8; 24] = field(packet, IPV6_HEADER)?;
        if (protocol, hop_limit, message[0]) != (ICMPV6, 255, NEIGHBOUR_ADVERTISEMENT) {
            return None;
        }
        let is_solicited = message[4] & 0x40 != 0;
        Some(Self {
            ip: field::<16>(&message, 8)?.into(),
            mac: Mac(sender),
            is_announcement: !is_solicited,
        })
    }
}

impl AddressQuery {
    /// An ARP probe (RFC 5227). Its sender is 0.0.0.0, so no host's table learns anything from it.
    pub(crate) fn arp(own: Mac, target: Ipv4Addr) -> Self {
        let request = [&ARP_PREFIX[..], &[ARP_REQUEST], &own.0].concat();
        Self {
            ethertype: ETHERTYPE_ARP,
            to: Mac::BROADCAST,
            payload: [&request[..], &[0; 10], &target.octets()].concat(),
        }
    }

    /// An ordinary neighbour solicitation from `source`, an address that is this node's for good.
    ///
    /// The unspecified source, ARP's 0.0.0.0, would make it duplicate address detection, and a
    /// host that was just then adding `target` would give the address up (RFC 4862, 5.4.3).
    pub(crate) fn solicitation(own: Mac, source: Ipv6Addr, target: Ipv6Addr) -> Self {
        let Mac(own) = own;
        let [.., a, b, c] = target.octets();
        let group = Ipv6Addr::from([0xff, 2, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 0xff, a, b, c]);
        let addresses = [source.octets(), group.octets()].concat();
        let head = [NEIGHBOUR_SOLICITATION, 0, 0, 0, 0, 0, 0, 0];
        let own_address_option = [1, 1];
        let mut message = [&head[..], &target.octets(), &own_address_option, &own].concat();
        let length = message.len() as u8;
        let sum = checksum(&[&addresses[..], &[0, length, 0, ICMPV6], &message].concat());
        message[2..4].copy_from_slice(&sum.to_be_bytes());
        let header = [0x60, 0, 0, 0, 0, length, ICMPV6, 255];
        Self {
            ethertype: ETHERTYPE_IPV6,
            to: Mac([0x33, 0x33, 0xff, a, b, c]),
            payload: [&header[..], &addresses, &message].concat(),
        }
    }
}

/// The Internet checksum (RFC 1071) of an even number of bytes.
pub(super) fn checksum(bytes: &[u8]) -> u16 {
    let (pairs, _) = bytes.as_chunks::<2>();
    let sum = pairs.iter().fold(0, |sum: u16, pair| {
        let (sum, carried) = sum.overflowing_add(u16::from_be_bytes(*pair));
        sum + u16::from(carried)
    });
    !sum
}

#[cfg(test)]
mod tests {
    use super::*;

    const OWN: Mac = Mac([2, 0, 0, 0, 0, 0x0b]);

    #[test]
    fn an_arp_probe_claims_no_address() {
        let probe = AddressQuery::arp(OWN, Ipv4Addr::new(192, 0, 2, 100));
        assert_eq!(probe.payload.len(), 28);
        assert_eq!(probe.payload[14..18], [0; 4]);
        assert_eq!(probe.payload[24..], [192, 0, 2, 100]);
        assert_eq!(Claim::parse_arp(&probe.payload), None);
    }

    #[test]
    fn keepalived_announces_its_addresses() {
        let arp = include_bytes!("../../tests/fuzz/inputs/packet/arp-announcement");
        let ipv6 = include_bytes!("../../tests/fuzz/inputs/packet/ipv6-announcement");
        let announced = |ip: &str| Claim {
            ip: ip.parse().unwrap(),
            mac: OWN,
            is_announcement: true,
        };
        assert_eq!(Claim::parse_arp(arp), Some(announced("192.0.2.100")));
        let Mac(sender) = OWN;
        let claim = Claim::parse_ipv6(ipv6, sender);
        assert_eq!(claim, Some(announced("2001:db8::100")));
    }

    #[test]
    fn a_solicitation_goes_from_the_own_address_to_the_targets_group() {
        let source: Ipv6Addr = "fe80::b".parse().unwrap();
        let question =
            AddressQuery::solicitation(OWN, source, "2001:db8::12:3456".parse().unwrap());
        let group: Ipv6Addr = "ff02::1:ff12:3456".parse().unwrap();
        assert_eq!(question.to.to_string(), "33:33:ff:12:34:56");
        assert_eq!(question.payload[8..24], source.octets());
        assert_eq!(question.payload[24..40], group.octets());
    }

    #[test]
    fn the_checksum_is_that_of_rfc_1071s_example() {
        let bytes = [0x00, 0x01, 0xf2, 0x03, 0xf4, 0xf5, 0xf6, 0xf7];
        assert_eq!(checksum(&bytes), !0xddf2);
    }
}
