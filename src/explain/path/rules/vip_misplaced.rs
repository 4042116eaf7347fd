//! VIPs that are on the wrong subnet, or have the wrong mask.

use crate::explain::facts::Facts;
use crate::explain::findings::{
    Finding, Findings, Fix, Harm, Kind, Severity, Span, Subject, Thing,
};
use crate::explain::fixes;
use crate::explain::model::Scope;
use crate::explain::model::network::link_of_vip;
use crate::explain::rule::Rule;
use crate::explain::vrrp::rules::heard;
use crate::keepalived::config::Address;
use crate::network::interfaces::{Interfaces, Subnet, is_link_local};

pub(crate) const VIP_MISPLACED: &Kind = &Kind {
    id: "vip-misplaced",
    harm: Harm::Now,
    meaning: "The VIP is on none of its interface's subnets and clients use another address; or \
        its mask differs from the node's own, which makes the VIP the source of the holder's \
        connections. Those break when it moves, and etcd's peers refuse them.",
    advice: "Give `virtual_ipaddress` the address in the kubeconfigs, with the mask of the node's \
        own address or with none.",
};

pub(crate) const RULE: Rule = Rule {
    kinds: &[VIP_MISPLACED],
    judge,
};

/// A VIP beside the addresses that its interface has anyway.
struct Neighbourhood<'a> {
    address: &'a Address,
    link: &'a str,
    subnets: Vec<Subnet>,
}

fn judge(facts: &Facts, findings: &mut Findings) {
    let (Scope::Node | Scope::Candidate, Some(interfaces)) =
        (facts.scope(), &facts.network.interfaces)
    else {
        return;
    };
    for instance in heard::instances(facts) {
        for address in instance
            .addresses
            .iter()
            .filter(|address| !is_link_local(address.ip))
        {
            let Some(link) = link_of_vip(interfaces, instance, address.ip) else {
                continue;
            };
            let mut subnets: Vec<Subnet> = interfaces
                .addresses_of(link.index)
                .map(|own| own.subnet)
                .collect();
            subnets.retain(|own| {
                own.ip.is_ipv4() == address.ip.is_ipv4() && !heard::is_any_vip(facts, own.ip)
            });
            let place = Neighbourhood {
                address,
                link: &link.name,
                subnets,
            };
            findings.extend(
                place
                    .off_subnet(facts, interfaces)
                    .or_else(|| place.wrong_mask(facts)),
            );
        }
    }
}

impl Neighbourhood<'_> {
    /// A routed VIP may be anywhere, so it takes clients that look for it on the subnet.
    fn off_subnet(&self, facts: &Facts, interfaces: &Interfaces) -> Option<Finding> {
        let Address { ip: vip, line, .. } = self.address;
        if self.subnets.iter().any(|subnet| subnet.contains(*vip)) {
            return None;
        }
        let used = facts.service.endpoint.client_address()?;
        // Clients that are served elsewhere show that this VIP is for something else.
        let answer = facts
            .service
            .endpoint
            .of_clients()
            .next()?
            .answer
            .as_ref()?;
        if answer.works() && facts.scope() == Scope::Node {
            return None;
        }
        let subnet = self.subnets.iter().find(|subnet| subnet.contains(used))?;
        if heard::is_any_vip(facts, used) || interfaces.is_local(used) {
            return None;
        }
        let written = format!("{vip}/{}", self.address.prefix);
        let text = heard::with_word(line, &written, &format!("{used}/{}", subnet.prefix))
            .or_else(|| heard::with_word(line, &vip.to_string(), &used.to_string()));
        let words = Fix::new().say(format!(
            "if {used} is meant to be the VIP, name it on every node"
        ));
        let fix = match text {
            Some(text) => words.replace(line, &text).then(fixes::reload(facts)),
            None => words,
        };
        let message = format!("{vip} is on no subnet of {}", self.link);
        Some(
            Finding::new(VIP_MISPLACED, Subject::Vip(*vip), Severity::Error, message)
                .at(Span::marked(line, &vip.to_string()))
                .breaks([
                    Thing::Vip(*vip),
                    Thing::ClientAddress,
                    Thing::Line(line.clone()),
                ])
                .evidence(format!(
                    "{} has {subnet}, and this node's kubeconfig connects to {used}",
                    self.link
                ))
                .fix(fix),
        )
    }

    /// With a mask of its own an IPv4 address brings a route of its own, whose source it is.
    fn wrong_mask(&self, facts: &Facts) -> Option<Finding> {
        let Address {
            ip, prefix, line, ..
        } = self.address;
        let vip = Subnet {
            ip: *ip,
            prefix: *prefix,
        };
        let has_twin = self
            .subnets
            .iter()
            .any(|own| own.prefix == vip.prefix && own.contains(vip.ip));
        if ip.is_ipv6() || vip.is_single_host() || has_twin || line.text.contains("noprefixroute") {
            return None;
        }
        let own = self
            .subnets
            .iter()
            .find(|own| own.contains(vip.ip) || vip.contains(own.ip))?;
        // The other nodes are near our own address. A narrower mask around it takes their route.
        let takes_peers = vip.contains(own.ip) && (vip.prefix > own.prefix || own.is_single_host());
        let right = Subnet {
            prefix: if own.contains(vip.ip) { own.prefix } else { 32 },
            ..vip
        };
        let words = Fix::new().say("on every node, give it a mask that adds no route");
        let fix = match heard::with_word(line, &vip.to_string(), &right.to_string()) {
            Some(text) => words.replace(line, &text).then(fixes::reload(facts)),
            None => words,
        };
        let message = format!("/{prefix} makes the VIP its holder's source address");
        Some(
            Finding::new(VIP_MISPLACED, Subject::Vip(*ip), Severity::error_if(takes_peers), message)
                .at(Span::marked(line, &format!("/{prefix}")))
                .evidence(format!("{} has {own}, so {vip} gets a route of its own", self.link))
                .evidence("connections that take it come from the VIP: they break when it moves, and etcd's peers refuse them")
                .fix(fix),
        )
    }
}
