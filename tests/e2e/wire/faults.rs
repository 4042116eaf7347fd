//! Each fault is one error, from either node, with no `--peer`.

use std::thread;

use apicheck_lab::{Cluster, KEEPALIVED_CONF, VIP, program};
use apicheck_support::Report;

use super::{MODES, cluster_in_every_mode, wait_for_modes};

/// What each node says once `holders` of them hold the VIP.
fn explain_everywhere(cluster: &Cluster, holders: usize) -> Vec<Report> {
    cluster.nodes[0].wait_for("the fault to show", || cluster.holders().len() == holders);
    thread::scope(|scope| {
        let nodes = cluster.nodes.iter();
        let runs: Vec<_> = nodes
            .map(|node| scope.spawn(|| node.explain(&[])))
            .collect();
        runs.into_iter().map(|run| run.join().unwrap()).collect()
    })
}

#[track_caller]
fn assert_only(report: &Report, chain: &str, cause: &str) {
    // A probe through the VIP fails or not, by which holder it happens to reach.
    let chains = report.chains();
    let chains: Vec<_> = chains
        .iter()
        .map(|chain| chain.trim_end_matches(" > vip-unreachable"))
        .collect();
    assert_eq!(chains, [chain], "{report}");
    assert!(
        report.findings[0].is(cause) && report.exit == 65,
        "{report}"
    );
}

#[test]
fn an_input_filter_is_found_in_every_mode() {
    let cluster = cluster_in_every_mode();
    let backup = &cluster.nodes[1];
    for adverts in ["ip protocol { 51, 112 }", "ip6 nexthdr 112"] {
        backup.drop_packets("input", adverts);
    }
    wait_for_modes(backup, MODES.len());
    let reports = explain_everywhere(&cluster, 2);
    for (report, cause) in reports
        .iter()
        .zip(["does not hear this node", "input filter"])
    {
        let split = report
            .findings
            .iter()
            .filter(|finding| finding.is("split-brain"));
        assert_eq!(
            split.filter(|finding| finding.caused_by.is_some()).count(),
            1 + MODES.len(),
            "{report}"
        );
        for finding in report
            .causes()
            .iter()
            .filter(|finding| !finding.effects.is_empty())
        {
            assert!(
                finding.is("adverts-blocked") && finding.message.contains(cause),
                "{report}"
            );
        }
        assert!(report.stderr.contains("listening for adverts"));
    }
    assert_eq!(
        reports[1]
            .causes()
            .iter()
            .filter(|cause| cause.is("adverts-blocked"))
            .count(),
        1
    );
    for finding in &reports[1].findings {
        if finding.is("adverts-blocked") {
            finding.follow(backup);
        }
    }
    wait_for_modes(backup, 0);
}

#[test]
fn lost_adverts_are_placed_from_either_node() {
    let chain = "adverts-blocked > split-brain";
    let cluster = Cluster::new(2).start();
    cluster.nodes[0].drop_packets("output", "ip protocol 112");
    let reports = explain_everywhere(&cluster, 2);
    assert_only(&reports[0], chain, "adverts-blocked: output filter");
    assert_only(&reports[1], chain, "adverts-blocked: beyond this node");

    cluster.network.drop_frames("ip protocol 112");
    cluster.nodes[0].clear_firewall();
    for report in explain_everywhere(&cluster, 2) {
        assert_only(&report, chain, "adverts-blocked: beyond this node");
    }
}

#[test]
fn a_password_that_differs_is_named_and_never_shown() {
    let cluster = Cluster::new(2);
    for (node, password) in cluster.nodes.iter().zip(["hunter21", "hunter22"]) {
        let block = format!("authentication {{\nauth_type PASS\nauth_pass {password}\n}}");
        node.edit(KEEPALIVED_CONF, "advert_int 1", &block);
    }
    cluster.systemctl("start keepalived");
    for report in explain_everywhere(&cluster, 2) {
        assert_only(
            &report,
            "peer-mismatch > split-brain",
            "peer-mismatch: auth_pass",
        );
        assert!(!report.json.to_string().contains("hunter2"), "{report}");
    }
}

