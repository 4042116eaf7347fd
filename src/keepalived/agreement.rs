//! What the nodes of a virtual router must agree on, and who is the odd one out.

use std::collections::BTreeSet;
use std::net::IpAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use super::config::{AuthType, Config, Instance, Line, Password};

/// Beyond this many disagreements, the files are surely those of different clusters.
const MAX_DISAGREEMENTS: usize = 20;

/// One node's instance of a virtual router.
#[derive(Debug, Clone)]
pub(crate) struct Member {
    /// The node's main file.
    pub(crate) file: PathBuf,
    /// Whether the node is the one that is examined.
    pub(crate) is_own: bool,
    pub(crate) instance: Arc<Instance>,
    /// The addresses that its adverts may come from, as far as they are known.
    pub(crate) sources: Vec<IpAddr>,
}

/// A setting that must be the same on every node.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Shared {
    RouterId(u8),
    Version(u8),
    AdvertInt(Duration),
    AuthType(Option<AuthType>),
    Password(Password),
    Addresses(BTreeSet<IpAddr>),
    ExcludedAddresses(BTreeSet<IpAddr>),
    /// The multicast group; `None` is unicast.
    Destination(Option<IpAddr>),
}

/// A node that differs from the others.
#[derive(Debug, Clone)]
pub(crate) struct Disagreement {
    /// The name of the instance on the node that is examined.
    pub(crate) instance: String,
    pub(crate) odd: Member,
    /// The line of the odd node's config that differs, or else the one that opens the instance.
    pub(crate) line: Line,
    pub(crate) kind: Kind,
}

#[derive(Debug, Clone)]
pub(crate) enum Kind {
    Setting {
        has: Shared,
        expected: Shared,
        /// The nodes that have `expected`.
        others: Vec<Member>,
        /// Whether they outnumber those with any other value.
        is_majority: bool,
    },
    /// Its `unicast_peer` list lacks this node's address. `stray` is an entry that is no node's.
    Unlisted { node: Member, stray: Option<IpAddr> },
    /// Its `unicast_peer` list is too short for this many other nodes.
    TooFewPeers(usize),
    /// The lists together name more addresses than there are nodes. Only one list has each of these.
    TooManyAddresses(Vec<IpAddr>),
    /// Its `unicast_src_ip` is this node's too.
    SameSource(Member),
}

/// Compares the instances of `own` with the peers'. `addresses_of` gives this node's addresses.
pub(crate) fn compare(
    own: &Config,
    peers: &[Config],
    addresses_of: impl Fn(&Instance) -> Vec<IpAddr>,
) -> Vec<Disagreement> {
    // A pattern such as `nodes/*.conf` gives our own file as a peer.
    let is_other = |peer: &&Config| peer.files.first() != own.files.first() || !own.ids.is_empty();
    let mut found = Vec::new();
    for instance in &own.instances {
        let mut members = vec![Member::new(own, instance, true)];
        if members[0].sources.is_empty() {
            members[0].sources = addresses_of(instance);
        }
        for peer in peers.iter().filter(is_other) {
            let is_mutual = |theirs: &&Instance| {
                own.counterpart_of(theirs)
                    .is_some_and(|ours| ours.name == instance.name)
            };
            members.extend(
                peer.counterpart_of(instance)
                    .filter(is_mutual)
                    .map(|theirs| Member::new(peer, theirs, false)),
            );
        }
        let mut report = |odd: &Member, line: Option<&Line>, kind| {
            found.push(Disagreement {
                instance: instance.name.clone(),
                odd: odd.clone(),
                line: line.unwrap_or(&odd.instance.line).clone(),
                kind,
            });
        };
        for read in SETTINGS {
            compare_setting(&members, read, &mut report);
        }
        if members.iter().all(|member| member.instance.is_unicast()) {
            compare_lists(&members, &mut report);
        }
        if found.len() >= MAX_DISAGREEMENTS {
            break;
        }
    }
    found
}

impl Member {
    fn new(config: &Config, instance: &Instance, is_own: bool) -> Self {
        Self {
            file: config.files.first().cloned().unwrap_or_default(),
            is_own,
            instance: Arc::new(instance.clone()),
            sources: instance.source.iter().map(|source| source.value).collect(),
        }
    }
}

/// Gives a setting of an instance; `None` where it has no bearing.
type Reader = fn(&Instance) -> Option<Shared>;

const SETTINGS: [Reader; 8] = [
    |instance| instance.vrid().map(Shared::RouterId),
    |instance| Some(Shared::Version(instance.version.value)),
    // A backup of VRRP 3 takes the interval from the master, and VRRP 3 has no authentication.
    |instance| {
        (instance.version.value == 2).then_some(Shared::AdvertInt(instance.advert_int.value))
    },
    |instance| {
        let kind = instance
            .authentication
            .as_ref()
            .map(|authentication| authentication.kind.value);
        (instance.version.value == 2).then_some(Shared::AuthType(kind))
    },
    |instance| {
        Some(Shared::Password(
            instance.authentication.as_ref()?.password.value,
        ))
    },
    |instance| Some(Shared::Addresses(addresses(instance, false))),
    |instance| Some(Shared::ExcludedAddresses(addresses(instance, true))),
    |instance| {
        Some(Shared::Destination(
            (!instance.is_unicast()).then_some(instance.multicast_group.value),
        ))
    },
];

fn addresses(instance: &Instance, excluded: bool) -> BTreeSet<IpAddr> {
    let listed = instance
        .addresses
        .iter()
        .filter(|address| address.excluded == excluded);
    listed.map(|address| address.ip).collect()
}

