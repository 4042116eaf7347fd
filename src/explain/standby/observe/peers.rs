//! Dials nodes at their own addresses as a client would dial the VIP, verifying the VIP's name.

use std::net::IpAddr;

use crate::explain::model::network::link_of_vip;
use crate::explain::model::{Node, Scope};
use crate::explain::service::observe::ServiceFacts;
use crate::explain::service::observe::dial::{self, Dial, DialResult};
use crate::explain::service::observe::endpoint::Endpoint;
use crate::probe::Target;

const MAX_PEERS: usize = 6;
/// Enough to fill a packet.
const PADDING: usize = 1800;

/// What the nodes would answer if they held one VIP.
#[derive(Debug, Clone)]
pub(crate) struct Rehearsal {
    pub(crate) vip: IpAddr,
    pub(crate) port: u16,
    /// The name that clients verify.
    pub(crate) name: String,
    pub(crate) own: Dialled,
    /// Whether keepalived's configs list the peers. Otherwise some may run no keepalived.
    pub(crate) are_peers_listed: bool,
    /// Only the holder dials them.
    pub(crate) peers: Vec<Dialled>,
}

#[derive(Debug, Clone)]
pub(crate) struct Dialled {
    pub(crate) ip: IpAddr,
    pub(crate) small: Option<DialResult>,
    pub(crate) large: Option<DialResult>,
}

/// It takes an endpoint that works, so that a difference is the node's own.
pub(crate) fn observe(node: &Node, service: &ServiceFacts) -> Option<Rehearsal> {
    if !matches!(node.scope(), Scope::Node | Scope::Candidate) || node.installation.daemon.is_none()
    {
        return None;
    }
    let works = |endpoint: &&Endpoint| endpoint.answer.as_ref().is_some_and(DialResult::works);
    let mut endpoints = service.endpoint.all.iter().filter(works);
    let (endpoint, vip) = endpoints.find_map(|endpoint| Some((endpoint, endpoint.vip()?)))?;
    let instance = node.instances().iter().find(|it| it.has_address(vip))?;
    let interfaces = node.network.interfaces.as_ref()?;
    let link = link_of_vip(interfaces, instance, vip)?.index;
    let vips = node.vips();
    let is_node = |ip: &IpAddr| ip.is_ipv4() == vip.is_ipv4() && !vips.contains(ip);
    let mut subnets = interfaces.subnets_of(link);
    let own = subnets.find(|own| own.contains(vip) && is_node(&own.ip))?;

    let listed = node.listed_peers(instance);
    let are_peers_listed = !listed.is_empty();
    let mut addresses = vec![own.ip];
    if node.network.holds(instance, vip) == Some(true) {
        let known = if are_peers_listed {
            listed
        } else {
            likely_peers(node, service, endpoint, own.ip)
        };
        for peer in known.into_iter().filter(is_node) {
            if own.contains(peer) && !node.network.is_local(peer) && !addresses.contains(&peer) {
                addresses.push(peer);
            }
        }
        addresses.truncate(1 + MAX_PEERS);
    }
    let (target, server_name) = (&endpoint.dial.target, &endpoint.dial.server_name);
    let name = server_name.as_deref().unwrap_or(target.host()).to_owned();
    let padded = format!("{}/readyz?padding={}", target.origin(), "x".repeat(PADDING));
    let padded = Target::parse(&padded).ok()?;
    let dial = |target: &Target, ip| Dial {
        target: target.at(ip),
        server_name: Some(name.clone()),
        ..endpoint.dial.clone()
    };
    let both = |&ip: &IpAddr| [dial(target, ip), dial(&padded, ip)];
    let dials: Vec<_> = addresses.iter().flat_map(both).collect();
    let mut answers = dial::send_all(node, &dials).into_iter();
    let mut dialled = addresses.into_iter().map(|ip| Dialled {
        ip,
        small: answers.next().flatten(),
        large: answers.next().flatten(),
    });
    Some(Rehearsal {
        vip,
        port: target.port(),
        name,
        are_peers_listed,
        own: dialled.next()?,
        peers: dialled.collect(),
    })
}

/// The hosts that are listed beside this node: as etcd's members, as backends or in its certificate.
fn likely_peers(
    node: &Node,
    service: &ServiceFacts,
    endpoint: &Endpoint,
    own: IpAddr,
) -> Vec<IpAddr> {
    let endpoints = service.control_plane.etcd.endpoints.iter();
    let urls = endpoints
        .flat_map(|it| &it.members)
        .flat_map(|it| &it.peer_urls);
    let members = urls.filter_map(|url| Target::parse(url).ok()?.ip());
    let backends = service.balancer.iter().flat_map(|it| &it.backends);
    let backends = backends.filter_map(|backend| backend.server.host.parse().ok());
    // A certificate may also name hosts that are gone, or were never built.
    let neighbours = (node.network.interfaces.iter()).flat_map(|all| &all.neighbours);
    let is_known =
        |ip: &IpAddr| node.network.is_local(*ip) || neighbours.clone().any(|it| it.ip == *ip);
    let served = endpoint.answer.iter().flat_map(|it| &it.certificate);
    let named = served.flat_map(|it| &it.names).flat_map(|it| it.parse());
    let lists: [Vec<IpAddr>; 3] = [
        members.collect(),
        backends.collect(),
        named.filter(is_known).collect(),
    ];
    let has_this_node = |list: &Vec<IpAddr>| list.contains(&own);
    lists.into_iter().filter(has_this_node).flatten().collect()
}

impl Dialled {
    pub(crate) fn works(&self) -> bool {
        matches!((&self.small, &self.large), (Some(small), Some(large)) if small.works() && large.works())
    }
}
