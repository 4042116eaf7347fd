//! The finding and the fix for each fault of an interface.

use std::net::IpAddr;

use super::{INTERFACE_UNUSABLE, LinkFault, Placement, names, stranded, work_of};
use crate::explain::daemon::rules::instance_fault::bring_up;
use crate::explain::findings::{Finding, Fix, Severity, Span, Subject, Thing};
use crate::explain::fixes;
use crate::explain::model::network::link_of;
use crate::keepalived::config::Line;
use crate::network::interfaces::{Link, is_link_local};

/// The most interfaces that are listed.
const LISTED: usize = 6;

impl Placement<'_> {
    pub(super) fn finding(&self, name: &str, line: &Line, fault: LinkFault) -> Finding {
        let waits = matches!(self.facts.config(), Some(config) if config.waits_for_interfaces);
        let family = if self.instance.is_ipv6 { 6 } else { 4 };
        let message = match fault {
            LinkFault::Absent => format!("this node has no interface {name}"),
            LinkFault::PortOf(master) => format!("{name} is a port of {}", master.name),
            LinkFault::Down => format!("{name} is down"),
            LinkFault::NoCarrier => format!("{name} has no carrier"),
            LinkFault::NoAddress => format!("{name} has no IPv{family} address"),
            LinkFault::OnlyTheVip => format!("{name} has no address but the VIP"),
            LinkFault::LeadsNowhere(to) => format!("the peers are behind {}, not {name}", to.name),
            LinkFault::NoMulticast => format!("{name} cannot multicast"),
            LinkFault::WrongSubnet => format!("{name} is not on the VIP's subnet"),
        };
        let consequence = match fault {
            LinkFault::Absent if waits => "the instance stays in FAULT until it appears",
            LinkFault::Absent => "keepalived exits when it starts or reloads with this config",
            LinkFault::PortOf(_) => {
                "packets that arrive on a port never reach a program that listens on it"
            }
            LinkFault::Down | LinkFault::NoCarrier => "no advert can leave or arrive",
            LinkFault::NoAddress => {
                "adverts need an address to come from, so the instance stays in FAULT"
            }
            LinkFault::OnlyTheVip => {
                "keepalived deletes a VIP when it starts and sends no advert \
                from one, so the instance stays in FAULT"
            }
            LinkFault::LeadsNowhere(_) => {
                "keepalived sends and hears adverts on its `interface` alone, whatever the routes say"
            }
            LinkFault::NoMulticast => {
                "keepalived disables an instance on it that has no unicast_peer"
            }
            LinkFault::WrongSubnet => "the VIP is announced on a segment where its clients are not",
        };
        let is_allowed = self.allows(fault);
        let mut broken = stranded(self.facts, name);
        broken.retain(|thing| match thing {
            Thing::Instance(_) => !is_allowed,
            Thing::Vip(vip) => !is_allowed || self.vips().any(|own| own == *vip),
            _ => true,
        });
        let stops_keepalived =
            fault == LinkFault::OnlyTheVip || fault == LinkFault::Absent && !waits;
        let allowance = "with `dont_track_primary` this node acts as master meanwhile";
        let (subject, severity) = (self.subject(), Severity::error_if(!is_allowed));
        Finding::new(INTERFACE_UNUSABLE, subject, severity, message)
            .at(Span::marked(line, name))
            .breaks([Thing::Interface(name.to_owned())])
            .breaks(broken)
            .breaks(stops_keepalived.then_some(Thing::Startup))
            .evidence(consequence)
            .evidence_from(is_allowed.then_some(allowance))
            .evidence(self.working_interfaces())
            .fix(self.fix(name, fault))
    }

    fn fix(&self, name: &str, fault: LinkFault) -> Fix {
        let is_own = self.instance.interface_name() == Some(name);
        let other = self.carrier().filter(|link| is_own && link.name != name);
        let words = match (fault, other, self.interfaces.named(name)) {
            (LinkFault::LeadsNowhere(way), _, Some(link)) => return self.rerouted(link, way),
            (LinkFault::Down | LinkFault::NoCarrier, None, Some(link)) => {
                return bring_up(self.facts, link).unwrap_or_default();
            }
            (LinkFault::PortOf(new), ..) | (_, Some(new), _) => {
                return self.renamed(name, &new.name);
            }
            (LinkFault::NoAddress, ..) => {
                format!("give {name} its address again, in the node's network settings")
            }
            (LinkFault::OnlyTheVip, ..) => format!(
                "give {name} an address of its own in the node's network settings, in place of the VIP"
            ),
            (LinkFault::NoMulticast, ..) => {
                "list the other nodes in a `unicast_peer` block, on every node".to_owned()
            }
            _ => format!("in place of {name}, name the interface that reaches the other nodes"),
        };
        words.into()
    }

    /// The peers go on sending to the address on the old interface, so keepalived must listen there.
    fn rerouted(&self, old: &Link, way: &Link) -> Fix {
        let instance = self.instance;
        let line = instance.interface.as_ref().map(|name| &name.line);
        let renaming = fixes::set_in_instance(instance, line, "interface", &way.name);
        let mut own = self.own_addresses(old).map(|subnet| subnet.ip);
        let own = own.find(|ip| instance.source.is_none() && ip.is_ipv6() == instance.is_ipv6);
        let add = |own| fixes::add_to_instance(instance, &format!("unicast_src_ip {own}"));
        // The addition comes first, while the line above it still has its old text.
        let fix = own.map(add).unwrap_or_default();
        fix.then(renaming).then(fixes::restart(self.facts))
    }

    /// Every line at once, since a reload with one of them left would end keepalived.
    fn renamed(&self, old: &str, new: &str) -> Fix {
        let (mut fix, mut done) = (Fix::new(), Vec::new());
        for (name, line) in self.facts.instances().iter().flat_map(names) {
            if name == old && !done.contains(&line) {
                done.push(line);
                fix = fix.then(match line.find(&format!("dev {old}")) {
                    Some(_) => fixes::set_value(line, "dev", new),
                    None => fixes::substitute(line, old, new),
                });
            }
        }
        fix.then(fixes::reload(self.facts))
    }

    pub(super) fn source_finding(&self) -> Option<Finding> {
        let source = self.foreign_source()?;
        let (line, wrong) = (&source.line, source.value.to_string());
        let link = link_of(self.interfaces, self.instance).or_else(|| self.carrier());
        let kind = |ip: IpAddr| (ip.is_ipv6(), is_link_local(ip));
        let mut own = link.into_iter().flat_map(|link| self.own_addresses(link));
        let fix = match own.find(|own| kind(own.ip) == kind(source.value)) {
            Some(own) => {
                // A config that was copied from a peer lists this node, and has the peer as its source.
                let (mut peers, right) = (self.instance.unicast_peers.iter(), own.ip.to_string());
                let listed = peers.find(|peer| peer.value == own.ip);
                let swap = listed.map(|peer| fixes::substitute(&peer.line, &right, &wrong));
                let edits = fixes::substitute(line, &wrong, &right).then(swap.unwrap_or_default());
                edits.then(fixes::reload(self.facts))
            }
            None => "write an address of this node there".into(),
        };
        let message = format!("{wrong} is not an address of this node");
        let finding = INTERFACE_UNUSABLE
            .error(self.subject(), message)
            .at(Span::marked(line, &wrong))
            .breaks(work_of(self.instance))
            .evidence("adverts cannot be sent from it, and those sent to it go elsewhere")
            .evidence(self.working_interfaces());
        Some(finding.fix(fix))
    }

    fn subject(&self) -> Subject {
        Subject::Instance(self.instance.name.clone())
    }

    fn working_interfaces(&self) -> String {
        let described = self.interfaces.working().filter_map(|link| {
            let subnet = self.own_addresses(link).find(|it| !is_link_local(it.ip))?;
            Some(format!("{} ({subnet})", link.name))
        });
        match described.take(LISTED).collect::<Vec<_>>().join(", ") {
            none if none.is_empty() => "no interface is up with an address".to_owned(),
            list => format!("these interfaces are up with an address: {list}"),
        }
    }
}
