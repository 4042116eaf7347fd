//! The order of observation. Each stage has a time limit, and stores its facts at once.

use std::sync::Arc;

use super::facts::{Facts, SharedFacts};
use super::model::{self, Node, Scope};
use super::unloaded::LOADED_COPY;
use super::watchdog::{READING, Watchdog};
use super::{daemon, lint, path, scripts, service, standby, vrrp};
use crate::cli::explain::ExplainSettings;
use crate::keepalived::config::Config;
use crate::keepalived::installation::Installation;
use crate::node::inventory::Inventory;
use crate::node::root::Root;

/// Finds the node's files and its keepalived, or says why the request cannot be served.
pub(super) fn discover(settings: ExplainSettings) -> Result<SharedFacts, String> {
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
    if shared.read().settings.lint {
        return lint(shared);
    }
    read_config(shared, watchdog)?;
    read_log(shared, watchdog);
    shared.write().node.load = shared.observe(|facts| model::load::observe(facts));
    let is_edited = take_loaded_copy(&mut shared.write().node);
    read_node(shared, watchdog)?;

    let listening = vrrp::start(shared);
    let watching = path::start(shared);
    watchdog.stage("the apiserver's CA and access", READING);
    shared.write().node.profile = shared.observe(|facts| model::profile::observe(facts));
    daemon::observe(shared, watchdog);
    scripts::observe(shared, watchdog);
    service::observe(shared, watchdog);
    standby::rehearse(shared, watchdog);
    vrrp::finish(listening, shared, watchdog);
    path::finish(watching, shared, watchdog);
    standby::observe(shared, watchdog);
    service::confirm(shared, watchdog);

    // A running daemon may have changed its mind while the checks ran and the wire was heard.
    if shared.read().installation.daemon.is_some() {
        read_log(shared, watchdog);
    }
    if is_edited {
        let edited = SharedFacts::new(Facts::new(shared.read().as_candidate()));
        // A file that is gone is no candidate.
        if observe(&edited, watchdog).is_ok() {
            shared.write().edited = Some(Box::new(edited.into_inner()));
        }
    }
    Ok(())
}

/// Observes what the files of a node that is not live show, but for its logs.
pub(super) fn observe_files(shared: &SharedFacts, watchdog: &Watchdog) -> Result<(), String> {
    if shared.read().settings.lint {
        return lint(shared);
    }
    read_config(shared, watchdog)?;
    read_node(shared, watchdog)?;
    vrrp::finish(vrrp::start(shared), shared, watchdog);
    service::observe(shared, watchdog);
    standby::observe(shared, watchdog);
    Ok(())
}

fn lint(shared: &SharedFacts) -> Result<(), String> {
    *shared.write() = shared.observe(lint::observe)?;
    Ok(())
}

fn read_config(shared: &SharedFacts, watchdog: &Watchdog) -> Result<(), String> {
    watchdog.stage("keepalived's config", READING);
    shared.write().node.config = shared.observe(|facts| model::config::observe(facts))?;
    Ok(())
}

/// Has the running node judged by what the daemon loaded, if the file on disk says something else.
fn take_loaded_copy(node: &mut Node) -> bool {
    let (Scope::Node, Some(text)) = (node.scope(), &node.load.outdated) else {
        return false;
    };
    let Ok(loaded) = Config::parse_as(LOADED_COPY, text, &node.installation.dialect) else {
        return false;
    };
    node.config.own = Some(loaded);
    node.config.is_loaded_copy = true;
    node.load.edit = None;
    true
}

fn read_node(shared: &SharedFacts, watchdog: &Watchdog) -> Result<(), String> {
    watchdog.stage("the units and manifests", READING);
    shared.write().node.inventory =
        shared.observe(|facts| Arc::new(Inventory::read(&facts.root, facts.is_live())));
    watchdog.stage("keepalived's scripts", READING);
    shared.write().scripts.configured = shared.observe(scripts::read)?;
    watchdog.stage("the interfaces", READING);
    shared.write().node.network = shared.observe(|facts| model::network::observe(facts));
    watchdog.stage("keepalived's sandbox", READING);
    shared.write().node.sandbox = shared.observe(|facts| model::sandbox::observe(facts));
    shared.write().node.keepalived_unit =
        shared.observe(|facts| model::keepalived_unit::observe(facts));
    Ok(())
}

fn read_log(shared: &SharedFacts, watchdog: &Watchdog) {
    watchdog.stage("keepalived's log", READING);
    shared.write().node.log = shared.observe(|facts| model::log::observe(facts));
}
