//! A balancer that passes requests, and spoils long connections or the clients' identities.

use std::time::Duration;

use super::balancer_fixes::{add_to_servers, load_balancer};
use crate::explain::facts::Facts;
use crate::explain::findings::{
    Finding, FindingKind, Findings, Fix, Harm, Severity, Subject, Thing,
};
use crate::explain::rule::Rule;
use crate::explain::service::observe::balancer::BalancerFacts;
use crate::node::balancer::Protocol;

pub(crate) const BALANCER_SETTINGS: &FindingKind = &FindingKind {
    id: "balancer-settings",
    harm: Harm::Later,
    meaning: "The local haproxy or nginx ends TLS itself, cuts idle connections after 30 seconds \
        or less, or leaves clients connected to an apiserver that has failed.",
    advice: "Pass TLS through in TCP mode, allow connections to be idle for hours, and give \
        haproxy's servers `on-marked-down shutdown-sessions`.",
};

pub(crate) const RULE: Rule = Rule {
    kinds: &[BALANCER_SETTINGS],
    judge,
};

/// Kubernetes clients send a ping on a connection that has been idle for this long.
const CLIENT_PING: Duration = Duration::from_secs(30);

fn judge(facts: &Facts, findings: &mut Findings) {
    let used = facts
        .service
        .balancer
        .iter()
        .filter(|balancer| balancer.is_relied_on && !balancer.front.is_uncertain);
    for balancer in used {
        findings.extend(ends_tls(facts, balancer));
        findings.extend(cuts_idle_connections(balancer));
        findings.extend(keeps_dead_connections(balancer));
    }
}

fn warning(balancer: &BalancerFacts, does: &str) -> Finding {
    let headline = format!("{} {does}", balancer.service.name);
    Finding::new(
        BALANCER_SETTINGS,
        Subject::Balancer,
        Severity::Warning,
        headline,
    )
}

fn ends_tls(facts: &Facts, balancer: &BalancerFacts) -> Option<Finding> {
    let (endpoints, front) = (&facts.service.endpoint, &balancer.front);
    let endpoint = endpoints
        .of_clients()
        .find(|endpoint| endpoint.vip().is_some() && endpoint.dial.target.port() == front.port)?;
    let has_certificates = endpoints
        .files_of(endpoint)
        .iter()
        .any(|config| config.certificate.is_some());
    let finding = match front.protocol {
        Protocol::OwnTls if has_certificates => warning(balancer, "ends the clients' TLS itself")
            .evidence(
                "the apiservers never see the client certificates of this node's kubeconfigs",
            ),
        Protocol::PlainHttp if endpoint.dial.target.is_tls() => {
            warning(balancer, "expects plain text, and clients use TLS")
        }
        _ => return None,
    };
    let how = match balancer.service.program {
        "haproxy" => "use `mode tcp`, with no `ssl` on the `bind` and `server` lines",
        _ => "use a `stream` block, with no `ssl` on the `listen` line and no `proxy_ssl`",
    };
    let is_cause = endpoint.failing().is_some() && balancer.is_listening();
    Some(
        finding
            .harm(Harm::Now)
            .at(&front.line)
            .breaks(is_cause.then_some(Thing::Balancer))
            .fix(format!("pass TLS through to the apiservers: {how}")),
    )
}

fn cuts_idle_connections(balancer: &BalancerFacts) -> Option<Finding> {
    let pool = balancer.pool()?;
    let client = balancer
        .front
        .idle_timeout
        .iter()
        .filter(|_| !pool.replaces_client_timeout);
    let short: Vec<_> = client
        .chain(&pool.idle_timeout)
        .filter(|timeout| timeout.limit <= CLIENT_PING)
        .collect();
    let shortest = short.iter().min_by_key(|timeout| timeout.limit)?;
    let mut fix = Fix::new().say("on every node, allow long idle times:");
    for timeout in &short {
        fix = fix.substitute(&timeout.written, "4h");
    }
    let does = format!(
        "cuts connections that are idle for {}",
        humantime::format_duration(shortest.limit)
    );
    Some(
        warning(balancer, &does)
            .at(shortest.written.clone())
            .evidence("watches and `kubectl logs -f` can be silent for longer, and then end")
            .fix(fix.then(load_balancer(balancer))),
    )
}

fn keeps_dead_connections(balancer: &BalancerFacts) -> Option<Finding> {
    let mut servers = balancer.backends.iter().map(|backend| &backend.server);
    let first =
        servers.find(|server| server.is_checked && !server.is_indirect && !server.ends_sessions)?;
    let fix = Fix::new()
        .say("on every node, have haproxy end those connections:")
        .then(add_to_servers(balancer, "on-marked-down shutdown-sessions"))
        .then(load_balancer(balancer));
    Some(
        warning(balancer, "keeps clients on a failed apiserver")
            .at(&first.line)
            .evidence("when a server fails its check, only new connections avoid it. Kubernetes clients keep theirs")
            .fix(fix),
    )
}