fn compare_setting(
    members: &[Member],
    read: Reader,
    report: &mut impl FnMut(&Member, Option<&Line>, Kind),
) {
    let values: Vec<(&Member, Shared)> = members
        .iter()
        .filter_map(|member| Some((member, read(&member.instance)?)))
        .collect();
    let votes = |value: &Shared| values.iter().filter(|(_, other)| other == value).count();
    // In a tie a peer's value is taken, and the same one whichever peer is named first.
    let Some((_, expected)) = values
        .iter()
        .max_by_key(|(member, value)| (votes(value), !member.is_own, &member.file))
    else {
        return;
    };
    let (others, odd): (Vec<_>, Vec<_>) = values.iter().partition(|(_, value)| value == expected);
    let is_majority = odd.iter().all(|(_, value)| votes(value) < others.len());
    for (member, has) in odd {
        let kind = Kind::Setting {
            has: has.clone(),
            expected: expected.clone(),
            others: others.iter().map(|(other, _)| (*other).clone()).collect(),
            is_majority,
        };
        report(member, line_of(&member.instance, expected), kind);
    }
}

/// The line on which an instance departs from `expected`.
fn line_of<'a>(instance: &'a Instance, expected: &Shared) -> Option<&'a Line> {
    let authentication = instance.authentication.as_ref();
    let surplus = |excluded, expected: &BTreeSet<IpAddr>| {
        let mut listed = instance
            .addresses
            .iter()
            .filter(|address| address.excluded == excluded);
        let first = listed.clone().next();
        listed
            .find(|address| !expected.contains(&address.ip))
            .or(first)
            .map(|address| &address.line)
    };
    match expected {
        Shared::RouterId(_) => instance.router_id.as_ref().map(|id| &id.line),
        Shared::Version(_) => instance.version.line.as_ref(),
        Shared::AdvertInt(_) => instance.advert_int.line.as_ref(),
        Shared::AuthType(_) => authentication.map(|authentication| &authentication.kind.line),
        Shared::Password(_) => authentication.map(|authentication| &authentication.password.line),
        Shared::Addresses(expected) => surplus(false, expected),
        Shared::ExcludedAddresses(expected) => surplus(true, expected),
        Shared::Destination(_) => {
            let first_peer = instance.unicast_peers.first().map(|peer| &peer.line);
            first_peer.or(instance.multicast_group.line.as_ref())
        }
    }
}

fn compare_lists(members: &[Member], report: &mut impl FnMut(&Member, Option<&Line>, Kind)) {
    if let Some((copy, original)) = copied_source(members) {
        let line = copy.instance.source.as_ref().map(|source| &source.line);
        return report(copy, line, Kind::SameSource(original.clone()));
    }
    let is_a_nodes = |ip: &IpAddr| members.iter().any(|member| member.sources.contains(ip));
    let are_all_known = members.iter().all(|member| !member.sources.is_empty());
    let mut is_explained = false;
    for (index, member) in members.iter().enumerate() {
        let peers = &member.instance.unicast_peers;
        let is_unlisted = |(at, node): &(usize, &Member)| {
            *at != index
                && !node.sources.is_empty()
                && !node.sources.iter().any(|ip| member.instance.sends_to(*ip))
        };
        let elsewhere = peers
            .iter()
            .filter(|peer| !member.sources.contains(&peer.value));
        let last = peers.last().map(|peer| &peer.line);
        if let Some((_, node)) = members.iter().enumerate().find(is_unlisted) {
            // An entry that another list has too is a node whose file was not given.
            let mut strays = peers.iter().filter(|peer| {
                are_all_known && !is_a_nodes(&peer.value) && listings(members, peer.value) == 1
            });
            let stray = strays
                .next()
                .filter(|stray| strays.next().is_none() && is_alike(stray.value, node));
            let kind = Kind::Unlisted {
                node: node.clone(),
                stray: stray.map(|stray| stray.value),
            };
            report(member, stray.map(|stray| &stray.line).or(last), kind);
            is_explained = true;
        } else if elsewhere.count() + 1 < members.len() {
            report(member, last, Kind::TooFewPeers(members.len() - 1));
            is_explained = true;
        }
    }
    let listed = members
        .iter()
        .flat_map(|member| &member.instance.unicast_peers);
    let listed: BTreeSet<IpAddr> = listed.map(|peer| peer.value).collect();
    let are_all_given = members
        .iter()
        .all(|member| member.instance.unicast_peers.len() + 1 == members.len());
    if !is_explained && are_all_given && listed.len() > members.len() {
        let rare: Vec<_> = listed
            .into_iter()
            .filter(|ip| listings(members, *ip) == 1)
            .collect();
        let mut entries = members.iter().flat_map(|member| {
            member
                .instance
                .unicast_peers
                .iter()
                .map(move |peer| (member, peer))
        });
        if let Some((member, peer)) = entries.find(|(_, peer)| rare.contains(&peer.value)) {
            report(member, Some(&peer.line), Kind::TooManyAddresses(rare));
        }
    }
}

/// A node with the same `unicast_src_ip` as another, and that other.
fn copied_source(members: &[Member]) -> Option<(&Member, &Member)> {
    let source = |member: &Member| member.instance.source.as_ref().map(|source| source.value);
    members.iter().enumerate().find_map(|(index, copy)| {
        let ours = source(copy)?;
        let original = members[..index]
            .iter()
            .find(|earlier| source(earlier) == Some(ours))?;
        Some((copy, original))
    })
}

/// How many nodes list an address.
fn listings(members: &[Member], ip: IpAddr) -> usize {
    members
        .iter()
        .filter(|member| member.instance.sends_to(ip))
        .count()
}

/// Whether an address could be a typo for a node's.
fn is_alike(ip: IpAddr, node: &Member) -> bool {
    let mut sources = node.sources.iter();
    sources.any(|source| strsim::osa_distance(&source.to_string(), &ip.to_string()) <= 2)
}
