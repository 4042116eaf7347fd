//! Two or three nodes: does the VIP move when the check fails on the first, and then on all?

use std::thread;
use std::time::{Duration, Instant};

use apicheck_lab::{Network, Node, vip_holders, wait_for_vip};
use apicheck_support::Severity;

use super::harness::*;

/// A check's interval and an election, with room to spare. That the VIP stays can only be shown
/// by watching it for this long.
const WATCH: Duration = Duration::from_secs(7);

struct Case {
    name: &'static str,
    /// Each node's priority, with any further lines for its instance.
    instances: &'static [&'static str],
    /// Lines for the script's block.
    script: &'static str,
    /// What follows the name in `track_script`.
    track: &'static str,
    /// Further blocks, above the instance.
    blocks: &'static str,
    /// Who holds the VIP after the first node has failed.
    holder: usize,
    held_when_all_fail: bool,
}

const fn case(
    name: &'static str,
    instances: &'static [&'static str],
    script: &'static str,
    holder: usize,
) -> Case {
    Case {
        name,
        instances,
        script,
        track: "",
        blocks: "",
        holder,
        held_when_all_fail: true,
    }
}

const fn faulting(case: Case) -> Case {
    Case {
        held_when_all_fail: false,
        ..case
    }
}

const PAIR: &[&str] = &["101", "100"];
const STUBBORN: &[&str] = &["101\nnopreempt", "100\nnopreempt"];
const CASES: &[Case] = &[
    faulting(case("no weight", PAIR, "", 2)),
    faulting(case("no weight and nopreempt", STUBBORN, "", 2)),
    case("a weight that suffices", PAIR, "weight -2\nfall 2", 2),
    case("a tie", PAIR, "weight -1", 1),
    case(
        "a gap wider than the weight",
        &["150", "100"],
        "weight -20",
        1,
    ),
    case("a positive weight", PAIR, "weight 2", 2),
    case(
        "a positive weight that is too small",
        &["110", "100"],
        "weight 2",
        1,
    ),
    case("nopreempt", STUBBORN, "weight -20", 1),
    case(
        "nopreempt on the holder alone",
        &["101\nnopreempt", "100"],
        "weight -20",
        2,
    ),
    case(
        "preempt_delay",
        &["101", "100\npreempt_delay 2"],
        "weight -20",
        2,
    ),
    case(
        "a priority that cannot fall below 1",
        &["5", "1"],
        "weight -20",
        1,
    ),
    case(
        "priorities that meet at 254",
        &["254", "253"],
        "weight 20",
        1,
    ),
    case(
        "the best of two peers",
        &["103", "101", "102"],
        "weight -20",
        3,
    ),
    case(
        "a lower peer that may preempt",
        &["103", "101", "102\nnopreempt"],
        "weight -20",
        2,
    ),
    Case {
        track: "weight -60",
        ..case("a weight in track_script", &["150", "100"], "weight -20", 2)
    },
    case("a reversed weight", PAIR, "weight -3 reverse", 1),
    Case {
        blocks: "track_file boost {\nfile /run/seen/boost\nweight 10\ninit_file 3\n}",
        ..case(
            "a tracked file on the holder",
            &["101\ntrack_file {\nboost\n}", "100"],
            "weight -20",
            1,
        )
    },
    Case {
        blocks: "vrrp_instance W {\ninterface eth0\nvirtual_router_id 52\n@cp1 priority 101\n\
                 virtual_ipaddress {\n192.0.2.101\n}\n}\n\
                 vrrp_sync_group G {\nsync_group_tracking_weight\ngroup {\nV\nW\n}\n}",
        ..case(
            "a sync group in which one member tracks",
            PAIR,
            "weight -20",
            1,
        )
    },
    Case {
        blocks: "vrrp_instance W {\ninterface eth0\nvirtual_router_id 52\n@cp1 priority 101\n\
                 virtual_ipaddress {\n192.0.2.101\n}\ntrack_script {\nchk\n}\n}\n\
                 vrrp_sync_group G {\nsync_group_tracking_weight\ngroup {\nV\nW\n}\n}",
        ..case("a sync group in which both track", PAIR, "weight -20", 2)
    },
];

fn config(case: &Case, instance: &str) -> String {
    let Case {
        script,
        track,
        blocks,
        ..
    } = case;
    format!(
        "vrrp_script chk {{\nscript {RECORD}\ninterval 1\ntimeout 20\n{script}\n}}\n{blocks}\n\
         vrrp_instance V {{\nstate BACKUP\ninterface eth0\nvirtual_router_id 51\npriority {instance}\n\
         virtual_ipaddress {{\n192.0.2.100/24\n}}\ntrack_script {{\nchk {track}\n}}\n}}\n"
    )
}

#[test]
fn the_vip_moves_as_predicted() {
    run_all(CASES, 8, |case| case.name, check);
}

fn check(case: &Case) {
    let network = Network::new();
    let nodes: Vec<Node> = (1..=case.instances.len())
        .map(|n| network.node(n as u8))
        .collect();
    let nodes: Vec<&Node> = nodes.iter().collect();
    let first = nodes[0];
    let (mut daemons, mut arguments) = (Vec::new(), Vec::new());
    for (node, instance) in nodes.iter().zip(case.instances) {
        prepare(node);
        daemons.push(node.keepalived(&config(case, instance)));
        node.wait_for_syslog("VRRP_Script(chk) succeeded");
        wait_for_vip(first, &nodes);
        first.write(&format!("/opt/{}", node.name()), config(case, instance));
        arguments.push(format!("--peer=/opt/{}", node.name()));
    }
    let arguments: Vec<&str> = arguments[1..].iter().map(String::as_str).collect();
    let report = explain(first, &arguments);
    let mut predictions = report.json["failover"].as_array().unwrap().iter();
    let predicted = predictions
        .find(|prediction| prediction["instance"] == "V")
        .unwrap();
    let holder = nodes[case.holder - 1];
    let moves = case.holder != 1;
    assert_eq!(predicted["moves"], moves, "{report}");
    assert_eq!(
        report.ids_of(Severity::Error).contains(&"no-failover"),
        !moves && !case.script.contains("reverse")
    );
    assert_eq!(predicted["held_when_all_fail"], case.held_when_all_fail);

    first.write(FAIL, "");
    let failed = Instant::now();
    first.wait_for_syslog("VRRP_Script(chk) failed");
    if moves {
        assert_eq!(predicted["to"], format!("/opt/{}", holder.name()));
        wait_for_vip(holder, &nodes);
        println!(
            "{}: moved in {} ms",
            case.name,
            failed.elapsed().as_millis()
        );
    } else {
        thread::sleep(WATCH);
        assert_eq!(vip_holders(&nodes), [first.name()]);
    }
    let (healthy, failing) = (
        &predicted["healthy_priority"],
        &predicted["failing_priority"],
    );
    if is_reference(&report) && !failing.is_null() && failing != healthy {
        first.wait_for_syslog(&format!("effective priority from {healthy} to {failing}"));
    }

    for node in &nodes[1..] {
        node.write(FAIL, "");
        node.wait_for_syslog("VRRP_Script(chk) failed");
    }
    if case.held_when_all_fail {
        thread::sleep(WATCH);
    }
    let holders = usize::from(case.held_when_all_fail);
    first.wait_for("the VIP to settle", || vip_holders(&nodes).len() == holders);
}
