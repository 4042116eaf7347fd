//! Working in another process's network.

use std::fs::{self, File};
use std::io;
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use rustix::thread::{LinkNameSpaceType, move_into_link_name_space};

use crate::sys::thread;

/// A network namespace.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) enum Namespace {
    /// The one that we run in.
    #[default]
    Own,
    /// The one that a file such as `/proc/PID/ns/net` or `/run/netns/NAME` stands for.
    At(PathBuf),
}

impl Namespace {
    /// Runs `work` inside. Sockets that it opens stay in the namespace.
    pub(crate) fn enter<T: Send>(
        &self,
        work: impl FnOnce() -> io::Result<T> + Send,
    ) -> io::Result<T> {
        let Self::At(path) = self else {
            return work();
        };
        let file = File::open(path)?;
        let (theirs, ours) = (file.metadata()?, fs::metadata("/proc/thread-self/ns/net")?);
        if (theirs.dev(), theirs.ino()) == (ours.dev(), ours.ino()) {
            return work();
        }
        // Joining changes the calling thread for good, so a spare one does it.
        thread::on_spare("apicheck-net", || {
            move_into_link_name_space(file.as_fd(), Some(LinkNameSpaceType::Network))?;
            work()
        })?
    }
}
