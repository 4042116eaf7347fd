//! Everything that was observed. Rules and rendering read nothing else, but for files.

use std::net::IpAddr;
use std::time::SystemTime;

use super::findings::Severity;
use super::observe::balancer::BalancerFacts;
use super::observe::checks::Checks;
use super::observe::config::ConfigFacts;
use super::observe::control_plane::ControlPlane;
use super::observe::daemon::DaemonFacts;
use super::observe::endpoint::EndpointFacts;
use super::observe::failover::FailoverFacts;
use super::observe::keepalived_unit::KeepalivedUnit;
use super::observe::log::LogFacts;
use super::observe::network::NetworkFacts;
use super::observe::sandbox::SandboxFacts;
use super::observe::scripts::Scripts;
use super::observe::selinux::Policy;
use super::observe::wire::WireFacts;
use crate::cli::explain::Settings;
use crate::keepalived::config::{Config, Instance};
use crate::keepalived::installation::{Installation, host_name};
use crate::node::profile::Profile;
use crate::node::root::Root;

/// A field for each observer. One that did not get to run leaves its default.
#[derive(Debug)]
pub(crate) struct Facts {
    pub(crate) settings: Settings,
    /// When the observation began.
    pub(crate) started: SystemTime,
    /// `None` for a lint, which is about no machine.
    pub(crate) host_name: Option<String>,
    /// The node's own files: the host's, or `--root`. keepalived may see others.
    pub(crate) root: Root,
    pub(crate) installation: Installation,

    pub(crate) config: ConfigFacts,
    pub(crate) scripts: Scripts,
    pub(crate) failover: FailoverFacts,
    /// Under `--lint`, the facts of every other node that the files describe.
    pub(crate) other_nodes: Vec<Facts>,

    pub(crate) log: LogFacts,
    pub(crate) daemon: DaemonFacts,

    pub(crate) sandbox: SandboxFacts,
    /// The policy, if SELinux confines keepalived.
    pub(crate) selinux: Option<Policy>,
    pub(crate) checks: Checks,

    pub(crate) network: NetworkFacts,
    pub(crate) wire: WireFacts,

    pub(crate) endpoint: EndpointFacts,
    pub(crate) balancer: Option<BalancerFacts>,

    pub(crate) control_plane: ControlPlane,
    pub(crate) profile: Option<Profile>,
    pub(crate) keepalived_unit: Option<KeepalivedUnit>,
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
            scripts: Scripts::default(),
            failover: FailoverFacts::default(),
            other_nodes: Vec::new(),

            log: LogFacts::default(),
            daemon: DaemonFacts::default(),

            sandbox: SandboxFacts::default(),
            selinux: None,
            checks: Checks::default(),

            network: NetworkFacts::default(),
            wire: WireFacts::default(),

            endpoint: EndpointFacts::default(),
            balancer: None,

            control_plane: ControlPlane::default(),
            profile: None,
            keepalived_unit: None,
        }
    }

    pub(crate) fn scope(&self) -> Scope {
        if self.settings.lint {
            Scope::Lint
        } else if self.installation.offline {
            Scope::Bundle
        } else if !self.settings.command.is_empty() {
            Scope::Command
        } else if self.daemon_runs_this_config() || self.daemon_has_died() {
            Scope::Node
        } else {
            Scope::Candidate
        }
    }

    pub(crate) fn vips(&self) -> Vec<IpAddr> {
        self.config().map(Config::vips).unwrap_or_default()
    }

    /// The severity of a fault in the running node. It must not bar a candidate that may cure it.
    pub(crate) fn node_severity(&self) -> Severity {
        Severity::error_if(self.scope() != Scope::Candidate)
    }

    /// Whether keepalived has run here and runs no more, unless another config was asked about.
    fn daemon_has_died(&self) -> bool {
        self.settings.keepalived.config.is_none()
            && self.installation.daemon.is_none()
            && self.daemon_has_run()
    }

    /// Whether anything shows that keepalived was ever started on this node.
    pub(crate) fn daemon_has_run(&self) -> bool {
        let state_files = self
            .checks
            .iter()
            .filter_map(|check| check.state_file.as_ref());
        let mut states = state_files.filter_map(|file| file.state.as_ref().ok());
        self.log.whole().is_some()
            || self.daemon.pid_file.is_some()
            || self
                .keepalived_unit
                .as_ref()
                .is_some_and(|unit| unit.has_failed)
            || states.any(|state| state.context.parent_name.starts_with("keepalived"))
            || !self.held_vips().is_empty()
    }

    /// The config's addresses that this node has, each with its instance.
    pub(crate) fn held_vips(&self) -> Vec<(&Instance, IpAddr)> {
        let mut held = Vec::new();
        let instances = self
            .config()
            .into_iter()
            .flat_map(|config| &config.instances);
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
