use std::io;

use super::*;
use crate::explain::facts::Facts;
use crate::explain::findings::{Finding, Findings};
use crate::explain::path::observe::hosts::HostProbe::*;
use crate::explain::path::observe::hosts::Progress::{Answered, Left};
use crate::explain::path::rules::vip_unreachable;
use crate::explain::standby::rules::standby_unready;
use crate::network::Mac;
use crate::network::arp::ArpSetting;
use crate::network::interfaces::{Interfaces, Neighbour, Route, Subnet};
use crate::network::trace::Culprit;

const GATEWAY: &str = "192.0.2.1";
const NEAR: &str = "192.0.2.19";
const FAR: &str = "198.51.100.19";
const ROUTERS_MAC: Mac = Mac([2, 0, 0, 0, 0, 1]);

fn ip(text: &str) -> IpAddr {
    text.parse().unwrap()
}

fn out(link: &str, next: &str, is_found: bool) -> Option<ReplyRoute> {
    Some(ReplyRoute::Out(NextHop {
        link: link.to_owned(),
        ip: ip(next),
        mac: None,
        is_found,
        table: None,
    }))
}

fn client(address: &str, failure: Option<Stuck>) -> Client {
    Client {
        ip: ip(address),
        link: 2,
        mac: Some(ROUTERS_MAC),
        is_served: failure.is_none(),
        gets_large: false,
        failure,
        is_unanswered: failure == Some(Stuck::Unanswered),
        tries: 0,
        route: out("eth0", GATEWAY, true),
        is_rejected: false,
    }
}

/// A node whose gateway and one neighbour answer every probe, after `change`.
fn node(change: impl FnOnce(&mut VipPath)) -> Facts {
    let mut facts = Facts::with_config(
        "vrrp_instance api {\ninterface eth0\nvirtual_ipaddress {\n192.0.2.100\n}\n}\n",
    );
    let host = |address| Host {
        route: out("eth0", address, true),
        progress: [Progress::Delivered; 7],
        ..Host::new(ip(address), address == GATEWAY)
    };
    facts.path.interfaces = Interfaces::of(&[("eth0", "192.0.2.11"), ("vrrp.51", "")]);
    let link = &facts.path.interfaces.links[0];
    let mut path = VipPath::new("api", "192.0.2.100:6443".parse().unwrap(), link);
    (path.is_held, path.is_for_api) = (true, true);
    path.hosts = vec![host(GATEWAY), host(NEAR)];
    change(&mut path);
    facts.path.interfaces.neighbours = vec![Neighbour {
        link: 2,
        ip: ip(GATEWAY),
        mac: ROUTERS_MAC,
        is_stale: false,
    }];
    facts.path.interfaces.routes = vec![Route {
        destination: Subnet {
            ip: ip("0.0.0.0"),
            prefix: 0,
        },
        link: Some(2),
        gateway: Some(ip(GATEWAY)),
        metric: 0,
    }];
    facts.path.vips = vec![path];
    facts
}

#[track_caller]
fn assert_found(wanted: &str, change: impl FnOnce(&mut VipPath)) -> String {
    let facts = node(change);
    let rules = [vip_unreachable::RULE, standby_unready::RULE];
    let found = rules.map(|rule| facts.judged_by(&rule)).concat();
    let line = |it: &Finding| format!("{}[{}]: {}", it.severity.name(), it.kind.id, it.message);
    assert_eq!(Vec::from_iter(found.iter().map(line)).join("\n"), wanted);
    format!("{found:?}")
}

/// Says how far these probes to these hosts got.
fn set(hosts: &mut [Host], probes: &[HostProbe], progress: Progress) {
    for host in hosts {
        for probe in probes {
            host.progress[*probe as usize] = progress;
        }
    }
}

const FROM_VIP: &[HostProbe] = &[Ping, Syn, PortSyn, SpareSyn];
const FIREWALL: &str = "[vip-unreachable]: this node's firewall stops port 6443";

#[test]
fn what_healthy_nodes_have_is_no_fault() {
    assert_found("", |path| path.clients = vec![client(FAR, None)]);
    assert_found("", |path| path.hosts[0].progress = [Left; 7]);
    assert_found("", |path| set(&mut path.hosts[..1], &[FullPing], Left));
    assert_found("", |path| path.hosts[1].route = Some(ReplyRoute::Discarded));
    assert_found("", |path| set(&mut path.hosts[..1], &[PortSyn], Answered));
    assert_found("", |path| {
        set(&mut path.hosts[..1], FROM_VIP, Left);
        path.clients = vec![client(FAR, None)];
    });
    assert_found("", |path| {
        path.clients = vec![client(FAR, Some(Stuck::Unanswered))];
        path.has_moved = true;
    });
}

