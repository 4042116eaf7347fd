//! What a failing check does to the VIP.

mod contender;

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use self::contender::Contender;
use super::config::{Config, Instance, Script, Track, Tracked};
use super::priority;

/// What is known of a node beyond its config. The default is that every check runs and passes.
#[derive(Debug, Default)]
pub(crate) struct Conditions {
    /// The scripts that keepalived has dropped.
    pub(crate) dropped: Vec<String>,
    /// The scripts that keepalived counts as passing whatever happens.
    pub(crate) always_passing: Vec<String>,
    /// The scripts that are certain to end by themselves, and when.
    pub(crate) deadlines: BTreeMap<String, Duration>,
    /// The number in each tracked file.
    pub(crate) files: BTreeMap<String, i32>,
    /// For each instance, the other nodes that advertise, and their priorities.
    pub(crate) heard: BTreeMap<String, Vec<(IpAddr, u8)>>,
}

/// What happens to an instance's VIP when one check fails on this node while it holds the VIP.
#[derive(Debug, Clone)]
pub(crate) struct Prediction {
    pub(crate) instance: Arc<Instance>,
    /// The script or process that fails.
    pub(crate) track: Track,
    /// The priority while every check passes.
    pub(crate) healthy_priority: u8,
    /// The priority while this check fails; `None` is the FAULT state.
    pub(crate) failing_priority: Option<u8>,
    /// Why the VIP stays; `None` if it goes to `rival`.
    pub(crate) stays: Option<WhyItStays>,
    /// The node that takes the VIP, or that comes nearest to doing so.
    pub(crate) rival: Option<Rival>,
    /// The lowest node that would not take the VIP from this one. It matters once `rival` fails too.
    pub(crate) left_behind: Option<Rival>,
    /// The priority that two backups share. They take over at the same moment.
    pub(crate) tied_backups: Option<u8>,
    /// Whether every other node is known. Backups are silent, so adverts show only one.
    pub(crate) knows_every_node: bool,
    /// The longest time from the fault to the failure that counts.
    pub(crate) detection: Duration,
    /// The longest time from then until `rival` holds the VIP, if it takes it at all.
    pub(crate) election: Duration,
    /// Whether some node still holds the VIP when the check fails on all of them.
    pub(crate) held_when_all_fail: bool,
}

/// Why a failure leaves the VIP in place.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum WhyItStays {
    /// keepalived never sees the script fail.
    NeverFails,
    /// `reverse` makes the failure count in this node's favour.
    Reversed,
    /// No peer has this virtual router.
    NoPeer,
    /// The peer has `nopreempt`.
    NoPreempt,
    /// The lowered priority is not below the peer's.
    Priority,
    /// This other member of the sync group stays ahead of its peers, and holds the group back.
    SyncGroup(String),
}

/// Another node's instance of the same virtual router, while its checks pass.
#[derive(Debug, Clone)]
pub(crate) struct Rival {
    pub(crate) known_by: KnownBy,
    /// The priority, weights included.
    pub(crate) priority: u8,
    pub(crate) preempts: bool,
    preempt_delay: Duration,
    missed_adverts: u32,
    /// Whether it stays out of FAULT when the same check fails there.
    survives: bool,
}

/// How a rival is known.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum KnownBy {
    /// By its config, in this file.
    File(PathBuf),
    /// By its adverts, from this address.
    Heard(IpAddr),
    /// Not at all: it is taken to be like this node, at a usual priority.
    Assumed,
}

/// Another node that holds the VIP, and is taken to have this node's weights.
#[derive(Debug, Clone, Copy)]
pub(crate) struct HeardHolder {
    pub(crate) address: IpAddr,
    pub(crate) priority: u8,
    pub(crate) failing_priority: u8,
}

impl Prediction {
    /// The name of the script or process that fails.
    pub(crate) fn check(&self) -> &str {
        &self.track.name
    }

    pub(crate) fn rival_is_assumed(&self) -> bool {
        matches!(&self.rival, Some(rival) if rival.known_by == KnownBy::Assumed)
    }

    /// Whether the VIP is known to go to one healthy node, whichever other nodes fail.
    pub(crate) fn is_certain(&self) -> bool {
        self.stays.is_none()
            && self.knows_every_node
            && self.left_behind.is_none()
            && self.tied_backups.is_none()
            && self.holder_that_stays().is_none()
    }

    /// The priority that a peer must exceed, when that is unknown and is all that matters.
    pub(crate) fn needs_peer_above(&self) -> Option<u8> {
        if self.rival_is_assumed() && matches!(self.stays, None | Some(WhyItStays::Priority)) {
            return self.failing_priority;
        }
        None
    }

