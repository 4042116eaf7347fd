//! Kubeconfigs that name an address or a port which the VIP does not serve.

use std::net::{IpAddr, SocketAddr};

use super::balancer_fixes::{load_balancer, restart_balancer, with_port};
use super::component_faults::fit;
use super::endpoints::{self, Failing, Trouble, is_apiservers_port};
use crate::explain::facts::Facts;
use crate::explain::findings::{
    Finding, FindingKind, Findings, Fix, Harm, Severity, Span, Subject, Thing,
};
use crate::explain::fixes;
use crate::explain::rule::Rule;
use crate::explain::service::observe::balancer::BalancerFacts;
use crate::explain::service::observe::endpoint::{Alternative, Endpoint};
use crate::format::text::shell_word;
use crate::node::balancer::Family;
use crate::node::kubeconfigs::Owner;

pub(crate) const ENDPOINT_MISMATCH: &FindingKind = &FindingKind {
    id: "endpoint-mismatch",
    harm: Harm::Now,
    meaning: "The kubeconfigs name an address or a port that the VIP does not serve. It is a \
        warning if they name one other node, which works until that node fails, or if this \
        shell's proxy variables would divert kubectl. A kubeconfig that names this node is no fault.",
    advice: "Have the VIP and the balancer serve what the kubeconfigs name, or point every \
        kubeconfig at what they do serve.",
};

pub(crate) const RULE: Rule = Rule {
    kinds: &[ENDPOINT_MISMATCH],
    judge,
};

fn judge(facts: &Facts, findings: &mut Findings) {
    for failing in endpoints::failing(facts) {
        findings.extend(match failing.trouble {
            Trouble::OtherAddress(served) => Some(
                other_address(facts, &failing, served)
                    .breaks([Thing::ClientAddress])
                    .follows([Thing::ClientAddress]),
            ),
            Trouble::OtherPort(served) => Some(other_port(facts, &failing, served)),
            Trouble::BoundElsewhere(balancer) => Some(bound_elsewhere(facts, &failing, balancer)),
            Trouble::Unlisted | Trouble::Expired | Trouble::Unreachable => None,
        });
    }
    let working = facts
        .service
        .endpoint
        .of_clients()
        .filter(|endpoint| endpoint.failing().is_none());
    findings.extend(working.filter_map(|endpoint| past_the_vip(facts, endpoint)));
    let named = facts.service.endpoint.of_clients();
    findings.extend(named.filter_map(|endpoint| behind_callers_proxy(facts, endpoint)));
}

fn broken(facts: &Facts, failing: &Failing, message: String) -> Finding {
    let severity = endpoints::severity(facts, failing.endpoint);
    let mut finding = Finding::new(ENDPOINT_MISMATCH, Subject::Endpoint, severity, message);
    finding
        .evidence
        .extend(endpoints::named_in(facts, failing.endpoint));
    finding.evidence(endpoints::outcome(failing.answer))
}

fn other_address(facts: &Facts, failing: &Failing, served: &Alternative) -> Finding {
    let endpoint = failing.endpoint;
    let finding = broken(facts, failing, not_the_vip(endpoint)).evidence(answers_at(served));
    let renumbered = (endpoint.dial.target.ip())
        .filter(|used| {
            used.is_ipv4() == served.vip.is_ipv4()
                && !endpoints::names_another_node(facts, endpoint)
        })
        .and_then(|used| renumber(facts, served.vip, used));
    finding.fix(match renumbered {
        // The certificate says which of the two addresses the cluster was made for.
        Some(fix) if !served.is_listed => fix,
        _ if served.is_listed => repoint(facts, endpoint, served),
        _ => format!(
            "add {} to the certificate's names, and have the kubeconfigs name it",
            served.vip
        )
        .into(),
    })
}

fn renumber(facts: &Facts, vip: IpAddr, used: IpAddr) -> Option<Fix> {
    let mut addresses = facts
        .instances()
        .iter()
        .flat_map(|instance| &instance.addresses);
    let line = &addresses.find(|address| address.ip == vip)?.line;
    let edit = Fix::new().substitute(&line.find(&vip.to_string())?, &used.to_string());
    let words = format!(
        "if {used} is meant to be the VIP, and no node uses it as its own address, set it as the VIP on every node"
    );
    Some(Fix::new().say(words).then(edit).then(fixes::reload(facts)))
}

fn other_port(facts: &Facts, failing: &Failing, served: &Alternative) -> Finding {
    let (endpoint, port) = (failing.endpoint, served.target.port());
    let wanted = endpoint.dial.target.port();
    let message = format!("clients use port {wanted}, and the VIP serves {port}");
    let finding = broken(facts, failing, message).evidence(answers_at(served));
    let repointed = repoint(facts, endpoint, served);
    let Some(balancer) = facts
        .service
        .balancer
        .as_ref()
        .filter(|balancer| balancer.front.port == port)
    else {
        return finding.fix(repointed);
    };
    let place = Span::marked(&balancer.front.line, &port.to_string());
    let line = balancer.front.line.code().trim();
    let fix = match with_port(&balancer.front.line, port, wanted) {
        Some(copy) if stands_alone(line) && !is_apiservers_port(facts, wanted) => Fix::new()
            .say(format!(
                "on every node, have {} listen on port {wanted} too:",
                balancer.service.name
            ))
            .insert_below(place.clone(), &copy)
            .then(load_balancer(balancer))
            .or("leave the balancer as it is")
            .then(repointed),
        _ => repointed,
    };
    finding.at(place).fix(fix)
}

