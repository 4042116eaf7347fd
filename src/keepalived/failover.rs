//! What a failing check does to the VIP.

use std::net::IpAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use super::config::{Config, DEFAULT_PRIORITY, Instance, Script, Track, Tracked};
use super::priority;

/// What is known of a node beyond its config. The default is that every check runs and passes.
#[derive(Debug, Default)]
pub(crate) struct Conditions {
    /// The scripts that keepalived has dropped.
    pub(crate) dropped: Vec<String>,
    /// The scripts that keepalived counts as passing whatever happens.
    pub(crate) always_passing: Vec<String>,
    pub(crate) files: Vec<FileValue>,
    pub(crate) heard: Vec<Heard>,
}

/// The number in a tracked file.
#[derive(Debug)]
pub(crate) struct FileValue {
    pub(crate) name: String,
    pub(crate) value: i32,
}

/// The priority that another node advertises for one of our instances.
#[derive(Debug)]
pub(crate) struct Heard {
    pub(crate) instance: String,
    pub(crate) sender: IpAddr,
    pub(crate) priority: u8,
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
    pub(crate) obstacle: Option<Obstacle>,
    /// The node that takes the VIP, or that comes nearest to doing so.
    pub(crate) rival: Option<Rival>,
    /// The longest time from the fault to the failure that counts.
    pub(crate) detection: Duration,
    /// The longest time from then until `rival` holds the VIP, if it takes it at all.
    pub(crate) election: Duration,
    /// Whether some node still holds the VIP when the check fails on all of them.
    pub(crate) held_when_all_fail: bool,
}

/// Why a failure leaves the VIP in place.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Obstacle {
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
    pub(crate) source: Source,
    /// The priority, weights included.
    pub(crate) priority: u8,
    preempts: bool,
    preempt_delay: Duration,
    missed_adverts: u32,
    /// Whether it stays out of FAULT when the same check fails there.
    survives: bool,
}

/// How a rival is known.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Source {
    /// By its config, in this file.
    File(PathBuf),
    /// By its adverts, from this address.
    Heard(IpAddr),
    /// Not at all: it is taken to be like this node, at a usual priority.
    Assumed,
}

/// Another node that holds the VIP, and is taken to have this node's weights.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Holder {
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
        self.rival
            .as_ref()
            .is_some_and(|rival| rival.source == Source::Assumed)
    }

    /// The priority that a peer must exceed, when that is unknown and is all that matters.
    pub(crate) fn needs_peer_above(&self) -> Option<u8> {
        if self.rival_is_assumed() && matches!(self.obstacle, None | Some(Obstacle::Priority)) {
            return self.failing_priority;
        }
        None
    }

    /// The holder that was heard, if it would stay ahead of this node when the same check fails there.
    pub(crate) fn holder_that_stays(&self) -> Option<Holder> {
        let Rival {
            source: Source::Heard(sender),
            priority,
            ..
        } = self.rival.as_ref()?
        else {
            return None;
        };
        let weight = self.track.weight.value;
        let failing_priority =
            priority::clamp(i32::from(*priority) + weight.effect(false) - weight.effect(true));
        let stays = self.obstacle.is_none()
            && !weight.faults(false)
            && failing_priority >= self.healthy_priority;
        stays.then_some(Holder {
            address: *sender,
            priority: *priority,
            failing_priority,
        })
    }

    /// The longest time from the fault to the move, unless the VIP is known to stay.
    pub(crate) fn after(&self) -> Option<Duration> {
        let may_move = self.obstacle.is_none() || self.needs_peer_above().is_some();
        may_move.then(|| self.detection + self.election)
    }
}

/// One prediction for each script and process that each instance tracks.
pub(crate) fn predict(
    config: &Config,
    conditions: &Conditions,
    peers: &[&Config],
) -> Vec<Prediction> {
    let sides: Vec<_> = config
        .instances
        .iter()
        .map(|instance| Side::new(instance, conditions, peers))
        .collect();
    let mut predictions = Vec::new();
    for side in &sides {
        let members = config
            .sync_group_of(&side.instance)
            .map_or(&[][..], |group| &group.members);
        let is_partner = |other: &&Side| {
            other.instance.name != side.instance.name && members.contains(&other.instance.name)
        };
        let partners: Vec<_> = sides.iter().filter(is_partner).collect();
        for track in side.instance.active_tracks() {
            let detection = match track.kind {
                Tracked::Script => config.script(&track.name).map(detection),
                Tracked::Process => config.process(&track.name).map(|process| process.delay),
                _ => None,
            };
            predictions
                .extend(detection.map(|detection| side.predict(track, detection, &partners)));
        }
    }
    predictions
}

