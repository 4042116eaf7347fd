//! The way between clients and the VIP, on its holder and on a backup.

use std::time::Instant;

use apicheck_lab::{Cluster, Exchange, GATEWAY, Node, VIP};

use super::Scene;
use crate::path::{DEFAULT_DENY, firewall, stale_entry};

rows! {
    "vip-misplaced: no subnet" => outage(the_vip_is_on_another_subnet),
    "vip-misplaced: source address" => fix(the_vips_mask_is_too_long),
    "vip-unreachable: vrrp_strict" => outage(vrrp_strict_is_on),
    "vip-unreachable: do not reach" => outage(the_cloud_filters_the_vip),
    "vip-unreachable: ARP is switched off" => outage(arp_is_off_on_the_holder),
    "vip-unreachable: arp_ignore" => outage(the_holder_ignores_arp),
    "vip-unreachable: arp_ignore" => outage(a_vmac_ignores_arp_from_outside_its_subnet),
    "vip-unreachable: does not answer ARP" => outage(the_holder_has_a_clients_address),
    "vip-unreachable: discards" => outage(a_rule_discards_replies_from_the_vip),
    "vip-unreachable: end on docker0" => outage(a_container_bridge_overlaps_the_vips_subnet),
    "vip-unreachable: end on docker0" => outage(a_container_bridge_takes_the_clients_subnet),
    "vip-unreachable: no route" => outage(the_holder_has_no_default_route),
    "vip-unreachable: firewall" => outage(the_holder_admits_only_its_own_segment),
    "vip-unreachable: firewall" => outage(the_holder_has_a_stale_dnat),
    "vip-unreachable: firewall" => outage(a_rule_drops_what_a_dnat_has_redirected),
    "vip-unreachable: firewall" => outage(a_default_deny_firewall_admits_only_vrrp),
    "vip-unreachable: firewall" => outage(the_output_filter_drops_replies),
    "vip-unreachable: large packets" => outage(the_holders_switch_port_has_a_small_mtu),
    "vip-unreachable: way back" => outage(the_holder_has_a_wrong_entry_for_a_client),
    "vip-unreachable: stale ARP" => outage(the_gateway_keeps_the_backups_mac),
    "standby-unready: firewall" => fix(the_backup_drops_the_port),
    "standby-unready: arp_ignore" => fix(the_backup_ignores_arp),
}

const IGNORE_ARP: &str = "sysctl -w net.ipv4.conf.all.arp_ignore=8 net.ipv4.conf.eth0.arp_ignore=8";

/// A working cluster whose two clients keep trying, and which `fault` then breaks.
fn with_clients(size: u8, exchange: Exchange, fault: impl FnOnce(&Cluster)) -> Scene {
    let cluster = Cluster::new(size).with_router().start();
    let clients =
        [&cluster.client, &cluster.router().client].map(|host| cluster.traffic(host, exchange));
    fault(&cluster);
    Scene::in_cluster(cluster, 0).vip_test(move |scene| {
        let now = Instant::now();
        clients.iter().all(|client| {
            let attempt = scene
                .node()
                .wait_for_some("an attempt", || client.since(now).pop());
            attempt.failure.is_none()
        })
    })
}

fn clients_after(command: &str) -> Scene {
    with_clients(1, Exchange::Small, |cluster| {
        drop(cluster.nodes[0].sh(command))
    })
}

/// A node that has held the VIP, on which this command is then run. No client keeps trying.
fn holder_after(cluster: Cluster, command: &str) -> Scene {
    let cluster = cluster.start();
    cluster.nodes[0].sh(command);
    Scene::in_cluster(cluster, 0)
}

/// Asserts that `--run` says these words about the rule, and leaves no table behind.
fn traced(scene: Scene, words: &[&str]) -> Scene {
    scene
        .node()
        .wait_for("a client to fail", || !scene.vip_works());
    let before = scene.node().sh("nft list ruleset");
    scene
        .node()
        .explain(&["--run"])
        .find("vip-unreachable: firewall")
        .says(words);
    assert_eq!(scene.node().sh("nft list ruleset"), before);
    scene.options(&["--run"])
}

fn the_vip_is_on_another_subnet() -> Scene {
    let cluster = Cluster::new(1);
    cluster.edit_configs(VIP, "10.9.9.9");
    cluster.systemctl("start keepalived");
    Scene::in_cluster(cluster, 0).on_every_node()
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
    cluster.systemctl("start keepalived");
    cluster.nodes[0].wait_for("a holder", || cluster.holders().len() == 1);
    Scene::in_cluster(cluster, 0).on_every_node()
}

fn the_cloud_filters_the_vip() -> Scene {
    let cluster = Cluster::new(1).with_router().start();
    for sender in ["arp saddr ip", "ip saddr"] {
        cluster.network.drop_frames(&format!("{sender} {VIP}"));
    }
    Scene::in_cluster(cluster, 0).by_hand(&format!("allow {VIP}"), |scene| {
        scene.cluster().network.pass_all_frames();
    })
}

fn arp_is_off_on_the_holder() -> Scene {
    holder_after(Cluster::new(1), "ip link set eth0 arp off")
}

fn the_holder_ignores_arp() -> Scene {
    holder_after(Cluster::new(1), IGNORE_ARP)
}

fn a_vmac_ignores_arp_from_outside_its_subnet() -> Scene {
    let cluster = Cluster::new(1);
    cluster.edit_configs("advert_int 1", "advert_int 1\n    use_vmac");
    cluster.edit_configs(&format!("{VIP}/24"), VIP);
    holder_after(cluster, "sysctl -w net.ipv4.conf.all.arp_ignore=2")
}

