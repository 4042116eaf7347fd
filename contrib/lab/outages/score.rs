//! The four scores, and the trials that lowered them.

use apicheck_lab::table;
use apicheck_support::{Finding, Severity};

use super::trial::{Plan, Trial, Truth};

struct Score {
    name: &'static str,
    /// What to call a trial that does not pass.
    miss: &'static str,
    target_percent: usize,
    counts: fn(&Truth) -> bool,
    passes: fn(&Plan, &Trial) -> bool,
}

const SCORES: [Score; 4] = [
    Score {
        name: "Outages that some node calls `faulty` or `unproven`",
        miss: "sound on every node",
        target_percent: 100,
        counts: |truth| matches!(truth, Truth::Outage(_)),
        passes: |_, trial| trial.after.iter().any(|report| report.exit != 0),
    },
    Score {
        name: "Outages that are `faulty` on the changed node",
        miss: "not faulty on the changed node",
        target_percent: 95,
        counts: |truth| matches!(truth, Truth::Outage(_)),
        passes: |plan, trial| {
            new_findings(trial, plan.change.node).any(|finding| finding.severity == Severity::Error)
        },
    },
    Score {
        name: "Failed failovers foretold by a new error or warning",
        miss: "not foretold",
        target_percent: 70,
        counts: |truth| matches!(truth, Truth::FailedFailover(_)),
        passes: |_, trial| (0..trial.after.len()).any(|node| new_findings(trial, node).count() > 0),
    },
    Score {
        name: "Harmless changes that draw no error",
        miss: "false alarm",
        target_percent: 100,
        counts: |truth| matches!(truth, Truth::Harmless),
        passes: |_, trial| trial.after.iter().all(|report| report.exit != 65),
    },
];

/// The errors and warnings on a node that its report did not have before the change.
fn new_findings(trial: &Trial, node: usize) -> impl Iterator<Item = &Finding> {
    let findings = trial.after[node].findings.iter();
    findings.filter(move |finding| {
        let known = trial.before[node].ids_of(finding.severity);
        finding.severity != Severity::Note && !known.contains(&finding.id.as_str())
    })
}

/// Prints each miss and the scores. Returns whether every target was measured and met.
pub fn print(trials: &[(Plan, Trial)], planned: usize) -> bool {
    let mut scored = 0;
    for (plan, trial) in trials {
        let counting = SCORES.iter().filter(|score| (score.counts)(&trial.truth));
        scored += usize::from(counting.clone().count() > 0);
        if let Some(score) = counting.clone().find(|score| !(score.passes)(plan, trial)) {
            print_miss(score.miss, plan, trial);
        }
    }
    println!(
        "\n{scored} of {planned} trials are scored. `make outages ARGS=SEED` repeats one, with its reports.\n"
    );

    let row = |score: &Score| {
        let counted = (trials.iter()).filter(|(_, trial)| (score.counts)(&trial.truth));
        let total = counted.clone().count();
        let passed = counted.filter(|(plan, trial)| (score.passes)(plan, trial));
        let passed = passed.count();
        let cells = vec![
            score.name.to_owned(),
            format!("{passed} of {total}"),
            format!("{}%", score.target_percent),
        ];
        (
            cells,
            total > 0 && passed * 100 >= total * score.target_percent,
        )
    };
    let header = ["Score", "Measured", "At least", "Target"];
    table::judge(&header, SCORES.iter().map(row))
}

fn print_miss(miss: &str, plan: &Plan, trial: &Trial) {
    println!("\nSeed {}: {miss}", plan.seed);
    println!("  cluster: {}", plan.site);
    println!("  change: {}", plan.change);
    println!("  clients: {}", trial.truth);
    for (index, report) in trial.after.iter().enumerate() {
        let verdict = report.json["verdict"].as_str().unwrap_or_default();
        println!("  cp{}: {verdict}", index + 1);
        for finding in report.causes() {
            if finding.severity != Severity::Note {
                let Finding {
                    severity,
                    id,
                    message,
                    ..
                } = finding;
                println!("    {severity}[{id}]: {message}");
            }
        }
    }
}

/// Prints all that `explain` found after the change.
pub fn print_reports(trial: &Trial) {
    for (index, report) in trial.after.iter().enumerate() {
        println!("\ncp{}: {report}", index + 1);
    }
}
