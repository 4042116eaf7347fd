//! The claim: other hosts reach the VIP.

pub(crate) mod observe;
pub(crate) mod rules;

use self::observe::Watching;
use super::facts::SharedFacts;
use super::watchdog::Watchdog;

/// Starts to watch, beside the other observers.
pub(super) fn start(shared: &SharedFacts) -> Watching {
    observe::start(&shared.read())
}

pub(super) fn finish(watching: Watching, shared: &SharedFacts, watchdog: &Watchdog) {
    watchdog.stage("the VIP's clients", observe::TIME);
    shared.set(|facts| &mut facts.path, |_| watching.finish());
}
