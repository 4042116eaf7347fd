//! Moments that real daemons cannot be asked to repeat, played back a tick at a time.

use std::net::IpAddr;
use std::time::Duration;

use super::evidence::Evidence;
use super::group::HeardGroup;
use super::questions::Questions;
use crate::keepalived::config::{Config, Dialect};
use crate::keepalived::version::Version;
use crate::network::Mac;
use crate::network::advert::{Advert, Authentication, Packet};
use crate::network::interfaces::{Address, Interfaces, Link, LinkState, Subnet};
use crate::network::listener::Event;
use crate::network::neighbour::Claim;
use crate::network::recording::Recording;

const CONFIG: &str = "vrrp_instance api {\ninterface eth0\nvirtual_router_id 51\n\
    virtual_ipaddress {\n192.0.2.100\n}\n}\n";
const LINK: u32 = 2;
const OWN: u8 = 11;
const VIP: u8 = 100;

fn ip(host: u8) -> IpAddr {
    [192, 0, 2, host].into()
}

fn packet(from: u8, seconds: u64) -> Packet {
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

fn sent() -> Event {
    let packet = packet(OWN, 1);
    Event::Sent { link: LINK, packet }
}

fn arrived(from: u8, seconds: u64) -> Event {
    Event::Arrived {
        link: LINK,
        mac: Some(Mac([from; 6])),
        packet: packet(from, seconds),
    }
}

fn claimed(mac: Mac, host: u8) -> Event {
    let claim = Claim {
        ip: ip(host),
        mac,
        is_announcement: false,
        seeks: None,
    };
    Event::Claimed { link: LINK, claim }
}

/// The holder's group after each tenth of a second, for eight seconds.
fn play(events: impl Fn(u64) -> Vec<Event>) -> Vec<HeardGroup> {
    let dialect = Dialect {
        version: Version::NEWEST,
        config_id: None,
    };
    let instances = Config::parse(CONFIG.as_bytes(), &dialect)
        .unwrap()
        .instances;
    let address = |host| Address {
        link: LINK,
        subnet: Subnet {
            ip: ip(host),
            prefix: 24,
        },
        is_tentative: false,
    };
    let interfaces = Interfaces {
        links: vec![Link {
            index: LINK,
            name: "eth0".to_owned(),
            state: LinkState::Up,
            mac: Some(Mac([OWN; 6])),
            kind: None,
            master: None,
            parent: None,
            is_loopback: false,
            has_multicast: true,
            has_arp: true,
        }],
        addresses: vec![address(OWN), address(VIP)],
        ..Interfaces::default()
    };
    let (mut recording, mut groups) = (Recording::default(), Vec::new());
    for tick in 0..80 {
        let now = Duration::from_millis(tick * 100);
        for event in events(tick) {
            recording.add(event, now);
        }
        let evidence = Evidence {
            instances: &instances,
            known_peers: &[],
            interfaces: &interfaces,
            recording: &recording,
            questions: &Questions::default(),
            elections_begin: Duration::ZERO,
            now,
        };
        let mut group = HeardGroup::of(&instances[0], &evidence).unwrap();
        if let Some(earlier) = groups.last() {
            group.follow(earlier);
        }
        groups.push(group);
    }
    groups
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
fn our_other_interface_and_a_proxy_are_no_holders() {
    let groups = play(|_| {
        let proxy = Mac([1; 6]);
        vec![
            sent(),
            claimed(Mac([OWN; 6]), VIP),
            claimed(proxy, VIP),
            claimed(proxy, OWN),
        ]
    });
    assert!(groups.iter().all(HeardGroup::is_healthy));
}

#[test]
fn a_host_that_answers_on_two_interfaces_is_one_holder() {
    let groups = play(|_| {
        let macs = [Mac([12; 6]), Mac([13; 6])];
        macs.iter()
            .flat_map(|mac| [claimed(*mac, VIP), claimed(*mac, 12)])
            .collect()
    });
    let [holder] = groups[0].vips[0].others.as_slice() else {
        panic!("{:?}", groups[0].vips);
    };
    assert_eq!(holder.address, Some(ip(12)));
}