fn the_holder_has_a_clients_address() -> Scene {
    with_clients(1, Exchange::Small, |cluster| {
        cluster.nodes[0].sh("ip address add 192.0.2.19/32 dev lo");
        cluster.client.sh("ip neighbour flush all");
    })
    .by_hand("has the address 192.0.2.19 too", |scene| {
        scene.node().sh("ip address delete 192.0.2.19/32 dev lo");
    })
}

fn a_rule_discards_replies_from_the_vip() -> Scene {
    let command = format!("ip rule add from {VIP} blackhole");
    holder_after(Cluster::new(1), &command).by_hand("ip rule", |scene| {
        scene
            .node()
            .sh(&format!("ip rule delete from {VIP} blackhole"));
    })
}

fn a_container_bridge_overlaps_the_vips_subnet() -> Scene {
    let command = "ip link add docker0 up type bridge
                   ip address add 192.0.2.2/25 dev docker0; ip address add 192.0.2.129/25 dev docker0";
    holder_after(Cluster::new(1), command).by_hand("give docker0 addresses", |scene| {
        scene.node().sh("ip address flush dev docker0");
    })
}

fn a_container_bridge_takes_the_clients_subnet() -> Scene {
    clients_after("ip link add docker0 up type bridge; ip address add 198.51.100.1/24 dev docker0")
}

fn the_holder_has_no_default_route() -> Scene {
    clients_after("ip route delete default").afterwards(|scene| {
        assert!(
            scene
                .node()
                .sh("ip route")
                .contains(&format!("default via {GATEWAY}"))
        );
    })
}

fn the_holder_admits_only_its_own_segment() -> Scene {
    let rules = "iif lo accept; ip saddr 192.0.2.0/24 accept; tcp dport 6443 reject with tcp reset";
    let scene = clients_after(&firewall("filter", "input", rules));
    traced(scene, &["tcp dport 6443 reject", "ip saddr 198.51.100.19"])
}

fn the_holder_has_a_stale_dnat() -> Scene {
    let rules = format!("tcp dport 22 accept; ip daddr {VIP} tcp dport 6443 dnat ip to 10.0.0.7");
    let scene = clients_after(&firewall("nat", "prerouting", &rules));
    traced(scene, &["redirects", "to 10.0.0.7"])
}

fn a_rule_drops_what_a_dnat_has_redirected() -> Scene {
    let redirect = format!("ip daddr {VIP} tcp dport 6443 dnat ip to 192.0.2.11");
    let commands = [
        firewall("nat", "prerouting", &redirect),
        firewall("filter", "input", "iif eth0 tcp dport 6443 drop"),
    ];
    let words = ["redirects", "to 192.0.2.11", "tcp dport 6443 drop"];
    traced(clients_after(&commands.join("\n")), &words).by_hand(
        "if the redirect is needed",
        |scene| {
            scene.node().sh("nft flush chain inet site input");
        },
    )
}

fn a_default_deny_firewall_admits_only_vrrp() -> Scene {
    let scene = clients_after(&firewall("filter", "input", DEFAULT_DENY));
    traced(
        scene,
        &["the policy of chain `input`", "tcp dport 6443 accept"],
    )
}

fn the_output_filter_drops_replies() -> Scene {
    let rules = "oifname eth0 tcp sport 6443 drop";
    traced(
        clients_after(&firewall("filter", "output", rules)),
        &[rules.trim_start_matches("oifname eth0")],
    )
}

fn the_holders_switch_port_has_a_small_mtu() -> Scene {
    let set = |cluster: &Cluster, mtu: u16| cluster.network.ip(&format!("link set cp1 mtu {mtu}"));
    with_clients(1, Exchange::Large, |cluster| set(cluster, 1300))
        .by_hand("an MTU of 1500", move |scene| set(scene.cluster(), 1500))
}

fn the_holder_has_a_wrong_entry_for_a_client() -> Scene {
    clients_after("ip neighbour replace 192.0.2.19 dev eth0 lladdr 02:00:00:00:00:01").by_hand(
        "`ip neighbour`",
        |scene| {
            scene.node().sh("ip neighbour delete 192.0.2.19 dev eth0");
        },
    )
}

fn the_gateway_keeps_the_backups_mac() -> Scene {
    with_clients(2, Exchange::Small, |cluster| {
        stale_entry(cluster);
        let report = cluster.nodes[1].explain(&[]);
        report
            .find("vip-unreachable: sends clients to this backup")
            .says(&["198.51.100.19"]);
    })
    .on_every_node()
}

fn backup_after(command: &str) -> Scene {
    let cluster = Cluster::new(2).with_router().start();
    cluster.nodes[1].sh(command);
    Scene::in_cluster(cluster, 1).afterwards(|scene| {
        let cluster = scene.cluster();
        cluster.set_ready(0, false);
        let has_moved = || cluster.holders() == ["cp2"] && cluster.vip_works();
        scene.node().wait_for("the backup to serve", has_moved);
    })
}

fn the_backup_drops_the_port() -> Scene {
    // A backup sees no client, so only the way that admits every host lets them all in.
    backup_after(&firewall("filter", "input", "iif eth0 tcp dport 6443 drop"))
        .options(&["--run"])
        .way(1)
}

fn the_backup_ignores_arp() -> Scene {
    backup_after(IGNORE_ARP)
}
