//! The order of observation. Each stage has a time limit, and stores its facts at once.

use std::sync::Arc;

use super::facts::{Facts, SharedFacts};
use super::model::{self, Node};
use super::watchdog::{READING, Watchdog};
use super::{daemon, lint, path, scripts, service, standby, vrrp};
use crate::cli::explain::Settings;
use crate::keepalived::installation::Installation;
use crate::node::inventory::Inventory;
use crate::node::root::Root;

/// Finds the node's files and its keepalived, or says why the request cannot be served.
pub(super) fn discover(settings: Settings) -> Result<SharedFacts, String> {
    let root = Root::from_option(settings.keepalived.root.as_deref())?;
    let installation = if settings.lint {
        Installation::for_lint(&settings.keepalived)
    } else {
        Installation::discover(&settings.keepalived)
    };
    let node = Node::new(settings, root, installation);
    Ok(SharedFacts::new(Facts::new(node)))
}

/// Runs every observer, or says why the request cannot be served.
pub(super) fn observe(shared: &SharedFacts, watchdog: &Watchdog) -> Result<(), String> {
    watchdog.stage("keepalived's config", READING);
    if shared.read().settings.lint {
        let linted = lint::observe(&shared.read())?;
        *shared.write() = linted;
        return Ok(());
    }
    let config = model::config::observe(&shared.read())?;
    shared.write().node.config = config;
    watchdog.stage("keepalived's scripts", READING);
    let configured = scripts::read(&shared.read())?;
    shared.write().scripts.configured = configured;
    read_node(shared, watchdog);

    let listening = vrrp::start(shared);
    watchdog.stage("the apiserver's CA and access", READING);
    shared.set(
        |facts| &mut facts.node.profile,
        |facts| model::profile::observe(facts),
    );
    daemon::observe(shared, watchdog);
    scripts::observe(shared, watchdog);
    service::observe(shared, watchdog);
    vrrp::finish(listening, shared, watchdog);
    path::observe(shared, watchdog);
    standby::observe(shared, watchdog);
    service::confirm(shared, watchdog);

    // A running daemon may have changed its mind while the checks ran and the wire was heard.
    if shared.read().installation.daemon.is_some() {
        read_log(shared, watchdog);
    }
    Ok(())
}

fn read_node(shared: &SharedFacts, watchdog: &Watchdog) {
    read_log(shared, watchdog);
    shared.set(
        |facts| &mut facts.node.load,
        |facts| model::load::observe(facts),
    );
    watchdog.stage("the interfaces", READING);
    shared.set(
        |facts| &mut facts.node.network,
        |facts| model::network::observe(facts),
    );
    watchdog.stage("keepalived's sandbox", READING);
    shared.set(
        |facts| &mut facts.node.sandbox,
        |facts| model::sandbox::observe(facts),
    );
    watchdog.stage("the units and manifests", READING);
    shared.set(
        |facts| &mut facts.node.inventory,
        |facts| Arc::new(Inventory::read(&facts.root, facts.is_live())),
    );
    shared.set(
        |facts| &mut facts.node.keepalived_unit,
        |facts| model::keepalived_unit::observe(facts),
    );
}

fn read_log(shared: &SharedFacts, watchdog: &Watchdog) {
    watchdog.stage("keepalived's log", READING);
    shared.set(
        |facts| &mut facts.node.log,
        |facts| model::log::observe(facts),
    );
}
