//! What could not be seen of the VIP. No finding, but `sound` must not be said of it.

use std::io::ErrorKind;

use super::heard;
use crate::explain::facts::Facts;
use crate::explain::findings::Findings;
use crate::explain::model::Scope;
use crate::explain::rule::Rule;
use crate::explain::vrrp::observe::wire::group::HeardGroup;
use crate::format::time::span;

pub(crate) const RULE: Rule = Rule { kinds: &[], judge };

const ADVERTS: &str = "adverts, and who else holds the VIP";

fn judge(facts: &Facts, findings: &mut Findings) {
    let is_about_node = matches!(facts.scope(), Scope::Node | Scope::Candidate);
    if !is_about_node || heard::instances(facts).next().is_none() {
        return;
    }
    let mut doubt = None;
    if let Some(error) = &facts.network.error {
        let why = format!("cannot enter keepalived's network: {error}");
        findings.skip("interfaces and adverts", why);
        doubt = Some("keepalived's network could not be seen");
    } else if let Some(error) = &facts.vrrp.wire.error {
        let why = match error.kind() {
            ErrorKind::PermissionDenied => "listening needs CAP_NET_RAW; run this with sudo".into(),
            _ => format!("cannot listen: {error}"),
        };
        findings.skip(ADVERTS, why);
        doubt = Some("adverts could not be heard");
    } else if facts.settings.listen.is_some_and(|limit| limit.is_zero()) {
        findings.skip(ADVERTS, "--listen 0");
    }
    if facts.vrrp.wire.recording.is_partial {
        findings.skip("some adverts", "too many hosts send them");
    }
    for group in &facts.vrrp.wire.groups {
        gaps(facts, group, findings);
        if !has_one_holder(group) {
            doubt = Some("could not confirm that exactly one node holds the VIP");
        } else if group.is_mute() {
            doubt = Some("this node has the VIP and sent no advert");
        }
    }
    // A candidate is not running yet, so the VIP is no part of its verdict.
    if let (Some(doubt), Scope::Node) = (doubt, facts.scope()) {
        findings.doubt(doubt);
    }
}

fn has_one_holder(group: &HeardGroup) -> bool {
    let mut vips = group.vips.iter();
    vips.all(|vip| vip.others.len() + usize::from(vip.is_here) == 1)
}

fn gaps(facts: &Facts, group: &HeardGroup, findings: &mut Findings) {
    let has_election = facts.installation.daemon.is_some() || !group.masters.is_empty();
    if has_election && !group.is_healthy() && !group.has_outlasted_an_election() {
        let listened = span(facts.vrrp.wire.listened.as_secs());
        findings.skip(
            format!("the election of {}", group.instance.name),
            format!("it did not settle in {listened}; give a longer --listen"),
        );
    }
    let unasked = group.vips.iter().filter(|vip| vip.asked == 0);
    if unasked.clone().next().is_some() {
        findings.skip(
            format!("who answers for {}", heard::list(unasked.map(|vip| vip.ip))),
            "there was no time to ask, or the interface has no ARP",
        );
    }
}
