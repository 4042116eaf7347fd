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
#[derive(Default)]
pub(super) struct Evidence {
    pub(super) instances: Vec<Instance>,
    /// Addresses of other nodes, known otherwise than from `unicast_peer`.
    pub(super) known_peers: Vec<IpAddr>,
    pub(super) interfaces: Interfaces,
    pub(super) recording: Recording,
    pub(super) questions: SentQueries,
    /// Silence before this time is no fault.
    pub(super) elections_begin: Duration,
    /// Everything that arrived before this time is in the recording, however busy the node is.
    pub(super) now: Duration,
}

impl Evidence {
    pub(super) fn is_vip(&self, ip: IpAddr) -> bool {
        self.instances.iter().any(|it| it.has_address(ip))
    }

    /// When every host was asked about `ip`, leaving out what there has been no time to answer.
    pub(super) fn asked(&self, link: u32, ip: IpAddr) -> &[Duration] {
        self.questions.answerable(link, ip, self.now)
    }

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
        // Backups take a master to be gone after three intervals.
        time + (stream.packet.advert.interval * 3).max(SHORTEST_FAULT) >= self.now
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
        let listed = &packet.advert.addresses;
        let lists_address_of = |it: &Instance| listed.iter().any(|ip| it.has_address(*ip));
        let has_own_id = instance.vrid() == Some(packet.advert.router_id);
        let reaches_keepalived = !packet.destination.is_multicast()
            || !instance.is_unicast() && packet.destination == instance.multicast_group.value;
        // A switch may flood unicast meant for others, and a second interface hears this node's.
        let is_for_node =
            packet.destination.is_multicast() || self.interfaces.is_local(packet.destination);
        let mut links = self.interfaces.links.iter();
        let is_echo = self.interfaces.is_local(packet.source)
            && !instance.has_address(packet.source)
            && (stream.mac.is_none() || links.any(|link| link.mac == stream.mac));
        packet.source.is_ipv6() == instance.is_ipv6
            && packet.advert.priority > 0
            && (self.is_recent(stream, stream.last) || self.is_silenced(instance, stream))
            && (stream.is_outgoing || is_for_node && !is_echo)
            && (lists_address_of(instance)
                || has_own_id && reaches_keepalived && !self.instances.iter().any(lists_address_of))
    }
}
