//! What to dial beside the kubeconfigs' own endpoints. Nothing here opens a socket.

use std::net::{IpAddr, SocketAddr};

use super::{Endpoint, EndpointFacts, KnownFrom, Leads, Surroundings};
use crate::explain::model::Node;
use crate::explain::scripts::observe::reading::probes::Query;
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
pub(super) fn unnamed_endpoints(known: &Surroundings, named: &EndpointFacts) -> Vec<Endpoint> {
    let mut found: Vec<Endpoint> = Vec::new();
    let candidates = of_balancer(known, named)
        .into_iter()
        .chain(of_checks(known, named))
        .chain(of_apiserver(known.node));
    for endpoint in candidates {
        let mut earlier = named.all.iter().chain(&found);
        if !earlier.any(|other| other.leads == endpoint.leads) && found.len() < MAX_TRIED {
            found.push(endpoint);
        }
    }
    found
}

fn of_balancer(known: &Surroundings, named: &EndpointFacts) -> Option<Endpoint> {
    let balancer = known.balancer.filter(|balancer| balancer.is_relied_on)?;
    let front = &balancer.front;
    if front.is_restricted
        || front.is_uncertain
        || named.of_clients().any(|endpoint| endpoint.vip().is_some())
    {
        return None;
    }
    let vip = vips(known.node)
        .into_iter()
        .find(|vip| front.accepts(*vip))?;
    let target =
        https(SocketAddr::new(vip, front.port))?.with_tls(front.protocol != Protocol::PlainHttp);
    Some(Endpoint::new(
        KnownFrom::Balancer,
        Dial::unverified(target),
        Leads::ToVip(vip),
    ))
}

fn of_checks(known: &Surroundings, named: &EndpointFacts) -> Vec<Endpoint> {
    let mut found = Vec::new();
    for through in known.scripts.checks.iter().map(|check| &check.through_vip) {
        let Some(dial) = &through.dial else { continue };
        let is_named = through.vips.iter().any(|vip| named.at_vip(*vip).is_some());
        // Where the certificate lists none, no more than one can be told to be the server's.
        let count = match through.other_names {
            Some(_) => usize::from(!is_named),
            None => MAX_TRIED,
        };
        for &vip in through.vips.iter().take(count) {
            let dial = Dial {
                target: dial.target.at(vip),
                ..dial.clone()
            };
            found.push(Endpoint::new(KnownFrom::Assumed, dial, Leads::ToVip(vip)));
        }
    }
    found
}

/// A VIP in the apiserver's certificate is meant to lead to it.
fn of_apiserver(node: &Node) -> Option<Endpoint> {
    let profile = node.profile.as_ref()?;
    let vip = vips(node)
        .into_iter()
        .find(|vip| profile.trust.lists(&vip.to_string()))?;
    let file = profile.trust.ca.clone();
    let dial = Dial {
        target: profile.readyz.as_ref()?.at(vip),
        ca: node
            .root
            .read(&file, MAX_FILE)
            .ok()
            .map(|pem| Ca { file, pem }),
        server_name: None,
    };
    Some(Endpoint::new(KnownFrom::Assumed, dial, Leads::ToVip(vip)))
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
    let own_port = endpoint.dial.target.port();
    let front = known.balancer.map(|balancer| balancer.front.port);
    let apiserver =
        (known.node.profile.as_ref()).and_then(|profile| Some(profile.readyz.as_ref()?.port()));
    let mut ports = vec![own_port];
    for port in front
        .into_iter()
        .chain(checked_api_ports(known))
        .chain(apiserver)
    {
        if !ports.contains(&port) {
            ports.push(port);
        }
    }
    let mut dials = Vec::new();
    for vip in endpoint
        .vip()
        .map_or_else(|| vips(known.node), |vip| vec![vip])
    {
        for &port in ports.iter().take(MAX_TRIED) {
            if endpoint.vip().is_none() || port != own_port {
                dials.extend(
                    https(SocketAddr::new(vip, port)).map(|target| moved(&endpoint.dial, target)),
                );
            }
        }
    }
    dials
}

/// The same request to an address. If it was sent to a name, that name is still verified.
fn moved(dial: &Dial, target: Target) -> Dial {
    let name = dial
        .target
        .ip()
        .is_none()
        .then(|| dial.target.host().to_owned());
    Dial {
        target,
        ca: dial.ca.clone(),
        server_name: dial.server_name.clone().or(name),
    }
}

fn checked_api_ports(known: &Surroundings) -> Vec<u16> {
    let probes = known
        .scripts
        .configured
        .iter()
        .flat_map(|script| &script.reading.probes);
    let port_of = |question: &Query| match question {
        Query::Http(request) if request.tls => request.port.filter(|port| {
            APISERVER_PORTS.contains(port) || ["/readyz", "/livez"].contains(&&*request.path)
        }),
        _ => None,
    };
    probes
        .filter_map(|probe| port_of(&probe.question))
        .collect()
}

fn vips(node: &Node) -> Vec<IpAddr> {
    let mut vips = node.vips();
    vips.retain(|vip| !is_link_local(*vip));
    vips.truncate(MAX_TRIED);
    vips
}
