//! Kubeconfigs that name an address or a port which the VIP does not serve.

use std::net::{IpAddr, SocketAddr};

use super::balancer_shared::{load_balancer, restart_balancer, with_port};
use super::endpoints::{self, Trouble, answers_at, is_apiservers_port};
use crate::explain::facts::Facts;
use crate::explain::findings::headline::fit;
use crate::explain::findings::{Finding, FindingKind, Findings, Fix, Harm, Span, Subject, Thing};
use crate::explain::fixes;
use crate::explain::rule::Rule;
use crate::explain::service::observe::balancer::BalancerFacts;
use crate::explain::service::observe::endpoint::{Alternative, Endpoint};
use crate::format::text::{shell_path, shell_word};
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
    for (endpoint, _, trouble) in endpoints::failing(facts) {
        findings.add(match trouble {
            Trouble::OtherAddress(served) => other_address(facts, endpoint, served),
            Trouble::OtherPort(served) => other_port(facts, endpoint, served),
            Trouble::BoundElsewhere(balancer) => bound_elsewhere(facts, endpoint, balancer),
            Trouble::Unlisted | Trouble::Unreachable => continue,
        });
    }
    let named = || facts.service.endpoint.of_clients();
    findings.extend(named().filter_map(|endpoint| past_the_vip(facts, endpoint)));
    findings.extend(named().filter_map(|endpoint| behind_callers_proxy(facts, endpoint)));
}

fn other_address(facts: &Facts, endpoint: &Endpoint, served: &Alternative) -> Finding {
    // The certificate says which of the two addresses the cluster was made for.
    let vip = served.vip;
    let fix = if served.is_listed {
        repoint(facts, endpoint, served)
    } else {
        let advice =
            format!("add {vip} to the certificate's names, and have the kubeconfigs name it");
        renumber(facts, endpoint, vip).unwrap_or(advice.into())
    };
    endpoints::finding(ENDPOINT_MISMATCH, facts, endpoint, not_the_vip(endpoint))
        .evidence(answers_at(served))
        .breaks([Thing::ClientAddress])
        .follows([Thing::ClientAddress])
        .fix(fix)
}

/// Makes the endpoint's address the VIP.
fn renumber(facts: &Facts, endpoint: &Endpoint, vip: IpAddr) -> Option<Fix> {
    let used = endpoint.dial.target.ip()?;
    if used.is_ipv4() != vip.is_ipv4() || endpoints::names_another_node(facts, endpoint) {
        return None;
    }
    let line = endpoints::lines_of(facts, vip).next()?;
    let edit = Fix::new().substitute(&line.find(&vip.to_string())?, &used.to_string());
    let words = format!(
        "if {used} is meant to be the VIP, and no node uses it as its own address, set it as the VIP on every node"
    );
    Some(Fix::new().say(words).then(edit).then(fixes::reload(facts)))
}

fn other_port(facts: &Facts, endpoint: &Endpoint, served: &Alternative) -> Finding {
    let (wanted, port) = (endpoint.port(), served.target.port());
    let headline = format!("clients use port {wanted}, and the VIP serves {port}");
    let finding = endpoints::finding(ENDPOINT_MISMATCH, facts, endpoint, headline);
    let (finding, repointed) = (
        finding.evidence(answers_at(served)),
        repoint(facts, endpoint, served),
    );
    let Some(balancer) = facts.balancer().filter(|it| it.front.port == port) else {
        return finding.fix(repointed);
    };
    let (name, line) = (balancer.service.name, &balancer.front.line);
    let listen = format!("on every node, have {name} listen on port {wanted} too:");
    let fix = match with_port(line, port, wanted) {
        Some(copy) if stands_alone(&copy) && !is_apiservers_port(facts, wanted) => {
            Fix::from(listen)
                .insert_below(line, &copy)
                .then(load_balancer(balancer))
                .or("leave the balancer as it is")
                .then(repointed)
        }
        _ => repointed,
    };
    finding.at(Span::marked(line, &port.to_string())).fix(fix)
}

