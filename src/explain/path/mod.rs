//! The claim: other hosts reach the VIP.

pub(crate) mod observe;
pub(crate) mod rules;

use self::observe::PathFacts;
use super::facts::SharedFacts;
use super::watchdog::Watchdog;
use crate::network::namespace::Task;

/// Starts to watch, beside the other observers.
pub(super) fn start(shared: &SharedFacts) -> Option<Task<PathFacts>> {
    observe::start(&shared.read())
}

pub(super) fn finish(task: Option<Task<PathFacts>>, shared: &SharedFacts, watchdog: &Watchdog) {
    watchdog.stage("the VIP's clients", observe::TIME);
    match task.map(Task::join) {
        Some(Ok(seen)) => shared.write().path = seen,
        Some(Err(error)) => shared.write().path.error = Some(error),
        None => {}
    }
}
