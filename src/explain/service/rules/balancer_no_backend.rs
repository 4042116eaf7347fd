//! A local balancer that listens, and reaches none of its apiservers, or not all.

use super::balancer_fixes::{add_to_servers, load_balancer};
use super::endpoints::{self, balancer_severity};
use crate::explain::facts::Facts;
use crate::explain::findings::{
    Finding, FindingKind, Findings, Fix, Harm, Severity, Span, Subject, Thing,
};
use crate::explain::rule::Rule;
use crate::explain::service::observe::balancer::{Backend, BalancerFacts};
use crate::explain::service::observe::dial::DialResult;
use crate::format::text::clip;

pub(crate) const BALANCER_NO_BACKEND: &FindingKind = &FindingKind {
    id: "balancer-no-backend",
    harm: Harm::Now,
    meaning: "The local haproxy or nginx reaches no apiserver, or sends clients to one that fails. \
        It is a warning if some apiservers cannot be reached and clients do not notice.",
    advice: "Run `apicheck explain` on the apiservers' nodes, and compare the addresses and the \
        health check in the balancer's config with them.",
};

pub(crate) const RULE: Rule = Rule {
    kinds: &[BALANCER_NO_BACKEND],
    judge,
};

/// The most characters of a failure's message on a backend's line.
const MAX_MESSAGE: usize = 140;

fn judge(facts: &Facts, findings: &mut Findings) {
    let Some(balancer) = facts
        .service
        .balancer
        .as_ref()
        .filter(|balancer| balancer.is_listening())
    else {
        return;
    };
    findings.extend(sends_to_distrusted(facts, balancer));
    let mut failing = balancer.backends.iter().filter(|backend| backend.fails());
    let is_own = |backend: &Backend| {
        backend
            .server
            .host
            .parse()
            .is_ok_and(|ip| facts.network.is_local(ip))
    };
    let needs = failing
        .any(is_own)
        .then(|| endpoints::apiserver_needs(facts))
        .into_iter()
        .flatten();
    let found = match sends_to_failing(facts, balancer) {
        Some(finding) => Some(finding.breaks([Thing::Balancer]).keeps_fix()),
        None if balancer.is_serving() => some_unreached(facts, balancer),
        None => Some(none_reached(facts, balancer).breaks([Thing::Balancer])),
    };
    findings
        .extend(found.map(|finding| super::complaints::of_balancer(facts, finding).follows(needs)));
}

/// If clients refuse every backend, the finding about their endpoint says so.
fn sends_to_distrusted(facts: &Facts, balancer: &BalancerFacts) -> Option<Finding> {
    let mut used = balancer
        .backends
        .iter()
        .filter(|backend| !backend.server.is_backup);
    used.clone().find(|backend| {
        backend.distrusted.is_none() && backend.answer.as_ref().is_some_and(DialResult::works)
    })?;
    let (server, answer) =
        used.find_map(|backend| Some((&backend.server, backend.distrusted.as_ref()?)))?;
    let headline = "clients refuse the certificate of one backend";
    let finding = Finding::new(
        BALANCER_NO_BACKEND,
        Subject::Balancer,
        balancer_severity(facts, balancer),
        headline,
    );
    Some(
        finding
            .at(&server.line)
            .evidence(format!("{}: {}", server.authority(), endpoints::outcome(answer)))
            .fix(format!("run `apicheck explain` on {}. If that server is not of this cluster, take it out of the balancer's config", server.host)),
    )
}

/// Some apiservers work, and clients are sent to one that does not.
fn sends_to_failing(facts: &Facts, balancer: &BalancerFacts) -> Option<Finding> {
    let (name, port) = (balancer.service.name, balancer.front.port);
    let works = |backend: &Backend| backend.answer.as_ref().is_some_and(DialResult::works);
    let failed = balancer
        .answers
        .iter()
        .filter(|answer| !answer.works())
        .count();
    let unnoticed = balancer.unnoticed().next();
    let is_mixed = failed > 0 && balancer.is_serving();
    if !balancer.backends.iter().any(works) || unnoticed.is_none() && !is_mixed {
        return None;
    }
    let failing = balancer.backends.iter().filter(|backend| backend.fails());
    let first = unnoticed.or(failing.clone().next())?;
    let headline = format!("{name} sends clients to a failing apiserver");
    let severity = balancer_severity(facts, balancer);
    let mut finding = Finding::new(BALANCER_NO_BACKEND, Subject::Balancer, severity, headline)
        .at(&first.server.line);
    finding.evidence.extend(failing.filter_map(describe));
    finding = match failed {
        0 => finding.inferred(),
        _ => finding.evidence(format!(
            "{failed} of {} requests to port {port} failed",
            balancer.answers.len()
        )),
    };
    let repair = Fix::new().say(format!(
        "run `apicheck explain` on {}, and repair that apiserver",
        first.server.host
    ));
    if unnoticed.is_none() {
        return Some(finding.fix(repair.say(format!(
            "have {name} test its servers often, by asking each for /readyz"
        ))));
    }
    let finding = finding.evidence(format!(
        "{name} does not ask that server whether it is ready"
    ));
    Some(finding.fix(repair.then(ask_readyz(balancer))))
}

