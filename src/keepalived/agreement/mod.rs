//! Compares the nodes' files, and finds the node that differs from the rest.

mod term;

use std::collections::BTreeSet;
use std::net::IpAddr;
use std::path::PathBuf;
use std::sync::Arc;

pub(crate) use self::term::{Term, TermValue};
use super::config::{Config, Instance, Line};

/// Beyond this many disagreements, the files are surely those of different clusters.
const MAX_DISAGREEMENTS: usize = 20;

/// One node's instance of a virtual router.
#[derive(Debug, Clone)]
pub(crate) struct GroupMember {
    /// The node's main file.
    pub(crate) file: PathBuf,
    /// Whether the node is the one that is examined.
    pub(crate) is_own: bool,
    pub(crate) instance: Arc<Instance>,
    /// The addresses that its adverts may come from, as far as they are known.
    pub(crate) sources: Vec<IpAddr>,
}

/// A node that differs from the others.
#[derive(Debug, Clone)]
pub(crate) struct Disagreement {
    /// The name of the instance on the node that is examined.
    pub(crate) instance: String,
    pub(crate) odd: GroupMember,
    pub(crate) about: Dispute,
}

#[derive(Debug, Clone)]
pub(crate) enum Dispute {
    Setting {
        term: Term,
        /// A node that has the commonest value.
        model: GroupMember,
        /// Whether more nodes have that value than any other.
        is_majority: bool,
    },
    /// Its unicast addresses are wrong, at this line.
    Unicast(Line, UnicastFault),
}

#[derive(Debug, Clone)]
pub(crate) enum UnicastFault {
    /// Its `unicast_peer` list lacks this node. `typo` is an entry that seems meant for it.
    Unlisted {
        node: GroupMember,
        typo: Option<IpAddr>,
    },
    /// Its `unicast_peer` list is too short for this many other nodes.
    TooFewPeers(usize),
    /// The lists together name more addresses than there are nodes. Only one list has each of these.
    TooManyAddresses(Vec<IpAddr>),
    /// This other node has the same `unicast_src_ip`.
    SameSource(GroupMember),
}

/// Compares the instances of `own` with the peers'. `addresses_of` gives this node's addresses.
pub(crate) fn compare(
    own: &Config,
    peers: &[Config],
    addresses_of: impl Fn(&Instance) -> Vec<IpAddr>,
) -> Vec<Disagreement> {
    // A pattern such as `nodes/*.conf` gives this node's own file as a peer.
    let is_other = |peer: &&Config| peer.files.first() != own.files.first() || !own.ids.is_empty();
    let in_group = |instance: &Instance| {
        let mut members = vec![GroupMember::new(own, instance, true)];
        if members[0].sources.is_empty() {
            members[0].sources = addresses_of(instance);
        }
        let is_mutual = |theirs: &&Instance| {
            let ours = own.counterpart_of(theirs);
            ours.is_some_and(|ours| ours.name == instance.name)
        };
        for peer in peers.iter().filter(is_other) {
            let theirs = peer.counterpart_of(instance).filter(is_mutual);
            members.extend(theirs.map(|theirs| GroupMember::new(peer, theirs, false)));
        }
        members.retain(|member| !member.instance.has_unknown_value);

        let terms = Term::COMPARED.into_iter();
        let mut found: Vec<_> = terms.flat_map(|term| outvoted(&members, term)).collect();
        if members.iter().all(|member| member.instance.is_unicast()) {
            found.extend(unicast_faults(&members));
        }
        let disagreement = |(odd, about): (&GroupMember, Dispute)| Disagreement {
            instance: instance.name.clone(),
            odd: odd.clone(),
            about,
        };
        found.into_iter().map(disagreement).collect::<Vec<_>>()
    };
    let all = own.instances.iter().flat_map(in_group);
    all.take(MAX_DISAGREEMENTS).collect()
}

impl GroupMember {
    fn new(config: &Config, instance: &Instance, is_own: bool) -> Self {
        Self {
            file: config.files.first().cloned().unwrap_or_default(),
            is_own,
            instance: Arc::new(instance.clone()),
            sources: instance.source.iter().map(|source| source.value).collect(),
        }
    }
}

