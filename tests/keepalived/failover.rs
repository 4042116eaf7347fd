//! The arithmetic: whether the VIP moves, to whom and when.

use apicheck_support::Basis;

use crate::bundle::{APICHECK, Bundle, CHECK, config};

fn node(priority: u8, lines: &str) -> String {
    config(CHECK, lines).replace("priority 101", &format!("priority {priority}"))
}

fn with_peer(priority: u8, lines: &str) -> Bundle {
    Bundle::new().with_peer("/cp2.conf", &node(priority, lines))
}

fn no_preempt(text: &str) -> String {
    text.replace("interface eth0", "nopreempt\ninterface eth0")
}

#[test]
fn too_small_a_weight_shows_the_sum_and_a_weight_that_works() {
    let words = ["130 is still above 100", "150 - 20 = 130", "weight -60"];
    let finding = with_peer(100, "").finds(node(150, ""), "error no-failover:4", &words);
    assert_eq!(finding.basis, Basis::Observed);
    with_peer(100, "weight -60").finds_nothing(node(150, "weight -60"));
}

#[test]
fn without_a_peer_the_sums_say_what_a_peer_needs_and_warn_of_nothing() {
    for (priority, weight, needed) in [(100, -2, 98), (150, -5, 145), (101, -1, 100)] {
        let bundle = Bundle::new();
        let report = bundle.examine(node(priority, &format!("weight {weight}")));
        assert_eq!(report.findings, []);
        assert_eq!(report.json["failover"][0]["needs_peer_above"], needed);
        let text = bundle.explain(&[]);
        text.says(&[&format!("moves only if a peer has more than {needed},")]);
        let row = text.stdout.lines().find(|line| line.contains(" failover "));
        assert!(
            row.unwrap().trim_start().starts_with('-'),
            "{}",
            text.stdout
        );
    }
    with_peer(140, "").finds_nothing(node(150, ""));

    let bundle = Bundle::new();
    bundle.write(
        crate::bundle::CONFIG,
        node(101, "weight 0").replace("check_api", "web"),
    );
    let text = bundle.explain(&[]);
    text.says(&["- failover", "if a peer is running"]);
}

