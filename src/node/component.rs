//! The programs of a control plane: how each is set up, and whether it runs.

use std::path::PathBuf;

use super::flags::Flags;
use super::problem::Misreadings;
use super::process::Process;
use super::role::Role;
use super::source::Traced;
use super::systemd::units::Boot;
use super::view::View;

/// What starts a component.
#[derive(Debug, Clone)]
pub(crate) enum Starter {
    /// systemd.
    Unit {
        /// The unit's full name.
        name: String,
        /// The unit's main file.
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
    /// Something else: only the process is known.
    Unknown,
}

/// The settings of a component, and the files that it would find under their names.
#[derive(Debug, Clone)]
pub(crate) struct Setup {
    /// The executable, if the component is started directly.
    pub(crate) program: Option<Traced>,
    /// Its options, variables and configuration file, merged.
    pub(crate) flags: Flags,
    /// The file system as the component sees it.
    pub(crate) view: View,
}

/// One program of the control plane, running or not.
#[derive(Debug, Clone)]
pub(crate) struct Component {
    /// Which program.
    pub(crate) role: Role,
    /// What starts it.
    pub(crate) starter: Starter,
    /// What it would get if it were started now.
    pub(crate) configured: Setup,
    /// What its starter would misread.
    pub(crate) problems: Misreadings,
    /// Its process, if one was seen.
    pub(crate) process: Option<Process>,
    /// What that process got, if that is something else.
    pub(crate) running: Option<Setup>,
}

impl Component {
    /// What its process got, or else what it would get.
    pub(crate) fn effective(&self) -> &Setup {
        self.running.as_ref().unwrap_or(&self.configured)
    }

    /// Its unit or manifest.
    pub(crate) fn file(&self) -> Option<&PathBuf> {
        match &self.starter {
            Starter::Unit { path, .. } | Starter::Manifest { path, .. } => Some(path),
            Starter::Unknown => None,
        }
    }

    /// Whether it starts at boot, as far as can be told.
    pub(crate) fn boot(&self) -> Boot {
        match self.starter {
            Starter::Unit { boot, .. } => boot,
            Starter::Manifest { .. } | Starter::Unknown => Boot::Starts,
        }
    }

    /// Whether a signal has stopped its process.
    pub(crate) fn is_frozen(&self) -> bool {
        self.process
            .as_ref()
            .is_some_and(|process| process.state == 'T')
    }

    /// Whether it runs or will run after a reboot.
    pub(crate) fn is_active(&self) -> bool {
        self.process.is_some() || self.boot() == Boot::Starts
    }
}
