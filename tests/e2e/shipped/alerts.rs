//! Outages in the lab, whose real metrics must fire the shipped alerts under promtool.

use std::fs;
use std::process::Command;

use apicheck_lab::{CA, Cluster, KEEPALIVED_CONF, Node, Output, VIP, program};
use apicheck_support::{Authority, Clients, Server, reply};
use serde_json::{Value, json};

use super::in_tree;

const CHECK_METRICS: &str = "/run/check.prom";
const EXPLAIN_METRICS: &str = "/run/explain.prom";

/// How long the outage has lasted when the alerts are looked at.
const MINUTES: u32 = 11;

/// Whether the files go on being written.
#[derive(Clone, Copy)]
enum Writers {
    Running,
    Stopped,
}

#[test]
fn a_healthy_cluster_fires_nothing_and_a_split_brain_fires_its_alert() {
    let cluster = start(Cluster::new(2));
    let healthy = metrics(&cluster);
    assert_firing(&healthy, Writers::Running, ".*", 0);
    assert_firing(
        &healthy,
        Writers::Stopped,
        "Apicheck(Explain)?NotRunning",
        2,
    );

    let backup = &cluster.nodes[1];
    backup.drop_packets("input", "ip protocol 112");
    backup.wait_for("two holders", || cluster.holders().len() == 2);
    assert_alert(&cluster, "ApicheckSplitBrain");
}

#[test]
fn an_unreachable_vip_fires_its_alert() {
    let cluster = start(Cluster::new(2));
    let from_others = format!("iif eth0 ip daddr {VIP} tcp dport 6443");
    cluster.nodes[0].drop_packets("input", &from_others);
    assert!(!cluster.vip_works());
    assert_alert(&cluster, "ApicheckVipUnreachable");
}

#[test]
fn a_full_etcd_fires_its_alert() {
    let mut cluster = Cluster::without_api(1);
    let node = cluster.nodes[0].clone();
    cluster.servers = vec![
        node.etcd(&["--quota-backend-bytes=8388608"]),
        node.apiserver(&[]),
    ];
    let cluster = start(cluster);
    let pki = "/etc/kubernetes/pki/etcd";
    node.sh(&format!(
        "while head -c 400000 /dev/zero | tr '\\0' x | {} --cacert {pki}/ca.crt --cert {pki}/peer.crt \
         --key {pki}/peer.key --endpoints https://127.0.0.1:2379 put filler; do :; done",
        program("etcdctl").display()
    ));
    assert!(!node.etcd_is_healthy());
    assert_alert(&cluster, "ApicheckEtcdUnhealthy");
}

#[test]
fn every_apiserver_failing_behind_haproxy_fires_its_alerts() {
    let cluster = start(Cluster::new(2).behind_haproxy());
    for (index, node) in cluster.nodes.iter().enumerate() {
        node.clear_syslog();
        cluster.set_ready(index, false);
    }
    for node in &cluster.nodes {
        node.wait_for_syslog("VRRP_Script(chk) failed");
    }
    assert_alert(&cluster, "ApicheckNoApiserver");
    assert_alert(&cluster, "ApicheckFailingEverywhere");
}

#[test]
fn an_expiring_certificate_behind_haproxy_fires_its_alert() {
    let cluster = Cluster::without_api(1);
    let (node, ca) = (&cluster.nodes[0], Authority::new("kubernetes"));
    cluster.trust(&ca);
    let pair = ca.issue("kube-apiserver", &["kubernetes", VIP], -1..5);
    let listener = node.in_network(|| std::net::TcpListener::bind("0.0.0.0:6443").unwrap());
    Server::https_on(listener, &pair, Clients::Any, reply(200, "ok"));
    let cluster = start(cluster.behind_haproxy());
    assert!(!cluster.nodes[0].read(KEEPALIVED_CONF).contains(CA));
    assert_alert(&cluster, "ApicheckExplainCertificateExpiringSoon");
}

