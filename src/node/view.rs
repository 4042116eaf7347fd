//! Which file of the node a component opens when it is given a path.

use std::io;
use std::path::{Path, PathBuf};

use super::manifest::VolumeMount;
use super::problem::Unread;
use super::root::Root;
use crate::probe::failure::FileFault;
use crate::probe::files::MAX_FILE;
use crate::probe::{CredentialOptions, Credentials, Failure};

/// Where a container's image, or the kubelet, may supply a file that no volume does.
const SUPPLIED: [&str; 4] = ["/usr", "/etc/ssl", "/etc/pki", "/var/run/secrets"];

/// A component's file system.
#[derive(Debug, Clone)]
pub(crate) struct View {
    /// The files behind it.
    pub(crate) root: Root,
    /// Where relative paths start.
    pub(crate) directory: PathBuf,
    /// A container's mounts; `None` if it sees all of `root`.
    pub(crate) mounts: Option<Vec<VolumeMount>>,
}

/// What a path means to a component.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Sight {
    /// This path of [`View::root`].
    At(PathBuf),
    /// Nothing, since no volume of the container covers it.
    Unmounted,
    /// Something that cannot be seen from here.
    Hidden,
}

impl View {
    /// All of `root`, from `directory`.
    pub(crate) fn whole(root: &Root, directory: impl Into<PathBuf>) -> Self {
        Self {
            root: root.clone(),
            directory: directory.into(),
            mounts: None,
        }
    }

    /// Only these mounts of `root`.
    pub(crate) fn container(root: &Root, mounts: Vec<VolumeMount>) -> Self {
        Self {
            mounts: Some(mounts),
            ..Self::whole(root, "/")
        }
    }

    /// A file system of which nothing can be seen.
    pub(crate) fn hidden(root: &Root) -> Self {
        let (inside, host) = ("/".into(), None);
        Self::container(root, vec![VolumeMount { inside, host }])
    }

    /// What the component finds at `path`.
    pub(crate) fn see(&self, path: &Path) -> Sight {
        let path = self.directory.join(path);
        let Some(mounts) = &self.mounts else {
            return Sight::At(path);
        };
        let covering = (mounts.iter())
            .filter_map(|mount| Some((mount, path.strip_prefix(&mount.inside).ok()?)));
        match covering.min_by_key(|(_, below)| below.as_os_str().len()) {
            Some((mount, below)) => match &mount.host {
                Some(host) => Sight::At(host.iter().chain(below).collect()),
                None => Sight::Hidden,
            },
            None if SUPPLIED.iter().any(|dir| path.starts_with(dir)) => Sight::Hidden,
            None => Sight::Unmounted,
        }
    }

    /// The path of [`Self::root`] that the component's `path` is, if it is one.
    pub(crate) fn outside(&self, path: &Path) -> io::Result<PathBuf> {
        match self.see(path) {
            Sight::At(path) => Ok(path),
            Sight::Unmounted => Err(io::ErrorKind::NotFound.into()),
            Sight::Hidden => Err(io::Error::other(
                "the component's files cannot be seen from here",
            )),
        }
    }

    /// Loads credentials as the component would find them.
    pub(crate) fn credentials(&self, options: &CredentialOptions) -> Result<Credentials, Failure> {
        let read = |path: &Path| {
            self.read(path, MAX_FILE)
                .map_err(|error| match error.kind() {
                    io::ErrorKind::NotFound => FileFault::Missing {
                        absent: path.to_owned(),
                    },
                    _ => FileFault::Unreadable {
                        error: Unread::new(path, &error).why,
                    },
                })
        };
        Credentials::load(options, &read)
    }

    /// Reads what the component would, up to `limit` bytes.
    pub(crate) fn read(&self, path: &Path, limit: usize) -> io::Result<Vec<u8>> {
        self.root.read(&self.outside(path)?, limit)
    }
}
