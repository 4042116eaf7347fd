//! The claim: one node holds the VIP.

pub(crate) mod observe;
pub(crate) mod rules;

use self::observe::wire::{self, Listening};
use self::observe::{peers, trace};
use super::facts::SharedFacts;
use super::watchdog::{READING, Watchdog};

/// Starts to listen, beside the other observers.
pub(super) fn start(shared: &SharedFacts) -> Listening {
    shared.set(
        |facts| &mut facts.vrrp.disagreements,
        |facts| peers::observe(facts),
    );
    wire::start(&shared.read())
}

pub(super) fn finish(listening: Listening, shared: &SharedFacts, watchdog: &Watchdog) {
    let limit = wire::limit(&shared.read());
    watchdog.stage("the adverts", limit.saturating_add(READING));
    shared.set(|facts| &mut facts.vrrp.wire, |_| listening.finish());
    watchdog.stage("the firewall's trace", trace::LIMIT + READING);
    shared.set(
        |facts| &mut facts.vrrp.traces,
        |facts| trace::observe(facts, &facts.vrrp.wire),
    );
}
