//! keepalived itself: its process, its unit and its log.

use apicheck_lab::{Cluster, KEEPALIVED_CONF, VIP};

use super::Scene;

rows! {
    "reload-needed" => fix(an_edit_was_never_loaded),
    "keepalived-down: not running" => outage(keepalived_is_stopped_on_every_node),
    "keepalived-down: not running" => outage(the_unit_is_masked),
    "keepalived-down: frozen" => outage(the_vrrp_process_is_frozen),
    "instance-fault" => outage(a_reversed_script_passes),
    "instance-fault" => outage(a_tracked_interface_is_down),
    "instance-fault" => outage(a_drain_was_never_undone),
    "vip-leftover" => outage(keepalived_was_killed_on_the_master),
    "vip-leftover" => outage(the_vip_was_added_by_hand_on_a_backup),
    "vip-flapping" => judgement("the cure is that of whatever keeps failing, or more patience"),
}

fn an_edit_was_never_loaded() -> Scene {
    let cluster = Cluster::new(1).start();
    cluster.edit_configs("weight -20", "weight -30");
    Scene::in_cluster(cluster, 0)
}

fn keepalived_is_stopped_on_every_node() -> Scene {
    let cluster = Cluster::new(2).start();
    cluster.systemctl("stop keepalived");
    Scene::in_cluster(cluster, 0)
}

fn the_unit_is_masked() -> Scene {
    let cluster = Cluster::new(1).start();
    cluster.systemctl("mask --now keepalived");
    Scene::in_cluster(cluster, 0)
}

fn the_vrrp_process_is_frozen() -> Scene {
    let cluster = Cluster::new(2).start();
    cluster.nodes[0].sh("kill -STOP $(cat /run/vrrp.pid)");
    Scene::in_cluster(cluster, 0)
}

/// One node whose keepalived starts with an edited config.
fn started_with(cluster: Cluster, old: &str, new: &str) -> Scene {
    cluster.nodes[0].edit(KEEPALIVED_CONF, old, new);
    cluster.systemctl("start keepalived");
    cluster.nodes[0].wait_for_syslog("VRRP_Script(chk) succeeded");
    Scene::in_cluster(cluster, 0)
}

fn a_reversed_script_passes() -> Scene {
    started_with(Cluster::new(1), "weight -20", "weight 0 reverse")
}

fn a_tracked_interface_is_down() -> Scene {
    let cluster = Cluster::new(1);
    cluster.nodes[0].sh("ip link add eth1 type veth peer name far; ip link set far up");
    let tracking = "track_interface {\n eth1\n }\n track_script";
    started_with(cluster, "track_script", tracking)
}

fn a_drain_was_never_undone() -> Scene {
    let cluster = Cluster::new(1);
    cluster.nodes[0].write("/run/drain", "1\n");
    let file = "track_file drain {\n file /run/drain\n weight 0\n}\nvrrp_instance";
    cluster.edit_configs("vrrp_instance", file);
    started_with(
        cluster,
        "track_script",
        "track_file {\n drain\n }\n track_script",
    )
}

fn keepalived_was_killed_on_the_master() -> Scene {
    let cluster = Cluster::new(2).start();
    cluster.nodes[0]
        .sh("pids=$(cat /run/keepalived.pid /run/vrrp.pid); kill -STOP $pids; kill -KILL $pids");
    Scene::in_cluster(cluster, 0)
}

fn the_vip_was_added_by_hand_on_a_backup() -> Scene {
    let cluster = Cluster::new(2).start();
    cluster.nodes[1].sh(&format!("ip address add {VIP}/24 dev eth0"));
    Scene::in_cluster(cluster, 1)
}
