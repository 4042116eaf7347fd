//! Mistakes in apicheck's own arguments, which fail every run.

use super::CHECK_FAILS;
use crate::cli;
use crate::cli::check::Mistake;
use crate::explain::findings::{Finding, Severity};
use crate::explain::scripts::observe::reading::ScriptFacts;

pub(super) fn mistake(script: &ScriptFacts) -> Option<Finding> {
    let arguments = script.vetted.command.as_ref()?.apicheck_arguments()?;
    let first = arguments.first().and_then(|first| first.to_str());
    if script.block()?.lost_words.is_some()
        || first.is_some_and(|first| cli::INTERACTIVE.contains(&first))
    {
        return None;
    }
    let mistake = cli::check::parse(&arguments)?.settings.err()?;
    let message = format!("apicheck refuses the arguments of {}", script.label());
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
