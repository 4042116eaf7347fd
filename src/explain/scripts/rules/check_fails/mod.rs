//! Checks that fail in keepalived's context and in the caller's alike.

mod cause;

pub(crate) use self::cause::needed_vip;
use self::cause::{advice, advice_on_other_server, with_cause};
use super::replayed::{first_run, shell_run};
use super::script_fixes::use_apicheck;
use super::script_loading::{SCRIPT_EXEC_FAILS, SCRIPT_MISSING, SCRIPT_NOT_EXECUTABLE};
use super::scripts::{asks_apiserver, judged};
use crate::cli::{self, check::Mistake};
use crate::explain::facts::Facts;
use crate::explain::findings::{Finding, FindingKind, Findings, Fix, Harm, Severity, Thing};
use crate::explain::fixes;
use crate::explain::model::Scope;
use crate::explain::rule::Rule;
use crate::explain::scripts::observe::{CheckFacts, Replay, ScriptFacts};
use crate::format::text::shell_word;
use crate::keepalived::log::{Entry, ScriptResult};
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
            let found = wrong_arguments(script).or_else(|| in_log(facts, script))?;
            let broken = (found.severity == Severity::Error).then(|| script.thing());
            Some(found.breaks(broken).follows([script.thing()]))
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
        // A cause that is named already does not come from the server.
        if found.needs.is_empty() {
            found.needs = needs(facts, examined);
        }
        findings.add(found);
    }
}

/// A mistake in apicheck's own arguments, which fails every run.
fn wrong_arguments(script: &ScriptFacts) -> Option<Finding> {
    let arguments = script.vetted.command.as_ref()?.apicheck_arguments()?;
    let first = arguments.first().and_then(|first| first.to_str());
    if script.block()?.lost_words.is_some() || cli::INTERACTIVE.contains(&first.unwrap_or("")) {
        return None;
    }
    let mistake = cli::check::parse(&arguments)?.settings.err()?;
    let failure = mistake.outcome().failure?.describe();
    let (why, fix) = match &mistake {
        // The check's own words would guess at the path from this machine's working directory.
        Mistake::Relative { origin, .. } => (
            format!("{origin} is not an absolute path"),
            "write the path that the file has on the node, from /".into(),
        ),
        _ => (failure.message, failure.hint),
    };
    let message = format!("apicheck refuses the arguments of {}", script.label());
    let found = (script.finding(CHECK_FAILS, Severity::Error, "")).headed(message);
    let why = format!("every run exits {}: {why}", failure.reason.code());
    Some(found.evidence(why).fix(fix))
}

/// What a copy of a node's files has: keepalived's last verdict on the script.
fn in_log(facts: &Facts, script: &ScriptFacts) -> Option<Finding> {
    let entry = logged_failure(facts, script).filter(|_| facts.scope() == Scope::Bundle)?;
    let severity = unless_meant(script.may_fail(facts));
    let found = script.finding(CHECK_FAILS, severity, "fails under keepalived");
    let found = found.evidence(format!("keepalived's log says:\n{}", entry.quoted()));
    Some(found.fix("run `apicheck explain --run` on that node to see why"))
}

fn logged_failure<'a>(facts: &'a Facts, script: &ScriptFacts) -> Option<&'a Entry> {
    let (result, entry) = facts.log.run().verdict(script.block()?)?;
    (result != ScriptResult::Passed).then_some(entry)
}

