//! Endpoints that fail when they are dialled. The id is that of the `path` area.

use std::net::IpAddr;

use super::complaints;
use super::endpoints::{self, Trouble};
use crate::explain::facts::Facts;
use crate::explain::findings::headline::fit;
use crate::explain::findings::{Finding, Findings, Fix, Thing};
use crate::explain::model::Scope;
use crate::explain::path::rules::vip_unreachable::VIP_UNREACHABLE;
use crate::explain::rule::Rule;
use crate::explain::service::observe::dial::DialResult;
use crate::explain::service::observe::endpoint::{Endpoint, KnownFrom, Leads};
use crate::format::time::span;
use crate::node::role::Role;
use crate::reason::Reason;

pub(crate) const RULE: Rule = Rule { kinds: &[], judge };

fn judge(facts: &Facts, findings: &mut Findings) {
    for (endpoint, answer, trouble) in endpoints::failing(facts) {
        if let Trouble::Unreachable = trouble {
            findings.add(unreachable(facts, endpoint, answer));
        }
    }
    if facts.scope() != Scope::Node {
        return;
    }
    let named = facts.service.endpoint.of_clients();
    for endpoint in named.filter(|endpoint| endpoint.answer.is_none()) {
        let why = match endpoint.leads {
            Leads::ThroughProxy => "its kubeconfig names a proxy, which is not tried",
            Leads::ToVip(_) => "this process could not complete a request to it",
            Leads::ToThisNode | Leads::Elsewhere => continue,
        };
        findings.skip(endpoint.dial.target.origin(), why);
        if endpoint.vip().is_some() {
            findings.doubt("the clients' endpoint was not tried");
        }
    }
}

fn unreachable(facts: &Facts, endpoint: &Endpoint, answer: &DialResult) -> Finding {
    let what = match answer.reason() {
        Reason::Dns => "does not resolve",
        Reason::Refused => "refuses connections",
        Reason::Closed => "closes connections",
        Reason::TlsUntrusted => "is signed by another CA",
        _ if answer.status.is_some() => "is not ready",
        _ if answer.certificate.is_some() && answer.tls_fault().is_some() => {
            "has an unusable certificate"
        }
        _ => "does not answer",
    };
    let name = match answer.reason() {
        Reason::Dns => endpoint.dial.target.host().to_owned(),
        _ => endpoint.dial.target.authority(),
    };
    let headline = fit([&name, "the clients' endpoint"].map(|who| format!("{who} {what}")));
    let mut finding = endpoints::finding(VIP_UNREACHABLE, facts, endpoint, headline)
        .evidence_from(endpoint.alternative.as_ref().map(endpoints::answers_at))
        .follows(needs(facts, endpoint, answer.reason()))
        .fix(fix(facts, endpoint, answer.reason()));
    if endpoint.failed_for.as_secs() > 1 {
        let time = span(endpoint.failed_for.as_secs());
        finding = finding.evidence(format!("it failed for {time}, with no failover"));
    }
    if endpoint.is_held_here {
        finding = finding.evidence("this node holds the VIP, so the request did not leave it");
    }
    if endpoint.source == KnownFrom::Assumed {
        finding = finding.evidence("nothing on this node shows that clients use this address");
    }
    let is_direct = endpoint.is_held_here && facts.balancer().is_none();
    match facts.service.control_plane.find(Role::ApiServer) {
        Some(apiserver) if is_direct && answer.certificate.is_some() => {
            finding.evidence_from(complaints::of_component(facts, apiserver))
        }
        _ => finding,
    }
}

fn is_silence(reason: Reason) -> bool {
    use Reason::{ConnectDenied, ConnectTimeout, Unreachable};
    matches!(reason, ConnectTimeout | Unreachable | ConnectDenied)
}

