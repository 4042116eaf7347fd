//! A local balancer that listens, and reaches none of its apiservers, or not all.

use super::balancer_shared::{add_to_servers, load_balancer, outage};
use super::{complaints, endpoints};
use crate::explain::facts::Facts;
use crate::explain::findings::{Finding, FindingKind, Findings, Fix, Harm, Subject, Thing};
use crate::explain::rule::Rule;
use crate::explain::service::observe::balancer::{Backend, BalancerFacts};
use crate::explain::service::observe::dial::DialResult;
use crate::format::text::clip;
use crate::node::balancer::Server;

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
    let Some(balancer) = facts.balancer().filter(|it| it.is_listening()) else {
        return;
    };
    findings.extend(sends_to_distrusted(facts, balancer));
    let found = match sends_to_failing(facts, balancer) {
        Some(finding) => Some(finding.breaks([Thing::Balancer]).keeps_fix()),
        None if balancer.is_serving() => some_unreached(facts, balancer),
        None => Some(none_reached(facts, balancer).breaks([Thing::Balancer])),
    };
    let Some(mut finding) = found else { return };
    let mut failing = balancer.failing().flat_map(|it| it.server.host.parse());
    if failing.any(|ip| facts.network.is_local(ip)) {
        finding = finding.follows(endpoints::apiserver_needs(facts));
    }
    findings.add(finding.evidence_from(complaints::of_balancer(balancer)));
}

/// If clients refuse every backend, the finding about their endpoint says so.
fn sends_to_distrusted(facts: &Facts, balancer: &BalancerFacts) -> Option<Finding> {
    let used = || balancer.backends.iter().filter(|it| !it.server.is_backup);
    used().find(|backend| backend.distrusted.is_none() && backend.works())?;
    let (server, answer) = used().find_map(|it| Some((&it.server, it.distrusted.as_ref()?)))?;
    let headline = "clients refuse the certificate of one backend".to_owned();
    let evidence = format!("{}: {}", server.authority(), endpoints::outcome(answer));
    let fix = format!(
        "run `apicheck explain` on {}. If that server is not of this cluster, take it out of the balancer's config",
        server.host
    );
    let finding = outage(BALANCER_NO_BACKEND, facts, headline);
    Some(finding.at(&server.line).evidence(evidence).fix(fix))
}

/// Some apiservers work, and clients are sent to one that does not.
fn sends_to_failing(facts: &Facts, balancer: &BalancerFacts) -> Option<Finding> {
    let (name, port) = (balancer.service.name, balancer.front.port);
    let sent = balancer.answers.len();
    let failed = balancer.answers.iter().filter(|it| !it.works()).count();
    let unnoticed = balancer.unnoticed().next();
    let is_mixed = failed > 0 && balancer.is_serving();
    if !balancer.backends.iter().any(Backend::works) || unnoticed.is_none() && !is_mixed {
        return None;
    }
    let Server { host, line, .. } = &unnoticed.or(balancer.failing().next())?.server;
    let headline = format!("{name} sends clients to a failing apiserver");
    let repair = format!("run `apicheck explain` on {host}, and repair that apiserver");
    let finding = outage(BALANCER_NO_BACKEND, facts, headline)
        .at(line)
        .evidence_from(balancer.failing().filter_map(describe))
        .fix(repair);
    let finding = match failed {
        0 => finding.inferred(),
        _ => finding.evidence(format!("{failed} of {sent} requests to port {port} failed")),
    };
    if unnoticed.is_none() {
        let advice = format!("have {name} test its servers often, by asking each for /readyz");
        return Some(finding.then(advice.into()));
    }
    let why = format!("{name} does not ask that server whether it is ready");
    Some(finding.evidence(why).then(ask_readyz(balancer)))
}

/// A check of `/readyz` would drop every server if they refuse requests without credentials.
fn ask_readyz(balancer: &BalancerFacts) -> Fix {
    let is_allowed = statuses(balancer).all(|status| status == Some(200));
    let has_request = (balancer.pool()).is_some_and(|pool| pool.health_check.request.is_some());
    match balancer.backends.last() {
        Some(last) if balancer.service.program == "haproxy" && is_allowed && !has_request => {
            let fix = Fix::new()
                .say("on every node, have haproxy ask each server for /readyz:")
                .insert_below(&last.server.line, "option httpchk GET /readyz");
            add_to_servers(fix, balancer, "check check-ssl verify none")
        }
        _ => "until it is repaired, take it out of the balancer's config".into(),
    }
}

