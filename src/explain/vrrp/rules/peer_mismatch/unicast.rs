//! Unicast adverts that go to an address at which no keepalived listens.

use std::net::IpAddr;

use super::wording::put_entry;
use super::{heard_in, reloaded};
use crate::explain::facts::Facts;
use crate::explain::findings::{Finding, Fix};
use crate::explain::fixes;
use crate::explain::vrrp::observe::wire::group::{HeardGroup, Master};
use crate::explain::vrrp::rules::{heard, logged};
use crate::keepalived::agreement::UnicastFault;
use crate::keepalived::config::{Instance, Line};

pub(super) fn in_files(
    blank: Finding,
    instance: &Instance,
    line: &Line,
    fault: &UnicastFault,
) -> Finding {
    let name = &instance.name;
    let titled = |message| Finding { message, ..blank }.at(line);
    match fault {
        UnicastFault::Unlisted { node, typo } => {
            let (source, file) = (node.sources[0], node.file.display());
            titled(format!("unicast_peer of `{name}` lacks {source}"))
                .evidence(format!(
                    "that is the node of {file}, which gets no adverts from this one"
                ))
                .fix(put_entry(line, *typo, source))
        }
        UnicastFault::TooFewPeers(count) => {
            titled(format!("unicast_peer of `{name}` leaves a node out"))
                .evidence(format!("there are {count} other nodes"))
                .fix("list the address of every other node, and reload keepalived")
        }
        UnicastFault::TooManyAddresses(rare) => {
            let rare = heard::list(rare.iter().copied());
            titled(format!("a unicast_peer of `{name}` is no node's address"))
                .inferred()
                .evidence("together the lists have more addresses than there are nodes")
                .evidence(format!("each of these is in only one list: {rare}"))
                .fix("correct the one that is mistyped. With `unicast_src_ip` in every file, this report can name it")
        }
        UnicastFault::SameSource(other) => {
            titled(format!("two nodes have one unicast_src_ip in `{name}`"))
                .evidence(format!("{} has it too", other.file.display()))
                .fix(
                    "give each node its own address here, and list the other nodes in unicast_peer",
                )
        }
    }
}

pub(super) fn on_the_wire(facts: &Facts, group: &HeardGroup) -> Option<Finding> {
    heard::peers(facts, group).find_map(|peer| {
        listens_elsewhere(facts, group, peer).or_else(|| unlisted(facts, group, peer))
    })
}

/// Whether the addresses in the configs explain why this node and a peer do not hear each other.
pub(crate) fn is_astray(facts: &Facts, group: &HeardGroup, peer: &Master) -> bool {
    is_unlisted(&group.instance, peer) || address_in_vain(facts, group, peer).is_some()
}

fn is_unlisted(instance: &Instance, peer: &Master) -> bool {
    instance.is_unicast() && !instance.sends_to(peer.source())
}

/// The address of this node to which a second master sends, and the one at which keepalived listens.
fn address_in_vain(facts: &Facts, group: &HeardGroup, peer: &Master) -> Option<(IpAddr, IpAddr)> {
    let (instance, used) = (&group.instance, peer.stream.packet.destination);
    let own = match &instance.source {
        Some(source) => source.value,
        None => group.sent.first()?.packet.source,
    };
    let is_unheard =
        heard::is_rival(group, peer) && logged::ongoing_rival(facts, instance).is_none();
    (instance.is_unicast() && own != used && is_unheard).then_some((used, own))
}

fn listens_elsewhere(facts: &Facts, group: &HeardGroup, peer: &Master) -> Option<Finding> {
    let (instance, (used, own)) = (&group.instance, address_in_vain(facts, group, peer)?);
    let line = instance.source.as_ref().map(|source| &source.line);
    let edit = match line {
        Some(line) => fixes::substitute(line, &own.to_string(), &used.to_string()),
        None => fixes::add_to_instance(instance, &format!("unicast_src_ip {used}")),
    };
    let words = "on each node, unicast_src_ip must be the address that the others list. Here:";
    let message = format!("keepalived does not listen at {used}");
    let why = "keepalived hears unicast adverts only at the address that it sends from";
    let finding = heard_in(facts, group, message)
        .inferred()
        .at(line.unwrap_or(&instance.line))
        .evidence(format!("{} sends its adverts there", peer.source()))
        .evidence(format!("{why}, which is {own}"));
    Some(finding.fix(Fix::new().say(words).then(edit).then(fixes::restart(facts))))
}

/// A master that sends to this node, from an address to which this node sends nothing.
fn unlisted(facts: &Facts, group: &HeardGroup, peer: &Master) -> Option<Finding> {
    let (wire, source) = (&facts.vrrp.wire, peer.source());
    let (listed, is_rival) = (&group.instance.unicast_peers, heard::is_rival(group, peer));
    let absent = listed
        .iter()
        .find(|entry| group.absent_peers.contains(&entry.value));
    let lists_only_itself = listed.iter().all(|it| wire.interfaces.is_local(it.value));
    if !is_unlisted(&group.instance, peer) || !is_rival && absent.is_none() && !lists_only_itself {
        return None;
    }
    let (line, absent) = (&absent.or(listed.last())?.line, absent.map(|it| it.value));
    let (advert, link) = (heard::describe(peer), &group.link.name);
    // In a longer list, the address that does not answer may be a node that is off.
    let typo = absent.filter(|_| listed.len() == 1);
    let finding = heard_in(facts, group, format!("unicast_peer lacks {source}"))
        .at(line)
        .evidence(format!("{advert}, but gets no adverts in return"))
        .evidence_from(absent.map(|ip| format!("nothing on {link} answers for {ip}")))
        .fix(put_entry(line, typo, source));
    Some(reloaded(facts, finding))
}
