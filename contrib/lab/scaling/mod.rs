//! `make scaling`: what large inputs cost, and how inputs past the limits are refused.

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
/// At the usual size start-up is most of the cost, and would hide a quadratic parser.
const SCALES: [usize; 3] = [1, 10, 100];
/// "About ten times", for ten times the input.
const MOST_GROWTH: f64 = 12.0;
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
    node.in_network(|| growth(&node, runs) & refusals(&node, runs))
}

fn growth(node: &Node, runs: usize) -> bool {
    let row = |&(name, make): &(&str, growing::Maker)| {
        let sites = SCALES.map(|_| Site::new(node));
        let jobs = [0, 1, 2].map(|step| make(&sites[step], SCALES[step]));
        for job in &jobs {
            assert_eq!(attempt(job), Ok(()), "{name}");
        }
        let rounds: Vec<_> = (0..runs).map(|_| jobs.each_ref().map(cpu)).collect();
        let cost = [0, 1, 2].map(|step| milliseconds(median(rounds.iter().map(|cpu| cpu[step]))));
        let worst = f64::max(cost[1] / cost[0], cost[2] / cost[1]);

        let mut cells = vec![name.to_owned(), format!("{} bytes", sites[0].bytes())];
        cells.extend(cost.map(|ms| format!("{ms:.1}")));
        cells.push(format!("{worst:.1}×"));
        (cells, worst <= MOST_GROWTH)
    };
    let target = format!("At most {MOST_GROWTH}×");
    let header = [
        "Input",
        "Usual size",
        "CPU, ms",
        "At 10×",
        "At 100×",
        "Steepest step",
        &target,
    ];
    table::judge(&header, growing::INPUTS.iter().map(row))
}

fn refusals(node: &Node, runs: usize) -> bool {
    let row = |&(name, make): &(&str, oversized::Maker)| {
        let site = Site::new(node);
        let job = make(&site);
        let refused = attempt(&job).inspect_err(|output| eprintln!("{name}: {output}"));
        let run = |_| measure::time(&mut measure::quiet(&capped(&job))).wall;
        let wall = median((0..runs).map(run));
        let cells = vec![
            name.to_owned(),
            match refused {
                Ok(()) => job.code.to_string(),
                Err(_) => "WRONG".to_owned(),
            },
            format!("{:.0}", milliseconds(wall)),
            format!("{:.1}", trace::peak_rss_mib(&capped(&job))),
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

/// Runs the job, and returns its output unless it ended as it should.
fn attempt(job: &Job) -> Result<(), String> {
    let (code, text) = measure::outcome(&capped(job));
    if code == Some(job.code) && text.contains(job.says) {
        return Ok(());
    }
    Err(format!(
        "expected exit {} and `{}`, got {code:?}: {text}",
        job.code, job.says
    ))
}

fn cpu(job: &Job) -> Duration {
    measure::time(&mut measure::quiet(&capped(job))).cpu
}

fn capped(job: &Job) -> Vec<String> {
    let mut argv = vec![
        program("prlimit").display().to_string(),
        format!("--as={MEMORY_CAP}"),
        binary().display().to_string(),
    ];
    argv.extend_from_slice(&job.arguments);
    argv
}
