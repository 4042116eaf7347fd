//! The opening lines, which say who holds each VIP, and the rows for what the wire showed.

use std::net::IpAddr;

use super::{Checklist, Mark};
use crate::explain::facts::Facts;
use crate::explain::findings::{Severity, Subject};
use crate::explain::vrrp::observe::wire::group::{HeardGroup, Vip};
use crate::explain::vrrp::observe::wire::holders::Holder;
use crate::keepalived::config::Instance;

pub(super) fn opening(facts: &Facts) -> Vec<String> {
    let instances = facts
        .config()
        .into_iter()
        .flat_map(|config| &config.instances);
    instances
        .flat_map(|instance| lines(facts, instance))
        .collect()
}

pub(super) fn rows(facts: &Facts, checklist: &mut Checklist) {
    for group in &facts.vrrp.wire.groups {
        let name = &group.instance.name;
        let vips = group.vips.iter().map(|vip| Subject::Vip(vip.ip));
        let subjects = vips.chain([Subject::Instance(name.clone())]);
        let gravity = |subject: &Subject| checklist.worst(subject).unwrap_or(Severity::Note);
        let Some(subject) = subjects.min_by_key(gravity) else {
            continue;
        };
        let seen = if group.is_healthy() {
            Mark::Sound
        } else {
            Mark::Neutral
        };
        let detail = format!("{name} on {}: {}", group.link.name, adverts(group));
        checklist.summary(&subject, seen, "adverts", detail);
    }
}

fn adverts(group: &HeardGroup) -> String {
    let ours = group
        .own_priority()
        .map(|priority| format!("this node (priority {priority})"));
    let theirs = group.masters.iter().take(4);
    let theirs =
        theirs.map(|master| format!("{} (priority {})", master.source(), master.priority()));
    let senders: Vec<String> = ours.into_iter().chain(theirs).collect();
    match senders.as_slice() {
        [] if group.holds() && group.has_no_listener() => {
            "none sent: no unicast peer is up".to_owned()
        }
        [] => "none heard".to_owned(),
        [only] => format!("only from {only}"),
        _ => format!("from {}", senders.join(" and ")),
    }
}

/// A line for each group of an instance's addresses that are in the same place.
fn lines(facts: &Facts, instance: &Instance) -> Vec<String> {
    let mut groups: Vec<(String, Vec<String>)> = Vec::new();
    for address in &instance.addresses {
        let heard = facts
            .vrrp
            .wire
            .vip(instance, address.ip)
            .and_then(place_as_heard);
        let place = heard.unwrap_or_else(|| place_in_tables(facts, instance, address.ip));
        match groups.iter_mut().find(|(known, _)| *known == place) {
            Some((_, addresses)) => addresses.push(address.ip.to_string()),
            None => groups.push((place, vec![address.ip.to_string()])),
        }
    }
    let line = |(place, addresses): (String, Vec<String>)| {
        format!("VIP {} ({}): {place}", addresses.join(", "), instance.name)
    };
    groups.into_iter().map(line).collect()
}

fn place_as_heard(vip: &Vip) -> Option<String> {
    let here = vip.is_here.then(|| "this node".to_owned());
    let holders: Vec<String> = here
        .into_iter()
        .chain(vip.others.iter().take(4).map(Holder::name))
        .collect();
    if holders.is_empty() {
        (vip.asked > 0).then(|| "held by nobody".to_owned())
    } else {
        Some(format!("held by {}", holders.join(" and by ")))
    }
}

fn place_in_tables(facts: &Facts, instance: &Instance, vip: IpAddr) -> String {
    match facts.network.holds(instance, vip) {
        Some(true) => "held by this node".to_owned(),
        Some(false) => match facts.network.last_seen_on(vip) {
            Some(other) => format!("last seen on {other}"),
            None => "not held by this node".to_owned(),
        },
        None if facts.is_live() => "its holder cannot be seen from here".to_owned(),
        None => "its holder cannot be seen from files".to_owned(),
    }
}
