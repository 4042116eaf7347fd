//! The claim: what is behind the VIP serves.

pub(crate) mod links;
pub(crate) mod observe;
pub(crate) mod rules;

use self::observe::{balancer, control_plane, endpoint};
use super::facts::SharedFacts;
use super::watchdog::Watchdog;

pub(super) fn observe(shared: &SharedFacts, watchdog: &Watchdog) {
    watchdog.stage("the control plane", control_plane::TIME);
    shared.set(
        |facts| &mut facts.service.control_plane,
        control_plane::observe,
    );
    watchdog.stage("the clients' path", endpoint::TIME);
    shared.set(|facts| &mut facts.service.endpoint, endpoint::find);
    shared.set(|facts| &mut facts.service.balancer, balancer::observe);
    shared.set(|facts| &mut facts.service.endpoint, endpoint::observe);
}

/// Asks again where something failed, since the VIP may have been moving.
pub(super) fn confirm(shared: &SharedFacts, watchdog: &Watchdog) {
    watchdog.stage("a second look at the clients' path", endpoint::TIME);
    shared.set(|facts| &mut facts.service.balancer, balancer::confirm);
    shared.set(|facts| &mut facts.service.endpoint, endpoint::confirm);
}
