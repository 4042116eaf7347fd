//! The claim: a failover would work.

pub(crate) mod observe;
pub(crate) mod rules;

use self::observe::failover::{self, FailoverFacts};
use self::observe::peers;
use super::facts::{Facts, SharedFacts};
use super::watchdog::{READING, Watchdog};

/// What each failing check would do to the VIP. Nothing is run or probed.
pub(super) fn predict(facts: &Facts) -> FailoverFacts {
    failover::observe(
        facts,
        &facts.daemon.trackers,
        &facts.scripts.configured,
        &facts.vrrp.wire,
    )
}

pub(super) fn observe(shared: &SharedFacts, watchdog: &Watchdog) {
    watchdog.stage("the failover sums", READING);
    shared.set(|facts| &mut facts.standby.failover, predict);
}

/// Dials this node and its peers as a client would dial the VIP.
pub(super) fn rehearse(shared: &SharedFacts, watchdog: &Watchdog) {
    watchdog.stage("the standbys", READING);
    shared.set(
        |facts| &mut facts.standby.rehearsal,
        |facts| peers::observe(facts, &facts.service),
    );
}