#[test]
fn a_refused_client_is_an_outage_unless_its_like_get_through() {
    let refused = || client(FAR, Some(Stuck::Unanswered));
    assert_found(&format!("error{FIREWALL}"), |path| {
        path.clients = vec![refused(), client(NEAR, None)]
    });
    assert_found(&format!("note{FIREWALL}"), |path| {
        path.clients = vec![refused(), client("203.0.113.5", None)]
    });
    assert_found(&format!("error{FIREWALL}"), |path| {
        path.clients = vec![refused(), client("203.0.113.5", None)];
        path.clients[0].is_served = true;
    });
}

#[test]
fn a_gateway_whose_arp_is_not_answered_stands_for_the_routed_clients() {
    for (asker, served, severity) in [
        (GATEWAY, NEAR, "error"),
        (GATEWAY, FAR, "warning"),
        ("192.0.2.20", NEAR, "warning"),
        ("192.0.2.20", FAR, "error"),
    ] {
        let message = "this node does not answer ARP for the VIP";
        assert_found(&format!("{severity}[vip-unreachable]: {message}"), |path| {
            (path.arp_askers, path.clients) = (vec![ip(asker)], vec![client(served, None)]);
        });
    }
}

#[test]
fn replies_to_a_wrong_hardware_address_are_an_error_for_a_client_on_the_segment() {
    for (failing, served, mac, severity) in [
        (NEAR, "192.0.2.20", Mac([2; 6]), "error"),
        (NEAR, "192.0.2.20", ROUTERS_MAC, "warning"),
        (FAR, "203.0.113.5", Mac([2; 6]), "warning"),
    ] {
        let message = "replies from the VIP are lost on the way back";
        let found = assert_found(&format!("{severity}[vip-unreachable]: {message}"), |path| {
            path.clients = vec![
                client(failing, Some(Stuck::AnswerLost)),
                client(served, None),
            ];
            if let Some(ReplyRoute::Out(hop)) = &mut path.clients[0].route {
                hop.mac = Some(mac);
            }
        });
        assert_eq!(found.contains("wrong hardware"), severity == "error");
    }
}

#[test]
fn the_fix_for_a_rule_suits_its_firewall_and_admits_only_who_was_refused() {
    for (culprit, command) in [
        (
            Culprit::of("inet", "f", "in"),
            "nft insert rule inet f in position 7 ip saddr 198.51.100.19 ip daddr 192.0.2.100 tcp dport 6443 accept",
        ),
        (
            Culprit::of("ip", "filter", "INPUT"),
            "iptables -t filter -I INPUT -s 198.51.100.19 -d 192.0.2.100 -p tcp --dport 6443 -j ACCEPT",
        ),
        (
            Culprit::of("inet", "firewalld", "filter_INPUT"),
            "source address=198.51.100.19 destination address=192.0.2.100 port port=6443 protocol=tcp accept' --permanent",
        ),
    ] {
        let found = assert_found(&format!("error{FIREWALL}"), |path| {
            path.clients = vec![client(FAR, Some(Stuck::Refused)), client(NEAR, None)];
            path.trace = Some(Ok(Some(culprit)));
        });
        assert!(found.contains(command), "{found}");
    }
    let found = assert_found(&format!("error{FIREWALL}"), |path| {
        path.clients = vec![client(FAR, Some(Stuck::Refused))];
        path.trace = Some(Err(io::ErrorKind::Unsupported.into()));
    });
    assert!(found.contains("cannot be named"), "{found}");
}

#[test]
fn a_route_is_blamed_before_the_firewall_and_replies_go_back_to_the_sender() {
    for (route, message, command) in [
        (
            Some(ReplyRoute::Missing),
            "have no route",
            "ip route replace default via 192.0.2.1 dev eth0",
        ),
        (
            out("docker0", FAR, false),
            "end on docker0",
            "ip route replace 198.51.100.19 via 192.0.2.1 dev eth0",
        ),
    ] {
        let wanted = format!("error[vip-unreachable]: replies from the VIP {message}");
        let found = assert_found(&wanted, |path| {
            path.clients = vec![client(FAR, Some(Stuck::Unanswered))];
            path.clients[0].route = route;
        });
        assert!(found.contains(command), "{found}");
    }
}

