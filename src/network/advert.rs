//! VRRP adverts of versions 2 (RFC 3768, RFC 2338) and 3 (RFC 5798). Anyone can send one.

use std::net::IpAddr;
use std::time::Duration;

use super::headers::Datagram;
use super::neighbour::checksum;
use super::{Password, field};

/// The IP protocol number of VRRP.
pub(crate) const VRRP: u8 = 112;
/// The IP protocol number of the authentication header, which `auth_type AH` puts before VRRP.
pub(crate) const AH: u8 = 51;
const VRRP_HEADER: usize = 8;
const TYPE_ADVERT: u8 = 1;
/// The length and the type of what keepalived's `auth_hmac` appends to an advert.
const HMAC_TRAILER: usize = 28;
const HMAC_SHA256: u8 = 1;

/// An advert and the IP header that it came in.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Packet {
    pub(crate) source: IpAddr,
    pub(crate) destination: IpAddr,
    pub(crate) ttl: u8,
    /// Whether the checksum leaves the IP addresses out, as `v3_checksum_as_v2` has it.
    pub(crate) has_v2_checksum: bool,
    /// The VRRP message.
    pub advert: Advert,
}

/// What a master says of itself.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Advert {
    /// 2 or 3.
    pub version: u8,
    pub(crate) router_id: u8,
    /// With weights applied. 0 means that the master resigns.
    pub(crate) priority: u8,
    /// The time between its adverts: at most 255 s.
    pub interval: Duration,
    /// At most 255.
    pub addresses: Vec<IpAddr>,
    pub(crate) authentication: Authentication,
    /// The id of the key with which `auth_hmac` signed it.
    pub(crate) hmac_key: Option<u8>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Authentication {
    None,
    Password(Password),
    Ah,
    /// A type that no RFC defines, such as a router vendor's own.
    Other(u8),
}

impl Packet {
    /// Reads an IPv4 or IPv6 packet. Anything but a whole advert gives `None`.
    pub fn parse(packet: &[u8]) -> Option<Self> {
        let datagram = Datagram::parse(packet).filter(|it| !it.is_fragment)?;
        let payload = datagram.payload.get(..datagram.length)?;
        let is_ipv4 = datagram.source.is_ipv4();
        let message = match (datagram.protocol, payload) {
            (VRRP, _) => payload,
            (AH, [VRRP, words, ..]) if is_ipv4 => payload.get((usize::from(*words) + 2) * 4..)?,
            _ => return None,
        };
        let advert = match is_ipv4 {
            true => Advert::parse::<4>(message)?,
            false => Advert::parse::<16>(message)?,
        };
        let covered = &message[..VRRP_HEADER + advert.addresses.len() * 4];
        let length = (covered.len() as u16).to_be_bytes();
        let with_addresses = [&packet[12..20], &[0, VRRP], &length, covered].concat();
        let lacks_addresses = checksum(covered) == 0 && checksum(&with_addresses) != 0;
        Some(Self {
            has_v2_checksum: is_ipv4 && advert.version == 3 && lacks_addresses,
            source: datagram.source,
            destination: datagram.destination,
            ttl: datagram.ttl,
            advert,
        })
    }
}

