//! What a node's firewall must let in.

use crate::keepalived::config::{AuthType, Instance, MULTICAST_GROUP_4, MULTICAST_GROUP_6};
use crate::node::profile::{Profile, Route};

/// The remark that lists the openings.
pub(super) fn openings(instances: &[Instance], profile: &Profile, route: Route) -> String {
    let mut openings: Vec<String> = instances.iter().map(adverts).collect();
    if openings.is_empty() {
        openings.push(format!(
            "VRRP (IP protocol 112) from the other nodes to {MULTICAST_GROUP_4}, or for an IPv6 \
             VIP to {MULTICAST_GROUP_6}"
        ));
    }
    let own_servers = profile.readyz.iter().chain(&profile.supervisor);
    let own_ports = own_servers.map(|target| target.port());
    if route == Route::ApiServer {
        openings.extend(own_ports.map(|port| format!("TCP port {port} from clients")));
    } else {
        let listeners = profile.balancer.iter().flat_map(|it| &it.listeners);
        let fronts = listeners.filter(|listener| {
            listener.pool.is_some() && !listener.address.is_some_and(|ip| ip.is_loopback())
        });
        openings.extend(fronts.map(|front| format!("TCP port {} from clients", front.port)));
        if profile.has_apiserver {
            openings.extend(own_ports.map(|port| format!("TCP port {port} from the other nodes")));
        }
    }
    openings.dedup();
    format!("This node's firewall must let in: {}.", openings.join("; "))
}

fn adverts(instance: &Instance) -> String {
    let authentication = instance.authentication.as_ref();
    let protocol = match authentication.map(|authentication| authentication.kind.value) {
        Some(AuthType::Ah) => "VRRP in AH (IP protocol 51)",
        _ => "VRRP (IP protocol 112)",
    };
    if !instance.is_unicast() {
        let group = instance.multicast_group.value;
        return format!("{protocol} from the other nodes to {group}");
    }
    let peers = instance.unicast_peers.iter();
    let peers: Vec<_> = peers.map(|peer| peer.value.to_string()).collect();
    format!("{protocol} from {}", peers.join(" and "))
}
