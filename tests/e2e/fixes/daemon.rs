//! keepalived itself: its process, its unit and its log.

use apicheck_lab::Cluster;

use super::Scene;

rows! {
    "reload-needed" => fix(an_edit_was_never_loaded),
}

fn an_edit_was_never_loaded() -> Scene {
    let cluster = Cluster::new(1).start();
    cluster.edit_configs("weight -20", "weight -30");
    Scene::in_cluster(cluster, 0)
}