fn bound_elsewhere(facts: &Facts, endpoint: &Endpoint, balancer: &BalancerFacts) -> Finding {
    let (front, name) = (&balancer.front, balancer.service.name);
    let (line, port) = (front.line.code().trim(), front.port);
    let is_ipv4 = endpoint.vip().is_some_and(|vip| vip.is_ipv4());
    let listen = |on| Fix::new().say(format!("on every node, have {name} listen on {on}"));
    let fix = match front
        .address
        .map(|ip| SocketAddr::new(ip, port).to_string())
    {
        Some(bound) if is_ipv4 && line.contains(&bound) && !is_apiservers_port(facts, port) => {
            let wide = line.replacen(&bound, &format!("*:{port}"), 1);
            let fix = listen("every address:").replace(&front.line, &wide);
            // A reload cannot bind every address while the old process has one of them.
            fix.then(restart_balancer(balancer))
        }
        None if front.family == Family::V6 && stands_alone(line) && line.contains("[::]:") => {
            let twin = line.replacen("[::]:", "*:", 1).replace(" ipv6only=on", "");
            let fix = listen("IPv4 too:").insert_below(&front.line, &twin);
            fix.then(load_balancer(balancer))
        }
        _ => listen("the VIP too, which needs ip_nonlocal_bind, or on every address"),
    };
    let headline = format!("{name} does not listen on the VIP");
    let mut finding = endpoints::finding(ENDPOINT_MISMATCH, facts, endpoint, headline);
    finding.subject = Subject::Endpoint;
    finding.at(&front.line).fix(fix)
}

/// An endpoint that works, and owes that to one node. Any other host may be a balancer or a NAT.
fn past_the_vip(facts: &Facts, endpoint: &Endpoint) -> Option<Finding> {
    let served = endpoint.alternative.as_ref().filter(|it| it.is_listed)?;
    if endpoint.failing().is_some() || !endpoints::names_another_node(facts, endpoint) {
        return None;
    }
    let address = endpoint.addresses.first()?;
    let finding = ENDPOINT_MISMATCH
        .warning(Subject::Endpoint, not_the_vip(endpoint))
        .harm(Harm::Later)
        .evidence_from(endpoints::named_in(facts, endpoint))
        .evidence(format!(
            "{address} is one node of the group. When it fails, these clients do not follow the VIP"
        ));
    Some(finding.fix(repoint(facts, endpoint, served)))
}

/// The proxy may well reach the endpoint, and other clients do not depend on this shell.
fn behind_callers_proxy(facts: &Facts, endpoint: &Endpoint) -> Option<Finding> {
    let proxy = endpoint.callers_proxy.as_ref()?;
    let (host, set, list) = (
        endpoint.dial.target.host(),
        proxy.variable,
        proxy.exceptions,
    );
    let fix = Fix::new()
        .say("unless the proxy is meant to reach the API, run this, and add it where the proxy is set:")
        .run(format!("export {list}=\"${{{list}:+${list},}}\"{}", shell_word(host)));
    let evidence = format!("`{set}` is set, and `{list}` does not cover {host}");
    let finding = ENDPOINT_MISMATCH
        .warning(Subject::Endpoint, "kubectl in this shell would use a proxy")
        .evidence_from(endpoints::named_in(facts, endpoint));
    Some(finding.evidence(evidence).fix(fix))
}

fn not_the_vip(endpoint: &Endpoint) -> String {
    let host = endpoint.dial.target.host();
    let named = format!("clients use {host}, which is not the VIP");
    fit([named, "the clients' endpoint is not the VIP".to_owned()])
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
    let words = format!("have the kubeconfigs of every node and every client name {url}. Here:");
    let mut fix = Fix::from(words);
    for config in &files {
        let pattern = config.server.replace('[', "\\[").replace(']', "\\]");
        let script = shell_word(&format!("s#{}#{url}#", pattern.replace('*', "\\*")));
        let file = shell_path(&config.path);
        fix = fix.run(format!("sed -i --follow-symlinks {script} {file}"));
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
