//! A balancer that passes requests, and spoils long connections or the clients' identities.

use std::time::Duration;

use super::balancer_shared::{add_to_servers, load_balancer};
use crate::explain::facts::Facts;
use crate::explain::findings::{Finding, FindingKind, Findings, Fix, Harm, Subject, Thing};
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
    let is_used = |it: &&BalancerFacts| it.is_relied_on && !it.front.is_uncertain;
    if let Some(balancer) = facts.balancer().filter(is_used) {
        findings.extend(ends_tls(facts, balancer));
        findings.extend(cuts_idle_connections(balancer));
        findings.extend(keeps_dead_connections(balancer));
    }
}

fn warning(balancer: &BalancerFacts, does: &str) -> Finding {
    let headline = format!("{} {does}", balancer.service.name);
    BALANCER_SETTINGS.warning(Subject::Balancer, headline)
}

fn ends_tls(facts: &Facts, balancer: &BalancerFacts) -> Option<Finding> {
    let (endpoints, front) = (&facts.service.endpoint, &balancer.front);
    let endpoint = endpoints.of_clients_at(front.port)?;
    let files = endpoints.files_of(endpoint);
    let has_certificates = files.iter().any(|config| config.certificate.is_some());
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
    let finding = finding.harm(Harm::Now).at(&front.line);
    let finding = finding.breaks(is_cause.then_some(Thing::Balancer));
    Some(finding.fix(format!("pass TLS through to the apiservers: {how}")))
}

fn cuts_idle_connections(balancer: &BalancerFacts) -> Option<Finding> {
    let (pool, client) = (balancer.pool()?, balancer.front.idle_timeout.iter());
    let client = client.filter(|_| !pool.replaces_client_timeout);
    let all = client.chain(&pool.idle_timeout);
    let short = all.filter(|timeout| timeout.limit <= CLIENT_PING);
    let shortest = short.clone().min_by_key(|timeout| timeout.limit)?;
    let fix = Fix::new().say("on every node, allow long idle times:");
    let fix = short.fold(fix, |fix, timeout| fix.substitute(&timeout.written, "4h"));
    let limit = humantime::format_duration(shortest.limit);
    let does = format!("cuts connections that are idle for {limit}");
    let finding = warning(balancer, &does)
        .at(shortest.written.clone())
        .evidence("watches and `kubectl logs -f` can be silent for longer, and then end");
    Some(finding.fix(fix.then(load_balancer(balancer))))
}

fn keeps_dead_connections(balancer: &BalancerFacts) -> Option<Finding> {
    let mut servers = balancer.backends.iter().map(|backend| &backend.server);
    let first = servers.find(|it| it.is_checked && !it.is_indirect && !it.ends_sessions)?;
    let fix = "on every node, have haproxy end those connections:".into();
    let fix = add_to_servers(fix, balancer, "on-marked-down shutdown-sessions");
    let finding = warning(balancer, "keeps clients on a failed apiserver").at(&first.line);
    Some(finding.evidence("when a server fails its check, only new connections avoid it. Kubernetes clients keep theirs").fix(fix))
}
