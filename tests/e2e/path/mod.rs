//! What `explain` sees of real clients and of a standby. `fixes/path.rs` proves the fixes.

use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use apicheck_lab::{APICHECK, Cluster, Exchange, KEEPALIVED_CONF, Node, VIP, answer_as_api};
use apicheck_support::{Authority, Clients, Report, Server, Severity};

/// The rules of a firewall on which only VRRP has been opened.
pub const DEFAULT_DENY: &str = "policy drop; ct state established,related accept; ct state invalid drop; iif lo accept; \
    meta l4proto { vrrp, ipv6-icmp } accept";

/// The command that adds a chain with these rules.
pub fn firewall(kind: &str, hook: &str, rules: &str) -> String {
    format!(
        "nft 'table inet site {{ chain {hook} {{ type {kind} hook {hook} priority 0; {rules}; }}; }}'"
    )
}

/// Has the gateway keep the backup's MAC for the VIP, as a router does that missed the last move.
pub fn stale_entry(cluster: &Cluster) {
    // keepalived repeats its announcement five seconds after it takes the VIP.
    thread::sleep(Duration::from_secs(6));
    let mac = cluster.nodes[1].read("/sys/class/net/eth0/address");
    cluster.router().gateway.sh(&format!(
        "sysctl -w net.ipv4.neigh.eth0.delay_first_probe_time=3600
         ip neighbour replace {VIP} dev eth0 lladdr {} nud stale",
        mac.trim()
    ));
}

/// Has a host connect and close at once, as a balancer's health check does, while the result lives.
fn keep_connecting(host: &Node, server: &str) -> Arc<()> {
    let (guard, server): (_, SocketAddr) = (Arc::new(()), server.parse().unwrap());
    let is_wanted = Arc::downgrade(&guard);
    let connect = move || {
        while is_wanted.upgrade().is_some() {
            drop(TcpStream::connect_timeout(&server, Duration::from_secs(3)));
            thread::sleep(Duration::from_millis(300));
        }
    };
    host.in_network(|| thread::spawn(connect));
    guard
}

fn unicast(cluster: &Cluster) {
    for (node, peer) in cluster.nodes.iter().zip(["192.0.2.12", "192.0.2.11"]) {
        node.edit(
            KEEPALIVED_CONF,
            "advert_int 1",
            &format!("unicast_peer {{\n{peer}\n}}"),
        );
    }
}

#[track_caller]
fn assert_no_alarm(report: &Report) {
    let warnings = report.ids_of(Severity::Warning);
    assert!(report.exit == 0 && warnings.is_empty(), "{report}");
}

/// The row of the text report that has this label.
fn row(node: &Node, label: &str) -> String {
    let report = node.apicheck(&["explain"]).stdout;
    let mut rows = report.lines();
    let row = rows.find(|row| row.split_whitespace().take(2).any(|word| word == label));
    row.unwrap_or_else(|| panic!("no {label} in {report}"))
        .to_owned()
}

#[test]
fn what_real_nodes_have_raises_no_alarm() {
    let cluster = Cluster::new(2).with_router();
    unicast(&cluster);
    let cluster = cluster.start();
    let [stranger, monitor] = [("stranger", "192.0.2.66"), ("monitor", "192.0.2.67")]
        .map(|(name, address)| cluster.network.host(name, address));
    let rules = format!("{DEFAULT_DENY}; ip saddr != 192.0.2.66 tcp dport 6443 accept");
    let service = "ip daddr 10.96.0.1 tcp dport 443 dnat ip to 192.0.2.11:6443";
    for node in &cluster.nodes {
        node.sh(&firewall("filter", "input", &rules));
        node.sh(&firewall("nat", "prerouting", service));
        node.sh(
            "ip link add cni0 up type bridge; ip address add 10.244.0.1/24 dev cni0
                 ip route add blackhole 10.244.7.0/26; ip route add 10.244.1.0/24 via 192.0.2.13",
        );
    }
    cluster
        .router()
        .gateway
        .drop_packets("input", "icmp type echo-request");
    let _clients = [&cluster.client, &cluster.router().client]
        .map(|host| cluster.traffic(host, Exchange::Large));
    let _others = [&stranger, &monitor].map(|host| keep_connecting(host, &format!("{VIP}:6443")));

    let report = cluster.nodes[0].explain(&["--run"]);
    assert_no_alarm(&report);
    report
        .find("vip-unreachable")
        .says(&["192.0.2.66", "if this block is intended"]);
    let (path, standby) = (&report.json["paths"][0], &report.json["standbys"][0]);
    assert_eq!(path["clients_served"], 2, "{report}");
    assert_eq!(path["neighbours"][0]["answers_vip"], true, "{path}");
    assert_eq!(standby["serves"], true, "{report}");
    assert_no_alarm(&cluster.nodes[1].explain(&[]));
}

