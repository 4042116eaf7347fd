//! A local balancer that listens, and reaches none of its apiservers, or not all.

use super::endpoints::{balancer_severity, load_balancer};
use crate::explain::facts::Facts;
use crate::explain::findings::{
    Finding, Findings, Fix, Harm, Kind, Severity, Span, Subject, Thing,
};
use crate::explain::rule::Rule;
use crate::explain::service::observe::balancer::{Backend, BalancerFacts};
use crate::explain::service::observe::dial::Answer;
use crate::format::text::clip;

pub(crate) const BALANCER_NO_BACKEND: &Kind = &Kind {
    id: "balancer-no-backend",
    harm: Harm::Now,
    meaning: "The local haproxy or nginx listens and reaches no apiserver: they are down, their \
        addresses are wrong, or its health check rejects them. It is a warning if only some \
        cannot be reached.",
    advice: "Run `apicheck explain` on the apiservers' nodes, and compare the addresses and the \
        health check in the balancer's config with them.",
};

pub(crate) const RULE: Rule = Rule {
    kinds: &[BALANCER_NO_BACKEND],
    judge,
};

/// The most characters of a failure's message on a backend's line.
const MAX_MESSAGE: usize = 120;

fn judge(facts: &Facts, findings: &mut Findings) {
    let Some(balancer) = facts
        .service
        .balancer
        .as_ref()
        .filter(|balancer| balancer.is_listening())
    else {
        return;
    };
    if balancer.is_serving() {
        findings.extend(some_unreached(facts, balancer));
    } else {
        findings.add(none_reached(facts, balancer).breaks([Thing::Balancer]));
    }
}

fn none_reached(facts: &Facts, balancer: &BalancerFacts) -> Finding {
    let name = &balancer.service.name;
    let severity = balancer_severity(facts, balancer);
    let message = format!("{name} reaches no ready apiserver");
    let mut finding = Finding::new(BALANCER_NO_BACKEND, Subject::Balancer, severity, message);
    if let Some(answer) = &balancer.answer {
        finding = finding.evidence(format!("port {}: {}", balancer.front.port, outcome(answer)));
    }
    finding
        .evidence
        .extend(balancer.backends.iter().filter_map(describe));
    let answers = balancer
        .backends
        .iter()
        .filter_map(|backend| backend.answer.as_ref());
    let working: Vec<&Answer> = answers.filter(|answer| answer.works()).collect();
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
    blame_health_check(facts, balancer, &working, finding)
}

/// Servers answer when they are asked directly, so the balancer is what turns them down.
fn blame_health_check(
    facts: &Facts,
    balancer: &BalancerFacts,
    working: &[&Answer],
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
                .then(use_tls(balancer))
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
                .evidence("its health check has no identity, and the apiservers want one")
                .fix(fix.then(load_balancer(balancer)))
        }
        _ if facts.scripts.selinux.is_some() => {
            let boolean = if balancer.service.program == "haproxy" { "haproxy_connect_any" } else { "httpd_can_network_connect" };
            finding.fix(Fix::new()
                .say(format!("{name}'s log says why it turns them down. If SELinux denies its connections:"))
                .run(format!("setsebool -P {boolean} on")))
        }
        _ => finding.fix(format!(
            "{name}'s log says why it turns them down: correct its health check, or reload it if its config has changed"
        )),
    }
}

/// Every release takes these options on a `server` line.
fn use_tls(balancer: &BalancerFacts) -> Fix {
    let lines = balancer.backends.iter().map(|backend| &backend.server.line);
    lines.fold(Fix::new(), |fix, line| {
        let statement = line.text.split('#').next().unwrap_or_default().trim();
        fix.replace(
            Span::from(line),
            &format!("{statement} check-ssl verify none"),
        )
    })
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
    // If the balancer works and we reach none, a filter tells us from it. Before the first start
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

fn outcome(answer: &Answer) -> String {
    match (answer.status, &answer.trace.message) {
        (Some(status), _) if answer.works() => format!("answers {status} when asked directly"),
        (_, Some(message)) => format!(
            "{}: {}",
            answer.trace.reason.id(),
            clip(message, MAX_MESSAGE)
        ),
        (_, None) => answer.trace.reason.id().to_owned(),
    }
}
