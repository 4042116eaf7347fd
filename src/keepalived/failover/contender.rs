//! Sets one instance against the other nodes of its group.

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
    /// The peers' instances of the same virtual router; `None` if the peers' configs are not known.
    peers: Option<Vec<(&'a Config, &'a Instance)>>,
}

impl<'a> Contender<'a> {
    pub(super) fn new(own: &Instance, conditions: &'a Conditions, peers: &[&'a Config]) -> Self {
        let with_twin = |&peer: &&'a Config| Some((peer, peer.counterpart_of(own)?));
        let mut twins: Vec<_> = peers.iter().filter_map(with_twin).collect();
        let are_known = !peers.is_empty() && !twins.iter().any(|(_, it)| it.has_unknown_value);
        twins.retain(|(_, twin)| twin.vrid() == own.vrid());
        Self {
            instance: Arc::new(own.clone()),
            conditions,
            bonus: own.active_tracks().map(|it| conditions.effect(it)).sum(),
            peers: are_known.then_some(twins),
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
        let strength = |rival: &&Rival| (rival.beats(failing), rival.priority);
        let rival = rivals.iter().max_by_key(strength);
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
        let listed = listed.filter(|it| Some(it.value) != own_address).count();
        Prediction {
            left_behind: losers.min_by_key(|rival| rival.priority).cloned(),
            tied_backups: backups.find(|tied| tied.len() > 1).map(|tied| tied[0]),
            knows_every_node: match &self.peers {
                Some(peers) => peers.len() >= listed,
                None => listed == 1 && rivals.iter().all(|it| it.known_by != KnownBy::Assumed),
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
        let own = self.instance.same_track(track);
        let change = match own.filter(|own| self.conditions.can_fail(own)) {
            Some(own) => own.weight.value.change_at_failure()?,
            None => 0,
        };
        Some(priority::with_bonus(&self.instance, self.bonus + change))
    }

    /// Whether no peer would claim this instance when that check fails.
    fn stays_ahead(&self, track: &Track) -> bool {
        if self.peers.is_none() {
            // It holds the VIP by its priority, and only a check of its own can lower that.
            return self.instance.same_track(track).is_none();
        }
        let failing = self.failing_priority(track);
        let rivals = self.rivals(track, failing);
        !rivals.iter().any(|rival| rival.beats(failing))
    }

    fn rivals(&self, track: &Track, failing: Option<u8>) -> Vec<Rival> {
        let in_file = |&(peer, twin): &(&Config, &Instance)| {
            let bonus = twin.active_tracks().map(priority::healthy_effect).sum();
            let file = KnownBy::File(peer.files.first()?.clone());
            let check = twin.same_track(track).or(twin.active_scripts().next());
            Some(Rival::new(
                twin,
                file,
                priority::with_bonus(twin, bonus),
                check,
            ))
        };
        if let Some(peers) = &self.peers {
            return peers.iter().filter_map(in_file).collect();
        }
        let own = &self.instance;
        let like_own = |known_by, priority| Rival::new(own, known_by, priority, Some(track));
        // Backups are silent, so a node that is heard and would lose rules out no other.
        let heard = self.conditions.heard.get(&own.name).into_iter().flatten();
        let winner = heard
            .map(|&(sender, priority)| like_own(KnownBy::Heard(sender), priority))
            .filter(|rival| rival.beats(failing))
            .max_by_key(|rival| rival.priority);
        let usual = i32::from(DEFAULT_PRIORITY.min(own.priority.value - 1));
        vec![winner.unwrap_or(like_own(
            KnownBy::Assumed,
            priority::clamp(usual + self.bonus),
        ))]
    }
}
