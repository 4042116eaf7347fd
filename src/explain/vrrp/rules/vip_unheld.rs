//! VIPs that nobody holds.

use super::heard;
use crate::explain::facts::Facts;
use crate::explain::findings::{Finding, Findings, Fix, Harm, Kind, Severity};
use crate::explain::model::Scope;
use crate::explain::rule::Rule;
use crate::explain::vrrp::observe::wire::group::HeardGroup;
use crate::format::time::span;
use crate::keepalived::log::{Entry, Event};

pub(crate) const VIP_UNHELD: &Kind = &Kind {
    id: "vip-unheld",
    harm: Harm::Now,
    meaning: "This node does not hold the VIP, and for longer than an election takes no other \
        host advertised it or answered for it.",
    advice: "On every node keepalived is stopped, or the instance is in FAULT. Run `apicheck \
        explain` on each, and fix one of them.",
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
    let vip = group
        .vips
        .iter()
        .find(|vip| !vip.is_here && vip.others.is_empty())?;
    let (link, listened) = (&group.link.name, span(facts.vrrp.wire.listened.as_secs()));
    let message = format!("nobody holds {}", vip.ip);
    let mut finding = Finding::new(
        VIP_UNHELD,
        heard::subject(&group.instance),
        Severity::Error,
        message,
    )
    .breaks(heard::vips(&group.instance));
    finding = if vip.asked > 0 {
        finding.evidence(format!(
            "in {listened} on {link}, no other host advertised it or answered for it"
        ))
    } else {
        finding
            .evidence(format!(
                "in {listened} on {link}, no other host advertised it"
            ))
            .inferred()
    };
    Some(if let Some(entry) = refusal(facts, group) {
        finding
            .evidence(format!(
                "this node is master, and the kernel refused the address:\n{}",
                entry.quoted()
            ))
            .fix(Fix::new()
                .say("see that keepalived has NET_ADMIN in this network and, for IPv6, that disable_ipv6 is 0, then:")
                .then(heard::restart(facts)))
    } else if group.sends() {
        finding
            .evidence("this node advertises as master, so something else took the address away")
            .fix(Fix::new()
                .say("keep the network manager from removing it, and have keepalived put it back")
                .then(heard::restart(facts)))
    } else {
        finding.fix("run `apicheck explain` on the other nodes too: none of them is master")
    })
}

/// The kernel's refusal of an address, since this node last became master.
fn refusal<'a>(facts: &'a Facts, group: &HeardGroup) -> Option<&'a Entry> {
    let run = facts.log.run();
    let (_, elected) = run.state(&group.instance.name)?;
    let mut entries = run.entries.iter();
    let last = entries.rfind(|entry| entry.event == Event::AddressRefused)?;
    (group.sends() && last.time >= elected.time).then_some(last)
}
