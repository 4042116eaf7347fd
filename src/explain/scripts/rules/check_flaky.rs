//! Checks that both pass and fail, in replays or under keepalived.

use super::replayed::{failure, finding, first_run, recorded_verdict};
use crate::explain::facts::Facts;
use crate::explain::findings::{Finding, FindingKind, Findings, Fix, Harm, Severity, Thing};
use crate::explain::rule::Rule;
use crate::explain::scripts::observe::checks::CheckFacts;
use crate::explain::scripts::observe::replay::Conclusion;
use crate::format::text::clip;
use crate::format::time::{seconds, span};
use crate::node::role::Role;

pub(crate) const CHECK_FLAKY: &FindingKind = &FindingKind {
    id: "check-flaky",
    harm: Harm::Now,
    meaning: "The check both passes and fails in the same context: in replays, or again and again \
        under keepalived. Clients probably see the same failures.",
    advice: "Look for a server that is restarting or overloaded, for one member of etcd or one \
        backend that fails, or for state that the script keeps between runs.",
};

pub(crate) const RULE: Rule = Rule {
    kinds: &[CHECK_FLAKY],
    judge,
};

/// What can fail some of a check's requests and not others.
pub(super) const SERVERS: [Thing; 3] = [
    Thing::Storage,
    Thing::Component(Role::ApiServer),
    Thing::Balancer,
];
/// This many separate failures, each soon after the last, are no accident.
const OFTEN: usize = 3;
/// A check that passes for this many intervals has recovered.
const RECOVERY: u64 = 20;

/// Separate failures that keepalived saw, with no long pause between them or since.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Failures {
    count: usize,
    /// When the first began, in seconds since 1970.
    since: u64,
}

fn judge(facts: &Facts, findings: &mut Findings) {
    let found = (facts.scripts.checks.iter()).filter_map(|examined| flaky(facts, examined));
    findings.extend(found.map(|found| {
        found
            .follows(SERVERS)
            .fix(Fix::from_advice(CHECK_FLAKY.advice))
    }));
}

fn flaky(facts: &Facts, examined: &CheckFacts) -> Option<Finding> {
    let check = &examined.check;
    match &examined.replay {
        Ok(replay) if matches!(replay.conclusion, Conclusion::Flaky) => {
            let predicate = "both passed and failed in the same context";
            return Some(
                failure(check, replay, CHECK_FLAKY, predicate).evidence(first_run(replay)),
            );
        }
        Ok(replay) if !replay.first.passed() => return None,
        _ if check.is_bonus || examined.fails_untried() => return None,
        _ => {}
    }
    let Failures { count, since } = recent_failures(facts, examined)?;
    let time = span(seconds(facts.started).saturating_sub(since));
    let mut error = finding(
        check,
        CHECK_FLAKY,
        Severity::Error,
        "often fails under keepalived",
    )
    .evidence(format!(
        "keepalived saw it start to fail {count} times in the last {time}"
    ));
    let mut transitions = examined
        .trusted_state()
        .into_iter()
        .flat_map(|state| &state.transitions);
    if let Some(last) = transitions.rfind(|transition| transition.exit != 0) {
        let (verdict, message) = (recorded_verdict(last), clip(&last.message, 300));
        error = error.evidence(format!("the last failure was {verdict}: {message}"));
    }
    Some(error)
}

/// From the state file, or else from keepalived's log.
pub(super) fn recent_failures(facts: &Facts, examined: &CheckFacts) -> Option<Failures> {
    let script = examined.check.script.as_ref();
    let script = script.filter(|_| facts.daemon_is_judged())?;
    let results = match examined.trusted_state() {
        Some(state) => (state.transitions.iter())
            .map(|change| (change.time, change.exit == 0))
            .collect(),
        None => examined.logged.as_ref()?.results.clone(),
    };
    // What failed before a reload may have been another command.
    let loaded = facts.load.loaded_at.map_or(0, seconds);
    let results = results
        .into_iter()
        .filter(|(time, _)| *time >= loaded)
        .collect();
    repeated(
        results,
        script.period().as_secs().max(1),
        seconds(facts.started),
    )
}

/// `results` has the time of each result, oldest first, and whether it is a pass.
fn repeated(mut results: Vec<(u64, bool)>, period: u64, now: u64) -> Option<Failures> {
    results.dedup_by_key(|(_, passes)| *passes);
    let (mut failures, mut longest_pause) = (
        Failures {
            count: 0,
            since: now,
        },
        0,
    );
    let mut passes_since = None;
    for (time, passes) in results {
        if passes {
            passes_since = Some(time);
            continue;
        }
        match passes_since.take().map(|start| time.saturating_sub(start)) {
            Some(pause) if failures.count > 0 && pause <= RECOVERY * period => {
                failures.count += 1;
                longest_pause = longest_pause.max(pause);
            }
            _ => {
                (failures, longest_pause) = (
                    Failures {
                        count: 1,
                        since: time,
                    },
                    0,
                )
            }
        }
    }
    // A pause that is much longer than those before it means that the fault has gone.
    let patience = (3 * longest_pause).clamp(5 * period, RECOVERY * period);
    let goes_on = passes_since.is_none_or(|start| now.saturating_sub(start) <= patience);
    (failures.count >= OFTEN && goes_on).then_some(failures)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A letter for each second: `p` for a pass, `F` for a failure.
    fn count(runs: &str) -> Option<usize> {
        let results = (0..).zip(runs.chars().map(|run| run == 'p')).collect();
        repeated(results, 1, runs.len() as u64).map(|failures| failures.count)
    }

    #[test]
    fn only_failures_that_keep_coming_back_are_often() {
        assert_eq!(count("ppFFpFFpFFp"), Some(3));
        assert_eq!(count("FpppppppFpppppppFppppppp"), Some(3));
        assert_eq!(count("ppFFFFFFFFFFFFpp"), None, "one outage");
        assert_eq!(count("FFpFFpFFppppppp"), None, "it has ended");
        let rare = format!("F{0}F{0}Fp", "p".repeat(30));
        assert_eq!(count(&rare), None);
    }
}
