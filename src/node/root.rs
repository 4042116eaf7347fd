//! A file system seen from its own `/`: this host, a container or a support bundle.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::{self, Metadata, OpenOptions};
use std::io;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use crate::format::text::read_capped;

/// The kernel's own limit on symbolic links in one path.
pub(crate) const MAX_LINKS: usize = 40;

/// Contents that are read in place of those of some files.
pub(crate) type Overlay = BTreeMap<PathBuf, Vec<u8>>;

/// A directory that stands for `/`. No path or symbolic link leads out of it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Root {
    dir: PathBuf,
    overlay: Arc<Overlay>,
}

impl Root {
    /// The file system that this process sees.
    pub fn host() -> Self {
        Self::at("/")
    }

    /// A tree with nothing in it.
    pub(crate) fn empty() -> Self {
        // No path leads through a device.
        Self::at("/dev/null")
    }

    /// Whether this is [`Root::empty`].
    pub(crate) fn is_empty(&self) -> bool {
        self.dir == Self::empty().dir
    }

    /// The tree under `dir`.
    pub fn at(dir: impl Into<PathBuf>) -> Self {
        Self {
            dir: dir.into(),
            overlay: Arc::default(),
        }
    }

    /// The same tree, in which [`Root::read`] gives these contents.
    pub(crate) fn with_overlay(&self, overlay: &Arc<Overlay>) -> Self {
        Self {
            dir: self.dir.clone(),
            overlay: Arc::clone(overlay),
        }
    }

    /// The contents that stand in for a file's own.
    pub(crate) fn overlaid(&self, path: &Path) -> Option<&[u8]> {
        self.overlay.get(path).map(Vec::as_slice)
    }

    /// The directory that `--root` names, or else the host; or why it cannot be used.
    pub(crate) fn from_option(dir: Option<&Path>) -> Result<Self, String> {
        let Some(dir) = dir else {
            return Ok(Self::host());
        };
        fs::read_dir(dir).map_err(|error| format!("--root {}: {error}", dir.display()))?;
        Ok(Self::at(dir))
    }

    /// The directory that stands for `/`.
    pub(crate) fn dir(&self) -> &Path {
        &self.dir
    }

    /// Whether this is [`Root::host`].
    pub(crate) fn is_host(&self) -> bool {
        self.dir == Path::new("/")
    }

    /// The path without links or `..`, still as seen from inside. A relative path starts at `/`.
    pub(crate) fn resolve(&self, path: &Path) -> io::Result<PathBuf> {
        let mut resolved = PathBuf::from("/");
        let mut pending = reversed_steps(path);
        let mut links = 0;
        while let Some(step) = pending.pop() {
            if step == ".." {
                resolved.pop();
                continue;
            }
            resolved.push(step);
            let outside = self.join(&resolved);
            if !fs::symlink_metadata(&outside)?.is_symlink() {
                continue;
            }
            links += 1;
            if links > MAX_LINKS {
                return Err(io::Error::from_raw_os_error(libc::ELOOP));
            }
            let target = fs::read_link(&outside)?;
            resolved.pop();
            if target.is_absolute() {
                resolved = PathBuf::from("/");
            }
            pending.extend(reversed_steps(&target));
        }
        Ok(resolved)
    }

    /// The name by which this process can open `path`.
    pub(crate) fn locate(&self, path: &Path) -> io::Result<PathBuf> {
        if self.is_host() {
            // The kernel also follows the links in /proc that name no path.
            return Ok(Path::new("/").join(path));
        }
        Ok(self.join(&self.resolve(path)?))
    }

    /// Metadata of what `path` leads to.
    pub(crate) fn metadata(&self, path: &Path) -> io::Result<Metadata> {
        fs::metadata(self.locate(path)?)
    }

    /// Metadata of `path` itself, even if it is a link.
    pub(crate) fn symlink_metadata(&self, path: &Path) -> io::Result<Metadata> {
        fs::symlink_metadata(self.locate_link(path)?)
    }

