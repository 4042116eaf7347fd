//! Finds the host's names for the files that a keepalived in a container reads.

use std::collections::BTreeMap;
use std::path::PathBuf;

use crate::explain::model::Node;
use crate::keepalived::config::ProblemKind;
use crate::keepalived::mounts;

/// The config's own files, those that it cannot include, and those that it tracks.
pub(crate) fn observe(node: &Node) -> BTreeMap<PathBuf, PathBuf> {
    let Some(config) = node.config() else {
        return BTreeMap::new();
    };
    let skipped = config
        .problems
        .iter()
        .filter_map(|problem| match &problem.kind {
            ProblemKind::SkippedFile(path) => Some(path),
            _ => None,
        });
    let tracked = config
        .tracked_files
        .iter()
        .filter_map(|file| Some(&file.path.as_ref()?.value));
    let files = config.files.iter().chain(skipped).chain(tracked);
    files
        .map(|file| (file.clone(), mounts::on_host(&node.installation, file)))
        .collect()
}
