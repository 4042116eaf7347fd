//! The programs of a control plane: how each is set up, and whether it runs.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::flags::Flags;
use super::problem::Misreadings;
use super::process::Process;
use super::role::Role;
use super::systemd::units::{Boot, Unit};
use super::view::View;

/// What starts a component.
#[derive(Debug, Clone)]
pub(crate) enum Starter {
    Unit(Arc<Unit>),
    Manifest {
        path: PathBuf,
        /// The pod's name, less the node's.
        pod: String,
        container: String,
    },
    /// Something else: only the process is known.
    Unknown,
}

/// The settings of a component, and the files that it would find under their names.
#[derive(Debug, Clone)]
pub(crate) struct Setup {
    /// Its options, variables and configuration file, merged.
    pub(crate) flags: Flags,
    pub(crate) view: View,
}

/// One program of the control plane, running or not.
#[derive(Debug, Clone)]
pub(crate) struct Component {
    pub(crate) role: Role,
    pub(crate) starter: Starter,
    /// What it would get if it were started now.
    pub(crate) configured: Setup,
    /// What its starter would misread.
    pub(crate) problems: Misreadings,
    pub(crate) process: Option<Process>,
    /// What that process got, if that is something else.
    pub(crate) running: Option<Setup>,
}

impl Component {
    /// What its process got, or else what it would get.
    pub(crate) fn effective(&self) -> &Setup {
        self.running.as_ref().unwrap_or(&self.configured)
    }

    /// The settings of [`Self::effective`].
    pub(crate) fn flags(&self) -> &Flags {
        &self.effective().flags
    }

    /// The node's own path for the file that one of those settings names.
    pub(crate) fn named_file(&self, option: &str) -> Option<PathBuf> {
        let path = Path::new(self.flags().value(option)?);
        self.configured.view.outside(path).ok()
    }

    /// The id of its process, if that got other settings than its files now give.
    pub(crate) fn differing_process(&self) -> Option<u32> {
        self.running.as_ref().and(Some(self.process.as_ref()?.pid))
    }

    pub(crate) fn unit(&self) -> Option<&Unit> {
        match &self.starter {
            Starter::Unit(unit) => Some(unit),
            Starter::Manifest { .. } | Starter::Unknown => None,
        }
    }

    pub(crate) fn is_pod(&self) -> bool {
        matches!(self.starter, Starter::Manifest { .. })
    }

    /// Its unit or manifest.
    pub(crate) fn file(&self) -> Option<&PathBuf> {
        match &self.starter {
            Starter::Manifest { path, .. } => Some(path),
            _ => Some(&self.unit()?.path),
        }
    }

    /// Whether it starts at boot, as far as can be told.
    pub(crate) fn boot(&self) -> Boot {
        self.unit().map_or(Boot::Starts, |unit| unit.boot)
    }

    /// Whether a signal has stopped its process.
    pub(crate) fn is_frozen(&self) -> bool {
        self.process.as_ref().is_some_and(Process::is_frozen)
    }

    /// Whether it runs or will run after a reboot.
    pub(crate) fn is_active(&self) -> bool {
        self.process.is_some() || self.boot() == Boot::Starts
    }
}
