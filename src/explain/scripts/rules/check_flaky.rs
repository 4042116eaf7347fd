//! Checks that both pass and fail, in replays or under keepalived.

use super::replayed::first_run;
use crate::explain::facts::Facts;
use crate::explain::findings::{Finding, FindingKind, Findings, Fix, Harm, Severity, Thing};
use crate::explain::rule::Rule;
use crate::explain::scripts::observe::{CheckFacts, Conclusion};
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

fn judge(facts: &Facts, findings: &mut Findings) {
    let checks = facts.scripts.checks.iter();
    for found in checks.filter_map(|examined| flaky(facts, examined)) {
        let fix = Fix::from_advice(CHECK_FLAKY.advice);
        findings.add(found.follows(SERVERS).fix(fix));
    }
}

fn flaky(facts: &Facts, examined: &CheckFacts) -> Option<Finding> {
    match &examined.replay {
        Ok(replay) if matches!(replay.conclusion, Conclusion::Flaky) => {
            let predicate = "both passed and failed in the same context";
            let found = examined.failure(replay, CHECK_FLAKY, predicate);
            return Some(found.evidence(first_run(replay)));
        }
        Ok(replay) if !replay.first.passed() => return None,
        _ if examined.may_fail || examined.fails_untried() => return None,
        _ => {}
    }
    let starts = recent_failures(facts, examined)?;
    let time = span(seconds(facts.started).saturating_sub(starts[0]));
    let count = starts.len();
    let seen = format!("keepalived saw it start to fail {count} times in the last {time}");
    let last = (examined.recorded_failure()).map(|last| format!("the last failure was {last}"));
    let error = examined.finding(CHECK_FLAKY, Severity::Error, "often fails under keepalived");
    Some(error.evidence(seen).evidence_from(last))
}

/// When each of the failures began that keepalived keeps seeing, with no long pause between or since.
pub(super) fn recent_failures(facts: &Facts, examined: &CheckFacts) -> Option<Vec<u64>> {
    let period = examined.check.block()?.period().as_secs().max(1);
    let mut results = examined.real_runs.as_ref()?.results.clone();
    // What failed before a reload may have been another command.
    let loaded = facts.load.loaded_at.map_or(0, seconds);
    results.retain(|(time, _)| *time >= loaded);
    repeated(results, period, seconds(facts.started)).filter(|_| facts.daemon_is_judged())
}

/// `results` has the time of each result, oldest first, and whether it is a pass.
fn repeated(mut results: Vec<(u64, bool)>, period: u64, now: u64) -> Option<Vec<u64>> {
    results.dedup_by_key(|(_, passes)| *passes);
    let (mut starts, mut longest_pause, mut passes_since) = (Vec::new(), 0, None);
    for (time, passes) in results {
        if passes {
            passes_since = Some(time);
            continue;
        }
        match passes_since.take().map(|start| time.saturating_sub(start)) {
            Some(pause) if !starts.is_empty() && pause <= RECOVERY * period => {
                starts.push(time);
                longest_pause = longest_pause.max(pause);
            }
            _ => (starts, longest_pause) = (vec![time], 0),
        }
    }
    // A pause that is much longer than those before it means that the fault has gone.
    let patience = (3 * longest_pause).clamp(5 * period, RECOVERY * period);
    let goes_on = passes_since.is_none_or(|start| now.saturating_sub(start) <= patience);
    (starts.len() >= OFTEN && goes_on).then_some(starts)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A letter for each second: `p` for a pass, `F` for a failure.
    fn count(runs: &str) -> Option<usize> {
        let results = (0..).zip(runs.chars().map(|run| run == 'p')).collect();
        repeated(results, 1, runs.len() as u64).map(|starts| starts.len())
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