fn start(cluster: Cluster) -> Cluster {
    let with_metrics = format!("--timeout 9s --metrics-file {CHECK_METRICS}");
    cluster.edit_configs("--timeout 9s", &with_metrics);
    let cluster = cluster.start();
    for node in &cluster.nodes {
        node.wait_for_syslog("VRRP_Script(chk) succeeded");
    }
    cluster
}

/// Asserts that the cluster's metrics fire this alert, even if they are never written again.
#[track_caller]
fn assert_alert(cluster: &Cluster, name: &str) {
    let metrics = metrics(cluster);
    assert_firing(&metrics, Writers::Running, name, 1);
    assert_firing(&metrics, Writers::Stopped, name, 1);
}

/// Each node's name, and what node_exporter would find there after a run of `explain`.
fn metrics(cluster: &Cluster) -> Vec<(String, String)> {
    let of_node = |node: &Node| {
        let run = node.apicheck(&["explain", "--metrics-file", EXPLAIN_METRICS]);
        assert!([0, 65].contains(&run.code), "{run}");
        let text = node.read(CHECK_METRICS) + &node.read(EXPLAIN_METRICS);
        let mut promtool = Command::new(program("promtool"));
        node.feed(promtool.args(["check", "metrics"]), text.as_bytes())
            .success();
        (node.name(), text)
    };
    cluster.nodes.iter().map(of_node).collect()
}

/// Asserts how many different alerts fire, of those whose names match a pattern.
#[track_caller]
fn assert_firing(metrics: &[(String, String)], writers: Writers, pattern: &str, count: usize) {
    let series: Vec<Value> = (metrics.iter())
        .flat_map(|(node, text)| scrapes(node, text, writers))
        .collect();
    let firing = format!("ALERTS{{alertstate='firing', alertname=~'{pattern}'}}");
    let test = json!({
        "rule_files": [in_tree("contrib/prometheus/alerts.yml")],
        "tests": [{
            "interval": "1m",
            "input_series": series,
            "promql_expr_test": [{
                "eval_time": format!("{MINUTES}m"),
                "expr": format!("count(count by (alertname) ({firing})) or vector(0)"),
                "exp_samples": [{"labels": "{}", "value": count}],
            }],
        }],
    });
    let directory = tempfile::tempdir().unwrap();
    let file = directory.path().join("test.yml");
    fs::write(&file, test.to_string()).unwrap();
    let run = Output::of(
        Command::new(program("promtool"))
            .args(["test", "rules"])
            .arg(file),
    );
    let samples: Vec<&Value> = series.iter().map(|series| &series["series"]).collect();
    assert_eq!(run.code, 0, "{run}\n{samples:#?}");
}

/// The series that Prometheus would store from a node. promtool's clock starts at 0, so times move.
fn scrapes(node: &str, text: &str, writers: Writers) -> Vec<Value> {
    let samples: Vec<(&str, f64)> = (text.lines())
        .filter(|line| !line.starts_with('#'))
        .map(|line| line.rsplit_once(' ').unwrap())
        .map(|(series, value)| (series, value.parse().unwrap()))
        .collect();
    let is_last_run = |series: &str| series.contains("_last_run_timestamp_seconds");
    let (_, now) = *samples
        .iter()
        .find(|(series, _)| is_last_run(series))
        .unwrap();

    let scrape = |(series, value): (&str, f64)| {
        let (name, labels) = series.split_once('{').unwrap_or((series, "}"));
        let (first, step) = match (is_last_run(name), writers) {
            (true, Writers::Running) => (0.0, 60),
            (true, Writers::Stopped) => (0.0, 0),
            _ if name.ends_with("_timestamp_seconds") => (value - now, 0),
            _ => (value, 0),
        };
        json!({
            "series": format!("{name}{{job=\"node\",instance=\"{node}\",{labels}"),
            "values": format!("{first}+{step}x{MINUTES}"),
        })
    };
    samples.into_iter().map(scrape).collect()
}
