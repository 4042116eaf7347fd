//! VIPs that nobody holds.

use super::heard;
use crate::explain::facts::Facts;
use crate::explain::findings::{Finding, Findings, Fix, Harm, Kind, Severity};
use crate::explain::model::Scope;
use crate::explain::rule::Rule;
use crate::explain::vrrp::observe::wire::picture::Picture;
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
    let pictures = facts.vrrp.wire.pictures.iter();
    for picture in pictures.filter(|picture| picture.has_outlasted_an_election()) {
        findings.extend(unheld(facts, picture));
    }
}

fn unheld(facts: &Facts, picture: &Picture) -> Option<Finding> {
    let vip = picture
        .vips
        .iter()
        .find(|vip| !vip.is_here && vip.others.is_empty())?;
    let (link, listened) = (&picture.link.name, span(facts.vrrp.wire.listened.as_secs()));
    let message = format!("nobody holds {}", vip.ip);
    let mut finding = Finding::new(
        VIP_UNHELD,
        heard::subject(&picture.instance),
        Severity::Error,
        message,
    )
    .breaks(heard::vips(&picture.instance));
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
    Some(if let Some(entry) = refusal(facts, picture) {
        finding
            .evidence(format!(
                "this node is master, and the kernel refused the address:\n{}",
                entry.quoted()
            ))
            .fix(Fix::new()
                .say("see that keepalived has NET_ADMIN in this network and, for IPv6, that disable_ipv6 is 0, then:")
                .then(heard::restart(facts)))
    } else if picture.sends() {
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
fn refusal<'a>(facts: &'a Facts, picture: &Picture) -> Option<&'a Entry> {
    let run = facts.log.run();
    let (_, elected) = run.state(&picture.instance.name)?;
    let mut entries = run.entries.iter();
    let last = entries.rfind(|entry| entry.event == Event::AddressRefused)?;
    (picture.sends() && last.time >= elected.time).then_some(last)
}
