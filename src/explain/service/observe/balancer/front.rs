//! The listener of a balancer that is meant for the clients, and who has its port.

use super::Port;
use crate::explain::model::Node;
use crate::explain::service::observe::control_plane::taken::TakenPort;
use crate::explain::service::observe::dial::Dial;
use crate::node::balancer::{Balancer, BalancerService, Bind, Family};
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
    let config = service.over_apiservers();
    let config = config.or_else(|| service.behind(*ports.first()?));
    let is_front = |bind: &&Bind| {
        // kubeasz has a balancer on every node's loopback, to which the VIP does not lead.
        let is_private =
            bind.address.is_some_and(|ip| ip.is_loopback()) && !ports.contains(&bind.port);
        let is_bound = || matches!(port_holder(node, service, bind), Port::Balancer);
        bind.pool.is_some() && !is_private && (!bind.is_uncertain || is_bound())
    };
    let takes_vip = |bind: &Bind| vips.iter().any(|vip| bind.accepts(*vip));
    let stated = config.and_then(|config| {
        let fronts = config.listeners.iter().filter(is_front);
        let front = fronts.min_by_key(|bind| (!ports.contains(&bind.port), !takes_vip(bind)))?;
        Some((config.clone(), front.clone()))
    });
    match stated {
        Some((_, ref front)) if ports.contains(&front.port) => stated,
        _ => of_socket(node, service, ports).or(stated),
    }
}

/// A socket of the balancer on a port of the clients, where the config is not all understood.
fn of_socket(node: &Node, service: &BalancerService, ports: &[u16]) -> Option<(Balancer, Bind)> {
    let line = service.unknown_line()?;
    let mut sockets = ports.iter().flat_map(|port| holders(node, *port));
    let own = sockets.find(|holder| holder.process.iter().any(|it| service.is_named(it)))?;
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
    let found = node.network.namespace.enter(|| Ok(ports::on_port(port)));
    found.unwrap_or_default()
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
    // Only the balancer knows what a name stood for when it started.
    let target = front
        .local_target(None)
        .filter(|_| !front.is_unresolved())?;
    // One that routes by name turns away a request to an address.
    let is_plain = !front.is_restricted && !front.is_conditional && !front.is_uncertain;
    (is_plain && node.network.is_local(target.ip()?)).then(|| Dial::unverified(target))
}
