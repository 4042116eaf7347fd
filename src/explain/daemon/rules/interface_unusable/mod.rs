//! Interfaces on which an instance cannot advertise, or on which no client would find its VIP.

mod cut_off;
mod loopback;
mod source;

use std::net::IpAddr;

use crate::explain::facts::Facts;
use crate::explain::findings::{Finding, Findings, Fix, Harm, Kind, Severity, Span, Thing};
use crate::explain::fixes;
use crate::explain::model::network::link_of;
use crate::explain::rule::Rule;
use crate::explain::vrrp::rules::heard;
use crate::format::text::shell_word;
use crate::keepalived::config::{Instance, Line, Setting, Tracked};
use crate::network::interfaces::{Interfaces, Link, LinkState, Subnet, is_link_local};

pub(crate) const INTERFACE_UNUSABLE: &Kind = &Kind {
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
enum Fault<'a> {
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
    findings.extend(cut_off::find(facts));
    findings.extend(misfits(facts, interfaces));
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
    heard::instances(facts).flat_map(names).any(lacks)
}

fn misfits(facts: &Facts, interfaces: &Interfaces) -> Vec<Finding> {
    let (mut findings, mut reported) = (Vec::new(), Vec::new());
    for instance in heard::instances(facts) {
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
    let floats =
        |ip: &IpAddr| heard::instances(facts).any(|any| !any.is_owner() && any.has_address(*ip));
    let advertises = facts
        .vrrp
        .wire
        .of(instance)
        .is_some_and(|picture| picture.sends());
    !instance.is_ipv6
        && instance.source.is_none()
        && !advertises
        && !own.is_empty()
        && own.iter().all(floats)
}

/// What cannot work without the interface of this name.
fn stranded(facts: &Facts, interface: &str) -> Vec<Thing> {
    let users = heard::instances(facts).filter(|user| user.interface_name() == Some(interface));
    users.flat_map(work_of).collect()
}

fn work_of(instance: &Instance) -> Vec<Thing> {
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
    fn fault(&self, name: &str) -> Option<Fault<'a>> {
        if self.is_made_by_keepalived(name) {
            return None;
        }
        let Some(link) = self.interfaces.named(name) else {
            return Some(Fault::Absent);
        };
        if self.instance.interface_name() != Some(name) {
            return None;
        }
        let master = link.master.and_then(|index| self.interfaces.link(index));
        let is_takeover =
            |master: &&Link| matches!(master.kind.as_deref(), Some("bridge" | "bond" | "team"));
        if let Some(master) = master.filter(is_takeover) {
            return Some(Fault::PortOf(master));
        }
        if let Some(way) = self.way_round(link) {
            return Some(Fault::LeadsNowhere(way));
        }
        match link.state {
            LinkState::Down => Some(Fault::Down),
            LinkState::NoCarrier => Some(Fault::NoCarrier),
            LinkState::Up if !self.has_source_on(link) => Some(Fault::NoAddress),
            LinkState::Up if has_only_vips(self.facts, self.instance) => Some(Fault::OnlyTheVip),
            LinkState::Up if !link.has_multicast && !self.instance.is_unicast() => {
                Some(Fault::NoMulticast)
            }
            LinkState::Up if self.is_off_subnet(link) => Some(Fault::WrongSubnet),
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
        heard::instances(self.facts).any(|instance| match &instance.virtual_link {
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
        subnets
            .filter(|subnet| self.instance.is_owner() || !heard::is_any_vip(self.facts, subnet.ip))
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

    fn finding(&self, name: &Setting<String>, fault: Fault) -> Finding {
        let Setting { value: name, line } = name;
        let waits = (self.facts.config()).is_some_and(|config| config.dynamic_interfaces.is_some());
        let stops_keepalived = fault == Fault::OnlyTheVip || fault == Fault::Absent && !waits;
        let (message, consequence) = match fault {
            Fault::Absent => (
                format!("this node has no interface {name}"),
                match self
                    .facts
                    .config()
                    .and_then(|config| config.dynamic_interfaces.as_ref())
                {
                    Some(_) => "the instance stays in FAULT until it appears",
                    None => "keepalived exits when it starts or reloads with this config",
                },
            ),
            Fault::PortOf(master) => (
                format!("{name} is a port of {}", master.name),
                "packets that arrive on a port never reach a program that listens on it",
            ),
            Fault::Down => (format!("{name} is down"), "no advert can leave or arrive"),
            Fault::NoCarrier => (
                format!("{name} has no carrier"),
                "no advert can leave or arrive",
            ),
            Fault::NoAddress => (
                format!(
                    "{name} has no IPv{} address",
                    if self.instance.is_ipv6 { 6 } else { 4 }
                ),
                "adverts need an address to come from, so the instance stays in FAULT",
            ),
            Fault::OnlyTheVip => (
                format!("{name} has no address but the VIP"),
                "keepalived deletes a VIP when it starts and sends no advert from one, so the instance stays in FAULT",
            ),
            Fault::LeadsNowhere(way) => (
                format!("the peers are behind {}, not {name}", way.name),
                "keepalived sends and hears adverts on its `interface` alone, whatever the routes say",
            ),
            Fault::NoMulticast => (
                format!("{name} cannot multicast"),
                "keepalived disables an instance on it that has no unicast_peer",
            ),
            Fault::WrongSubnet => (
                format!("{name} is not on the VIP's subnet"),
                "the VIP is announced on a segment where its clients are not",
            ),
        };
        Finding::new(
            INTERFACE_UNUSABLE,
            heard::subject(self.instance),
            Severity::Error,
            message,
        )
        .at(Span::marked(line, name))
        .breaks([Thing::Interface(name.clone())])
        .breaks(stranded(self.facts, name))
        .breaks(stops_keepalived.then_some(Thing::Startup))
        .evidence(consequence)
        .evidence(self.working_interfaces())
        .fix(self.fix(name, fault))
    }

    fn fix(&self, name: &str, fault: Fault) -> Fix {
        let is_own = self.instance.interface_name() == Some(name);
        let other = match fault {
            Fault::LeadsNowhere(way) => return self.rerouted(name, way),
            Fault::PortOf(master) => Some(master),
            _ => self.carrier().filter(|link| is_own && link.name != name),
        };
        if let Some(other) = other {
            return self
                .renamed(name, &other.name)
                .then(fixes::reload(self.facts));
        }
        let ip = self.facts.network.command("ip");
        match fault {
            Fault::Down => Fix::new().run(format!("{ip} link set {} up", shell_word(name))),
            Fault::NoCarrier => {
                format!("check the cable, the switch port or the virtual NIC behind {name}").into()
            }
            Fault::NoAddress => {
                format!("give {name} its address again, in the node's network settings").into()
            }
            Fault::OnlyTheVip => {
                format!("give {name} an address of its own in the node's network settings, in place of the VIP").into()
            }
            Fault::NoMulticast => {
                "list the other nodes in a `unicast_peer` block, on every node".into()
            }
            _ => format!("in place of {name}, name the interface that reaches the other nodes")
                .into(),
        }
    }

    /// The peers go on sending to the address on the old interface, so keepalived must listen there.
    fn rerouted(&self, old: &str, way: &Link) -> Fix {
        let instance = self.instance;
        let Some(name) = &instance.interface else {
            return Fix::new();
        };
        let mut fix = fixes::set_value(&name.line, "interface", &way.name);
        let link = self.interfaces.named(old).into_iter();
        let mut own = link
            .flat_map(|link| self.own_addresses(link))
            .map(|subnet| subnet.ip);
        if instance.source.is_none()
            && let Some(own) = own.find(|ip| ip.is_ipv6() == instance.is_ipv6)
        {
            fix = fix.then(fixes::add_to_instance(
                instance,
                &format!("unicast_src_ip {own}"),
            ));
        }
        fix.then(heard::restart(self.facts))
    }

    /// Every line at once, since a reload with one of them left would end keepalived.
    fn renamed(&self, old: &str, new: &str) -> Fix {
        let mut lines: Vec<Line> = Vec::new();
        for name in heard::instances(self.facts).flat_map(names) {
            if name.value == old && !lines.contains(&name.line) {
                lines.push(name.line);
            }
        }
        let edit = |fix: Fix, line: &Line| match heard::with_word(line, old, new) {
            Some(text) => fix.replace(line, &text),
            None => fix.say(format!("make {line} name {new}")),
        };
        lines.iter().fold(Fix::new(), edit)
    }

    fn working_interfaces(&self) -> String {
        let links = self.interfaces.links.iter();
        let described = links
            .filter(|link| link.state == LinkState::Up && !link.is_loopback)
            .filter_map(|link| {
                let subnet = self
                    .own_addresses(link)
                    .find(|subnet| !is_link_local(subnet.ip))?;
                Some(format!("{} ({subnet})", link.name))
            });
        let described: Vec<String> = described.take(6).collect();
        if described.is_empty() {
            "no interface is up with an address".to_owned()
        } else {
            format!("up with an address: {}", described.join(", "))
        }
    }
}
