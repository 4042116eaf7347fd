//! What a script asks, and whether keepalived can run it.

use apicheck_lab::{APICHECK, Cluster, KEEPALIVED_CONF};

use super::Scene;

rows! {
    "script-not-executable" => outage(the_check_lost_its_mode_and_an_apiserver_drains),
}

const SCRIPT: &str = "/etc/keepalived/check";

fn the_check_lost_its_mode_and_an_apiserver_drains() -> Scene {
    let cluster = Cluster::new(2);
    let node = &cluster.nodes[0];
    node.sh(&format!("install -m 644 {APICHECK} {SCRIPT}"));
    node.edit(KEEPALIVED_CONF, APICHECK, SCRIPT);
    let cluster = cluster.start();
    cluster.set_ready(0, false);
    Scene::in_cluster(cluster, 0)
        .options(&["--run"])
        .afterwards(|scene| scene.cluster().set_ready(0, true))
}
