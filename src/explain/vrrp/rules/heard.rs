//! What the rules about the wire share: whose an advert is, and how to put one into words.

use std::net::IpAddr;

use crate::explain::facts::Facts;
use crate::explain::findings::{Fix, Subject, Thing};
use crate::explain::fixes;
use crate::explain::model::Scope;
use crate::explain::vrrp::observe::wire::group::{HeardGroup, Master, Vip};
use crate::explain::vrrp::observe::wire::holders::{Holder, Sign};
use crate::explain::vrrp::observe::wire::terms::Difference;
use crate::format::time::millis;
use crate::keepalived::config::{Instance, Line, is_word_edge};
use crate::keepalived::log::{Entry, Event, Refusal, State};

pub(crate) fn instances(facts: &Facts) -> impl Iterator<Item = &Instance> {
    facts
        .examined_config()
        .into_iter()
        .flat_map(|config| &config.instances)
}

/// The groups that lasted too long to be a failover in progress.
pub(crate) fn lasting(facts: &Facts) -> impl Iterator<Item = &HeardGroup> {
    facts
        .vrrp
        .wire
        .groups
        .iter()
        .filter(|group| group.has_lasted())
}

pub(crate) fn subject(instance: &Instance) -> Subject {
    Subject::Instance(instance.name.clone())
}

/// The VIPs of an instance, as things that a fault breaks.
pub(crate) fn vips(instance: &Instance) -> impl Iterator<Item = Thing> {
    instance
        .addresses
        .iter()
        .map(|address| Thing::Vip(address.ip))
}

/// Whether a master belongs to our group, and not to another that has the same router id.
pub(crate) fn is_peer(facts: &Facts, instance: &Instance, master: &Master) -> bool {
    let packet = &master.stream.packet;
    let theirs = &packet.advert.addresses;
    let has_theirs = |instance: &Instance| theirs.iter().any(|ip| instance.has_address(*ip));
    let endpoint = facts.service.endpoint.client_address();
    if has_theirs(instance)
        || !packet.destination.is_multicast()
        || endpoint.is_some_and(|ip| theirs.contains(&ip) && !is_any_vip(facts, ip))
    {
        return true;
    }
    if !facts.config.peers.is_empty() {
        return facts
            .config
            .peers
            .iter()
            .any(|peer| peer.instances.iter().any(has_theirs));
    }
    let ours = || instance.advertised().map(|address| address.ip);
    master.differences == [Difference::Addresses]
        && theirs.iter().all(|ip| ours().any(|vip| is_typo(vip, *ip)))
}

/// One wrong key. Addresses such as .100 and .200, whose last numbers begin otherwise, are chosen.
pub(crate) fn is_typo(one: IpAddr, other: IpAddr) -> bool {
    let (one, other) = (one.to_string(), other.to_string());
    let lead = |text: &str| text.rsplit(['.', ':']).next()?.chars().next();
    strsim::osa_distance(&one, &other) == 1 && lead(&one) == lead(&other)
}

/// Whether another holder of a VIP seems to be a node that runs keepalived.
pub(crate) fn is_node(group: &HeardGroup, vip: &Vip, holder: &Holder) -> bool {
    match holder.sign {
        Sign::Advertises | Sign::KnownPeer | Sign::ActsAsMaster => true,
        // Where one master's adverts do arrive, the network would carry a second's as well.
        Sign::SecondAddress => {
            group.instance.is_unicast()
                || vip
                    .others
                    .iter()
                    .all(|other| other.sign != Sign::Advertises)
        }
        Sign::NotAPeer | Sign::OnlyTheVip => false,
    }
}

/// Whether this node and `master` both act as master.
pub(crate) fn is_rival(group: &HeardGroup, master: &Master) -> bool {
    group
        .vips
        .iter()
        .any(|vip| vip.is_here && master.has(vip.ip))
}

/// The latest line of a kind that keepalived keeps logging about an instance, advert after advert.
pub(crate) fn ongoing<'a>(
    facts: &'a Facts,
    instance: &Instance,
    is_wanted: impl Fn(&Event) -> bool,
) -> Option<&'a Entry> {
    let run = facts.log.run();
    let window = 3 * instance.advert_int.value.as_secs().max(1) + 1;
    let recent = run.since_load().iter().rev();
    let mut recent = recent
        .take_while(|entry| entry.time + window >= facts.log.now)
        .filter(|entry| is_wanted(&entry.event));
    let latest = recent.next()?;
    let is_repeated = recent.any(|entry| entry.time + 2 <= latest.time);
    (is_repeated && !run.has_ended()).then_some(latest)
}

