//! Which other hosts have a VIP, and how likely each is to be one of the cluster's nodes.

use std::net::IpAddr;
use std::time::Duration;

use super::evidence::Evidence;
use super::group::Master;
use crate::keepalived::config::Instance;
use crate::network::Mac;
use crate::network::recording::Claimant;

/// An answer counts for this long, so that one lost packet changes nothing.
const ANSWER_LIFE: Duration = Duration::from_millis(1200);

/// Another host that has a VIP.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Holder {
    /// An address of its own, if one is known.
    pub(crate) address: Option<IpAddr>,
    pub(crate) mac: Option<Mac>,
    pub(crate) sign: Sign,
    /// Whether it answers when asked who has the VIP.
    pub(crate) answers: bool,
}

/// The strongest sign of what a holder is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Sign {
    /// Its adverts list the VIP.
    Advertises,
    /// It has the address of a known peer.
    KnownPeer,
    /// It uses VRRP's hardware address, or announces the VIP as a master does.
    ActsAsMaster,
    /// It has an address of its own beside the VIP, as a node would.
    SecondAddress,
    /// It is this segment's router, or none of the peers that the config lists.
    NotAPeer,
    OnlyTheVip,
}

impl Holder {
    /// Whether none of its adverts arrives.
    pub(crate) fn is_silent(&self) -> bool {
        self.sign != Sign::Advertises
    }

    /// The holder as a message names it.
    pub(crate) fn name(&self) -> String {
        match (self.address, self.mac) {
            (Some(address), _) => address.to_string(),
            (None, Some(mac)) => mac.to_string(),
            (None, None) => "another host".to_owned(),
        }
    }
}

/// A VIP on a segment, with what is known there.
pub(super) struct HolderSearch<'a> {
    pub(super) instance: &'a Instance,
    pub(super) masters: &'a [Master],
    pub(super) link: u32,
    pub(super) vip: IpAddr,
    pub(super) evidence: &'a Evidence,
}

impl HolderSearch<'_> {
    pub(super) fn holders(&self) -> Vec<Holder> {
        let mut answers = self.answers();
        let mut holders = Vec::new();
        for master in self.masters.iter().filter(|master| master.has(self.vip)) {
            let before = answers.len();
            answers.retain(|answer| !self.is_same_host(master, answer.mac));
            holders.push(Holder {
                address: Some(master.source()),
                mac: master.stream.mac,
                sign: Sign::Advertises,
                answers: answers.len() < before,
            });
        }
        // A bond, or a virtual link, may answer from another hardware address than adverts use.
        if let ([master], [_]) = (holders.as_mut_slice(), answers.as_slice())
            && !master.answers
        {
            master.answers = true;
            return holders;
        }
        // Linux answers on every interface, the virtual ones of a node's other instances too.
        let is_of_another = |answer: &&Claimant| {
            let id = answer.mac.virtual_router_id();
            id.is_some() && id != self.instance.vrid()
        };
        if !holders.is_empty() || !answers.iter().all(is_of_another) {
            answers.retain(|answer| !is_of_another(answer));
        }
        for answer in answers {
            let holder = self.identify(answer);
            // A host with two interfaces on the segment answers on both.
            let mut known = holders.iter().filter_map(|known| known.address);
            if !known.any(|address| Some(address) == holder.address) {
                holders.push(holder);
            }
        }
        holders
    }

    fn answers(&self) -> Vec<&Claimant> {
        let now = self.evidence.now;
        let last_asked = self.evidence.asked(self.link, self.vip).last();
        let is_fresh = |claimant: &Claimant| {
            claimant.last + ANSWER_LIFE >= now || last_asked.is_some_and(|at| claimant.last >= *at)
        };
        let claimants = self.evidence.recording.claimants_of(self.link, self.vip);
        claimants
            .filter(|claimant| is_fresh(claimant))
            .filter(|claimant| !self.is_own(claimant.mac) && !self.is_proxy(claimant.mac))
            .collect()
    }

    /// Every master has the same virtual address, so an answer from it that arrives is another's.
    fn is_own(&self, mac: Mac) -> bool {
        let mut links = self.evidence.interfaces.links.iter();
        links.any(|link| link.mac == Some(mac) && !link.is_alias_of(self.link))
    }

    /// Some clouds and routers answer for addresses that they do not have.
    fn is_proxy(&self, mac: Mac) -> bool {
        let interfaces = &self.evidence.interfaces;
        let addresses = self.addresses_of(mac);
        let is_gateway = |ip: &IpAddr| interfaces.gateways(self.link).any(|gateway| gateway == *ip);
        let is_other_peer = |ip: &IpAddr| self.is_peer(*ip) && !is_gateway(ip);
        addresses.iter().any(|ip| interfaces.is_local(*ip))
            || addresses.iter().any(is_gateway) && addresses.iter().any(is_other_peer)
    }

    fn is_same_host(&self, master: &Master, mac: Mac) -> bool {
        master.stream.mac == Some(mac)
            || mac.virtual_router_id() == Some(master.stream.packet.advert.router_id)
            || self.addresses_of(mac).contains(&master.source())
    }

    fn identify(&self, answer: &Claimant) -> Holder {
        let addresses = self.addresses_of(answer.mac);
        let peer = addresses.iter().copied().find(|ip| self.is_peer(*ip));
        let mut gateways = self.evidence.interfaces.gateways(self.link);
        let mut listed = self.instance.unicast_peers.iter();
        let sign = if peer.is_some() {
            Sign::KnownPeer
        } else if answer.announces || answer.mac.virtual_router_id() == self.instance.vrid() {
            Sign::ActsAsMaster
        } else if gateways.any(|gateway| addresses.contains(&gateway))
            || self.instance.is_unicast()
                && listed.all(|peer| self.evidence.has_answered(self.link, peer.value))
        {
            Sign::NotAPeer
        } else if addresses.is_empty() {
            Sign::OnlyTheVip
        } else {
            Sign::SecondAddress
        };
        Holder {
            address: peer.or(addresses.first().copied()),
            mac: Some(answer.mac),
            sign,
            answers: true,
        }
    }

    fn is_peer(&self, ip: IpAddr) -> bool {
        self.evidence.known_peers.contains(&ip) || self.instance.sends_to(ip)
    }

    /// The addresses, VIPs apart, that go with a hardware address. IPv4 comes first.
    fn addresses_of(&self, mac: Mac) -> Vec<IpAddr> {
        let claimants = self.evidence.recording.claimants();
        let heard = claimants.map(|it| (it.link, it.mac, it.ip));
        let neighbours = self.evidence.interfaces.neighbours.iter();
        let all = heard.chain(neighbours.map(|it| (it.link, it.mac, it.ip)));
        let own = all.filter(|it| (it.0, it.1) == (self.link, mac));
        let mut addresses: Vec<IpAddr> = own.map(|(.., ip)| ip).collect();
        addresses.retain(|ip| !self.evidence.is_vip(*ip));
        addresses.sort();
        addresses.dedup();
        addresses
    }
}
