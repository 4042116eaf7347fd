//! The wire: adverts, peers and who holds the VIP.

use apicheck_lab::{Cluster, KEEPALIVED_CONF, Node, VIP};

use super::Scene;
use super::config::rejected;

rows! {
    "interface-unusable: no interface" => outage(the_interface_is_mistyped),
    "interface-unusable: is down" => outage(the_link_is_down),
    "interface-unusable: lo is down" => fix(loopback_is_down),
    "interface-unusable: port of" => outage(a_bridge_took_the_interface),
    "interface-unusable: not an address" => outage(unicast_src_ip_is_another_nodes),
    "interface-unusable: but the VIP" => outage(the_vip_is_the_nodes_only_address),
    "interface-unusable: peers are behind" => outage(the_interface_leads_nowhere),
    "interface-unusable: nothing answers" => outage(the_switch_port_lost_its_vlan),
    "adverts-blocked: sends from" => outage(a_clone_kept_the_address),
    "peer-mismatch: does not listen" => outage(unicast_goes_to_a_second_address),
    "peer-mismatch: checksum" => outage(nat_rewrites_the_adverts),
    "split-brain" => outage(the_input_filter_drops_adverts),
    "adverts-blocked: output filter" => outage(the_output_filter_drops_adverts),
    "adverts-blocked: output filter" => outage(a_queue_drops_all_that_the_master_sends),
    "adverts-blocked: input filter" => outage(an_earlier_chain_drops_adverts),
    "adverts-blocked: input filter" => outage(the_firewall_lists_the_peers_and_lacks_one),
    "adverts-blocked: input filter" => fix(rp_filter_drops_adverts),
    "adverts-blocked: beyond" => outage(the_switch_drops_adverts),
    "peer-mismatch: advert_int" => outage(advert_int_differs),
    "peer-mismatch: unicast_peer" => outage(a_unicast_peer_is_mistyped),
    "peer-mismatch: virtual_ipaddress" => outage(a_vip_is_mistyped),
    "vrid-collision" => outage(a_router_has_our_router_id),
    "vip-conflict" => outage(a_printer_has_the_vip),
    "vip-unheld" => outage(keepalived_is_stopped_everywhere),
}

/// Starts keepalived, and examines a node once this many hold the VIP.
fn started(cluster: Cluster, holders: usize, index: usize) -> Scene {
    cluster.systemctl("start keepalived");
    held_by(cluster, holders, index)
}

fn held_by(cluster: Cluster, holders: usize, index: usize) -> Scene {
    cluster.nodes[0].wait_for("the fault to show", || cluster.holders().len() == holders);
    Scene::in_cluster(cluster, index)
}

/// Whether a connection from the client to the VIP reaches a node and not `other`.
fn alone_answers(scene: &Scene, other: &Node) -> bool {
    !other.holds(VIP) && scene.cluster().vip_works()
}

fn a_queue_drops_all_that_the_master_sends() -> Scene {
    let cluster = Cluster::new(2).start();
    cluster.nodes[0].sh("tc qdisc add dev eth0 root pfifo limit 0");
    held_by(cluster, 2, 0).by_hand("tc -s qdisc show dev eth0", |scene| {
        scene.node().sh("tc qdisc del dev eth0 root");
    })
}

fn the_interface_is_mistyped() -> Scene {
    rejected("interface eth0", "interface ens192")
}

fn the_link_is_down() -> Scene {
    let cluster = Cluster::new(1).start();
    cluster.nodes[0].sh("ip link set eth0 down");
    Scene::in_cluster(cluster, 0)
}

fn loopback_is_down() -> Scene {
    let cluster = Cluster::with_apiservers(1, &[]);
    cluster.edit_configs("--timeout 9s", "--timeout 3s");
    let cluster = cluster.start();
    let node = &cluster.nodes[0];
    node.sh("ip link set lo down");
    let report = node.explain(&["--listen", "0"]);
    assert_eq!(report.causes().len(), 1, "{report}");
    assert!(
        report.find("etcd-unhealthy").caused_by.is_some(),
        "{report}"
    );
    Scene::in_cluster(cluster, 0).afterwards(|scene| scene.node().wait_ready())
}

