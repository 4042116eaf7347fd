//! The claim: keepalived's checks pass, and its notify scripts run.

pub(crate) mod links;
pub(crate) mod observe;
pub(crate) mod rules;

use self::observe::{checks, reading, selinux};
use super::facts::{Facts, SharedFacts};
use super::watchdog::{READING, Watchdog};

/// Vets and reads the scripts, and runs nothing. It fails if the arguments name no script.
pub(super) fn read(facts: &Facts) -> Result<reading::Scripts, String> {
    reading::observe(facts)
}

pub(super) fn observe(shared: &SharedFacts, watchdog: &Watchdog) {
    watchdog.stage("SELinux", READING);
    shared.set(
        |facts| &mut facts.scripts.selinux,
        |facts| selinux::observe(facts),
    );
    checks::observe(shared, watchdog);
}
