//! `make scaling`: what large inputs cost up to the limits, and how inputs past them are refused.

mod adverts;
mod fullest;
mod growing;
mod oversized;
mod site;

use std::time::Duration;

use apicheck::format::text::size;
use apicheck_lab::{Node, binary, program};

use self::site::{Job, Site};
use crate::measure::{self, median, milliseconds};
use crate::{table, trace};

/// Address space, which is stricter than resident size: it counts the binary and thread stacks.
const MEMORY_CAP: usize = 32 << 20;
/// The address space in which `explain` must run, whatever is within its limits.
const EXPLAIN_CAP: usize = 64 << 20;
/// Ten times the input may cost twelve times the CPU.
const SLACK: f64 = 1.2;
const QUICKLY: Duration = Duration::from_millis(500);

/// Prints the figures. Returns whether the targets were met.
pub fn run(runs: usize) -> bool {
    println!(
        "Medians of {runs} runs with {} of address space; {}.\n",
        size(MEMORY_CAP),
        measure::machine()
    );
    let node = Node::new();
    node.install_pki();
    let are_met = node.in_network(|| growth(&node, runs) & refusals(&node, runs));
    println!("With {} of address space:\n", size(EXPLAIN_CAP));
    are_met & node.in_network(|| fullest(&node)) & adverts::run()
}

fn growth(node: &Node, runs: usize) -> bool {
    let row = |&(name, make, largest): &(&str, growing::Maker, usize)| {
        let scales = [1, 10, largest];
        let sites = scales.map(|_| Site::new(node));
        let jobs = [0, 1, 2].map(|step| make(&sites[step], scales[step]));
        for job in &jobs {
            assert_eq!(attempt(job, MEMORY_CAP), Ok(()), "{name}");
        }
        let rounds: Vec<_> = (0..runs).map(|_| jobs.each_ref().map(cpu)).collect();
        let cost = [0, 1, 2].map(|step| milliseconds(median(rounds.iter().map(|cpu| cpu[step]))));
        let each = |step: usize| cost[step] / scales[step] as f64;

        let cells = vec![
            name.to_owned(),
            format!("{:.1} KiB", sites[0].bytes() as f64 / 1024.0),
            format!("{:.1}", cost[0]),
            format!("{:.1}", cost[1]),
            format!("{:.1} at {largest}×", cost[2]),
        ];
        (
            cells,
            each(1) <= each(0) * SLACK && each(2) <= each(1) * SLACK,
        )
    };
    let header = [
        "Input",
        "Usual size",
        "CPU, ms",
        "At 10×",
        "Larger still",
        "At most linear",
    ];
    table::judge(&header, growing::INPUTS.iter().map(row))
}

fn refusals(node: &Node, runs: usize) -> bool {
    let row = |&(name, make): &(&str, oversized::Maker)| {
        let site = Site::new(node);
        let job = make(&site);
        let refused = attempt(&job, MEMORY_CAP).inspect_err(|output| eprintln!("{name}: {output}"));
        let run = |_| measure::time(&mut measure::quiet(&capped(&job, MEMORY_CAP))).wall;
        let wall = median((0..runs).map(run));
        let cells = vec![
            name.to_owned(),
            match refused {
                Ok(()) => job.code.to_string(),
                Err(_) => "WRONG".to_owned(),
            },
            format!("{:.0}", milliseconds(wall)),
            format!("{:.1}", trace::peak_rss_mib(&capped(&job, MEMORY_CAP))),
        ];
        (cells, refused.is_ok() && wall <= QUICKLY)
    };
    let target = format!("Refused in {} ms", QUICKLY.as_millis());
    let header = [
        "Input past a limit",
        "Exit",
        "Wall, ms",
        "Peak RSS, MiB",
        &target,
    ];
    table::judge(&header, oversized::INPUTS.iter().map(row))
}

fn fullest(node: &Node) -> bool {
    let row = |&(name, fill, says): &(&str, fullest::Filler, &'static str)| {
        let site = Site::new(node);
        fill(&site);
        let job = fullest::job(&site, says);
        let finished =
            attempt(&job, EXPLAIN_CAP).inspect_err(|output| eprintln!("{name}: {output:.500}"));
        // Ample room, so that a miss too has its figure.
        let argv = capped(&job, 32 * EXPLAIN_CAP);
        let cells = vec![
            name.to_owned(),
            format!(
                "{:.0}",
                milliseconds(measure::time(&mut measure::quiet(&argv)).cpu)
            ),
            format!("{:.1}", trace::peak_rss_mib(&argv)),
        ];
        (cells, finished.is_ok())
    };
    let header = [
        "Input at the limits",
        "CPU, ms",
        "Peak RSS, MiB",
        "Runs to its end",
    ];
    table::judge(&header, fullest::INPUTS.iter().map(row))
}

/// Runs the job, and returns its output unless it ended as it should.
fn attempt(job: &Job, cap: usize) -> Result<(), String> {
    let (code, text) = measure::outcome(&capped(job, cap));
    if code == Some(job.code) && text.contains(job.says) {
        return Ok(());
    }
    Err(format!(
        "expected exit {} and `{}`, got {code:?}: {text}",
        job.code, job.says
    ))
}

fn cpu(job: &Job) -> Duration {
    measure::time(&mut measure::quiet(&capped(job, MEMORY_CAP))).cpu
}

fn capped(job: &Job, cap: usize) -> Vec<String> {
    let mut argv = vec![
        program("prlimit").display().to_string(),
        format!("--as={cap}"),
        binary().display().to_string(),
    ];
    argv.extend_from_slice(&job.arguments);
    argv
}
