//! What to dial beside the kubeconfigs' own endpoints. Nothing here opens a socket.

use std::collections::HashSet;
use std::net::{IpAddr, SocketAddr};

use super::{Endpoint, KnownFrom, Leads, Surroundings};
use crate::explain::model::Node;
use crate::explain::scripts::observe::reading::probes::Query;
use crate::explain::service::observe::balancer::queries;
use crate::explain::service::observe::dial::{Ca, Dial, https};
use crate::network::interfaces::is_link_local;
use crate::network::namespace::Namespace;
use crate::node::balancer::{APISERVER_PORTS, Protocol};
use crate::probe::Target;
use crate::probe::files::MAX_FILE;

/// The most VIPs, and the most ports of each, that are tried.
const MAX_TRIED: usize = 4;

/// Whether keepalived may be here for the API. On a worker it is not, whatever the kubelet dials.
pub(super) fn is_for_api(known: &Surroundings) -> bool {
    (known.node.profile.as_ref()).is_some_and(|profile| profile.has_apiserver)
        || known.balancer.is_some()
        || !checked_api_ports(known).is_empty()
}

/// The endpoints at VIPs that no kubeconfig here names, as on k3s or on a node that only balances.
pub(super) fn unnamed_endpoints(known: &Surroundings) -> Vec<Endpoint> {
    let stated = of_balancer(known).map(|dial| (KnownFrom::Balancer, dial));
    let assumed = of_checks(known).into_iter().chain(of_apiserver(known.node));
    let assumed = assumed.map(|dial| (KnownFrom::Assumed, dial));
    let mut found: Vec<Endpoint> = Vec::new();
    for (source, dial) in stated.into_iter().chain(assumed) {
        let mut earlier = known.endpoints.all.iter().chain(&found);
        if let Some(leads) = dial.target.ip().map(Leads::ToVip)
            && !earlier.any(|other| other.leads == leads)
        {
            found.push(Endpoint::new(source, dial, leads));
        }
    }
    found.truncate(MAX_TRIED);
    found
}

fn of_balancer(known: &Surroundings) -> Option<Dial> {
    let front = &known.balancer.filter(|it| it.is_relied_on)?.front;
    let is_named = known.endpoints.of_clients().any(|it| it.vip().is_some());
    if front.is_restricted || front.is_uncertain || is_named {
        return None;
    }
    let vip = vips(known.node).find(|vip| front.accepts(*vip))?;
    let target = https(SocketAddr::new(vip, front.port))?;
    let is_tls = front.protocol != Protocol::PlainHttp;
    Some(Dial::unverified(target.with_tls(is_tls)))
}

fn of_checks(known: &Surroundings) -> Vec<Dial> {
    let mut found = Vec::new();
    for through in known.scripts.checks.iter().map(|check| &check.through_vip) {
        let Some(dial) = &through.dial else { continue };
        let is_named = |vip: &IpAddr| known.endpoints.at_vip(*vip).is_some();
        // Where the certificate lists none, no more than one can be told to be the server's.
        let count = match through.other_names {
            Some(_) => usize::from(!through.vips.iter().any(is_named)),
            None => MAX_TRIED,
        };
        found.extend(through.vips.iter().take(count).map(|&vip| Dial {
            target: dial.target.at(vip),
            ..dial.clone()
        }));
    }
    found
}

/// A VIP in the apiserver's certificate is meant to lead to it.
fn of_apiserver(node: &Node) -> Option<Dial> {
    let profile = node.profile.as_ref()?;
    let vip = vips(node).find(|vip| profile.trust.lists(&vip.to_string()))?;
    let file = profile.trust.ca.clone();
    let pem = node.root.read(&file, MAX_FILE).ok();
    Some(Dial {
        target: profile.readyz.as_ref()?.at(vip),
        ca: pem.map(|pem| Ca { file, pem }),
        server_name: None,
    })
}

/// The request for an endpoint. keepalived's own network may have no way to a resolver.
pub(super) fn dial_of(node: &Node, endpoint: &Endpoint) -> Dial {
    let address = endpoint.address();
    // A name with several addresses could pass through one that is not the VIP.
    let must_pin = node.network.namespace != Namespace::Own
        || endpoint.vip().is_some() && endpoint.addresses.len() > 1;
    match address {
        Some(address) if must_pin => moved(&endpoint.dial, endpoint.dial.target.at(address)),
        _ => endpoint.dial.clone(),
    }
}

/// The places at which a VIP may serve what an endpoint does not, the likeliest first.
pub(super) fn alternatives(known: &Surroundings, endpoint: &Endpoint) -> Vec<Dial> {
    let readyz = (known.node.profile.as_ref()).and_then(|profile| profile.readyz.as_ref());
    let mut ports = vec![endpoint.port()];
    ports.extend(known.balancer.map(|balancer| balancer.front.port));
    ports.extend(checked_api_ports(known));
    ports.extend(readyz.map(Target::port));
    let mut seen = HashSet::new();
    ports.retain(|port| seen.insert(*port));
    ports.truncate(MAX_TRIED);
    let (vips, ports) = match endpoint.vip() {
        Some(vip) => (vec![vip], &ports[1..]),
        None => (vips(known.node).collect(), &ports[..]),
    };
    let sockets = |vip| ports.iter().map(move |&port| SocketAddr::new(vip, port));
    let targets = vips.into_iter().flat_map(sockets).filter_map(https);
    targets.map(|to| moved(&endpoint.dial, to)).collect()
}

/// The same request to an address. If it was sent to a name, that name is still verified.
fn moved(dial: &Dial, target: Target) -> Dial {
    let has_name = dial.server_name.is_some() || dial.target.ip().is_none();
    Dial {
        target,
        ca: dial.ca.clone(),
        server_name: has_name.then(|| dial.verified_name().to_owned()),
    }
}

fn checked_api_ports(known: &Surroundings) -> Vec<u16> {
    let port_of = |query: &Query| match query {
        Query::Http(request) if request.tls => request.port.filter(|port| {
            APISERVER_PORTS.contains(port) || ["/readyz", "/livez"].contains(&&*request.path)
        }),
        _ => None,
    };
    queries(known.scripts).filter_map(port_of).collect()
}

fn vips(node: &Node) -> impl Iterator<Item = IpAddr> {
    let routable = node.vips().into_iter().filter(|vip| !is_link_local(*vip));
    routable.take(MAX_TRIED)
}
