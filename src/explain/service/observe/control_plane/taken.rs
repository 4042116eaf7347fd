//! A stopped component's port that another program holds.

use std::net::{Ipv4Addr, SocketAddr};

use crate::node::component::Component;
use crate::node::etcd;
use crate::node::flags::Flags;
use crate::node::ports::{self, Holder};
use crate::node::process::Process;
use crate::node::role::Role;

#[derive(Debug, Clone)]
pub(crate) struct TakenPort {
    /// What the other program has bound.
    pub(crate) address: SocketAddr,
    pub(crate) process: Process,
    /// The service that the process belongs to.
    pub(crate) unit: Option<String>,
}

impl TakenPort {
    pub(crate) fn new(address: SocketAddr, process: Process) -> Self {
        Self {
            address,
            unit: process.unit(),
            process,
        }
    }
}

pub(super) fn find(component: &Component) -> Option<TakenPort> {
    let flags = &component.configured.flags;
    if flags.is_partial {
        return None;
    }
    let mut addresses = bound_addresses(component.role, flags).into_iter();
    addresses.find_map(|wanted| {
        let mut holders = ports::on_port(wanted.port()).into_iter();
        holders.find_map(|Holder { listener, process }| {
            let process = process.filter(|process| !may_be(component.role, process))?;
            let collides = wanted.ip().is_unspecified() || listener.accepts(wanted.ip());
            collides.then(|| TakenPort::new(listener.address, process))
        })
    })
}

/// Whether the process could be the component itself, under a name such as `etcd-3.5`.
fn may_be(role: Role, process: &Process) -> bool {
    let name = &process.name;
    let is_cut_short = name.len() == 15 && role.name().starts_with(name);
    name.starts_with(role.name()) || is_cut_short || name == "hyperkube"
}

fn bound_addresses(role: Role, flags: &Flags) -> Vec<SocketAddr> {
    let (address, port, default_port) = match role {
        Role::Etcd => {
            let lists = [
                "listen-client-urls",
                "listen-peer-urls",
                "listen-client-http-urls",
                "listen-metrics-urls",
            ];
            let urls = lists.into_iter().flat_map(|name| etcd::listed(flags, name));
            // The only name that etcd binds is localhost.
            let localhost = Ipv4Addr::LOCALHOST.into();
            return urls
                .map(|url| SocketAddr::new(url.ip().unwrap_or(localhost), url.port()))
                .collect();
        }
        Role::Kubelet => ("address", "port", "10250"),
        Role::ApiServer => ("bind-address", "secure-port", "6443"),
        Role::ControllerManager => ("bind-address", "secure-port", "10257"),
        Role::Scheduler => ("bind-address", "secure-port", "10259"),
    };
    let or = |name, default| flags.get(name).map_or(default, |flag| &*flag.value);
    match (or(address, "::").parse(), or(port, default_port).parse()) {
        (Ok(ip), Ok(port @ 1..)) => vec![SocketAddr::new(ip, port)],
        _ => Vec::new(),
    }
}
