//! Endpoints that fail when they are dialled. The id is that of the `path` area.

use std::net::IpAddr;

use crate::explain::facts::Facts;
use crate::explain::findings::{Finding, Findings, Fix, Thing};
use crate::explain::model::Scope;
use crate::explain::path::rules::vip_unreachable::VIP_UNREACHABLE;
use crate::explain::rule::Rule;
use crate::explain::service::observe::endpoint::{Endpoint, KnownFrom, Leads};
use crate::explain::service::rules::component_faults::fit;
use crate::explain::service::rules::endpoints::{self, Failing, Trouble};
use crate::format::time::span;
use crate::node::role::Role;
use crate::reason::Reason;

pub(crate) const RULE: Rule = Rule { kinds: &[], judge };

fn judge(facts: &Facts, findings: &mut Findings) {
    for failing in endpoints::failing(facts) {
        if let Trouble::Unreachable = failing.trouble {
            findings.add(unreachable(facts, &failing));
        }
    }
    if facts.scope() != Scope::Node {
        return;
    }
    for endpoint in facts
        .service
        .endpoint
        .of_clients()
        .filter(|endpoint| endpoint.answer.is_none())
    {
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

fn unreachable(facts: &Facts, failing: &Failing) -> Finding {
    let Failing {
        endpoint, answer, ..
    } = *failing;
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
    let target = &endpoint.dial.target;
    let name = if answer.reason() == Reason::Dns {
        target.host().to_owned()
    } else {
        target.authority()
    };
    let message = fit([
        format!("{name} {what}"),
        format!("the clients' endpoint {what}"),
    ]);
    let severity = endpoints::severity(facts, endpoint);
    let mut finding = Finding::new(
        VIP_UNREACHABLE,
        endpoints::subject(endpoint),
        severity,
        message,
    );
    finding
        .evidence
        .extend(endpoints::named_in(facts, endpoint));
    finding.evidence.push(endpoints::outcome(answer));
    if let Some(served) = &endpoint.alternative {
        finding.evidence.push(format!(
            "the cluster answers at {}",
            served.target.authority()
        ));
    }
    let mut seen = Vec::new();
    if endpoint.failed_for.as_secs() > 1 {
        seen.push(format!(
            "it failed for {}, with no failover",
            span(endpoint.failed_for.as_secs())
        ));
    }
    if endpoint.is_held_here {
        seen.push("this node holds the VIP, so the request did not leave it".to_owned());
    }
    if endpoint.source == KnownFrom::Assumed {
        seen.push("nothing on this node shows that clients use this address".to_owned());
    }
    finding.evidence.extend(seen);
    let is_direct =
        endpoint.is_held_here && facts.service.balancer.is_none() && answer.certificate.is_some();
    if let Some(apiserver) = facts
        .service
        .control_plane
        .find(Role::ApiServer)
        .filter(|_| is_direct)
    {
        finding = super::complaints::of_component(facts, apiserver, finding);
    }
    finding
        .follows(needs(facts, failing))
        .fix(fix(facts, failing))
}

/// The things whose failure could give this very answer.
fn needs(
    facts: &Facts,
    Failing {
        endpoint, answer, ..
    }: &Failing,
) -> Vec<Thing> {
    let Some(vip) = endpoint.vip() else {
        return vec![Thing::ClientAddress];
    };
    let mut needs = vec![Thing::Vip(vip)];
    let is_silent = matches!(
        answer.reason(),
        Reason::ConnectTimeout | Reason::Unreachable | Reason::ConnectDenied
    );
    let is_unserved = !is_silent && !matches!(answer.reason(), Reason::Dns | Reason::TlsUntrusted);
    let may_be_unheld = is_silent && !endpoint.is_held_here;
    if is_unserved {
        let mut balancer = facts.service.balancer.iter();
        let is_its_port =
            balancer.any(|balancer| balancer.front.port == endpoint.dial.target.port());
        needs.extend(is_its_port.then_some(Thing::Balancer));
        needs.extend(endpoints::apiserver_needs(facts));
    }
    needs.extend(may_be_unheld.then_some(Thing::Daemon));
    for instance in facts
        .instances()
        .iter()
        .filter(|instance| instance.has_address(vip))
    {
        if may_be_unheld {
            needs.extend(
                instance
                    .interface_name()
                    .map(|name| Thing::Interface(name.to_owned())),
            );
            needs.push(Thing::Instance(instance.name.clone()));
        }
        // A check of this instance that gets the same answer has met the same fault.
        let alike = facts.scripts.checks.iter().filter(|examined| {
            instance.is_guarded_by(examined.check.name())
                && examined.reason() == Some(answer.reason())
        });
        needs.extend(alike.map(|examined| Thing::Check(examined.check.name().to_owned())));
        if is_unserved && endpoint.is_held_here && endpoint.is_of_clients() {
            needs.push(Thing::Guard(instance.name.clone()));
        }
    }
    needs
}

fn fix(facts: &Facts, failing: &Failing) -> Fix {
    let Failing {
        endpoint, answer, ..
    } = *failing;
    let (host, port) = (endpoint.dial.target.host(), endpoint.dial.target.port());
    let is_here = endpoint.is_held_here;
    match (answer.reason(), endpoint.vip()) {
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
        (Reason::ConnectTimeout | Reason::Unreachable | Reason::ConnectDenied, Some(vip)) => {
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
    match endpoint
        .alternative
        .as_ref()
        .filter(|found| found.is_listed)
    {
        Some(found) => Fix::new()
            .say(format!(
                "the VIP serves that name. Give {host} its address in DNS, or on each client:"
            ))
            .run(format!(
                "printf '\\n%s\\n' '{} {host}' >>/etc/hosts",
                found.vip
            )),
        None => format!("give {host} the VIP's address, in DNS or in /etc/hosts").into(),
    }
}

fn binds_another_address(facts: &Facts, vip: IpAddr, port: u16) -> bool {
    facts.profile.as_ref().is_some_and(|profile| {
        let bound = profile
            .server
            .flags
            .value("bind-address")
            .and_then(|text| text.parse::<IpAddr>().ok());
        facts.service.balancer.is_none()
            && bound.is_some_and(|bound| !bound.is_unspecified() && bound != vip)
            && profile
                .readyz
                .as_ref()
                .is_some_and(|readyz| readyz.port() == port)
    })
}
