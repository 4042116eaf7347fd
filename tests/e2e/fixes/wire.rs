//! The wire: adverts, peers and who holds the VIP.

use apicheck_lab::{Cluster, KEEPALIVED_CONF, Node, VIP};

use super::Scene;

rows! {
    "interface-unusable: no interface" => outage(the_interface_is_mistyped),
    "interface-unusable: is down" => outage(the_link_is_down),
    "interface-unusable: port of" => outage(a_bridge_took_the_interface),
    "interface-unusable: not an address" => outage(unicast_src_ip_is_another_nodes),
    "split-brain" => outage(the_input_filter_drops_adverts),
    "adverts-blocked: output filter" => outage(the_output_filter_drops_adverts),
    "adverts-blocked: input filter" => fix(rp_filter_drops_adverts),
    "adverts-blocked: beyond" => outage(the_switch_drops_adverts),
    "peer-mismatch: advert_int" => outage(advert_int_differs),
    "peer-mismatch: unicast_peer" => outage(a_unicast_peer_is_mistyped),
    "peer-mismatch: virtual_ipaddress" => outage(a_vip_is_mistyped),
    "vrid-collision" => outage(a_router_has_our_router_id),
    "vip-conflict" => outage(a_printer_has_the_vip),
    "vip-unheld" => outage(keepalived_is_stopped_everywhere),
    "vip-misplaced: no subnet" => outage(the_vip_is_on_another_subnet),
    "vip-misplaced: source address" => fix(the_vips_mask_is_too_long),
    "vip-unreachable: vrrp_strict" => outage(vrrp_strict_is_on),
    "vip-unreachable: answers do not" => outage(the_cloud_filters_the_vip),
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

fn the_interface_is_mistyped() -> Scene {
    let cluster = Cluster::new(1);
    cluster.edit_configs("interface eth0", "interface ens192");
    cluster.systemctl("start keepalived");
    cluster.nodes[0].wait_for_syslog("permanent error");
    Scene::in_cluster(cluster, 0)
}

fn the_link_is_down() -> Scene {
    let cluster = Cluster::new(1).start();
    cluster.nodes[0].sh("ip link set eth0 down");
    Scene::in_cluster(cluster, 0)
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

fn the_input_filter_drops_adverts() -> Scene {
    let cluster = Cluster::new(2);
    cluster.nodes[1].drop_packets("input", "ip protocol 112");
    started(cluster, 2, 1)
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
    let cluster = Cluster::new(2);
    for (node, peer) in cluster.nodes.iter().zip(["192.0.2.21", "192.0.2.11"]) {
        node.edit(
            KEEPALIVED_CONF,
            "advert_int 1",
            &format!("unicast_peer {{\n{peer}\n}}"),
        );
    }
    started(cluster, 2, 0)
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

fn the_vip_is_on_another_subnet() -> Scene {
    let cluster = Cluster::new(1);
    cluster.edit_configs(VIP, "10.9.9.9");
    started(cluster, 0, 0).on_every_node()
}

fn the_vips_mask_is_too_long() -> Scene {
    let source = |node: &Node| node.sh("ip route get 192.0.2.12");
    let cluster = Cluster::new(1);
    cluster.edit_configs("/24", "/25");
    let cluster = cluster.start();
    assert!(source(&cluster.nodes[0]).contains(&format!("src {VIP}")));
    Scene::in_cluster(cluster, 0)
        .on_every_node()
        .afterwards(move |scene| {
            let node = scene.node();
            node.wait_for("the node's own source", || {
                source(node).contains("src 192.0.2.11")
            });
        })
}

fn vrrp_strict_is_on() -> Scene {
    let cluster = Cluster::new(1);
    cluster.edit_configs("script_user root", "script_user root\n    vrrp_strict");
    started(cluster, 1, 0).on_every_node()
}

fn the_cloud_filters_the_vip() -> Scene {
    let cluster = Cluster::new(2).start();
    for sender in ["arp saddr ip", "ip saddr"] {
        cluster.network.drop_frames(&format!("{sender} {VIP}"));
    }
    Scene::in_cluster(cluster, 1).by_hand(&format!("allow {VIP}"), |scene| {
        scene.cluster().network.pass_all_frames();
    })
}
