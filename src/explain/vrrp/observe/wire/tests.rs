//! Moments that real daemons cannot be asked to repeat, played back a tick at a time.

use std::net::IpAddr;
use std::time::Duration;

use super::WireFacts;
use super::evidence::Evidence;
use super::group::HeardGroup;
use crate::explain::facts::Facts;
use crate::network::Mac;
use crate::network::advert::{Advert, Authentication, Packet};
use crate::network::interfaces::Interfaces;
use crate::network::listener::Event;
use crate::network::neighbour::Claim;

pub(crate) const CONFIG: &str = "vrrp_instance api {\ninterface eth0\nvirtual_router_id 51\n\
    virtual_ipaddress {\n192.0.2.100\n}\n}\n";
const LINK: u32 = 2;
const OWN: u8 = 11;
const VIP: u8 = 100;

pub(crate) fn ip(host: u8) -> IpAddr {
    [192, 0, 2, host].into()
}

pub(crate) fn packet(from: u8, seconds: u64) -> Packet {
    Packet {
        source: ip(from),
        destination: [224, 0, 0, 18].into(),
        ttl: 255,
        has_v2_checksum: false,
        advert: Advert {
            version: 2,
            router_id: 51,
            priority: 100,
            interval: Duration::from_secs(seconds),
            addresses: vec![ip(VIP)],
            authentication: Authentication::None,
            hmac_key: None,
        },
    }
}

pub(crate) fn sent() -> Event {
    Event::Sent(LINK, packet(OWN, 1))
}

fn arrived(from: u8, seconds: u64) -> Event {
    let [arrived, _] = heard(packet(from, seconds));
    arrived
}

/// An advert that arrives, and then passes the input filter.
pub(crate) fn heard(packet: Packet) -> [Event; 2] {
    let (source, router_id) = (packet.source, packet.advert.router_id);
    let host = (0..=u8::MAX).find(|host| ip(*host) == source);
    let arrived = Event::Arrived(LINK, host.map(|host| Mac([host; 6])), packet);
    [arrived, Event::Delivered { source, router_id }]
}

pub(crate) fn claimed(mac: Mac, host: u8) -> Event {
    let claim = Claim {
        ip: ip(host),
        mac,
        is_announcement: false,
    };
    Event::Claimed(LINK, claim)
}

fn play(events: impl Fn(u64) -> Vec<Event>) -> Vec<HeardGroup> {
    play_to(&Facts::with_config(CONFIG), &[OWN, VIP], events).groups
}

/// A node with a config and these addresses, which has heard these events every second.
pub(crate) fn node_that_hears(config: &str, addresses: &[u8], events: &[Event]) -> Facts {
    let mut facts = Facts::with_config(config);
    let every_second = |tick| match tick % 10 {
        0 => events.to_vec(),
        _ => Vec::new(),
    };
    let mut wire = play_to(&facts, addresses, every_second);
    wire.groups.drain(..wire.groups.len() - 1);
    facts.node.network.interfaces = Some(wire.interfaces.clone());
    facts.vrrp.wire = wire;
    facts
}

/// Gives the first instance's group after each tenth of a second, for eight seconds.
fn play_to(facts: &Facts, addresses: &[u8], events: impl Fn(u64) -> Vec<Event>) -> WireFacts {
    let ips = Vec::from_iter(addresses.iter().map(|host| ip(*host).to_string()));
    let mut evidence = Evidence {
        instances: facts.instances().to_vec(),
        interfaces: Interfaces::of(&[("eth0", &ips.join(" "))]),
        ..Evidence::default()
    };
    evidence.interfaces.links[0].mac = Some(Mac([OWN; 6]));
    let mut groups = Vec::new();
    for tick in 0..80 {
        evidence.now = Duration::from_millis(tick * 100);
        for event in events(tick) {
            evidence.recording.add(event, evidence.now);
        }
        let mut group = HeardGroup::of(&evidence.instances[0], &evidence).unwrap();
        if let Some(earlier) = groups.last() {
            group.follow(earlier);
        }
        groups.push(group);
    }
    WireFacts {
        groups,
        recording: evidence.recording,
        interfaces: evidence.interfaces,
        ..WireFacts::default()
    }
}

