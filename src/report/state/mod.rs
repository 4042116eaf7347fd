//! The check's memory, which decides what is worth a log line.

mod context;
mod file;

use serde::{Deserialize, Serialize};

pub(crate) use self::context::Context;
pub(crate) use self::file::Format;
#[cfg(feature = "diagnose")]
pub(crate) use self::file::MAX_STATE;
pub(super) use self::file::Store;
use super::Report;
use crate::format::text::clip;
use crate::format::time::DAY;
use crate::probe::Failure;
use crate::reason::Reason;

/// Seconds between the lines of a failure that does not change.
const REMINDER: u64 = 300;
/// How long before a certificate expires the warnings start.
pub(crate) const EXPIRY_NOTICE: u64 = 30 * DAY;
const MAX_TRANSITIONS: usize = 10;

/// What the state file holds. Times are seconds since 1970. Its text is untrusted when read.
#[derive(Debug, Clone, PartialEq, Eq, Default, Serialize, Deserialize)]
pub struct State {
    /// The file's format. It comes first, so that a state file can be told by its first bytes.
    #[serde(rename = "apicheck_state_version")]
    pub format: Format,
    /// The URLs that the check probes, with spaces between.
    pub check: String,
    /// What the last run ran as.
    pub context: Context,
    /// When the present run of failures began.
    pub failing_since: u64,
    /// How many runs in a row have failed.
    pub failures: u64,
    /// When the check last ran.
    pub last_run: u64,
    /// When a failure was last logged; 0 if the line was lost, and is still owed.
    pub logged: u64,
    /// The latest changes of verdict, oldest first. The last is the verdict now.
    pub transitions: Vec<Transition>,
    /// When expiring certificates were last logged.
    pub warned: u64,
}

/// A change of verdict.
#[derive(Debug, Clone, PartialEq, Eq, Default, Serialize, Deserialize)]
pub struct Transition {
    /// The exit code; 0 for a tolerated reason.
    pub exit: u8,
    /// The start of the failure's message.
    #[serde(rename = "msg")]
    pub message: String,
    /// The reason's id, which a later release may have added.
    pub reason: String,
    /// When the verdict was first reached.
    pub time: u64,
    /// The URL that decided.
    pub url: String,
}

/// One run, as the memory sees it.
#[derive(Debug, Clone, Default)]
pub(super) struct Observation {
    check: String,
    verdict: Transition,
    /// Whether an argument or a file is at fault. Whoever fixes one needs to see the next.
    is_setup_fault: bool,
    expiring: Vec<Expiry>,
    context: Context,
}

/// Something to log. A failure or reminder comes first.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum News {
    Failure,
    Reminder(Outage),
    Recovered { was: String, outage: Outage },
    Expiring(Expiry),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Outage {
    pub(crate) seconds: u64,
    pub(crate) runs: u64,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Expiry {
    pub(crate) role: &'static str,
    pub(crate) subject: String,
    pub(crate) not_after: u64,
}

impl From<&Report<'_>> for Observation {
    fn from(report: &Report<'_>) -> Self {
        let urls: Vec<_> = report.targets.iter().map(ToString::to_string).collect();
        let mut expiring = Vec::new();
        for (role, certificate) in report.outcome.certificates() {
            if certificate.not_after > report.now + EXPIRY_NOTICE {
                continue;
            }
            let expiry = Expiry {
                role,
                subject: certificate.subject.to_string(),
                not_after: certificate.not_after,
            };
            if !expiring.contains(&expiry) {
                expiring.push(expiry);
            }
        }
        let message = report
            .description
            .as_ref()
            .map_or("", |description| &description.message);
        let url = report.target().map(ToString::to_string);
        Self {
            check: clip(&urls.join(" "), 1024),
            verdict: Transition {
                time: report.now,
                reason: report.outcome.reason().id().into(),
                exit: report.outcome.exit_code(),
                url: clip(&url.unwrap_or_default(), 200),
                message: clip(message, 300),
            },
            is_setup_fault: matches!(
                report.outcome.failure,
                Some(Failure::Usage { .. } | Failure::File { .. })
            ),
            expiring,
            context: Context::current(),
        }
    }
}

/// The state after a run, and what that run must log.
pub(super) fn advance(mut state: State, run: &Observation) -> (State, Vec<News>) {
    let (verdict, now) = (&run.verdict, run.verdict.time);
    // A clock set far back must not silence us, nor a run that was overtaken repeat a line.
    let is_due = |last: u64, period| now.abs_diff(last) >= period;
    // Another check's outage is not ours to end. A mistyped command line has no URLs to tell by.
    if state.check != run.check && !state.check.is_empty() && !run.check.is_empty() {
        state.failures = 0;
    }
    let before = state.transitions.last();
    let changed = before.is_none_or(|before| {
        (&before.reason, before.exit, &before.url) != (&verdict.reason, verdict.exit, &verdict.url)
            || (run.is_setup_fault && before.message != verdict.message)
    });
    let outage = |state: &State| Outage {
        seconds: now.saturating_sub(state.failing_since),
        runs: state.failures,
    };

    let mut news = Vec::new();
    if verdict.reason == Reason::Ok.id() {
        if let Some(before) = before
            && state.failures > 0
        {
            let (was, outage) = (clip(&before.reason, 40), outage(&state));
            news.push(News::Recovered { was, outage });
        }
        (state.failures, state.failing_since) = (0, 0);
    } else {
        state.failures = state.failures.saturating_add(1);
        if state.failures == 1 {
            state.failing_since = now;
        }
        if changed || state.failures == 1 {
            news.push(News::Failure);
        } else if is_due(state.logged, REMINDER) {
            news.push(News::Reminder(outage(&state)));
        }
        if !news.is_empty() {
            state.logged = now;
        }
    }
    if !run.expiring.is_empty() && is_due(state.warned, DAY) {
        news.extend(run.expiring.iter().cloned().map(News::Expiring));
        state.warned = now;
    }

    if changed {
        state.transitions.push(verdict.clone());
    }
    let surplus = state.transitions.len().saturating_sub(MAX_TRANSITIONS);
    state.transitions.drain(..surplus);
    state.check.clone_from(&run.check);
    state.context.clone_from(&run.context);
    state.last_run = now;
    (state, news)
}

#[cfg(test)]
mod tests;
