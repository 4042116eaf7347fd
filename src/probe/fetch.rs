//! One GET, from name lookup to the last byte, inside a deadline.

use std::io::{self, ErrorKind};
#[cfg(feature = "diagnose")]
use std::net::IpAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::failure::{Failure, NetworkFault, ReplyFault};
use super::http::{self, HttpError};
use super::tls::HandshakeError;
use super::trace::{Phase, Trace, Tracer};
use super::wire::{Callback, TimedStream, Wire};
use super::{Credentials, Reply, Target, connect, tls};

/// A healthy apiserver answers in milliseconds, so a reply is late after this long at most.
const LATE: Duration = Duration::from_millis(500);

/// Gets `target`. Any status is a reply; a body over `max_body` bytes is a failure.
pub(crate) fn fetch(
    target: &Target,
    credentials: &Arc<Credentials>,
    deadline: Instant,
    max_body: usize,
) -> (Result<Reply, Failure>, Trace) {
    let tracer = Tracer::default();
    let result = Get {
        target,
        credentials,
        deadline,
        max_body,
        when_late: None,
        unless_apiserver: None,
    }
    .send(&tracer);
    (result, tracer.snapshot())
}

/// The addresses of the target's host, if they can be had by `deadline`.
#[cfg(feature = "diagnose")]
pub(crate) fn resolve(target: &Target, deadline: Instant) -> Result<Vec<IpAddr>, Failure> {
    connect::resolve(target, deadline, &Tracer::default())
}

pub(super) struct Get<'a> {
    pub(crate) target: &'a Target,
    pub(crate) credentials: &'a Arc<Credentials>,
    pub(crate) deadline: Instant,
    pub(crate) max_body: usize,
    /// Called once if the reply is late, while we go on waiting.
    pub(crate) when_late: Option<Callback>,
    /// What to ask instead unless the server, like an apiserver, wants a client certificate. That
    /// request ends as soon as its reply is late.
    pub(crate) unless_apiserver: Option<Target>,
}

impl Get<'_> {
    pub(crate) fn send(mut self, tracer: &Tracer) -> Result<Reply, Failure> {
        tracer.start(self.deadline);
        let result = self.exchange(tracer);
        tracer.stop();
        result
    }

    fn exchange(&mut self, tracer: &Tracer) -> Result<Reply, Failure> {
        let (stream, address) = connect::open(self.target, self.deadline, tracer)?;
        let mut socket = TimedStream::new(stream, self.deadline);
        let mut session = None;
        if self.target.is_tls() {
            tracer.enter(Phase::Tls);
            let handshake =
                tls::handshake(&mut socket, self.target, address, self.credentials, tracer);
            session = Some(handshake.map_err(|error| match error {
                HandshakeError::Rejected(failure) => failure,
                HandshakeError::Io(error) => self.broken(&error, tracer),
            })?);
        }
        tracer.enter(Phase::Response);
        let now = Instant::now();
        let late = now + LATE.min(self.deadline.saturating_duration_since(now) / 4);
        let mut target = self.target;
        if let Some(plain) = &self.unless_apiserver
            && !tracer.edit().certificate_requested
        {
            target = plain;
            socket.deadline = late;
            tracer.edit().excludes_withheld = true;
        } else if let Some(callback) = self.when_late.take() {
            socket.call_at(late, callback);
        }
        let token = self.credentials.token_for(self.target);
        let wire = Wire {
            socket,
            session,
            tracer: tracer.clone(),
        };
        http::get(wire, target, token, self.max_body).map_err(|error| match error {
            HttpError::Io(error) => self.broken(&error, tracer),
            HttpError::Reply(fault) => Failure::Reply(fault),
        })
    }

    /// Names an error on an open connection.
    fn broken(&self, error: &io::Error, tracer: &Tracer) -> Failure {
        let trace = tracer.snapshot();
        if let Some(error) = error.get_ref().and_then(|inner| inner.downcast_ref()) {
            return tls::classify(error, self.target, self.credentials, &trace);
        }
        match (error.kind(), trace.received) {
            (ErrorKind::TimedOut, _) => Failure::timed_out(self.target, &trace),
            (_, 0) => {
                let reset = error.kind() != ErrorKind::UnexpectedEof;
                Failure::network(
                    self.target,
                    NetworkFault::Closed {
                        phase: trace.phase,
                        reset,
                    },
                )
            }
            (_, received) => Failure::Reply(ReplyFault::CutShort { received }),
        }
    }
}
