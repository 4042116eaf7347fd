//! However a run is killed, the state and metrics files stay whole.
//!
//! Each run dies at a random system call. A random delay would nearly always find it waiting for
//! the server, and files change only in system calls.

use std::ffi::OsString;
use std::fs;
use std::process::Command;

use apicheck::report::state::State;
use apicheck_lab::{Node, program};

use super::{METRICS, STATE};
use crate::{measure, table, trace};

#[derive(Default)]
struct Tally {
    killed: usize,
    /// Killed after it had replaced one of the files, or begun to.
    while_recording: usize,
    bad_states: usize,
    bad_metrics: usize,
}

/// Prints a table. Returns whether the targets were met.
pub fn run(kills: usize) -> bool {
    let node = Node::new();
    let _etcd = node.etcd(&[]);
    let _apiserver = node.apiserver(&[]);
    let passing = super::command_line(&node);
    // Mixing verdicts makes the state change, and the metrics change length.
    let failing = [&passing[..], &["--url=https://127.0.0.1:1".to_owned()]].concat();
    let tally = node.in_network(|| kill_at_random(&node, [&passing, &failing], kills));

    let (code, _) = node.in_network(|| measure::outcome(&passing));
    let strays = files(&node).len() - 2;
    let zero = |what: &str, count: usize| (vec![what.to_owned(), count.to_string()], count == 0);
    let rows = [
        zero("State files that did not parse", tally.bad_states),
        zero("Metrics files that did not parse", tally.bad_metrics),
        zero(
            "Failures of the next whole run",
            usize::from(code != Some(0)),
        ),
        zero("Stray files after that run", strays),
    ];
    let title = format!(
        "{} runs killed, {} while recording",
        tally.killed, tally.while_recording
    );
    table::judge(&[&title, "Measured", "None"], rows)
}

fn kill_at_random(node: &Node, commands: [&[String]; 2], kills: usize) -> Tally {
    let lifetimes = commands.map(|argv| trace::kill_at_step(argv, usize::MAX));
    let mut random = fastrand::Rng::with_seed(1);
    let mut tally = Tally::default();
    while tally.killed < kills {
        let which = random.usize(..2);
        let before = files(node);
        let step = random.usize(1..=lifetimes[which]);
        let killed = trace::kill_at_step(commands[which], step) >= step;
        tally.killed += usize::from(killed);
        if files(node) != before {
            tally.while_recording += usize::from(killed);
            tally.bad_states += usize::from(!state_parses(node));
            tally.bad_metrics += usize::from(!metrics_parse(node));
        }
    }
    tally
}

/// The name and contents of each file in the state directory.
fn files(node: &Node) -> Vec<(OsString, Vec<u8>)> {
    let entries = fs::read_dir(node.path("/run/apicheck")).expect("the state directory");
    let file = |entry: fs::DirEntry| (entry.file_name(), fs::read(entry.path()).expect("a record"));
    entries.flatten().map(file).collect()
}

fn state_parses(node: &Node) -> bool {
    State::parse(node.read(STATE).as_bytes()).is_ok()
}

/// promtool accepts a file that is cut short between lines, so the metrics are counted too.
fn metrics_parse(node: &Node) -> bool {
    let text = node.read(METRICS);
    let mut promtool = Command::new(program("promtool"));
    let output = node.feed(promtool.args(["check", "metrics"]), text.as_bytes());
    let has = |name| text.contains(&format!("\napicheck_{name}{{"));
    output.code == 0
        && ["up", "exit_code", "reason", "last_run_timestamp_seconds"].map(has) == [true; 4]
}
