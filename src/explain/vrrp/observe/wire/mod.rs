//! Listens for adverts and asks who answers for each VIP, beside the other observers.

mod evidence;
pub(crate) mod group;
pub(crate) mod holders;
mod questions;
mod session;
#[cfg(test)]
pub(crate) mod tests;

use std::io;
use std::net::IpAddr;
use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};

use self::evidence::Evidence;
use self::group::{Expectation, HeardGroup, Vip};
use crate::explain::model::{Node, Scope};
use crate::keepalived::agreement::Term;
use crate::keepalived::config::{Config, Instance};
use crate::keepalived::log::{Entry, Event, InstanceEvent};
use crate::network::firewall::Firewall;
use crate::network::interfaces::Interfaces;
use crate::network::namespace::Task;
use crate::network::recording::Recording;

/// The longest time to listen, unless `--listen` says otherwise.
const DEFAULT_LIMIT: Duration = Duration::from_secs(15);
/// For how many seconds a complaint in the log is a reason to listen longer.
const RECENT: u64 = 30;

#[derive(Debug, Default)]
pub(crate) struct WireFacts {
    /// Why listening failed.
    pub(crate) error: Option<io::Error>,
    pub(crate) listened: Duration,
    /// One for each instance whose interface is up.
    pub(crate) groups: Vec<HeardGroup>,
    pub(crate) recording: Recording,
    /// The interfaces when listening ended.
    pub(crate) interfaces: Interfaces,
    /// Read only if adverts seem to be dropped on this node, or it has a copy of a VIP.
    pub(crate) firewall: Firewall,
}

impl WireFacts {
    pub(crate) fn of(&self, instance: &Instance) -> Option<&HeardGroup> {
        let mut groups = self.groups.iter();
        groups.find(|it| it.instance.line == instance.line && it.instance.name == instance.name)
    }

    /// Whether the instance was heard to advertise, as a master does.
    pub(crate) fn sends(&self, instance: &Instance) -> bool {
        self.of(instance).is_some_and(HeardGroup::sends)
    }

    pub(crate) fn vip(&self, instance: &Instance, ip: IpAddr) -> Option<&Vip> {
        self.of(instance)?.vips.iter().find(|vip| vip.ip == ip)
    }
}

pub(crate) fn limit(node: &Node) -> Duration {
    node.settings.listen.unwrap_or(DEFAULT_LIMIT)
}

/// `None` where there is nothing to listen for.
pub(crate) fn start(node: &Node) -> Option<Task<WireFacts>> {
    let (config, limit) = (node.config()?, limit(node));
    let is_about_node = matches!(node.scope(), Scope::Node | Scope::Candidate);
    if !is_about_node || config.instances.is_empty() || limit.is_zero() {
        return None;
    }
    let in_peer_files = node.config.peers.iter().flat_map(|peer| &peer.instances);
    let named = in_peer_files.flat_map(|it| it.source.iter().chain(&it.unicast_peers));
    let evidence = Evidence {
        instances: config.instances.clone(),
        known_peers: named.map(|address| address.value).collect(),
        elections_begin: elections_begin(node, config).unwrap_or_default(),
        interfaces: node.network.interfaces.clone()?,
        ..Evidence::default()
    };
    let expectation = expectation(node);
    let listen = move || session::listen(evidence, expectation, limit);
    Some(node.network.namespace.spawn(listen))
}

fn expectation(node: &Node) -> Expectation {
    let latest_first = node.log.run().since_load().iter().rev();
    let mut recent = latest_first.take_while(|entry| entry.time + RECENT >= node.log.now);
    let refusal = InstanceEvent::AdvertRefused(Term::Addresses);
    let is_refusal = |entry: &Entry| matches!(entry.event, Event::Instance(_, it) if it == refusal);
    if node.installation.daemon.is_none() && node.scope() == Scope::Candidate {
        Expectation::Anything
    } else if !node.installation.version().logs_refusals_once() && recent.any(is_refusal) {
        Expectation::SecondMaster
    } else {
        Expectation::OneMaster
    }
}

/// A keepalived that has just started waits out its delay, and for each script's first result.
fn elections_begin(node: &Node, config: &Config) -> Option<Duration> {
    let started = node.installation.daemon.as_ref()?.runner().started()?;
    let age = started.elapsed().ok()?;
    let uptime = clock_gettime(ClockId::Boottime).try_into();
    let after_boot = config.boot_delay.saturating_sub(uptime.unwrap_or_default());
    let delay = config.startup_delay.saturating_sub(age).max(after_boot);
    let first_results = node.log.run().first_results(config);
    Some(delay.saturating_add(first_results.saturating_sub(age)))
}
