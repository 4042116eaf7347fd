//! One GET to a server, with a time limit, and a way to send several at once.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{panic, thread};

use crate::node::view::View;
use crate::probe::{self, CredentialOptions, Credentials, Failure, Reply, Target, Trace};

/// The most of a reply that is read, of which there may be 16 at once. etcd's metrics are 160 KiB.
pub(super) const MAX_REPLY: usize = 1 << 20;

/// A GET, and who sends it.
pub(super) struct Request {
    pub(super) target: Target,
    pub(super) credentials: Arc<Credentials>,
}

impl Request {
    /// A request with a component's own files. Without a CA, nothing is verified.
    pub(super) fn with_files(
        target: Target,
        view: &View,
        [ca, cert, key]: [Option<&str>; 3],
    ) -> Result<Self, Failure> {
        let credentials = view.credentials(&CredentialOptions {
            insecure: ca.is_none(),
            ca: ca.map(PathBuf::from),
            cert: cert.map(PathBuf::from),
            key: key.map(PathBuf::from),
            server_name: Some(target.host().to_owned()),
            ..CredentialOptions::default()
        })?;
        Ok(Self::new(target, credentials))
    }

    pub(super) fn new(target: Target, credentials: impl Into<Arc<Credentials>>) -> Self {
        Self {
            target,
            credentials: credentials.into(),
        }
    }

    /// Another target, asked with the same identity.
    pub(super) fn to(&self, target: Target) -> Self {
        Self::new(target, self.credentials.clone())
    }

    /// Another path of the same server; `None` for a path that no URL can hold.
    pub(super) fn about(&self, path: &str) -> Option<Self> {
        let url = format!("{}{path}", self.target.origin());
        Some(self.to(Target::parse(&url).ok()?))
    }

    pub(super) fn send(&self, limit: Duration, bytes: usize) -> (Result<Reply, Failure>, Trace) {
        let deadline = Instant::now() + limit;
        probe::fetch(&self.target, &self.credentials, deadline, bytes)
    }

    pub(super) fn ask(&self, limit: Duration) -> Result<Reply, Failure> {
        self.send(limit, MAX_REPLY).0
    }

    /// The reply to another path of the same server, where a failure is of no interest.
    pub(super) fn get(&self, path: &str, limit: Duration) -> Option<Reply> {
        self.about(path)?.ask(limit).ok()
    }
}

/// Does `work` on each item side by side, or in turn where no thread can be had.
pub(super) fn side_by_side<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    thread::scope(|scope| {
        let work = &work;
        let start = |item| probe::thread().spawn_scoped(scope, move || work(item));
        let threads: Vec<_> = items.iter().map(start).collect();
        let results = threads.into_iter().zip(items).map(|started| match started {
            (Ok(thread), _) => thread.join().unwrap_or_else(|it| panic::resume_unwind(it)),
            (Err(_), item) => work(item),
        });
        results.collect()
    })
}
