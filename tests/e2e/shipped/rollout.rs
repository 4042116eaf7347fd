//! The shipped playbook on three nodes that share a VIP.

use std::env::consts::ARCH;
use std::process::Command;

use apicheck_lab::{Cluster, KEEPALIVED_CONF, Output, VIP, binary, program};
use apicheck_support::FakeRoot;
use serde_json::json;

use super::ansible::assert_failed;
use super::in_tree;

/// Stands in for ssh, whose last two arguments are the host and its command.
const SSH: &str = r#"#!/bin/sh
while [ $# -gt 2 ]; do shift; done
exec sh "$(dirname "$0")/$1" "$2"
"#;

/// Rolls out the cluster's config with `old` replaced by `new`, from the client's network.
fn play(cluster: &Cluster, old: &str, new: &str, options: &[&str]) -> Output {
    let template = Cluster::config(0).replace("priority 0", "priority {{ priority }}");
    assert!(template.contains(old), "{template}");
    play_template(cluster, Some(&template.replace(old, new)), options)
}

/// Runs the playbook with a template of the operator's, or with none.
pub(super) fn play_template(cluster: &Cluster, template: Option<&str>, options: &[&str]) -> Output {
    let controller = FakeRoot::empty();
    controller.install("/ssh", 0o755, SSH);
    let mut inventory = "[keepalived]\n".to_owned();
    for (node, priority) in cluster.nodes.iter().zip([103, 102, 101]) {
        inventory += &format!("{} priority={priority}\n", node.name());
        let login = format!("exec {} sh -c \"$1\"", node.nsenter());
        controller.write(&format!("/{}", node.name()), login);
    }
    controller.write("/hosts", inventory);
    let built = format!("/apicheck-{ARCH}-unknown-linux-musl");
    controller.link(&built, binary().to_str().unwrap());

    let mut variables = json!({
        "ansible_become": false,
        "ansible_python_interpreter": "{{ ansible_playbook_python }}",
        "ansible_ssh_executable": controller.path("/ssh"),
        "ansible_ssh_transfer_method": "piped",
        "apicheck_dist": controller.directory(),
    });
    if let Some(template) = template {
        controller.write("/keepalived.conf.j2", template);
        variables["apicheck_keepalived_template"] = json!(controller.path("/keepalived.conf.j2"));
    }
    let mut playbook = Command::new(program("ansible-playbook"));
    playbook
        .current_dir(controller.directory())
        .env_clear()
        .envs([
            ("ANSIBLE_PIPELINING", "1"),
            ("ANSIBLE_REMOTE_TMP", "/run/ansible"),
            ("HOME", controller.directory()),
            ("LC_ALL", "C.UTF-8"),
            ("PATH", "/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"),
        ]);
    playbook
        .args(["-i", "hosts", "-e", &variables.to_string()])
        .args(options);
    playbook.arg(in_tree("contrib/ansible/playbook.yml"));
    cluster.client.in_network(|| Output::of(&mut playbook))
}

/// Asserts that every node runs the cluster's first config, and that the VIP works.
#[track_caller]
fn assert_as_new(cluster: &Cluster) {
    for (node, priority) in cluster.nodes.iter().zip([103, 102, 101]) {
        assert_eq!(node.read(KEEPALIVED_CONF), Cluster::config(priority));
        node.systemctl("is-active keepalived");
    }
    cluster.nodes[0].wait_for("the VIP to work on cp1", || {
        cluster.holders() == ["cp1"] && cluster.vip_works()
    });
}

#[track_caller]
fn assert_stopped_at_first(cluster: &Cluster, run: &Output, cause: &str) {
    assert_failed(run, cause);
    assert!(!run.stdout.contains("[cp2]"), "{run}");
    assert_as_new(cluster);
}

#[test]
fn a_config_that_would_kill_keepalived_is_never_loaded() {
    let cluster = Cluster::new(3).start();
    let calls = cluster.nodes[0].systemctl_calls();
    let run = play(&cluster, "eth0", "ens192", &[]);
    assert_eq!(cluster.nodes[0].systemctl_calls(), calls);
    assert_stopped_at_first(&cluster, &run, "interface-unusable");
}

#[test]
fn a_check_of_another_user_keeps_its_directory_and_the_reload_suits_systemd_219() {
    let cluster = Cluster::new(1).start();
    let node = &cluster.nodes[0];
    node.add_user("probe", 900, &[]);
    node.sh("install -d -m 750 -o probe -g probe /run/apicheck
             echo 'd /run/apicheck 0755 root root -' >/etc/tmpfiles.d/apicheck.conf");
    let as_probe = "9s --state-file /run/apicheck/api.state\"\n    user probe";
    let calls = node.systemctl_calls().len();
    play(&cluster, "9s\"", as_probe, &[]).success();

    assert_eq!(
        node.sh("stat -c '%a %U %G' /run/apicheck"),
        "750 probe probe\n"
    );
    assert_eq!(
        node.read("/etc/tmpfiles.d/apicheck.conf"),
        "d /run/apicheck 0750 probe probe -\n"
    );
    node.wait_for("the check to write its state", || {
        node.path("/run/apicheck/api.state").exists()
    });
    let reload = "reload-or-try-restart keepalived".to_owned();
    assert!(node.systemctl_calls()[calls..].contains(&reload));
}

#[test]
fn a_reload_that_kills_keepalived_is_taken_back() {
    let cluster = Cluster::new(3).start();
    // The file is spoilt after it was proven, as by a fault that no proof could foresee.
    let spoil = format!(
        "sed -i '/weight -30/,$s/eth0/ens192/' {KEEPALIVED_CONF}
         systemctl try-reload-or-restart keepalived"
    );
    let reload = json!({"apicheck_reload_command": ["sh", "-c", spoil]});
    let run = play(
        &cluster,
        "weight -20",
        "weight -30",
        &["-e", &reload.to_string()],
    );
    cluster.nodes[0].wait_for_syslog("permanent error");
    assert_stopped_at_first(&cluster, &run, "keepalived-down");
}

#[test]
fn a_reload_that_fails_with_keepalived_down_is_taken_back() {
    let cluster = Cluster::new(3).start();
    let fail = format!(
        "if grep -q 'weight -30' {KEEPALIVED_CONF}; then systemctl stop keepalived; exit 1; fi
         systemctl try-reload-or-restart keepalived"
    );
    let reload = json!({"apicheck_reload_command": ["sh", "-c", fail]});
    let run = play(
        &cluster,
        "weight -20",
        "weight -30",
        &["-e", &reload.to_string()],
    );
    assert_stopped_at_first(&cluster, &run, "The old files are back");
}

#[test]
fn a_reload_that_splits_the_group_is_taken_back() {
    let cluster = Cluster::new(3).start();
    let impatient = ["-e", "apicheck_settle_retries=1"];
    let run = play(
        &cluster,
        "virtual_router_id 51",
        "virtual_router_id 52",
        &impatient,
    );
    assert_stopped_at_first(&cluster, &run, "The old files are back");
}

#[test]
fn a_split_brain_and_a_dead_keepalived_further_down_the_list_are_repaired() {
    let cluster = Cluster::new(3).start();
    let (split, dead) = (&cluster.nodes[1], &cluster.nodes[2]);
    split.edit(
        KEEPALIVED_CONF,
        "virtual_router_id 51",
        "virtual_router_id 52",
    );
    split.systemctl("reload keepalived");
    dead.edit(KEEPALIVED_CONF, "eth0", "ens192");
    dead.systemctl("reload keepalived");
    dead.wait_for_syslog("permanent error");
    split.wait_for("two holders", || cluster.holders().len() == 2);

    play(&cluster, "", "", &[]).success();
    assert_as_new(&cluster);
}

#[test]
fn a_vip_that_is_mistyped_on_every_node_is_repaired_and_a_stopped_keepalived_stays_so() {
    let cluster = Cluster::new(3);
    let (holder, stopped) = (&cluster.nodes[0], &cluster.nodes[2]);
    cluster.edit_configs(VIP, "192.0.2.200");
    cluster.systemctl("start keepalived");
    holder.wait_for("the wrong VIP", || holder.holds("192.0.2.200"));
    stopped.wait_for_syslog("Entering BACKUP STATE");
    stopped.systemctl("stop keepalived");

    let said = play(&cluster, "", "", &[]).success();
    assert!(said.contains("keepalived is not running on cp3"), "{said}");
    stopped.sh("! /usr/local/bin/systemctl is-active keepalived");
    stopped.systemctl("start keepalived");
    assert_as_new(&cluster);
}

#[test]
fn a_keepalived_that_never_ran_is_not_started_when_its_bad_config_is_replaced() {
    let cluster = Cluster::new(1);
    cluster.edit_configs("eth0", "ens192");
    let said = play(&cluster, "", "", &[]).success();
    assert!(said.contains("keepalived is not running on cp1"), "{said}");
    cluster.nodes[0].sh("! /usr/local/bin/systemctl is-active keepalived");
}

#[test]
fn a_split_brain_that_the_role_cannot_repair_fails_the_play_at_its_end() {
    let cluster = Cluster::new(2).start();
    let deaf = &cluster.nodes[1];
    deaf.drop_packets("input", "ip protocol 112");
    deaf.wait_for("two holders", || cluster.holders().len() == 2);
    play(&cluster, "weight -20", "weight -30", &["--check"]).success();

    let run = play(&cluster, "", "", &["-e", "apicheck_settle_retries=1"]);
    assert_eq!(run.code, 2, "{run}");
    let (_, last_task) = run
        .stdout
        .rsplit_once("every node has had its turn")
        .unwrap();
    assert!(last_task.contains("split-brain"), "{run}");
}
