//! The facts of the `path` area, and their observers. Nothing here judges or words anything.

pub(crate) mod flows;
pub(crate) mod hosts;
mod plan;
mod watch;

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use self::flows::Client;
use self::hosts::Host;
use crate::explain::model::{Node, Scope};
use crate::keepalived::config::Instance;
use crate::network::Mac;
use crate::network::arp::ArpSetting;
use crate::network::interfaces::{Interfaces, Link};
use crate::network::namespace::Task;
use crate::network::route::ReplyRoute;
use crate::network::trace::Culprit;

/// Far above the longest watch and trace.
pub(super) const TIME: Duration = Duration::from_secs(40);

#[derive(Debug, Default)]
pub(crate) struct PathFacts {
    pub(crate) vips: Vec<VipPath>,
    /// The interfaces, routes and neighbours when the watch ended.
    pub(crate) interfaces: Interfaces,
    /// Why packets could not be watched.
    pub(crate) error: Option<io::Error>,
}

/// What was seen of the way between other hosts and one VIP, on its holder or on a backup.
#[derive(Debug)]
pub(crate) struct VipPath {
    pub(crate) instance: String,
    /// The VIP, and the port that clients use.
    pub(crate) server: SocketAddr,
    /// False where the clients are known to use another VIP.
    pub(crate) is_for_api: bool,
    /// The interface on whose segment the VIP is.
    pub(crate) link: Link,
    /// That interface's own address.
    pub(crate) own: Option<IpAddr>,
    pub(crate) is_held: bool,
    /// Whether the VIP came or went during the watch, which is then of no use.
    pub(crate) has_moved: bool,
    /// Whether packets came faster than they could be read.
    pub(crate) has_overflowed: bool,
    /// Whether a socket takes connections to `server`; `None` if the kernel would not say.
    pub(crate) is_listening: Option<bool>,
    /// Whether no socket listens on that port, at any address.
    pub(crate) is_port_free: bool,
    pub(crate) arp_setting: Option<ArpSetting>,
    /// The hosts that kept asking who has the VIP, and got no answer from this node.
    pub(crate) arp_askers: Vec<IpAddr>,
    pub(crate) clients: Vec<Client>,
    pub(crate) hosts: Vec<Host>,
    /// Under `--run`, what the kernel's trace made of packets that end on this node.
    pub(crate) trace: Option<io::Result<Option<Culprit>>>,
}

impl PathFacts {
    /// The address of the neighbour that has this hardware address.
    pub(crate) fn neighbour_at(&self, mac: Option<Mac>, vip: IpAddr) -> Option<IpAddr> {
        let mut neighbours = self.interfaces.neighbours.iter();
        let known = neighbours.find(|it| Some(it.mac) == mac && it.ip.is_ipv4() == vip.is_ipv4());
        known.map(|neighbour| neighbour.ip)
    }
}

impl VipPath {
    /// A VIP that is elsewhere, and of which nothing has been seen.
    pub(crate) fn new(instance: &str, server: SocketAddr, link: &Link) -> Self {
        Self {
            instance: instance.to_owned(),
            server,
            is_for_api: false,
            link: link.clone(),
            own: None,
            is_held: false,
            has_moved: false,
            has_overflowed: false,
            is_listening: None,
            is_port_free: false,
            arp_setting: None,
            arp_askers: Vec::new(),
            clients: Vec::new(),
            hosts: Vec::new(),
            trace: None,
        }
    }

    /// The size of the large probes. Clients rarely have a larger MTU, and TCP uses the smaller.
    pub(crate) fn full_size(&self) -> usize {
        self.link.mtu.min(1500) as usize
    }

    pub(crate) fn vip(&self) -> IpAddr {
        self.server.ip()
    }

    pub(crate) fn instance_in<'a>(&self, node: &'a Node) -> Option<&'a Instance> {
        node.config()?.instance(&self.instance)
    }

    /// The clients that get data from the server, and do not fail.
    pub(crate) fn served(&self) -> impl Iterator<Item = &Client> + Clone {
        (self.clients.iter()).filter(|client| client.is_served && client.failure.is_none())
    }

    /// Whether a client is served from beyond the router, or else from the VIP's segment.
    pub(crate) fn serves_side(&self, interfaces: &Interfaces, is_routed: bool) -> bool {
        let is_on_side = |client: &Client| self.is_routed(interfaces, client.ip) == is_routed;
        self.served().any(is_on_side)
    }

    pub(crate) fn is_routed(&self, interfaces: &Interfaces, ip: IpAddr) -> bool {
        !interfaces.is_on_segment(self.link.index, ip)
    }

    /// Whether replies to a client on the segment leave for another hardware address than its own.
    /// For a routed client that is no fault: a pair of routers may use one address for each way.
    pub(crate) fn misdirects(&self, interfaces: &Interfaces, client: &Client) -> bool {
        let Some(ReplyRoute::Out(hop)) = &client.route else {
            return false;
        };
        let differs = matches!((hop.mac, client.mac), (Some(to), Some(from)) if to != from);
        differs && !self.is_routed(interfaces, client.ip)
    }

    pub(crate) fn reaches_anyone(&self) -> bool {
        self.served().next().is_some() || self.hosts.iter().any(Host::answers_vip)
    }

    /// A client that the holder left without an answer, while it served nobody.
    pub(crate) fn unanswered(&self) -> Option<IpAddr> {
        let client = self.clients.iter().find(|client| client.is_unanswered)?;
        (self.is_held && !self.has_moved && self.served().next().is_none()).then_some(client.ip)
    }

    /// Forgets each failure that rests only on a packet that was not seen.
    pub(crate) fn forget_unconfirmed(&mut self) {
        (self.clients).retain(|client| client.failure.is_none() || client.is_misrouted());
        self.arp_askers.clear();
        self.hosts.clear();
    }
}

/// `None` where there is nothing to watch.
pub(super) fn start(node: &Node) -> Option<Task<PathFacts>> {
    let interfaces = node.network.interfaces.clone()?;
    let vips = plan::vips(node, &interfaces);
    let (limit, may_trace) = (node.settings.listen, node.settings.run);
    let is_wanted = matches!(node.scope(), Scope::Node | Scope::Candidate) && !vips.is_empty();
    let watch = move || watch::run(vips, interfaces, limit, may_trace);
    is_wanted.then(|| node.network.namespace.spawn(watch))
}
