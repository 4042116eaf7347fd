//! VIPs that are on the wrong subnet, or have the wrong mask.

use std::net::IpAddr;

use crate::explain::facts::Facts;
use crate::explain::findings::{
    Finding, FindingKind, Findings, Fix, Harm, Severity, Span, Subject, Thing,
};
use crate::explain::fixes;
use crate::explain::model::Scope;
use crate::explain::model::network::link_of_vip;
use crate::explain::rule::Rule;
use crate::explain::vrrp::rules::heard;
use crate::keepalived::config::Address;
use crate::network::interfaces::{Subnet, is_link_local};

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
    let Some(interfaces) = &facts.network.interfaces else {
        return;
    };
    let vips = facts.vips();
    for instance in heard::instances(facts) {
        for address in instance.addresses.iter().filter(|it| !is_link_local(it.ip)) {
            let Some(link) = link_of_vip(interfaces, instance, address.ip) else {
                continue;
            };
            let is_own = |ip: IpAddr| ip.is_ipv4() == address.ip.is_ipv4() && !vips.contains(&ip);
            let subnets = interfaces.subnets_of(link.index).filter(|it| is_own(it.ip));
            let place = PlacedVip {
                address,
                link: &link.name,
                subnets: subnets.collect(),
            };
            let found = place.off_subnet(facts).or_else(|| place.wrong_mask(facts));
            findings.extend(found.map(|it| it.follows([Thing::Interface(link.name.clone())])));
        }
    }
}

impl PlacedVip<'_> {
    /// A routed VIP may be anywhere, so it takes clients that look for it on the subnet.
    fn off_subnet(&self, facts: &Facts) -> Option<Finding> {
        let (Address { ip: vip, line, .. }, link) = (self.address, self.link);
        let endpoints = &facts.service.endpoint;
        let used = endpoints.client_address()?;
        let subnet = self.subnets.iter().find(|subnet| subnet.contains(used))?;
        // Clients that are served elsewhere show that this VIP is for something else.
        let is_served = endpoints.of_clients().next()?.answer.as_ref()?.works();
        if self.subnets.iter().any(|subnet| subnet.contains(*vip))
            || is_served && facts.scope() == Scope::Node
            || facts.vips().contains(&used)
            || facts.network.interfaces.as_ref()?.is_local(used)
        {
            return None;
        }
        let written = format!("{vip}/{}", self.address.prefix);
        let edit = match line.find(&written) {
            Some(span) => Fix::new().substitute(&span, &format!("{used}/{}", subnet.prefix)),
            None => fixes::substitute(line, &vip.to_string(), &used.to_string()),
        };
        let words = format!("if {used} should be the VIP, set it as the VIP on every node");
        let fix = Fix::new().say(words).then(edit).then(fixes::reload(facts));
        let message = format!("{vip} is on no subnet of {link}");
        let seen = format!("{link} has {subnet}, and this node's kubeconfig connects to {used}");
        let finding = VIP_MISPLACED
            .error(Subject::Vip(*vip), message)
            .at(Span::marked(line, &vip.to_string()))
            .breaks([Thing::Vip(*vip), Thing::ClientAddress])
            .breaks([Thing::Line(line.clone())]);
        Some(finding.evidence(seen).fix(fix))
    }

    /// With a mask of its own an IPv4 address brings a route of its own, whose source it is.
    fn wrong_mask(&self, facts: &Facts) -> Option<Finding> {
        let (ip, prefix, line) = (self.address.ip, self.address.prefix, &self.address.line);
        let vip = Subnet { ip, prefix };
        let mut subnets = self.subnets.iter();
        let is_twin = |own: &Subnet| own.prefix == prefix && own.contains(ip);
        let has_twin = self.subnets.iter().any(is_twin);
        if ip.is_ipv6() || vip.is_single_host() || has_twin || self.address.no_prefix_route {
            return None;
        }
        let own = subnets.find(|own| own.contains(ip) || vip.contains(own.ip))?;
        // The other nodes are near this address. A narrower mask around it takes their route.
        let takes_peers = vip.contains(own.ip) && (vip.prefix > own.prefix || own.is_single_host());
        let right = format!("{ip}/{}", if own.contains(ip) { own.prefix } else { 32 });
        let fix = Fix::new()
            .say("on every node, give it a mask that adds no route")
            .then(fixes::substitute(line, &vip.to_string(), &right))
            .then(fixes::reload(facts));
        let message = format!("/{prefix} makes the VIP its holder's source address");
        Some(
            Finding::new(VIP_MISPLACED, Subject::Vip(ip), Severity::error_if(takes_peers), message)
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
    use crate::network::interfaces::Interfaces;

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
            facts.node.network.interfaces = Some(Interfaces::of(&[("eth0", "192.0.2.11")]));
            let found = facts.judged_by(&RULE).pop();
            assert_eq!(found.map(|finding| finding.severity), expected, "{written}");
        }
    }
}