/// What the backends that work say to a request without credentials.
fn statuses(balancer: &BalancerFacts) -> impl Iterator<Item = Option<u16>> {
    let answers = balancer.backends.iter().flat_map(|it| &it.answer);
    answers.filter(|it| it.works()).map(|it| it.status)
}

fn none_reached(facts: &Facts, balancer: &BalancerFacts) -> Finding {
    let (name, port) = (balancer.service.name, balancer.front.port);
    let (backends, own) = (&balancer.backends, balancer.answers.first());
    let headline = format!("{name} reaches no ready apiserver");
    let finding = outage(BALANCER_NO_BACKEND, facts, headline)
        .evidence_from(own.map(|answer| format!("port {port}: {}", outcome(answer))))
        .evidence_from(backends.iter().filter_map(describe));
    if backends.iter().any(Backend::works) {
        return blame_health_check(balancer, finding);
    }
    let finding = finding.at_if_known(backends.first().map(|it| &it.server.line));
    finding.fix(format!(
        "run `apicheck explain` on the apiservers' nodes. If they are sound, correct their addresses in {}, or let this node through their firewalls",
        balancer.config.file.display()
    ))
}

/// Servers answer when they are asked directly, so the balancer is what turns them down.
fn blame_health_check(balancer: &BalancerFacts, finding: Finding) -> Finding {
    let check = balancer.pool().map(|pool| &pool.health_check);
    match check.and_then(|check| Some((check, check.request.as_ref()?))) {
        Some((check, request)) if !check.uses_tls => {
            let fix = "on every node, have the health check use TLS:".into();
            finding
                .inferred()
                .at(request)
                .evidence("its health check speaks plain HTTP to servers that speak only TLS")
                .fix(add_to_servers(fix, balancer, "check-ssl verify none"))
        }
        Some((check, request)) if statuses(balancer).all(|it| matches!(it, Some(401 | 403))) => {
            let fix = Fix::new().say("on every node, accept that reply. It shows that an apiserver runs, though not that it is ready:");
            let accept = "http-check expect rstatus ^(200|401|403)$";
            let (line, fix) = match &check.expectation {
                Some(line) => (line, fix.replace(line, accept)),
                None => (request, fix.insert_below(request, accept)),
            };
            finding
                .inferred()
                .at(line)
                .evidence("its health check sends no credentials, and the apiservers require them")
                .fix(fix.then(load_balancer(balancer)))
        }
        _ => finding.fix(format!(
            "the apiservers answer, and {} does not use them. Its log says why. Correct its health check, reload it if its config has changed, or let SELinux allow its connections",
            balancer.service.name
        )),
    }
}

/// A server that answers and is not ready is starting or draining, as in any upgrade.
fn some_unreached(facts: &Facts, balancer: &BalancerFacts) -> Option<Finding> {
    let is_unreached = |it: &&Backend| it.answer.iter().all(|answer| answer.status.is_none());
    let unreached = || balancer.failing().filter(is_unreached);
    let (first, count) = (unreached().next()?, unreached().count());
    let (name, total) = (balancer.service.name, balancer.backends.len());
    // If the balancer works and this program reaches none, a filter tells them apart. Before the
    // first start the other nodes may not exist yet.
    if count == total || facts.installation.daemon.is_none() {
        return None;
    }
    let headline = format!("{count} of {name}'s {total} apiservers cannot be reached");
    let finding = BALANCER_NO_BACKEND
        .warning(Subject::Balancer, headline)
        .harm(Harm::Later)
        .at(&first.server.line)
        .evidence_from(unreached().filter_map(describe));
    Some(finding.fix("run `apicheck explain` on that node, or correct its address here"))
}

fn describe(backend: &Backend) -> Option<String> {
    let outcome = outcome(backend.answer.as_ref()?);
    Some(format!("{}: {outcome}", backend.server.authority()))
}

fn outcome(answer: &DialResult) -> String {
    match answer.status {
        Some(status) if answer.works() => format!("answers {status} when asked directly"),
        _ => clip(&endpoints::outcome(answer), MAX_MESSAGE),
    }
}
