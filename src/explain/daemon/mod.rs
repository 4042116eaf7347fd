//! The claim: keepalived is at work on this config.

pub(crate) mod observe;
pub(crate) mod rules;

use self::observe::{config_test, files, process};
use super::facts::SharedFacts;
use super::watchdog::{READING, Watchdog};

pub(super) fn observe(shared: &SharedFacts, watchdog: &Watchdog) {
    watchdog.stage("keepalived's process", READING);
    shared.write().daemon.process = shared.observe(|facts| process::observe(facts));
    shared.write().daemon.tracked_files = shared.observe(|facts| files::numbers(facts));
    shared.write().daemon.host_paths = shared.observe(|facts| files::host_paths(facts));
    watchdog.stage("`keepalived -t`", READING);
    shared.write().daemon.config_test = shared.observe(|facts| config_test::observe(facts));
}
