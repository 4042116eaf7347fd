//! The claim: one node holds the VIP.

pub(crate) mod observe;
pub(crate) mod rules;

use self::observe::wire::{self, WireFacts};
use self::observe::{peers, trace};
use super::facts::SharedFacts;
use super::watchdog::{READING, Watchdog};
use crate::network::namespace::Task;

/// Starts to listen, beside the other observers.
pub(super) fn start(shared: &SharedFacts) -> Option<Task<WireFacts>> {
    shared.write().vrrp.disagreements = shared.observe(|facts| peers::observe(facts));
    wire::start(&shared.read())
}

pub(super) fn finish(task: Option<Task<WireFacts>>, shared: &SharedFacts, watchdog: &Watchdog) {
    let limit = wire::limit(&shared.read());
    watchdog.stage("the adverts", limit.saturating_add(READING));
    match task.map(Task::join) {
        Some(Ok(heard)) => shared.write().vrrp.wire = heard,
        Some(Err(error)) => shared.write().vrrp.wire.error = Some(error),
        None => {}
    }
    watchdog.stage("the firewall's trace", trace::LIMIT + READING);
    shared.write().vrrp.traces = shared.observe(|facts| trace::observe(facts, &facts.vrrp.wire));
}
