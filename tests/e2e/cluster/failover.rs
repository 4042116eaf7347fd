//! Three nodes run the shipped configs: the VIP moves, comes back, and the log says why.

use apicheck_lab::{CA, Daemon, Network, Node, VIP, shipped, vip_holders, wait_for_vip};
use apicheck_support::Severity;

use super::{assert_passes, check, verdict};

/// A control-plane node. Each has an etcd to itself, so that a fault stays on one node.
pub(super) struct Member {
    pub(super) node: Node,
    etcd: Daemon,
    pub(super) apiserver: Daemon,
}

impl Member {
    pub(super) fn start(network: &Network, number: u8) -> Self {
        let node = network.node(number);
        Self {
            etcd: node.etcd(&[]),
            apiserver: node.apiserver(&["--shutdown-delay-duration=10m"]),
            node,
        }
    }
}

#[test]
fn the_direct_config_follows_the_local_apiserver() {
    let network = Network::new();
    let mut members = [1, 2, 3].map(|number| Member::start(&network, number));
    let [first, second, third] = &members.each_ref().map(|member| member.node.clone());
    let nodes = [first, second, third];
    let _keepaliveds = nodes.map(|node| node.keepalived(&node.adopt_shipped_config("direct")));
    wait_for_vip(first, &nodes);
    assert_explain_is_content(first);

    let moves_because = |reason: &str| {
        first.wait_for_syslog(&verdict(reason));
        first.wait_for_syslog(&format!("now returning {}", super::exit_code(reason)));
        wait_for_vip(second, &nodes);
        assert_serves_through_vip(third, 6443);
    };
    let comes_back = || {
        first.wait_for_syslog("RECOVERED");
        wait_for_vip(first, &nodes);
        first.clear_syslog();
    };

    members[0].etcd.freeze();
    moves_because("etcd-unavailable");
    members[0].etcd.thaw();
    comes_back();

    members[0].apiserver.freeze();
    moves_because("tls-timeout");
    members[0].apiserver.thaw();
    comes_back();

    members[0].apiserver.drain();
    moves_because("shutting-down");
    members[0].apiserver.restart();
    comes_back();

    members[0].apiserver.kill();
    moves_because("refused");
    members[1].apiserver.kill();
    wait_for_vip(third, &nodes);

    // When all three fail, the VIP still has a holder.
    members[2].apiserver.kill();
    wait_for_vip(first, &nodes);
    members[1].apiserver.restart();
    wait_for_vip(second, &nodes);
}

#[test]
fn the_haproxy_config_follows_the_local_balancer() {
    let network = Network::new();
    let mut members = [1, 2].map(|number| Member::start(&network, number));
    let [first, second] = &members.each_ref().map(|member| member.node.clone());
    let third = &network.node(3);
    third.install_pki();
    let nodes = [first, second, third];
    let mut haproxies = nodes.map(|node| node.haproxy(&shipped("haproxy/haproxy.cfg"), 8443));
    let _keepaliveds = nodes.map(|node| node.keepalived(&node.adopt_shipped_config("haproxy")));
    wait_for_vip(first, &nodes);
    first.sh("sed -i s/192.0.2.100:6443/192.0.2.100:8443/ /etc/kubernetes/*.conf");
    // The third node has no apiserver.
    assert_explain_warns_only_of(first, &["balancer-no-backend"]);

    // haproxy routes round the local apiserver, so the VIP has no reason to move.
    members[0].apiserver.kill();
    first.wait_for_syslog("apiservers/cp1 is DOWN");
    assert_serves_through_vip(third, 8443);
    first.wait_for("the VIP to be here", || vip_holders(&nodes) == ["cp1"]);

    haproxies[0].kill();
    first.wait_for_syslog(&verdict("refused"));
    wait_for_vip(second, &nodes);
    assert_serves_through_vip(third, 8443);
    first.clear_syslog();
    haproxies[0].restart();
    first.wait_for_syslog("RECOVERED");
    wait_for_vip(first, &nodes);

    // haproxy is up, but cut off from the one apiserver that is left.
    first.drop_packets_to(6443);
    let line = first.wait_for_syslog(&verdict("not-ready"));
    assert!(line.contains("503"), "{line}");
    wait_for_vip(second, &nodes);
    assert_serves_through_vip(third, 8443);
}

/// Waits until a client that verifies the certificate gets a ready apiserver at the VIP.
pub(super) fn assert_serves_through_vip(client: &Node, port: u16) {
    let url = format!("https://{VIP}:{port}");
    let through_vip = || check(&["--no-record", "--ca", CA, "--url", &url]);
    client.wait_for("the VIP to serve", || {
        client.run(&mut through_vip()).code == 0
    });
    assert_passes(client, through_vip());
}

/// Asserts that `explain` finds the running keepalived and has no error or warning about it.
pub(super) fn assert_explain_is_content(node: &Node) {
    assert_explain_warns_only_of(node, &[]);
}

fn assert_explain_warns_only_of(node: &Node, warnings: &[&str]) {
    let mut complaints = String::new();
    // On a starved machine the replay can time out, which is a true finding; so try a few times.
    for _ in 0..5 {
        let report = node.explain(&[]);
        if report.exit == 0 && report.ids_of(Severity::Warning) == warnings {
            return;
        }
        complaints = node.apicheck(&["explain"]).to_string();
    }
    panic!("{complaints}");
}
