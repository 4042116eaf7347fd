//! The claim: a failover would work.

pub(crate) mod observe;
pub(crate) mod rules;

use self::observe::failover::{self, FailoverFacts};
use self::observe::peers;
use super::facts::{Facts, SharedFacts};
use super::watchdog::{READING, Watchdog};

/// What each failing check would do to the VIP. Nothing is run or probed.
pub(super) fn predict(facts: &Facts) -> FailoverFacts {
    let (files, scripts) = (&facts.daemon.tracked_files, &facts.scripts.configured);
    failover::observe(facts, files, scripts, &facts.vrrp.wire)
}

pub(super) fn observe(shared: &SharedFacts, watchdog: &Watchdog) {
    watchdog.stage("the failover sums", READING);
    shared.write().standby.failover = shared.observe(predict);
}

/// Dials this node and its peers as a client would dial the VIP.
pub(super) fn rehearse(shared: &SharedFacts, watchdog: &Watchdog) {
    watchdog.stage("the standbys", READING);
    shared.write().standby.rehearsal = shared.observe(|it| peers::observe(it, &it.service));
}
