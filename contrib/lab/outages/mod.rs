//! `make outages`: how well `explain` sees faults that nobody chose.
//!
//! A seed draws a cluster and one change to it. Nothing says beforehand whether the change does
//! harm. Only clients do: one on the nodes' network, and one behind a router.

mod changes;
mod clients;
mod score;
mod site;
pub mod stand_in;
mod trial;

use std::panic::catch_unwind;
use std::sync::Mutex;
use std::thread;

use apicheck_lab::binary;

use self::trial::Plan;
use crate::measure;

/// Trials mostly wait for keepalived's timers.
const TRIALS_PER_CORE: usize = 5;

/// The seeds to run: those that the words name, as `17` or `100-159`, or else `count` new ones.
pub fn seeds(words: &[String], count: usize) -> Option<Vec<u64>> {
    if words.is_empty() {
        return Some((fastrand::u64(100_000..1_000_000)..).take(count).collect());
    }
    let mut seeds = Vec::new();
    for word in words {
        let (first, last) = word.split_once('-').unwrap_or((word, word));
        seeds.extend(first.parse::<u64>().ok()?..=last.parse().ok()?);
    }
    (!seeds.is_empty()).then_some(seeds)
}

/// Prints each trial, each miss and the scores. Returns whether the targets were met.
pub fn run(seeds: &[u64]) -> bool {
    println!(
        "{} trials of {}; {}.\n",
        seeds.len(),
        binary().display(),
        measure::machine()
    );
    let (waiting, trials) = (Mutex::new(seeds.iter()), Mutex::new(Vec::new()));
    let next_seed = || waiting.lock().expect("lock").next().copied();
    let work = || {
        while let Some(seed) = next_seed() {
            let plan = Plan::draw(seed);
            // A panic has printed its cause.
            match catch_unwind(|| trial::run(&plan)) {
                Ok(trial) => {
                    println!("{seed}: {}: {}", trial.truth, plan.change);
                    trials.lock().expect("lock").push((plan, trial));
                }
                Err(_) => println!("{seed}: the lab failed: {}", plan.change),
            }
        }
    };
    thread::scope(|scope| {
        for _ in 0..TRIALS_PER_CORE * measure::cores() {
            scope.spawn(work);
        }
    });

    let mut trials = trials.into_inner().expect("lock");
    trials.sort_by_key(|(plan, _)| plan.seed);
    if let ([_], [(_, trial)]) = (seeds, &trials[..]) {
        score::print_reports(trial);
    }
    score::print(&trials, seeds.len()) && trials.len() == seeds.len()
}
