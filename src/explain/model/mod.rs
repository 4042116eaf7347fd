//! The node, read once: keepalived and its config and log, the network, and the other programs.
//!
//! Every area builds on this model, and the model knows no area.

pub(crate) mod config;
pub(crate) mod dial;
pub(crate) mod keepalived_unit;
pub(crate) mod load;
pub(crate) mod log;
pub(crate) mod network;
pub(crate) mod profile;
pub(crate) mod sandbox;

use std::net::IpAddr;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use serde::Serialize;

use self::config::ConfigFacts;
use self::keepalived_unit::KeepalivedUnit;
use self::load::Load;
use self::log::LogFacts;
use self::network::NetworkFacts;
use self::sandbox::SandboxFacts;
use crate::cli::explain::ExplainSettings;
use crate::keepalived::config::{Config, Instance};
use crate::keepalived::installation::{Installation, host_name};
use crate::node::inventory::Inventory;
use crate::node::profile::Profile;
use crate::node::root::{Overlay, Root};

/// A part that could not be read in time keeps its default.
#[derive(Debug)]
pub(crate) struct Node {
    pub(crate) settings: ExplainSettings,
    /// When the observation began.
    pub(crate) started: SystemTime,
    /// `None` for a lint, which is about no machine.
    pub(crate) host_name: Option<String>,
    /// The node's own files: the host's, or `--root`. keepalived may see others.
    pub(crate) root: Root,
    pub(crate) installation: Installation,
    pub(crate) config: ConfigFacts,
    pub(crate) log: LogFacts,
    pub(crate) load: Load,
    pub(crate) network: NetworkFacts,
    pub(crate) sandbox: SandboxFacts,
    pub(crate) inventory: Arc<Inventory>,
    pub(crate) profile: Option<Profile>,
    pub(crate) keepalived_unit: Option<KeepalivedUnit>,
}

/// What a verdict is about.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Scope {
    /// This node as it runs.
    Node,
    /// A config that keepalived has not loaded yet.
    Candidate,
    /// `--lint`: the files alone.
    Lint,
    /// The command after `--`.
    Command,
    /// `--root`: a node's files, with nothing run or probed.
    #[serde(rename = "root")]
    Bundle,
}

impl Node {
    pub(crate) fn new(settings: ExplainSettings, root: Root, installation: Installation) -> Self {
        let has_files = settings.keepalived.root.is_some();
        Self {
            host_name: if settings.lint && !has_files {
                None
            } else {
                host_name(&root, has_files)
            },
            settings,
            started: SystemTime::now(),
            root,
            installation,
            config: ConfigFacts::default(),
            log: LogFacts::default(),
            load: Load::default(),
            network: NetworkFacts::default(),
            sandbox: SandboxFacts::default(),
            inventory: Arc::default(),
            profile: None,
            keepalived_unit: None,
        }
    }

    /// The same node, still unread, for a verdict on its config on disk. Nothing listens again.
    pub(crate) fn as_candidate(&self) -> Self {
        let mut settings = self.settings.clone();
        settings.keepalived.config = Some(self.installation.config_path.clone());
        settings.listen = Some(Duration::ZERO);
        Self::new(settings, self.root.clone(), self.installation.clone())
    }

    /// The same node, still unread, as files alone, with other contents for some of them.
    pub(crate) fn as_files(&self, overlay: Overlay) -> Self {
        let overlay = Arc::new(overlay);
        let mut installation = self.installation.clone();
        installation.offline = true;
        installation.daemon = None;
        installation.root = installation.root.with_overlay(&overlay);
        installation.host = installation.host.with_overlay(&overlay);
        // Many edits are to be made on every node, so the peers' files are no measure of them.
        let settings = ExplainSettings {
            peers: Vec::new(),
            ..self.settings.clone()
        };
        Self::new(settings, self.root.with_overlay(&overlay), installation)
    }

    /// It follows from the arguments and from what keepalived has loaded, and from nothing observed.
    pub(crate) fn scope(&self) -> Scope {
        if self.settings.lint {
            Scope::Lint
        } else if self.installation.offline {
            Scope::Bundle
        } else if !self.settings.command.is_empty() {
            Scope::Command
        } else if self.settings.keepalived.config.is_none() || self.daemon_runs_this_config() {
            Scope::Node
        } else {
            Scope::Candidate
        }
    }

    /// Whether processes, sockets and servers of this machine may be consulted.
    pub(crate) fn is_live(&self) -> bool {
        !matches!(self.scope(), Scope::Lint | Scope::Bundle)
    }

    /// keepalived's config, if it could be read.
    pub(crate) fn config(&self) -> Option<&Config> {
        self.config.own.as_ref()
    }

    /// The config's instances; none if it could not be read.
    pub(crate) fn instances(&self) -> &[Instance] {
        self.config().map_or(&[], |config| &config.instances)
    }

    /// The other nodes of an instance that this config or a `--peer` file lists.
    pub(crate) fn listed_peers(&self, instance: &Instance) -> Vec<IpAddr> {
        let in_files = self.config.peers.iter().flat_map(|peer| &peer.instances);
        let sources = in_files.filter_map(|theirs| theirs.source.as_ref());
        let listed = instance.unicast_peers.iter().chain(sources);
        listed.map(|peer| peer.value).collect()
    }

    pub(crate) fn vips(&self) -> Vec<IpAddr> {
        self.config().map(Config::vips).unwrap_or_default()
    }

    /// The config's addresses that this node has, each with its instance.
    pub(crate) fn held_vips(&self) -> Vec<(&Instance, IpAddr)> {
        let mut held = Vec::new();
        let instances = self.instances().iter();
        // An owner's VIP is the interface's own address.
        for instance in instances.filter(|instance| !instance.is_owner()) {
            for vip in instance.addresses.iter().map(|address| address.ip) {
                if self.network.holds(instance, vip) == Some(true) {
                    held.push((instance, vip));
                }
            }
        }
        held
    }

    /// Whether the running daemon's own verdicts count. An edit that it has not loaded hides none.
    pub(crate) fn daemon_is_judged(&self) -> bool {
        let is_running_node = self.installation.daemon.is_some() && self.scope() == Scope::Node;
        is_running_node || self.daemon_runs_this_config()
    }

    /// Whether a daemon runs, and nothing shows that it loaded anything but the config examined.
    pub(crate) fn daemon_runs_this_config(&self) -> bool {
        let is_outdated = self.load.edit.as_ref().is_some_and(|edit| edit.is_certain);
        self.installation.daemon.is_some() && !is_outdated
    }
}
