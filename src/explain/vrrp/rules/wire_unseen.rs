//! What could not be seen of the VIP. No finding, but `sound` must not be said of it.

use std::io::ErrorKind;

use super::heard;
use crate::explain::facts::Facts;
use crate::explain::findings::Findings;
use crate::explain::model::Scope;
use crate::explain::rule::Rule;
use crate::explain::vrrp::observe::wire::NotListening;
use crate::explain::vrrp::observe::wire::group::HeardGroup;
use crate::format::time::{span, timestamp};
use crate::keepalived::log::Cause;

pub(crate) const RULE: Rule = Rule { kinds: &[], judge };

const ADVERTS: &str = "adverts, and who else holds the VIP";
/// A master that is back within this many seconds has hardly rebooted.
const BRIEFLY: u64 = 60;
/// For how many seconds some routers keep an ARP entry.
const ARP_LIFE: u64 = 4 * 60 * 60;

fn judge(facts: &Facts, findings: &mut Findings) {
    if !matches!(facts.scope(), Scope::Node | Scope::Candidate)
        || heard::instances(facts).next().is_none()
    {
        return;
    }
    let mut doubt = None;
    if let Some(error) = &facts.network.error {
        findings.skip(
            "interfaces and adverts",
            format!("cannot enter keepalived's network: {error}"),
        );
        doubt = Some("keepalived's network could not be seen");
    }
    match &facts.vrrp.wire.not_listening {
        Some(NotListening::NotAsked) => findings.skip(ADVERTS, "--listen 0"),
        Some(NotListening::Failed(error)) => {
            let why = match error.kind() {
                ErrorKind::PermissionDenied => {
                    "listening needs CAP_NET_RAW; run this with sudo".to_owned()
                }
                _ => format!("cannot listen: {error}"),
            };
            findings.skip(ADVERTS, why);
            doubt = Some("adverts could not be heard");
        }
        None => {}
    }
    if facts.vrrp.wire.recording.is_partial {
        findings.skip("some adverts", "too many hosts send them");
    }
    for group in &facts.vrrp.wire.groups {
        gaps(facts, group, findings);
        if !has_one_holder(group) {
            doubt = Some("one holder of the VIP was not seen");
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
    let is_running = facts.installation.daemon.is_some();
    if !group.is_healthy()
        && !group.has_outlasted_an_election()
        && (is_running || !group.masters.is_empty())
    {
        let listened = span(facts.vrrp.wire.listened.as_secs());
        findings.skip(
            format!("the election of {}", group.instance.name),
            format!("it did not settle in {listened}; give a longer --listen"),
        );
    }
    if group.sends() && group.holds() {
        findings.skip(
            "whether other hosts reach the VIP",
            "that cannot be seen from its holder; run this on a backup too",
        );
    }
    if let Some(until) = stood_in_until(facts, group) {
        findings.skip(
            "whether clients still send the VIP's packets here",
            format!(
                "this node held it until {}, and a master that never stepped down does not \
                 announce itself again unless it has `garp_master_refresh 60`",
                timestamp(until)
            ),
        );
    }
    let unasked = group
        .vips
        .iter()
        .filter(|vip| vip.asked == 0)
        .map(|vip| vip.ip);
    if unasked.clone().next().is_some() {
        findings.skip(
            format!("who answers for {}", heard::list(unasked)),
            "there was no time to ask, or the interface has no ARP",
        );
    }
}

/// When this node last gave the VIP back to a master that it had only missed for a moment.
fn stood_in_until(facts: &Facts, group: &HeardGroup) -> Option<u64> {
    let moves = facts.log.moves.iter().rev();
    let mut moves = moves.filter(|moved| moved.instance == group.instance.name);
    let (loss, gain) = (moves.next()?, moves.next()?);
    let stood_in = matches!(loss.cause, Cause::Outranked { .. })
        && gain.cause == Cause::Unlogged
        && loss.time <= gain.time + BRIEFLY;
    (stood_in && loss.time + ARP_LIFE >= facts.log.now).then_some(loss.time)
}