#[test]
fn the_holder_wins_a_tie() {
    let bundle = with_peer(100, "weight -1");
    bundle.finds(
        node(101, "weight -1"),
        "error no-failover:5",
        &["100 is a tie"],
    );
    bundle.finds_nothing(node(100, "weight -1"));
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
    let report = bundle.examine(node(101, ""));
    report.assert_chains(&["peer-mismatch > no-failover"]);
    report
        .find("no-failover")
        .says(&["no peer has virtual_router_id 51"]);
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
fn only_priorities_that_survive_every_failure_get_a_tick() {
    for (priorities, weight, mark, outline) in [
        ([103, 102, 101], -3, true, None),
        ([103, 102, 101], -2, false, Some("warning no-failover:5")),
        ([102, 103, 101], -2, false, Some("warning no-failover:5")),
        ([101, 100, 100], -2, false, None),
        ([100, 101, 100], -2, false, None),
    ] {
        let [own, second, third] =
            priorities.map(|priority| node(priority, &format!("weight {weight}")));
        let bundle = Bundle::new()
            .with_peer("/cp2.conf", &second)
            .with_peer("/cp3.conf", &third);
        assert_eq!(
            bundle.outline(own),
            Vec::from_iter(outline),
            "{priorities:?}"
        );
        let text = bundle
            .explain(&["--peer", "/cp2.conf", "--peer", "/cp3.conf"])
            .stdout;
        let row = text
            .lines()
            .find(|line| line.contains(" failover "))
            .unwrap();
        assert_eq!(row.trim_start().starts_with('√'), mark, "{text}");
    }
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

/// `text` with a block above it, and a list that tracks the block in its instance.
fn tracking(text: &str, block: &str, list: &str) -> String {
    format!(
        "{block}\n{}",
        text.replace("track_script {", &format!("{list}\ntrack_script {{"))
    )
}

#[test]
fn a_tracked_process_counts_in_the_sums_and_has_sums_of_its_own() {
    let block = "vrrp_track_process proxy {\nprocess haproxy\nweight 30\n}";
    let tracked = |priority| tracking(&node(priority, ""), block, "track_process {\nproxy\n}");
    let report = with_peer(100, "").examine(tracked(101));
    report
        .find("no-failover: check_api")
        .says(&["131 - 20 = 111"]);
    let report = Bundle::new()
        .with_peer("/cp2.conf", &tracked(100))
        .examine(tracked(101));
    assert_eq!(report.findings, []);
    let process = &report.json["failover"][0];
    assert_eq!(process["tracked_by"], "track_process");
    assert_eq!(process["failing_priority"], 101);
}

#[test]
fn a_tracked_file_adds_its_number_times_its_weight() {
    let block = "track_file boost {\nfile /run/boost\nweight 10\n}";
    let text = tracking(&node(101, ""), block, "track_file {\nboost\n}");
    let bundle = with_peer(100, "");
    bundle.finds_nothing(&text);
    bundle.write("/run/boost", "3\n");
    bundle.finds(&text, "error no-failover:8", &["131 - 20 = 111"]);
}

#[test]
fn every_member_of_a_weighted_sync_group_must_want_to_move() {
    let grouped = |priority, tracks: &str| {
        let second = format!(
            "vrrp_instance WEB {{\ninterface eth1\nvirtual_router_id 52\npriority {priority}\n\
             virtual_ipaddress {{\n198.51.100.100\n}}\n{tracks}\n}}\n"
        );
        let group = "vrrp_sync_group G {\nsync_group_tracking_weight\ngroup {\nAPI\nWEB\n}\n}";
        node(priority, "") + &second + group
    };
    let tracks = "track_script {\ncheck_api\n}";
    let peer = |tracks| Bundle::new().with_peer("/cp2.conf", &grouped(100, tracks));
    for bundle in [Bundle::new(), peer("")] {
        let report = bundle.examine(grouped(101, ""));
        report.assert_errors(&["no-failover"]);
        report
            .find("no-failover")
            .says(&["every member", "`WEB` does not track `check_api`"]);
        assert_eq!(report.json["failover"][0]["moves"], false);
    }
    peer(tracks).finds_nothing(grouped(101, tracks));
}

#[test]
fn weight_zero_with_reverse_faults_a_healthy_node() {
    let bundle = Bundle::new();
    bundle.write(crate::bundle::CONFIG, node(101, "weight 0 reverse"));
    bundle
        .explain(&[])
        .says(&["`API` is in FAULT for as long as `check_api` passes"]);
}

#[test]
fn a_vip_for_a_database_or_a_web_server_may_have_weight_zero() {
    for command in [
        "/usr/bin/killall -0 haproxy",
        "/usr/bin/nc -z 127.0.0.1 3306",
        "/usr/bin/curl -fk https://localhost/healthz",
        &format!("{APICHECK} --insecure --url https://localhost/healthz"),
        CHECK,
    ] {
        let bundle = Bundle::new();
        let text = config(command, "weight 0")
            .replace("check_api", "service")
            .replace("API", "VI_1");
        bundle.finds_nothing(text);
        let printed = bundle
            .explain(&[])
            .stdout
            .replace("apicheck", "")
            .to_lowercase();
        for word in ["etcd", "kube", "api"] {
            assert!(!printed.contains(word), "{word} in {printed}");
        }
    }
}

#[test]
fn a_script_may_end_keepalived_through_its_pid() {
    let bundle = with_peer(100, "");
    for (ending, severity) in [
        ("kill $(cat /run/keepalived.pid)", "note"),
        ("read pid </run/keepalived.pid; kill -TERM $pid", "note"),
        ("pidof keepalived | xargs kill", "note"),
        ("kill -HUP $(cat /run/keepalived.pid)", "error"),
        ("kill $(cat /run/haproxy.pid)", "error"),
    ] {
        bundle.install(
            CHECK,
            0o755,
            format!("#!/bin/sh\npidof haproxy || {ending}\n"),
        );
        bundle.finds(node(150, ""), &format!("{severity} no-failover:4"), &[]);
    }
}

#[test]
fn a_bonus_beside_another_check_need_not_move_the_vip() {
    let block = "vrrp_script preferred {\nscript \"/usr/bin/true\"\nweight 1\n}";
    let tracked = |priority| tracking(&node(priority, ""), block, "track_script {\npreferred\n}");
    Bundle::new()
        .with_peer("/cp2.conf", &tracked(100))
        .finds_nothing(tracked(110));
}