/// The faster master keeps the slower one silent, so only its log tells of the difference.
#[test]
fn an_interval_that_differs_is_no_filter() {
    let cluster = Cluster::new(2);
    cluster.nodes[1].edit(KEEPALIVED_CONF, "advert_int 1", "advert_int 2");
    cluster.systemctl("start keepalived");
    for report in explain_everywhere(&cluster, 2) {
        assert_only(
            &report,
            "peer-mismatch > split-brain",
            "peer-mismatch: advert_int",
        );
    }
    let from_the_log = cluster.nodes[1].explain(&["--listen", "0"]);
    assert_only(&from_the_log, "peer-mismatch", "peer-mismatch: advert_int");
}

#[test]
fn the_odd_one_of_three_is_the_one_to_change() {
    let cluster = Cluster::new(3);
    cluster.nodes[0].edit(KEEPALIVED_CONF, "router_id 51", "router_id 52");
    cluster.systemctl("start keepalived");
    cluster.nodes[0].wait_for("two masters", || cluster.holders() == ["cp1", "cp2"]);
    let reports = explain_everywhere(&cluster, 2);
    for report in &reports {
        assert_only(
            report,
            "peer-mismatch > split-brain",
            "peer-mismatch: virtual_router_id",
        );
    }
    assert!(
        reports[2].findings[0].fix().starts_with("on 192.0.2.11,"),
        "{}",
        reports[2]
    );
}

#[test]
fn a_mistyped_unicast_peer_shows_on_both_nodes() {
    let cluster = Cluster::new(2);
    for (node, peer) in cluster.nodes.iter().zip(["192.0.2.21", "192.0.2.11"]) {
        node.edit(
            KEEPALIVED_CONF,
            "advert_int 1",
            &format!("unicast_peer {{\n{peer}\n}}"),
        );
    }
    cluster.systemctl("start keepalived");
    let reports = explain_everywhere(&cluster, 2);
    let chain = "peer-mismatch > split-brain";
    assert_only(&reports[0], chain, "peer-mismatch: lacks 192.0.2.12");
    let lost = reports[1].find("adverts-blocked");
    lost.says(&["unicast_peer lacks this node", "explain` on 192.0.2.11"]);
}

#[test]
fn a_group_with_the_next_address_is_not_given_the_vip() {
    let cluster = Cluster::new(1).start();
    let stranger = cluster.network.node(5);
    let _daemon = stranger.keepalived(
        "vrrp_instance web {\ninterface eth0\nvirtual_router_id 51\npriority 103\n\
         virtual_ipaddress {\n192.0.2.101\n}\n}\n",
    );
    stranger.wait_for("its own VIP", || stranger.holds("192.0.2.101"));
    let report = cluster.nodes[0].explain(&[]);
    let collision = report
        .find("vrid-collision")
        .says(&["another group", "mistyped"]);
    let has_command = collision.fix_steps.iter().any(|step| step.acts());
    assert!(!has_command && !report.has("peer-mismatch"), "{report}");
}

#[test]
fn a_printer_with_the_vip_is_no_split_brain() {
    let cluster = Cluster::new(2).start();
    let printer = cluster.network.node(4);
    printer.sh(&format!(
        "ip address flush dev eth0; ip address add {VIP}/24 dev eth0"
    ));
    for report in explain_everywhere(&cluster, 1) {
        assert_only(&report, "vip-conflict", "vip-conflict");
    }
}

#[test]
fn a_fault_of_the_old_config_does_not_bar_the_new_one() {
    let cluster = Cluster::new(2);
    let node = &cluster.nodes[1];
    node.edit(KEEPALIVED_CONF, "advert_int 1", "advert_int 2");
    cluster.systemctl("start keepalived");
    node.wait_for("two masters", || cluster.holders().len() == 2);
    node.edit(KEEPALIVED_CONF, "advert_int 2", "advert_int 1");
    let report = node.explain(&["--config", KEEPALIVED_CONF]);
    report.assert_errors(&[]).find("split-brain");
    assert!(
        report.exit == 0 && !report.has("adverts-blocked"),
        "{report}"
    );
}

#[test]
fn a_leftover_on_a_backup_needs_no_log() {
    let cluster = Cluster::new(2);
    let backup = &cluster.nodes[1];
    let silent = format!(
        "exec {} --dont-fork --no-syslog",
        program("keepalived").display()
    );
    backup.define_service("keepalived", &silent);
    let cluster = cluster.start();
    let backup = &cluster.nodes[1];
    backup.sh(&format!("ip address add {VIP}/24 dev eth0"));
    assert_only(
        &backup.explain(&[]),
        "vip-leftover > split-brain",
        "vip-leftover",
    );
}
