//! The programs of a control plane: how each is set up, and whether it runs.

use std::path::PathBuf;

use super::flags::Flags;
use super::problem::Problems;
use super::process::Process;
use super::source::Traced;
use super::systemd::units::Boot;
use super::view::View;

/// Which program.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Role {
    Kubelet,
    Etcd,
    ApiServer,
    ControllerManager,
    Scheduler,
}

impl Role {
    /// All of them, each after those that it depends on.
    pub const ALL: [Self; 5] = [
        Self::Kubelet,
        Self::Etcd,
        Self::ApiServer,
        Self::ControllerManager,
        Self::Scheduler,
    ];

    /// The name of its executable.
    pub fn name(self) -> &'static str {
        match self {
            Self::Kubelet => "kubelet",
            Self::Etcd => "etcd",
            Self::ApiServer => "kube-apiserver",
            Self::ControllerManager => "kube-controller-manager",
            Self::Scheduler => "kube-scheduler",
        }
    }

    /// The role whose executable has this name.
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|role| role.name() == name)
    }
}

/// What starts a component.
#[derive(Debug, Clone)]
pub enum Starter {
    /// systemd.
    Unit {
        /// The unit's full name.
        name: String,
        /// Its main file.
        path: PathBuf,
        /// Whether it starts at boot.
        boot: Boot,
        /// Whether it has the `[Install]` section that `systemctl enable` needs.
        installable: bool,
    },
    /// The kubelet.
    Manifest {
        /// The file.
        path: PathBuf,
        /// The pod's name, less the node's.
        pod: String,
        /// The container's name.
        container: String,
    },
    /// Something else: all that we have is the process.
    Unknown,
}

/// The settings of a component, and the files that it would find under their names.
#[derive(Debug, Clone)]
pub struct Setup {
    /// The executable, if the component is started directly.
    pub program: Option<Traced>,
    /// Its options, variables and configuration file, merged.
    pub flags: Flags,
    /// Its file system.
    pub view: View,
}

/// One program of the control plane, running or not.
#[derive(Debug, Clone)]
pub struct Component {
    /// Which program.
    pub role: Role,
    /// What starts it.
    pub starter: Starter,
    /// What it would get if it were started now.
    pub configured: Setup,
    /// What its starter would misread.
    pub problems: Problems,
    /// Its process, if one was seen.
    pub process: Option<Process>,
    /// What that process got, if that is something else.
    pub running: Option<Setup>,
}

impl Component {
    /// What its process got, or else what it would get.
    pub fn effective(&self) -> &Setup {
        self.running.as_ref().unwrap_or(&self.configured)
    }

    /// Its unit or manifest.
    pub fn file(&self) -> Option<&PathBuf> {
        match &self.starter {
            Starter::Unit { path, .. } | Starter::Manifest { path, .. } => Some(path),
            Starter::Unknown => None,
        }
    }

    /// Whether it starts at boot, as far as can be told.
    pub fn boot(&self) -> Boot {
        match self.starter {
            Starter::Unit { boot, .. } => boot,
            Starter::Manifest { .. } | Starter::Unknown => Boot::Starts,
        }
    }

    /// Whether it runs or will run after a reboot.
    pub fn is_active(&self) -> bool {
        self.process.is_some() || self.boot() == Boot::Starts
    }
}
