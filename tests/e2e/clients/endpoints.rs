//! Endpoints that work, however the kubeconfigs name them.

use std::net::TcpListener;

use apicheck_lab::{CA, Cluster, KEEPALIVED_CONF, VIP};
use apicheck_support::{Authority, Clients, Server, reply};

use super::{ADMIN_CONF, explain};

#[test]
fn the_endpoint_is_dialled_by_address_or_name_and_this_node_is_no_fault() {
    let cluster = Cluster::new(2).start();
    let (holder, backup) = (&cluster.nodes[0], &cluster.nodes[1]);
    let text = ["explain", "--listen", "0"];
    holder
        .apicheck(&text)
        .says(&["the probe did not leave this node"]);
    assert!(!backup.apicheck(&text).stdout.contains("did not leave"));

    backup.sh(&format!("echo '{VIP} kubernetes' >>/etc/hosts"));
    let original = backup.read(ADMIN_CONF);
    for (host, known_from) in [
        (VIP, "kubeconfig"),
        ("kubernetes", "kubeconfig"),
        ("127.0.0.1", "assumed"),
        ("localhost", "assumed"),
        ("192.0.2.12", "assumed"),
    ] {
        backup.write(ADMIN_CONF, original.replace(VIP, host));
        let report = explain(backup);
        assert_eq!(report.findings, [], "{host}");
        let endpoint = &report.json["endpoint"];
        assert_eq!(endpoint["known_from"], known_from, "{host}");
        assert_eq!(
            (&endpoint["vip"], &endpoint["verified"]),
            (&VIP.into(), &true.into())
        );
        assert_eq!(report.replay()["through_vip"][0]["trace"]["reason"], "ok");
    }
}

#[test]
fn a_failover_in_progress_is_waited_out() {
    let cluster = Cluster::new(2);
    cluster.edit_configs("weight -20", "weight -20\nfall 3");
    let cluster = cluster.start();
    cluster.set_ready(0, false);
    let report = explain(&cluster.nodes[1]);
    assert!(!report.has("vip-unreachable"), "{report}");
    assert_eq!(cluster.holders(), ["cp2"]);
}

/// The holder's own probe passes, so a backup must do more than send the reader there.
#[test]
fn a_backup_says_where_to_look_when_only_the_holder_reaches_the_vip() {
    let cluster = Cluster::new(2).start();
    let (holder, backup) = (&cluster.nodes[0], &cluster.nodes[1]);
    let assert_fix = |words: &str| {
        assert!(!cluster.vip_works());
        let report = explain(backup);
        let fix = report.find("vip-unreachable").fix();
        assert!(fix.contains(words), "{report}");
    };

    holder.sh(&format!(
        "nft 'add table inet lab
              add chain inet lab in {{ type nat hook prerouting priority -100; }}
              add rule inet lab in ip daddr {VIP} tcp dport 6443 redirect to 16443'"
    ));
    assert_fix("rejects or redirects port 6443");
    holder.clear_firewall();

    holder.sh("ip rule add sport 6443 blackhole");
    assert_fix("has a route back");
}

#[test]
fn a_holder_that_shuts_out_one_host_or_ignores_foreign_subnets_is_sound() {
    let cluster = Cluster::new(1).start();
    let holder = &cluster.nodes[0];
    holder.sh("ip route add blackhole 192.0.2.1; sysctl -w net.ipv4.conf.all.arp_ignore=2");
    assert!(cluster.vip_works());
    assert_eq!(explain(holder).findings, []);
}

#[test]
fn a_holder_whose_replies_leave_by_a_second_port_on_the_segment_is_sound() {
    let cluster = Cluster::new(1).start();
    let holder = &cluster.nodes[0];
    // eth0 and eth1 become two cables to one switch.
    holder.systemctl("stop keepalived");
    holder.sh(
        "ip link set eth0 down; ip address flush dev eth0; ip link set eth0 name uplink
               ip link add switch up type bridge; ip link set uplink master switch up
               for n in 0 1; do
                   ip link add eth$n up type veth peer name port$n
                   ip link set port$n master switch up
               done
               ip address add 192.0.2.21/24 dev eth1; ip address add 192.0.2.11/24 dev eth0
               sysctl -w net.ipv4.conf.all.arp_ignore=1 net.ipv4.conf.all.rp_filter=2",
    );
    holder.systemctl("start keepalived");
    holder.wait_for("the VIP to work", || cluster.vip_works());
    let client = cluster.client.address();
    let route = holder.sh(&format!("ip route get {client} from {VIP}"));
    assert!(route.contains("dev eth1"), "{route}");
    explain(holder).assert_errors(&[]);
}

#[test]
fn nobody_need_answer_before_the_first_start() {
    let cluster = Cluster::new(1);
    let report = cluster.nodes[0].explain(&["--listen", "0", "--config", KEEPALIVED_CONF]);
    assert!(
        !report.assert_errors(&[]).has("vip-unreachable"),
        "{report}"
    );
}

/// The server on the VIP is not the one for which the check has its token.
#[test]
fn no_credential_goes_to_the_vip_and_a_certificate_is_warned_about_once() {
    let cluster = Cluster::without_api(1);
    let (node, ca) = (&cluster.nodes[0], Authority::new("kubernetes"));
    let pair = ca.issue("kube-apiserver", &["kubernetes", VIP], -1..5);
    node.sh("echo 1 >/proc/sys/net/ipv4/ip_nonlocal_bind");
    let serve = |address: &str, status| {
        let listener = node.in_network(|| TcpListener::bind((address, 6443)).unwrap());
        Server::https_on(listener, &pair, Clients::Any, reply(status, "ok"))
    };
    let (local, at_vip) = (serve("127.0.0.1", 200), serve(VIP, 401));
    node.write(CA, ca.pem());
    node.install("/etc/token", 0o600, "s3cret");
    node.edit(
        KEEPALIVED_CONF,
        "--timeout",
        "--token-file /etc/token --timeout",
    );
    node.systemctl("start keepalived");
    node.wait_for("the VIP", || node.holds(VIP));

    let report = explain(node);
    assert_eq!(report.assert_errors(&[]).ids(), ["cert-expiring"]);
    assert_eq!(
        report.json["endpoint"]["trace"]["targets"][0]["status"],
        401
    );
    assert!(local.requests()[0].head.contains("s3cret"));
    let sent = at_vip.requests();
    assert!(!sent.is_empty() && sent.iter().all(|request| !request.head.contains("s3cret")));
}