impl Advert {
    /// Reads a VRRP message whose addresses have `WIDTH` bytes each.
    pub(super) fn parse<const WIDTH: usize>(message: &[u8]) -> Option<Self>
    where
        IpAddr: From<[u8; WIDTH]>,
    {
        let [kind, router_id, priority, count, high, low, _, _] = field(message, 0)?;
        if kind & 0x0f != TYPE_ADVERT {
            return None;
        }
        let end = VRRP_HEADER + usize::from(count) * WIDTH;
        let (addresses, _) = message.get(VRRP_HEADER..end)?.as_chunks::<WIDTH>();
        let version = kind >> 4;
        let (interval, authentication) = match version {
            2 => {
                let authentication = match high {
                    0 => Authentication::None,
                    1 => Authentication::Password(Password::new(&field::<8>(message, end)?)),
                    2 => Authentication::Ah,
                    other => Authentication::Other(other),
                };
                (Duration::from_secs(low.into()), authentication)
            }
            3 => {
                let hundredths = u64::from(u16::from_be_bytes([high & 0x0f, low]));
                (Duration::from_millis(hundredths * 10), Authentication::None)
            }
            _ => return None,
        };
        // VRRP 2 ends with room for a password.
        let trailer = message.get(if version == 2 { end + 8 } else { end }..);
        Some(Self {
            hmac_key: match trailer {
                Some(trailer @ [HMAC_SHA256, key, ..]) if trailer.len() == HMAC_TRAILER => {
                    Some(*key)
                }
                _ => None,
            },
            version,
            router_id,
            priority,
            interval,
            addresses: addresses.iter().copied().map(IpAddr::from).collect(),
            authentication,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    // Captured from keepalived 2.2.7.
    const PASS: &[u8] = include_bytes!("../../tests/fuzz/inputs/packet/v2-pass");
    const WITH_AH: &[u8] = include_bytes!("../../tests/fuzz/inputs/packet/v2-ah");
    const UNICAST: &[u8] = include_bytes!("../../tests/fuzz/inputs/packet/v3-unicast");
    const IPV6: &[u8] = include_bytes!("../../tests/fuzz/inputs/packet/v3-ipv6");

    fn ip(text: &str) -> IpAddr {
        text.parse().unwrap()
    }

    #[test]
    fn version_2_carries_a_password_that_is_never_shown() {
        let packet = Packet::parse(PASS).unwrap();
        let expected = Packet {
            source: ip("192.0.2.11"),
            destination: ip("224.0.0.18"),
            ttl: 255,
            has_v2_checksum: false,
            advert: Advert {
                version: 2,
                router_id: 51,
                priority: 101,
                interval: Duration::from_secs(1),
                addresses: vec![ip("192.0.2.100"), ip("192.0.2.101")],
                authentication: Authentication::Password(Password::new(b"longpassword")),
                hmac_key: None,
            },
        };
        assert_eq!(packet, expected);
        assert!(format!("{packet:?}").contains("authentication: Password(Password),"));
    }

    #[test]
    fn the_authentication_header_is_skipped() {
        let advert = Packet::parse(WITH_AH).unwrap().advert;
        assert_eq!(advert.authentication, Authentication::Ah);
        assert_eq!(advert.router_id, 52);
        assert_eq!(advert.addresses, [ip("192.0.2.102")]);
    }

    #[test]
    fn version_3_counts_hundredths_of_a_second() {
        let packet = Packet::parse(UNICAST).unwrap();
        assert_eq!(packet.destination, ip("192.0.2.12"));
        assert_eq!(packet.advert.version, 3);
        assert_eq!(packet.advert.interval, Duration::from_millis(250));
    }

    #[test]
    fn the_kind_of_checksum_and_a_signature_are_told() {
        let plain = Packet::parse(UNICAST).unwrap();
        assert!(!plain.has_v2_checksum && plain.advert.hmac_key.is_none());

        let mut bytes = UNICAST.to_vec();
        bytes[26..28].fill(0);
        let sum = checksum(&bytes[20..]);
        bytes[26..28].copy_from_slice(&sum.to_be_bytes());
        bytes.extend([HMAC_SHA256, 7].iter().chain(&[0xaa; HMAC_TRAILER - 2]));
        bytes[3] += HMAC_TRAILER as u8;
        let signed = Packet::parse(&bytes).unwrap();
        assert!(signed.has_v2_checksum);
        assert_eq!(signed.advert.hmac_key, Some(7));
    }

    #[test]
    fn ipv6_adverts_carry_ipv6_addresses() {
        let packet = Packet::parse(IPV6).unwrap();
        assert_eq!(packet.destination, ip("ff02::12"));
        assert_eq!(packet.advert.addresses, [ip("2001:db8::100")]);
    }

    #[test]
    fn a_packet_that_is_cut_short_is_no_advert() {
        for packet in [PASS, WITH_AH, UNICAST, IPV6] {
            for length in 0..packet.len() {
                assert_eq!(Packet::parse(&packet[..length]), None, "{length} bytes");
            }
        }
    }

    #[test]
    fn padding_after_the_packet_is_ignored() {
        let padded = [UNICAST, &[0xff; 14]].concat();
        assert_eq!(Packet::parse(&padded), Packet::parse(UNICAST));
    }

    #[test]
    fn fragments_and_other_versions_types_and_counts_are_refused() {
        for (offset, byte) in [(0, 0x44), (6, 0x20), (20, 0x41), (20, 0x22), (23, 200)] {
            let mut packet = PASS.to_vec();
            packet[offset] = byte;
            assert_eq!(Packet::parse(&packet), None, "{byte:#x} at {offset}");
        }
    }
}
