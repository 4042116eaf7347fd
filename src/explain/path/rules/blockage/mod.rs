//! Decides who cannot use a VIP on this node, where their packets end, and how sure that is.

#[cfg(test)]
mod tests;
mod wording;

use std::net::IpAddr;

use crate::explain::findings::Severity;
use crate::explain::path::observe::flows::{Client, Stuck};
use crate::explain::path::observe::hosts::{Host, HostProbe, Progress};
use crate::explain::path::observe::{PathFacts, VipPath};
use crate::network::interfaces::Interfaces;
use crate::network::route::{NextHop, ReplyRoute};

/// The hosts that one fault keeps from the VIP.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Blocked {
    pub(crate) blockage: Blockage,
    pub(crate) who: Vec<IpAddr>,
    /// Whether they are real clients, and not only hosts that were probed.
    pub(crate) are_clients: bool,
    pub(crate) severity: Severity,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Blockage {
    /// This node does not say that it has the VIP.
    ArpUnanswered,
    /// Packets for the VIP go to another hardware address, or the network drops them.
    NotDelivered,
    /// Packets for the VIP come to this backup.
    SentToBackup,
    /// The routing turns requests away, as `rp_filter` does.
    Rejected,
    NoRoute,
    Discarded,
    /// Replies take this interface, or this router on it, and nothing answers ARP there.
    DeadEnd {
        link: String,
        router: Option<IpAddr>,
    },
    Filtered,
    /// The network stops the server's port, and no other.
    PortLost,
    /// Replies leave, and do not arrive.
    AnswerLost,
    LargeLost,
    GatewaySilent,
}

/// On a backup, all but [`Blockage::SentToBackup`] are what would happen after a failover.
pub(crate) fn find(facts: &PathFacts, path: &VipPath) -> Vec<Blocked> {
    if path.has_moved {
        return Vec::new();
    }
    let interfaces = &facts.interfaces;
    let view = View { interfaces, path };
    let mut found = Vec::new();
    if !path.arp_askers.is_empty() || path.arp_setting.is_some() {
        // Hosts that already know where the VIP is go on for a while.
        let is_cut_off = |ip: &IpAddr| path.arp_setting.is_some() || !view.is_served_through(*ip);
        let is_outage = path.served().next().is_none() || path.arp_askers.iter().any(is_cut_off);
        let who = path.arp_askers.clone();
        found.push(probed(Blockage::ArpUnanswered, who, is_outage));
        if is_outage {
            return found;
        }
    }
    let of_clients = path.clients.iter().filter_map(|it| view.of_client(it));
    for new in of_clients.chain(view.of_hosts()) {
        match found.iter_mut().find(|it| it.blockage == new.blockage) {
            Some(known) if new.severity < known.severity => *known = new,
            Some(known) if new.severity == known.severity && new.are_clients => {
                known.who.extend(new.who)
            }
            Some(_) => {}
            None => found.push(new),
        }
    }
    found
}

fn probed(blockage: Blockage, who: Vec<IpAddr>, is_certain: bool) -> Blocked {
    Blocked {
        blockage,
        who,
        are_clients: false,
        severity: Severity::error_if(is_certain),
    }
}

struct View<'a> {
    interfaces: &'a Interfaces,
    path: &'a VipPath,
}

