//! What the rules about the wire share: whose an advert is, and how to put one into words.

use std::net::IpAddr;

use crate::explain::facts::Facts;
use crate::explain::findings::{Finding, FindingKind, Subject, Thing};
use crate::explain::vrrp::observe::wire::group::{HeardGroup, Master, Vip};
use crate::explain::vrrp::observe::wire::holders::{Holder, Sign};
use crate::format::time::millis;
use crate::keepalived::config::{Address, Instance};

pub(crate) fn instances(facts: &Facts) -> impl Iterator<Item = &Instance> {
    let config = facts.examined_config();
    config.into_iter().flat_map(|config| &config.instances)
}

/// The groups that lasted too long to be a failover in progress.
pub(super) fn lasting(facts: &Facts) -> impl Iterator<Item = &HeardGroup> {
    facts.vrrp.wire.groups.iter().filter(|it| it.has_lasted())
}

/// A fault of an instance on the running node.
pub(super) fn fault(
    kind: &'static FindingKind,
    facts: &Facts,
    instance: &Instance,
    message: impl Into<String>,
) -> Finding {
    let subject = Subject::Instance(instance.name.clone());
    Finding::new(kind, subject, facts.node_severity(), message)
}

/// The VIPs of an instance, as things that a fault breaks.
pub(crate) fn vips(instance: &Instance) -> impl Iterator<Item = Thing> {
    instance.addresses.iter().map(|it| Thing::Vip(it.ip))
}

pub(super) fn adverts(instance: &Instance) -> [Thing; 1] {
    [Thing::Adverts(instance.name.clone())]
}

/// The interface on which an instance advertises, as a thing that a finding follows from.
pub(super) fn interface(instance: &Instance) -> Option<Thing> {
    Some(Thing::Interface(instance.interface_name()?.to_owned()))
}

/// What is broken where this node keeps a VIP of the instance that keepalived does not claim.
pub(super) fn releases(instance: &Instance) -> impl Iterator<Item = Thing> {
    instance.addresses.iter().map(|it| Thing::Release(it.ip))
}

/// The other masters that are known to be nodes of this cluster.
pub(super) fn peers<'a>(facts: &Facts, group: &'a HeardGroup) -> impl Iterator<Item = &'a Master> {
    let masters = group.masters.iter();
    masters.filter(|master| is_peer(facts, &group.instance, master))
}

/// Whether something more than its router id shows that a master is a node of this cluster.
pub(super) fn is_peer(facts: &Facts, instance: &Instance, master: &Master) -> bool {
    let theirs = &master.stream.packet.advert.addresses;
    let is_its_config = |config: &Instance| theirs.iter().any(|ip| config.has_address(*ip));
    let files = facts.config.peers.iter();
    let mut counterparts = files.filter_map(|peer| peer.counterpart_of(instance));
    master.agrees()
        || is_its_config(instance)
        || instance.sends_to(master.source())
        || counterparts.any(is_its_config)
        || mistyped_vip(facts, instance).is_some_and(|(_, used)| theirs.contains(&used))
}

/// The VIP that is one key away from the address that clients use, if that is no VIP; and that address.
pub(super) fn mistyped_vip<'a>(facts: &Facts, of: &'a Instance) -> Option<(&'a Address, IpAddr)> {
    let used = unheld_client_address(facts)?;
    Some((of.advertised().find(|vip| is_typo(vip.ip, used))?, used))
}

/// The address that clients use, if it is no VIP.
pub(super) fn unheld_client_address(facts: &Facts) -> Option<IpAddr> {
    let used = facts.service.endpoint.client_address()?;
    (!instances(facts).any(|instance| instance.has_address(used))).then_some(used)
}

/// One wrong key. Addresses such as .100 and .200, whose last numbers begin otherwise, are chosen.
pub(crate) fn is_typo(one: IpAddr, other: IpAddr) -> bool {
    let (one, other) = (one.to_string(), other.to_string());
    let lead = |text: &str| text.rsplit(['.', ':']).next()?.chars().next();
    strsim::osa_distance(&one, &other) == 1 && lead(&one) == lead(&other)
}

/// Whether another holder of a VIP seems to be a node that runs keepalived.
pub(super) fn is_node(group: &HeardGroup, vip: &Vip, holder: &Holder) -> bool {
    match holder.sign {
        Sign::Advertises | Sign::KnownPeer | Sign::ActsAsMaster => true,
        // Where one master's adverts do arrive, the network would carry a second's as well.
        Sign::SecondAddress => {
            group.instance.is_unicast() || vip.others.iter().all(Holder::is_silent)
        }
        Sign::NotAPeer | Sign::OnlyTheVip => false,
    }
}

/// Whether this node and `master` both act as master.
pub(super) fn is_rival(group: &HeardGroup, master: &Master) -> bool {
    group.vips.iter().any(|it| it.is_here && master.has(it.ip))
}

/// A VIP that has a second holder which seems to be a node and sends no adverts.
pub(super) fn silent_rival(group: &HeardGroup) -> Option<(&Vip, &Holder)> {
    let is_contested = |vip: &&Vip| vip.is_here || vip.others.len() > 1;
    group.vips.iter().filter(is_contested).find_map(|vip| {
        let mut silent = vip.others.iter().filter(|holder| holder.is_silent());
        Some((vip, silent.find(|holder| is_node(group, vip, holder))?))
    })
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
