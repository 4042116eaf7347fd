//! The arithmetic: whether the VIP moves, to whom and when.

use apicheck_support::Basis;

use crate::bundle::{Bundle, CHECK, config};

fn node(priority: u8, lines: &str) -> String {
    config(CHECK, lines).replace("priority 101", &format!("priority {priority}"))
}

fn with_peer(priority: u8, lines: &str) -> Bundle {
    Bundle::new().with_peer("/cp2.conf", &node(priority, lines))
}

fn no_preempt(text: &str) -> String {
    text.replace("interface eth0", "nopreempt")
}

#[test]
fn too_small_a_weight_shows_the_sum_and_a_weight_that_works() {
    let words = ["130 is still above 100", "150 - 20 = 130", "weight -60"];
    let finding = with_peer(100, "").finds(node(150, ""), "error no-failover:4", &words);
    assert_eq!(finding.basis, Basis::Observed);
    with_peer(100, "weight -60").finds_nothing(node(150, "weight -60"));
}

#[test]
fn without_a_peer_the_assumption_is_stated() {
    let finding = Bundle::new().finds(
        node(150, ""),
        "warning no-failover:4",
        &["100 is assumed", "--peer"],
    );
    assert_eq!(finding.basis, Basis::Inferred);
    with_peer(140, "").finds_nothing(node(150, ""));
}

#[test]
fn the_holder_wins_a_tie() {
    for bundle in [with_peer(100, "weight -1"), Bundle::new()] {
        bundle.finds(
            node(101, "weight -1"),
            "error no-failover:5",
            &["100 is a tie"],
        );
    }
    with_peer(100, "weight -1").finds_nothing(node(100, "weight -1"));
}

#[test]
fn a_positive_weight_lifts_the_healthy_peer() {
    with_peer(100, "weight 2").finds_nothing(node(101, "weight 2"));
    let words = ["112 - 2 = 110", "102", "weight 20"];
    with_peer(100, "weight 2").finds(node(110, "weight 2"), "error no-failover:5", &words);
}

#[test]
fn kubeadms_numbers_are_sound_and_slow() {
    let lines = "weight -2\nfall 10\nrise 2";
    let words = ["up to 38s", "fall 10 x interval 3s = 30s"];
    with_peer(100, lines).finds(node(101, lines), "note slow-failover:3", &words);
}

#[test]
fn it_is_the_peers_nopreempt_that_counts() {
    let stubborn = Bundle::new().with_peer("/cp2.conf", &no_preempt(&node(100, "")));
    stubborn.finds(
        node(101, ""),
        "error no-failover:4",
        &["`nopreempt`", "cp2.conf"],
    );
    Bundle::new().finds(
        no_preempt(&node(101, "")),
        "error no-failover:8",
        &["assumed"],
    );
    with_peer(100, "").finds(
        no_preempt(&node(101, "")),
        "warning no-failover:4",
        &["on the peer"],
    );
}

#[test]
fn a_backup_is_told_that_its_master_would_stick() {
    with_peer(150, "").finds(
        node(100, ""),
        "warning no-failover:4",
        &["on the peer", "130"],
    );
}

#[test]
fn a_peer_with_another_router_id_is_no_peer() {
    let bundle = Bundle::new().with_peer("/cp2.conf", &node(100, "").replace("51", "52"));
    bundle.finds(
        node(101, ""),
        "error no-failover:7",
        &["no peer has virtual_router_id 51"],
    );
}

#[test]
fn weight_zero_can_leave_nobody_holding_the_vip() {
    let text = node(101, "weight 0");
    with_peer(100, "weight 0").finds(
        &text,
        "warning all-fail-no-vip:5",
        &["kubeadm init", "weight -21"],
    );
    with_peer(100, "").finds_nothing(text);
}

#[test]
fn a_script_that_stops_keepalived_needs_no_weight() {
    let bundle = with_peer(100, "");
    bundle.install(
        CHECK,
        0o755,
        "#!/bin/sh\npidof haproxy || systemctl stop keepalived\n",
    );
    bundle.finds(node(150, ""), "note no-failover:4", &["stop keepalived"]);
}

#[test]
fn one_file_can_serve_every_node() {
    let text = node(101, "").replace(
        "priority 101",
        "@cp1 priority 150\n@cp2 priority 100\n@cp3 priority 140",
    );
    let on_cp1 = |peer| {
        let bundle = Bundle::new().with_peer(peer, &text);
        bundle.write("/etc/hostname", "cp1\n");
        bundle.outline(&text)
    };
    assert_eq!(on_cp1("/shared.conf"), ["error no-failover:4"]);
    assert_eq!(on_cp1("/cp3.conf"), [""; 0]);
}

#[test]
fn the_best_peer_that_may_preempt_takes_over() {
    let bundle = (with_peer(90, "").with_peer("/cp3.conf", &node(95, "")))
        .with_peer("/cp4.conf", &no_preempt(&node(100, "")));
    let report = bundle.examine(node(101, ""));
    assert_eq!(report.json["failover"][0]["to"], "/cp3.conf");
}

#[test]
fn the_time_is_detection_plus_election() {
    for (lines, millis) in [
        ("fall 2", 3000 + 3000 + 3000 + 4609),
        ("fall 2\ntimeout 4", 3000 + 6000 + 4000 + 4609),
        ("weight 0\ntimeout 1", 3000 + 1000 + 1609),
    ] {
        let report = Bundle::new().examine(node(101, lines));
        assert_eq!(report.json["failover"][0]["after_ms"], millis, "{lines}");
    }
}
