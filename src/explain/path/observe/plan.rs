//! Chooses the VIPs and ports to watch, and the hosts to ask. Nothing here opens a socket.

use std::net::{IpAddr, SocketAddr};

use super::VipPath;
use super::hosts::Host;
use crate::explain::model::Node;
use crate::explain::model::network::{holds, keeps_copies, link_of_vip};
use crate::keepalived::config::Instance;
use crate::network::interfaces::{Interfaces, Neighbour, is_link_local};
use crate::probe::Target;

const MAX_VIPS: usize = 8;
const MAX_NEIGHBOURS: usize = 4;
const USUAL_PORT: u16 = 6443;

pub(super) fn vips(node: &Node, interfaces: &Interfaces) -> Vec<VipPath> {
    let all = node.vips();
    let mut named = Vec::from_iter(node.inventory.kubeconfigs.iter().map(|it| &it.target));
    named.retain(|target| target.ip().is_none_or(|ip| all.contains(&ip)));
    let (mut vips, mut peers) = (Vec::new(), Vec::new());
    for instance in node.instances() {
        let addresses = instance.addresses.iter();
        vips.extend(addresses.filter_map(|it| path(node, interfaces, &named, instance, it.ip)));
        peers.extend(node.listed_peers(instance));
    }
    vips.retain(|path| path.is_held || node.installation.daemon.is_some());
    vips.sort_by_key(|path| !path.is_for_api);
    vips.truncate(MAX_VIPS);
    let has_ipvs = node
        .config()
        .is_some_and(|it| !it.virtual_servers.is_empty());
    for path in &mut vips {
        path.own = own_address(interfaces, path, &all);
        // kube-proxy and the real servers of IPVS have a copy of the VIP, and drop packets from it.
        let is_everywhere = has_ipvs || interfaces.links_with(path.vip()).any(keeps_copies);
        if path.own.is_some() {
            path.hosts = hosts(interfaces, path, &all, &peers, is_everywhere);
        }
    }
    vips
}

/// `named` are the kubeconfigs' servers that are a VIP, or a name that may stand for one.
fn path(
    node: &Node,
    interfaces: &Interfaces,
    named: &[&Target],
    instance: &Instance,
    vip: IpAddr,
) -> Option<VipPath> {
    let link = link_of_vip(interfaces, instance, vip)?;
    if !link.is_up() || keeps_copies(link) || is_link_local(vip) {
        return None;
    }
    let by_address = named.iter().find(|target| target.ip() == Some(vip));
    let by_name = named
        .iter()
        .find(|it| it.ip().is_none() && it.host() != "localhost");
    let of_balancer = || Some(node.inventory.balancer.as_ref()?.front(&[vip])?.port);
    let apiserver = || node.inventory.apiserver.as_ref()?.flags.apiserver_target();
    let port = by_address.or(by_name).map(|target| target.port());
    let port = port
        .or_else(of_balancer)
        .or_else(|| Some(apiserver()?.port()));
    let server = SocketAddr::new(vip, port.unwrap_or(USUAL_PORT));
    Some(VipPath {
        is_for_api: by_address.is_some()
            || port.is_some() && named.iter().all(|it| it.ip().is_none()),
        is_held: holds(interfaces, instance, vip),
        ..VipPath::new(&instance.name, server, link)
    })
}

/// Hosts on the segment find only a VIP of their own subnet. Any other is brought by a router.
fn own_address(interfaces: &Interfaces, path: &VipPath, vips: &[IpAddr]) -> Option<IpAddr> {
    let mut addresses = interfaces.addresses_of(path.link.index);
    let own = addresses.find(|own| {
        own.subnet.contains(path.vip()) && !vips.contains(&own.subnet.ip) && !own.is_tentative
    });
    own.map(|own| own.subnet.ip)
}

/// The gateway and some neighbours. A backup also asks the VIP's holder.
fn hosts(
    interfaces: &Interfaces,
    path: &VipPath,
    vips: &[IpAddr],
    peers: &[IpAddr],
    is_everywhere: bool,
) -> Vec<Host> {
    let (link, vip) = (path.link.index, path.vip());
    let mut gateways = interfaces.gateways(link);
    let gateway = gateways.find(|ip| ip.is_ipv4() == vip.is_ipv4());
    let is_alias = |other| {
        interfaces
            .link(other)
            .is_some_and(|it| it.is_alias_of(link))
    };
    let neighbours = interfaces.neighbours.iter().filter(|neighbour| {
        let ip = neighbour.ip;
        ip.is_ipv4() == vip.is_ipv4()
            && (neighbour.link == link || is_alias(neighbour.link))
            && interfaces.is_on_segment(link, ip)
            && !(is_everywhere || is_link_local(ip) || vips.contains(&ip) || Some(ip) == gateway)
    });
    let holder = (!path.is_held && !is_everywhere).then_some(vip);
    let mut hosts = Vec::from_iter(gateway.map(|ip| Host::new(ip, true)));
    let chosen = choose(neighbours.collect(), peers);
    for ip in holder.into_iter().chain(chosen) {
        if hosts.iter().all(|host| host.ip != ip) {
            hosts.push(Host::new(ip, false));
        }
    }
    hosts
}

/// Peers come first, and then hosts that were heard lately. Any other is the last resort.
fn choose(mut neighbours: Vec<&Neighbour>, peers: &[IpAddr]) -> Vec<IpAddr> {
    let is_familiar = |it: &&Neighbour| peers.contains(&it.ip) || !it.is_stale;
    if neighbours.iter().any(is_familiar) {
        neighbours.retain(is_familiar);
    }
    neighbours.sort_by_key(|it| (!peers.contains(&it.ip), it.is_stale));
    neighbours.truncate(MAX_NEIGHBOURS);
    neighbours.iter().map(|it| it.ip).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::network::Mac;

    #[test]
    fn a_stale_stranger_is_asked_only_if_there_is_no_other_neighbour() {
        let [stranger, live, peer] =
            [(66, true), (19, false), (12, true)].map(|(host, is_stale)| Neighbour {
                link: 2,
                ip: IpAddr::from([192, 0, 2, host]),
                mac: Mac([2, 0, 0, 0, 0, host]),
                is_stale,
            });
        let chosen = choose(vec![&stranger, &live, &peer], &[peer.ip]);
        assert_eq!(chosen, [peer.ip, live.ip]);
        assert_eq!(choose(vec![&stranger], &[peer.ip]), [stranger.ip]);
    }
}
