//! Looks at the files and processes that the config tracks.

use std::collections::BTreeMap;

use crate::explain::model::Node;
use crate::keepalived::config::{TrackedFile, TrackedProcess};
use crate::node::process::Process;

const MAX_TRACKED_FILE: usize = 4096;

/// Both maps are by the name of the config's block.
#[derive(Debug, Default)]
pub(crate) struct Trackers {
    /// The number in each tracked file that has one.
    pub(crate) files: BTreeMap<String, i32>,
    /// The program of each `vrrp_track_process` that has fewer processes than its quorum.
    pub(crate) absent_programs: BTreeMap<String, String>,
}

pub(crate) fn observe(node: &Node) -> Trackers {
    let Some(config) = node.config() else {
        return Trackers::default();
    };
    let number = |file: &TrackedFile| {
        let path = &file.path.as_ref()?.value;
        let bytes = node.installation.root.read(path, MAX_TRACKED_FILE).ok()?;
        let text = String::from_utf8_lossy(&bytes);
        Some((
            file.name.clone(),
            text.split_whitespace().next()?.parse().ok()?,
        ))
    };
    let mut trackers = Trackers {
        files: config.tracked_files.iter().filter_map(number).collect(),
        ..Trackers::default()
    };
    if node.installation.daemon.is_some() && !config.processes.is_empty() {
        let running = Process::all();
        let absent = config
            .processes
            .iter()
            .filter_map(|tracker| absent(tracker, &running));
        trackers.absent_programs = absent.collect();
    }
    trackers
}

fn absent(tracker: &TrackedProcess, running: &[Process]) -> Option<(String, String)> {
    let program = tracker.command.as_ref()?.value.first()?;
    let is_it = |process: &&Process| {
        let first_argument = || process.argv().ok()?.into_iter().next();
        process.name == *program || first_argument().is_some_and(|first| first == program.as_str())
    };
    let count = running.iter().filter(is_it).count();
    (count < tracker.quorum as usize).then(|| (tracker.name.clone(), program.clone()))
}
