//! How far a request has come, kept where another thread can see it.

use std::net::SocketAddr;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use crate::format::x509::Certificate;

/// A stage of the check.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Phase {
    /// Reading credentials.
    #[default]
    Files,
    /// Looking up the host's name.
    Dns,
    /// Opening the TCP connection.
    Connect,
    /// The TLS handshake.
    Tls,
    /// Sending the request and reading the reply.
    Response,
}

impl Phase {
    /// Its name in logs, JSON and metrics.
    pub(crate) fn id(self) -> &'static str {
        match self {
            Self::Files => "files",
            Self::Dns => "dns",
            Self::Connect => "connect",
            Self::Tls => "tls",
            Self::Response => "response",
        }
    }
}

/// What was seen on the way to a reply.
#[derive(Debug, Clone, Default)]
pub(crate) struct Trace {
    /// The last phase that was reached.
    pub(crate) phase: Phase,
    /// The time spent in each phase, in order.
    pub(crate) stages: Vec<(Phase, Duration)>,
    /// The address that accepted the connection.
    pub(crate) address: Option<SocketAddr>,
    /// The address that refused it.
    pub(super) refused: Option<SocketAddr>,
    /// The certificates that the server sent, its own first.
    pub(crate) chain: Vec<Certificate>,
    /// The certificates whose signatures lead to one of our CAs.
    pub(super) path: Option<Path>,
    /// Whether the server asked for a client certificate.
    pub(crate) certificate_requested: bool,
    /// Whether the parameters of `--exclude` were left out of the request.
    pub(super) excludes_withheld: bool,
    /// Bytes of the HTTP reply so far.
    pub(crate) received: usize,
    /// The first of those bytes.
    pub(super) opening: Vec<u8>,
    /// When the running phase began.
    since: Option<Instant>,
    /// When the request must end.
    deadline: Option<Instant>,
}

impl Trace {
    /// The time spent in the last phase.
    pub(crate) fn time_in_phase(&self) -> Duration {
        self.stages.last().map_or(Duration::ZERO, |(_, time)| *time)
    }

    /// How long ago the deadline passed.
    pub(super) fn overrun(&self) -> Duration {
        self.deadline
            .map_or(Duration::ZERO, |deadline| deadline.elapsed())
    }

    fn stop(&mut self) {
        if let Some(since) = self.since.take() {
            self.stages.push((self.phase, since.elapsed()));
        }
    }
}

/// Certificates of which each is signed by the next.
#[derive(Debug, Clone)]
pub(super) struct Path {
    /// The server's own, then the intermediates that it took.
    pub(crate) served: Vec<Certificate>,
    /// One of ours. It is the server's own certificate where we trust that very one.
    pub(crate) ca: Certificate,
}

/// A shared handle on a [`Trace`].
#[derive(Debug, Clone, Default)]
pub(crate) struct Tracer {
    trace: Arc<Mutex<Trace>>,
}

impl Tracer {
    /// Begins a request that must end by `deadline`, and forgets any earlier one.
    pub(crate) fn start(&self, deadline: Instant) {
        *self.edit() = Trace {
            deadline: Some(deadline),
            ..Trace::default()
        };
    }

    pub(crate) fn enter(&self, phase: Phase) {
        let mut trace = self.edit();
        trace.stop();
        trace.phase = phase;
        trace.since = Some(Instant::now());
    }

    pub(crate) fn stop(&self) {
        self.edit().stop();
    }

    /// A copy, with the running phase counted up to now.
    pub(crate) fn snapshot(&self) -> Trace {
        let mut trace = self.edit().clone();
        trace.stop();
        trace
    }

    pub(crate) fn edit(&self) -> MutexGuard<'_, Trace> {
        super::lock(&self.trace)
    }
}
