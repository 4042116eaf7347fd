//! What a failing check does to the VIP.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use super::config::{Config, DEFAULT_PRIORITY, Instance, OWNER_PRIORITY, Script, Track, Weight};
use super::vet::{Outcome, Vetted};

/// What happens to one instance's VIP when one script fails on this node while it holds the VIP.
#[derive(Debug, Clone)]
pub struct Prediction {
    /// The instance.
    pub instance: Arc<Instance>,
    /// The script that fails.
    pub script: String,
    /// The entry that tracks it.
    pub track: Track,
    /// The priority while every check passes.
    pub healthy_priority: u8,
    /// The priority while this script fails; `None` is the FAULT state.
    pub failing_priority: Option<u8>,
    /// Whether the VIP leaves this node.
    pub moves: bool,
    /// Why it does not.
    pub obstacle: Option<Obstacle>,
    /// The node that takes it, or that comes nearest to doing so.
    pub rival: Option<Rival>,
    /// The config of the peer that takes it, if peers were given.
    pub to: Option<PathBuf>,
    /// The longest time from the fault to the move.
    pub after: Option<Duration>,
    /// Whether some node still holds the VIP when the script fails on all of them.
    pub held_when_all_fail: bool,
    /// The priority assumed for the best peer, for want of its config.
    pub assumed_peer_priority: Option<u8>,
}

/// Why a failure leaves the VIP in place.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Obstacle {
    /// keepalived never sees the script fail.
    NeverFails,
    /// `reverse` makes the failure count in this node's favour.
    Reversed,
    /// No peer has this virtual router.
    NoPeer,
    /// The peer would win, and has `nopreempt`.
    NoPreempt,
    /// The lowered priority is not below the peer's.
    Priority,
}

/// Another node's instance of the same virtual router, while its checks pass.
#[derive(Debug, Clone)]
pub struct Rival {
    /// Its config; `None` if it is assumed to be like ours.
    pub file: Option<PathBuf>,
    /// Its priority, weights included.
    pub priority: u8,
    preempts: bool,
    preempt_delay: Duration,
    missed_adverts: u32,
    /// Whether it stays out of FAULT when the same script fails there.
    survives: bool,
}

/// One prediction for each script that each instance tracks.
pub fn predict(config: &Config, scripts: &[Vetted], peers: &[Config]) -> Vec<Prediction> {
    predict_among(config, scripts, &peers.iter().collect::<Vec<_>>())
}

/// The same, for borrowed peers. A script that is not in `scripts` is taken to run.
pub fn predict_among(config: &Config, scripts: &[Vetted], peers: &[&Config]) -> Vec<Prediction> {
    let mut predictions = Vec::new();
    for instance in &config.instances {
        let instance = &Arc::new(instance.clone());
        let vetted = |track: &Track| scripts.iter().find(|it| it.script.name == *track.name);
        let is_loaded =
            |track: &Track| vetted(track).is_none_or(|it| it.outcome != Outcome::Dropped);
        let loaded = instance.active_scripts().filter(|track| is_loaded(track));
        let bonus = loaded.map(|track| effect(track.weight.value, true)).sum();
        let twins: Vec<_> = (peers.iter().filter_map(|it| twin(instance, it))).collect();
        let twins: Vec<_> = (twins.into_iter().map(|it| (it, healthy(it.1)))).collect();
        for track in instance.active_scripts() {
            let Some(script) = config.scripts.iter().find(|it| it.name == *track.name) else {
                continue;
            };
            let rivals = match peers {
                [] => vec![Rival::assumed(instance, track, bonus)],
                _ => (twins.iter())
                    .map(|((peer, twin), priority)| Rival::of(twin, peer, *priority, track))
                    .collect(),
            };
            let can_fail = is_loaded(track) && !vetted(track).is_some_and(Vetted::always_passes);
            predictions.push(one(instance, track, script, bonus, can_fail, &rivals));
        }
    }
    predictions
}

