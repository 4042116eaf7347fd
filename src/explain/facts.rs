//! Everything that was observed. Rules and rendering read nothing else, but for files.

use std::time::SystemTime;

use super::legacy;
use super::observe::config::ConfigFacts;
use super::observe::daemon::DaemonFacts;
use super::observe::network::NetworkFacts;
use crate::cli::explain::Settings;
use crate::keepalived::config::Config;
use crate::keepalived::installation::Installation;
use crate::node::root::Root;

/// A field for each observer. One that did not get to run leaves its default.
#[derive(Debug)]
pub(crate) struct Facts {
    pub(crate) settings: Settings,
    /// When the observation began.
    pub(crate) started: SystemTime,
    /// The node's own files: the host's, or `--root`. keepalived may see others.
    pub(crate) root: Root,
    pub(crate) installation: Installation,

    pub(crate) config: ConfigFacts,

    pub(crate) daemon: DaemonFacts,

    pub(crate) network: NetworkFacts,

    pub(crate) legacy: legacy::Report,
}

/// What a verdict is about.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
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
    Bundle,
}

impl Facts {
    pub(super) fn new(settings: Settings, root: Root, installation: Installation) -> Self {
        Self {
            settings,
            started: SystemTime::now(),
            root,
            installation,

            config: ConfigFacts::default(),

            daemon: DaemonFacts::default(),

            network: NetworkFacts::default(),

            legacy: legacy::Report::default(),
        }
    }

    pub(crate) fn scope(&self) -> Scope {
        if self.settings.lint {
            Scope::Lint
        } else if self.installation.offline {
            Scope::Bundle
        } else if !self.settings.command.is_empty() {
            Scope::Command
        } else if self.daemon_runs_this_config() {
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

    /// Whether a daemon runs, and nothing shows that it loaded anything but the config examined.
    pub(crate) fn daemon_runs_this_config(&self) -> bool {
        let is_outdated = self
            .daemon
            .edit
            .as_ref()
            .is_some_and(|edit| edit.is_certain);
        self.installation.daemon.is_some() && !is_outdated
    }
}
