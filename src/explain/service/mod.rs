//! The claim: what is behind the VIP serves.

pub(crate) mod observe;
pub(crate) mod rules;

use std::time::Duration;

use self::observe::endpoint::Surroundings;
use self::observe::{balancer, certificates, complaints, control_plane, endpoint};
use super::facts::{Facts, SharedFacts};
use super::watchdog::Watchdog;

pub(super) fn observe(shared: &SharedFacts, watchdog: &Watchdog) {
    watchdog.stage("the control plane", control_plane::TIME);
    shared.set(
        |facts| &mut facts.service.control_plane,
        |facts| control_plane::observe(facts, &facts.scripts.checks),
    );
    watchdog.stage("the clients' path", endpoint::TIME);
    shared.set(
        |facts| &mut facts.service.endpoint,
        |facts| endpoint::find(facts),
    );
    shared.set(
        |facts| &mut facts.service.balancer,
        |facts| balancer::observe(facts, &facts.scripts, &facts.service.endpoint),
    );
    shared.set(
        |facts| &mut facts.service.endpoint,
        |facts| endpoint::observe(&surroundings(facts), facts.service.endpoint.clone()),
    );
    list_certificates(shared);
}

/// Asks again where something failed, since the VIP may have been moving.
pub(super) fn confirm(shared: &SharedFacts, watchdog: &Watchdog) {
    watchdog.stage("a second look at the clients' path", endpoint::TIME);
    shared.set(
        |facts| &mut facts.service.balancer,
        |facts| Some(balancer::confirm(facts, facts.service.balancer.clone()?)),
    );
    shared.set(
        |facts| &mut facts.service.endpoint,
        |facts| {
            endpoint::confirm(
                &surroundings(facts),
                facts.service.endpoint.clone(),
                failover_time(facts),
            )
        },
    );
    list_certificates(shared);
    if shared.read().is_live() {
        watchdog.stage(
            "the logs of the balancer and the components",
            control_plane::TIME,
        );
        shared.set(
            |facts| &mut facts.service.complaints,
            |facts| {
                let service = &facts.service;
                let something_fails = service.has_failure()
                    || facts
                        .scripts
                        .checks
                        .iter()
                        .any(|check| check.fails_at_server());
                complaints::read(
                    &facts.root,
                    &service.control_plane,
                    service.balancer.as_ref(),
                    something_fails,
                )
            },
        );
    }
}

fn list_certificates(shared: &SharedFacts) {
    shared.set(
        |facts| &mut facts.service.certificates,
        |facts| certificates::list(facts, &facts.scripts.checks, &facts.service),
    );
}

fn surroundings(facts: &Facts) -> Surroundings<'_> {
    Surroundings {
        node: facts,
        scripts: &facts.scripts,
        balancer: facts.service.balancer.as_ref(),
    }
}

/// How long a failover may take; `None` if the wire shows that none is coming.
fn failover_time(facts: &Facts) -> Option<Duration> {
    let mut groups = facts.vrrp.wire.groups.iter();
    if groups.any(|group| !group.is_healthy() && group.has_outlasted_an_election()) {
        return None;
    }
    let predictions = facts.standby.failover.predictions.iter();
    Some(
        predictions
            .filter_map(|prediction| prediction.after())
            .max()
            .unwrap_or_default(),
    )
}