#[test]
fn with_no_client_and_no_neighbour_the_row_has_no_tick() {
    let cluster = Cluster::new(1).start();
    let node = &cluster.nodes[0];
    let proven = row(node, "path");
    assert!(proven.contains("1 of 1 neighbours answer it"), "{proven}");
    cluster.network.unplug(&cluster.client);
    let unproven = row(node, "path");
    assert!(unproven.contains("no evidence"), "{unproven}");
    assert_ne!(
        proven.trim_start().chars().next(),
        unproven.trim_start().chars().next()
    );
    assert_no_alarm(&node.explain(&[]));
}

#[test]
fn ipv6_on_a_virtual_mac_in_a_namespace_of_its_own_is_watched_and_traced() {
    let cluster = Cluster::without_api(1);
    let (node, client) = (&cluster.nodes[0], &cluster.client);
    client.sh("ip address add 2001:db8::19/64 dev eth0 nodad");
    let _listener = node.in_network(|| TcpListener::bind("[::]:6443").unwrap());
    node.sh("ip address add 2001:db8::11/64 dev eth0 nodad");
    node.write(
        KEEPALIVED_CONF,
        "vrrp_instance api {\ninterface eth0\nuse_vmac\nvirtual_router_id 51\nvirtual_ipaddress {\n2001:db8::100/64\n}\n}\n",
    );
    node.systemctl("start keepalived");
    node.wait_for_syslog("Entering MASTER");
    let _client = keep_connecting(client, "[2001:db8::100]:6443");
    node.wait_for("the client", || {
        node.sh("ip -6 neighbour").contains("2001:db8::19")
    });
    let explain = || {
        let command = format!("unshare --net {APICHECK} explain --run --json || true");
        serde_json::from_str::<serde_json::Value>(&node.sh(&command)).unwrap()
    };
    let neighbour = explain()["paths"][0]["neighbours"][0].clone();
    assert_eq!(
        [&neighbour["answers_vip"], &neighbour["answers_full_size"]],
        [true, true],
        "{neighbour}"
    );

    node.drop_packets("input", "tcp dport 6443");
    let report = explain();
    assert_eq!(
        report["paths"][0]["clients_failing"][0]["address"], "2001:db8::19",
        "{report}"
    );
    let command = "nft insert rule inet lab input position 2 ip6 saddr 2001:db8::19 ip6 daddr 2001:db8::100 tcp dport 6443 accept";
    assert!(report["findings"].to_string().contains(command), "{report}");
    // The command shows that the trace ran. Its table went with the process.
    let tables = node.sh("nft list tables");
    assert!(!tables.contains("apicheck-trace"), "{tables}");
}

#[test]
fn a_backups_faults_are_seen_on_it_and_from_the_holder() {
    let cluster = Cluster::without_api(2).with_router();
    let ca = Authority::new("kubernetes");
    cluster.trust(&ca);
    unicast(&cluster);
    for (node, names) in cluster
        .nodes
        .iter()
        .zip([&["kubernetes", VIP][..], &["kubernetes"]])
    {
        let listener = node.in_network(|| TcpListener::bind("0.0.0.0:6443").unwrap());
        let pair = ca.issue("kube-apiserver", names, -1..365);
        Server::https_on(listener, &pair, Clients::Any, |request, stream| {
            answer_as_api(true, request, stream)
        });
    }
    let cluster = cluster.start();
    let (holder, backup) = (&cluster.nodes[0], &cluster.nodes[1]);
    let lacking = ["and not 192.0.2.100"];
    backup
        .explain(&[])
        .find("standby-unready: certificate")
        .says(&lacking);
    holder
        .explain(&[])
        .assert_errors(&[])
        .find("standby-unready: 192.0.2.12")
        .says(&lacking);

    backup.sh(&firewall("filter", "input", DEFAULT_DENY));
    holder
        .explain(&[])
        .find("standby-unready")
        .says(&["does not answer on port 6443"]);

    cluster.network.ip("link set cp2 mtu 1300");
    backup.explain(&[]).find("standby-unready: large packets");
    cluster.network.ip("link set cp2 mtu 1500");
    cluster.network.drop_frames("oifname cp2 tcp dport 6443");
    backup
        .explain(&[])
        .find("standby-unready: the network stops port 6443");
    cluster.network.pass_all_frames();
    backup.sh(&format!("ip rule add from {VIP} prohibit"));
    backup.explain(&[]).find("standby-unready: discards");
}
