//! Dials nodes at their own addresses as a client would dial the VIP, verifying the VIP's name.

use std::net::IpAddr;

use crate::explain::model::network::link_of_vip;
use crate::explain::model::{Node, Scope};
use crate::explain::service::observe::ServiceFacts;
use crate::explain::service::observe::dial::{self, Answer, Dial};
use crate::explain::service::observe::endpoint::Endpoint;
use crate::keepalived::config::Instance;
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
    /// Only the holder dials them.
    pub(crate) peers: Vec<Dialled>,
}

#[derive(Debug, Clone)]
pub(crate) struct Dialled {
    pub(crate) ip: IpAddr,
    pub(crate) small: Option<Answer>,
    pub(crate) large: Option<Answer>,
}

/// It takes an endpoint that works, so that a difference is the node's own.
pub(crate) fn observe(node: &Node, service: &ServiceFacts) -> Option<Rehearsal> {
    if !matches!(node.scope(), Scope::Node | Scope::Candidate) || node.installation.daemon.is_none()
    {
        return None;
    }
    let works = |endpoint: &&Endpoint| endpoint.answer.as_ref().is_some_and(Answer::works);
    let mut endpoints = service.endpoint.all.iter().filter(works);
    let (endpoint, vip) = endpoints.find_map(|endpoint| Some((endpoint, endpoint.vip()?)))?;
    let instance = node
        .instances()
        .iter()
        .find(|instance| instance.has_address(vip))?;
    let interfaces = node.network.interfaces.as_ref()?;
    let link = link_of_vip(interfaces, instance, vip)?.index;
    let vips = node.vips();
    let is_node = |ip: &IpAddr| ip.is_ipv4() == vip.is_ipv4() && !vips.contains(ip);
    let mut subnets = interfaces.addresses_of(link).map(|address| address.subnet);
    let own = subnets.find(|own| own.contains(vip) && is_node(&own.ip))?;

    let mut addresses = vec![own.ip];
    if node.network.holds(instance, vip) == Some(true) {
        for peer in known_peers(node, service, instance)
            .into_iter()
            .filter(is_node)
        {
            if own.contains(peer) && !node.network.is_local(peer) && !addresses.contains(&peer) {
                addresses.push(peer);
            }
        }
        addresses.truncate(1 + MAX_PEERS);
    }
    let Dial {
        target,
        server_name,
        ..
    } = &endpoint.dial;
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
        own: dialled.next()?,
        peers: dialled.collect(),
    })
}

/// keepalived's own lists, or else the members of a list that has this node too.
fn known_peers(node: &Node, service: &ServiceFacts, instance: &Instance) -> Vec<IpAddr> {
    let in_files = node.config.peers.iter().flat_map(|peer| &peer.instances);
    let sources = in_files.filter_map(|theirs| theirs.source.as_ref());
    let listed: Vec<_> = instance
        .unicast_peers
        .iter()
        .chain(sources)
        .map(|peer| peer.value)
        .collect();
    if !listed.is_empty() {
        return listed;
    }
    let endpoints = service.control_plane.etcd.endpoints.iter();
    let urls = endpoints
        .flat_map(|endpoint| &endpoint.members)
        .flat_map(|member| &member.peer_urls);
    let members = urls.filter_map(|url| Target::parse(url).ok()?.ip());
    let backends = service
        .balancer
        .iter()
        .flat_map(|balancer| &balancer.backends);
    let backends = backends.filter_map(|backend| backend.server.host.parse().ok());
    let lists: [Vec<IpAddr>; 2] = [members.collect(), backends.collect()];
    let has_this_node = |list: &Vec<IpAddr>| list.iter().any(|ip| node.network.is_local(*ip));
    lists.into_iter().filter(has_this_node).flatten().collect()
}

impl Dialled {
    pub(crate) fn works(&self) -> bool {
        [&self.small, &self.large]
            .iter()
            .all(|answer| answer.as_ref().is_some_and(Answer::works))
    }
}
