//! What the wire shows of one instance at one moment. Pure: it is worked out from a recording.

use std::cmp::Reverse;
use std::net::IpAddr;
use std::time::Duration;

use super::evidence::Evidence;
use super::holders::{Holder, HolderSearch};
use super::questions::lasting_address;
use crate::explain::model::network::{holds, keeps_copies, link_of, link_of_vip};
use crate::keepalived::agreement::Term;
use crate::keepalived::config::{Address, AuthType, Instance};
use crate::network::advert::{AH, VRRP};
use crate::network::interfaces::Link;
use crate::network::recording::Stream;

/// Room for a late advert, and for a question and its answer.
const MARGIN: Duration = Duration::from_millis(500);
/// A healthy group is watched for two intervals, in case a second master speaks, within these.
const SHORTEST_WATCH: Duration = Duration::from_secs(1);
const LONGEST_WATCH: Duration = Duration::from_millis(2500);
/// The least time for which a fault must show. An answer from a former holder counts for less.
pub(super) const SHORTEST_FAULT: Duration = Duration::from_millis(1750);

/// The least time that an election is given, however short `advert_int` is. A busy node is slow.
const SHORTEST_ELECTION: Duration = Duration::from_secs(2);

/// What the other facts lead one to expect, which decides how long to listen.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Expectation {
    /// keepalived has not started yet, so silence is no fault.
    Anything,
    OneMaster,
    /// keepalived has lately heard a master with other addresses, which only its adverts reveal.
    SecondMaster,
}

/// An instance, with the other nodes of its group as far as they can be heard.
#[derive(Debug, Clone)]
pub(crate) struct HeardGroup {
    pub(crate) instance: Instance,
    pub(crate) link: Link,
    /// The interface's first address that is no VIP.
    pub(crate) own_address: Option<IpAddr>,
    /// The adverts that leave this node, one stream for each destination.
    pub(crate) sent: Vec<Stream>,
    /// The others that advertise its router id or one of its addresses.
    pub(crate) masters: Vec<Master>,
    pub(crate) vips: Vec<Vip>,
    /// The unicast peers, apart from this node itself.
    listed_peers: Vec<IpAddr>,
    /// The unicast peers on this segment that were asked for and did not answer.
    pub(crate) absent_peers: Vec<IpAddr>,
    /// The router, if it was asked for and neither it nor any other host was heard.
    pub(crate) silent_gateway: Option<IpAddr>,
    /// Whether nobody advertises, and keepalived here has not begun to elect.
    is_early: bool,
    /// When the masters and the holders last changed.
    since: Duration,
    now: Duration,
}

/// Another host that advertises.
#[derive(Debug, Clone)]
pub(crate) struct Master {
    pub(crate) stream: Stream,
    /// Whether its adverts pass this node's input filter.
    pub(crate) is_delivered: bool,
    pub(crate) differences: Vec<Term>,
}

#[derive(Debug, Clone)]
pub(crate) struct Vip {
    pub(crate) ip: IpAddr,
    pub(crate) is_here: bool,
    /// The dummy or loopback interface on which this node has it, whoever is master.
    pub(crate) copy_on: Option<String>,
    pub(crate) others: Vec<Holder>,
    /// The interface on which to ask who has it, if asking is possible.
    pub(crate) segment: Option<u32>,
    /// How many times that was asked.
    pub(crate) asked: usize,
    /// Whether clients on the segment ask for it directly, and not through a router.
    pub(crate) is_on_segment: bool,
}

