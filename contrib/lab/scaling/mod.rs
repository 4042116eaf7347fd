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
    node.in_network(|| growth(&node, runs) & refusals(&node, runs))
}

fn growth(node: &Node, runs: usize) -> bool {
    let row = |&(name, make, largest): &(&str, growing::Maker, usize)| {
        let scales = [1, 10, largest];
        let sites = scales.map(|_| Site::new(node));
        let jobs = [0, 1, 2].map(|step| make(&sites[step], scales[step]));
        for job in &jobs {
            assert_eq!(attempt(job), Ok(()), "{name}");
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
