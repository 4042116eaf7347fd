//! A process's mounts, and the host's name for a file that a container sees.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::daemon::Daemon;
use super::installation::Installation;
use crate::node::root::Root;
use crate::sys::spawn::mounts::{self, Mount};

const MAX_TABLE: usize = 8 << 20;

/// The mounts that a daemon sees, or else this process's.
pub(super) fn table(daemon: Option<&Daemon>) -> Vec<Mount> {
    let file = daemon.map_or("/proc/self/mountinfo".into(), |daemon| {
        daemon.runner().entry("mountinfo")
    });
    mounts::parse(&Root::host().read(&file, MAX_TABLE).unwrap_or_default())
}

/// The mount that holds `file`.
pub(super) fn holding<'a>(table: &'a [Mount], file: &Path) -> Option<&'a Mount> {
    let above = table.iter().filter(|mount| file.starts_with(&mount.point));
    above.max_by_key(|mount| mount.point.as_os_str().len())
}

/// The name by which a shell on the host reaches the file that keepalived sees at `path`.
pub(crate) fn on_host(installation: &Installation, path: &Path) -> PathBuf {
    let Some(daemon) = &installation.daemon else {
        return path.to_owned();
    };
    let (inside, host) = (daemon.root(), Root::host());
    let inode = |root: &Root, path: &Path| {
        let metadata = root.symlink_metadata(path).ok()?;
        Some((metadata.dev(), metadata.ino()))
    };
    let wanted = inode(&inside, path);
    if wanted.is_none() || wanted == inode(&host, path) {
        return path.to_owned();
    }
    let is_same = |candidate: &PathBuf| inode(&host, candidate) == wanted;
    let candidates = mounted_from(daemon, path).unwrap_or_default();
    let mounted = candidates.into_iter().find(is_same);
    mounted.unwrap_or_else(|| inside.dir().join(path.strip_prefix("/").unwrap_or(path)))
}

/// Where the host mounts the part of a file system that holds `path`.
fn mounted_from(daemon: &Daemon, path: &Path) -> Option<Vec<PathBuf>> {
    let directory = daemon.root().resolve(path.parent()?).ok()?;
    let path = directory.join(path.file_name()?);
    let theirs = table(Some(daemon));
    let mount = holding(&theirs, &path)?;
    let source = mount.source.join(path.strip_prefix(&mount.point).ok()?);
    let ours = table(None)
        .into_iter()
        .filter(|ours| ours.device == mount.device);
    let paths =
        ours.filter_map(|ours| Some(ours.point.join(source.strip_prefix(&ours.source).ok()?)));
    // Joining an empty rest leaves a slash at the end, which a file's name cannot have.
    Some(paths.map(|path| path.components().collect()).collect())
}
