//! Does keepalived exit over a config? The daemon, `keepalived -t` and our rules must agree.

use std::process::Command;

use apicheck_lab::{APICHECK, KEEPALIVED_CONF, Node};
use apicheck_support::Report;

use super::harness::*;

const BASE: &str = "interface eth0\nvirtual_router_id 51\n";
const VIP: &str = "virtual_ipaddress {\n192.0.2.100/24\n}\n";
const OTHER_VIP: &str = "virtual_ipaddress {\n192.0.2.101/24\n}\n";
const PEER: &str = "unicast_peer {\n192.0.2.12\n}\n";
const STRICT: &str = "strict_mode\n";

struct Case {
    name: &'static str,
    /// The lines of each instance.
    instances: &'static [&'static [&'static str]],
    /// Whether 2.2.7 exits.
    exits: bool,
}

const fn case(
    name: &'static str,
    exits: bool,
    instances: &'static [&'static [&'static str]],
) -> Case {
    Case {
        name,
        instances,
        exits,
    }
}

const CASES: &[Case] = &[
    case("a plain instance", false, &[&[BASE, VIP]]),
    case(
        "router id 300",
        true,
        &[&["interface eth0\nvirtual_router_id 300\n", VIP]],
    ),
    case(
        "a bad router id after a good one",
        false,
        &[&[BASE, "virtual_router_id 0\n", VIP]],
    ),
    case("no router id", true, &[&["interface eth0\n", VIP]]),
    case("no interface", true, &[&["virtual_router_id 51\n", VIP]]),
    case(
        "unicast with no interface",
        true,
        &[&[
            "virtual_router_id 51\nunicast_src_ip 192.0.2.11\n",
            PEER,
            VIP,
        ]],
    ),
    case(
        "the loopback interface",
        true,
        &[&["interface lo\nvirtual_router_id 51\n", VIP]],
    ),
    case("no address in version 2", false, &[&[BASE]]),
    case("no address in version 3", true, &[&[BASE, "version 3\n"]]),
    case(
        "no valid address in strict mode",
        true,
        &[&[BASE, STRICT, "virtual_ipaddress {\n192.0.2.300\n}\n"]],
    ),
    case(
        "one router id twice",
        true,
        &[&[BASE, VIP], &[BASE, OTHER_VIP]],
    ),
    case(
        "one router id in two families",
        false,
        &[&[BASE, VIP], &[BASE, "virtual_ipaddress {\nfe80::5\n}\n"]],
    ),
    case(
        "one router id by unicast and multicast",
        false,
        &[&[BASE, PEER, VIP], &[BASE, OTHER_VIP]],
    ),
    case(
        "one router id twice to one peer",
        true,
        &[&[BASE, PEER, VIP], &[BASE, PEER, OTHER_VIP]],
    ),
    case(
        "one router id to two peers",
        false,
        &[
            &[BASE, PEER, VIP],
            &[BASE, "unicast_peer {\n192.0.2.13\n}\n", OTHER_VIP],
        ],
    ),
    case(
        "unicast in strict mode",
        false,
        &[&[BASE, STRICT, PEER, VIP]],
    ),
    case(
        "a password that is too long",
        false,
        &[&[
            BASE,
            VIP,
            "authentication {\nauth_type PASS\nauth_pass longerthan8\n}\n",
        ]],
    ),
];

#[test]
fn keepalived_exits_as_predicted() {
    run_all(CASES, 4, |case| case.name, check);
}

fn config(instances: &[&[&str]]) -> String {
    let block = |(index, lines): (usize, &&[&str])| {
        format!("vrrp_instance V{index} {{\n{}}}\n", lines.concat())
    };
    instances.iter().enumerate().map(block).collect()
}

fn check(case: &Case) {
    let node = Node::new();
    prepare(&node);
    configure(&node, config(case.instances));
    let with_test = explain(&node, &[]);
    let version = with_test.json["keepalived"]["version"].as_str().unwrap();
    let by_rules = explain(
        &node,
        &[
            "--lint",
            "--config",
            KEEPALIVED_CONF,
            "--keepalived-version",
            version,
        ],
    );

    let exits = daemon_exits(&node);
    assert_eq!(says(&by_rules, "keepalived exits"), exits, "{by_rules}");
    assert_eq!(
        says(&with_test, "`keepalived -t` says"),
        exits && !version.starts_with("1."),
        "{with_test}"
    );
    if version == "2.2.7" {
        assert_eq!(exits, case.exits);
    }
}

fn says(report: &Report, words: &str) -> bool {
    let mut evidence = report.findings.iter().flat_map(|finding| &finding.evidence);
    evidence.any(|line| line.contains(words))
}

fn daemon_exits(node: &Node) -> bool {
    let mut keepalived = node.spawn(node.keepalived_command());
    let has_a_state = || {
        node.syslog()
            .iter()
            .any(|line| line.to_uppercase().contains("ENTERING "))
    };
    node.wait_for("keepalived to start an instance or exit", || {
        has_a_state() || keepalived.exit_code().is_some()
    });
    !has_a_state()
}

#[test]
fn what_only_keepalived_t_knows_is_reported_too() {
    let node = Node::new();
    prepare(&node);
    configure(
        &node,
        config(&[&[BASE, VIP, "virtual_routes {\n10.0.0.0/8 dev eth9\n}\n"]]),
    );
    let report = explain(&node, &["--config", KEEPALIVED_CONF]);
    report.assert_errors(&["config-rejected"]);
    report
        .find("config-rejected")
        .assert_evidence("interface eth9");
    assert!(daemon_exits(&node));
}

#[test]
fn keepalived_t_is_asked_inside_the_configs_network_namespace() {
    let node = Node::new();
    prepare(&node);
    node.sh(
        "ip netns add blue; ip -n blue link add inner type veth peer name outer
             ip -n blue address add 192.0.2.11/24 dev inner
             ip -n blue link set inner up; ip -n blue link set outer up",
    );
    let instance = config(&[&["interface inner\nvirtual_router_id 51\n", VIP]]);
    configure(&node, format!("net_namespace blue\n{instance}"));
    explain(&node, &["--config", KEEPALIVED_CONF]).assert_errors(&[]);
}

#[test]
fn a_candidate_may_come_through_a_pipe() {
    let node = Node::new();
    prepare(&node);
    configure(&node, config(&[&[BASE, VIP]]));
    let piped = format!(
        "sed s/51/300/ {KEEPALIVED_CONF} | {APICHECK} explain --listen 0 --config /dev/stdin"
    );
    node.run(Command::new("sh").args(["-c", &piped]))
        .says(&["error[config-rejected]"]);
}
