//! The listener of a balancer that is meant for the clients, and who has its port.

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};

use super::Port;
use crate::explain::model::Node;
use crate::explain::service::observe::control_plane::taken::TakenPort;
use crate::explain::service::observe::dial::{self, Dial};
use crate::format::span::Line;
use crate::node::balancer::{Balancer, BalancerService, Bind, Family, Protocol};
use crate::node::ports::{self, Holder};

/// Programs that hold a port for a container in a network of its own.
const FORWARDERS: [&str; 5] = [
    "docker-proxy",
    "rootlesskit",
    "rootlessport",
    "conmon",
    "pasta",
];

/// The listener with one of the clients' `ports` on a VIP, or the one that comes closest.
pub(super) fn find(
    node: &Node,
    service: &BalancerService,
    ports: &[u16],
) -> Option<(Balancer, Bind)> {
    let vips = node.vips();
    let config = service
        .over_apiservers()
        .or_else(|| service.behind(*ports.first()?));
    let stated = config.and_then(|config| {
        let fronts = config.listeners.iter().filter(|listener| {
            // kubeasz has a balancer on every node's loopback, to which the VIP does not lead.
            let is_private = listener.address.is_some_and(|ip| ip.is_loopback())
                && !ports.contains(&listener.port);
            let exists = !listener.is_uncertain
                || matches!(port_holder(node, service, listener), Port::Balancer);
            listener.pool.is_some() && !is_private && exists
        });
        let front = fronts
            .min_by_key(|listener| {
                let takes_vip = vips.iter().any(|vip| listener.accepts(*vip));
                (!ports.contains(&listener.port), !takes_vip)
            })?
            .clone();
        Some((config, front))
    });
    match stated {
        Some((_, ref front)) if ports.contains(&front.port) => stated,
        _ => of_socket(node, service, ports).or(stated),
    }
}

/// A socket of the balancer on a port of the clients, where the config is not all understood.
fn of_socket(node: &Node, service: &BalancerService, ports: &[u16]) -> Option<(Balancer, Bind)> {
    let line: &Line = service.unknown_line()?;
    let mut sockets = ports.iter().flat_map(|port| holders(node, *port));
    let own = sockets.find(|holder| {
        holder
            .process
            .as_ref()
            .is_some_and(|process| service.is_named(process))
    })?;
    let mut front = Bind::on(&own.listener.address.to_string(), line)?;
    (front.family, front.is_uncertain) = (Family::Both, true);
    let config = Balancer {
        program: service.program,
        file: service.files[0].clone(),
        listeners: vec![front.clone()],
        pools: Vec::new(),
    };
    Some((config, front))
}

fn holders(node: &Node, port: u16) -> Vec<Holder> {
    node.network
        .namespace
        .enter(|| Ok(ports::on_port(port)))
        .unwrap_or_default()
}

pub(super) fn port_holder(node: &Node, service: &BalancerService, front: &Bind) -> Port {
    let mut port = Port::Nobody;
    for holder in holders(node, front.port) {
        if front.address.is_some_and(|ip| !holder.listener.accepts(ip)) {
            continue;
        }
        match holder.process {
            Some(process)
                if !service.is_named(&process) && !FORWARDERS.contains(&&*process.name) =>
            {
                port = Port::Other(TakenPort::new(holder.listener.address, process));
            }
            _ => return Port::Balancer,
        }
    }
    port
}

/// A request to this node's own listener. One to the VIP would go to its holder.
pub(super) fn dial(node: &Node, front: &Bind) -> Option<Dial> {
    let address = match front.address {
        Some(address) => address,
        // Only the balancer knows what the name stood for when it started.
        None if front.name.is_some() => return None,
        None if front.family == Family::V6 => Ipv6Addr::LOCALHOST.into(),
        None => Ipv4Addr::LOCALHOST.into(),
    };
    // One that routes by name turns away a request to an address.
    if !node.network.is_local(address)
        || front.is_restricted
        || front.is_conditional
        || front.is_uncertain
    {
        return None;
    }
    let target = dial::https(SocketAddr::new(address, front.port))?;
    Some(Dial::unverified(
        target.with_tls(front.protocol != Protocol::PlainHttp),
    ))
}
