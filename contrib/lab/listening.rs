//! `make listening`: how long `explain` takes on a running cluster with `advert_int 1`.

use std::time::{Duration, Instant};

use apicheck_lab::{Cluster, Node, table};

use crate::measure::{machine, median};

const HEALTHY_TARGET: Duration = Duration::from_secs(4);
const LISTENING_LIMIT: Duration = Duration::from_secs(15);

pub fn run(runs: usize) -> bool {
    let cluster = Cluster::with_apiservers(2, &[]).start();
    let (master, backup) = (&cluster.nodes[0], &cluster.nodes[1]);
    let mut rows = vec![
        row("A healthy master", master, 0, HEALTHY_TARGET, runs),
        row("A healthy backup", backup, 0, HEALTHY_TARGET, runs),
    ];
    backup.drop_packets("input", "ip protocol 112");
    backup.wait_for("a split brain", || cluster.holders().len() == 2);
    rows.push(row("A split brain", backup, 65, LISTENING_LIMIT, runs));
    drop(cluster);
    let cluster = Cluster::with_apiservers(2, &[]).behind_haproxy().start();
    for (name, node) in ["master", "backup"].iter().zip(&cluster.nodes) {
        let name = format!("A healthy {name} with haproxy");
        rows.push(row(&name, node, 0, HEALTHY_TARGET, runs));
    }
    println!("{runs} runs each, on {}\n", machine());
    table::judge(&["Node", "Median", "Slowest", "Target"], rows)
}

/// The cells, and whether every run met the target.
fn row(name: &str, node: &Node, code: i32, target: Duration, runs: usize) -> (Vec<String>, bool) {
    let time = |_| {
        let start = Instant::now();
        let output = node.apicheck(&["explain"]);
        assert_eq!(output.code, code, "{output}");
        start.elapsed()
    };
    let times: Vec<Duration> = (0..runs).map(time).collect();
    let slowest = times.iter().copied().max().unwrap_or_default();
    let figures =
        [median(times), slowest, target].map(|time| format!("{:.1} s", time.as_secs_f64()));
    (
        [&[name.to_owned()][..], &figures].concat(),
        slowest <= target,
    )
}
