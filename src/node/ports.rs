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
    let (mut holders, processes) = (Vec::new(), LazyCell::new(Process::all));
    for listener in listeners::on_port(port).unwrap_or_default() {
        let socket = PathBuf::from(format!("socket:[{}]", listener.inode));
        let process = processes.iter().find(|process| {
            let descriptors = fs::read_dir(process.entry("fd"))
                .into_iter()
                .flatten()
                .flatten();
            let mut targets = descriptors
                .take(MAX_DESCRIPTORS)
                .flat_map(|entry| fs::read_link(entry.path()));
            targets.any(|target| target == socket)
        });
        holders.push(Holder {
            listener,
            process: process.cloned(),
        });
    }
    holders
}