/// Why keepalived discarded an advert of this instance, if the event says that it did.
pub(crate) fn refusal(instance: &Instance, event: &Event) -> Option<Refusal> {
    match event {
        Event::AdvertRefused {
            instance: name,
            why,
        } if name.is_empty() || *name == instance.name => Some(*why),
        _ => None,
    }
}

/// The last advert that keepalived discarded as master, or in the election that made it one.
///
/// Our adverts may have kept the sender silent ever since, by restarting its timer.
pub(crate) fn refusal_as_master<'a>(facts: &'a Facts, instance: &Instance) -> Option<&'a Entry> {
    let run = facts.log.run();
    let (State::Master, elected) = run.state(&instance.name)? else {
        return None;
    };
    let election =
        (u64::from(instance.missed_adverts) + 1) * instance.advert_int.value.as_secs().max(1);
    let mut entries = run.since_load().iter();
    let last = entries.rfind(|entry| refusal(instance, &entry.event).is_some())?;
    (last.time + election >= elected.time).then_some(last)
}

/// A VIP that has a second holder which seems to be a node and sends no adverts.
pub(crate) fn silent_rival(group: &HeardGroup) -> Option<(&Vip, &Holder)> {
    let mut contested = group
        .vips
        .iter()
        .filter(|vip| vip.is_here || vip.others.len() > 1);
    contested.find_map(|vip| {
        let mut silent = vip
            .others
            .iter()
            .filter(|holder| holder.sign != Sign::Advertises);
        Some((vip, silent.find(|holder| is_node(group, vip, holder))?))
    })
}

pub(crate) fn is_any_vip(facts: &Facts, ip: IpAddr) -> bool {
    instances(facts).any(|instance| instance.has_address(ip))
}

/// What starts keepalived afresh. It is empty for a config that keepalived has never run.
pub(crate) fn restart(facts: &Facts) -> Fix {
    if facts.installation.daemon.is_none() && facts.scope() != Scope::Node {
        return Fix::new();
    }
    fixes::start(facts)
}

/// A line with one whole word, or the address before a mask, exchanged; `None` if it is not there.
pub(crate) fn with_word(line: &Line, old: &str, new: &str) -> Option<String> {
    let text = line.text.trim();
    let (start, _) = text.match_indices(old).find(|(start, _)| {
        let (before, after) = (&text[..*start], &text[start + old.len()..]);
        before.chars().next_back().is_none_or(is_word_edge)
            && after.chars().next().is_none_or(is_word_edge)
    })?;
    Some(format!(
        "{}{new}{}",
        &text[..start],
        &text[start + old.len()..]
    ))
}

/// The edit that puts one address in place of another on a line.
pub(crate) fn replaced(line: &Line, wrong: IpAddr, right: IpAddr) -> Option<Fix> {
    let text = with_word(line, &wrong.to_string(), &right.to_string())?;
    Some(Fix::new().replace(line, &text))
}

pub(crate) fn describe(master: &Master) -> String {
    let advert = &master.stream.packet.advert;
    format!(
        "{} advertises {} with router id {} and priority {}, every {}",
        master.source(),
        list(advert.addresses.iter().copied()),
        advert.router_id,
        advert.priority,
        millis(advert.interval),
    )
}

/// What shows that a host has a VIP.
pub(crate) fn describe_holder(holder: &Holder, vip: IpAddr) -> String {
    match (holder.sign, holder.address, holder.mac) {
        (Sign::Advertises, ..) => format!("{} advertises {vip}", holder.name()),
        (_, Some(address), Some(mac)) => format!("{address} ({mac}) answers for {vip}"),
        _ => format!("{} answers for {vip}", holder.name()),
    }
}

/// The first few addresses of a list.
pub(crate) fn list(addresses: impl Iterator<Item = IpAddr>) -> String {
    let all: Vec<String> = addresses.map(|ip| ip.to_string()).collect();
    match all.len() {
        0 => "no address".to_owned(),
        1..=4 => all.join(", "),
        count => format!("{} and {} more", all[..3].join(", "), count - 3),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_one_key_away_is_a_typo() {
        for (other, expected) in [
            ("192.0.2.101", true),
            ("192.0.2.10", true),
            ("192.0.3.100", true),
            ("129.0.2.100", true),
            ("192.0.2.200", false),
            ("192.0.2.1", false),
            ("192.0.2.254", false),
        ] {
            let found = is_typo("192.0.2.100".parse().unwrap(), other.parse().unwrap());
            assert_eq!(found, expected, "{other}");
        }
    }
}
