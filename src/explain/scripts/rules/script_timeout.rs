//! Checks that outlast keepalived's timeout.

use super::check_fails::shell_run;
use super::replayed::{failure, first_run};
use super::script_fixes::allow_more_than;
use super::scripts::judged;
use crate::explain::facts::Facts;
use crate::explain::findings::{Finding, Findings, Fix, Harm, Kind, Severity, Thing};
use crate::explain::fixes;
use crate::explain::rule::Rule;
use crate::explain::scripts::observe::reading::ScriptFacts;
use crate::explain::scripts::observe::reading::reading::{Wait, WaitKind};
use crate::explain::scripts::observe::replay::Conclusion;
use crate::format::time::millis;
use crate::sys::spawn::End;

pub(crate) const SCRIPT_TIMEOUT: &Kind = &Kind {
    id: "script-timeout",
    harm: Harm::Later,
    meaning: "The check's own deadline, or the time that it took, is not below keepalived's \
        `timeout`, which defaults to `interval`. keepalived kills it before it can say what \
        is wrong.",
    advice: "Try once per run, with a deadline below `timeout`, and leave retries to `fall`.",
};

pub(crate) const RULE: Rule = Rule {
    kinds: &[SCRIPT_TIMEOUT],
    judge,
};

fn judge(facts: &Facts, findings: &mut Findings) {
    for script in judged(facts) {
        findings.extend(
            match (overlong_wait(facts, script), stopped(facts, script)) {
                (Some(mut read), Some(mut seen)) => {
                    read.evidence.append(&mut seen.evidence);
                    read.severity = read.severity.min(seen.severity);
                    read.broken = seen.broken;
                    (read.basis, read.harm) = (seen.basis, seen.harm);
                    Some(read)
                }
                (read, seen) => read.or(seen),
            },
        );
    }
}

/// A replay that was still running at the timeout, in the caller's context too.
fn stopped(facts: &Facts, script: &ScriptFacts) -> Option<Finding> {
    let examined = facts.scripts.checks.named(script.name())?;
    let replay = examined.replay.as_ref().ok()?;
    let (Conclusion::Fails(in_shell), true) = (&replay.conclusion, replay.first.run.timed_out)
    else {
        return None;
    };
    let predicate = format!("outlasts keepalived's timeout of {}", millis(script.limit));
    let mut finding = failure(&examined.check, replay, SCRIPT_TIMEOUT, &predicate)
        .harm(Harm::Now)
        .breaks([Thing::Check(script.name().to_owned())])
        .evidence(first_run(replay));
    if replay.first.run.end == End::Exit(0) {
        finding = finding
            .evidence("it catches SIGTERM and exits 0, which keepalived 2.x counts as a pass");
    }
    if replay.trace.is_none() {
        finding
            .evidence
            .extend(in_shell.as_ref().map(|attempt| shell_run(replay, attempt)));
    }
    Some(finding.fix(Fix::from_advice(SCRIPT_TIMEOUT.advice)))
}

fn overlong_wait(facts: &Facts, script: &ScriptFacts) -> Option<Finding> {
    let block = script.block()?;
    let wait = script.reading.wait.as_ref();
    let Wait { time, kind, line } = wait.filter(|wait| wait.time >= script.limit)?;
    let (name, long) = (&block.name, millis(*time));
    let raise = allow_more_than(block, *time).then(fixes::reload(facts));
    let (what, fix) = match kind {
        WaitKind::Apicheck | WaitKind::Deadline => (format!("has a deadline of {long}"), raise),
        WaitKind::Sleep => (format!("sleeps for {long}"), raise),
        WaitKind::Retries(rounds) => (
            format!("tries {rounds} times, for {long} in all"),
            format!("remove the loop and its sleep, and leave retries to `fall` in {name}").into(),
        ),
    };
    let source = match (&block.timeout, &block.interval) {
        (Some(timeout), _) => format!("that limit is `timeout` at {}", timeout.line),
        (None, Some(interval)) => format!(
            "with no `timeout`, that limit is `interval` at {}",
            interval.line
        ),
        (None, None) => "that limit is the default, with no `timeout` or `interval`".to_owned(),
    };
    let is_harmful = matches!(kind, WaitKind::Apicheck | WaitKind::Retries(_));
    let message = format!("keepalived kills {name} after {}", millis(script.limit));
    let finding = script
        .finding(SCRIPT_TIMEOUT, Severity::error_if(is_harmful), message)
        .at_origin(line)
        .evidence(source)
        .evidence(format!("{name} {what}"))
        .fix(fix);
    Some(match kind {
        WaitKind::Apicheck => {
            finding.evidence("a slow server is then logged as `killed`, with no cause")
        }
        WaitKind::Deadline => finding,
        WaitKind::Sleep | WaitKind::Retries(_) => finding
            .evidence("a killed run counts as failed, and the rest of the script is not run")
            .inferred(),
    })
}
