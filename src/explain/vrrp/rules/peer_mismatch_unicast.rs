//! Unicast adverts that go to an address at which no keepalived listens.

use std::net::IpAddr;

use super::heard;
use super::heard::replaced;
use super::peer_mismatch_heard::mismatch;
use crate::explain::facts::Facts;
use crate::explain::findings::{Finding, Fix};
use crate::explain::fixes;
use crate::explain::vrrp::observe::wire::group::{HeardGroup, Master};
use crate::explain::vrrp::observe::wire::holders::{Holder, Sign};
use crate::keepalived::config::Instance;
use crate::keepalived::log::Event;

const LISTENS: &str = "keepalived hears unicast adverts only at the address that it sends from";

/// What is wrong with the addresses between this node and a master that otherwise agrees.
pub(crate) fn astray(facts: &Facts, group: &HeardGroup, master: &Master) -> Option<Finding> {
    listens_elsewhere(facts, group, master)
        .or_else(|| peer_listens_elsewhere(facts, group, master))
        .or_else(|| unlisted(facts, group, master))
}

/// Whether a second master sends to another of our addresses than keepalived's, and is not heard.
pub(crate) fn is_misaddressed(facts: &Facts, group: &HeardGroup, master: &Master) -> bool {
    let instance = &group.instance;
    let is_heard = |event: &Event| matches!(event, Event::RivalMaster { instance: name, .. } if *name == instance.name);
    instance.is_unicast()
        && heard::is_rival(group, master)
        && own_source(group).is_some_and(|own| own != master.stream.packet.destination)
        && heard::ongoing(facts, instance, is_heard).is_none()
}

fn own_source(group: &HeardGroup) -> Option<IpAddr> {
    match &group.instance.source {
        Some(source) => Some(source.value),
        None => Some(group.sent.first()?.packet.source),
    }
}

fn listens_elsewhere(facts: &Facts, group: &HeardGroup, master: &Master) -> Option<Finding> {
    if !is_misaddressed(facts, group, master) {
        return None;
    }
    let (instance, own) = (&group.instance, own_source(group)?);
    let wanted = master.stream.packet.destination;
    let (line, edit) = match &instance.source {
        Some(source) => (&source.line, replaced(&source.line, own, wanted)?),
        None => (
            &instance.line,
            fixes::add_to_instance(instance, &format!("unicast_src_ip {wanted}")),
        ),
    };
    let words = "on each node, unicast_src_ip must be the address that the others list. Here:";
    Some(
        mismatch(
            facts,
            group,
            format!("keepalived does not listen at {wanted}"),
        )
        .inferred()
        .at(line)
        .evidence(format!("{} sends its adverts there", master.source()))
        .evidence(format!("{LISTENS}, which is {own}"))
        .fix(Fix::new().say(words).then(edit).then(heard::restart(facts))),
    )
}

/// A second master that we do list, under another of its addresses.
fn peer_listens_elsewhere(facts: &Facts, group: &HeardGroup, master: &Master) -> Option<Finding> {
    if !is_unlisted(&group.instance, master) || !heard::is_rival(group, master) {
        return None;
    }
    let mut peers = group.instance.unicast_peers.iter().map(|peer| peer.value);
    let listed = peers.find(|peer| {
        let mut claimants = facts
            .vrrp
            .wire
            .recording
            .claimants_of(group.link.index, *peer);
        claimants.any(|claimant| Some(claimant.mac) == master.stream.mac)
    })?;
    Some(
        mismatch(facts, group, format!("{listed} sends from another address"))
            .inferred()
            .evidence(format!("{LISTENS}, and there that is {}", master.source()))
            .fix(format!(
                "on {listed}, set `unicast_src_ip {listed}` and restart keepalived"
            )),
    )
}

/// Whether a master sends to this node, which would not send to it.
pub(crate) fn is_unlisted(instance: &Instance, master: &Master) -> bool {
    let mut peers = instance.unicast_peers.iter();
    instance.is_unicast() && peers.all(|peer| peer.value != master.source())
}

fn unlisted(facts: &Facts, group: &HeardGroup, master: &Master) -> Option<Finding> {
    let (instance, source) = (&group.instance, master.source());
    let peers = &instance.unicast_peers;
    let is_useless =
        |ip: IpAddr| group.absent_peers.contains(&ip) || facts.vrrp.wire.interfaces.is_local(ip);
    let absent: Vec<_> = peers
        .iter()
        .filter(|peer| group.absent_peers.contains(&peer.value))
        .collect();
    // A peer may be listed under another of its addresses than the one that it sends from.
    let is_in_vain = !absent.is_empty() || peers.iter().all(|peer| is_useless(peer.value));
    if !is_unlisted(instance, master) || !(is_in_vain || heard::is_rival(group, master)) {
        return None;
    }
    let mut finding = mismatch(facts, group, format!("unicast_peer lacks {source}")).evidence(
        format!("{}, and is sent nothing in return", heard::describe(master)),
    );
    let mut line = &peers.last()?.line;
    let mut fix = Some(Fix::new().insert_below(line, &source.to_string()));
    if let [wrong] = absent.as_slice() {
        line = &wrong.line;
        finding = finding.evidence(format!(
            "nothing on {} answers for {}",
            group.link.name, wrong.value
        ));
        // In a longer list, the address that does not answer may be a node that is off.
        if peers.len() == 1 {
            fix = replaced(line, wrong.value, source);
        }
    }
    let fix = match fix {
        Some(fix) if !line.text.contains(['{', '}']) => fix.then(fixes::reload(facts)),
        _ => format!("add {source} to unicast_peer, and reload keepalived").into(),
    };
    Some(finding.at(line).fix(fix))
}

/// An address that a silent peer keeps asking for in vain, and that is none of the cluster's.
pub(crate) fn wrong_address_at(
    facts: &Facts,
    group: &HeardGroup,
    holder: &Holder,
) -> Option<IpAddr> {
    if holder.sign != Sign::KnownPeer || !group.instance.is_unicast() {
        return None;
    }
    let peers = &group.instance.unicast_peers;
    let own = group.sent.first()?.packet.source.to_string();
    facts
        .vrrp
        .wire
        .recording
        .sought_in_vain(holder.mac?)
        .find(|ip| {
            peers.iter().all(|peer| peer.value != *ip)
                && (1..=2).contains(&strsim::osa_distance(&ip.to_string(), &own))
        })
}

pub(crate) fn sent_elsewhere(
    facts: &Facts,
    group: &HeardGroup,
    holder: &Holder,
) -> Option<Finding> {
    let wrong = wrong_address_at(facts, group, holder)?;
    let (peer, own) = (holder.name(), group.sent.first()?.packet.source);
    Some(
        mismatch(facts, group, format!("{peer} sends its adverts elsewhere"))
            .inferred()
            .evidence(format!(
                "none arrives here, and it keeps asking who has {wrong}"
            ))
            .fix(format!(
                "on {peer}, see that unicast_peer has {own} and not {wrong}"
            )),
    )
}
