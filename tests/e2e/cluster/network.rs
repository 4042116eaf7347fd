//! Faults of the node itself, which only root can set up: routes, firewall, resolver, mounts.

use std::net::TcpListener;

use apicheck_lab::{Network, Node};

use super::{
    as_nobody, assert_comes_to_fail, assert_fails, assert_reported, check, hasty_check, verdict,
};

/// On the node's own network, where nothing has it.
const VACANT: [&str; 3] = ["--insecure", "--url", "https://192.0.2.50:6443"];

#[test]
fn a_dropped_syn_is_a_connect_timeout() {
    let node = Node::new();
    let _listener = node.in_network(|| TcpListener::bind("127.0.0.1:6443").unwrap());
    node.drop_packets_to(6443);
    let evidence = ["127.0.0.1:6443", "phase=connect"];
    let command = hasty_check(&["--insecure"]);
    assert_comes_to_fail(&node, command, "connect-timeout", &evidence);
}

#[test]
fn an_address_with_no_route_is_unreachable() {
    let node = Node::new();
    node.sh("ip route add unreachable 192.0.2.50");
    assert_fails(&node, check(&VACANT), "unreachable", &["192.0.2.50:6443"]);

    // With no route at all, the kernel gives another error.
    node.sh("ip route del unreachable 192.0.2.50; ip address flush dev eth0");
    assert_fails(&node, check(&VACANT), "unreachable", &["192.0.2.50:6443"]);
}

#[test]
fn a_prohibited_route_is_connect_denied() {
    let node = Node::new();
    node.sh("ip route add prohibit 192.0.2.50");
    assert_fails(
        &node,
        check(&VACANT),
        "connect-denied",
        &["192.0.2.50:6443"],
    );
}

#[test]
fn refused_names_the_address_that_does_listen() {
    let node = Node::new();
    let _listener = node.in_network(|| TcpListener::bind("192.0.2.11:6443").unwrap());
    let evidence = ["127.0.0.1:6443", "--url https://192.0.2.11:6443"];
    let command = as_nobody(check(&["--insecure"]));
    assert_fails(&node, command, "refused", &evidence);
}

#[test]
fn a_refusal_by_another_host_says_nothing_of_this_nodes_listeners() {
    let network = Network::new();
    let (node, other) = (network.node(1), network.node(2));
    node.sh("echo 1 >/proc/sys/net/ipv4/ip_nonlocal_bind");
    let _listener = node.in_network(|| TcpListener::bind("[::]:6443").unwrap());
    let url = format!("https://{}:6443", other.address());
    let output = node.run(&mut check(&["--insecure", "--url", &url]));
    assert_reported(&node, &output, "refused", &["refused the connection\""]);
    assert!(!output.stderr.contains("listens on"), "{output}");
}

#[test]
fn a_rejected_address_of_this_node_points_at_the_firewall() {
    let node = Node::new();
    let _listener = node.in_network(|| TcpListener::bind("[::]:6443").unwrap());
    node.sh("ip address add 192.0.2.12/24 dev eth0; nft 'add table inet t; add chain inet t c \
             { type filter hook input priority 0; }; add rule inet t c tcp dport 6443 reject with tcp reset'");
    for url in ["https://192.0.2.11:6443", "https://192.0.2.12:6443"] {
        let evidence = ["though port 6443 listens on ::", "a firewall rule"];
        assert_fails(
            &node,
            as_nobody(check(&["--insecure", "--url", url])),
            "refused",
            &evidence,
        );
    }
}

#[test]
fn a_socket_for_ipv6_alone_is_told_from_a_firewall() {
    let node = Node::new();
    node.sh("echo 1 >/proc/sys/net/ipv6/bindv6only");
    let _listener = node.in_network(|| TcpListener::bind("[::]:6443").unwrap());
    let evidence = ["nothing listens on 127.0.0.1:6443", "does not accept IPv4"];
    assert_fails(&node, check(&["--insecure"]), "refused", &evidence);
}

#[test]
fn a_node_without_a_free_port_is_blamed_itself() {
    let node = Node::new();
    let _listener = node.in_network(|| TcpListener::bind("127.0.0.1:6443").unwrap());
    node.sh("cd /proc/sys/net/ipv4; echo 40000 40001 >ip_local_port_range; echo 40000-40001 >ip_local_reserved_ports");
    assert_fails(
        &node,
        check(&["--insecure"]),
        "unreachable",
        &["this node has no free port"],
    );
}

#[test]
fn a_name_that_does_not_resolve_is_dns() {
    let node = Node::new();
    let command = check(&["--insecure", "--url", "https://api.example:6443"]);
    assert_fails(&node, command, "dns", &["cannot resolve api.example"]);
}

#[test]
fn a_resolver_that_never_answers_cannot_hold_the_check() {
    let node = Node::new();
    let _resolver = node.stall_resolver();
    let command = hasty_check(&["--insecure", "--url", "https://api.example:6443"]);
    assert_comes_to_fail(&node, command, "dns", &["api.example"]);
}

#[test]
fn a_hung_mount_cannot_hold_the_check() {
    let node = Node::new();
    let _mount = node.hang_mount("/run/hung");
    let command = hasty_check(&["--ca", "/run/hung/ca.crt"]);
    assert_comes_to_fail(&node, command, "deadline", &["/run/hung/ca.crt"]);

    // Records are written after the verdict, and can neither change it nor lose its line.
    for option in ["--log-file", "--state-file", "--metrics-file"] {
        let mut command = hasty_check(&["--insecure", option, "/run/hung/record"]);
        node.clear_syslog();
        node.wait_for(option, || {
            node.run(&mut command).code == super::exit_code("refused")
        });
        node.wait_for_syslog(&verdict("refused"));
    }
}
