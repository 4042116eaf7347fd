//! Checks that outlast keepalived's timeout.

use std::time::Duration;

use super::replayed::{first_run, shell_run};
use super::script_fixes::allow_more_than;
use super::scripts::judged;
use crate::explain::facts::Facts;
use crate::explain::findings::{Finding, FindingKind, Findings, Fix, Harm, Severity};
use crate::explain::fixes;
use crate::explain::rule::Rule;
use crate::explain::scripts::observe::reading::{ScriptFacts, Wait, WaitKind};
use crate::format::span::Line;
use crate::format::time::millis;
use crate::keepalived::log::ScriptResult;
use crate::keepalived::shell;
use crate::sys::spawn::End;

pub(crate) const SCRIPT_TIMEOUT: &FindingKind = &FindingKind {
    id: "script-timeout",
    harm: Harm::Later,
    meaning: "The check's own deadline, or the time that it took, is not below keepalived's \
        `timeout`, which defaults to `interval`. keepalived kills it before it can say what \
        is wrong.",
    advice: "Give the check a deadline below `timeout`. Leave retries to `fall`, or to apicheck's \
        `--retry`. `interval` may be shorter than the deadline.",
};

pub(crate) const RULE: Rule = Rule {
    kinds: &[SCRIPT_TIMEOUT],
    judge,
};

/// A longer wait makes every failover too slow, so keepalived's timeout is not raised to fit it.
const LONGEST_WAIT: Duration = Duration::from_secs(15);

fn judge(facts: &Facts, findings: &mut Findings) {
    for script in judged(facts) {
        let found = match (overlong_wait(facts, script), stopped(facts, script)) {
            (Some(read), Some(seen)) => Some(Finding {
                severity: read.severity.min(seen.severity),
                evidence: [read.evidence, seen.evidence].concat(),
                message: read.message,
                place: read.place,
                fix: read.fix,
                ..seen
            }),
            (read, seen) => read.or(seen),
        };
        findings.extend(found);
    }
}

/// A replay that was still running at the timeout, in the caller's context too.
fn stopped(facts: &Facts, script: &ScriptFacts) -> Option<Finding> {
    let examined = facts.scripts.checks.named(script.name())?;
    let replay = examined.incurable().filter(|one| one.first.run.timed_out)?;
    let predicate = format!("outlasts keepalived's timeout of {}", millis(script.limit));
    let caught = "it catches SIGTERM and exits 0, which keepalived 2.x counts as a pass";
    let found = (examined.failure(replay, SCRIPT_TIMEOUT, &predicate))
        .harm(Harm::Now)
        .breaks([script.thing()])
        .evidence(first_run(replay))
        .evidence_from((replay.first.run.end == End::Exit(0)).then_some(caught))
        .evidence_from(shell_run(replay).filter(|_| replay.trace.is_none()));
    Some(found.fix(Fix::from_advice(SCRIPT_TIMEOUT.advice)))
}

/// Whether a line is a `sleep` and nothing else.
fn is_sleep(line: &Line) -> bool {
    shell::plain_words(line.code()).is_some_and(|words| words.len() == 2 && words[0] == "sleep")
}

fn overlong_wait(facts: &Facts, script: &ScriptFacts) -> Option<Finding> {
    let block = script.block()?;
    let wait = script.reading.wait.as_ref();
    let Wait { time, kind, line } = wait.filter(|wait| wait.time >= script.limit)?;
    let (label, long, limit) = (script.label(), millis(*time), millis(script.limit));
    let fix = match kind {
        WaitKind::Retries(_) => "remove the loop and its sleep, and leave retries to `fall`".into(),
        _ if *time <= LONGEST_WAIT => allow_more_than(block, *time).then(fixes::reload(facts)),
        WaitKind::Apicheck | WaitKind::Deadline => {
            format!("make the deadline shorter than {limit}").into()
        }
        WaitKind::Sleep { is_removable } => {
            let words =
                "remove the sleep. keepalived itself runs the check again after each `interval`";
            let alone = line.iter().filter(|line| *is_removable && is_sleep(line));
            alone.fold(words.into(), Fix::delete)
        }
    };
    let what = match kind {
        WaitKind::Apicheck | WaitKind::Deadline => format!("has a deadline of {long}"),
        WaitKind::Sleep { .. } => format!("sleeps for {long}"),
        WaitKind::Retries(rounds) => format!("tries {rounds} times, for {long} in all"),
    };
    let source = match (&block.timeout, &block.interval) {
        (Some(timeout), _) => format!("that limit is `timeout` at {}", timeout.line),
        (None, Some(every)) => format!(
            "with no `timeout`, that limit is `interval` at {}",
            every.line
        ),
        (None, None) => "that limit is the default, with no `timeout` or `interval`".to_owned(),
    };
    let is_harmful = matches!(kind, WaitKind::Apicheck | WaitKind::Retries(_));
    let is_logged = (facts.log.run().verdict(block))
        .is_some_and(|(result, _)| result == ScriptResult::TimedOut);
    // apicheck's deadline passes only when its server does not answer, which is then the cause.
    let is_cause = is_logged && matches!(kind, WaitKind::Sleep { .. });
    let finding = (script.finding(SCRIPT_TIMEOUT, Severity::error_if(is_harmful), ""))
        .headed(format!("keepalived kills {label} after {limit}"))
        .at_origin(line)
        .breaks(is_cause.then(|| script.thing()))
        .evidence(source)
        .evidence(format!("{label} {what}"))
        .fix(fix);
    Some(match kind {
        WaitKind::Apicheck => {
            finding.evidence("a slow server is then logged as `killed`, with no cause")
        }
        WaitKind::Deadline => finding,
        WaitKind::Sleep { .. } | WaitKind::Retries(_) => finding
            .evidence("a killed run counts as failed, and the rest of the script is not run")
            .inferred(),
    })
}
