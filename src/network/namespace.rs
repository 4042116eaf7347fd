//! Working in another process's network.

use std::fs::{self, File};
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::thread::{Builder, JoinHandle};
use std::{io, panic};

use rustix::thread::{LinkNameSpaceType, move_into_link_name_space};

use crate::sys::thread;

/// A network namespace.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) enum Namespace {
    /// The one that the calling thread runs in.
    #[default]
    Own,
    /// The one that a file such as `/proc/PID/ns/net` or `/run/netns/NAME` stands for.
    At(PathBuf),
}

/// Work that is under way on a thread of its own.
pub(crate) struct Task<T>(io::Result<JoinHandle<io::Result<T>>>);

impl<T> Task<T> {
    pub(crate) fn is_running(&self) -> bool {
        self.0.as_ref().is_ok_and(|thread| !thread.is_finished())
    }

    pub(crate) fn join(self) -> io::Result<T> {
        let outcome = self.0?.join();
        outcome.unwrap_or_else(|cause| panic::resume_unwind(cause))
    }
}

impl Namespace {
    /// Starts `work` inside, beside the calling thread.
    pub(crate) fn spawn<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> io::Result<T> + Send + 'static,
    ) -> Task<T> {
        let namespace = self.clone();
        Task(Builder::new().spawn(move || namespace.enter(work)))
    }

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
