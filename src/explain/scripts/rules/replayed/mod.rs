//! What the rules about a replayed check share: its findings' place, and the words for a run.

pub(crate) mod sink;
pub(crate) mod unit;

use std::io;

use crate::explain::findings::{Finding, FindingKind, Severity};
use crate::explain::scripts::observe::denials::Denial;
use crate::explain::scripts::observe::{Attempt, CheckFacts, Conclusion, Replay};
use crate::format::output::script_output;
use crate::format::text::clip;
use crate::format::time::{millis, span, timestamp};
use crate::report::json::RunJson;
use crate::report::state::{State, Transition};
use crate::sys::identity::Identity;
use crate::sys::spawn::End;

/// How many of a script's last lines are shown.
const OUTPUT_LINES: usize = 8;
const OUTPUT_WIDTH: usize = 300;

impl CheckFacts {
    /// A finding about how it runs, tracked or not. An error says that it fails under keepalived.
    pub(super) fn finding(
        &self,
        kind: &'static FindingKind,
        severity: Severity,
        predicate: &str,
    ) -> Finding {
        let found = self.check.finding(kind, severity, predicate);
        Finding { severity, ..found }
            .breaks((severity == Severity::Error).then(|| self.check.thing()))
    }

    /// An error that a replay showed. If that was not run as keepalived runs it, it is only inferred.
    pub(super) fn failure(
        &self,
        replay: &Replay,
        kind: &'static FindingKind,
        predicate: &str,
    ) -> Finding {
        let is_meant = self.may_fail && self.incurable().is_some();
        let is_faithful = replay.contexts.is_faithful();
        let is_cured = matches!(replay.conclusion, Conclusion::Differs(_));
        // A script that needs its own user's rights fails for anyone else.
        let is_certain = is_faithful || replay.trace.is_some() || is_cured;
        let why = "its weight only picks the preferred node, so it may be meant to fail";
        let found = self.finding(kind, Severity::error_if(is_certain && !is_meant), predicate);
        let found = found.evidence_from(is_meant.then_some(why));
        if is_faithful { found } else { found.inferred() }
    }

    /// What keepalived's own runs show, if they fail.
    pub(super) fn real_failure(&self) -> Option<String> {
        let runs = self.real_runs.as_ref().filter(|runs| !runs.passes)?;
        if let Some(entry) = &runs.logged {
            return Some(format!("keepalived's log says:\n{}", entry.quoted()));
        }
        Some(format!("its state file says {}", self.recorded_failure()?))
    }

    /// The last failure in its state file.
    pub(super) fn recorded_failure(&self) -> Option<String> {
        let mut transitions = self.trusted_state()?.transitions.iter();
        let last = transitions.rfind(|transition| transition.exit != 0)?;
        let (verdict, message) = (recorded_verdict(last), clip(&last.message, 300));
        Some(format!("{verdict}: {message}"))
    }
}

/// `"curl" denied name_connect on 6443 (unreserved_port_t)`.
pub(super) fn denied(denial: &Denial) -> String {
    let (program, action, object) = (&denial.program, &denial.action, &denial.object);
    let detail = denial.detail.as_ref().map(|detail| format!(" ({detail})"));
    let detail = detail.unwrap_or_default();
    format!("\"{program}\" denied {action} on {object}{detail}")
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

/// The run in the caller's context, with its output only if that differs.
pub(super) fn shell_run(replay: &Replay) -> Option<String> {
    let attempt = replay.in_shell.as_ref()?;
    if output(attempt).trim() == output(&replay.first).trim() {
        return Some(format!("in your shell: {}", ending(attempt)));
    }
    Some(transcript("in your shell", attempt))
}

/// What a run printed. It is masked before it is shortened, or a secret could be cut in two.
pub(crate) fn output(attempt: &Attempt) -> String {
    script_output(&attempt.run.output, &attempt.environment)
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
            let error = io::Error::from_raw_os_error(errno);
            format!("could not be started: {error}")
        }
        _ if attempt.run.timed_out => format!("timed out and was stopped after {time}"),
        End::Exit(code) => format!("exit {code} after {time}"),
        End::Signal(signal) => format!("killed by signal {signal} after {time}"),
    }
}

/// How a run ended, and below that the end of its output.
pub(crate) fn transcript(label: &str, attempt: &Attempt) -> String {
    let output = output(attempt);
    let lines: Vec<_> = output.trim().lines().collect();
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
    let parent = clip(&state.context.parent_name, 20);
    let real @ Identity { uid, gid, .. } = &state.context.identity;
    let mut text = format!("last run {when} by {parent}, as uid {uid} gid {gid}");
    if let Some(label) = &real.selinux {
        text += &format!(" in {}", clip(label, 100));
    }
    text.replace('\n', " ")
}
