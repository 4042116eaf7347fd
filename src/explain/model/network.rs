//! Reads the interfaces, addresses and routes of the network that keepalived runs in, or would.

use std::io;
use std::net::IpAddr;
use std::path::Path;

use super::Node;
use crate::format::text::shell_path;
use crate::keepalived::config::Instance;
use crate::network::interfaces::{Interfaces, Link};
use crate::network::namespace::Namespace;

/// Where kube-proxy in IPVS mode puts every address of every Service.
pub(crate) const KUBE_PROXY_LINK: &str = "kube-ipvs0";

#[derive(Debug, Default)]
pub(crate) struct NetworkFacts {
    /// Absent under `--root` and `--lint`, and with `error`.
    pub(crate) interfaces: Option<Interfaces>,
    pub(crate) namespace: Namespace,
    pub(crate) error: Option<io::Error>,
}

impl NetworkFacts {
    /// Whether one of the instance's VIPs is in place here; `None` where that cannot be seen.
    pub(crate) fn holds(&self, instance: &Instance, vip: IpAddr) -> Option<bool> {
        Some(holds(self.interfaces.as_ref()?, instance, vip))
    }

    /// Whether a connection to `ip` stays on this node, as far as that can be seen.
    pub(crate) fn is_local(&self, ip: IpAddr) -> bool {
        let interfaces = self.interfaces.as_ref();
        ip.is_loopback() || ip.is_unspecified() || interfaces.is_some_and(|all| all.is_local(ip))
    }

    /// How root's shell on this node runs a command in keepalived's network.
    pub(crate) fn command(&self, command: &str) -> String {
        match &self.namespace {
            Namespace::Own => command.to_owned(),
            Namespace::At(path) => format!("nsenter --net={} {command}", shell_path(path)),
        }
    }

    /// Another address of the host that the neighbour table last saw with `vip`.
    pub(crate) fn last_seen_on(&self, vip: IpAddr) -> Option<IpAddr> {
        let mut known = self.interfaces.as_ref()?.neighbours.iter();
        let holder = known.clone().find(|entry| entry.ip == vip)?;
        let twin = known.find(|entry| {
            entry.mac == holder.mac && entry.ip != vip && entry.ip.is_ipv4() == vip.is_ipv4()
        });
        twin.map(|entry| entry.ip)
    }
}

pub(crate) fn observe(node: &Node) -> NetworkFacts {
    if !node.is_live() {
        return NetworkFacts::default();
    }
    let namespace = namespace(node);
    let (interfaces, error) = match namespace.enter(Interfaces::read) {
        Ok(interfaces) => (Some(interfaces), None),
        Err(error) => (None, Some(error)),
    };
    NetworkFacts {
        interfaces,
        namespace,
        error,
    }
}

fn namespace(node: &Node) -> Namespace {
    let installation = &node.installation;
    match installation.daemon.as_ref().map(|daemon| daemon.runner()) {
        Some(process) if process.shares_network() => Namespace::Own,
        Some(process) => Namespace::At(process.entry("ns/net")),
        None => match installation.context(node.config()).net_namespace {
            Some(name) => Namespace::At(Path::new("/run/netns").join(name)),
            None => Namespace::Own,
        },
    }
}

/// The interface that an instance advertises on. A unicast instance may name only its address.
pub(crate) fn link_of<'a>(interfaces: &'a Interfaces, instance: &Instance) -> Option<&'a Link> {
    if let Some(name) = instance.interface_name() {
        return interfaces.named(name);
    }
    let source = instance.source.as_ref()?;
    interfaces.links_with(source.value).next()
}

/// The interface on whose segment clients ask for a VIP: its `dev`, or else the instance's.
pub(crate) fn link_of_vip<'a>(
    interfaces: &'a Interfaces,
    instance: &Instance,
    vip: IpAddr,
) -> Option<&'a Link> {
    let address = instance.addresses.iter().find(|address| address.ip == vip);
    match address.and_then(|address| address.device.as_deref()) {
        Some(device) => interfaces.named(device),
        None => link_of(interfaces, instance),
    }
}

/// Whether a VIP is on this node, where keepalived could have put it.
///
/// kube-proxy and direct routing keep a copy of a VIP on a dummy or loopback interface of every
/// node. That is no claim to it, unless the config names that interface.
pub(crate) fn holds(interfaces: &Interfaces, instance: &Instance, vip: IpAddr) -> bool {
    let named = link_of_vip(interfaces, instance, vip);
    let mut links = interfaces.links_with(vip);
    links.any(|link| Some(link) == named || !keeps_copies(link))
}

pub(crate) fn keeps_copies(link: &Link) -> bool {
    link.is_loopback || link.kind.as_deref() == Some("dummy") || link.name == KUBE_PROXY_LINK
}