/// The things whose failure could give this very answer.
fn needs(facts: &Facts, endpoint: &Endpoint, reason: Reason) -> Vec<Thing> {
    let Some(vip) = endpoint.vip() else {
        return vec![Thing::ClientAddress];
    };
    let mut needs = vec![Thing::Vip(vip)];
    let is_unserved = !is_silence(reason) && !matches!(reason, Reason::Dns | Reason::TlsUntrusted);
    let may_be_unheld = is_silence(reason) && !endpoint.is_held_here;
    if is_unserved {
        let balancer = facts
            .balancer()
            .filter(|it| it.front.port == endpoint.port());
        needs.extend(balancer.map(|_| Thing::Balancer));
        needs.extend(endpoints::apiserver_needs(facts));
    }
    needs.extend(may_be_unheld.then_some(Thing::Daemon));
    for instance in facts.instances().iter().filter(|it| it.has_address(vip)) {
        if may_be_unheld {
            let interface = instance.interface_name();
            needs.extend(interface.map(|name| Thing::Interface(name.to_owned())));
            needs.push(Thing::Instance(instance.name.clone()));
        }
        // A check of this instance that gets the same answer has met the same fault.
        let alike = (facts.scripts.checks.iter())
            .filter(|it| instance.is_guarded_by(it.check.name()) && it.reason() == Some(reason));
        needs.extend(alike.map(|examined| Thing::Check(examined.check.name().to_owned())));
        if is_unserved && endpoint.is_held_here && endpoint.is_of_clients() {
            needs.push(Thing::Guard(instance.name.clone()));
        }
    }
    needs
}

fn fix(facts: &Facts, endpoint: &Endpoint, reason: Reason) -> Fix {
    let (host, port) = (endpoint.dial.target.host(), endpoint.port());
    let is_here = endpoint.is_held_here;
    match (reason, endpoint.vip()) {
        (Reason::Dns, _) => name_the_vip(endpoint),
        (Reason::TlsUntrusted, _) if endpoint.is_of_clients() => {
            "another cluster's server answers there, or the kubeconfig is from before the CA was \
             replaced: give each cluster a VIP of its own, or fetch the kubeconfig again"
                .into()
        }
        (_, None) if facts.config().is_some() && facts.vips().is_empty() => {
            format!("keepalived's config has no VIP: if {host} is meant to be one, restore the config and reload keepalived").into()
        }
        (_, None) => format!("{host} is not one of keepalived's addresses. If it is a balancer in front of the cluster, repair that balancer. If it is no longer in use, have the kubeconfigs name the VIP").into(),
        (Reason::Refused, Some(vip)) if binds_another_address(facts, vip, port) => {
            "the apiserver binds only this node's own address: on every node, remove its \
             `--bind-address` and restart it"
                .into()
        }
        (Reason::Refused, Some(vip)) if is_here => {
            format!("have the server listen on port {port} of every address, and let the firewall accept {vip}").into()
        }
        (_, Some(vip)) if is_silence(reason) => {
            let fix = Fix::new().say(format!("allow TCP port {port} to {vip} in the firewall of every node, and of the network between them"));
            if is_here {
                return fix;
            }
            fix.say("if it is allowed, run `apicheck explain` on the VIP's holder, and make sure that it has a route back to this node")
        }
        // A rule for packets from outside does not touch the holder's own probe.
        (Reason::Refused, Some(vip)) => format!(
            "run `apicheck explain` on the node that holds the VIP. If it is sound there, look in \
             that node's firewall for a rule that rejects or redirects port {port} of {vip}"
        )
        .into(),
        _ if is_here => "repair the server on this node. Make the check fail when that server is not ready, so that the VIP moves".into(),
        _ => "run `apicheck explain` on the node that holds the VIP".into(),
    }
}

fn name_the_vip(endpoint: &Endpoint) -> Fix {
    let host = endpoint.dial.target.host();
    let Some(found) = endpoint.alternative.as_ref().filter(|it| it.is_listed) else {
        return format!("give {host} the VIP's address, in DNS or in /etc/hosts").into();
    };
    let words =
        format!("the VIP serves that name. Give {host} its address in DNS, or on each client:");
    let command = format!("printf '\\n%s\\n' '{} {host}' >>/etc/hosts", found.vip);
    Fix::from(words).run(command)
}

fn binds_another_address(facts: &Facts, vip: IpAddr, port: u16) -> bool {
    let Some(profile) = &facts.profile else {
        return false;
    };
    let bound = profile.server.flags.value("bind-address").unwrap_or("::");
    facts.balancer().is_none()
        && (bound.parse::<IpAddr>()).is_ok_and(|ip| !ip.is_unspecified() && ip != vip)
        && profile.readyz.iter().any(|readyz| readyz.port() == port)
}
