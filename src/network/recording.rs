//! What was heard, summed up by sender, in bounded memory. Times count from the start.

use std::collections::{BTreeMap, HashMap};
use std::net::IpAddr;
use std::time::Duration;

use super::Mac;
use super::advert::Packet;
use super::listener::Event;
use super::neighbour::Claim;

/// The most senders of each kind that are remembered: four times the router ids of a segment.
const MAX_SENDERS: usize = 1024;

#[derive(Debug, Clone, Default)]
pub(crate) struct Recording {
    /// The router ids of this node's instances.
    pub(crate) own_ids: Vec<u8>,
    /// By interface, router id, direction, source and destination.
    streams: BTreeMap<(u32, u8, bool, IpAddr, IpAddr), Stream>,
    /// When an advert from this source, with this router id, last passed the input filter.
    delivered: HashMap<(IpAddr, u8), Duration>,
    claims: BTreeMap<(u32, IpAddr, Mac), Claimant>,
    /// Whether adverts were left out because there were too many senders.
    pub(crate) is_partial: bool,
}

/// The adverts of one router id from one source to one destination.
#[derive(Debug, Clone)]
pub(crate) struct Stream {
    pub(crate) link: u32,
    pub(crate) is_outgoing: bool,
    pub(crate) mac: Option<Mac>,
    /// The latest of them.
    pub(crate) packet: Packet,
    pub(crate) count: u32,
    pub(crate) last: Duration,
}

/// A host that says it has an address.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Claimant {
    pub(crate) link: u32,
    pub(crate) ip: IpAddr,
    pub(crate) mac: Mac,
    pub(crate) last: Duration,
    /// Whether it ever told everyone unasked.
    pub(crate) announces: bool,
}

impl Recording {
    pub(crate) fn add(&mut self, event: Event, now: Duration) {
        let (link, is_outgoing, mac, packet) = match event {
            Event::Sent(link, packet) => (link, true, None, packet),
            Event::Arrived(link, mac, packet) => (link, false, mac, packet),
            Event::Claimed(link, claim) => return self.add_claim(link, claim, now),
            Event::Delivered { source, router_id } => {
                let key = (source, router_id);
                if self.delivered.contains_key(&key) || self.admits(self.delivered.len(), router_id)
                {
                    self.delivered.insert(key, now);
                }
                return;
            }
        };
        let id = packet.advert.router_id;
        let key = (link, id, is_outgoing, packet.source, packet.destination);
        let earlier = self.streams.get(&key).map_or(0, |stream| stream.count);
        if earlier > 0 || self.admits(self.streams.len(), id) {
            let stream = Stream {
                link,
                is_outgoing,
                mac,
                packet,
                count: earlier.saturating_add(1),
                last: now,
            };
            self.streams.insert(key, stream);
        }
    }

    /// This node's router ids have room beyond the others', so that strangers cannot crowd them out.
    fn admits(&mut self, senders: usize, router_id: u8) -> bool {
        let shares = if self.own_ids.contains(&router_id) {
            2
        } else {
            1
        };
        self.is_partial |= senders >= shares * MAX_SENDERS;
        senders < shares * MAX_SENDERS
    }

    fn add_claim(&mut self, link: u32, claim: Claim, now: Duration) {
        let (ip, mac) = (claim.ip, claim.mac);
        let has_announced = matches!(self.claims.get(&(link, ip, mac)), Some(it) if it.announces);
        let claimant = Claimant {
            link,
            ip,
            mac,
            last: now,
            announces: has_announced || claim.is_announcement,
        };
        self.claims.insert((link, ip, mac), claimant);
        // A large segment has more hosts than are remembered. The silent ones make room.
        if self.claims.len() > MAX_SENDERS
            && let Some((&oldest, _)) = self.claims.iter().min_by_key(|(_, it)| it.last)
        {
            self.claims.remove(&oldest);
        }
    }

    pub(crate) fn streams(&self) -> impl Iterator<Item = &Stream> {
        self.streams.values()
    }

    pub(crate) fn claimants(&self) -> impl Iterator<Item = &Claimant> {
        self.claims.values()
    }

    pub(crate) fn claimants_of(&self, link: u32, ip: IpAddr) -> impl Iterator<Item = &Claimant> {
        let any_host = (link, ip, Mac([0; 6]))..=(link, ip, Mac::BROADCAST);
        self.claims.range(any_host).map(|(_, claimant)| claimant)
    }

    /// When one of a stream's adverts last passed the input filter.
    pub(crate) fn last_delivery(&self, stream: &Stream) -> Option<Duration> {
        let key = (stream.packet.source, stream.packet.advert.router_id);
        self.delivered.get(&key).copied()
    }
}

#[cfg(test)]
mod tests {
    use std::net::Ipv4Addr;

    use super::*;

    /// Each sender's advert arrives and is delivered, and it claims its address.
    fn hear(recording: &mut Recording, router_id: u8, senders: impl IntoIterator<Item = usize>) {
        let packet = Packet::parse(include_bytes!("../../tests/fuzz/inputs/packet/v2-pass"));
        for number in senders {
            let mut packet = packet.clone().unwrap();
            let now = Duration::from_millis(number as u64);
            let source = Ipv4Addr::from_bits(number as u32).into();
            (packet.source, packet.advert.router_id) = (source, router_id);
            let claim = Claim {
                ip: source,
                mac: Mac([2; 6]),
                is_announcement: false,
            };
            recording.add(Event::Arrived(2, None, packet), now);
            recording.add(Event::Delivered { source, router_id }, now);
            recording.add(Event::Claimed(2, claim), now);
        }
    }

    #[test]
    fn a_flood_of_strangers_is_bounded_and_crowds_out_no_known_sender_or_own_id() {
        let mut recording = Recording::default();
        recording.own_ids.push(51);
        hear(&mut recording, 52, (0..2 * MAX_SENDERS).chain([0]));
        assert!(recording.is_partial);
        assert_eq!(recording.streams().count(), MAX_SENDERS);
        assert_eq!(recording.claimants().count(), MAX_SENDERS);
        assert_eq!(recording.streams().next().unwrap().count, 2);

        hear(&mut recording, 51, [9999]);
        let own = recording
            .streams()
            .find(|it| it.packet.advert.router_id == 51);
        assert!(recording.last_delivery(own.unwrap()).is_some());
    }
}
