//! Checks that fail in keepalived's context and in the caller's alike.

mod arguments;
mod cause;

pub(crate) use self::cause::needed_vip;
use self::cause::{advice, advice_on_other_server, with_cause};
use super::replayed::{ending, failure, finding, first_run, real_failure, transcript};
use super::script_fixes::use_apicheck;
use super::script_loading::SCRIPT_EXEC_FAILS;
use super::script_loading::{SCRIPT_MISSING, SCRIPT_NOT_EXECUTABLE};
use super::scripts::{asks_apiserver, judged};
use crate::explain::facts::Facts;
use crate::explain::findings::{Finding, FindingKind, Findings, Fix, Harm, Severity, Thing};
use crate::explain::fixes;
use crate::explain::model::Scope;
use crate::explain::rule::Rule;
use crate::explain::scripts::observe::checks::{Check, CheckFacts};
use crate::explain::scripts::observe::reading::ScriptFacts;
use crate::explain::scripts::observe::replay::{Attempt, Conclusion, Replay};
use crate::format::text::shell_word;
use crate::keepalived::log::ScriptResult;
use crate::node::role::Role;
use crate::reason::Reason;
use crate::report::json::RunJson;
use crate::sys::spawn::End;

pub(crate) const CHECK_FAILS: &FindingKind = &FindingKind {
    id: "check-fails",
    harm: Harm::Now,
    meaning: "The check fails in keepalived's context, and in your shell's too. The \
        fault is in what it probes or in the check itself.",
    advice: "Fix the cause that is shown above it, or follow the check's own message.",
};

pub(crate) const RULE: Rule = Rule {
    kinds: &[CHECK_FAILS],
    judge,
};

fn judge(facts: &Facts, findings: &mut Findings) {
    // On a running node, the replay shows these.
    if !facts.is_live() {
        let found = judged(facts).filter_map(|script| {
            let mut found = arguments::mistake(script).or_else(|| in_log(facts, script))?;
            let check = Thing::Check(script.name().to_owned());
            found
                .broken
                .extend((found.severity == Severity::Error).then(|| check.clone()));
            Some(found.follows([check]))
        });
        return findings.extend(found);
    }
    let checks = &facts.scripts.checks;
    let followed = checks.iter().position(CheckFacts::fails_at_server);
    for (index, examined) in checks.iter().enumerate() {
        let Some(mut found) = failing(facts, examined) else {
            continue;
        };
        if followed == Some(index) {
            found.evidence.extend(readyz_reasons(facts, findings));
        }
        let name = examined.check.name();
        found
            .broken
            .extend((found.severity == Severity::Error).then(|| Thing::Check(name.to_owned())));
        // A cause that is named already does not come from the server.
        if found.needs.is_empty() {
            found = found.follows(needs(facts, examined));
        }
        findings.add(found);
    }
}

/// What a copy of a node's files has: keepalived's last verdict on the script.
fn in_log(facts: &Facts, script: &ScriptFacts) -> Option<Finding> {
    let (result, entry) = facts.log.run().verdict(script.block()?)?;
    if facts.scope() != Scope::Bundle || result == ScriptResult::Passed {
        return None;
    }
    let severity = if script.may_fail(facts) {
        Severity::Note
    } else {
        Severity::Error
    };
    let message = format!("{} fails under keepalived", script.label());
    let found = script.finding(CHECK_FAILS, severity, message);
    let found = found.evidence(format!("keepalived's log says:\n{}", entry.quoted()));
    Some(found.fix("run `apicheck explain --run` on that node to see why"))
}

/// The reasons behind the apiserver's failing checks. Those that it withholds are noted as skipped.
fn readyz_reasons(facts: &Facts, findings: &mut Findings) -> Vec<String> {
    let (mut lines, mut withheld) = (Vec::new(), Vec::new());
    for check in &facts.service.control_plane.failing_checks {
        match &check.reason {
            Some(reason) => lines.push(format!("{} says: {reason}", check.path)),
            None => withheld.push(check.path.as_str()),
        }
    }
    if let Some(first) = withheld.first() {
        lines.push(format!("the apiserver fails {}", withheld.join(", ")));
        let why = format!(
            "the check's identity may not read them, as group system:monitoring may; try: kubectl get --raw {}",
            shell_word(first)
        );
        findings.skip("the reasons behind the failing readyz checks", why);
    }
    lines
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
        // One bad member of etcd fails only some requests, and apicheck's may have got through.
        None if script
            .is_some_and(|script| cause::may_end_at_apiserver(facts, script, examined))
            && !examined.fails_at_server() =>
        {
            needs.push(Thing::Storage)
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

/// The check, if a mistake in its command or text is what fails it, and not its server.
pub(crate) fn fails_on_its_way(facts: &Facts, script: &ScriptFacts) -> Option<Thing> {
    let cannot_connect = (script.reading.bashism.as_ref())
        .is_some_and(|bashism| bashism.is_dash && bashism.syntax == "/dev/tcp");
    let fails = match facts.scripts.checks.named(script.name()) {
        Some(examined) if facts.is_live() => {
            let has_other_cause = match examined.trace() {
                Some(_) => examined.fails_at_server(),
                None if cannot_connect || script.reading.is_miswritten() => false,
                None => examined.failed_question().is_some() || examined.answers.missing.is_some(),
            };
            let fails_replay = (examined.replay.as_ref())
                .is_ok_and(|replay| matches!(replay.conclusion, Conclusion::Fails(_)));
            (fails_replay || examined.fails_untried()) && !has_other_cause
        }
        _ => (facts.log.run().verdict(script.block()?))
            .is_some_and(|(result, _)| result != ScriptResult::Passed),
    };
    fails.then(|| Thing::Check(script.name().to_owned()))
}

fn not_started(facts: &Facts, check: &Check, replay: &Replay, errno: i32) -> Finding {
    let file = check.command.file();
    let script = facts.scripts.configured.named(check.name());
    let kind = match errno {
        libc::EACCES => SCRIPT_NOT_EXECUTABLE,
        // The kernel says the same of a missing interpreter.
        libc::ENOENT if script.is_none_or(|script| script.vetted.file.is_none()) => SCRIPT_MISSING,
        _ => SCRIPT_EXEC_FAILS,
    };
    let predicate = format!("cannot be started from {}", file.display());
    let finding = failure(check, replay, kind, &predicate).evidence(first_run(replay));
    finding.fix(Fix::from_advice(kind.advice))
}

fn apicheck_fails(facts: &Facts, check: &Check, replay: &Replay, trace: &RunJson) -> Finding {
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

/// The run in the caller's context, with its output only if that differs.
pub(crate) fn shell_run(replay: &Replay, attempt: &Attempt) -> String {
    if attempt.output.trim() == replay.first.output.trim() {
        format!("in your shell: {}", ending(attempt))
    } else {
        transcript("in your shell", attempt)
    }
}