fn a_bridge_took_the_interface() -> Scene {
    let cluster = Cluster::new(1);
    cluster.nodes[0].sh("ip link add br0 up type bridge; ip link set eth0 master br0
                         ip address flush dev eth0; ip address add 192.0.2.11/24 dev br0");
    started(cluster, 0, 0)
}

fn unicast_src_ip_is_another_nodes() -> Scene {
    let cluster = Cluster::new(2);
    cluster.edit_configs(
        "advert_int 1",
        "unicast_src_ip 192.0.2.12\nunicast_peer {\n192.0.2.11\n}",
    );
    cluster.nodes[0].systemctl("start keepalived");
    Scene::in_cluster(cluster, 0)
}

/// The node answers, and could never hand the address to another.
fn the_vip_is_the_nodes_only_address() -> Scene {
    let cluster = Cluster::new(1);
    let node = &cluster.nodes[0];
    node.sh("ip -4 address flush dev eth0");
    node.systemctl("start keepalived");
    node.wait_for_syslog("entering FAULT state");
    node.sh(&format!("ip address add {VIP}/24 dev eth0"));
    let is_elected = |scene: &Scene| scene.node().syslog().concat().contains("Entering MASTER");
    Scene::in_cluster(cluster, 0)
        .vip_test(move |scene| is_elected(scene) && scene.cluster().vip_works())
        .by_hand("an address of its own", |scene| {
            let own = "ip -4 address flush dev eth0; ip address add 192.0.2.11/24 dev eth0";
            scene.node().sh(own);
        })
}

/// Two nodes that send each other unicast adverts, at these addresses.
fn unicast_to(addresses: [&str; 2]) -> Cluster {
    let cluster = Cluster::new(2);
    for (node, peer) in cluster.nodes.iter().zip(addresses.into_iter().rev()) {
        let list = format!("unicast_peer {{\n{peer}\n}}");
        node.edit(KEEPALIVED_CONF, "advert_int 1", &list);
    }
    cluster
}

/// A veth without ARP stands in for a dummy interface, which not every kernel has.
fn the_interface_leads_nowhere() -> Scene {
    let cluster = unicast_to(["192.0.2.11", "192.0.2.52"]);
    let node = &cluster.nodes[1];
    node.sh(
        "ip link add em5 up arp off type veth peer name far; ip link set far up
             ip address add 192.0.2.52/32 dev em5",
    );
    node.edit(KEEPALIVED_CONF, "interface eth0", "interface em5");
    started(cluster, 2, 1)
}

fn the_switch_port_lost_its_vlan() -> Scene {
    let cluster = Cluster::new(2);
    let gateway = cluster.client.address();
    cluster.nodes[1].sh(&format!("ip route add default via {gateway}"));
    for port in ["iifname", "oifname"] {
        cluster.network.drop_frames(&format!("{port} cp2"));
    }
    started(cluster, 2, 1).by_hand("VLAN", |scene| scene.cluster().network.pass_all_frames())
}

fn a_clone_kept_the_address() -> Scene {
    let renumber = |node: &Node, host: u8| {
        node.sh(&format!(
            "ip -4 address flush dev eth0; ip address add 192.0.2.{host}/24 dev eth0"
        ));
    };
    let cluster = Cluster::new(2);
    renumber(&cluster.nodes[1], 11);
    started(cluster, 2, 1).by_hand("an address of its own", move |scene| {
        renumber(scene.node(), 12)
    })
}

fn unicast_goes_to_a_second_address() -> Scene {
    let cluster = unicast_to(["192.0.2.11", "192.0.2.52"]);
    cluster.nodes[1].sh("ip address add 192.0.2.52/24 dev eth0");
    let scene = started(cluster, 2, 1);
    let other = scene.cluster().nodes[0].explain(&[]);
    other.find("peer-mismatch: lacks 192.0.2.12");
    scene
}

fn nat_rewrites_the_adverts() -> Scene {
    let cluster = Cluster::new(2);
    cluster.edit_configs("advert_int 1", "version 3");
    cluster.nodes[0].sh("ip address add 192.0.2.51/24 dev eth0
        nft 'add table ip nat
             add chain ip nat out { type nat hook postrouting priority 100; }
             add rule ip nat out ip saddr 192.0.2.11 snat to 192.0.2.51'");
    started(cluster, 2, 1).by_hand("keep NAT away", |scene| {
        scene.cluster().nodes[0].sh("nft delete table ip nat");
    })
}

fn the_input_filter_drops_adverts() -> Scene {
    let cluster = Cluster::new(2);
    cluster.nodes[1].drop_packets("input", "ip protocol 112");
    started(cluster, 2, 1)
}

fn an_earlier_chain_drops_adverts() -> Scene {
    let cluster = Cluster::new(2);
    cluster.nodes[1].drop_packets("input", "tcp dport 23");
    cluster.nodes[1].drop_packets("prerouting", "ip protocol 112");
    started(cluster, 2, 1).options(&["--run"])
}

fn the_firewall_lists_the_peers_and_lacks_one() -> Scene {
    let cluster = Cluster::new(2);
    cluster.nodes[1].sh("nft 'add table inet f
        add chain inet f in { type filter hook input priority 0; }
        add rule inet f in ip saddr 192.0.2.13 ip protocol 112 accept
        add rule inet f in ip protocol 112 drop'");
    let scene = started(cluster, 2, 1);
    let report = scene.node().explain(&["--run"]);
    let words = [
        "chain `in` of table `inet f`",
        "saddr 192.0.2.11",
        "TCP port",
    ];
    report.find("adverts-blocked").says(&words);
    scene
}

fn the_output_filter_drops_adverts() -> Scene {
    let cluster = Cluster::new(2);
    cluster.nodes[0].drop_packets("output", "ip protocol 112");
    started(cluster, 2, 0)
}

fn rp_filter_drops_adverts() -> Scene {
    let cluster = Cluster::new(2);
    cluster.nodes[1].sh("echo 1 >/proc/sys/net/ipv4/conf/all/rp_filter
                         ip link add side0 up type bridge; ip route add 192.0.2.10/31 dev side0");
    started(cluster, 2, 1).afterwards(|scene| {
        let cluster = scene.cluster();
        scene
            .node()
            .wait_for("one holder", || cluster.holders() == ["cp1"]);
    })
}

fn the_switch_drops_adverts() -> Scene {
    let cluster = Cluster::new(2);
    cluster.network.drop_frames("ip protocol 112");
    started(cluster, 2, 0).by_hand("allow IP protocol 112", |scene| {
        scene.cluster().network.pass_all_frames();
    })
}

fn advert_int_differs() -> Scene {
    let cluster = Cluster::new(2);
    cluster.nodes[1].edit(KEEPALIVED_CONF, "advert_int 1", "advert_int 2");
    started(cluster, 2, 1)
}

fn a_unicast_peer_is_mistyped() -> Scene {
    started(unicast_to(["192.0.2.11", "192.0.2.21"]), 2, 0)
}

/// The node with the typo cannot take over, so the VIP stays on one that drains.
fn a_vip_is_mistyped() -> Scene {
    let cluster = Cluster::new(2);
    cluster.nodes[1].edit(KEEPALIVED_CONF, VIP, "192.0.2.101");
    cluster.set_ready(0, false);
    started(cluster, 1, 1)
}

/// With `use_vmac` both groups have one hardware address, and the switch follows the busier.
fn a_router_has_our_router_id() -> Scene {
    let cluster = Cluster::new(1);
    cluster.edit_configs("state BACKUP", "use_vmac");
    let router = cluster.network.node(5);
    let daemon = router.keepalived(
        "vrrp_instance gateway {\ninterface eth0\nuse_vmac\nversion 3\nadvert_int 0.01\n\
         virtual_router_id 51\nvirtual_ipaddress {\n192.0.2.1\n}\n}\n",
    );
    router.wait_for("the router's address", || router.holds("192.0.2.1"));
    let works_for_long = |scene: &Scene| (0..5).all(|_| scene.cluster().vip_works());
    started(cluster, 1, 0)
        .keep(daemon)
        .on_every_node()
        .vip_test(works_for_long)
}

fn a_printer_has_the_vip() -> Scene {
    let cluster = Cluster::new(1);
    let printer = cluster.network.node(4);
    printer.sh(&format!(
        "ip address flush dev eth0; ip address add {VIP}/24 dev eth0"
    ));
    let (mac, watched) = (printer.read("/sys/class/net/eth0/address"), printer.clone());
    started(cluster, 1, 0)
        .vip_test(move |scene| alone_answers(scene, &watched))
        .by_hand(mac.trim(), move |_| {
            drop(printer.sh("ip address flush dev eth0"))
        })
}

fn keepalived_is_stopped_everywhere() -> Scene {
    let cluster = Cluster::new(2).start();
    cluster.systemctl("stop keepalived");
    held_by(cluster, 0, 1)
}
