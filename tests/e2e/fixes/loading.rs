//! Checks that keepalived drops or misreads, so that the VIP stays on a node whose API is down.

use apicheck_lab::{APICHECK, Cluster, KEEPALIVED_CONF, Node, VIP};

use super::Scene;

rows! {
    "config-syntax" => outage(track_script_is_misspelt),
    "config-syntax" => fix(a_line_is_in_the_wrong_block),
    "script-not-tracked" => outage(the_tracked_name_is_misspelt),
    "script-missing" => outage(the_scripts_path_is_misspelt),
    "script-missing: has no command" => outage(the_script_line_was_deleted),
    "script-insecure" => outage(anyone_may_write_the_scripts_directory),
    "script-insecure" => fix(the_script_is_in_a_home_directory),
    "script-not-executable" => fix(only_root_may_read_the_script),
    "script-missing: cannot access" => fix(only_root_may_enter_the_scripts_directory),
    "script-exec-fails: names the wrong address" => fix(the_hook_names_another_address),
    "script-user" => outage(the_scripts_user_does_not_exist),
    "script-exec-fails" => outage(the_script_has_dos_line_ends),
    "script-shell-syntax" => outage(a_second_test_follows_an_ampersand),
    "script-arguments-lost" => fix(the_command_has_no_quotes),
    "script-timeout" => fix(keepalived_stops_the_check_before_its_deadline),
}

const SCRIPT: &str = "/etc/keepalived/check.sh";

/// Two nodes. The first has this fault and holds the VIP, and then its API drains.
pub(super) fn draining_holder(fault: impl FnOnce(&Node)) -> Scene {
    let cluster = Cluster::new(2);
    fault(&cluster.nodes[0]);
    Scene::draining(cluster.start())
}

/// One node whose config has `new` for `old`.
pub(super) fn running_with(old: &str, new: &str) -> Scene {
    let cluster = Cluster::new(1);
    cluster.edit_configs(old, new);
    Scene::in_cluster(cluster.start(), 0)
}

/// Has the config run the check from a script with these line ends.
fn wrap(node: &Node, line_end: &str) {
    node.install(
        SCRIPT,
        0o755,
        format!(
            "#!/bin/sh{line_end}exec {}{line_end}",
            Cluster::check_command()
        ),
    );
    node.edit(KEEPALIVED_CONF, &Cluster::check_command(), SCRIPT);
}

fn track_script_is_misspelt() -> Scene {
    draining_holder(|node| node.edit(KEEPALIVED_CONF, "track_script", "track_scripts"))
}

fn a_line_is_in_the_wrong_block() -> Scene {
    running_with("    weight -20", "    weight -20\n    garp_master_delay 5")
}

fn the_tracked_name_is_misspelt() -> Scene {
    draining_holder(|node| node.edit(KEEPALIVED_CONF, "        chk", "        check"))
}

fn the_scripts_path_is_misspelt() -> Scene {
    let scene = draining_holder(|node| {
        wrap(node, "\n");
        node.edit(KEEPALIVED_CONF, "check.sh", "chek.sh");
    });
    scene.options(&["--run"])
}

fn the_script_line_was_deleted() -> Scene {
    draining_holder(|node| {
        node.sh(&format!(
            "sed -i -e '/^ *script \"/d' -e '/^ *timeout /d' {KEEPALIVED_CONF}"
        ));
    })
}

fn anyone_may_write_the_scripts_directory() -> Scene {
    draining_holder(|node| drop(node.sh("chmod 777 /usr/libexec/keepalived")))
}

fn the_scripts_user_does_not_exist() -> Scene {
    draining_holder(|node| {
        node.edit(
            KEEPALIVED_CONF,
            "    interval",
            "    user probe\n    interval",
        )
    })
}

fn the_script_has_dos_line_ends() -> Scene {
    draining_holder(|node| wrap(node, "\r\n")).options(&["--run"])
}

fn a_second_test_follows_an_ampersand() -> Scene {
    let both = format!("/usr/bin/true && {}", Cluster::check_command());
    draining_holder(|node| node.edit(KEEPALIVED_CONF, &Cluster::check_command(), &both))
        .options(&["--run"])
}

fn the_command_has_no_quotes() -> Scene {
    running_with(
        &format!("\"{}\"", Cluster::check_command()),
        &Cluster::check_command(),
    )
}

fn keepalived_stops_the_check_before_its_deadline() -> Scene {
    running_with("timeout 10", "timeout 8")
}

/// keepalived drops /opt/home/check.sh, which holds a password, after this change.
fn dropped_after(change: &str, user: &str) -> Scene {
    let node = Node::new();
    node.add_user("probe", 900, &[]);
    node.install("/opt/home/check.sh", 0o755, "#!/bin/sh\nPASSWORD=sesame\n");
    node.sh(change);
    let keepalived = node.keepalived(&format!(
        "global_defs {{\nenable_script_security\n}}
vrrp_script chk {{\nscript /opt/home/check.sh\nuser {user}\nweight -20\n}}
vrrp_instance api {{\ninterface eth0\nvirtual_router_id 51\npriority 101
virtual_ipaddress {{\n{VIP}/24\n}}\ntrack_script {{\nchk\n}}\n}}\n"
    ));
    node.wait_for_syslog("Entering BACKUP STATE");
    let runs = |scene: &Scene| drop(scene.node().wait_for_syslog("VRRP_Script(chk) succeeded"));
    Scene::on_node(node).keep(keepalived).afterwards(runs)
}

fn the_script_is_in_a_home_directory() -> Scene {
    dropped_after("chown -R probe /opt/home", "root")
}

fn only_root_may_read_the_script() -> Scene {
    dropped_after("chmod 600 /opt/home/check.sh", "probe")
}

fn only_root_may_enter_the_scripts_directory() -> Scene {
    dropped_after("chmod 700 /opt/home", "probe")
}

fn the_hook_names_another_address() -> Scene {
    let hook =
        format!("    notify_stop \"{APICHECK} notify --vip 192.0.2.10\"\n    virtual_router_id");
    running_with("    virtual_router_id", &hook)
}