#[test]
fn one_host_that_misses_the_vip_has_a_stale_entry_and_all_may_be_filtered() {
    let stale = "error[vip-unreachable]: a host has a stale ARP entry for the VIP";
    let found = assert_found(stale, |path| set(&mut path.hosts[..1], FROM_VIP, Left));
    assert!(found.contains("garp_master_refresh"), "{found}");
    let filtered = "error[vip-unreachable]: packets for the VIP do not reach this node";
    let found = assert_found(filtered, |path| set(&mut path.hosts, FROM_VIP, Left));
    assert!(!found.contains("Edit"), "{found}");
}

#[test]
fn a_backup_is_unready_for_what_would_stop_a_holder() {
    let on_backup = |wanted: &str, change: &dyn Fn(&mut VipPath)| {
        assert_found(wanted, |path| {
            path.is_held = false;
            change(path);
        })
    };
    on_backup(
        "error[standby-unready]: the network stops port 6443 of this node",
        &|path| set(&mut path.hosts, &[PortSyn], Left),
    );
    on_backup("error[standby-unready]: large packets are lost", &|path| {
        set(&mut path.hosts, &[FullPing], Left)
    });
    on_backup(
        "error[standby-unready]: this node's firewall stops port 6443",
        &|path| set(&mut path.hosts, &[PortSyn], Answered),
    );
    on_backup(
        "error[standby-unready]: ARP is switched off on eth0",
        &|path| path.arp_setting = Some(ArpSetting::Off("eth0".to_owned())),
    );
    on_backup(
        "warning[standby-unready]: this node's gateway does not answer",
        &|path| path.hosts[0].route = out("eth0", GATEWAY, false),
    );
    on_backup(
        "error[vip-unreachable]: a stale ARP entry sends clients to this backup",
        &|path| path.clients = vec![client(FAR, Some(Stuck::Unanswered))],
    );
}

#[test]
fn one_neighbour_that_misses_the_vip_may_have_a_firewall_of_its_own() {
    let stale = "warning[vip-unreachable]: a host has a stale ARP entry for the VIP";
    let found = assert_found(stale, |path| set(&mut path.hosts[1..], FROM_VIP, Left));
    assert!(found.contains("own firewall"), "{found}");
}

#[test]
fn the_port_is_opened_to_all_only_by_choice_and_in_the_zone_where_packets_arrive() {
    let found = assert_found(&format!("error{FIREWALL}"), |path| {
        path.clients = vec![client(FAR, Some(Stuck::Refused))];
        path.clients[0].link = 3;
        path.trace = Some(Ok(Some(Culprit::of("inet", "firewalld", "filter_INPUT"))));
    });
    let (first, second) = found.split_once("Or(\"if every host may").unwrap();
    assert_eq!(first.matches("--add-rich-rule").count(), 2, "{first}");
    assert_eq!(first.matches("source address=").count(), 2, "{first}");
    assert!(second.contains("ipv4 destination address="), "{second}");
    assert!(first.contains("interface=vrrp.51 "), "{first}");
}

#[test]
fn a_redirect_and_a_drop_are_both_named_and_get_no_command() {
    let found = assert_found(&format!("error{FIREWALL}"), |path| {
        path.clients = vec![client(FAR, Some(Stuck::Unanswered))];
        let mut redirect = Culprit::of("ip", "nat", "DOCKER");
        redirect.redirects = true;
        let mut dropping = Culprit::of("ip", "filter", "FORWARD");
        dropping.redirected_by = Some(Box::new(redirect));
        path.trace = Some(Ok(Some(dropping)));
    });
    assert!(found.contains("nat` redirects"), "{found}");
    assert!(found.contains("filter` drops"), "{found}");
    assert!(!found.contains("Run("), "{found}");
}

#[test]
fn one_unanswered_syn_is_a_doubt_unless_somebody_is_served() {
    let waiting = Client {
        failure: None,
        ..client(FAR, Some(Stuck::Unanswered))
    };
    let has_doubt = |clients| {
        let mut findings = Findings::default();
        (vip_unreachable::RULE.judge)(&node(|path| path.clients = clients), &mut findings);
        findings.finish().doubt.is_some()
    };
    assert!(has_doubt(vec![waiting.clone()]));
    assert!(!has_doubt(vec![waiting, client(NEAR, None)]));
}

#[test]
fn after_missed_packets_only_what_the_routes_confirm_is_a_failure() {
    let failing = |address| client(address, Some(Stuck::Unanswered));
    let wanted = "error[vip-unreachable]: replies from the VIP have no route";
    assert_found(wanted, |path| {
        path.clients = vec![failing(FAR), failing("203.0.113.5"), client(NEAR, None)];
        path.clients[0].route = Some(ReplyRoute::Missing);
        path.forget_unconfirmed();
    });
}