fn one(
    instance: &Arc<Instance>,
    track: &Track,
    script: &Script,
    bonus: i32,
    can_fail: bool,
    rivals: &[Rival],
) -> Prediction {
    let weight = track.weight.value;
    let change = i32::from(can_fail) * (effect(weight, false) - effect(weight, true));
    let failing = (!(can_fail && faults(weight))).then(|| priority(instance, bonus + change));
    let takes_over = |it: &Rival| failing.is_none_or(|ours| it.preempts && it.priority > ours);
    let rival = rivals.iter().max_by_key(|it| (takes_over(it), it.priority));
    let obstacle = match rival {
        _ if !can_fail => Some(Obstacle::NeverFails),
        _ if weight.reverse && change >= 0 => Some(Obstacle::Reversed),
        None => Some(Obstacle::NoPeer),
        Some(rival) if takes_over(rival) => None,
        Some(rival) if !rival.preempts => Some(Obstacle::NoPreempt),
        Some(_) => Some(Obstacle::Priority),
    };
    let taker = rival.filter(|_| obstacle.is_none());
    Prediction {
        instance: instance.clone(),
        script: script.name.clone(),
        track: track.clone(),
        healthy_priority: priority(instance, bonus),
        failing_priority: failing,
        moves: taker.is_some(),
        obstacle,
        to: taker.and_then(|it| it.file.clone()),
        after: taker.map(|it| detection(script) + it.election(instance, failing.is_none())),
        held_when_all_fail: failing.is_some() || rivals.iter().any(|it| it.survives),
        assumed_peer_priority: rival.filter(|it| it.file.is_none()).map(|it| it.priority),
        rival: rival.cloned(),
    }
}

impl Rival {
    fn of(twin: &Instance, peer: &Config, priority: u8, ours: &Track) -> Self {
        let same = twin.active_scripts().find(|track| track.name == ours.name);
        let failing = same.or(twin.active_scripts().next());
        Self {
            file: peer.files.first().cloned(),
            priority,
            preempts: twin.nopreempt.is_none(),
            preempt_delay: twin.preempt_delay.value,
            missed_adverts: twin.missed_adverts,
            survives: failing.is_none_or(|track| !faults(track.weight.value)),
        }
    }

    /// A node like ours at keepalived's default priority, or just below us if we are no higher.
    fn assumed(ours: &Instance, track: &Track, bonus: i32) -> Self {
        let base = DEFAULT_PRIORITY.min(ours.priority.value - 1);
        Self {
            file: None,
            priority: clamp(i32::from(base) + bonus),
            preempts: ours.nopreempt.is_none(),
            preempt_delay: ours.preempt_delay.value,
            missed_adverts: ours.missed_adverts,
            survives: !faults(track.weight.value),
        }
    }

    /// The longest time that it takes to claim the VIP once `holder` has taken in its failure.
    fn election(&self, holder: &Instance, resigns: bool) -> Duration {
        let advert = holder.advert_int.value;
        let skew = advert * (256 - u32::from(self.priority)) / 256;
        match resigns {
            true => advert + skew,
            false => advert * self.missed_adverts.saturating_add(1) + skew + self.preempt_delay,
        }
    }
}

/// The longest time from a fault to the failure that counts: the fault comes just after a run has
/// passed, and every run hangs until its timeout.
pub fn detection(script: &Script) -> Duration {
    let (period, limit) = (script.period(), script.time_limit());
    let periods_per_run = limit.as_millis().div_ceil(period.as_millis().max(1));
    period + period * periods_per_run as u32 * (script.fall - 1) + limit
}

/// A peer's instance of the same virtual router.
fn twin<'p>(ours: &Instance, peer: &'p Config) -> Option<(&'p Config, &'p Instance)> {
    let same_router = (peer.instances.iter()).filter(|it| it.vrid() == ours.vrid());
    let first = |it: &Instance| it.addresses.first().map(|address| address.ip);
    let best = same_router.max_by_key(|it| (first(it) == first(ours), it.name == ours.name));
    Some((peer, best?))
}

fn healthy(instance: &Instance) -> u8 {
    let bonus = instance
        .active_scripts()
        .map(|track| effect(track.weight.value, true));
    priority(instance, bonus.sum())
}

/// What a weight adds to the priority while its script passes or fails.
fn effect(weight: Weight, passing: bool) -> i32 {
    match (passing == (weight.amount > 0), weight.reverse) {
        (false, _) => 0,
        (true, false) => weight.amount,
        (true, true) => -weight.amount,
    }
}

fn faults(weight: Weight) -> bool {
    weight.amount == 0 && !weight.reverse
}

fn priority(instance: &Instance, bonus: i32) -> u8 {
    match instance.priority.value {
        OWNER_PRIORITY => OWNER_PRIORITY,
        base => clamp(i32::from(base) + bonus),
    }
}

fn clamp(priority: i32) -> u8 {
    priority.clamp(1, i32::from(OWNER_PRIORITY - 1)) as u8
}