impl HeardGroup {
    /// `None` for an instance whose interface is absent or down.
    pub(super) fn of(instance: &Instance, evidence: &Evidence) -> Option<Self> {
        let (interfaces, recording, now) =
            (&evidence.interfaces, &evidence.recording, evidence.now);
        let link = link_of(interfaces, instance).filter(|link| link.is_up())?;
        let (mut sent, mut masters) = (Vec::new(), Vec::new());
        for stream in recording.streams() {
            if stream.link != link.index || !evidence.concerns(instance, stream) {
                continue;
            }
            if stream.is_outgoing {
                // A bridge also sends what it forwards for others.
                if interfaces.is_local(stream.packet.source) {
                    sent.push(stream.clone());
                }
                continue;
            }
            let delivery = recording.last_delivery(stream);
            masters.push(Master {
                stream: stream.clone(),
                is_delivered: delivery.is_some_and(|time| evidence.is_recent(stream, time)),
                differences: Term::differences(instance, &stream.packet),
            });
        }
        // A node that was reloaded with other settings is what its latest advert says.
        masters.sort_by_key(|master| (master.source(), Reverse(master.stream.last)));
        masters.dedup_by_key(|master| master.source());
        let mut own = interfaces.subnets_of(link.index).map(|subnet| subnet.ip);
        let peers = instance.unicast_peers.iter().map(|peer| peer.value);
        let peers = peers.filter(|peer| !interfaces.is_local(*peer));
        let is_absent = |ip: &IpAddr| {
            evidence.asked(link.index, *ip).len() >= 2 && !evidence.has_answered(link.index, *ip)
        };
        let vip = |address: &Address| Vip::of(address.ip, instance, link, &masters, evidence);
        Some(Self {
            is_early: sent.is_empty() && masters.is_empty() && now < evidence.elections_begin,
            instance: instance.clone(),
            link: link.clone(),
            own_address: own.find(|ip| !evidence.is_vip(*ip)),
            sent,
            vips: instance.addresses.iter().map(vip).collect(),
            masters,
            listed_peers: peers.clone().collect(),
            absent_peers: peers.filter(is_absent).collect(),
            silent_gateway: evidence.unheard_gateway(link.index).filter(is_absent),
            since: now,
            now,
        })
    }

    /// Takes over the age of the last look, if nothing has moved since.
    pub(super) fn follow(&mut self, earlier: &Self) {
        let sources =
            |group: &Self| -> Vec<IpAddr> { group.masters.iter().map(Master::source).collect() };
        let is_in_same_place = |(vip, earlier): (&Vip, &Vip)| {
            vip.is_here == earlier.is_here && vip.others.len() == earlier.others.len()
        };
        let has_same_speakers = (self.sends() == earlier.sends() || self.has_disagreement())
            && sources(self) == sources(earlier);
        // Adverts that keepalived discards for a bad checksum look right, and silence it by fits.
        let is_contested = (self.vips.iter()).any(|vip| vip.is_here && !vip.others.is_empty());
        if !self.is_early
            && self.instance.name == earlier.instance.name
            && (has_same_speakers || is_contested)
            && self.vips.iter().zip(&earlier.vips).all(is_in_same_place)
        {
            self.since = earlier.since;
        }
    }

    /// Whether keepalived discards some master's adverts, which may silence it or that master.
    pub(crate) fn has_disagreement(&self) -> bool {
        !self.masters.iter().all(Master::agrees)
    }

    /// Whether this node advertises, as a master does.
    pub(crate) fn sends(&self) -> bool {
        !self.sent.is_empty()
    }

    /// The priority in this node's adverts, weights included.
    pub(crate) fn own_priority(&self) -> Option<u8> {
        Some(self.sent.first()?.packet.advert.priority)
    }

    /// Whether any of the instance's VIPs is on this node.
    pub(crate) fn holds(&self) -> bool {
        self.vips.iter().any(|vip| vip.is_here)
    }

    /// Whether adverts cannot leave only because no unicast peer is there to be sent to.
    pub(crate) fn has_no_listener(&self) -> bool {
        self.instance.is_unicast() && self.absent_peers.len() == self.listed_peers.len()
    }

    /// Whether this node has a VIP and sends no advert, although there is someone to send to.
    pub(crate) fn is_mute(&self) -> bool {
        self.holds() && !self.sends() && !self.has_no_listener()
    }

    /// The IP protocol of the instance's adverts.
    pub(crate) fn protocol(&self) -> u8 {
        match &self.instance.authentication {
            Some(authentication) if authentication.kind.value == AuthType::Ah => AH,
            _ => VRRP,
        }
    }

    /// Where this node's adverts go, with the unicast peers that are absent last.
    pub(crate) fn destinations(&self) -> Vec<IpAddr> {
        if !self.instance.is_unicast() {
            return vec![self.instance.multicast_group.value];
        }
        let mut peers = self.listed_peers.clone();
        peers.sort_by_key(|peer| self.absent_peers.contains(peer));
        peers
    }

    /// Whether it is no moment of a failover: every master has advertised again since it formed.
    pub(crate) fn has_lasted(&self) -> bool {
        let interval = self.instance.advert_int.value;
        let theirs = self.masters.iter().map(|master| &master.stream);
        let mut streams = self.sent.iter().chain(theirs);
        let is_late =
            |stream: &Stream| stream.last + stream.packet.advert.interval * 2 + MARGIN < self.now;
        let has_repeated = |it: &Stream| it.last > self.since + it.packet.advert.interval / 2;
        let is_master_going =
            matches!(&self.masters[..], [master] if master.agrees() && is_late(&master.stream));
        self.now - self.since > SHORTEST_FAULT.max(interval + interval / 2)
            && (self.holds() || !is_master_going)
            && (self.has_disagreement() || streams.all(has_repeated))
    }