/// A check of `/readyz` would drop every server if they refuse requests without credentials.
fn ask_readyz(balancer: &BalancerFacts) -> Fix {
    let mut answers = balancer
        .backends
        .iter()
        .filter_map(|backend| backend.answer.as_ref());
    let is_allowed = answers.all(|answer| !answer.works() || answer.status == Some(200));
    let has_request = balancer
        .pool()
        .is_some_and(|pool| pool.health_check.request.is_some());
    let last = balancer
        .backends
        .last()
        .filter(|_| balancer.service.program == "haproxy" && is_allowed && !has_request);
    let Some(last) = last else {
        return Fix::new().say("until it is repaired, take it out of the balancer's config");
    };
    Fix::new()
        .say("on every node, have haproxy ask each server for /readyz:")
        .insert_below(&last.server.line, "option httpchk GET /readyz")
        .then(add_to_servers(balancer, "check check-ssl verify none"))
        .then(load_balancer(balancer))
}

fn none_reached(facts: &Facts, balancer: &BalancerFacts) -> Finding {
    let name = &balancer.service.name;
    let severity = balancer_severity(facts, balancer);
    let message = format!("{name} reaches no ready apiserver");
    let mut finding = Finding::new(BALANCER_NO_BACKEND, Subject::Balancer, severity, message);
    if let Some(answer) = balancer.answers.first() {
        finding = finding.evidence(format!("port {}: {}", balancer.front.port, outcome(answer)));
    }
    finding
        .evidence
        .extend(balancer.backends.iter().filter_map(describe));
    let answers = balancer
        .backends
        .iter()
        .filter_map(|backend| backend.answer.as_ref());
    let working: Vec<&DialResult> = answers.filter(|answer| answer.works()).collect();
    if working.is_empty() {
        finding.place = balancer
            .backends
            .first()
            .map(|backend| Span::from(&backend.server.line));
        return finding.fix(format!(
            "run `apicheck explain` on the apiservers' nodes. If they are sound, correct their addresses in {}, or let this node through their firewalls",
            balancer.config.file.display()
        ));
    }
    blame_health_check(balancer, &working, finding)
}

/// Servers answer when they are asked directly, so the balancer is what turns them down.
fn blame_health_check(
    balancer: &BalancerFacts,
    working: &[&DialResult],
    finding: Finding,
) -> Finding {
    let name = &balancer.service.name;
    let check = balancer
        .pool()
        .map(|pool| pool.health_check.clone())
        .unwrap_or_default();
    let want_identity = working
        .iter()
        .all(|answer| matches!(answer.status, Some(401 | 403)));
    match &check.request {
        Some(request) if !check.uses_tls => finding
            .inferred()
            .at(Span::from(request))
            .evidence("its health check speaks plain HTTP to servers that speak only TLS")
            .fix(Fix::new()
                .say("on every node, have the health check use TLS:")
                .then(add_to_servers(balancer, "check-ssl verify none"))
                .then(load_balancer(balancer))),
        Some(request) if want_identity => {
            let (fix, accept) = (
                Fix::new().say("on every node, accept that reply. It shows that an apiserver runs, though not that it is ready:"),
                "http-check expect rstatus ^(200|401|403)$",
            );
            let fix = match &check.expectation {
                Some(line) => fix.replace(Span::from(line), accept),
                None => fix.insert_below(Span::from(request), accept),
            };
            finding
                .inferred()
                .at(Span::from(check.expectation.as_ref().unwrap_or(request)))
                .evidence("its health check sends no credentials, and the apiservers require them")
                .fix(fix.then(load_balancer(balancer)))
        }
        _ => finding.fix(format!(
            "the apiservers answer, and {name} does not use them. Its log says why. Correct its health check, reload it if its config has changed, or let SELinux allow its connections"
        )),
    }
}

/// A server that answers and is not ready is starting or draining, as in any upgrade.
fn some_unreached(facts: &Facts, balancer: &BalancerFacts) -> Option<Finding> {
    let is_unreached = |backend: &&Backend| {
        backend
            .answer
            .as_ref()
            .is_some_and(|answer| !answer.works() && answer.status.is_none())
    };
    let unreached: Vec<&Backend> = balancer.backends.iter().filter(is_unreached).collect();
    let (first, total) = (unreached.first()?, balancer.backends.len());
    // If the balancer works and this program reaches none, a filter tells them apart. Before the first start
    // the other nodes may not exist yet.
    if unreached.len() == total || facts.installation.daemon.is_none() {
        return None;
    }
    let message = format!(
        "{} of {}'s {total} apiservers cannot be reached",
        unreached.len(),
        balancer.service.name
    );
    let mut finding = Finding::new(
        BALANCER_NO_BACKEND,
        Subject::Balancer,
        Severity::Warning,
        message,
    )
    .harm(Harm::Later)
    .at(Span::from(&first.server.line));
    finding
        .evidence
        .extend(unreached.iter().copied().filter_map(describe));
    Some(finding.fix("run `apicheck explain` on that node, or correct its address here"))
}

fn describe(backend: &Backend) -> Option<String> {
    Some(format!(
        "{}: {}",
        backend.server.authority(),
        outcome(backend.answer.as_ref()?)
    ))
}

fn outcome(answer: &DialResult) -> String {
    match answer.status {
        Some(status) if answer.works() => format!("answers {status} when asked directly"),
        _ => clip(&endpoints::outcome(answer), MAX_MESSAGE),
    }
}
