//! Other groups on the segment that use the router id of an instance.

use super::{heard, logged};
use crate::explain::facts::Facts;
use crate::explain::findings::{Finding, FindingKind, Findings, Fix, Harm, Severity, Span};
use crate::explain::fixes;
use crate::explain::rule::Rule;
use crate::explain::vrrp::observe::wire::group::{HeardGroup, Master};
use crate::keepalived::agreement::Term;
use crate::keepalived::log::Entry;

pub(crate) const VRID_COLLISION: &FindingKind = &FindingKind {
    id: "vrid-collision",
    harm: Harm::Now,
    meaning: "A host on this segment advertises other addresses with this instance's \
        `virtual_router_id`. Before keepalived 2.3.3 that delays the master's adverts, so a backup \
        may take the VIP too. Later releases obey such adverts, so the VIP may have no holder.",
    advice: "Give this instance a router id that is free on the segment, on every node at once. \
        If the host is a node of this cluster, correct its `virtual_ipaddress` instead.",
};

pub(crate) const RULE: Rule = Rule {
    kinds: &[VRID_COLLISION],
    judge,
};

fn judge(facts: &Facts, findings: &mut Findings) {
    for group in heard::lasting(facts) {
        findings.extend(collision(facts, group));
    }
}

fn collision(facts: &Facts, group: &HeardGroup) -> Option<Finding> {
    let instance = &group.instance;
    let id = instance.router_id.as_ref()?;
    let is_taken = |id: u8| {
        let mut streams = facts.vrrp.wire.recording.streams();
        streams.any(|stream| stream.packet.advert.router_id == id)
            || heard::instances(facts).any(|instance| instance.vrid() == Some(id))
    };
    let mut ids = (id.value..=u8::MAX).chain(1..id.value);
    let free = ids.find(|id| !is_taken(*id))?;

    let change_id = format!("move every node of this cluster to a free router id, such as {free}");
    let both_readings = Fix::new()
        .say(format!("if that host belongs to another group, {change_id}"))
        .or("if it is a node of this cluster, a VIP is mistyped on one of the two: correct that virtual_ipaddress");

    let message = format!("another host uses router id {} for other VIPs", id.value);
    let mut finding = heard::fault(VRID_COLLISION, facts, instance, message)
        .at(Span::marked(&id.line, &id.value.to_string()));
    let mut masters = group.masters.iter();
    let Some(stranger) = masters.find(|master| !heard::is_peer(facts, instance, master)) else {
        let entry = silenced(facts, group)?;
        finding.severity = Severity::Note;
        let finding = finding
            .inferred()
            .harm(Harm::Later)
            .evidence(logged::quote(entry))
            .evidence("unless that has been repaired, the sender is still there, and this node's adverts keep it silent");
        return Some(finding.fix(both_readings));
    };
    finding = finding
        .breaks(heard::vips(instance).chain(heard::adverts(instance)))
        .evidence(heard::describe(stranger));
    if may_be_a_mistyped_peer(facts, group, stranger) {
        return Some(finding.fix(both_readings));
    }
    let edit = fixes::set_value(&id.line, "virtual_router_id", &free.to_string());
    let fix = Fix::new().say(format!("{change_id}, all at once"));
    Some(finding.fix(fix.then(edit).then(fixes::reload(facts))))
}

/// The log's line about a master with other addresses, of which the wire shows nothing.
fn silenced<'a>(facts: &'a Facts, group: &HeardGroup) -> Option<&'a Entry> {
    let (term, entry) = logged::refusal_in_this_state(facts, &group.instance)?;
    let can_silence = !facts.installation.version().logs_refusals_once() && group.sends();
    let is_stranger = group.is_healthy() && heard::mistyped_vip(facts, &group.instance).is_none();
    (term == Term::Addresses && can_silence && is_stranger).then_some(entry)
}

/// Whether all but its addresses agree, and they are nearly this node's or are what clients use.
fn may_be_a_mistyped_peer(facts: &Facts, group: &HeardGroup, master: &Master) -> bool {
    let theirs = &master.stream.packet.advert.addresses;
    let used = facts.service.endpoint.client_address();
    let own = group.instance.advertised();
    let is_near = |ip| own.clone().any(|vip| heard::is_typo(vip.ip, ip));
    facts.config.peers.is_empty()
        && master.differences == [Term::Addresses]
        && (theirs.iter()).all(|ip| Some(*ip) == used || is_near(*ip))
}
