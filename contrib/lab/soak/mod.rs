//! `make soak`: many runs against healthy servers, runs killed at random moments, runs that hang.

mod healthy;
mod killed;
mod overshoot;

use apicheck_lab::{CA, Node, binary};

use crate::measure;

const STATE: &str = "/run/apicheck/soak.state";
const METRICS: &str = "/run/apicheck/soak.prom";

/// Prints the figures. Returns whether the targets were met.
pub fn run(runs: usize) -> bool {
    println!("{}.\n", measure::machine());
    let mut met = true;
    for release in crate::RELEASES {
        met &= healthy::run(release, runs);
    }
    met & killed::run(runs.div_ceil(10)) & overshoot::run()
}

/// The check with its default deadline, keeping both kinds of record on the node.
fn command_line(node: &Node) -> Vec<String> {
    node.sh("install -d /run/apicheck");
    let mut argv = vec![binary().display().to_string()];
    for (option, path) in [
        ("--ca", CA),
        ("--state-file", STATE),
        ("--metrics-file", METRICS),
        ("--syslog-socket", "/dev/log"),
    ] {
        argv.push(format!("{option}={}", node.path(path).display()));
    }
    argv
}
