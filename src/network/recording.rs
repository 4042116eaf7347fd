//! What was heard, summed up by sender, in bounded memory. Times count from the start.

use std::collections::HashMap;
use std::net::IpAddr;
use std::time::Duration;

use super::Mac;
use super::advert::Packet;
use super::listener::Event;

/// The most senders of each kind that are remembered: four times the router ids of a segment.
const MAX_SENDERS: usize = 1024;

#[derive(Debug, Clone, Default)]
pub(crate) struct Recording {
    /// The router ids of this node's instances.
    own_ids: Vec<u8>,
    /// Sorted by [`Stream::key`].
    streams: Vec<Stream>,
    /// When an advert from this source, with this router id, last passed the input filter.
    delivered: HashMap<(IpAddr, u8), Duration>,
    /// Sorted by [`Claimant::key`].
    claims: Vec<Claimant>,
    /// Whether adverts were left out because there were too many senders.
    pub(crate) is_partial: bool,
}

/// The adverts of one router id from one source to one destination.
#[derive(Debug, Clone, PartialEq, Eq)]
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
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Claimant {
    pub(crate) link: u32,
    pub(crate) ip: IpAddr,
    pub(crate) mac: Mac,
    pub(crate) last: Duration,
    /// Whether it ever told everyone unasked.
    pub(crate) announces: bool,
}

impl Stream {
    fn key(&self) -> (u32, u8, bool, IpAddr, IpAddr) {
        let packet = &self.packet;
        (
            self.link,
            packet.advert.router_id,
            self.is_outgoing,
            packet.source,
            packet.destination,
        )
    }
}

impl Claimant {
    fn key(&self) -> (u32, IpAddr, Mac) {
        (self.link, self.ip, self.mac)
    }
}

impl Recording {
    pub(crate) fn new(own_ids: Vec<u8>) -> Self {
        Self {
            own_ids,
            ..Self::default()
        }
    }

    /// Our own router ids have room beyond the others', so that strangers cannot crowd them out.
    fn room_for(&self, router_id: u8) -> usize {
        if self.own_ids.contains(&router_id) {
            2 * MAX_SENDERS
        } else {
            MAX_SENDERS
        }
    }

    pub(crate) fn add(&mut self, event: Event, now: Duration) {
        match event {
            Event::Sent { link, packet } => self.add_advert(link, true, None, packet, now),
            Event::Arrived { link, mac, packet } => self.add_advert(link, false, mac, packet, now),
            Event::Delivered { source, router_id } => {
                let key = (source, router_id);
                if self.delivered.len() < self.room_for(router_id)
                    || self.delivered.contains_key(&key)
                {
                    self.delivered.insert(key, now);
                } else {
                    self.is_partial = true;
                }
            }
            Event::Claimed { link, claim } => {
                self.add_claim(Claimant {
                    link,
                    ip: claim.ip,
                    mac: claim.mac,
                    last: now,
                    announces: claim.is_announcement,
                });
            }
        }
    }

    fn add_claim(&mut self, claimant: Claimant) {
        match self
            .claims
            .binary_search_by_key(&claimant.key(), Claimant::key)
        {
            Ok(index) => {
                self.claims[index].last = claimant.last;
                self.claims[index].announces |= claimant.announces;
            }
            Err(index) => self.claims.insert(index, claimant),
        }
        // A large segment has more hosts than are remembered. The silent ones make room.
        if self.claims.len() > MAX_SENDERS {
            let oldest = (0..self.claims.len()).min_by_key(|&index| self.claims[index].last);
            self.claims.remove(oldest.unwrap_or_default());
        }
    }

    fn add_advert(
        &mut self,
        link: u32,
        is_outgoing: bool,
        mac: Option<Mac>,
        packet: Packet,
        now: Duration,
    ) {
        let room = self.room_for(packet.advert.router_id);
        let stream = Stream {
            link,
            is_outgoing,
            mac,
            packet,
            count: 1,
            last: now,
        };
        match self
            .streams
            .binary_search_by_key(&stream.key(), Stream::key)
        {
            Ok(index) => {
                let earlier = &mut self.streams[index];
                *earlier = Stream {
                    count: earlier.count.saturating_add(1),
                    ..stream
                };
            }
            Err(_) if self.streams.len() >= room => self.is_partial = true,
            Err(index) => self.streams.insert(index, stream),
        }
    }

    pub(crate) fn streams(&self) -> impl Iterator<Item = &Stream> {
        self.streams.iter()
    }

    pub(crate) fn claimants(&self) -> impl Iterator<Item = &Claimant> {
        self.claims.iter()
    }

    pub(crate) fn claimants_of(&self, link: u32, ip: IpAddr) -> impl Iterator<Item = &Claimant> {
        let first =
            (self.claims).partition_point(|claimant| (claimant.link, claimant.ip) < (link, ip));
        let later = self.claims[first..].iter();
        later.take_while(move |claimant| (claimant.link, claimant.ip) == (link, ip))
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
    use crate::network::neighbour::Claim;

    #[test]
    fn a_flood_of_senders_is_bounded_and_known_ones_still_count() {
        let packet = Packet::parse(include_bytes!("../../tests/fuzz/inputs/packet/v2-pass"));
        let packet = packet.unwrap();
        let mut recording = Recording::default();
        for number in (0..2 * MAX_SENDERS as u32).chain([0]) {
            let (link, mac, source) = (2, None, Ipv4Addr::from_bits(number).into());
            let now = Duration::from_millis(number.into());
            let packet = Packet {
                source,
                ..packet.clone()
            };
            recording.add(Event::Arrived { link, mac, packet }, now);
            let claim = Claim {
                ip: source,
                mac: Mac([2; 6]),
                is_announcement: false,
            };
            recording.add(Event::Claimed { link, claim }, now);
        }
        assert!(recording.is_partial);
        assert_eq!(recording.streams().count(), MAX_SENDERS);
        assert_eq!(recording.claimants().count(), MAX_SENDERS);
        assert_eq!(recording.streams().next().unwrap().count, 2);
    }

    #[test]
    fn strangers_do_not_crowd_out_our_own_router_id() {
        let ours = Packet::parse(include_bytes!("../../tests/fuzz/inputs/packet/v2-pass")).unwrap();
        let mut recording = Recording::new(vec![ours.advert.router_id]);
        let strangers = (0..2 * MAX_SENDERS as u32).map(|number| {
            let mut packet = ours.clone();
            packet.source = Ipv4Addr::from_bits(number).into();
            packet.advert.router_id += 1;
            packet
        });
        for packet in strangers.chain([ours.clone()]) {
            let (source, router_id) = (packet.source, packet.advert.router_id);
            let (link, mac) = (2, None);
            recording.add(Event::Arrived { link, mac, packet }, Duration::ZERO);
            recording.add(Event::Delivered { source, router_id }, Duration::ZERO);
        }
        let stream = recording.streams().find(|stream| stream.packet == ours);
        assert!(recording.last_delivery(stream.unwrap()).is_some());
    }
}