/// The nodes that do not agree with the commonest value of a term.
fn outvoted(members: &[GroupMember], term: Term) -> Vec<(&GroupMember, Dispute)> {
    let values: Vec<(&GroupMember, TermValue)> = members
        .iter()
        .filter_map(|member| Some((member, term.in_config(&member.instance)?)))
        .collect();
    let votes = |value: &TermValue| {
        let alike = values.iter().filter(|(_, other)| other.agrees_with(value));
        alike.count()
    };
    // In a tie a peer's value is taken, and the same one whichever peer is named first.
    let commonest = values
        .iter()
        .max_by_key(|(it, value)| (votes(value), !it.is_own, &it.file));
    let Some((model, wanted)) = commonest else {
        return Vec::new();
    };
    let odd = values.iter().filter(|(_, it)| !it.agrees_with(wanted));
    let dispute = Dispute::Setting {
        term,
        model: (*model).clone(),
        is_majority: odd.clone().all(|(_, value)| votes(value) < votes(wanted)),
    };
    odd.map(|(member, _)| (*member, dispute.clone())).collect()
}

fn unicast_faults(members: &[GroupMember]) -> Vec<(&GroupMember, Dispute)> {
    if let Some(copy) = copied_source(members) {
        return vec![copy];
    }
    let faulty = |member| Some((member, short_list(members, member)?));
    let found: Vec<_> = members.iter().filter_map(faulty).collect();
    if found.is_empty() {
        return surplus_address(members).into_iter().collect();
    }
    found
}

/// A node with the same `unicast_src_ip` as an earlier one.
fn copied_source(members: &[GroupMember]) -> Option<(&GroupMember, Dispute)> {
    members.iter().enumerate().find_map(|(index, copy)| {
        let source = copy.instance.source.as_ref()?;
        let original = members[..index].iter().find(|earlier| {
            let theirs = earlier.instance.source.as_ref();
            theirs.is_some_and(|theirs| theirs.value == source.value)
        })?;
        let fault = UnicastFault::SameSource(original.clone());
        Some((copy, Dispute::Unicast(source.line.clone(), fault)))
    })
}

/// A `unicast_peer` list that leaves a node out.
fn short_list(members: &[GroupMember], member: &GroupMember) -> Option<Dispute> {
    let peers = &member.instance.unicast_peers;
    let last = peers.last()?;
    let mut others = members.iter().filter(|node| !std::ptr::eq(*node, member));
    let unlisted = others.find(|node| {
        !node.sources.is_empty() && !node.sources.iter().any(|ip| member.instance.sends_to(*ip))
    });
    let Some(node) = unlisted.cloned() else {
        let elsewhere = peers
            .iter()
            .filter(|it| !member.sources.contains(&it.value));
        let fault = UnicastFault::TooFewPeers(members.len() - 1);
        let is_short = elsewhere.count() + 1 < members.len();
        return is_short.then(|| Dispute::Unicast(last.line.clone(), fault));
    };
    // An entry that another list has too is a node whose file was not given.
    let mut strays = peers.iter().filter(|peer| {
        let is_not_it =
            |any: &GroupMember| !any.sources.is_empty() && !any.sources.contains(&peer.value);
        members.iter().all(is_not_it) && listings(members, peer.value) == 1
    });
    let typo = strays.next().filter(|stray| {
        strays.next().is_none() && node.sources.iter().any(|ip| are_alike(*ip, stray.value))
    });
    let line = typo.unwrap_or(last).line.clone();
    let typo = typo.map(|typo| typo.value);
    let fault = UnicastFault::Unlisted { node, typo };
    Some(Dispute::Unicast(line, fault))
}

/// Where every node's file is given, the lists must name as many addresses as there are nodes.
fn surplus_address(members: &[GroupMember]) -> Option<(&GroupMember, Dispute)> {
    let lists = || members.iter().map(|member| &member.instance.unicast_peers);
    let mut listed: BTreeSet<IpAddr> = lists().flatten().map(|peer| peer.value).collect();
    if listed.len() <= members.len() || lists().any(|list| list.len() + 1 != members.len()) {
        return None;
    }
    listed.retain(|ip| listings(members, *ip) == 1);
    members.iter().find_map(|member| {
        let mut peers = member.instance.unicast_peers.iter();
        let entry = peers.find(|peer| listed.contains(&peer.value))?;
        let fault = UnicastFault::TooManyAddresses(listed.iter().copied().collect());
        Some((member, Dispute::Unicast(entry.line.clone(), fault)))
    })
}

/// How many nodes list an address.
fn listings(members: &[GroupMember], ip: IpAddr) -> usize {
    let listing = members.iter().filter(|member| member.instance.sends_to(ip));
    listing.count()
}

/// Whether one node's address could be a typo for another's.
fn are_alike(one: IpAddr, other: IpAddr) -> bool {
    (1..=2).contains(&strsim::osa_distance(&one.to_string(), &other.to_string()))
}
