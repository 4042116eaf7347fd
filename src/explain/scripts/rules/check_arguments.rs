//! `check-fails` from files alone: mistakes in apicheck's own arguments, which fail every run.

use super::check_fails::CHECK_FAILS;
use super::scripts::judged;
use crate::cli;
use crate::cli::check::Mistake;
use crate::explain::facts::Facts;
use crate::explain::findings::{Finding, Findings, Severity};
use crate::explain::rule::Rule;
use crate::explain::scripts::observe::reading::ScriptFacts;

pub(crate) const RULE: Rule = Rule { kinds: &[], judge };

fn judge(facts: &Facts, findings: &mut Findings) {
    // On a node, the replay shows them.
    if !facts.is_live() {
        findings.extend(judged(facts).filter_map(mistake));
    }
}

fn mistake(script: &ScriptFacts) -> Option<Finding> {
    let arguments = script.vetted.command.as_ref()?.apicheck_arguments()?;
    let first = arguments.first().and_then(|first| first.to_str());
    if script.block()?.lost_words.is_some()
        || first.is_some_and(|first| cli::INTERACTIVE.contains(&first))
    {
        return None;
    }
    let mistake = cli::check::parse(&arguments)?.settings.err()?;
    let message = format!("apicheck refuses the arguments of {}", script.name());
    let finding = script.finding(CHECK_FAILS, Severity::Error, message);
    let failure = mistake.outcome().failure?.describe();
    let exits = format!("every run exits {}", failure.reason.code());
    // The check's own words would guess at the path from this machine's working directory.
    if let Mistake::Relative { origin, .. } = &mistake {
        let finding = finding.evidence(format!("{exits}: {origin} is not an absolute path"));
        return Some(finding.fix("write the path that the file has on the node, from /"));
    }
    Some(
        finding
            .evidence(format!("{exits}: {}", failure.message))
            .fix(failure.hint),
    )
}
