//! Checks that both pass and fail in one context.

use super::replayed::{failure, first_run};
use crate::explain::facts::Facts;
use crate::explain::findings::{Findings, Fix, Harm, Kind};
use crate::explain::rule::Rule;
use crate::explain::scripts::observe::replay::Conclusion;

pub(crate) const CHECK_FLAKY: &Kind = &Kind {
    id: "check-flaky",
    harm: Harm::Now,
    meaning: "The check both passed and failed in the same context, so no difference between \
        contexts can be blamed.",
    advice: "Look for a server that is restarting or overloaded, or for state that the script \
        keeps between runs.",
};

pub(crate) const RULE: Rule = Rule {
    kinds: &[CHECK_FLAKY],
    judge,
};

fn judge(facts: &Facts, findings: &mut Findings) {
    for examined in facts.scripts.checks.iter() {
        if let Ok(replay) = &examined.replay
            && matches!(replay.conclusion, Conclusion::Flaky)
        {
            let predicate = "both passed and failed in the same context";
            let finding = failure(&examined.check, replay, CHECK_FLAKY, predicate);
            let advice = Fix::from_advice(CHECK_FLAKY.advice);
            findings.add(finding.evidence(first_run(replay)).fix(advice));
        }
    }
}
