//! VIPs that are on the wrong subnet, or have the wrong mask.

use crate::explain::facts::Facts;
use crate::explain::findings::{
    Finding, FindingKind, Findings, Fix, Harm, Severity, Span, Subject, Thing,
};
use crate::explain::fixes;
use crate::explain::model::Scope;
use crate::explain::model::network::link_of_vip;
use crate::explain::rule::Rule;
use crate::keepalived::config::Address;
use crate::network::interfaces::{Interfaces, Subnet, is_link_local};

pub(crate) const VIP_MISPLACED: &FindingKind = &FindingKind {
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
struct PlacedVip<'a> {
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
    let vips = facts.vips();
    for instance in facts
        .examined_config()
        .iter()
        .flat_map(|config| &config.instances)
    {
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
            subnets
                .retain(|own| own.ip.is_ipv4() == address.ip.is_ipv4() && !vips.contains(&own.ip));
            let place = PlacedVip {
                address,
                link: &link.name,
                subnets,
            };
            let found = place
                .off_subnet(facts, interfaces)
                .or_else(|| place.wrong_mask(facts));
            findings.extend(found.map(|it| it.follows([Thing::Interface(link.name.clone())])));
        }
    }
}

impl PlacedVip<'_> {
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
        if facts.vips().contains(&used) || interfaces.is_local(used) {
            return None;
        }
        let written = format!("{vip}/{}", self.address.prefix);
        let edit = match line.find(&written) {
            Some(span) => Fix::new().substitute(&span, &format!("{used}/{}", subnet.prefix)),
            None => fixes::substitute(line, &vip.to_string(), &used.to_string()),
        };
        let fix = Fix::new().say(format!(
            "if {used} should be the VIP, set it as the VIP on every node"
        ));
        let fix = fix.then(edit).then(fixes::reload(facts));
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
        if ip.is_ipv6() || vip.is_single_host() || has_twin || self.address.no_prefix_route {
            return None;
        }
        let own = self
            .subnets
            .iter()
            .find(|own| own.contains(vip.ip) || vip.contains(own.ip))?;
        // The other nodes are near this address. A narrower mask around it takes their route.
        let takes_peers = vip.contains(own.ip) && (vip.prefix > own.prefix || own.is_single_host());
        let right = Subnet {
            prefix: if own.contains(vip.ip) { own.prefix } else { 32 },
            ..vip
        };
        let fix = Fix::new()
            .say("on every node, give it a mask that adds no route")
            .then(fixes::substitute(
                line,
                &vip.to_string(),
                &right.to_string(),
            ))
            .then(fixes::reload(facts));
        let message = format!("/{prefix} makes the VIP its holder's source address");
        Some(
            Finding::new(VIP_MISPLACED, Subject::Vip(*ip), Severity::error_if(takes_peers), message)
                .at(Span::marked(line, &format!("/{prefix}")))
                .evidence(format!("{} has {own}, so {vip} gets a route of its own", self.link))
                .evidence("connections that use this route come from the VIP: they break when it moves, and etcd's peers refuse them")
                .fix(fix),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::network::interfaces::{self, Link};

    #[test]
    fn a_mask_is_wrong_only_if_it_brings_a_route() {
        for (written, expected) in [
            ("192.0.2.100/25", Some(Severity::Error)),
            ("192.0.2.100/25 # noprefixroute", Some(Severity::Error)),
            ("192.0.2.100/16", Some(Severity::Warning)),
            ("192.0.2.100/25 noprefixroute", None),
            ("192.0.2.100/24", None),
            ("192.0.2.100", None),
        ] {
            let config = format!(
                "vrrp_instance api {{\ninterface eth0\nvirtual_ipaddress {{\n{written}\n}}\n}}\n"
            );
            let mut facts = Facts::with_config(&config);
            let subnet = Subnet {
                ip: [192, 0, 2, 11].into(),
                prefix: 24,
            };
            facts.node.network.interfaces = Some(Interfaces {
                links: vec![Link::ethernet(2, "eth0")],
                addresses: vec![interfaces::Address {
                    link: 2,
                    subnet,
                    is_tentative: false,
                }],
                ..Interfaces::default()
            });
            let found = facts.judged_by(&RULE).pop();
            assert_eq!(found.map(|finding| finding.severity), expected, "{written}");
        }
    }
}
