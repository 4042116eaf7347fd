//! What a verdict is about, and what keepalived's log adds to it.

use apicheck_lab::{APICHECK, Cluster, KEEPALIVED_CONF};
use apicheck_support::Severity;

#[test]
fn a_dead_keepalived_is_an_error_but_not_for_a_candidate() {
    let cluster = Cluster::new(1);
    let before = cluster.nodes[0].explain(&[]);
    assert_eq!(before.exit, 65, "{before}");
    before.find("keepalived-down").says(&["not been started"]);

    let cluster = cluster.start();
    let node = &cluster.nodes[0];
    node.sh(&format!("cp {KEEPALIVED_CONF} /run/good.conf"));
    node.edit(KEEPALIVED_CONF, "interface eth0", "interface ens192");
    let edited = node.explain(&[]);
    edited.assert_errors(&["interface-unusable"]);
    edited.find("interface-unusable").says(&["interface eth0"]);
    node.systemctl("reload keepalived");
    node.wait_for_syslog("Stopped Keepalived");
    let dead = node.explain(&[]);
    assert_eq!((dead.exit, dead.json["scope"].as_str()), (65, Some("node")));
    assert_eq!(dead.causes()[0].id, "interface-unusable", "{dead}");
    let down = dead.find("keepalived-down");
    down.says(&["Non-existent interface", "permanent error CONFIG"]);
    assert!(
        down.caused_by.is_some() && dead.find("vip-leftover").caused_by.is_some(),
        "{dead}"
    );

    let candidate = node.explain(&["--config", "/run/good.conf"]);
    assert_eq!(candidate.exit, 0, "{candidate}");
    assert_eq!(
        candidate.find("keepalived-down").severity,
        Severity::Warning
    );
}

#[test]
fn a_vip_is_seen_to_be_unheld_when_only_the_state_file_shows_that_keepalived_ran() {
    let cluster = Cluster::new(1);
    cluster.edit_configs("--timeout 9s", "--timeout 9s --state-file /run/chk.state");
    let cluster = cluster.start();
    let node = &cluster.nodes[0];
    node.wait_for("a state file", || node.path("/run/chk.state").exists());
    node.systemctl("stop keepalived");
    node.sh("rm /var/log/syslog");
    let report = node.explain(&[]);
    assert_eq!(report.json["scope"], "node", "{report}");
    report.find("vip-unheld").says(&["nobody holds"]);
}

#[test]
fn an_absent_interface_that_keepalived_waits_for_is_not_why_it_is_down() {
    let cluster = Cluster::new(1);
    cluster.edit_configs("global_defs {", "global_defs {\n    dynamic_interfaces");
    cluster.edit_configs("interface eth0", "interface ens192");
    cluster.systemctl("start keepalived");
    let node = &cluster.nodes[0];
    node.wait_for_syslog("FAULT");
    node.systemctl("stop keepalived");
    let report = node.explain(&[]);
    let down = report.find("keepalived-down");
    assert!(down.caused_by.is_none(), "{report}");
    down.says(&["systemctl start keepalived"]);
}

#[test]
fn a_config_that_was_emptied_is_blamed_and_not_the_kubeconfigs() {
    let cluster = Cluster::with_apiservers(1, &[]).start();
    let node = &cluster.nodes[0];
    node.write(KEEPALIVED_CONF, "");
    node.systemctl("reload keepalived");
    node.wait_for("the VIP to go", || cluster.holders().is_empty());
    let report = node.explain(&[]);
    report.causes()[0].says(&["the config has no vrrp_instance"]);
    assert_eq!(report.find("vip-unreachable").caused_by, Some(0));
}

#[test]
fn flapping_is_named_with_each_move_and_is_history_after_a_restart() {
    let cluster = Cluster::new(2);
    cluster.edit_configs("interval 2", "interval 1");
    cluster.edit_configs("advert_int 1", "version 3\n    advert_int 0.5");
    let cluster = cluster.start();
    let node = &cluster.nodes[0];
    for round in 1..=3 {
        for (is_ready, holder) in [(false, "cp2"), (true, "cp1")] {
            cluster.set_ready(0, is_ready);
            node.wait_for("the VIP to move", || cluster.holders() == [holder]);
        }
        if round == 1 {
            let once = node.explain(&[]);
            assert!(!once.has("vip-flapping"), "{once}");
        }
    }
    // The check's own lines stand between keepalived's, as on a real node.
    assert!(node.read("/var/log/syslog").contains(" node apicheck["));
    let report = node.explain(&[]);
    report
        .assert_errors(&["check-flaky", "vip-flapping"])
        .find("vip-flapping")
        .says(&[
            "api gave up the VIP: chk failed with shutting-down (exit 43)",
            "api took the VIP: chk passed",
        ]);
    assert!(
        report.json["timeline"].as_array().unwrap().len() >= 7,
        "{report}"
    );
    cluster.nodes[1]
        .explain(&[])
        .find("vip-flapping")
        .says(&["192.0.2.11 had only priority 83"]);

    node.systemctl("restart keepalived");
    node.wait_for("the VIP to return", || cluster.holders() == ["cp1"]);
    let later = node.explain(&[]);
    assert!(!later.has("vip-flapping"), "{later}");
    assert!(
        later.json["timeline"]
            .to_string()
            .contains("keepalived was stopped")
    );
}

#[test]
fn a_named_daemon_whose_instance_was_renamed_is_sound_and_its_complaints_are_quoted() {
    let cluster = Cluster::new(2);
    cluster.edit_configs("global_defs {", "instance blue\nglobal_defs {");
    let cluster = cluster.start();
    let backup = &cluster.nodes[1];
    backup.edit(KEEPALIVED_CONF, "vrrp_instance api", "vrrp_instance vip");
    backup.edit(KEEPALIVED_CONF, "advert_int 1", "garp_master_delay soon");
    backup.systemctl("reload keepalived");
    backup.wait_for_syslog("Reload complete");
    let report = backup.explain(&[]);
    report.assert_errors(&[]);
    let complaint = report.find("daemon-complains");
    complaint.says(&["invalid number 'soon'"]);
    let source = complaint.source.as_deref().map(str::trim);
    assert_eq!(source, Some("garp_master_delay soon"), "{report}");
}

#[test]
fn a_master_that_keeps_stalling_is_an_error_in_its_own_words() {
    let cluster = Cluster::new(1).start();
    let node = &cluster.nodes[0];
    node.sh("pid=$(cat /run/vrrp.pid)
        for round in 1 2; do kill -STOP $pid; sleep 3.2; kill -CONT $pid; sleep 0.3; done");
    let report = node.explain(&[]);
    assert_eq!(report.causes()[0].id, "daemon-complains", "{report}");
    report.assert_errors(&["daemon-complains"]);
    report.find("daemon-complains").says(&["timer expired"]);
}

#[test]
fn a_disabled_unit_is_not_what_stopped_keepalived() {
    let cluster = Cluster::new(1).start();
    cluster.systemctl("disable --now keepalived");
    let report = cluster.nodes[0].explain(&[]);
    assert_eq!(report.causes()[0].id, "keepalived-down", "{report}");
    report
        .find("keepalived-down")
        .says(&["it was asked to stop"]);
}

#[test]
fn too_few_descriptors_prove_nothing() {
    let cluster = Cluster::new(1).start();
    let output = cluster.nodes[0].sh(&format!(
        "prlimit --nofile=4 {APICHECK} explain || echo exit $?"
    ));
    assert!(
        output.contains("cannot read /proc: ") && output.ends_with("exit 66\n"),
        "{output}"
    );
}