fn shows_a_fault(group: &HeardGroup) -> bool {
    group.has_lasted() && !group.is_healthy()
}

#[test]
fn a_rival_that_yields_never_shows_as_a_fault() {
    let groups = play(|tick| match tick {
        3 => vec![arrived(12, 1), claimed(Mac([12; 6]), VIP)],
        _ if tick % 10 == 0 => vec![sent()],
        _ => Vec::new(),
    });
    assert!(!groups.iter().any(shows_a_fault));
    assert!(groups[79].is_healthy());
}

#[test]
fn a_failover_with_fast_adverts_never_shows_as_a_fault() {
    let config = CONFIG.replace("interface", "version 3\nadvert_int 0.3\ninterface");
    let master = |from| {
        let mut packet = packet(from, 0);
        (packet.advert.version, packet.advert.interval) = (3, Duration::from_millis(300));
        [heard(packet).to_vec(), vec![claimed(Mac([from; 6]), VIP)]].concat()
    };
    // The next master speaks at once, in time, or late on a busy machine.
    for takeover in [21, 32, 45] {
        let wire = play_to(&Facts::with_config(&config), &[OWN], |tick| match tick {
            _ if tick % 3 != 0 => Vec::new(),
            ..=21 => master(12),
            _ if tick >= takeover => master(13),
            _ => Vec::new(),
        });
        assert!(!wire.groups.iter().any(shows_a_fault), "{takeover}");
        assert!(wire.groups[79].is_healthy());
    }
}

#[test]
fn a_rival_that_stays_shows_even_if_its_adverts_are_late() {
    let groups = play(|tick| match tick {
        3 | 22 | 41 | 60 | 79 => vec![arrived(12, 1)],
        _ if tick % 10 == 0 => vec![sent()],
        _ => Vec::new(),
    });
    assert!(groups[25..].iter().all(shows_a_fault));
    assert!(groups[60].has_outlasted_an_election());
}

#[test]
fn two_holders_show_even_if_each_falls_silent_by_turns() {
    let groups = play(|tick| {
        let mut events = vec![claimed(Mac([12; 6]), VIP)];
        match tick {
            0 | 10 | 70 => events.push(sent()),
            20 | 60 => events.push(arrived(12, 1)),
            _ => {}
        }
        events
    });
    assert!(groups[25..].iter().all(shows_a_fault));
}

#[test]
fn a_rival_that_disagrees_counts_for_as_long_as_it_answers() {
    let groups = play(|tick| match tick {
        3 => vec![arrived(12, 0)],
        _ if tick % 10 == 0 => vec![sent()],
        ..60 => vec![claimed(Mac([12; 6]), VIP)],
        _ => Vec::new(),
    });
    assert!(groups[59].has_outlasted_an_election());
    assert_eq!(groups[59].masters.len(), 1);
    assert!(groups[79].is_healthy());
}

#[test]
fn another_own_interface_and_a_proxy_are_no_holders() {
    let claims = [(OWN, VIP), (1, VIP), (1, OWN)].map(|(mac, ip)| claimed(Mac([mac; 6]), ip));
    let groups = play(|_| [&[sent()][..], &claims].concat());
    assert!(groups.iter().all(HeardGroup::is_healthy));
}

#[test]
fn a_host_that_answers_on_two_interfaces_is_one_holder() {
    let answers = |mac| [claimed(Mac([mac; 6]), VIP), claimed(Mac([mac; 6]), 12)];
    let groups = play(|_| [answers(12), answers(13)].concat());
    let [holder] = groups[0].vips[0].others.as_slice() else {
        panic!("{:?}", groups[0].vips);
    };
    assert_eq!(holder.address, Some(ip(12)));
}
