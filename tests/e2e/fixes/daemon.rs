//! keepalived itself: its process, its unit and its log.

use apicheck_lab::{Cluster, KEEPALIVED_CONF, VIP, program};

use super::Scene;

rows! {
    "reload-needed" => fix(an_edit_was_never_loaded),
    "keepalived-down: not running" => outage(keepalived_is_stopped_on_every_node),
    "keepalived-down: not running" => outage(the_unit_is_masked),
    "keepalived-down: frozen" => outage(the_vrrp_process_is_frozen),
    "keepalived-down: not running" => outage(an_old_pid_file_names_another_process),
    "keepalived-down: may not add" => outage(keepalived_lacks_net_admin),
    "keepalived-down: no VRRP socket" => outage(the_interface_was_made_again),
    "daemon-complains" => judgement("only a person can say what the quoted line was meant to do"),
    "instance-fault" => outage(the_interface_of_a_vip_is_down),
    "vip-leftover: on lo" => fix(a_backup_answers_for_a_copy_on_lo),
    "vip-leftover: on kube-ipvs0" => fix(a_service_has_the_vip),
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

/// keepalived cannot bind to `unicast_src_ip` as the interface appears, and does not try again.
fn the_interface_was_made_again() -> Scene {
    let cluster = Cluster::new(1);
    let node = &cluster.nodes[0];
    let make = "ip link add ha0 type veth peer name far; ip link set far up; sleep 0.5
        ip address add 198.51.100.1/24 dev ha0; ip link set ha0 up";
    node.sh(make);
    let unicast = "interface ha0\nunicast_src_ip 198.51.100.1\nunicast_peer {\n198.51.100.2\n}";
    cluster.edit_configs("interface eth0", unicast);
    cluster.edit_configs("/24", "/24 dev eth0");
    let cluster = cluster.start();
    let node = &cluster.nodes[0];
    node.sh("ip link delete ha0");
    node.wait_for_syslog("Interface ha0 deleted");
    node.sh(make);
    Scene::in_cluster(cluster, 0)
}

fn a_reversed_script_passes() -> Scene {
    started_with(Cluster::new(1), "weight -20", "weight 0 reverse")
}

/// Its name needs quotes in the printed command.
fn a_tracked_interface_is_down() -> Scene {
    let cluster = Cluster::new(1);
    cluster.nodes[0].sh("ip link add 'wan(1)' type veth peer name far; ip link set far up");
    let tracking = "track_interface {\n wan(1)\n }\n track_script";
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

fn an_old_pid_file_names_another_process() -> Scene {
    let cluster = Cluster::new(1);
    let (node, keepalived) = (&cluster.nodes[0], program("keepalived"));
    node.sh(&format!(
        "echo 1 >/run/keepalived.pid; {} || true",
        keepalived.display()
    ));
    node.wait_for_syslog("daemon is already running");
    Scene::in_cluster(cluster, 0)
}

fn keepalived_lacks_net_admin() -> Scene {
    let cluster = Cluster::new(1);
    let command = format!("{} --dont-fork", program("keepalived").display());
    let confined = format!("exec setpriv --bounding-set -net_admin {command}");
    cluster.nodes[0].define_service("keepalived", &confined);
    cluster.systemctl("start keepalived");
    cluster.nodes[0].wait_for_syslog("Entering MASTER STATE");
    Scene::in_cluster(cluster, 0).by_hand("grant NET_ADMIN", move |scene| {
        scene
            .node()
            .define_service("keepalived", &format!("exec {command}"));
        scene.node().systemctl("restart keepalived");
    })
}

fn the_interface_of_a_vip_is_down() -> Scene {
    let cluster = Cluster::new(1);
    cluster.nodes[0].sh("ip link add eth1 type veth peer name far; ip link set far up");
    started_with(cluster, "/24", "/24\n198.51.100.100 dev eth1")
}

/// Both nodes get the VIP on an interface that leads nowhere. The master names that too.
fn copied_to(link: &str) -> Scene {
    let cluster = Cluster::new(2).start();
    for node in &cluster.nodes {
        node.sh(&format!(
            "ip link add kube-ipvs0 type bridge; ip address add {VIP}/32 dev {link}"
        ));
    }
    let master = cluster.nodes[0].explain(&[]);
    assert!(
        master.exit == 65 && master.causes()[0].is("vip-leftover"),
        "{master}"
    );
    Scene::in_cluster(cluster, 1)
}

fn a_backup_answers_for_a_copy_on_lo() -> Scene {
    copied_to("lo").on_every_node().afterwards(|scene| {
        scene.cluster().nodes[0].explain(&[]).assert_errors(&[]);
    })
}

fn a_service_has_the_vip() -> Scene {
    copied_to("kube-ipvs0").by_hand("another address to the Service", |scene| {
        for node in &scene.cluster().nodes {
            node.sh("ip address flush dev kube-ipvs0");
        }
    })
}
