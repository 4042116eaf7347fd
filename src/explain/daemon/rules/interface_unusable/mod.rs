//! Interfaces on which an instance cannot advertise, or on which no client would find its VIP.

mod loopback;
mod wording;

use std::net::IpAddr;

use crate::explain::facts::Facts;
use crate::explain::findings::{FindingKind, Findings, Harm, Thing};
use crate::explain::rule::Rule;
use crate::keepalived::config::{Instance, Line, Setting, Track, Tracked};
use crate::network::interfaces::{Interfaces, Link, LinkState, Subnet, is_link_local};

pub(crate) const INTERFACE_UNUSABLE: &FindingKind = &FindingKind {
    id: "interface-unusable",
    harm: Harm::Now,
    meaning: "An instance's interface is absent, down, cut off, without an address of its \
        own, or not the one that carries the node's traffic; or `unicast_src_ip` is not an address of this node. \
        keepalived then exits, stays in FAULT, or puts the VIP where no client finds it. Or `lo` is \
        down, and the check cannot reach this node.",
    advice: "Name the interface that `ip -br address` shows on the VIP's subnet, or bring the link \
        up. Names and source addresses often differ from node to node.",
};

pub(crate) const RULE: Rule = Rule {
    kinds: &[INTERFACE_UNUSABLE],
    judge,
};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum LinkFault<'a> {
    Absent,
    /// A bridge or a bond has taken it over, and gets its packets.
    PortOf(&'a Link),
    Down,
    NoCarrier,
    NoAddress,
    /// Its only address is a VIP, which keepalived deletes as a backup and never sends from.
    OnlyTheVip,
    /// It is a dummy or the like, and the unicast peers are routed through this other one.
    LeadsNowhere(&'a Link),
    NoMulticast,
    /// It works, and the VIP's subnet is on another interface.
    WrongSubnet,
}

/// An instance on this node's interfaces.
struct Placement<'a> {
    facts: &'a Facts,
    interfaces: &'a Interfaces,
    instance: &'a Instance,
}

fn judge(facts: &Facts, findings: &mut Findings) {
    let mut reported = Vec::new();
    for placement in placements(facts).filter(|_| facts.examined_config().is_some()) {
        let faults = placement.faults();
        if faults.is_empty() {
            findings.extend(placement.source_finding());
        }
        for (name, line, fault) in faults {
            if !reported.contains(&name) {
                findings.add(placement.finding(name, line, fault));
                reported.push(name);
            }
        }
    }
    findings.extend(loopback::find(facts));
}

fn placements(facts: &Facts) -> impl Iterator<Item = Placement<'_>> {
    facts.instances().iter().filter_map(move |instance| {
        Some(Placement {
            facts,
            interfaces: facts.network.interfaces.as_ref()?,
            instance,
        })
    })
}

/// Whether the config names an interface or a source address with which an instance cannot work.
pub(super) fn disables_an_instance(facts: &Facts) -> bool {
    placements(facts).any(|placement| match &placement.faults()[..] {
        [] => placement.foreign_source().is_some(),
        faults => faults.iter().any(|(.., fault)| !placement.allows(*fault)),
    })
}

/// Whether the config names an interface that this node does not have.
pub(super) fn lacks_one(facts: &Facts) -> bool {
    placements(facts)
        .any(|it| names(it.instance).any(|(name, _)| it.interfaces.named(name).is_none()))
}

/// What cannot work without the interface of this name.
pub(crate) fn stranded(facts: &Facts, interface: &str) -> Vec<Thing> {
    let uses_it = |instance: &&Instance| instance.interface_name() == Some(interface);
    let users = facts.instances().iter().filter(uses_it);
    users.flat_map(work_of).collect()
}

pub(super) fn work_of(instance: &Instance) -> impl Iterator<Item = Thing> {
    let name = || instance.name.clone();
    let vips = instance.addresses.iter().map(|it| Thing::Vip(it.ip));
    vips.chain([Thing::Instance(name()), Thing::Adverts(name())])
}

/// Every interface that an instance names, its own first.
fn names(instance: &Instance) -> impl Iterator<Item = (&str, &Line)> {
    let own = instance.interface.iter().map(|it| (&*it.value, &it.line));
    let addresses = instance.addresses.iter();
    let devices = addresses.filter_map(|it| Some((it.device.as_deref()?, &it.line)));
    let is_interface = |track: &&Track| track.kind == Tracked::Interface;
    let tracks = instance.tracks.iter().filter(is_interface);
    let tracked = tracks.map(|track| (&*track.name, &track.line));
    own.chain(devices).chain(tracked)
}

impl<'a> Placement<'a> {
    fn faults(&self) -> Vec<(&'a str, &'a Line, LinkFault<'a>)> {
        let with_fault = |(name, line)| Some((name, line, self.fault(name)?));
        names(self.instance).filter_map(with_fault).collect()
    }

