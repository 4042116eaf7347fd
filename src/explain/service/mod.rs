//! The claim: what is behind the VIP serves.

pub(crate) mod observe;
pub(crate) mod rules;

use std::time::Duration;

use self::observe::balancer::{self, BalancerFacts};
use self::observe::endpoint::{self, Surroundings};
use self::observe::{certificates, control_plane, logs};
use super::facts::{Facts, SharedFacts};
use super::watchdog::Watchdog;

pub(super) fn observe(shared: &SharedFacts, watchdog: &Watchdog) {
    watchdog.stage("the control plane", control_plane::TIME);
    shared.write().service.control_plane =
        shared.observe(|facts| control_plane::observe(facts, &facts.scripts.checks));
    watchdog.stage("the clients' path", endpoint::TIME);
    shared.write().service.endpoint = shared.observe(|facts| endpoint::find(facts));
    shared.write().service.balancer =
        shared.observe(|facts| balancer::observe(facts, &facts.scripts, &facts.service.endpoint));
    shared.write().service.endpoint =
        shared.observe(|facts| endpoint::observe(&surroundings(facts)));
    list_certificates(shared);
}

/// Asks again where something failed, since the VIP may have been moving.
pub(super) fn confirm(shared: &SharedFacts, watchdog: &Watchdog) {
    watchdog.stage("a second look at the clients' path", endpoint::TIME);
    shared.write().service.balancer =
        shared.observe(|facts| Some(balancer::confirm(facts, facts.balancer()?.clone())));
    shared.write().service.endpoint =
        shared.observe(|facts| endpoint::confirm(&surroundings(facts), failover_time(facts)));
    list_certificates(shared);
    // The components' logs can be long, so they are read only if something fails.
    let fails = |facts: &Facts| facts.service.has_failure() || surroundings(facts).check_fails();
    if shared.observe(|facts| facts.is_live() && fails(facts)) {
        watchdog.stage("the logs of the components", control_plane::TIME);
        let read = |facts: &Facts| logs::of_running(&facts.root, &facts.service.control_plane);
        for (index, log) in shared.observe(read) {
            let plane = &mut shared.write().service.control_plane;
            plane.states[index].log.complaints = log.complaints;
        }
    }
}

impl Facts {
    /// The haproxy or nginx to which the VIP leads.
    pub(crate) fn balancer(&self) -> Option<&BalancerFacts> {
        self.service.balancer.as_ref()
    }
}

fn list_certificates(shared: &SharedFacts) {
    shared.write().service.certificates =
        shared.observe(|facts| certificates::list(facts, &facts.scripts.checks, &facts.service));
}

fn surroundings(facts: &Facts) -> Surroundings<'_> {
    Surroundings {
        node: facts,
        scripts: &facts.scripts,
        balancer: facts.balancer(),
        endpoints: &facts.service.endpoint,
    }
}

/// How long a failover may take; `None` if the wire shows that none is coming.
fn failover_time(facts: &Facts) -> Option<Duration> {
    let mut groups = facts.vrrp.wire.groups.iter();
    if groups.any(|group| !group.is_healthy() && group.has_outlasted_an_election()) {
        return None;
    }
    let predictions = facts.standby.failover.predictions.iter();
    let times = predictions.filter_map(|prediction| prediction.after());
    Some(times.max().unwrap_or_default())
}
