//! The claim: keepalived is at work on this config.

pub(crate) mod observe;
pub(crate) mod rules;

use self::observe::{config_test, host_paths, process, trackers};
use super::facts::SharedFacts;
use super::watchdog::{READING, Watchdog};

pub(super) fn observe(shared: &SharedFacts, watchdog: &Watchdog) {
    watchdog.stage("keepalived's process", READING);
    shared.set(
        |facts| &mut facts.daemon.process,
        |facts| process::observe(facts),
    );
    shared.set(
        |facts| &mut facts.daemon.trackers,
        |facts| trackers::observe(facts),
    );
    shared.set(
        |facts| &mut facts.daemon.host_paths,
        |facts| host_paths::observe(facts),
    );
    watchdog.stage("`keepalived -t`", READING);
    shared.set(
        |facts| &mut facts.daemon.config_test,
        |facts| config_test::observe(facts),
    );
}