    /// Whether it has lasted longer than backups wait before one of them takes over.
    pub(crate) fn has_outlasted_an_election(&self) -> bool {
        let intervals = self.instance.missed_adverts.saturating_add(1);
        let election = self.instance.advert_int.value.saturating_mul(intervals);
        self.has_lasted() && self.now - self.since > election.max(SHORTEST_ELECTION) + MARGIN * 2
    }

    pub(super) fn needs_firewall(&self) -> bool {
        self.holds() && !self.sends()
            || self.masters.iter().any(|master| !master.is_delivered)
            || self.vips.iter().any(|vip| vip.copy_on.is_some())
    }

    /// Whether more listening would add nothing.
    pub(super) fn is_clear(&self, expectation: Expectation) -> bool {
        let watch =
            (self.instance.advert_int.value * 2 + MARGIN / 2).clamp(SHORTEST_WATCH, LONGEST_WATCH);
        let is_asked = |vip: &Vip| vip.segment.is_none() || vip.asked > 0;
        let has_asked = self.vips.iter().all(is_asked);
        let is_alone = self.masters.is_empty() && self.vips.iter().all(|vip| vip.others.is_empty());
        let is_as_expected = match expectation {
            Expectation::Anything => self.is_healthy() || is_alone,
            Expectation::OneMaster => self.is_healthy(),
            Expectation::SecondMaster if self.is_healthy() => return false,
            Expectation::SecondMaster => false,
        };
        is_as_expected && has_asked && self.now >= watch || self.has_outlasted_an_election()
    }

    /// Whether one node is master, holds every VIP, and is heard.
    pub(crate) fn is_healthy(&self) -> bool {
        let mut vips = self.vips.iter();
        match self.masters.as_slice() {
            [] => {
                (self.sends() || self.has_no_listener())
                    && self.silent_gateway.is_none()
                    && vips.all(|vip| vip.is_here && vip.others.is_empty())
            }
            [master] => {
                let is_agreed = master.is_delivered && master.agrees();
                is_agreed && !self.sends() && vips.all(Vip::is_served_elsewhere)
            }
            _ => false,
        }
    }
}

impl Master {
    pub(crate) fn source(&self) -> IpAddr {
        self.stream.packet.source
    }

    pub(crate) fn priority(&self) -> u8 {
        self.stream.packet.advert.priority
    }

    pub(crate) fn agrees(&self) -> bool {
        self.differences.is_empty()
    }

    /// Whether it has one of the instance's VIPs. If it agrees on them, it has those that adverts leave out.
    pub(crate) fn has(&self, vip: IpAddr) -> bool {
        self.stream.packet.advert.addresses.contains(&vip)
            || !self.differences.contains(&Term::Addresses)
    }
}

impl Vip {
    fn of(
        ip: IpAddr,
        instance: &Instance,
        base: &Link,
        masters: &[Master],
        evidence: &Evidence,
    ) -> Self {
        let (interfaces, questions) = (&evidence.interfaces, &evidence.questions);
        let link = link_of_vip(interfaces, instance, ip).unwrap_or(base);
        let can_ask = link.has_arp
            && link.is_up()
            && (ip.is_ipv4() || lasting_address(interfaces, link.index).is_some())
            && !questions.is_left_out(link.index, ip);
        let search = HolderSearch {
            instance,
            masters,
            link: link.index,
            vip: ip,
            evidence,
        };
        let mut links = interfaces.links_with(ip);
        let copy = links.find(|other| *other != link && keeps_copies(other));
        Self {
            ip,
            is_here: holds(interfaces, instance, ip),
            copy_on: copy.map(|link| link.name.clone()),
            others: search.holders(),
            segment: can_ask.then_some(link.index),
            asked: evidence.asked(link.index, ip).len(),
            is_on_segment: interfaces.is_on_segment(link.index, ip),
        }
    }

    fn is_served_elsewhere(&self) -> bool {
        let expects_answer = self.segment.is_some() && self.is_on_segment;
        !self.is_here
            && matches!(self.others.as_slice(), [holder] if holder.answers || !expects_answer)
    }
}
