//! The arithmetic of weights: what checks add to an instance's priority.

use super::config::{Instance, MAX_WEIGHT, OWNER_PRIORITY, Track, Tracked, Weight};

impl Weight {
    /// What a failure of its check does to the priority; `None` is the FAULT state.
    pub(crate) fn change_at_failure(self) -> Option<i32> {
        let change = -self.signed() * self.amount.signum();
        (!self.faults(false)).then_some(change)
    }

    /// Whether this result of its check puts the instance into FAULT.
    pub(crate) fn faults(self, passing: bool) -> bool {
        self.amount == 0 && passing == self.reverse
    }

    /// What it adds to the priority while it applies.
    pub(crate) fn signed(self) -> i32 {
        if self.reverse {
            -self.amount
        } else {
            self.amount
        }
    }
}

/// What a track adds while its check passes. A file passes while it holds 0.
pub(crate) fn healthy_effect(track: &Track) -> i32 {
    let weight = track.weight.value;
    let applies = track.kind != Tracked::File && weight.amount > 0;
    if applies { weight.signed() } else { 0 }
}

/// The priority that an instance advertises when its checks add `bonus`.
pub(crate) fn with_bonus(instance: &Instance, bonus: i32) -> u8 {
    if instance.is_owner() {
        return OWNER_PRIORITY;
    }
    clamp(i32::from(instance.priority.value) + bonus)
}

/// The priority with all that checks can add to it, before keepalived caps it.
pub(crate) fn highest(instance: &Instance) -> i32 {
    let is_check = |track: &&Track| track.kind != Tracked::File;
    let checks = instance.active_tracks().filter(is_check);
    let bonuses = checks.map(|track| track.weight.value.signed().max(0));
    i32::from(instance.priority.value) + bonuses.sum::<i32>()
}

/// A sum as keepalived advertises it.
pub(crate) fn clamp(priority: i32) -> u8 {
    priority.clamp(1, i32::from(OWNER_PRIORITY - 1)) as u8
}

/// The size of a weight that bridges `gap` with `margin` to spare, as far as keepalived allows.
pub(crate) fn weight_to_bridge(gap: i32, margin: i32) -> i32 {
    (gap + margin).min(MAX_WEIGHT)
}
