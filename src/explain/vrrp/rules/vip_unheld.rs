//! VIPs that nobody holds.

use super::heard;
use crate::explain::facts::Facts;
use crate::explain::findings::{Finding, FindingKind, Findings, Fix, Harm, Thing};
use crate::explain::fixes;
use crate::explain::model::Scope;
use crate::explain::rule::Rule;
use crate::explain::vrrp::observe::wire::group::HeardGroup;
use crate::format::time::span;
use crate::keepalived::log::{Entry, Event};

pub(crate) const VIP_UNHELD: &FindingKind = &FindingKind {
    id: "vip-unheld",
    harm: Harm::Now,
    meaning: "This node does not hold the VIP, and for longer than an election takes no other \
        host advertised it or answered for it.",
    advice: "On every node keepalived is stopped, or the instance is in FAULT. Run `apicheck \
        explain` on each, and repair one of them.",
};

pub(crate) const RULE: Rule = Rule {
    kinds: &[VIP_UNHELD],
    judge,
};

fn judge(facts: &Facts, findings: &mut Findings) {
    // A candidate's VIPs may be new, and nobody holds those until it is loaded.
    if facts.scope() != Scope::Node {
        return;
    }
    let groups = facts.vrrp.wire.groups.iter();
    for group in groups.filter(|group| group.has_outlasted_an_election()) {
        findings.extend(unheld(facts, group));
    }
}

fn unheld(facts: &Facts, group: &HeardGroup) -> Option<Finding> {
    let mut vips = group.vips.iter();
    let vip = vips.find(|vip| !vip.is_here && vip.others.is_empty())?;
    let (instance, link) = (&group.instance, &group.link.name);
    let (name, listened) = (&instance.name, span(facts.vrrp.wire.listened.as_secs()));
    let message = format!("nobody holds {}", vip.ip);
    let mut finding =
        heard::fault(VIP_UNHELD, facts, instance, message).breaks(heard::vips(instance));
    let seen = format!("in {listened} on {link}, no other host advertised it");
    finding = match vip.asked {
        0 => finding.evidence(seen).inferred(),
        _ => finding.evidence(seen + " or answered for it"),
    };
    let restart = |words: &str| Fix::new().say(words).then(fixes::restart(facts));
    if group.sends() {
        let finding = match refusal(facts, group) {
            Some(entry) => finding
                .evidence(format!("this node is master, and the kernel refused the address:\n{}", entry.quoted()))
                .fix(restart("give keepalived CAP_NET_ADMIN in this network. For IPv6, set disable_ipv6 to 0. Then:")),
            None => finding
                .evidence("this node advertises as master, so something else took the address away")
                .fix(restart("stop the network manager from removing it, and have keepalived put it back")),
        };
        return Some(finding.follows(heard::interface(instance)));
    }
    finding = finding
        .follows([Thing::Daemon, Thing::Instance(name.clone())])
        .follows(heard::interface(instance));
    let Some(master) = group.masters.first() else {
        let words = "run `apicheck explain` on the other nodes too: none of them is master";
        return Some(finding.fix(words));
    };
    if facts.installation.version().logs_refusals_once() {
        let why = "this keepalived accepts adverts that list other addresses, so it stays a backup";
        finding = finding.evidence(why);
    }
    let finding = finding
        .evidence(heard::describe(master))
        .follows(heard::adverts(instance));
    Some(finding.fix(format!("run `apicheck explain` on {}", master.source())))
}

/// The kernel's refusal of an address, since this node last became master.
fn refusal<'a>(facts: &'a Facts, group: &HeardGroup) -> Option<&'a Entry> {
    let run = facts.log.run();
    let (_, elected) = run.state(&group.instance.name)?;
    let mut entries = run.entries.iter();
    let last = entries.rfind(|entry| entry.event == Event::AddressRefused)?;
    (last.time >= elected.time).then_some(last)
}