    /// The text of the link at `path`.
    pub(crate) fn read_link(&self, path: &Path) -> io::Result<PathBuf> {
        fs::read_link(self.locate_link(path)?)
    }

    /// Whether `path` leads to anything.
    pub(crate) fn exists(&self, path: &Path) -> bool {
        self.metadata(path).is_ok()
    }

    /// A regular file of at most `limit` bytes. Pipes and devices are refused unopened.
    pub(crate) fn read(&self, path: &Path, limit: usize) -> io::Result<Vec<u8>> {
        match self.overlaid(path) {
            Some(bytes) => read_capped(bytes, limit),
            None => read_capped(self.open(path)?, limit),
        }
    }

    /// Opens a regular file for reading.
    pub(crate) fn open(&self, path: &Path) -> io::Result<fs::File> {
        let outside = self.locate(path)?;
        if !fs::metadata(&outside)?.is_file() {
            return Err(io::Error::new(
                io::ErrorKind::InvalidInput,
                "not a regular file",
            ));
        }
        let flags = libc::O_NONBLOCK | libc::O_NOCTTY;
        OpenOptions::new()
            .read(true)
            .custom_flags(flags)
            .open(outside)
    }

    /// The entries of a directory in byte order, each joined to `dir`.
    pub(crate) fn list(&self, dir: &Path) -> io::Result<Vec<PathBuf>> {
        let entries = fs::read_dir(self.locate(dir)?)?;
        let names = entries.map(|entry| Ok(entry?.file_name()));
        let mut names = names.collect::<io::Result<Vec<_>>>()?;
        names.sort_unstable();
        Ok(names.iter().map(|name| dir.join(name)).collect())
    }

    fn locate_link(&self, path: &Path) -> io::Result<PathBuf> {
        match (path.parent(), path.file_name()) {
            (Some(parent), Some(name)) => Ok(self.locate(parent)?.join(name)),
            _ => self.locate(path),
        }
    }

    fn join(&self, resolved: &Path) -> PathBuf {
        self.dir
            .join(resolved.strip_prefix("/").unwrap_or(resolved))
    }
}

/// The last component of a path; empty if it has none or is not UTF-8.
pub(crate) fn file_name(path: &Path) -> &str {
    path.file_name()
        .and_then(|name| name.to_str())
        .unwrap_or("")
}

fn reversed_steps(path: &Path) -> Vec<OsString> {
    let steps = path.components().rev();
    steps
        .filter(|step| matches!(step, Component::Normal(_) | Component::ParentDir))
        .map(|step| step.as_os_str().to_owned())
        .collect()
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn links_and_dots_stay_inside() {
        let dir = tempfile::tempdir().unwrap();
        fs::create_dir(dir.path().join("etc")).unwrap();
        fs::write(dir.path().join("etc/passwd"), "inside").unwrap();
        symlink("/etc/passwd", dir.path().join("absolute")).unwrap();
        symlink("../../../../etc", dir.path().join("relative")).unwrap();
        let root = Root::at(dir.path());
        for path in ["/absolute", "/relative/passwd", "/../../etc/passwd"] {
            assert_eq!(root.read(Path::new(path), 64).unwrap(), b"inside", "{path}");
        }
    }

    #[test]
    fn a_link_loop_is_an_error() {
        let dir = tempfile::tempdir().unwrap();
        symlink("/loop", dir.path().join("loop")).unwrap();
        let error = Root::at(dir.path())
            .resolve(Path::new("/loop"))
            .unwrap_err();
        assert_eq!(error.raw_os_error(), Some(libc::ELOOP));
    }

    #[test]
    fn devices_are_not_opened() {
        let error = Root::host().read(Path::new("/dev/zero"), 64).unwrap_err();
        assert_eq!(error.to_string(), "not a regular file");
    }
}
