//! Checks that fail in keepalived's context and in the caller's alike.

use super::replayed::{ending, failure, first_run, said, subject, transcript};
use super::script_exec_fails::SCRIPT_EXEC_FAILS;
use super::script_loading::{SCRIPT_MISSING, SCRIPT_NOT_EXECUTABLE};
use super::{Rule, readyz_reasons};
use crate::explain::facts::Facts;
use crate::explain::findings::{Finding, Findings, Fix, Harm, Kind};
use crate::explain::observe::checks::Check;
use crate::explain::observe::replay::{Attempt, Conclusion, Replay};
use crate::report::json::Verdict;
use crate::sys::spawn::End;

pub(crate) const CHECK_FAILS: &Kind = &Kind {
    id: "check-fails",
    harm: Harm::Now,
    meaning: "The check fails in keepalived's context, and your shell's does not cure it. The \
        fault is in what it probes or in the check itself.",
    advice: "Mend the cause that is shown above it, or follow the check's own message.",
};

pub(super) const RULE: Rule = Rule {
    kinds: &[CHECK_FAILS],
    judge,
};

fn judge(facts: &Facts, findings: &mut Findings) {
    let followed = facts
        .checks
        .iter()
        .find(|examined| examined.fails_at_server());
    for examined in facts.checks.iter() {
        let (check, Ok(replay)) = (&examined.check, &examined.replay) else {
            continue;
        };
        let Conclusion::Fails(in_shell) = &replay.conclusion else {
            continue;
        };
        let mut finding = match (replay.first.run.end, &replay.trace) {
            (End::NotStarted(_), _) if check.is_known_not_to_start => continue,
            (End::NotStarted(errno), _) => not_started(facts, check, replay, errno),
            // `script_timeout` has that.
            _ if replay.first.run.timed_out => continue,
            (_, Some(trace)) => apicheck_fails(check, replay, trace),
            (_, None) => script_fails(check, replay, in_shell.as_ref()),
        };
        if followed.is_some_and(|followed| followed.check.name() == check.name()) {
            finding
                .evidence
                .extend(readyz_reasons::evidence(facts, findings));
        }
        findings.add(finding);
    }
}

/// Whether a finding is about an apicheck that had sound options, and failed at the server.
pub(crate) fn got_to_server(finding: &Finding, facts: &Facts) -> bool {
    let mut checks = facts.checks.iter();
    let examined = checks.find(|examined| subject(&examined.check) == finding.subject);
    examined.is_some_and(|examined| examined.trace().is_some() && examined.fails_at_server())
}

fn not_started(facts: &Facts, check: &Check, replay: &Replay, errno: i32) -> Finding {
    let file = check.command.file();
    let kind = match errno {
        libc::EACCES => SCRIPT_NOT_EXECUTABLE,
        // The kernel says the same of a missing interpreter.
        libc::ENOENT if !facts.installation.root.exists(&file) => SCRIPT_MISSING,
        _ => SCRIPT_EXEC_FAILS,
    };
    let predicate = format!("cannot be started from {}", file.display());
    let finding = failure(check, replay, kind, &predicate).evidence(first_run(replay));
    finding.fix(Fix::from_advice(kind.advice))
}

fn apicheck_fails(check: &Check, replay: &Replay, trace: &Verdict) -> Finding {
    let predicate = format!("fails with {}", said(trace));
    failure(check, replay, CHECK_FAILS, &predicate).fix(advice(trace))
}

/// What the check advises, short of running `explain`.
fn advice(trace: &Verdict) -> Fix {
    let Some(hint) = &trace.hint else {
        return Fix::from_advice(trace.reason.advice());
    };
    let clauses = hint.split("; ").map(|clause| {
        if clause.contains("apicheck explain") {
            "read the server's log"
        } else {
            clause
        }
    });
    clauses.collect::<Vec<_>>().join("; ").into()
}

fn script_fails(check: &Check, replay: &Replay, in_shell: Option<&Attempt>) -> Finding {
    let predicate = if in_shell.is_none() || replay.refusal.is_some() {
        "fails under keepalived"
    } else {
        "fails in your shell too"
    };
    let mut finding = failure(check, replay, CHECK_FAILS, predicate).evidence(first_run(replay));
    finding
        .evidence
        .extend(in_shell.map(|attempt| shell_run(replay, attempt)));
    finding
}

/// The run in the caller's context, with its output only if that is another.
pub(super) fn shell_run(replay: &Replay, attempt: &Attempt) -> String {
    if attempt.output.trim() == replay.first.output.trim() {
        format!("in your shell: {}", ending(attempt))
    } else {
        transcript("in your shell", attempt)
    }
}
