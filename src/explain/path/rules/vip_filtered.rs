//! VIPs that a master holds and that packets do not reach: keepalived drops them, or the network.

use super::vip_unreachable::VIP_UNREACHABLE;
use crate::explain::facts::Facts;
use crate::explain::findings::{Finding, Findings, Fix, Severity, Thing};
use crate::explain::fixes;
use crate::explain::rule::Rule;
use crate::explain::vrrp::observe::wire::group::HeardGroup;
use crate::explain::vrrp::rules::heard;
use crate::keepalived::config::Instance;

pub(crate) const RULE: Rule = Rule { kinds: &[], judge };

/// The questions that must go unanswered.
const ATTEMPTS: usize = 3;

fn judge(facts: &Facts, findings: &mut Findings) {
    let mut reported = Vec::new();
    for instance in heard::instances(facts) {
        if !reported.contains(&&instance.drops_traffic) {
            findings.extend(by_keepalived(facts, instance));
            reported.push(&instance.drops_traffic);
        }
    }
    for group in heard::lasting(facts) {
        findings.extend(by_the_network(facts, group));
    }
}

fn by_keepalived(facts: &Facts, instance: &Instance) -> Option<Finding> {
    let line = instance.drops_traffic.as_ref()?;
    let vip = instance.addresses.first()?.ip;
    let mut keywords = ["vrrp_strict", "strict_mode", "no_accept"].into_iter();
    let keyword = keywords
        .find(|word| line.text.contains(word))
        .unwrap_or("vrrp_strict");
    let message = format!("{keyword} drops all traffic to the VIP");
    let words = if instance.strict.as_ref() == Some(line) {
        "remove it on every node at once, since it also changes what adverts carry; a reload leaves the rule"
    } else {
        "remove it on every node; a reload leaves the rule"
    };
    let fix = Fix::new()
        .say(words)
        .then(fixes::remove(line, keyword))
        .then(heard::restart(facts));
    Some(
        Finding::new(VIP_UNREACHABLE, heard::subject(instance), Severity::Error, message)
            .at(line)
            .breaks(instance.addresses.iter().map(|address| Thing::Vip(address.ip)))
            .evidence(format!(
                "the master adds a firewall rule against packets for {vip}, as suits a router that only forwards"
            ))
            .fix(fix),
    )
}

fn by_the_network(facts: &Facts, group: &HeardGroup) -> Option<Finding> {
    let [master] = group.masters.as_slice() else {
        return None;
    };
    let vip = group.vips.iter().find(|vip| {
        let is_silent = matches!(vip.others.as_slice(), [holder] if !holder.answers);
        is_silent && !vip.is_here && vip.is_on_segment && vip.asked >= ATTEMPTS
    })?;
    if !master.answers || !master.stream.packet.advert.addresses.contains(&vip.ip) {
        return None;
    }
    let (source, ip) = (master.source(), vip.ip);
    let protocol = if ip.is_ipv4() {
        "ARP"
    } else {
        "neighbour discovery"
    };
    let message = "adverts for the VIP arrive, and answers do not";
    Some(
        Finding::new(
            VIP_UNREACHABLE,
            heard::subject(&group.instance),
            facts.node_severity(),
            message,
        )
        .breaks([Thing::Vip(ip)])
        .evidence(heard::describe(master))
        .evidence(format!(
            "it answers {protocol} for its own address, and nothing answers for {ip}"
        ))
        .evidence("clouds and hypervisors drop packets from an address that a port was not given")
        .evidence(format!(
            "or {source} lacks the address, which `apicheck explain` there shows"
        ))
        .fix(format!(
            "allow {ip} on every node's port: an allowed address pair on OpenStack, forged \
                 transmits on VMware, no IP filter on Proxmox. AWS, Azure and GCP move an address \
                 only through their API, so use their load balancer"
        )),
    )
}
