//! The demo and the measurements behind docs/performance.md. The Makefile has a target for each.

mod cost;
mod demo;
mod failover;
mod faults;
#[cfg(target_arch = "x86_64")]
mod hot_code;
mod listening;
mod measure;
mod outages;
mod scaling;
mod soak;
mod trace;

use std::env;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use apicheck_lab::{Node, table};

/// Makes the command for one release of kube-apiserver, given further flags.
type Release = fn(&Node, &[&str]) -> Command;

const RELEASES: [Release; 2] = [Node::apiserver_command, Node::old_apiserver_command];

const USAGE: &str = "\
usage: make demo | bench | failover | faults | listening | outages | soak | scaling [ARGS='...']

  demo                          the check against real servers, healthy and not
  bench [--runs N] [BINARY...]  CPU, wall time and memory beside the previous release and the
                                peers; the binaries given are measured too
  failover [--runs N] [WORD...] what clients lose in each event, N times for each recipe. Words pick
                                recipes: kubeadm, 0.2.0-direct, 0.2.0-haproxy, direct, unicast,
                                haproxy; and events: drain, return, crash, restart, freeze,
                                etcd-dies, etcd-cut-off, power, stall, etcd-stall, election,
                                reload, busy
  faults [WORD...]              each real fault beside a curl script and pgrep; with words, only
                                the faults whose names have one
  listening [--runs N]          the time that explain takes on a master, a backup and a split brain
  outages [--runs N | SEED...]  explain's scores on N new random changes, or on those of these seeds,
                                written as 17 or 100-159
  soak [--runs N]               N healthy runs, N/10 killed at random moments, and some that hang
  scaling [--runs N]            large inputs, and inputs past the limits

$APICHECK_BIN is the binary under test.";

fn main() -> ExitCode {
    // cargo adds --bench.
    let mut arguments: Vec<String> = env::args().skip(1).filter(|a| a != "--bench").collect();
    let runs = match take_runs(&mut arguments) {
        Ok(runs) => runs,
        Err(problem) => return usage(problem),
    };
    let Some((command, rest)) = arguments.split_first() else {
        println!("{USAGE}");
        return ExitCode::SUCCESS;
    };
    let sound = match (command.as_str(), runs, rest) {
        ("demo", None, []) => demo::run(),
        ("bench", _, binaries) => {
            let binaries: Vec<PathBuf> = binaries.iter().map(|path| in_tree(path)).collect();
            cost::run(runs.unwrap_or(300), &binaries)
        }
        #[cfg(target_arch = "x86_64")]
        ("hot-code", None, [map]) => hot_code::run(map),
        ("failover", _, words) => match failover::run(runs.unwrap_or(5), words) {
            Some(all_met) => all_met,
            None => return usage("no recipe or event has that name"),
        },
        ("faults", None, words) => faults::run(words),
        ("listening", _, []) => listening::run(runs.unwrap_or(5)),
        ("outages", _, words) => match outages::seeds(words, runs.unwrap_or(100)) {
            Some(seeds) => outages::run(&seeds),
            None => return usage("a seed is a number, or a range such as 100-159"),
        },
        // `outages` runs this on its nodes.
        ("stand-in", None, [address, stem, state]) => {
            outages::stand_in::serve(address, stem, state == "ready")
        }
        ("soak", _, []) => soak::run(runs.unwrap_or(10_000)),
        ("scaling", _, []) => scaling::run(runs.unwrap_or(15)),
        _ => return usage("unknown command or argument"),
    };
    if sound {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    }
}

fn take_runs(arguments: &mut Vec<String>) -> Result<Option<usize>, &'static str> {
    let Some(at) = arguments.iter().position(|argument| argument == "--runs") else {
        return Ok(None);
    };
    match arguments.get(at + 1).map(|runs| runs.parse()) {
        Some(Ok(runs @ 1..)) => {
            arguments.drain(at..at + 2);
            Ok(Some(runs))
        }
        _ => Err("--runs needs a positive number"),
    }
}

fn usage(problem: &str) -> ExitCode {
    eprintln!("{problem}\n{USAGE}");
    ExitCode::from(64)
}

/// Resolves a path against the top of the tree, since cargo starts us in tests/lab.
fn in_tree(path: &str) -> PathBuf {
    let top = Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2);
    top.expect("the top of the tree").join(path)
}
