//! Checks that fail in keepalived's context and in the caller's alike.

use super::readyz_reasons;
use super::replayed::{ending, failure, finding, first_run, real_failure, subject, transcript};
use super::script_cause::{advice, advice_on_other_server, with_cause};
use super::script_fixes::use_apicheck;
use super::script_loading::SCRIPT_EXEC_FAILS;
use super::script_loading::{SCRIPT_MISSING, SCRIPT_NOT_EXECUTABLE};
use super::scripts::asks_apiserver;
use crate::explain::facts::Facts;
use crate::explain::findings::{Finding, Findings, Fix, Harm, Kind, Severity, Thing};
use crate::explain::fixes;
use crate::explain::rule::Rule;
use crate::explain::scripts::observe::checks::{Check, CheckFacts};
use crate::explain::scripts::observe::replay::{Attempt, Conclusion, Replay};
use crate::node::role::Role;
use crate::reason::Reason;
use crate::report::json::Verdict;
use crate::sys::spawn::End;

pub(crate) const CHECK_FAILS: &Kind = &Kind {
    id: "check-fails",
    harm: Harm::Now,
    meaning: "The check fails in keepalived's context, and your shell's does not cure it. The \
        fault is in what it probes or in the check itself.",
    advice: "Fix the cause that is shown above it, or follow the check's own message.",
};

pub(crate) const RULE: Rule = Rule {
    kinds: &[CHECK_FAILS],
    judge,
};

fn judge(facts: &Facts, findings: &mut Findings) {
    let followed = facts
        .scripts
        .checks
        .iter()
        .find(|examined| examined.fails_at_server());
    for examined in facts.scripts.checks.iter() {
        let Some(mut finding) = failing(facts, examined) else {
            continue;
        };
        let check = &examined.check;
        if followed.is_some_and(|followed| followed.check.name() == check.name()) {
            finding
                .evidence
                .extend(readyz_reasons::evidence(facts, findings));
        }
        if finding.severity == Severity::Error {
            finding = finding.breaks([Thing::Check(check.name().to_owned())]);
        }
        findings.add(finding.follows(needs(facts, examined)));
    }
}

/// The things whose failure would make a check fail in the way that this one does.
pub(crate) fn needs(facts: &Facts, examined: &CheckFacts) -> Vec<Thing> {
    use Reason::{Closed, EtcdUnavailable, Killed, NotReady, Refused, ResponseTimeout, TlsTimeout};
    let name = examined.check.name();
    let mut needs = vec![Thing::Check(name.to_owned())];
    let script = facts.scripts.configured.named(name);
    let mut probes = script.iter().flat_map(|script| &script.reading.probes);
    if let Some(balancer) = &facts.service.balancer
        && probes.any(|probe| balancer.is_asked_by(&probe.question))
    {
        needs.push(Thing::Balancer);
    }
    let server = [Thing::Component(Role::ApiServer), Thing::Storage];
    match examined.reason() {
        Some(Reason::TlsExpired) => needs.push(Thing::ServingCertificate),
        Some(Reason::Unauthorized | Reason::ClientCertRejected) => {
            let probe = examined.probe.as_ref();
            let kubeconfig = probe.and_then(|probe| probe.credentials.kubeconfig.clone());
            needs.extend(kubeconfig.map(Thing::Certificate));
        }
        _ if !examined.fails_at_server() => {}
        Some(
            Refused | Closed | TlsTimeout | NotReady | EtcdUnavailable | ResponseTimeout | Killed,
        ) => needs.extend(server),
        None => needs.extend(server.into_iter().chain([Thing::ServingCertificate])),
        Some(_) => {}
    }
    needs
}

fn failing(facts: &Facts, examined: &CheckFacts) -> Option<Finding> {
    let check = &examined.check;
    let Ok(replay) = &examined.replay else {
        if !examined.fails_untried() {
            return None;
        }
        let logged = real_failure(examined)?;
        let severity = if check.is_bonus {
            Severity::Note
        } else {
            Severity::Error
        };
        let found =
            finding(check, CHECK_FAILS, severity, "fails under keepalived").evidence(logged);
        return Some(with_cause(
            facts,
            examined,
            found.fix("read the script, then run `apicheck explain --run` to see why"),
        ));
    };
    let Conclusion::Fails(in_shell) = &replay.conclusion else {
        return None;
    };
    match (replay.first.run.end, &replay.trace) {
        (End::NotStarted(_), _) if check.is_known_not_to_start => None,
        (End::NotStarted(errno), _) => Some(not_started(facts, check, replay, errno)),
        // `script_timeout` has that.
        _ if replay.first.run.timed_out => None,
        (_, Some(trace)) => Some(apicheck_fails(facts, check, replay, trace)),
        (_, None) => Some(with_cause(
            facts,
            examined,
            script_fails(check, replay, in_shell.as_ref()),
        )),
    }
}

/// Whether a finding is about a check that, sound or not, could get no good answer from its server.
pub(crate) fn got_to_server(finding: &Finding, facts: &Facts) -> bool {
    let mut checks = facts.scripts.checks.iter();
    let examined = checks.find(|examined| subject(&examined.check) == finding.subject);
    examined.is_some_and(|examined| match examined.trace() {
        Some(_) => examined.fails_at_server(),
        None if needs_bash_to_ask(facts, examined) => false,
        None => examined.failed_question().is_some() || examined.answers.missing.is_some(),
    })
}

fn needs_bash_to_ask(facts: &Facts, examined: &CheckFacts) -> bool {
    let script = facts.scripts.configured.named(examined.check.name());
    let bashism = script.and_then(|script| script.reading.bashism.as_ref());
    bashism.is_some_and(|bashism| bashism.syntax == "/dev/tcp")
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

fn apicheck_fails(facts: &Facts, check: &Check, replay: &Replay, trace: &Verdict) -> Finding {
    let (id, code) = (trace.reason.id(), trace.reason.code());
    let mut found = failure(
        check,
        replay,
        CHECK_FAILS,
        &format!("fails with {id} (exit {code})"),
    );
    found.evidence.extend(trace.message.clone());
    let script = facts.scripts.configured.named(check.name());
    let has_status = trace.status().is_some();
    let is_for_other_server =
        facts.profile.is_none() && script.is_some_and(|script| !asks_apiserver(facts, script));
    let mut fix = if has_status && is_for_other_server {
        advice_on_other_server(trace).into()
    } else {
        advice(trace)
    };
    let is_in_options = matches!(
        trace.reason,
        Reason::Unauthorized | Reason::Forbidden | Reason::TlsName
    );
    if let Some(script) = script
        && is_in_options
        && check.identity.uid == 0
        && fixes::working_check(facts).is_some()
    {
        fix = Fix::new()
            .say("use the check that works on this node:")
            .then(use_apicheck(facts, script));
    }
    found.fix(fix)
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
pub(crate) fn shell_run(replay: &Replay, attempt: &Attempt) -> String {
    if attempt.output.trim() == replay.first.output.trim() {
        format!("in your shell: {}", ending(attempt))
    } else {
        transcript("in your shell", attempt)
    }
}
