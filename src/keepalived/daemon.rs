//! The running keepalived.

use std::time::SystemTime;

use crate::node::process::Process;

/// A running keepalived.
#[derive(Debug, Clone)]
pub struct Daemon {
    /// The parent process, which takes signals.
    pub parent: Process,
    /// The VRRP child, which runs the scripts; absent if no instance is configured.
    pub vrrp: Option<Process>,
    /// When it started. A later reload leaves no trace in `/proc`.
    pub started: Option<SystemTime>,
}

impl Daemon {
    /// The process whose namespaces, root and label scripts inherit.
    pub fn runner(&self) -> &Process {
        self.vrrp.as_ref().unwrap_or(&self.parent)
    }
}
