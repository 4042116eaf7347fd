//! Interfaces on which an instance cannot advertise, or on which no client would find its VIP.

mod cut_off;
mod loopback;
mod source;
mod wording;

use std::net::IpAddr;

use crate::explain::facts::Facts;
use crate::explain::findings::{Finding, FindingKind, Findings, Harm, Severity, Thing};
use crate::explain::model::network::link_of;
use crate::explain::rule::Rule;
use crate::keepalived::config::{Instance, Line, Setting, Tracked};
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
    let Some(interfaces) = &facts.network.interfaces else {
        return;
    };
    if facts.examined_config().is_some() {
        findings.extend(cut_off::find(facts));
        findings.extend(misfits(facts, interfaces));
    }
    findings.extend(loopback::find(facts, interfaces));
}

/// Whether the config names an interface or a source address with which an instance cannot work.
pub(crate) fn disables_an_instance(facts: &Facts) -> bool {
    let is_error = |finding: &Finding| finding.severity == Severity::Error;
    (facts.network.interfaces.as_ref())
        .is_some_and(|interfaces| misfits(facts, interfaces).iter().any(is_error))
}

/// Whether the config names an interface that this node does not have.
pub(super) fn lacks_one(facts: &Facts) -> bool {
    let lacks = |name: Setting<String>| {
        (facts.network.interfaces.as_ref()).is_some_and(|all| all.named(&name.value).is_none())
    };
    facts.instances().iter().flat_map(names).any(lacks)
}

fn misfits(facts: &Facts, interfaces: &Interfaces) -> Vec<Finding> {
    let (mut findings, mut reported) = (Vec::new(), Vec::new());
    for instance in facts.instances() {
        let placement = Placement {
            facts,
            interfaces,
            instance,
        };
        let mut is_usable = true;
        for name in names(instance) {
            let Some(fault) = placement.fault(&name.value) else {
                continue;
            };
            is_usable = false;
            if !reported.contains(&name.value) {
                findings.push(placement.finding(&name, fault));
                reported.push(name.value);
            }
        }
        if is_usable {
            findings.extend(placement.foreign_source());
        }
    }
    findings
}

/// Whether every IPv4 address of an instance's interface is one that keepalived takes away.
pub(crate) fn has_only_vips(facts: &Facts, instance: &Instance) -> bool {
    let interfaces = facts.network.interfaces.as_ref();
    let Some((interfaces, link)) = interfaces.and_then(|all| Some((all, link_of(all, instance)?)))
    else {
        return false;
    };
    let addresses = interfaces
        .addresses_of(link.index)
        .map(|address| address.subnet.ip);
    let own: Vec<IpAddr> = addresses.filter(IpAddr::is_ipv4).collect();
    let floats = |ip: &IpAddr| {
        facts
            .instances()
            .iter()
            .any(|any| !any.is_owner() && any.has_address(*ip))
    };
    let advertises = facts
        .vrrp
        .wire
        .of(instance)
        .is_some_and(|group| group.sends());
    !instance.is_ipv6
        && instance.source.is_none()
        && !advertises
        && !own.is_empty()
        && own.iter().all(floats)
}

/// What cannot work without the interface of this name.
fn stranded(facts: &Facts, interface: &str) -> Vec<Thing> {
    let users = facts
        .instances()
        .iter()
        .filter(|user| user.interface_name() == Some(interface));
    users.flat_map(work_of).collect()
}

pub(super) fn work_of(instance: &Instance) -> Vec<Thing> {
    let name = || instance.name.clone();
    let vips = instance
        .addresses
        .iter()
        .map(|address| Thing::Vip(address.ip));
    vips.chain([Thing::Instance(name()), Thing::Adverts(name())])
        .collect()
}

/// Every interface that an instance names, its own first.
fn names(instance: &Instance) -> Vec<Setting<String>> {
    let setting = |value: &str, line: &Line| Setting {
        value: value.to_owned(),
        line: line.clone(),
    };
    let devices = instance.addresses.iter();
    let devices =
        devices.filter_map(|address| Some(setting(address.device.as_ref()?, &address.line)));
    let tracked = instance
        .tracks
        .iter()
        .filter(|track| track.kind == Tracked::Interface);
    let tracked = tracked.map(|track| setting(&track.name, &track.line));
    instance
        .interface
        .iter()
        .cloned()
        .chain(devices)
        .chain(tracked)
        .collect()
}

impl<'a> Placement<'a> {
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
        match link.state {
            LinkState::Down => Some(LinkFault::Down),
            LinkState::NoCarrier => Some(LinkFault::NoCarrier),
            LinkState::Up if !self.has_source_on(link) => Some(LinkFault::NoAddress),
            LinkState::Up if has_only_vips(self.facts, self.instance) => {
                Some(LinkFault::OnlyTheVip)
            }
            LinkState::Up if !link.has_multicast && !self.instance.is_unicast() => {
                Some(LinkFault::NoMulticast)
            }
            LinkState::Up if self.is_off_subnet(link) => Some(LinkFault::WrongSubnet),
            LinkState::Up => None,
        }
    }

    /// The interface that leads to the unicast peers, if `link` is an Ethernet that asks for nobody.
    fn way_round(&self, link: &Link) -> Option<&'a Link> {
        if link.has_arp || link.mac.is_none() {
            return None;
        }
        let mut peers = self.instance.unicast_peers.iter().map(|peer| peer.value);
        let peer = peers.find(|peer| !self.interfaces.is_local(*peer))?;
        let way = self
            .interfaces
            .link(self.interfaces.route_to(peer)?.link?)?;
        (way != link).then_some(way)
    }

    fn is_made_by_keepalived(&self, name: &str) -> bool {
        self.facts
            .instances()
            .iter()
            .any(|instance| match &instance.virtual_link {
                Some(link) => link
                    .value
                    .name
                    .as_ref()
                    .map_or(name.starts_with("vrrp"), |made| made == name),
                None => false,
            })
    }

    /// Whether adverts have an address to come from.
    fn has_source_on(&self, link: &Link) -> bool {
        let instance = self.instance;
        let mut addresses = self.interfaces.addresses_of(link.index);
        instance.source.is_some()
            || instance.is_ipv6 && instance.virtual_link.is_some()
            || addresses.any(|address| address.subnet.ip.is_ipv6() == instance.is_ipv6)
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
        let subnets = self
            .interfaces
            .addresses_of(link.index)
            .map(|address| address.subnet);
        subnets.filter(|subnet| self.instance.is_owner() || !self.facts.vips().contains(&subnet.ip))
    }

    /// The working interface that is on the VIP's subnet.
    fn carrier(&self) -> Option<&'a Link> {
        let mut links = self.interfaces.links.iter();
        links.find(|link| {
            link.state == LinkState::Up
                && link.has_arp
                && self.vips().any(|vip| self.has_subnet_of(link, vip))
        })
    }
}