impl View<'_> {
    fn of_client(&self, client: &Client) -> Option<Blocked> {
        let is_silent_holder = |host: &Host| host.ip == self.path.vip() && !host.answers_node();
        let blockage = match (client.failure?, &client.route) {
            // While nobody has the VIP, no entry could be right.
            _ if !self.path.is_held && self.any(is_silent_holder) => return None,
            _ if !self.path.is_held => Blockage::SentToBackup,
            (Stuck::LargeLost, _) => Blockage::LargeLost,
            (Stuck::AnswerLost, _) => Blockage::AnswerLost,
            // The `service` area says why nothing listens.
            (Stuck::Refused, _) if self.path.is_listening == Some(false) => return None,
            _ if self.interfaces.is_local(client.ip) => Blockage::Rejected,
            (Stuck::Refused, _) => Blockage::Filtered,
            (Stuck::Unanswered, route) => match dead_end(route.as_ref()?, client.ip) {
                Some(blockage) => blockage,
                None if client.is_rejected => Blockage::Rejected,
                None => Blockage::Filtered,
            },
        };
        // A client may be shut out on purpose, or have a fault of its own, while its like get through.
        let is_routed = self.is_routed(client.ip);
        let is_exception = self.path.serves_side(self.interfaces, is_routed);
        let severity = match &blockage {
            Blockage::Filtered | Blockage::Discarded if is_exception && !client.is_served => {
                Severity::Note
            }
            Blockage::Filtered | Blockage::Discarded => Severity::Error,
            Blockage::DeadEnd { link, router } if router.is_some() || !self.is_own_link(link) => {
                Severity::Error
            }
            Blockage::AnswerLost if self.path.misdirects(self.interfaces, client) => {
                Severity::Error
            }
            _ => Severity::error_if(!is_exception),
        };
        Some(Blocked {
            blockage,
            who: vec![client.ip],
            are_clients: true,
            severity,
        })
    }

    fn of_hosts(&self) -> impl Iterator<Item = Blocked> {
        let mut clients = self.path.clients.iter();
        let is_idle = clients.all(|client| !client.is_served && client.failure.is_none());
        let mut found = Vec::new();
        if is_idle || !self.path.is_held {
            found.extend([self.misrouted(), self.port_shut()]);
            found.extend([self.port_lost(), self.gateway_silent()]);
        }
        found.extend([self.not_delivered(), self.large_lost()]);
        found.into_iter().flatten().filter(|it| !it.who.is_empty())
    }

    /// A route that shuts out only some hosts may be meant, so every host must have the fault.
    fn misrouted(&self) -> Option<Blocked> {
        let fault = |host: &Host| {
            let blockage = dead_end(host.route.as_ref()?, host.ip)?;
            let is_absent = matches!(&blockage, Blockage::DeadEnd { link, router: None } if self.is_own_link(link));
            (!is_absent).then_some(blockage)
        };
        let mut hosts = self.path.hosts.iter().filter(|host| host.route.is_some());
        let first = fault(hosts.clone().next()?)?;
        let who = self.hosts(|host| host.route.is_some());
        let is_everywhere = hosts.all(|host| fault(host).is_some());
        is_everywhere.then(|| probed(first, who, true))
    }

    fn port_shut(&self) -> Option<Blocked> {
        let is_open = self.any(|host| host.got(HostProbe::PortSyn) == Progress::Delivered);
        // The gateway and the VIP are no clients, so a firewall need not admit them.
        let could_be_client = |host: &Host| !host.is_gateway && host.ip != self.path.vip();
        let is_certain = self.any(|host| host.finds_port_shut() && could_be_client(host));
        let shut = self.hosts(Host::finds_port_shut);
        (self.path.is_for_api && !is_open).then(|| probed(Blockage::Filtered, shut, is_certain))
    }

    fn port_lost(&self) -> Option<Blocked> {
        let lost = self.hosts(Host::finds_port_lost);
        let passes = self.any(|host| host.answers(HostProbe::PortSyn));
        let is_certain = lost.len() > 1;
        (self.path.is_for_api && !passes).then(|| probed(Blockage::PortLost, lost, is_certain))
    }

    fn gateway_silent(&self) -> Option<Blocked> {
        let silent = self.hosts(|host| {
            let is_absent =
                |hop: &NextHop| !hop.is_found && hop.ip == host.ip && self.is_own_link(&hop.link);
            host.is_gateway && matches!(&host.route, Some(ReplyRoute::Out(hop)) if is_absent(hop))
        });
        let hears_others = self.any(Host::answers_node);
        hears_others.then(|| probed(Blockage::GatewaySilent, silent, false))
    }

    fn not_delivered(&self) -> Option<Blocked> {
        let missing = self.hosts(|host| {
            let comes_from_it = |ip| ip == host.ip || host.is_gateway && self.is_routed(ip);
            host.misses_vip() && !self.path.clients.iter().any(|it| comes_from_it(it.ip))
        });
        // A neighbour's own firewall may admit this node's address, and not the VIP.
        let has_gateway = self.any(|host| host.is_gateway && missing.contains(&host.ip));
        let is_certain = has_gateway || !self.path.reaches_anyone();
        let is_held = self.path.is_held;
        is_held.then(|| probed(Blockage::NotDelivered, missing, is_certain))
    }

    /// One host alone may have a small MTU of its own, or drop large pings.
    fn large_lost(&self) -> Option<Blocked> {
        let lost = self.hosts(|host| host.got(HostProbe::FullPing) == Progress::Left);
        let passes = self.any(|host| host.answers(HostProbe::FullPing))
            || self.path.served().any(|client| client.gets_large);
        let is_certain = lost.len() > 1;
        (!passes).then(|| probed(Blockage::LargeLost, lost, is_certain))
    }

    fn any(&self, is_wanted: impl Fn(&Host) -> bool) -> bool {
        self.path.hosts.iter().any(is_wanted)
    }

    fn hosts(&self, is_wanted: impl Fn(&Host) -> bool) -> Vec<IpAddr> {
        let hosts = self.path.hosts.iter().filter(|host| is_wanted(host));
        hosts.map(|host| host.ip).collect()
    }

    fn is_routed(&self, ip: IpAddr) -> bool {
        self.path.is_routed(self.interfaces, ip)
    }

    /// Whether clients are served that would need an ARP entry like this host's. A gateway asks on
    /// behalf of the clients beyond it.
    fn is_served_through(&self, asker: IpAddr) -> bool {
        let mut gateways = self.interfaces.gateways(self.path.link.index);
        let is_gateway = gateways.any(|gateway| gateway == asker);
        self.path.serves_side(self.interfaces, is_gateway)
            || self.path.served().any(|it| it.ip == asker)
    }

    fn is_own_link(&self, name: &str) -> bool {
        let link = self.interfaces.named(name);
        name == self.path.link.name
            || link.is_some_and(|link| link.is_alias_of(self.path.link.index))
    }
}

fn dead_end(route: &ReplyRoute, host: IpAddr) -> Option<Blockage> {
    match route {
        ReplyRoute::Missing => Some(Blockage::NoRoute),
        ReplyRoute::Discarded => Some(Blockage::Discarded),
        ReplyRoute::Out(hop) => (!hop.is_found).then(|| Blockage::DeadEnd {
            link: hop.link.clone(),
            router: Some(hop.ip).filter(|ip| *ip != host),
        }),
    }
}