    /// Whether the config allows for it. It becomes an error if something that follows from it is one.
    fn allows(&self, fault: LinkFault) -> bool {
        self.instance.dont_track_primary && matches!(fault, LinkFault::Down | LinkFault::NoCarrier)
    }

    /// `unicast_src_ip`, if this node does not have that address.
    fn foreign_source(&self) -> Option<&'a Setting<IpAddr>> {
        let source = self.instance.source.as_ref();
        source.filter(|source| !self.interfaces.is_local(source.value))
    }

    fn fault(&self, name: &str) -> Option<LinkFault<'a>> {
        if self.is_made_by_keepalived(name) {
            return None;
        }
        let Some(link) = self.interfaces.named(name) else {
            return Some(LinkFault::Absent);
        };
        if self.instance.interface_name() != Some(name) {
            return None;
        }
        let master = link.master.and_then(|index| self.interfaces.link(index));
        let is_takeover =
            |master: &&Link| matches!(master.kind.as_deref(), Some("bridge" | "bond" | "team"));
        if let Some(master) = master.filter(is_takeover) {
            return Some(LinkFault::PortOf(master));
        }
        if let Some(way) = self.way_round(link) {
            return Some(LinkFault::LeadsNowhere(way));
        }
        Some(match link.state {
            LinkState::Down => LinkFault::Down,
            LinkState::NoCarrier => LinkFault::NoCarrier,
            _ if !self.has_source_on(link) => LinkFault::NoAddress,
            _ if self.has_only_vips(link) => LinkFault::OnlyTheVip,
            _ if !link.has_multicast && !self.instance.is_unicast() => LinkFault::NoMulticast,
            _ if self.is_off_subnet(link) => LinkFault::WrongSubnet,
            _ => return None,
        })
    }

    /// Whether every IPv4 address of the interface is one that keepalived takes away.
    fn has_only_vips(&self, link: &Link) -> bool {
        let (instance, all) = (self.instance, self.facts.instances());
        let floats = |ip| all.iter().any(|it| !it.is_owner() && it.has_address(ip));
        let mut own = self.interfaces.subnets_of(link.index);
        !instance.is_ipv6
            && instance.source.is_none()
            && !self.facts.vrrp.wire.sends(instance)
            && own.all(|own| own.ip.is_ipv6() || floats(own.ip))
    }

    /// The interface that leads to the unicast peers, if `link` is an Ethernet that asks for nobody.
    fn way_round(&self, link: &Link) -> Option<&'a Link> {
        let mut peers = self.instance.unicast_peers.iter().map(|peer| peer.value);
        let peer = peers.find(|peer| !self.interfaces.is_local(*peer))?;
        let way = self.interfaces.route_to(peer)?.link?;
        let is_dead_end = !link.has_arp && link.mac.is_some() && way != link.index;
        self.interfaces.link(way).filter(|_| is_dead_end)
    }

    fn is_made_by_keepalived(&self, name: &str) -> bool {
        let instances = self.facts.instances().iter();
        let mut made = instances.flat_map(|instance| &instance.virtual_link);
        made.any(|made| match made {
            Some(made) => made == name,
            None => name.starts_with("vrrp"),
        })
    }

    /// Whether adverts have an address to come from.
    fn has_source_on(&self, link: &Link) -> bool {
        let instance = self.instance;
        let mut subnets = self.interfaces.subnets_of(link.index);
        instance.source.is_some()
            || instance.is_ipv6 && instance.virtual_link.is_some()
            || subnets.any(|own| own.ip.is_ipv6() == instance.is_ipv6)
    }

    fn is_off_subnet(&self, link: &Link) -> bool {
        self.vips().all(|vip| !self.has_subnet_of(link, vip)) && self.carrier().is_some()
    }

    /// The VIPs that go on the instance's own interface.
    fn vips(&self) -> impl Iterator<Item = IpAddr> {
        let own = self.instance.interface_name();
        let addresses = self.instance.addresses.iter();
        addresses
            .filter(move |address| address.device.is_none() || address.device.as_deref() == own)
            .map(|address| address.ip)
            .filter(|ip| !is_link_local(*ip))
    }

    fn has_subnet_of(&self, link: &Link, vip: IpAddr) -> bool {
        self.own_addresses(link).any(|subnet| subnet.contains(vip))
    }

    fn own_addresses(&self, link: &Link) -> impl Iterator<Item = Subnet> {
        let subnets = self.interfaces.subnets_of(link.index);
        subnets.filter(|subnet| self.instance.is_owner() || !self.facts.vips().contains(&subnet.ip))
    }

    /// The working interface that is on the VIP's subnet.
    fn carrier(&self) -> Option<&'a Link> {
        let mut links = self.interfaces.working().filter(|link| link.has_arp);
        links.find(|link| self.vips().any(|vip| self.has_subnet_of(link, vip)))
    }
}
