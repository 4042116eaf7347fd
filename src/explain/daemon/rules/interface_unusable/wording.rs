//! The finding and the fix for each fault of an interface.

use super::{INTERFACE_UNUSABLE, LinkFault, Placement, names, stranded};
use crate::explain::daemon::rules::instance_fault::bring_up;
use crate::explain::findings::{Finding, Fix, Severity, Span, Subject, Thing};
use crate::explain::fixes;
use crate::keepalived::config::{Line, Setting};
use crate::network::interfaces::{Link, LinkState, is_link_local};

/// The most interfaces that are listed.
const LISTED: usize = 6;

impl Placement<'_> {
    pub(super) fn new_finding(&self, severity: Severity, message: String) -> Finding {
        let subject = Subject::Instance(self.instance.name.clone());
        Finding::new(INTERFACE_UNUSABLE, subject, severity, message)
    }

    pub(super) fn finding(&self, name: &Setting<String>, fault: LinkFault) -> Finding {
        let Setting { value: name, line } = name;
        let waits = (self.facts.config()).is_some_and(|config| config.dynamic_interfaces.is_some());
        let family = if self.instance.is_ipv6 {
            "IPv6"
        } else {
            "IPv4"
        };
        let (message, consequence) = match fault {
            LinkFault::Absent => (
                format!("this node has no interface {name}"),
                match waits {
                    true => "the instance stays in FAULT until it appears",
                    false => "keepalived exits when it starts or reloads with this config",
                },
            ),
            LinkFault::PortOf(master) => (
                format!("{name} is a port of {}", master.name),
                "packets that arrive on a port never reach a program that listens on it",
            ),
            LinkFault::Down => (format!("{name} is down"), "no advert can leave or arrive"),
            LinkFault::NoCarrier => (
                format!("{name} has no carrier"),
                "no advert can leave or arrive",
            ),
            LinkFault::NoAddress => (
                format!("{name} has no {family} address"),
                "adverts need an address to come from, so the instance stays in FAULT",
            ),
            LinkFault::OnlyTheVip => (
                format!("{name} has no address but the VIP"),
                "keepalived deletes a VIP when it starts and sends no advert \
                    from one, so the instance stays in FAULT",
            ),
            LinkFault::LeadsNowhere(way) => (
                format!("the peers are behind {}, not {name}", way.name),
                "keepalived sends and hears adverts on its `interface` alone, \
                    whatever the routes say",
            ),
            LinkFault::NoMulticast => (
                format!("{name} cannot multicast"),
                "keepalived disables an instance on it that has no unicast_peer",
            ),
            LinkFault::WrongSubnet => (
                format!("{name} is not on the VIP's subnet"),
                "the VIP is announced on a segment where its clients are not",
            ),
        };
        // The config allows for this. It becomes an error if something that follows from it is one.
        let is_allowed = self.instance.dont_track_primary.is_some()
            && matches!(fault, LinkFault::Down | LinkFault::NoCarrier);
        let mut broken = stranded(self.facts, name);
        broken.retain(|thing| match thing {
            Thing::Instance(_) => !is_allowed,
            Thing::Vip(vip) => !is_allowed || self.vips().any(|own| own == *vip),
            _ => true,
        });
        let stops_keepalived =
            fault == LinkFault::OnlyTheVip || fault == LinkFault::Absent && !waits;
        let mut finding = self
            .new_finding(Severity::error_if(!is_allowed), message)
            .at(Span::marked(line, name))
            .breaks([Thing::Interface(name.clone())])
            .breaks(broken)
            .breaks(stops_keepalived.then_some(Thing::Startup))
            .evidence(consequence);
        if is_allowed {
            finding =
                finding.evidence("with `dont_track_primary` this node acts as master meanwhile");
        }
        finding
            .evidence(self.working_interfaces())
            .fix(self.fix(name, fault))
    }

    fn fix(&self, name: &str, fault: LinkFault) -> Fix {
        let is_own = self.instance.interface_name() == Some(name);
        let link = self.interfaces.named(name);
        let other = self.carrier().filter(|link| is_own && link.name != name);
        match (fault, other) {
            (LinkFault::LeadsNowhere(way), _) => self.rerouted(name, way),
            (LinkFault::Down | LinkFault::NoCarrier, None) => link
                .and_then(|link| bring_up(self.facts, link))
                .unwrap_or_default(),
            (LinkFault::PortOf(other), _) | (_, Some(other)) => self
                .renamed(name, &other.name)
                .then(fixes::reload(self.facts)),
            (LinkFault::NoAddress, _) => {
                format!("give {name} its address again, in the node's network settings").into()
            }
            (LinkFault::OnlyTheVip, _) => format!(
                "give {name} an address of its own in the node's network \
                    settings, in place of the VIP"
            )
            .into(),
            (LinkFault::NoMulticast, _) => {
                "list the other nodes in a `unicast_peer` block, on every node".into()
            }
            _ => format!("in place of {name}, name the interface that reaches the other nodes")
                .into(),
        }
    }

    /// The peers go on sending to the address on the old interface, so keepalived must listen there.
    fn rerouted(&self, old: &str, way: &Link) -> Fix {
        let instance = self.instance;
        let line = instance.interface.as_ref().map(|name| &name.line);
        let renaming = fixes::set_in_instance(instance, line, "interface", &way.name);
        // The addition comes first, while the line above it still has its old text.
        let mut fix = Fix::new();
        let link = self.interfaces.named(old).into_iter();
        let mut own = link.flat_map(|link| self.own_addresses(link));
        if instance.source.is_none()
            && let Some(own) = own.find(|own| own.ip.is_ipv6() == instance.is_ipv6)
        {
            fix = fix.then(fixes::add_to_instance(
                instance,
                &format!("unicast_src_ip {}", own.ip),
            ));
        }
        fix.then(renaming).then(fixes::restart(self.facts))
    }

    /// Every line at once, since a reload with one of them left would end keepalived.
    fn renamed(&self, old: &str, new: &str) -> Fix {
        let mut lines: Vec<Line> = Vec::new();
        for name in self.facts.instances().iter().flat_map(names) {
            if name.value == old && !lines.contains(&name.line) {
                lines.push(name.line);
            }
        }
        let edits = lines
            .iter()
            .map(|line| match line.find(&format!("dev {old}")) {
                Some(_) => fixes::set_value(line, "dev", new),
                None => fixes::substitute(line, old, new),
            });
        edits.fold(Fix::new(), Fix::then)
    }

    pub(super) fn working_interfaces(&self) -> String {
        let links = self.interfaces.links.iter();
        let working = links.filter(|link| link.state == LinkState::Up && !link.is_loopback);
        let described = working.filter_map(|link| {
            let subnet = self
                .own_addresses(link)
                .find(|subnet| !is_link_local(subnet.ip))?;
            Some(format!("{} ({subnet})", link.name))
        });
        match described.take(LISTED).collect::<Vec<_>>().join(", ") {
            none if none.is_empty() => "no interface is up with an address".to_owned(),
            list => format!("these interfaces are up with an address: {list}"),
        }
    }
}
