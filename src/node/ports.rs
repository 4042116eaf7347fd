//! Which process listens on a TCP port of this network namespace.

use std::cell::LazyCell;
use std::fs;
use std::path::PathBuf;

use super::process::Process;
use crate::probe::listeners::{self, Listener};

/// The most descriptors of one process that are looked at. A server opens its listeners early.
const MAX_DESCRIPTORS: usize = 4096;

/// A listening socket, and who has it.
#[derive(Debug, Clone)]
pub(crate) struct Holder {
    pub(crate) listener: Listener,
    /// The oldest process that has the socket; `None` if that cannot be seen from here.
    pub(crate) process: Option<Process>,
}

/// The listeners on `port`; none if the kernel would not say.
pub(crate) fn on_port(port: u16) -> Vec<Holder> {
    let processes = LazyCell::new(Process::all);
    let holder = |listener: Listener| {
        let process = processes.iter().find(|it| has_socket(it, &listener));
        let process = process.cloned();
        Holder { listener, process }
    };
    let listeners = listeners::on_port(port).unwrap_or_default();
    listeners.into_iter().map(holder).collect()
}

fn has_socket(process: &Process, listener: &Listener) -> bool {
    let socket = PathBuf::from(format!("socket:[{}]", listener.inode));
    let entries = fs::read_dir(process.entry("fd")).into_iter().flatten();
    let mut descriptors = entries.flatten().take(MAX_DESCRIPTORS);
    descriptors.any(|entry| fs::read_link(entry.path()).is_ok_and(|target| target == socket))
}
