//! Looks at the files that the config names.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::explain::model::Node;
use crate::keepalived::config::{ProblemKind, Tracker};
use crate::keepalived::mounts;

const MAX_TRACKED_FILE: usize = 4096;

pub(crate) fn numbers(node: &Node) -> BTreeMap<String, i32> {
    let number = |file: &Tracker| {
        let path = Path::new(file.target.as_ref()?);
        let bytes = node.installation.root.read(path, MAX_TRACKED_FILE).ok()?;
        let text = String::from_utf8_lossy(&bytes);
        let number = text.split_whitespace().next()?.parse().ok()?;
        Some((file.name.clone(), number))
    };
    let files = node.config().into_iter().flat_map(|it| &it.tracked_files);
    files.filter_map(number).collect()
}

/// The host's names for the config's own files, those that it cannot include, and those that it
/// tracks. They differ for a keepalived in a container.
pub(crate) fn host_paths(node: &Node) -> BTreeMap<PathBuf, PathBuf> {
    let Some(config) = node.config() else {
        return BTreeMap::new();
    };
    let mut files = config.files.clone();
    for problem in &config.problems {
        if let ProblemKind::SkippedFile(path) = &problem.kind {
            files.push(path.clone());
        }
    }
    let tracked = config.tracked_files.iter().flat_map(|file| &file.target);
    files.extend(tracked.map(PathBuf::from));
    let with_name = |file: &PathBuf| (file.clone(), mounts::on_host(&node.installation, file));
    files.iter().map(with_name).collect()
}
