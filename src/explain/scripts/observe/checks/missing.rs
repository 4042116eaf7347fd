//! Finds a port or a process that a script looks for, and that this node lacks.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::path::Path;

use crate::explain::model::Node;
use crate::explain::scripts::observe::reading::probes::Question;
use crate::explain::scripts::observe::reading::{Origin, Probe};
use crate::network::namespace::Namespace;
use crate::node::hosts::look_up;
use crate::node::process::Process;
use crate::probe::{files, listeners};

#[derive(Debug)]
pub(crate) enum Missing {
    Port(u16),
    /// The port is open, but only on this other address.
    Address(SocketAddr),
    Process(String),
}

pub(super) fn observe(
    node: &Node,
    probes: &[Probe],
    processes: &[(String, Origin)],
) -> Option<(Missing, Origin)> {
    let mut probes = probes.iter();
    let closed = probes.find_map(|probe| Some((closed_port(node, probe)?, probe.line.clone())));
    closed.or_else(|| missing_process(processes))
}

/// Looks at the listeners, and sends nothing.
fn closed_port(node: &Node, probe: &Probe) -> Option<Missing> {
    let (host, port) = match &probe.question {
        Question::Port(port) => (probe.host.as_deref(), *port),
        Question::Http(request) if !request.access.is_rerouted => {
            (Some(request.host.as_str()), request.port?)
        }
        _ => return None,
    };
    let ip = match host {
        Some(host) => Some(address_of(node, host).filter(|&ip| node.network.is_local(ip))?),
        None => None,
    };
    if node.network.namespace != Namespace::Own {
        return None;
    }
    let open = listeners::on_port(port).ok()?;
    let Some(first) = open.first() else {
        return Some(Missing::Port(port));
    };
    // `localhost` may mean either of two addresses.
    let may_accept = |listener: &listeners::Listener| {
        let bound = listener.address.ip();
        ip.is_none_or(|ip| listener.accepts(ip) || ip.is_loopback() && bound.is_loopback())
            || bound.is_unspecified()
    };
    (!open.iter().any(may_accept)).then_some(Missing::Address(first.address))
}

fn missing_process(wanted: &[(String, Origin)]) -> Option<(Missing, Origin)> {
    let (name, line) = wanted.first()?;
    let is_there = Process::all()
        .iter()
        .any(|process| process.name.contains(name));
    (!is_there).then(|| (Missing::Process(name.clone()), line.clone()))
}

/// The address of a host, as far as it can be told without asking DNS.
pub(crate) fn address_of(node: &Node, host: &str) -> Option<IpAddr> {
    if host == "localhost" {
        return Some(Ipv4Addr::LOCALHOST.into());
    }
    host.parse().ok().or_else(|| {
        let root = &node.installation.root;
        let hosts = root.read(Path::new("/etc/hosts"), files::MAX_FILE).ok()?;
        look_up(&String::from_utf8_lossy(&hosts), host)
    })
}
