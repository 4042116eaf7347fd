//! Faults of the node itself, which only root can set up: routes, firewall, resolver, mounts.

use std::net::TcpListener;

use apicheck::reason::Reason;
use apicheck_lab::Node;

use super::{as_nobody, assert_comes_to_fail, assert_fails, check, hasty_check, verdict};

/// On the node's own network, where nothing has it.
const VACANT: [&str; 3] = ["--insecure", "--url", "https://192.0.2.50:6443"];

#[test]
fn a_dropped_syn_is_a_connect_timeout() {
    let node = Node::new();
    let _listener = node.in_network(|| TcpListener::bind("127.0.0.1:6443").unwrap());
    node.drop_packets_to(6443);
    let evidence = ["127.0.0.1:6443", "phase=connect"];
    let command = hasty_check(&["--insecure"]);
    assert_comes_to_fail(&node, command, Reason::ConnectTimeout, &evidence);
}

#[test]
fn an_address_with_no_route_is_unreachable() {
    let node = Node::new();
    node.sh("ip route add unreachable 192.0.2.50");
    assert_fails(
        &node,
        check(&VACANT),
        Reason::Unreachable,
        &["192.0.2.50:6443"],
    );

    // With no route at all, the kernel gives another error.
    node.sh("ip route del unreachable 192.0.2.50; ip address flush dev eth0");
    assert_fails(
        &node,
        check(&VACANT),
        Reason::Unreachable,
        &["192.0.2.50:6443"],
    );
}

#[test]
fn a_prohibited_route_is_connect_denied() {
    let node = Node::new();
    node.sh("ip route add prohibit 192.0.2.50");
    assert_fails(
        &node,
        check(&VACANT),
        Reason::ConnectDenied,
        &["192.0.2.50:6443"],
    );
}

#[test]
fn refused_names_the_address_that_does_listen() {
    let node = Node::new();
    let _listener = node.in_network(|| TcpListener::bind("192.0.2.11:6443").unwrap());
    let evidence = ["127.0.0.1:6443", "--url https://192.0.2.11:6443"];
    let command = as_nobody(check(&["--insecure"]));
    assert_fails(&node, command, Reason::Refused, &evidence);
}

#[test]
fn a_name_that_does_not_resolve_is_dns() {
    let node = Node::new();
    let command = check(&["--insecure", "--url", "https://api.example:6443"]);
    assert_fails(&node, command, Reason::Dns, &["cannot resolve api.example"]);
}

#[test]
fn a_resolver_that_never_answers_cannot_hold_the_check() {
    let node = Node::new();
    let _resolver = node.stall_resolver();
    let command = hasty_check(&["--insecure", "--url", "https://api.example:6443"]);
    assert_comes_to_fail(&node, command, Reason::Dns, &["api.example"]);
}

#[test]
fn a_hung_mount_cannot_hold_the_check() {
    let node = Node::new();
    let _mount = node.hang_mount("/run/hung");
    let command = hasty_check(&["--ca", "/run/hung/ca.crt"]);
    assert_comes_to_fail(&node, command, Reason::Deadline, &["/run/hung/ca.crt"]);

    // Records are written after the verdict, and can neither change it nor lose its line.
    for option in ["--log-file", "--state-file", "--metrics-file"] {
        let mut command = hasty_check(&["--insecure", option, "/run/hung/record"]);
        node.clear_syslog();
        node.wait_for(option, || {
            node.run(&mut command).code == Reason::Refused as i32
        });
        node.wait_for_syslog(&verdict(Reason::Refused));
    }
}
