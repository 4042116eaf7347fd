//! What the rules about the clients' path share: which of them a failing endpoint belongs to.

use std::net::IpAddr;

use crate::explain::facts::Facts;
use crate::explain::findings::{Finding, FindingKind, Fix, Severity, Subject, Thing};
use crate::explain::model::Scope;
use crate::explain::service::observe::balancer::BalancerFacts;
use crate::explain::service::observe::dial::DialResult;
use crate::explain::service::observe::endpoint::{Alternative, Endpoint, KnownFrom, Leads};
use crate::format::span::Line;
use crate::format::text::shell_word;
use crate::node::profile::Profile;
use crate::node::role::Role;
use crate::node::root::file_name;
use crate::reason::Reason;

/// Why an endpoint fails.
pub(super) enum Trouble<'a> {
    /// The certificate lacks the name that clients verify.
    Unlisted,
    /// A VIP serves the cluster, and the kubeconfigs name one node, or an address that nobody has.
    OtherAddress(&'a Alternative),
    /// The VIP serves the cluster on another port, and nothing here is set up for this one.
    OtherPort(&'a Alternative),
    /// The local balancer has the port on another address.
    BoundElsewhere(&'a BalancerFacts),
    Unreachable,
}

/// Each endpoint that fails, with its answer and the reason.
pub(super) fn failing(
    facts: &Facts,
) -> impl Iterator<Item = (&Endpoint, &DialResult, Trouble<'_>)> {
    facts.service.endpoint.all.iter().filter_map(|endpoint| {
        let answer = endpoint.failing()?;
        Some((endpoint, answer, trouble(facts, endpoint, answer.reason())?))
    })
}

fn trouble<'a>(facts: &'a Facts, endpoint: &'a Endpoint, reason: Reason) -> Option<Trouble<'a>> {
    let (port, vip) = (endpoint.port(), endpoint.vip());
    let is_refused = reason == Reason::Refused;
    let is_vacant = matches!(reason, Reason::Unreachable | Reason::ConnectTimeout);
    let misbound = facts.balancer().filter(|BalancerFacts { front, .. }| {
        front.port == port && !front.is_uncertain && vip.is_some_and(|vip| !front.accepts(vip))
    });
    Some(match (reason, &endpoint.alternative, misbound) {
        (Reason::TlsName, ..) if endpoint.is_of_clients() && vip.is_some() => Trouble::Unlisted,
        // `cert-expiring` reports that.
        (Reason::TlsExpired, ..) => return None,
        // Before keepalived's first start, nobody need hold the VIP.
        _ if facts.scope() == Scope::Candidate && facts.installation.daemon.is_none() => {
            return None;
        }
        (_, _, Some(balancer)) if is_refused => Trouble::BoundElsewhere(balancer),
        // Any other host may be a balancer that is meant to be there, and is what needs repair.
        (_, Some(alternative), _)
            if endpoint.leads == Leads::Elsewhere
                && (names_another_node(facts, endpoint) || is_vacant && !alternative.is_listed) =>
        {
            Trouble::OtherAddress(alternative)
        }
        (_, Some(alternative), _) if is_refused && vip.is_some() && !is_set_up_for(facts, port) => {
            Trouble::OtherPort(alternative)
        }
        _ => Trouble::Unreachable,
    })
}

/// Whether the endpoint is the address of one other node of this cluster.
pub(super) fn names_another_node(facts: &Facts, endpoint: &Endpoint) -> bool {
    let (Leads::Elsewhere, &[address]) = (endpoint.leads, endpoint.addresses.as_slice()) else {
        return false;
    };
    let mut peers = facts.instances().iter().flat_map(|it| &it.unicast_peers);
    let mut masters = facts.vrrp.wire.groups.iter().flat_map(|it| &it.masters);
    let mut backends = facts.service.backends().iter();
    let mut etcd_members = facts.service.control_plane.etcd.endpoints.iter();
    peers.any(|peer| peer.value == address)
        || masters.any(|master| master.source() == address)
        || backends.any(|backend| backend.server.host.parse() == Ok(address))
        || etcd_members.any(|member| member.target.ip() == Some(address))
}

/// What the check would print for this request.
pub(crate) fn outcome(answer: &DialResult) -> String {
    let message = answer.trace.message.as_deref().unwrap_or_default();
    format!("{}: {message}", answer.trace.reason.id())
}

/// What on this node would keep its own apiserver from serving.
pub(super) fn apiserver_needs(facts: &Facts) -> impl Iterator<Item = Thing> {
    let endpoints = &facts.service.control_plane.etcd.endpoints;
    let is_suspect = endpoints.is_empty() || endpoints.iter().any(|it| !it.health.serves_reads());
    let storage = is_suspect.then_some(Thing::Storage);
    std::iter::once(Thing::Component(Role::ApiServer)).chain(storage)
}

/// Whether this node, as the holder, is meant to serve the port.
fn is_set_up_for(facts: &Facts, port: u16) -> bool {
    if let Some(balancer) = facts.balancer() {
        return balancer.front.port == port;
    }
    facts.profile.as_ref().is_some_and(|profile| {
        let mut listeners = profile.balancer.iter().flat_map(|it| &it.listeners);
        listeners.any(|it| it.port == port) || profile.readyz.iter().any(|it| it.port() == port)
    })
}

pub(crate) fn subject(endpoint: &Endpoint) -> Subject {
    match (&endpoint.source, endpoint.vip()) {
        (KnownFrom::Assumed, Some(vip)) => Subject::Vip(vip),
        _ => Subject::Endpoint,
    }
}

/// A finding that shows where an endpoint is named, and how it fails if it does.
pub(super) fn finding(
    kind: &'static FindingKind,
    facts: &Facts,
    at: &Endpoint,
    headline: String,
) -> Finding {
    let severity = match at.source {
        KnownFrom::Kubeconfigs | KnownFrom::Balancer => facts.node_severity(),
        // Nothing shows that any client uses it.
        KnownFrom::Assumed => Severity::Warning,
    };
    Finding::new(kind, subject(at), severity, headline)
        .evidence_from(named_in(facts, at))
        .evidence_from(at.failing().map(outcome))
}

pub(super) fn answers_at(served: &Alternative) -> String {
    format!("the cluster answers at {}", served.target.authority())
}

/// The lines of keepalived's config that have this address.
pub(super) fn lines_of(facts: &Facts, vip: IpAddr) -> impl Iterator<Item = &Line> {
    let addresses = facts.instances().iter().flat_map(|it| &it.addresses);
    addresses.filter(move |it| it.ip == vip).map(|it| &it.line)
}

/// `admin.conf and kubelet.conf name https://192.0.2.100:6443`.
pub(super) fn named_in(facts: &Facts, endpoint: &Endpoint) -> Option<String> {
    let files = facts.service.endpoint.files_of(endpoint);
    let name = |index: usize| file_name(&files[index].path);
    let (target, first) = (&endpoint.dial.target, endpoint.addresses.first());
    let mut words = match files.len() {
        0 => return None,
        1 => format!("{} names ", name(0)),
        2 => format!("{} and {} name ", name(0), name(1)),
        count => format!("{} and {} more name ", name(0), count - 1),
    };
    words += &target.origin();
    if let (None, Some(address)) = (target.ip(), first) {
        words += &format!(", which is {}", endpoint.vip().unwrap_or(*address));
    }
    Some(words)
}

pub(super) fn is_apiservers_port(facts: &Facts, port: u16) -> bool {
    facts.profile.as_ref().and_then(Profile::apiserver_port) == Some(port)
}

/// What makes the kubelet read its kubeconfig again.
pub(super) fn restart_kubelet(facts: &Facts) -> Fix {
    let kubelet = facts.service.control_plane.find(Role::Kubelet);
    match kubelet.and_then(|seen| seen.component.unit()) {
        Some(unit) => Fix::new().run(format!("systemctl restart {}", shell_word(&unit.name))),
        None => Fix::new().say("then restart the kubelet"),
    }
}
