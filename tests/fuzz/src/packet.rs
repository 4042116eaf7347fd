//! Packets from the network.

use std::hint::black_box;
use std::time::Duration;

use apicheck::network::advert::Packet;
use apicheck::network::neighbour::Claim;

/// An advert, an ARP packet or a neighbour advertisement. It cannot say more than it holds.
pub fn packet(input: &[u8]) {
    black_box(Claim::parse_arp(input));
    black_box(Claim::parse_ipv6(input, [2; 6]));
    let Some(packet) = Packet::parse(input) else {
        return;
    };
    let advert = &packet.advert;
    assert!(matches!(advert.version, 2 | 3), "{packet:?}");
    assert!(advert.interval <= Duration::from_secs(255), "{packet:?}");
    assert!(advert.addresses.len() * 4 < input.len(), "{packet:?}");
    let padded = [input, &[0xff; 32]].concat();
    assert_eq!(Packet::parse(&padded).as_ref(), Some(&packet));
}
