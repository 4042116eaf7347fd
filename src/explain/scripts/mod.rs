//! The claim: keepalived's checks pass, and its notify scripts run.

pub(crate) mod observe;
pub(crate) mod rules;

use self::observe::replay::NotReplayed;
use self::observe::{checks, reading, selinux};
use super::facts::{Facts, SharedFacts};
use super::watchdog::{READING, Watchdog};
use crate::format::output::script_output;
use crate::keepalived::vet::Vetting;

/// Vets and reads the scripts, and runs nothing. It fails if the arguments name no script.
pub(super) fn read(facts: &Facts) -> Result<reading::Scripts, String> {
    reading::observe(facts)
}

pub(super) fn observe(shared: &SharedFacts, watchdog: &Watchdog) {
    watchdog.stage("SELinux", READING);
    shared.set(
        |facts| &mut facts.scripts.selinux,
        |facts| selinux::observe(facts, facts.daemon.process.other.as_ref()),
    );
    let (planned, left_out) = {
        let facts = shared.read();
        checks::plan(&facts, &facts.scripts.configured)
    };
    shared.write().scripts.checks.left_out = left_out;
    // Each check's facts are stored at once, so that one that hangs does not cost the others'.
    for check in planned {
        let facts = shared.read();
        let (configured, policy) = (&facts.scripts.configured, facts.scripts.selinux.as_ref());
        let examined = checks::examine(&facts, configured, policy, check, watchdog);
        drop(facts);
        store(&mut shared.write(), examined);
    }
}

fn store(facts: &mut Facts, mut examined: checks::CheckFacts) {
    // Rules shorten a script's output, and a secret that is cut in two can no longer be found.
    for attempt in examined
        .replay
        .iter_mut()
        .flat_map(|replay| replay.attempts_mut())
    {
        attempt.output = script_output(&attempt.run.output, &attempt.environment);
    }
    // keepalived cannot use a script that SELinux forbids, and the failover's sums must know that.
    if matches!(examined.replay, Err(NotReplayed::Forbidden)) {
        let mut scripts = facts.scripts.configured.all.iter_mut();
        if let Some(script) = scripts.find(|script| script.name() == examined.check.name()) {
            script.vetted.outcome = Vetting::Dropped;
        }
    }
    facts.scripts.checks.examined.push(examined);
}
