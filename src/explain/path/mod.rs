//! The claim: other hosts reach the VIP.

pub(crate) mod observe;
pub(crate) mod rules;

use self::observe::silent;
use super::facts::SharedFacts;
use super::watchdog::{READING, Watchdog};

pub(super) fn observe(shared: &SharedFacts, watchdog: &Watchdog) {
    watchdog.stage("the routes of the VIP", READING);
    shared.set(
        |facts| &mut facts.path.silent_vips,
        |facts| silent::observe(facts),
    );
}
