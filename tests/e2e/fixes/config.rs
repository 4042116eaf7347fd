//! keepalived's config as a whole: what it rejects, what the peers' files show, and where blocks stand.

use apicheck_lab::{APICHECK, Cluster, KEEPALIVED_CONF};

use super::Scene;

rows! {
    "config-rejected: not from 1 to 255" => outage(the_router_id_is_300),
    "config-rejected: has no virtual_router_id" => outage(a_reload_brings_no_router_id),
    "config-rejected: has the router id of" => outage(two_instances_share_a_router_id),
    "config-rejected: has no interface" => outage(no_interface_is_named),
    "peer-mismatch: virtual_router_id" => outage(the_router_ids_are_52_51_and_51),
    "reload-needed: stays dropped" => outage(a_dropped_script_got_its_mode_back_and_no_reload),
    "config-syntax: outside every instance" => fix(all_that_init_prints_is_pasted_at_the_end),
    "script-not-tracked: does not track" => fix(the_script_is_defined_below_the_instance),
    "script-user: a reload drops" => outage(a_reload_dropped_a_script_above_script_user),
    "no-failover: stays on 192.0.2.11" => fix(a_backup_hears_a_holder_that_would_stay),
    "no-failover" => outage(one_member_of_a_sync_group_tracks_the_check),
}

const ROUTER_ID: &str = "virtual_router_id 51";

/// One node on which keepalived exits at its start, because of this edit.
pub(super) fn rejected(old: &str, new: &str) -> Scene {
    let cluster = Cluster::new(1);
    cluster.edit_configs(old, new);
    cluster.systemctl("start keepalived");
    cluster.nodes[0].wait_for_syslog("permanent error");
    Scene::in_cluster(cluster, 0)
}

fn second_instance(router_id: u8, priority: u8) -> String {
    format!(
        "vrrp_instance WEB {{\n    interface eth0\n    virtual_router_id {router_id}\n    \
         priority {priority}\n    virtual_ipaddress {{\n        192.0.2.101/24\n    }}\n}}\n"
    )
}

fn the_router_id_is_300() -> Scene {
    rejected(ROUTER_ID, "virtual_router_id 300")
}

fn no_interface_is_named() -> Scene {
    rejected("interface eth0", "")
}

fn two_instances_share_a_router_id() -> Scene {
    rejected(
        "vrrp_instance",
        &(second_instance(51, 100) + "vrrp_instance"),
    )
}

fn a_reload_brings_no_router_id() -> Scene {
    let cluster = Cluster::new(1).start();
    cluster.edit_configs(ROUTER_ID, "");
    cluster.systemctl("reload keepalived");
    cluster.nodes[0].wait_for_syslog("permanent error");
    // The address stays behind, and nothing would move it.
    Scene::in_cluster(cluster, 0).vip_test(|scene| {
        let has_daemon = scene.node().sh("pidof keepalived || true").trim() != "";
        has_daemon && scene.cluster().vip_works()
    })
}

fn the_router_ids_are_52_51_and_51() -> Scene {
    let cluster = Cluster::new(3);
    let odd = &cluster.nodes[0];
    odd.edit(KEEPALIVED_CONF, ROUTER_ID, "virtual_router_id 52");
    odd.write("/opt/cp2.conf", cluster.nodes[1].read(KEEPALIVED_CONF));
    odd.write("/opt/cp3.conf", cluster.nodes[2].read(KEEPALIVED_CONF));
    cluster.systemctl("start keepalived");
    odd.wait_for("two holders", || cluster.holders().len() == 2);
    Scene::in_cluster(cluster, 0).options(&["--peer=/opt/cp2.conf", "--peer=/opt/cp3.conf"])
}

fn a_dropped_script_got_its_mode_back_and_no_reload() -> Scene {
    let cluster = Cluster::new(2);
    let node = &cluster.nodes[0];
    node.sh(&format!("install -D -m 644 {APICHECK} /opt/ha/apicheck"));
    node.edit(KEEPALIVED_CONF, APICHECK, "/opt/ha/apicheck");
    let cluster = cluster.start();
    cluster.nodes[0].sh("chmod 755 /opt/ha/apicheck");
    Scene::draining(cluster)
}

fn all_that_init_prints_is_pasted_at_the_end() -> Scene {
    let cluster = Cluster::new(1);
    let node = &cluster.nodes[0];
    node.write(
        KEEPALIVED_CONF,
        second_instance(51, 100).replace("2.101", "2.100"),
    );
    node.sh(&format!("{APICHECK} init >>{KEEPALIVED_CONF}"));
    Scene::in_cluster(cluster.start(), 0).afterwards(|scene| {
        drop(
            scene
                .node()
                .wait_for_syslog("VRRP_Script(apicheck) succeeded"),
        )
    })
}

fn the_script_is_defined_below_the_instance() -> Scene {
    let cluster = Cluster::new(1);
    let text = cluster.nodes[0].read(KEEPALIVED_CONF);
    let (above, instance) = text.split_at(text.find("vrrp_instance").unwrap());
    let (globals, script) = above.split_at(above.find("vrrp_script").unwrap());
    cluster.nodes[0].write(KEEPALIVED_CONF, format!("{globals}{instance}{script}"));
    Scene::in_cluster(cluster.start(), 0)
        .afterwards(|scene| drop(scene.node().wait_for_syslog(") succeeded")))
}

fn one_member_of_a_sync_group_tracks_the_check() -> Scene {
    let cluster = Cluster::new(2);
    for (node, priority) in cluster.nodes.iter().zip([101, 100]) {
        let text = node.read(KEEPALIVED_CONF);
        let name = text
            .split("vrrp_instance ")
            .nth(1)
            .unwrap()
            .split(' ')
            .next()
            .unwrap();
        let group = format!(
            "vrrp_sync_group G {{\nsync_group_tracking_weight\ngroup {{\n{name}\nWEB\n}}\n}}\n"
        );
        node.write(
            KEEPALIVED_CONF,
            format!("{text}{}{group}", second_instance(52, priority)),
        );
    }
    Scene::draining(cluster.start()).on_every_node()
}

fn a_reload_dropped_a_script_above_script_user() -> Scene {
    let cluster = Cluster::new(2);
    let text = cluster.nodes[0].read(KEEPALIVED_CONF);
    let (globals, rest) = text.split_at(text.find("vrrp_script").unwrap());
    cluster.nodes[0].write(KEEPALIVED_CONF, format!("{rest}{globals}"));
    let cluster = cluster.start();
    cluster.nodes[0].systemctl("reload keepalived");
    cluster.nodes[0].wait_for_syslog("Unable to set default user");
    Scene::draining(cluster)
}

fn a_backup_hears_a_holder_that_would_stay() -> Scene {
    let cluster = Cluster::new(2);
    cluster.nodes[1].write(KEEPALIVED_CONF, Cluster::config(50));
    Scene::in_cluster(cluster.start(), 1).on_every_node()
}
