//! All that starts a process, opens a socket, waits or reads `/proc`. It gives facts, and words nothing.
//!
//! An observer may branch on the facts before it, and never on a finding.

pub(crate) mod balancer;
pub(crate) mod checks;
pub(crate) mod config;
pub(crate) mod config_test;
pub(crate) mod control_plane;
pub(crate) mod daemon;
pub(crate) mod denials;
pub(crate) mod dial;
pub(crate) mod endpoint;
pub(crate) mod failover;
pub(crate) mod keepalived_unit;
mod lint;
pub(crate) mod log;
pub(crate) mod network;
mod peers;
mod profile;
pub(crate) mod replay;
pub(crate) mod sandbox;
pub(crate) mod scripts;
pub(crate) mod selinux;
pub(crate) mod wire;

use std::sync::{PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

use super::facts::Facts;
use super::watchdog::{READING, Watchdog};
use crate::cli::explain::Settings;
use crate::keepalived::installation::Installation;
use crate::node::root::Root;

/// The facts so far. An observer that hangs holds only a read lock, so they can still be judged.
pub(super) struct SharedFacts(RwLock<Facts>);

impl SharedFacts {
    pub(super) fn read(&self) -> RwLockReadGuard<'_, Facts> {
        self.0.read().unwrap_or_else(PoisonError::into_inner)
    }

    fn write(&self) -> RwLockWriteGuard<'_, Facts> {
        self.0.write().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Finds the node's files and its keepalived, or says why the request cannot be served.
pub(super) fn discover(settings: Settings) -> Result<SharedFacts, String> {
    let root = Root::from_option(settings.keepalived.root.as_deref())?;
    let installation = if settings.lint {
        Installation::for_lint(&settings.keepalived)
    } else {
        Installation::discover(&settings.keepalived)
    };
    Ok(SharedFacts(RwLock::new(Facts::new(
        settings,
        root,
        installation,
    ))))
}

/// Runs every observer in order, or says why the request cannot be served.
pub(super) fn observe(facts: &SharedFacts, watchdog: &Watchdog) -> Result<(), String> {
    watchdog.stage("keepalived's config", READING);
    if facts.read().settings.lint {
        let linted = lint::observe(&facts.read())?;
        *facts.write() = linted;
        return Ok(());
    }
    let config = config::observe(&facts.read())?;
    facts.write().config = config;

    watchdog.stage("keepalived's scripts", READING);
    let scripts = scripts::observe(&facts.read())?;
    facts.write().scripts = scripts;

    watchdog.stage("keepalived's log", READING);
    let log = log::observe(&facts.read());
    facts.write().log = log;

    watchdog.stage("keepalived's process", READING);
    let daemon = daemon::observe(&facts.read());
    facts.write().daemon = daemon;

    watchdog.stage("the interfaces", READING);
    let network = network::observe(&facts.read());
    facts.write().network = network;
    let listening = wire::start(&facts.read());

    watchdog.stage("keepalived's sandbox", READING);
    let sandbox = sandbox::observe(&facts.read());
    facts.write().sandbox = sandbox;

    watchdog.stage("`keepalived -t`", READING);
    let test = config_test::observe(&facts.read());
    facts.write().config.test = test;
    let disagreements = peers::observe(&facts.read());
    facts.write().config.disagreements = disagreements;

    watchdog.stage("SELinux", READING);
    let selinux = selinux::observe(&facts.read());
    facts.write().selinux = selinux;

    checks::observe(facts, watchdog);

    watchdog.stage("the control plane", control_plane::TIME);
    let control_plane = control_plane::observe(&facts.read());
    facts.write().control_plane = control_plane;

    watchdog.stage("the apiserver's CA and access", READING);
    let profile = profile::observe(&facts.read());
    facts.write().profile = profile;

    watchdog.stage("keepalived's unit", READING);
    let keepalived_unit = keepalived_unit::observe(&facts.read());
    facts.write().keepalived_unit = keepalived_unit;

    watchdog.stage("the clients' path", endpoint::TIME);
    let endpoint = endpoint::find(&facts.read());
    facts.write().endpoint = endpoint;
    let balancer = balancer::observe(&facts.read());
    facts.write().balancer = balancer;
    let endpoint = endpoint::observe(&facts.read());
    facts.write().endpoint = endpoint;

    watchdog.stage(
        "the adverts",
        wire::limit(&facts.read()).saturating_add(READING),
    );
    let wire = listening.finish(&facts.read());
    facts.write().wire = wire;

    watchdog.stage("the tracked files", READING);
    let failover = failover::observe(&facts.read());
    facts.write().failover = failover;
    watchdog.stage("a second look at the clients' path", endpoint::TIME);
    let balancer = balancer::confirm(&facts.read());
    facts.write().balancer = balancer;
    let endpoint = endpoint::confirm(&facts.read());
    facts.write().endpoint = endpoint;

    // A running daemon may have changed its mind while the checks ran and the wire was heard.
    if facts.read().installation.daemon.is_some() {
        watchdog.stage("keepalived's log", READING);
        let log = log::observe(&facts.read());
        facts.write().log = log;
    }
    Ok(())
}
