//! Which addresses to ask about, and when. A healthy node asks only about its VIPs and its peers.

use std::collections::HashMap;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::time::Duration;

use super::evidence::Evidence;
use super::group::HeardGroup;
use super::holders::Sign;
use crate::network::Mac;
use crate::network::interfaces::{Interfaces, is_link_local};
use crate::network::listener::Captures;
use crate::network::neighbour::AddressQuery;

/// The most VIPs that are asked about on one segment.
pub(crate) const MAX_VIPS: usize = 16;
/// The time that a host has to answer.
const ANSWER_TIME: Duration = Duration::from_millis(300);
/// The shortest time between two questions about one address.
const REPEAT: Duration = Duration::from_millis(500);
/// How often to ask about an address that only serves to tell hosts apart.
const ATTEMPTS: usize = 2;
/// How many addresses on each side of this node's an unknown holder is asked about.
const NEARBY: u32 = 4;

/// An address to ask about on a segment, and of whom.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct QueryTarget {
    link: u32,
    ip: IpAddr,
    /// Absent to ask every host.
    host: Option<Mac>,
}

/// When each question was sent.
#[derive(Debug, Default)]
pub(super) struct SentQueries {
    sent: HashMap<QueryTarget, Vec<Duration>>,
}

/// What is worth asking now, the most important first.
pub(super) fn wanted(groups: &[HeardGroup], evidence: &Evidence) -> Vec<QueryTarget> {
    let mut topics = vips(groups);
    for group in groups {
        let mut details = hosts(group, evidence);
        details.retain(|topic| evidence.questions.times(*topic).len() < ATTEMPTS);
        topics.append(&mut details);
    }
    topics
}

/// The first VIP of every instance comes before the second of any.
fn vips(groups: &[HeardGroup]) -> Vec<QueryTarget> {
    let mut ranked: Vec<(usize, QueryTarget)> = Vec::new();
    for group in groups {
        let vips = group.vips.iter();
        let topics = vips.filter_map(|vip| Some(QueryTarget::everyone(vip.segment?, vip.ip)));
        ranked.extend(topics.enumerate());
    }
    ranked.sort();
    let mut counts: HashMap<u32, usize> = HashMap::new();
    ranked.retain(|(_, topic)| {
        let count = counts.entry(topic.link).or_default();
        *count += 1;
        *count <= MAX_VIPS
    });
    ranked.into_iter().map(|(_, topic)| topic).collect()
}

/// The questions that tell whose a hardware address is.
fn hosts(group: &HeardGroup, evidence: &Evidence) -> Vec<QueryTarget> {
    let (link, interfaces) = (group.link.index, &evidence.interfaces);
    let masters = group.masters.iter().map(|master| master.source());
    let listed = group.instance.unicast_peers.iter().map(|peer| peer.value);
    let mut addresses: Vec<IpAddr> = masters.chain(listed).collect();
    let mut topics = Vec::new();
    let holders = group.vips.iter().flat_map(|vip| &vip.others);
    for holder in holders.filter(|holder| holder.is_silent()) {
        // Whoever answers for this node's address answers for others too, and is a proxy.
        addresses.extend(group.own_address);
        addresses.extend(&evidence.known_peers);
        addresses.extend(interfaces.gateways(link));
        if let (Sign::OnlyTheVip, Some(IpAddr::V4(own))) = (holder.sign, group.own_address) {
            let host = holder.mac;
            topics.extend(nearby(own).map(|ip| QueryTarget { link, ip, host }));
        }
    }
    if let (Some(gateway), Some(IpAddr::V4(own))) =
        (evidence.unheard_gateway(link), group.own_address)
    {
        addresses.push(gateway);
        addresses.extend(nearby(own));
    }
    topics.splice(
        ..0,
        addresses.iter().map(|ip| QueryTarget::everyone(link, *ip)),
    );
    topics.retain(|topic| interfaces.is_on_segment(link, topic.ip));
    topics
}

/// The nodes of a cluster tend to be numbered in a row.
fn nearby(own: Ipv4Addr) -> impl Iterator<Item = IpAddr> {
    let own = own.to_bits();
    let numbers =
        (1..=NEARBY).flat_map(move |step| [own.wrapping_add(step), own.wrapping_sub(step)]);
    numbers.map(|number| Ipv4Addr::from_bits(number).into())
}

impl QueryTarget {
    fn everyone(link: u32, ip: IpAddr) -> Self {
        let host = None;
        Self { link, ip, host }
    }

    fn question(self, interfaces: &Interfaces) -> Option<AddressQuery> {
        let own = interfaces
            .link(self.link)
            .filter(|link| link.has_arp)?
            .mac?;
        let mut question = match self.ip {
            IpAddr::V4(ip) => AddressQuery::arp(own, ip),
            IpAddr::V6(ip) => {
                AddressQuery::solicitation(own, lasting_address(interfaces, self.link)?, ip)
            }
        };
        question.to = self.host.unwrap_or(question.to);
        Some(question)
    }
}

/// An interface's oldest link-local address. The kernel lists a VIP, which came later, before it.
pub(super) fn lasting_address(interfaces: &Interfaces, link: u32) -> Option<Ipv6Addr> {
    let usable = interfaces.addresses_of(link).filter(|it| !it.is_tentative);
    let link_local = usable.filter_map(|address| match address.subnet.ip {
        IpAddr::V6(ip) if is_link_local(ip.into()) => Some(ip),
        _ => None,
    });
    link_local.last()
}

impl SentQueries {
    /// Sends at most one question on each segment: the one that has waited longest.
    pub(super) fn ask(
        &mut self,
        mut due: Vec<QueryTarget>,
        listener: &Captures,
        interfaces: &Interfaces,
        now: Duration,
    ) {
        let last_sent = |topic: &QueryTarget| self.times(*topic).last().copied();
        due.retain(|topic| last_sent(topic).is_none_or(|time| time + REPEAT <= now));
        due.sort_by_key(last_sent);
        let mut busy = Vec::new();
        for topic in due {
            if !busy.contains(&topic.link)
                && let Some(question) = topic.question(interfaces)
                && listener.ask(topic.link, &question).is_ok()
            {
                busy.push(topic.link);
                self.sent.entry(topic).or_default().push(now);
            }
        }
    }

    pub(super) fn answerable(&self, link: u32, ip: IpAddr, now: Duration) -> &[Duration] {
        let times = self.times(QueryTarget::everyone(link, ip));
        &times[..times.partition_point(|time| *time + ANSWER_TIME <= now)]
    }

    /// Whether `ip` is left out because its segment has too many VIPs.
    pub(super) fn is_left_out(&self, link: u32, ip: IpAddr) -> bool {
        let asked = self.sent.keys().filter(|topic| topic.link == link);
        self.times(QueryTarget::everyone(link, ip)).is_empty() && asked.count() >= MAX_VIPS
    }

    fn times(&self, topic: QueryTarget) -> &[Duration] {
        self.sent.get(&topic).map_or(&[], Vec::as_slice)
    }
}
