//! What the rules about a replayed check share: its findings' place, and the words for a run.

pub(crate) mod selinux;
pub(crate) mod sink;
#[cfg(test)]
mod tests;
pub(crate) mod unit;

use std::io;

use crate::explain::facts::Facts;
use crate::explain::findings::{Finding, FindingKind, Severity, Subject, Thing};
use crate::explain::scripts::observe::checks::{Check, CheckFacts};
use crate::explain::scripts::observe::denials::Denial;
use crate::explain::scripts::observe::replay::{Attempt, Conclusion, Replay};
use crate::format::text::clip;
use crate::format::time::{millis, span, timestamp};
use crate::report::json::RunJson;
use crate::report::state::{State, Transition};
use crate::sys::spawn::End;

/// How many of a script's last lines are shown.
const OUTPUT_LINES: usize = 8;
const OUTPUT_WIDTH: usize = 300;

pub(crate) fn subject(check: &Check) -> Subject {
    Subject::Script(check.name().to_owned())
}

/// A finding at a check's `script` line. The headline is its name and then `predicate`.
///
/// An error says that the check fails under keepalived.
pub(crate) fn finding(
    check: &Check,
    kind: &'static FindingKind,
    severity: Severity,
    predicate: &str,
) -> Finding {
    let message = format!("{} {predicate}", check.label());
    let mut finding = Finding::new(kind, subject(check), severity, message);
    finding.place = (check.script.as_ref()).map(|script| script.command_line().into());
    finding.breaks((severity == Severity::Error).then(|| Thing::Check(check.name().to_owned())))
}

/// An error that a replay showed. If that was not run as keepalived runs it, it is only inferred.
pub(crate) fn failure(
    check: &Check,
    replay: &Replay,
    kind: &'static FindingKind,
    predicate: &str,
) -> Finding {
    let is_meant = check.is_bonus && matches!(replay.conclusion, Conclusion::Fails(_));
    let is_faithful = replay.contexts.is_faithful();
    // A script that needs its own user's rights fails for anyone else.
    let is_certain = is_faithful
        || replay.trace.is_some()
        || matches!(replay.conclusion, Conclusion::Differs(_));
    let mut found = finding(
        check,
        kind,
        Severity::error_if(is_certain && !is_meant),
        predicate,
    );
    if is_meant {
        found =
            found.evidence("its weight only picks the preferred node, so it may be meant to fail");
    }
    if is_faithful { found } else { found.inferred() }
}

/// The guards of the instances that track this script.
pub(crate) fn guards(facts: &Facts, script: &str) -> Vec<Thing> {
    let instances = facts.instances().iter();
    let guarded = instances.filter(|instance| instance.is_guarded_by(script));
    guarded
        .map(|instance| Thing::Guard(instance.name.clone()))
        .collect()
}

/// `"curl" denied name_connect on 6443 (unreserved_port_t)`.
pub(crate) fn denied(denial: &Denial) -> String {
    let Denial {
        program,
        action,
        object,
        ..
    } = denial;
    let detail = denial.detail.as_ref().map(|detail| format!(" ({detail})"));
    format!(
        "\"{program}\" denied {action} on {object}{}",
        detail.unwrap_or_default()
    )
}

pub(crate) fn manner(replay: &Replay) -> &'static str {
    if replay.contexts.is_faithful() {
        "as keepalived runs it"
    } else {
        "as keepalived runs it, but as your own user"
    }
}

/// The run in keepalived's context, as evidence.
pub(crate) fn first_run(replay: &Replay) -> String {
    match &replay.trace {
        Some(trace) => format!("{}: {}", manner(replay), said(trace)),
        None => transcript(manner(replay), &replay.first),
    }
}

/// `refused (exit 21): nothing listens on 127.0.0.1:6443`.
pub(crate) fn said(trace: &RunJson) -> String {
    let (id, code) = (trace.reason.id(), trace.reason.code());
    let message = trace.message.as_deref().unwrap_or_default();
    format!("{id} (exit {code}): {message}")
}

/// `exit 1 after 14ms`.
pub(crate) fn ending(attempt: &Attempt) -> String {
    let time = millis(attempt.run.elapsed);
    match attempt.run.end {
        End::NotStarted(errno) => {
            format!(
                "could not be started: {}",
                io::Error::from_raw_os_error(errno)
            )
        }
        _ if attempt.run.timed_out => format!("timed out and was stopped after {time}"),
        End::Exit(code) => format!("exit {code} after {time}"),
        End::Signal(signal) => format!("killed by signal {signal} after {time}"),
    }
}

/// How a run ended, and below that the end of its output.
pub(crate) fn transcript(label: &str, attempt: &Attempt) -> String {
    let lines: Vec<_> = attempt.output.trim().lines().collect();
    let hidden = lines.len().saturating_sub(OUTPUT_LINES);
    let mut text = format!("{label}: {}", ending(attempt));
    if hidden > 0 {
        text += "\n> ...";
    }
    for line in &lines[hidden..] {
        text += &format!("\n> {}", clip(line, OUTPUT_WIDTH));
    }
    text
}

/// `refused (exit 21)`, from a state file, whose text is untrusted.
pub(crate) fn recorded_verdict(transition: &Transition) -> String {
    let reason = clip(&transition.reason, 40).replace('\n', " ");
    match transition.exit {
        0 => reason,
        code => format!("{reason} (exit {code})"),
    }
}

/// `last run 1s ago by keepalived, as uid 0 gid 0`. Without `now`, the time is given in full.
pub(crate) fn last_run(state: &State, now: Option<u64>) -> String {
    let when = match now.and_then(|now| now.checked_sub(state.last_run)) {
        Some(age) => format!("{} ago", span(age)),
        None => format!("at {}", timestamp(state.last_run)),
    };
    let (parent, real) = (
        clip(&state.context.parent_name, 20),
        &state.context.identity,
    );
    let mut text = format!(
        "last run {when} by {parent}, as uid {} gid {}",
        real.uid, real.gid
    );
    if let Some(label) = &real.selinux {
        text += &format!(" in {}", clip(label, 100));
    }
    text.replace('\n', " ")
}

/// What keepalived's own runs show, if they fail.
pub(crate) fn real_failure(facts: &CheckFacts) -> Option<String> {
    if facts.passes_under_keepalived() != Some(false) {
        return None;
    }
    let Some(state) = facts.trusted_state() else {
        return Some(format!(
            "keepalived's log says:\n{}",
            facts.logged.as_ref()?.entry.quoted()
        ));
    };
    let last = state.transitions.last()?;
    let (verdict, message) = (recorded_verdict(last), clip(&last.message, 300));
    Some(format!("its state file says {verdict}: {message}"))
}
