//! `make outages`: each outage beside what `keepalived -t` says of it.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::thread;

use apicheck_lab::table;

use super::proof::{Progress, prove};
use super::{Fault, Proof, all_rows};

/// How many outages run at once. They mostly wait for keepalived's timers.
const WIDTH: usize = 4;

#[test]
#[ignore = "each row is a test of its own; `make outages` runs this for the table"]
fn table() {
    let mut outages = Vec::new();
    for row in all_rows() {
        if let Proof::Fault(fault) = &row.proof
            && fault.is_outage
        {
            outages.push((row.finding, fault));
        }
    }
    let mut results = Vec::new();
    for batch in outages.chunks(WIDTH) {
        thread::scope(|scope| {
            let threads: Vec<_> = (batch.iter())
                .map(|(finding, fault)| scope.spawn(|| attempt(finding, fault)))
                .collect();
            results.extend(threads.into_iter().map(|thread| thread.join().unwrap()));
        });
    }
    println!();
    let header = [
        "Outage",
        "`keepalived -t`",
        "`apicheck explain`",
        "The printed fix restores the VIP",
    ];
    assert!(table::judge(&header, results), "an outage was missed");
}

fn attempt(finding: &str, fault: &Fault) -> (Vec<String>, bool) {
    let mut progress = Progress::default();
    // The panic has printed why, and the progress says how far it got.
    let _ = catch_unwind(AssertUnwindSafe(|| prove(finding, fault, &mut progress)));
    let config_test = match progress.config_test {
        Some(0) => "passes".to_owned(),
        Some(code) => format!("exits {code}"),
        None => "not run".to_owned(),
    };
    let named = match progress.named {
        Some(chain) => format!("`{chain}`"),
        None => "not named".to_owned(),
    };
    (
        vec![fault.name.replace('_', " "), config_test, named],
        progress.is_fixed,
    )
}