fn unless_meant(may_fail: bool) -> Severity {
    match may_fail {
        true => Severity::Note,
        false => Severity::Error,
    }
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
fn needs(facts: &Facts, examined: &CheckFacts) -> Vec<Thing> {
    use Reason::{Closed, EtcdUnavailable, Killed, NotReady, Refused, ResponseTimeout, TlsTimeout};
    let mut needs = vec![examined.check.thing()];
    needs.extend(asks_balancer(facts, &examined.check).then_some(Thing::Balancer));
    let asks_api = !examined.answers.asked.is_empty() && asks_apiserver(facts, &examined.check);
    let server = [Thing::Component(Role::ApiServer), Thing::Storage];
    match examined.reason() {
        Some(Reason::TlsExpired) => needs.push(Thing::ServingCertificate),
        Some(Reason::Unauthorized | Reason::ClientCertRejected) => {
            let probe = examined.probe.as_ref();
            let kubeconfig = probe.and_then(|probe| probe.credentials.kubeconfig.clone());
            needs.extend(kubeconfig.map(Thing::Certificate));
        }
        // One bad member of etcd fails only some requests, and apicheck's may have got through.
        None if asks_api && !examined.fails_at_server() => needs.push(Thing::Storage),
        _ if !examined.fails_at_server() => {}
        Some(
            Refused | Closed | TlsTimeout | NotReady | EtcdUnavailable | ResponseTimeout | Killed,
        ) => needs.extend(server),
        None => needs.extend(server.into_iter().chain([Thing::ServingCertificate])),
        Some(_) => {}
    }
    needs
}

fn asks_balancer(facts: &Facts, script: &ScriptFacts) -> bool {
    let mut probes = script.reading.probes.iter();
    let balancer = facts.service.balancer.as_ref();
    balancer.is_some_and(|balancer| probes.any(|probe| balancer.is_asked_by(&probe.question)))
}

fn failing(facts: &Facts, examined: &CheckFacts) -> Option<Finding> {
    if examined.fails_untried() {
        let severity = unless_meant(examined.may_fail);
        let found = (examined.finding(CHECK_FAILS, severity, "fails under keepalived"))
            .evidence(examined.real_failure()?)
            .fix("read the script, then run `apicheck explain --run` to see why");
        return Some(with_cause(facts, examined, found));
    }
    let replay = examined.incurable()?;
    match (replay.first.run.end, &replay.trace) {
        // `script_loading` has that.
        (End::NotStarted(_), _) if examined.check.vetted.cannot_start() => None,
        (End::NotStarted(errno), _) => Some(not_started(examined, replay, errno)),
        // `script_timeout` has that.
        _ if replay.first.run.timed_out => None,
        (_, Some(trace)) => Some(apicheck_fails(facts, examined, replay, trace)),
        (_, None) => {
            let predicate = match (&replay.in_shell, &replay.refusal) {
                (Some(_), None) => "fails in your shell too",
                _ => "fails under keepalived",
            };
            let found = examined.failure(replay, CHECK_FAILS, predicate);
            let found = found
                .evidence(first_run(replay))
                .evidence_from(shell_run(replay));
            Some(with_cause(facts, examined, found))
        }
    }
}

/// The check, if a mistake in its command or text is what fails it, and not its server.
pub(super) fn fails_on_its_way(facts: &Facts, script: &ScriptFacts) -> Option<Thing> {
    let cannot_connect = (script.reading.bashism.as_ref())
        .is_some_and(|bashism| bashism.is_dash && bashism.syntax == "/dev/tcp");
    let fails = match facts.scripts.checks.named(script.name()) {
        Some(examined) if facts.is_live() => {
            let has_other_cause = match examined.trace() {
                Some(_) => examined.fails_at_server(),
                None if cannot_connect || script.reading.is_miswritten() => false,
                None => examined.failed_question().is_some() || examined.answers.missing.is_some(),
            };
            (examined.incurable().is_some() || examined.fails_untried()) && !has_other_cause
        }
        _ => logged_failure(facts, script).is_some(),
    };
    fails.then(|| script.thing())
}

fn not_started(examined: &CheckFacts, replay: &Replay, errno: i32) -> Finding {
    let kind = match errno {
        libc::EACCES => SCRIPT_NOT_EXECUTABLE,
        // The kernel says the same of a missing interpreter.
        libc::ENOENT if examined.check.vetted.file.is_none() => SCRIPT_MISSING,
        _ => SCRIPT_EXEC_FAILS,
    };
    let file = examined.command.file();
    let predicate = format!("cannot be started from {}", file.display());
    (examined.failure(replay, kind, &predicate))
        .evidence(first_run(replay))
        .fix(Fix::from_advice(kind.advice))
}

fn apicheck_fails(
    facts: &Facts,
    examined: &CheckFacts,
    replay: &Replay,
    trace: &RunJson,
) -> Finding {
    use Reason::{Forbidden, TlsName, Unauthorized};
    let (script, reason) = (&examined.check, trace.reason);
    let is_in_options = matches!(reason, Unauthorized | Forbidden | TlsName);
    let is_for_other_server = facts.profile.is_none() && !asks_apiserver(facts, script);
    let fix =
        if is_in_options && examined.identity.uid == 0 && fixes::working_check(facts).is_some() {
            Fix::from("use the check that works on this node:").then(use_apicheck(facts, script))
        } else if trace.status().is_some() && is_for_other_server {
            advice_on_other_server(trace).into()
        } else {
            advice(trace)
        };
    let predicate = format!("fails with {} (exit {})", reason.id(), reason.code());
    let found = examined.failure(replay, CHECK_FAILS, &predicate);
    found.evidence_from(&trace.message).fix(fix)
}