    /// The holder that was heard, if it would stay ahead of this node when the same check fails there.
    pub(crate) fn holder_that_stays(&self) -> Option<HeardHolder> {
        let rival = self.rival.as_ref()?;
        let KnownBy::Heard(address) = rival.known_by else {
            return None;
        };
        let change = self.track.weight.value.change_at_failure()?;
        let failing_priority = priority::clamp(i32::from(rival.priority) + change);
        // A tracked file may have lowered this node on purpose.
        let stays = self.stays.is_none()
            && self.healthy_priority >= self.instance.priority.value
            && failing_priority >= self.healthy_priority;
        stays.then_some(HeardHolder {
            address,
            priority: rival.priority,
            failing_priority,
        })
    }

    /// The longest time from the fault to the move, unless the VIP is known to stay.
    pub(crate) fn after(&self) -> Option<Duration> {
        let may_move = self.stays.is_none() || self.needs_peer_above().is_some();
        may_move.then(|| self.detection + self.election)
    }
}

/// One prediction for each script and process that each instance tracks.
pub(crate) fn predict(
    config: &Config,
    conditions: &Conditions,
    peers: &[&Config],
) -> Vec<Prediction> {
    let known = config.instances.iter().filter(|it| !it.has_unknown_value);
    let contender = |instance| Contender::new(instance, conditions, peers);
    let sides: Vec<_> = known.map(contender).collect();
    let mut predictions = Vec::new();
    for side in &sides {
        let group = config.sync_group_of(&side.instance);
        let is_partner = |other: &&Contender| {
            let name = &other.instance.name;
            *name != side.instance.name && group.is_some_and(|it| it.members.contains(name))
        };
        let partners: Vec<_> = sides.iter().filter(is_partner).collect();
        for track in side.instance.active_tracks() {
            let time = match track.kind {
                Tracked::Script => config
                    .script(&track.name)
                    .map(|it| detection(it, conditions)),
                Tracked::Process => config.tracker(track.kind, &track.name).map(|it| it.delay),
                _ => None,
            };
            predictions.extend(time.map(|time| side.predict(track, time, &partners)));
        }
    }
    predictions
}

/// The longest time from a fault to the failure that counts: the fault comes just after a run has
/// passed, and every run hangs until its timeout or its own deadline.
fn detection(script: &Script, conditions: &Conditions) -> Duration {
    let own = conditions.deadlines.get(&script.name);
    let limit = script.time_limit().min(*own.unwrap_or(&Duration::MAX));
    let period = script.period();
    let periods_per_run = limit.as_millis().div_ceil(period.as_millis().max(1));
    period + period * periods_per_run as u32 * (script.fall - 1) + limit
}

impl Conditions {
    fn is_dropped(&self, track: &Track) -> bool {
        track.kind == Tracked::Script && self.dropped.iter().any(|name| *name == *track.name)
    }

    fn can_fail(&self, track: &Track) -> bool {
        let always_passes = self.always_passing.iter().any(|name| *name == *track.name);
        !(self.is_dropped(track) || track.kind == Tracked::Script && always_passes)
    }

    /// What a track adds to the priority while every check passes.
    fn effect(&self, track: &Track) -> i32 {
        let weight = track.weight.value.signed();
        match (track.kind, self.files.get(&*track.name)) {
            (Tracked::File, Some(number)) => number.saturating_mul(weight).clamp(-254, 254),
            _ if self.is_dropped(track) => 0,
            _ => priority::healthy_effect(track),
        }
    }
}

impl Rival {
    /// A node with the settings of `like`, on which `check` fails when this node's does.
    fn new(like: &Instance, known_by: KnownBy, priority: u8, check: Option<&Track>) -> Self {
        Self {
            known_by,
            priority,
            preempts: like.nopreempt.is_none(),
            preempt_delay: like.preempt_delay,
            missed_adverts: like.missed_adverts,
            survives: check.is_none_or(|track| !track.weight.value.faults(false)),
        }
    }

    /// Whether it takes the VIP from a holder with this priority, or in FAULT.
    fn beats(&self, holder: Option<u8>) -> bool {
        holder.is_none_or(|holder| self.preempts && self.priority > holder)
    }

    /// The longest time that it takes to claim the VIP once `holder` has taken in its failure.
    fn election(&self, holder: &Instance, resigns: bool) -> Duration {
        let advert = holder.advert_int.value;
        let unit = match holder.version.value {
            3 => advert,
            _ => Duration::from_secs(1),
        };
        let skew = unit * (256 - u32::from(self.priority)) / 256;
        if resigns {
            return advert + skew;
        }
        advert * self.missed_adverts.saturating_add(1) + skew + self.preempt_delay
    }
}
