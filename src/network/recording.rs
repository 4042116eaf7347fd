//! What was heard, summed up by sender, in bounded memory. Times count from the start.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::time::Duration;

use super::Mac;
use super::advert::Packet;
use super::listener::Event;

/// The most senders of each kind that are remembered: four times the router ids of a segment.
const MAX_SENDERS: usize = 1024;

#[derive(Debug, Clone, Default)]
pub(crate) struct Recording {
    streams: BTreeMap<StreamKey, Stream>,
    /// When an advert from this source, with this router id, last passed the input filter.
    delivered: BTreeMap<(IpAddr, u8), Duration>,
    claims: BTreeMap<(u32, IpAddr, Mac), Claimant>,
    /// How often a host has asked who has an address.
    searches: BTreeMap<(Mac, IpAddr), u32>,
    /// Whether adverts were left out because there were too many senders.
    pub(crate) is_partial: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct StreamKey {
    link: u32,
    router_id: u8,
    is_outgoing: bool,
    source: IpAddr,
    destination: IpAddr,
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
    pub(crate) first: Duration,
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

impl Recording {
    pub(crate) fn add(&mut self, event: Event, now: Duration) {
        match event {
            Event::Sent { link, packet } => self.add_advert(link, true, None, packet, now),
            Event::Arrived { link, mac, packet } => self.add_advert(link, false, mac, packet, now),
            Event::Delivered { source, router_id } => {
                self.is_partial |= !insert(&mut self.delivered, (source, router_id), now);
            }
            Event::Claimed { link, claim } => {
                if let Some(sought) = claim.seeks {
                    let count = self
                        .searches
                        .get(&(claim.mac, sought))
                        .copied()
                        .unwrap_or(0);
                    insert(
                        &mut self.searches,
                        (claim.mac, sought),
                        count.saturating_add(1),
                    );
                }
                let key = (link, claim.ip, claim.mac);
                let earlier = self.claims.get(&key);
                let claimant = Claimant {
                    link,
                    ip: claim.ip,
                    mac: claim.mac,
                    last: now,
                    announces: claim.is_announcement || earlier.is_some_and(|old| old.announces),
                };
                // A large segment has more hosts than are remembered. The silent ones make room.
                if earlier.is_none() && self.claims.len() >= MAX_SENDERS {
                    let oldest = self.claims.iter().min_by_key(|(_, old)| old.last);
                    if let Some((&oldest, _)) = oldest {
                        self.claims.remove(&oldest);
                    }
                }
                self.claims.insert(key, claimant);
            }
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
        let key = StreamKey {
            link,
            router_id: packet.advert.router_id,
            is_outgoing,
            source: packet.source,
            destination: packet.destination,
        };
        let earlier = self.streams.get(&key);
        let stream = Stream {
            link,
            is_outgoing,
            mac,
            packet,
            count: earlier.map_or(1, |old| old.count.saturating_add(1)),
            first: earlier.map_or(now, |old| old.first),
            last: now,
        };
        self.is_partial |= !insert(&mut self.streams, key, stream);
    }

    pub(crate) fn streams(&self) -> impl Iterator<Item = &Stream> {
        self.streams.values()
    }

    pub(crate) fn claimants(&self) -> impl Iterator<Item = &Claimant> {
        self.claims.values()
    }

    pub(crate) fn claimants_of(&self, link: u32, ip: IpAddr) -> impl Iterator<Item = &Claimant> {
        let hosts = (link, ip, Mac([0; 6]))..=(link, ip, Mac::BROADCAST);
        self.claims.range(hosts).map(|(_, claimant)| claimant)
    }

    /// The addresses that a host asks about again and again, as it does when nobody answers.
    pub(crate) fn sought_in_vain(&self, host: Mac) -> impl Iterator<Item = IpAddr> {
        self.searches
            .iter()
            .filter(move |((mac, _), count)| *mac == host && **count >= 3)
            .map(|((_, sought), _)| *sought)
    }

    /// When one of a stream's adverts last passed the input filter.
    pub(crate) fn last_delivery(&self, stream: &Stream) -> Option<Duration> {
        let key = (stream.packet.source, stream.packet.advert.router_id);
        self.delivered.get(&key).copied()
    }
}

/// Stores a value unless its key is new and the map is full.
fn insert<K: Ord, V>(map: &mut BTreeMap<K, V>, key: K, value: V) -> bool {
    let fits = map.len() < MAX_SENDERS || map.contains_key(&key);
    if fits {
        map.insert(key, value);
    }
    fits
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
                seeks: None,
            };
            recording.add(Event::Claimed { link, claim }, now);
        }
        assert!(recording.is_partial);
        assert_eq!(recording.streams().count(), MAX_SENDERS);
        assert_eq!(recording.claimants().count(), MAX_SENDERS);
        assert_eq!(recording.streams().next().unwrap().count, 2);
    }
}
