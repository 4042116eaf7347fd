//! The claim: keepalived's checks pass, and its notify scripts run.

pub(crate) mod observe;
pub(crate) mod rules;

use self::observe::{NotReplayed, Scripts, checks, reading, selinux};
use super::facts::{Facts, SharedFacts};
use super::watchdog::{READING, Watchdog};
use crate::keepalived::vet::Vetting;

/// Vets and reads the scripts, and runs nothing. It fails if the arguments name no script.
pub(super) fn read(facts: &Facts) -> Result<Scripts, String> {
    reading::observe(facts)
}

pub(super) fn observe(shared: &SharedFacts, watchdog: &Watchdog) {
    watchdog.stage("SELinux", READING);
    shared.write().scripts.selinux =
        shared.observe(|facts| selinux::observe(facts, facts.daemon.process.other.as_ref()));
    let (planned, left_out) =
        shared.observe(|facts| checks::plan(facts, &facts.scripts.configured));
    shared.write().scripts.checks.left_out = left_out;
    // Each check's facts are stored at once, so that one that hangs does not cost the others'.
    for mut examined in planned {
        shared.observe(|facts| examined.examine(facts, &facts.scripts, watchdog));
        let scripts = &mut shared.write().scripts;
        // keepalived cannot use a script that SELinux forbids, and the failover's sums must know that.
        if matches!(examined.replay, Err(NotReplayed::Forbidden)) {
            let all = scripts.configured.all.iter_mut();
            for script in all.filter(|script| script.name() == examined.check.name()) {
                script.vetted.outcome = Vetting::Dropped;
            }
        }
        scripts.checks.examined.push(examined);
    }
}