fn bound_elsewhere(facts: &Facts, failing: &Failing, balancer: &BalancerFacts) -> Finding {
    let (front, name) = (&balancer.front, &balancer.service.name);
    let message = format!("{name} does not listen on the VIP");
    let (line, port) = (front.line.code().trim(), front.port);
    let bound = front
        .address
        .map(|address| SocketAddr::new(address, port).to_string());
    let is_ipv4 = failing.endpoint.vip().is_some_and(|vip| vip.is_ipv4());
    let fix = match bound {
        Some(bound) if is_ipv4 && line.contains(&bound) && !is_apiservers_port(facts, port) => {
            Fix::new()
                .say(format!(
                    "on every node, have {name} listen on every address:"
                ))
                .replace(
                    Span::from(&front.line),
                    &line.replacen(&bound, &format!("*:{port}"), 1),
                )
                // A reload cannot bind every address while the old process has one of them.
                .then(restart_balancer(balancer))
        }
        None if front.family == Family::V6 && stands_alone(line) && line.contains("[::]:") => {
            let twin = line.replacen("[::]:", "*:", 1).replace(" ipv6only=on", "");
            Fix::new()
                .say(format!("on every node, have {name} listen on IPv4 too:"))
                .insert_below(Span::from(&front.line), &twin)
                .then(load_balancer(balancer))
        }
        _ => {
            format!("on every node, have {name} listen on the VIP too, which needs ip_nonlocal_bind, or on every address").into()
        }
    };
    broken(facts, failing, message)
        .at(Span::from(&front.line))
        .fix(fix)
}

/// An endpoint that works, and owes that to one node. Any other host may be a balancer or a NAT.
fn past_the_vip(facts: &Facts, endpoint: &Endpoint) -> Option<Finding> {
    let served = endpoint
        .alternative
        .as_ref()
        .filter(|served| served.is_listed)?;
    let address = endpoint
        .addresses
        .first()
        .filter(|_| endpoints::names_another_node(facts, endpoint))?;
    let mut finding = Finding::new(
        ENDPOINT_MISMATCH,
        Subject::Endpoint,
        Severity::Warning,
        not_the_vip(endpoint),
    );
    finding
        .evidence
        .extend(endpoints::named_in(facts, endpoint));
    Some(
        finding
            .harm(Harm::Later)
            .evidence(format!("{address} is one node of the group. When it fails, these clients do not follow the VIP"))
            .fix(repoint(facts, endpoint, served)),
    )
}

/// The proxy may well reach the endpoint, and other clients do not depend on this shell.
fn behind_callers_proxy(facts: &Facts, endpoint: &Endpoint) -> Option<Finding> {
    let proxy = endpoint.callers_proxy.as_ref()?;
    let (host, list) = (endpoint.dial.target.host(), proxy.exceptions);
    let headline = "kubectl in this shell would use a proxy";
    let mut finding = Finding::new(
        ENDPOINT_MISMATCH,
        Subject::Endpoint,
        Severity::Warning,
        headline,
    );
    finding
        .evidence
        .extend(endpoints::named_in(facts, endpoint));
    let fix = Fix::new()
        .say("unless the proxy is meant to reach the API, run this, and add it where the proxy is set:")
        .run(format!("export {list}=\"${{{list}:+${list},}}\"{}", shell_word(host)));
    Some(
        finding
            .evidence(format!(
                "`{}` is set, and `{list}` does not cover {host}",
                proxy.variable
            ))
            .fix(fix),
    )
}

fn not_the_vip(endpoint: &Endpoint) -> String {
    let host = endpoint.dial.target.host();
    fit([
        format!("clients use {host}, which is not the VIP"),
        "the clients' endpoint is not the VIP".to_owned(),
    ])
}

fn answers_at(served: &Alternative) -> String {
    format!("the cluster answers at {}", served.target.authority())
}

/// Has the kubeconfigs name what the VIP serves. One that names a host keeps the name.
fn repoint(facts: &Facts, endpoint: &Endpoint, served: &Alternative) -> Fix {
    let target = &endpoint.dial.target;
    let url = match (target.ip(), endpoint.vip()) {
        (Some(_), _) => served.target.origin(),
        (None, Some(_)) => format!("https://{}:{}", target.host(), served.target.port()),
        (None, None) => {
            let (host, port) = (target.host(), served.target.port());
            return format!("give {host} the address {}, in DNS or in /etc/hosts, and have clients use port {port}", served.vip).into();
        }
    };
    let files = facts.service.endpoint.files_of(endpoint);
    let mut fix = Fix::new().say(format!(
        "have the kubeconfigs of every node and every client name {url}. Here:"
    ));
    for config in &files {
        let pattern = config
            .server
            .replace('[', "\\[")
            .replace(']', "\\]")
            .replace('*', "\\*");
        let (script, file) = (format!("s#{pattern}#{url}#"), config.path.to_string_lossy());
        fix = fix.run(format!(
            "sed -i --follow-symlinks {} {}",
            shell_word(&script),
            shell_word(&file)
        ));
    }
    if files.iter().any(|config| config.owner == Owner::Kubelet) {
        fix = fix.then(endpoints::restart_kubelet(facts));
    }
    if facts.inventory.has_kubeadm_ca {
        fix = fix.say(
            "the ConfigMaps kubeadm-config, kube-proxy and cluster-info have the endpoint too",
        );
    }
    fix
}

/// Whether a copy of the line would be one more listener, and nothing else.
fn stands_alone(line: &str) -> bool {
    (line.starts_with("bind") || line.starts_with("listen") && line.matches(';').count() == 1)
        && !line.contains(['{', '}', ','])
}
