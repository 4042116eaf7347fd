//! What the report says of who holds each VIP, and of the adverts on the wire.

use std::net::IpAddr;

use serde_json::{Value, json};

use super::checklist::{Checklist, Mark};
use super::json::milliseconds;
use crate::explain::facts::Facts;
use crate::explain::findings::Subject;
use crate::explain::vrrp::observe::wire::group::{HeardGroup, Vip};
use crate::explain::vrrp::observe::wire::holders::Holder;
use crate::network::advert::Authentication;
use crate::network::recording::Stream;

/// The most other hosts that one line names.
const MAX_NAMED: usize = 4;

/// Where a VIP is, for the text, the JSON and the metrics alike.
pub(super) struct Whereabouts<'a> {
    pub(super) instance: &'a str,
    pub(super) ip: IpAddr,
    /// `None` where the interfaces cannot be seen.
    is_here: Option<bool>,
    /// `None` without listening, when other holders are unknown.
    pub(super) heard: Option<&'a Vip>,
}

impl Whereabouts<'_> {
    /// The names of the hosts that were seen to have it, with `this_node` first if it is here.
    pub(super) fn holders(&self, this_node: &str) -> Vec<String> {
        let here = (self.is_here == Some(true)).then(|| this_node.to_owned());
        let others = self.heard.iter().flat_map(|heard| &heard.others);
        here.into_iter().chain(others.map(Holder::name)).collect()
    }
}

pub(super) fn whereabouts(facts: &Facts) -> Vec<Whereabouts<'_>> {
    let mut all = Vec::new();
    for instance in facts.instances() {
        for ip in instance.addresses.iter().map(|address| address.ip) {
            let heard = facts.vrrp.wire.vip(instance, ip);
            let in_tables = facts.network.holds(instance, ip);
            all.push(Whereabouts {
                instance: &instance.name,
                ip,
                is_here: heard.map(|vip| vip.is_here).or(in_tables),
                heard,
            });
        }
    }
    all
}

/// A line for each group of an instance's addresses that are in the same place.
pub(super) fn opening(facts: &Facts) -> Vec<String> {
    let mut lines: Vec<(String, String)> = Vec::new();
    for vip in whereabouts(facts) {
        let ending = format!(" ({}): {}", vip.instance, place(facts, &vip));
        match lines.iter_mut().find(|(_, known)| *known == ending) {
            Some((start, _)) => *start += &format!(", {}", vip.ip),
            None => lines.push((format!("VIP {}", vip.ip), ending)),
        }
    }
    lines.into_iter().map(|(start, end)| start + &end).collect()
}

fn place(facts: &Facts, vip: &Whereabouts) -> String {
    let mut holders = vip.holders("this node");
    holders.truncate(MAX_NAMED + usize::from(vip.is_here == Some(true)));
    match (vip.is_here, facts.network.last_seen_on(vip.ip)) {
        _ if !holders.is_empty() => format!("held by {}", holders.join(" and by ")),
        _ if vip.heard.is_some_and(|heard| heard.asked > 0) => "held by nobody".to_owned(),
        (Some(_), Some(other)) => format!("last seen on {other}"),
        (Some(_), None) => "not held by this node".to_owned(),
        (None, _) if facts.is_live() => "its holder cannot be seen from here".to_owned(),
        (None, _) => "its holder cannot be seen from files".to_owned(),
    }
}

pub(super) fn rows(facts: &Facts, checklist: &mut Checklist) {
    for group in &facts.vrrp.wire.groups {
        let name = &group.instance.name;
        let vips = group.vips.iter().map(|vip| Subject::Vip(vip.ip));
        let subjects = vips.chain([Subject::Instance(name.clone())]);
        let worst = subjects.filter_map(|each| checklist.worst(&each)).min();
        let mark = Mark::sound_if(group.is_healthy()).unless_found(worst);
        let detail = format!("{name} on {}: {}", group.link.name, senders(group));
        checklist.add(mark, "adverts", detail);
    }
}

fn senders(group: &HeardGroup) -> String {
    let mut senders = Vec::new();
    if let Some(priority) = group.own_priority() {
        senders.push(format!("this node (priority {priority})"));
    }
    for master in group.masters.iter().take(MAX_NAMED) {
        let (source, priority) = (master.source(), master.priority());
        senders.push(format!("{source} (priority {priority})"));
    }
    match senders.as_slice() {
        [] if group.holds() && group.has_no_listener() => {
            "none sent: no unicast peer is up".to_owned()
        }
        [] => "none heard".to_owned(),
        [only] => format!("only from {only}"),
        _ => format!("from {}", senders.join(" and ")),
    }
}

pub(super) fn vips_json(facts: &Facts) -> Value {
    let holder = |holder: &Holder| {
        let mac = holder.mac.map(|mac| mac.to_string());
        json!({ "address": holder.address, "mac": mac, "answers": holder.answers })
    };
    let entry = |vip: Whereabouts| {
        json!({
            "instance": vip.instance,
            "address": vip.ip,
            "held_here": vip.is_here,
            "seen_on": match (vip.heard, vip.is_here) {
                (Some(heard), _) => heard.others.iter().find_map(|holder| holder.address),
                (None, Some(false)) => facts.network.last_seen_on(vip.ip),
                (None, _) => None,
            },
            "other_holders": vip.heard.map(|heard| heard.others.iter().map(holder).collect::<Value>()),
        })
    };
    whereabouts(facts).into_iter().map(entry).collect()
}

/// Null where there was no listening, which is not the same as hearing nothing.
pub(super) fn adverts_json(facts: &Facts) -> Option<Value> {
    let wire = &facts.vrrp.wire;
    let entry = |stream: &Stream| {
        let (packet, advert) = (&stream.packet, &stream.packet.advert);
        json!({
            "interface": wire.interfaces.link(stream.link).map(|link| &link.name),
            "direction": if stream.is_outgoing { "out" } else { "in" },
            "delivered": (!stream.is_outgoing).then(|| wire.recording.last_delivery(stream).is_some()),
            "count": stream.count,
            "source": packet.source,
            "mac": stream.mac.map(|mac| mac.to_string()),
            "destination": packet.destination,
            "ttl": packet.ttl,
            "version": advert.version,
            "router_id": advert.router_id,
            "priority": advert.priority,
            "interval_ms": milliseconds(advert.interval),
            "auth_type": match advert.authentication {
                Authentication::None => "none",
                Authentication::Password(_) => "PASS",
                Authentication::Ah => "AH",
                Authentication::Other(_) => "other",
            },
            "addresses": advert.addresses,
        })
    };
    (!wire.groups.is_empty()).then(|| wire.recording.streams().map(entry).collect())
}
