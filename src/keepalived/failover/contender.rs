//! Sets one instance against the other nodes of its group.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use super::{Conditions, KnownBy, Prediction, Rival, WhyItStays};
use crate::keepalived::config::{Config, DEFAULT_PRIORITY, Instance, Track};
use crate::keepalived::priority;

/// An instance, with what it is up against.
pub(super) struct Contender<'a> {
    pub(super) instance: Arc<Instance>,
    conditions: &'a Conditions,
    /// What its checks add while they pass.
    bonus: i32,
    /// `None` if no peer's config was given.
    peers: Option<Vec<PeerInstance<'a>>>,
}

/// A peer's instance of the same virtual router.
struct PeerInstance<'a> {
    file: &'a PathBuf,
    instance: &'a Instance,
    healthy_priority: u8,
}

impl<'a> Contender<'a> {
    pub(super) fn new(
        instance: &Instance,
        conditions: &'a Conditions,
        peers: &[&'a Config],
    ) -> Self {
        let found = peers
            .iter()
            .filter_map(|peer| PeerInstance::find(instance, peer));
        let mut counterparts = peers
            .iter()
            .filter_map(|peer| peer.counterpart_of(instance));
        let are_known = !peers.is_empty() && !counterparts.any(|twin| twin.has_unknown_value);
        let effects = instance
            .active_tracks()
            .map(|track| conditions.effect(track));
        Self {
            instance: Arc::new(instance.clone()),
            conditions,
            bonus: effects.sum(),
            peers: are_known.then(|| found.collect()),
        }
    }

    pub(super) fn predict(
        &self,
        track: &Track,
        detection: Duration,
        partners: &[&Self],
    ) -> Prediction {
        let failing = self.failing_priority(track);
        let rivals = self.rivals(track, failing);
        let rival = rivals
            .iter()
            .max_by_key(|rival| (rival.beats(failing), rival.priority));
        let holds_back = |partner: &&&Self| failing.is_some() && partner.stays_ahead(track);
        let stays = match (rival, partners.iter().find(holds_back)) {
            _ if !self.conditions.can_fail(track) => Some(WhyItStays::NeverFails),
            _ if track.weight.value.reverse => Some(WhyItStays::Reversed),
            (None, _) => Some(WhyItStays::NoPeer),
            (_, Some(partner)) => Some(WhyItStays::SyncGroup(partner.instance.name.clone())),
            (Some(rival), _) if rival.beats(failing) => None,
            (Some(rival), _) if !rival.preempts => Some(WhyItStays::NoPreempt),
            (Some(_), _) => Some(WhyItStays::Priority),
        };
        let election = rival.map(|rival| rival.election(&self.instance, failing.is_none()));
        let healthy_priority = priority::with_bonus(&self.instance, self.bonus);
        let losers = rivals.iter().filter(|rival| !rival.beats(failing));
        let mut priorities: Vec<u8> = rivals.iter().map(|rival| rival.priority).collect();
        priorities.push(healthy_priority);
        priorities.sort_unstable();
        priorities.pop();
        let mut backups = priorities.chunk_by(u8::eq);
        let own_address = self.instance.source.as_ref().map(|source| source.value);
        let listed = self.instance.unicast_peers.iter();
        let listed = listed
            .filter(|peer| Some(peer.value) != own_address)
            .count();
        Prediction {
            left_behind: losers.min_by_key(|rival| rival.priority).cloned(),
            tied_backups: backups.find(|tied| tied.len() > 1).map(|tied| tied[0]),
            knows_every_node: match &self.peers {
                Some(peers) => peers.len() >= listed,
                None => {
                    listed == 1
                        && rivals
                            .iter()
                            .all(|rival| rival.known_by != KnownBy::Assumed)
                }
            },
            instance: self.instance.clone(),
            track: track.clone(),
            healthy_priority,
            failing_priority: failing,
            stays,
            rival: rival.cloned(),
            detection,
            election: election.unwrap_or_default(),
            held_when_all_fail: failing.is_some() || rivals.iter().any(|rival| rival.survives),
        }
    }

    /// The priority while the check that `track` names fails; `None` is the FAULT state.
    fn failing_priority(&self, track: &Track) -> Option<u8> {
        let mut bonus = self.bonus;
        let own = self
            .instance
            .active_tracks()
            .find(|own| own.names_same(track));
        if let Some(own) = own.filter(|own| self.conditions.can_fail(own)) {
            let weight = own.weight.value;
            if weight.faults(false) {
                return None;
            }
            bonus += weight.effect(false) - weight.effect(true);
        }
        Some(priority::with_bonus(&self.instance, bonus))
    }

    /// Whether no peer would claim this instance when that check fails.
    fn stays_ahead(&self, track: &Track) -> bool {
        if self.peers.is_none() {
            // It holds the VIP by its priority, and only a check of its own can lower that.
            return !self
                .instance
                .active_tracks()
                .any(|own| own.names_same(track));
        }
        let failing = self.failing_priority(track);
        !self
            .rivals(track, failing)
            .iter()
            .any(|rival| rival.beats(failing))
    }

    fn rivals(&self, track: &Track, failing: Option<u8>) -> Vec<Rival> {
        if let Some(peers) = &self.peers {
            return peers.iter().map(|twin| twin.rival(track)).collect();
        }
        let ours = &self.instance;
        let usual = DEFAULT_PRIORITY.min(ours.priority.value - 1);
        let assumed = Rival {
            known_by: KnownBy::Assumed,
            priority: priority::clamp(i32::from(usual) + self.bonus),
            preempts: ours.nopreempt.is_none(),
            preempt_delay: ours.preempt_delay.value,
            missed_adverts: ours.missed_adverts,
            survives: !track.weight.value.faults(false),
        };
        // Backups are silent, so a node that is heard and would lose rules out no other.
        let heard = self
            .conditions
            .heard
            .iter()
            .filter(|heard| heard.instance == ours.name);
        let heard = heard.map(|heard| Rival {
            known_by: KnownBy::Heard(heard.sender),
            priority: heard.priority,
            ..assumed.clone()
        });
        let winner = heard
            .filter(|rival| rival.beats(failing))
            .max_by_key(|rival| rival.priority);
        vec![winner.unwrap_or(assumed)]
    }
}

impl<'a> PeerInstance<'a> {
    fn find(ours: &Instance, peer: &'a Config) -> Option<Self> {
        let instance = peer
            .counterpart_of(ours)
            .filter(|twin| twin.vrid() == ours.vrid())?;
        let bonus = instance.active_tracks().map(priority::healthy_effect).sum();
        Some(Self {
            file: peer.files.first()?,
            instance,
            healthy_priority: priority::with_bonus(instance, bonus),
        })
    }

    fn rival(&self, ours: &Track) -> Rival {
        let twin = self.instance;
        let same = twin.active_tracks().find(|track| track.names_same(ours));
        let failing = same.or_else(|| twin.active_scripts().next());
        Rival {
            known_by: KnownBy::File(self.file.clone()),
            priority: self.healthy_priority,
            preempts: twin.nopreempt.is_none(),
            preempt_delay: twin.preempt_delay.value,
            missed_adverts: twin.missed_adverts,
            survives: failing.is_none_or(|track| !track.weight.value.faults(false)),
        }
    }
}
