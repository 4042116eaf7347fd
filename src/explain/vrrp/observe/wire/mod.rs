//! Listens for adverts and asks who answers for each VIP, beside the other observers.

mod evidence;
pub(crate) mod group;
pub(crate) mod holders;
mod questions;
mod session;
#[cfg(test)]
pub(crate) mod tests;

use std::net::IpAddr;
use std::thread::{self, JoinHandle};
use std::time::Duration;
use std::{io, panic};

use rustix::time::{ClockId, clock_gettime};

use self::group::{Expectation, HeardGroup, Vip};
use self::session::{ListeningPlan, Session};
use crate::explain::model::Node;
use crate::explain::model::Scope;
use crate::keepalived::agreement::Term;
use crate::keepalived::config::{Config, Instance, Script};
use crate::keepalived::log::Event;
use crate::network::firewall::Firewall;
use crate::network::interfaces::Interfaces;
use crate::network::recording::Recording;

/// The longest time to listen, unless `--listen` says otherwise.
const DEFAULT_LIMIT: Duration = Duration::from_secs(15);
/// For how many seconds a complaint in the log is a reason to listen longer.
const RECENT: u64 = 30;

#[derive(Debug, Default)]
pub(crate) struct WireFacts {
    /// Why nothing was heard, where there was something to listen for.
    pub(crate) not_listening: Option<NotListening>,
    pub(crate) listened: Duration,
    /// One for each instance whose interface is up.
    pub(crate) groups: Vec<HeardGroup>,
    pub(crate) recording: Recording,
    /// The interfaces when listening ended.
    pub(crate) interfaces: Interfaces,
    /// Read only if adverts seem to be dropped on this node, or it has a copy of a VIP.
    pub(crate) firewall: Firewall,
}

#[derive(Debug)]
pub(crate) enum NotListening {
    /// `--listen 0`.
    NotAsked,
    Failed(io::Error),
}

/// Listening that is under way.
pub(crate) enum Listening {
    Running(JoinHandle<io::Result<WireFacts>>),
    NotStarted(Option<NotListening>),
}

impl WireFacts {
    pub(crate) fn of(&self, instance: &Instance) -> Option<&HeardGroup> {
        let mut groups = self.groups.iter();
        groups.find(|group| {
            group.instance.line == instance.line && group.instance.name == instance.name
        })
    }

    pub(crate) fn vip(&self, instance: &Instance, ip: IpAddr) -> Option<&Vip> {
        self.of(instance)?.vips.iter().find(|vip| vip.ip == ip)
    }
}

pub(crate) fn limit(node: &Node) -> Duration {
    node.settings.listen.unwrap_or(DEFAULT_LIMIT)
}

pub(crate) fn start(node: &Node) -> Listening {
    let limit = limit(node);
    let (Scope::Node | Scope::Candidate, Some(config), Some(interfaces)) =
        (node.scope(), node.config(), &node.network.interfaces)
    else {
        return Listening::NotStarted(None);
    };
    if config.instances.is_empty() {
        return Listening::NotStarted(None);
    }
    if limit.is_zero() {
        return Listening::NotStarted(Some(NotListening::NotAsked));
    }
    let in_peer_files = node.config.peers.iter().flat_map(|peer| &peer.instances);
    let plan = ListeningPlan {
        instances: config.instances.clone(),
        known_peers: in_peer_files
            .flat_map(|instance| instance.source.iter().chain(&instance.unicast_peers))
            .map(|address| address.value)
            .collect(),
        expectation: expectation(node),
        elections_begin: elections_begin(node, config),
        limit,
    };
    let (namespace, interfaces) = (node.network.namespace.clone(), interfaces.clone());
    let listen = move || namespace.enter(|| Session::open(plan, interfaces)?.run());
    match thread::Builder::new().spawn(listen) {
        Ok(thread) => Listening::Running(thread),
        Err(error) => Listening::NotStarted(Some(NotListening::Failed(error))),
    }
}

fn expectation(node: &Node) -> Expectation {
    let latest_first = node.log.run().since_load().iter().rev();
    let mut recent = latest_first.take_while(|entry| entry.time + RECENT >= node.log.now);
    if node.installation.daemon.is_none() && node.scope() == Scope::Candidate {
        Expectation::Anything
    } else if !node.installation.version().logs_refusals_once()
        && recent.any(|entry| {
            matches!(
                entry.event,
                Event::AdvertRefused {
                    why: Term::Addresses,
                    ..
                }
            )
        })
    {
        Expectation::SecondMaster
    } else {
        Expectation::OneMaster
    }
}

/// A keepalived that has just started waits out its delay, and for each script's first result.
fn elections_begin(node: &Node, config: &Config) -> Duration {
    let started = node
        .installation
        .daemon
        .as_ref()
        .and_then(|daemon| daemon.runner().started());
    let Some(age) = started.and_then(|time| time.elapsed().ok()) else {
        return Duration::ZERO;
    };
    let run = node.log.run();
    let awaited = config
        .scripts
        .iter()
        .filter(|script| run.verdict(script).is_none());
    let first_results = awaited.map(Script::time_limit).max().unwrap_or_default();
    let after_start = config.startup_delay.saturating_sub(age);
    let after_boot = config.boot_delay.saturating_sub(uptime());
    after_start
        .max(after_boot)
        .saturating_add(first_results.saturating_sub(age))
}

fn uptime() -> Duration {
    clock_gettime(ClockId::Boottime)
        .try_into()
        .unwrap_or_default()
}

impl Listening {
    pub(crate) fn finish(self) -> WireFacts {
        let not_listening = match self {
            Self::NotStarted(not_listening) => not_listening,
            Self::Running(thread) => match thread.join() {
                Ok(Ok(heard)) => return heard,
                Ok(Err(error)) => Some(NotListening::Failed(error)),
                Err(cause) => panic::resume_unwind(cause),
            },
        };
        WireFacts {
            not_listening,
            ..WireFacts::default()
        }
    }
}
