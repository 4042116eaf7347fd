//! Finds a port or a process that a script looks for, and that this node lacks.

use std::net::SocketAddr;

use crate::explain::model::Node;
use crate::explain::scripts::observe::{Query, ScriptLine, ScriptProbe, Scripts};
use crate::network::namespace::Namespace;
use crate::node::process::Process;
use crate::probe::listeners;

#[derive(Debug)]
pub(crate) enum Missing {
    Port(u16),
    /// The port is open, but only on this other address.
    Address(SocketAddr),
    Process(String),
}

pub(super) fn observe(
    node: &Node,
    configured: &Scripts,
    probes: &[ScriptProbe],
    processes: &[(String, ScriptLine)],
) -> Option<(Missing, ScriptLine)> {
    for probe in probes {
        if let Some(closed) = closed_port(node, configured, probe) {
            return Some((closed, probe.line.clone()));
        }
    }
    let (name, line) = processes.first()?;
    let is_there = (Process::all().iter()).any(|process| process.name.contains(name));
    (!is_there).then(|| (Missing::Process(name.clone()), line.clone()))
}

/// Looks at the listeners, and sends nothing.
fn closed_port(node: &Node, configured: &Scripts, probe: &ScriptProbe) -> Option<Missing> {
    let (host, port) = match &probe.question {
        Query::Port(port) => (probe.host.as_deref(), *port),
        Query::Http(request) if !request.access.is_rerouted => {
            (Some(request.host.as_str()), request.port?)
        }
        _ => return None,
    };
    let ip = match host {
        Some(host) => Some(configured.address_of(host)?),
        None => None,
    };
    if node.network.namespace != Namespace::Own || ip.is_some_and(|ip| !node.network.is_local(ip)) {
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
