//! What has been heard so far, and which of it concerns an instance.

use std::net::IpAddr;
use std::time::Duration;

use super::group::SHORTEST_FAULT;
use super::questions::SentQueries;
use crate::keepalived::agreement::Term;
use crate::keepalived::config::Instance;
use crate::network::interfaces::Interfaces;
use crate::network::recording::{Recording, Stream};

/// Everything that is known of the groups.
pub(super) struct Evidence<'a> {
    pub(super) instances: &'a [Instance],
    pub(super) known_peers: &'a [IpAddr],
    pub(super) interfaces: &'a Interfaces,
    pub(super) recording: &'a Recording,
    pub(super) questions: &'a SentQueries,
    pub(super) elections_begin: Duration,
    pub(super) now: Duration,
}

impl Evidence<'_> {
    pub(super) fn has_answered(&self, link: u32, ip: IpAddr) -> bool {
        self.recording.claimants_of(link, ip).next().is_some()
    }

    /// A segment's IPv4 router, for as long as the kernel has not found it and nobody was heard.
    pub(super) fn unheard_gateway(&self, link: u32) -> Option<IpAddr> {
        let gateway = self.interfaces.gateways(link).find(IpAddr::is_ipv4)?;
        let mut known = self.interfaces.neighbours.iter();
        let (mut claimants, mut streams) = (self.recording.claimants(), self.recording.streams());
        let is_heard = known.any(|entry| entry.link == link && entry.ip == gateway)
            || claimants.any(|claimant| claimant.link == link)
            || streams.any(|stream| stream.link == link && !stream.is_outgoing);
        (!is_heard).then_some(gateway)
    }

    /// Whether a stream may still be going on, if it was last seen at `time`.
    pub(super) fn is_recent(&self, stream: &Stream, time: Duration) -> bool {
        time + overdue(stream.packet.advert.interval) >= self.now
    }

    /// Whether a master that disagrees may be there still, though it has stopped advertising.
    ///
    /// keepalived restarts its advert timer at each advert with its router id, even one that it
    /// discards. So of two masters that disagree, the slower one is seldom heard.
    fn is_silenced(&self, instance: &Instance, stream: &Stream) -> bool {
        let addresses = stream.packet.advert.addresses.iter().copied();
        let mut shared = addresses.filter(|ip| instance.has_address(*ip));
        let is_answered = |vip| {
            let mut claimants = self.recording.claimants_of(stream.link, vip);
            claimants.any(|claimant| claimant.last + SHORTEST_FAULT >= self.now)
        };
        !stream.is_outgoing
            && !Term::differences(instance, &stream.packet).is_empty()
            && (shared.clone().next().is_none() || shared.any(is_answered))
    }

    pub(super) fn concerns(&self, instance: &Instance, stream: &Stream) -> bool {
        let packet = &stream.packet;
        let lists_address_of = |instance: &Instance| {
            packet
                .advert
                .addresses
                .iter()
                .any(|ip| instance.has_address(*ip))
        };
        let has_our_id = instance.vrid() == Some(packet.advert.router_id);
        let reaches_keepalived = if packet.destination.is_multicast() {
            !instance.is_unicast() && packet.destination == instance.multicast_group.value
        } else {
            true
        };
        // A switch may flood unicast meant for others, and a second interface hears our own.
        let is_for_us =
            packet.destination.is_multicast() || self.interfaces.is_local(packet.destination);
        let mut links = self.interfaces.links.iter();
        let is_echo = self.interfaces.is_local(packet.source)
            && !instance.has_address(packet.source)
            && (stream.mac.is_none() || links.any(|link| link.mac == stream.mac));
        packet.source.is_ipv6() == instance.is_ipv6
            && packet.advert.priority > 0
            && (self.is_recent(stream, stream.last) || self.is_silenced(instance, stream))
            && (stream.is_outgoing || is_for_us && !is_echo)
            && (lists_address_of(instance)
                || has_our_id && reaches_keepalived && !self.instances.iter().any(lists_address_of))
    }
}

/// The silence after which backups take a master that advertises at this interval to be gone.
fn overdue(interval: Duration) -> Duration {
    (interval * 3).max(SHORTEST_FAULT)
}
