//! Weights and priorities that keep the VIP on the wrong node, or on none.

use apicheck_lab::{Cluster, KEEPALIVED_CONF, VIP};
use apicheck_support::Authority;

use super::Scene;
use super::loading::draining_holder;

rows! {
    "no-failover" => outage(the_weight_is_less_than_the_gap_between_priorities),
    "no-failover" => outage(the_backups_have_nopreempt),
    "all-fail-no-vip" => fix(every_node_fails_with_weight_zero),
    "slow-failover" => fix(ten_failures_are_needed),
    "instance-unguarded" => fix(the_instance_has_no_check),
}

const PEER: &str = "/opt/cp2.conf";

fn the_weight_is_less_than_the_gap_between_priorities() -> Scene {
    let scene = draining_holder(|node| {
        node.edit(KEEPALIVED_CONF, "priority 103", "priority 150");
        node.write(PEER, Cluster::config(102));
    });
    scene.options(&["--peer", PEER])
}

fn the_backups_have_nopreempt() -> Scene {
    let cluster = Cluster::new(2).start();
    cluster.edit_configs("state BACKUP", "state BACKUP\n    nopreempt");
    cluster.systemctl("reload keepalived");
    cluster.nodes[1].wait_for_syslog("Reloading");
    Scene::draining(cluster).on_every_node()
}

fn every_node_fails_with_weight_zero() -> Scene {
    let cluster = Cluster::new(2);
    cluster.edit_configs("weight -20", "weight 0");
    let cluster = cluster.start();
    cluster.set_ready(0, false);
    cluster.set_ready(1, false);
    for node in &cluster.nodes {
        node.wait_for_syslog("Entering FAULT");
    }
    cluster.nodes[0].wait_for("nobody to hold the VIP", || cluster.holders().is_empty());
    Scene::in_cluster(cluster, 0)
        .on_every_node()
        .afterwards(|scene| {
            let has_holder = || scene.cluster().holders().len() == 1;
            scene
                .node()
                .wait_for("a failing node to hold the VIP", has_holder);
        })
}

fn ten_failures_are_needed() -> Scene {
    let cluster = Cluster::new(1);
    cluster.edit_configs("interval 2", "interval 3\n    fall 10");
    cluster.edit_configs(" --timeout 9s", "");
    cluster.edit_configs("timeout 10", "timeout 3");
    cluster.nodes[0].write(PEER, Cluster::config(102));
    Scene::in_cluster(cluster.start(), 0).options(&["--peer", PEER])
}

fn the_instance_has_no_check() -> Scene {
    let cluster = Cluster::new(2);
    let node = &cluster.nodes[0];
    let config = node.read(KEEPALIVED_CONF);
    let instance = &config[config.find("vrrp_instance").unwrap()..];
    node.write(
        KEEPALIVED_CONF,
        instance.replace("    track_script {\n        chk\n    }\n", ""),
    );
    // It is the certificate that shows the VIP to be the API's.
    let served =
        Authority::new("kubernetes").issue("kube-apiserver", &["kubernetes", VIP], -1..365);
    node.write("/etc/kubernetes/pki/apiserver.crt", served.certificate);
    Scene::in_cluster(cluster.start(), 0).afterwards(|scene| {
        let (cluster, node) = (scene.cluster(), scene.node());
        node.wait_for_syslog("VRRP_Script(apicheck) succeeded");
        cluster.set_ready(0, false);
        node.wait_for("the VIP to move", || cluster.holders() == ["cp2"]);
        cluster.set_ready(0, true);
    })
}