/// The longest time from a fault to the failure that counts: the fault comes just after a run has
/// passed, and every run hangs until its timeout.
fn detection(script: &Script) -> Duration {
    let (period, limit) = (script.period(), script.time_limit());
    let periods_per_run = limit.as_millis().div_ceil(period.as_millis().max(1));
    period + period * periods_per_run as u32 * (script.fall - 1) + limit
}

/// One of our instances, with what it is up against.
struct Side<'a> {
    instance: Arc<Instance>,
    conditions: &'a Conditions,
    /// What its checks add while they pass.
    bonus: i32,
    /// `None` if no peer's config was given.
    twins: Option<Vec<Twin<'a>>>,
}

/// A peer's instance of the same virtual router.
struct Twin<'a> {
    file: &'a PathBuf,
    instance: &'a Instance,
    healthy_priority: u8,
}

impl<'a> Side<'a> {
    fn new(instance: &Instance, conditions: &'a Conditions, peers: &[&'a Config]) -> Self {
        let twins = peers.iter().filter_map(|peer| Twin::find(instance, peer));
        let effects = instance
            .active_tracks()
            .map(|track| conditions.effect(track));
        Self {
            instance: Arc::new(instance.clone()),
            conditions,
            bonus: effects.sum(),
            twins: (!peers.is_empty()).then(|| twins.collect()),
        }
    }

    fn predict(&self, track: &Track, detection: Duration, partners: &[&Self]) -> Prediction {
        let failing = self.failing_priority(track);
        let rivals = self.rivals(track, failing);
        let rival = rivals
            .iter()
            .max_by_key(|rival| (rival.beats(failing), rival.priority));
        let holds_back = |partner: &&&Self| failing.is_some() && partner.stays_ahead(track);
        let obstacle = match (rival, partners.iter().find(holds_back)) {
            _ if !self.conditions.can_fail(track) => Some(Obstacle::NeverFails),
            _ if track.weight.value.reverse => Some(Obstacle::Reversed),
            (None, _) => Some(Obstacle::NoPeer),
            (_, Some(partner)) => Some(Obstacle::SyncGroup(partner.instance.name.clone())),
            (Some(rival), _) if rival.beats(failing) => None,
            (Some(rival), _) if !rival.preempts => Some(Obstacle::NoPreempt),
            (Some(_), _) => Some(Obstacle::Priority),
        };
        let election = rival.map(|rival| rival.election(&self.instance, failing.is_none()));
        Prediction {
            instance: self.instance.clone(),
            track: track.clone(),
            healthy_priority: priority::with_bonus(&self.instance, self.bonus),
            failing_priority: failing,
            obstacle,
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
        if self.twins.is_none() {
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
        if let Some(twins) = &self.twins {
            return twins.iter().map(|twin| twin.rival(track)).collect();
        }
        let ours = &self.instance;
        let usual = DEFAULT_PRIORITY.min(ours.priority.value - 1);
        let assumed = Rival {
            source: Source::Assumed,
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
            source: Source::Heard(heard.sender),
            priority: heard.priority,
            ..assumed.clone()
        });
        let winner = heard
            .filter(|rival| rival.beats(failing))
            .max_by_key(|rival| rival.priority);
        vec![winner.unwrap_or(assumed)]
    }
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
        let file = self.files.iter().find(|file| *file.name == *track.name);
        match (track.kind, file) {
            (Tracked::File, Some(file)) => file
                .value
                .saturating_mul(track.weight.value.signed())
                .clamp(-254, 254),
            _ if self.is_dropped(track) => 0,
            _ => priority::healthy_effect(track),
        }
    }
}

impl<'a> Twin<'a> {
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
            source: Source::File(self.file.clone()),
            priority: self.healthy_priority,
            preempts: twin.nopreempt.is_none(),
            preempt_delay: twin.preempt_delay.value,
            missed_adverts: twin.missed_adverts,
            survives: failing.is_none_or(|track| !track.weight.value.faults(false)),
        }
    }
}

impl Rival {
    /// Whether it takes the VIP from a holder with this priority, or in FAULT.
    fn beats(&self, holder: Option<u8>) -> bool {
        holder.is_none_or(|holder| self.preempts && self.priority > holder)
    }

    /// The longest time that it takes to claim the VIP once `holder` has taken in its failure.
    fn election(&self, holder: &Instance, resigns: bool) -> Duration {
        let advert = holder.advert_int.value;
        let skew = advert * (256 - u32::from(self.priority)) / 256;
        if resigns {
            return advert + skew;
        }
        advert * self.missed_adverts.saturating_add(1) + skew + self.preempt_delay
    }
}
