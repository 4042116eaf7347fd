//! What the rules about the clients' path share: which of them a failing endpoint belongs to.

use crate::explain::facts::Facts;
use crate::explain::findings::{Fix, Severity, Subject, Thing};
use crate::explain::model::Scope;
use crate::explain::service::observe::balancer::BalancerFacts;
use crate::explain::service::observe::dial::DialResult;
use crate::explain::service::observe::endpoint::{Alternative, Endpoint, KnownFrom, Leads};
use crate::format::text::shell_word;
use crate::node::component::Starter;
use crate::node::kubeconfigs::ClientConfig;
use crate::node::profile::Profile;
use crate::node::role::Role;
use crate::node::root::file_name;
use crate::reason::Reason;

/// Why an endpoint fails.
pub(crate) enum Trouble<'a> {
    /// The certificate lacks the name that clients verify.
    Unlisted,
    Expired,
    /// A VIP serves the cluster, and the kubeconfigs name one node, or an address that nobody has.
    OtherAddress(&'a Alternative),
    /// The VIP serves the cluster on another port, and nothing here is set up for this one.
    OtherPort(&'a Alternative),
    /// The local balancer has the port on another address.
    BoundElsewhere(&'a BalancerFacts),
    Unreachable,
}

pub(crate) struct Failing<'a> {
    pub(crate) endpoint: &'a Endpoint,
    pub(crate) answer: &'a DialResult,
    pub(crate) trouble: Trouble<'a>,
}

pub(crate) fn failing(facts: &Facts) -> impl Iterator<Item = Failing<'_>> {
    facts.service.endpoint.all.iter().filter_map(|endpoint| {
        let answer = endpoint.failing()?;
        let trouble = trouble(facts, endpoint, answer)?;
        Some(Failing {
            endpoint,
            answer,
            trouble,
        })
    })
}

fn trouble<'a>(
    facts: &'a Facts,
    endpoint: &'a Endpoint,
    answer: &DialResult,
) -> Option<Trouble<'a>> {
    let port = endpoint.dial.target.port();
    let is_refused = answer.reason() == Reason::Refused;
    let is_vacant = matches!(
        answer.reason(),
        Reason::Unreachable | Reason::ConnectTimeout
    );
    let misbound = facts.service.balancer.as_ref().filter(|balancer| {
        balancer.front.port == port
            && !balancer.front.is_uncertain
            && endpoint
                .vip()
                .is_some_and(|vip| !balancer.front.accepts(vip))
    });
    Some(match (answer.reason(), &endpoint.alternative, misbound) {
        (Reason::TlsName, ..) if endpoint.is_of_clients() && endpoint.vip().is_some() => {
            Trouble::Unlisted
        }
        (Reason::TlsExpired, ..) => Trouble::Expired,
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
        (_, Some(alternative), _)
            if is_refused && endpoint.vip().is_some() && !is_set_up_for(facts, port) =>
        {
            Trouble::OtherPort(alternative)
        }
        _ => Trouble::Unreachable,
    })
}

/// Whether the endpoint is the address of one other node of this cluster.
pub(crate) fn names_another_node(facts: &Facts, endpoint: &Endpoint) -> bool {
    let (Leads::Elsewhere, &[address]) = (endpoint.leads, endpoint.addresses.as_slice()) else {
        return false;
    };
    let mut peers = facts
        .instances()
        .iter()
        .flat_map(|instance| &instance.unicast_peers);
    let mut masters = facts
        .vrrp
        .wire
        .groups
        .iter()
        .flat_map(|group| &group.masters);
    let mut backends = facts
        .service
        .balancer
        .iter()
        .flat_map(|balancer| &balancer.backends);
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
pub(crate) fn apiserver_needs(facts: &Facts) -> impl Iterator<Item = Thing> {
    let endpoints = &facts.service.control_plane.etcd.endpoints;
    let is_storage_suspect = !endpoints
        .iter()
        .all(|endpoint| endpoint.health.serves_reads())
        || endpoints.is_empty();
    [Thing::Component(Role::ApiServer)]
        .into_iter()
        .chain(is_storage_suspect.then_some(Thing::Storage))
}

/// Whether this node, as the holder, is meant to serve the port.
fn is_set_up_for(facts: &Facts, port: u16) -> bool {
    if let Some(balancer) = &facts.service.balancer {
        return balancer.front.port == port;
    }
    facts.profile.as_ref().is_some_and(|profile| {
        let mut listeners = profile
            .balancer
            .iter()
            .flat_map(|balancer| &balancer.listeners);
        listeners.any(|listener| listener.port == port)
            || profile
                .readyz
                .as_ref()
                .is_some_and(|readyz| readyz.port() == port)
    })
}

pub(crate) fn subject(endpoint: &Endpoint) -> Subject {
    match (&endpoint.source, endpoint.vip()) {
        (KnownFrom::Assumed, Some(vip)) => Subject::Vip(vip),
        _ => Subject::Endpoint,
    }
}

/// Nothing shows that any client uses an assumed endpoint.
pub(crate) fn severity(facts: &Facts, endpoint: &Endpoint) -> Severity {
    match endpoint.source {
        KnownFrom::Kubeconfigs(_) | KnownFrom::Balancer => facts.node_severity(),
        KnownFrom::Assumed => Severity::Warning,
    }
}

pub(crate) fn balancer_severity(facts: &Facts, balancer: &BalancerFacts) -> Severity {
    if balancer.is_relied_on {
        facts.node_severity()
    } else {
        Severity::Warning
    }
}

/// `admin.conf and kubelet.conf name https://192.0.2.100:6443`.
pub(crate) fn named_in(facts: &Facts, endpoint: &Endpoint) -> Option<String> {
    let files = facts.service.endpoint.files_of(endpoint);
    let verb = if files.len() == 1 { "names" } else { "name" };
    let mut words = format!(
        "{} {verb} {}",
        file_names(&files)?,
        endpoint.dial.target.origin()
    );
    if let (None, Some(address)) = (endpoint.dial.target.ip(), endpoint.addresses.first()) {
        words += &format!(", which is {}", endpoint.vip().unwrap_or(*address));
    }
    Some(words)
}

/// `a`, `a and b`, or `a and 2 more`.
pub(crate) fn file_names(files: &[&ClientConfig]) -> Option<String> {
    let name = |config: &ClientConfig| file_name(&config.path).to_owned();
    Some(match files {
        [] => return None,
        [only] => name(only),
        [first, second] => format!("{} and {}", name(first), name(second)),
        [first, rest @ ..] => format!("{} and {} more", name(first), rest.len()),
    })
}

pub(crate) fn is_apiservers_port(facts: &Facts, port: u16) -> bool {
    facts.profile.as_ref().and_then(Profile::apiserver_port) == Some(port)
}

/// What makes the kubelet read its kubeconfig again.
pub(crate) fn restart_kubelet(facts: &Facts) -> Fix {
    match facts
        .service
        .control_plane
        .find(Role::Kubelet)
        .map(|seen| &seen.component.starter)
    {
        Some(Starter::Unit { name, .. }) => {
            Fix::new().run(format!("systemctl restart {}", shell_word(name)))
        }
        _ => Fix::new().say("then restart the kubelet"),
    }
}
