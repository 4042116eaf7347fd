//! Questions to servers, asked at once and within one time limit.

use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use crate::format::x509::Certificate;
use crate::probe::{self, Credentials, Failure, Reply, Target};

/// The most of a reply that is read, of which there may be 16 at once. etcd's metrics are 160 KiB.
const MAX_REPLY: usize = 1 << 20;

/// A GET, and who sends it.
#[derive(Clone)]
pub(super) struct ServerRequest {
    pub(super) target: Target,
    pub(super) credentials: Arc<Credentials>,
}

/// What came of a [`ServerRequest`].
pub(super) type ServerReply = Result<Reply, Failure>;

impl ServerRequest {
    /// Another path of the same server; `None` for a path that no URL can hold.
    pub(super) fn about(&self, path: &str) -> Option<Self> {
        let url = format!("{}{path}", self.target.origin());
        Some(self.to(Target::parse(&url).ok()?))
    }

    /// Another target, asked with the same identity.
    pub(super) fn to(&self, target: Target) -> Self {
        let credentials = self.credentials.clone();
        Self {
            target,
            credentials,
        }
    }

    pub(super) fn ask(&self, limit: Duration) -> ServerReply {
        self.ask_up_to(MAX_REPLY, limit)
    }

    /// Also gives the certificate that the server showed.
    pub(super) fn meet(&self, limit: Duration) -> (ServerReply, Option<Certificate>) {
        let (answer, trace) = probe::fetch(
            &self.target,
            &self.credentials,
            Instant::now() + limit,
            MAX_REPLY,
        );
        (answer, trace.chain.into_iter().next())
    }

    pub(super) fn ask_up_to(&self, bytes: usize, limit: Duration) -> ServerReply {
        let deadline = Instant::now() + limit;
        let (answer, _) = probe::fetch(&self.target, &self.credentials, deadline, bytes);
        answer
    }
}

/// Does `work` on each item side by side, or in turn where no thread can be had.
pub(crate) fn side_by_side<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    thread::scope(|scope| {
        let work = &work;
        let start = |item| probe::thread().spawn_scoped(scope, move || work(item));
        let threads: Vec<_> = items.iter().map(start).collect();
        let finish =
            |(thread, item): (std::io::Result<thread::ScopedJoinHandle<R>>, &T)| match thread {
                Ok(thread) => thread
                    .join()
                    .unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
                Err(_) => work(item),
            };
        threads.into_iter().zip(items).map(finish).collect()
    })
}
