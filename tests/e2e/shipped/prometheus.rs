//! Real metrics files, held against promtool and the shipped alert rules.

use std::fs;
use std::process::Command;

use apicheck_lab::{Node, program};

use super::in_tree;

const METRICS: &str = "/run/apicheck.prom";

#[test]
fn metrics_pass_promtool_and_have_all_that_the_alerts_use() {
    let node = Node::new();
    let _etcd = node.etcd(&[]);
    let mut apiserver = node.apiserver(&[]);

    let healthy = checked_metrics(&node, 0);
    let rules = fs::read_to_string(in_tree("contrib/prometheus/alerts.yml")).unwrap();
    let words = rules.split(|c: char| !c.is_ascii_lowercase() && c != '_');
    let is_of_check = |word: &&str| word.starts_with("apicheck_") && !word.contains("_explain_");
    let used: Vec<&str> = words.filter(is_of_check).collect();
    assert!(used.contains(&"apicheck_up"));
    for name in used {
        assert!(
            healthy.contains(&format!("\n{name}{{")),
            "no {name} in\n{healthy}"
        );
    }
    for label in ["tag", "reason", "role", "subject"] {
        assert!(
            healthy.contains(&format!("{label}=\"")),
            "no {label} in\n{healthy}"
        );
    }

    apiserver.kill();
    let failing = checked_metrics(&node, 21);
    assert!(failing.contains("reason=\"refused\""), "{failing}");
}

/// Runs the check, and returns its metrics once promtool has accepted them.
fn checked_metrics(node: &Node, code: i32) -> String {
    let output = node.apicheck(&[
        "--kubeconfig=/etc/kubernetes/scheduler.conf",
        "--url=https://127.0.0.1:6443/readyz",
        "--url=https://127.0.0.1:6443/livez",
        "--timeout=60s",
        "--metrics-file",
        METRICS,
    ]);
    assert_eq!(output.code, code, "{output}");
    let metrics = node.read(METRICS);
    let mut promtool = Command::new(program("promtool"));
    node.feed(promtool.args(["check", "metrics"]), metrics.as_bytes())
        .success();
    metrics
}
