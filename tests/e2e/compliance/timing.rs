//! Does the VIP move within the predicted seconds, and not absurdly sooner?

use std::time::{Duration, Instant};

use apicheck_lab::{Network, wait_for_vip};

use super::harness::*;

/// A busy machine can only make a move later, so the fastest of some tries is keepalived's own time.
const TRIES: usize = 4;
/// While this exists, the check hangs: the worst case, which the prediction is for.
const HANG: &str = "/run/seen/hang";

struct Case {
    name: &'static str,
    script: &'static str,
    instance: &'static str,
}

const CASES: &[Case] = &[
    Case {
        name: "FAULT",
        script: "interval 2\nfall 2",
        instance: "",
    },
    Case {
        name: "a lower priority",
        script: "interval 2\ntimeout 1\nfall 2\nweight -20",
        instance: "",
    },
    Case {
        name: "preempt_delay and slow adverts",
        script: "interval 2\nweight -20",
        instance: "preempt_delay 2\nadvert_int 2",
    },
];

#[test]
fn the_vip_moves_within_the_predicted_time() {
    run_all(CASES, CASES.len(), |case| case.name, check);
}

fn config(case: &Case, priority: u8) -> String {
    let Case {
        script, instance, ..
    } = case;
    format!(
        "vrrp_script chk {{\nscript /opt/ha/hang\n{script}\n}}\n\
         vrrp_instance V {{\ninterface eth0\nvirtual_router_id 51\npriority {priority}\n{instance}\n\
         virtual_ipaddress {{\n192.0.2.100/24\n}}\ntrack_script {{\nchk\n}}\n}}\n"
    )
}

fn check(case: &Case) {
    let network = Network::new();
    let (first, second) = (network.node(1), network.node(2));
    let nodes = [&first, &second];
    let mut daemons = Vec::new();
    for (node, priority) in nodes.into_iter().zip([101, 100]) {
        prepare(node);
        node.install(
            "/opt/ha/hang",
            0o755,
            format!("#!/bin/sh\ntest -e {HANG} && exec sleep 60\nexit 0\n"),
        );
        daemons.push(node.keepalived(&config(case, priority)));
    }
    first.write("/opt/peer", config(case, 100));
    let report = explain(&first, &["--peer=/opt/peer"]);
    let predicted = Duration::from_millis(report.json["failover"][0]["after_ms"].as_u64().unwrap());

    let mut times = Vec::new();
    while times.len() < TRIES && times.iter().all(|time| *time > predicted) {
        first.sh(&format!("rm -f {HANG}"));
        wait_for_vip(&first, &nodes);
        let start = Instant::now();
        first.write(HANG, "");
        wait_for_vip(&second, &nodes);
        times.push(start.elapsed());
    }
    println!("{}: predicted {predicted:?}, took {times:?}", case.name);
    let fastest = *times.iter().min().unwrap();
    assert!(
        fastest <= predicted && fastest >= predicted / 3,
        "{predicted:?} against {times:?}"
    );
}
