//! The health question put to one target, and the second question that names a stall.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use super::failure::{Failure, ReplyFault};
use super::fetch::{self, Request};
use super::trace::{Trace, Tracer};
use super::{Credentials, MAX_BODY, Reply, Target, readyz, spawn};

/// What one target said.
#[derive(Debug, Clone)]
pub struct Exchange {
    /// Whom we asked.
    pub target: Target,
    /// How far we got, and how fast.
    pub trace: Trace,
    /// The whole reply, if one came.
    pub reply: Option<Reply>,
    /// Why the target is not healthy.
    pub failure: Option<Failure>,
}

#[derive(Debug)]
pub struct Attempt {
    target: Target,
    tracer: Tracer,
    answer: OnceLock<(Option<Reply>, Option<Failure>)>,
    /// The reply to the same request without the etcd checks, and how long it took.
    second: OnceLock<(Reply, Duration)>,
}

impl Attempt {
    pub fn new(target: Target) -> Arc<Self> {
        Arc::new(Self {
            target,
            tracer: Tracer::default(),
            answer: OnceLock::new(),
            second: OnceLock::new(),
        })
    }

    pub fn run(self: &Arc<Self>, credentials: &Arc<Credentials>, deadline: Instant) {
        let (attempt, shared) = (self.clone(), credentials.clone());
        let ask_again = move || {
            drop(spawn(Box::new(move || {
                attempt.ask_without_etcd(&shared, deadline)
            })))
        };
        let request = Request {
            target: &self.target,
            credentials,
            deadline,
            max_body: MAX_BODY,
            when_late: self.target.without_etcd().map(|_| Box::new(ask_again) as _),
        };
        let answer = match request.send(&self.tracer) {
            Ok(reply) => {
                let fault = readyz::judge(&self.target, &reply, credentials);
                (Some(reply), fault.map(Failure::Reply))
            }
            Err(failure) => (None, Some(failure)),
        };
        let _ = self.answer.set(answer);
    }

    pub fn failure(&self) -> Option<&Failure> {
        self.answer.get()?.1.as_ref()
    }

    /// The exchange as it stands; if unfinished, it has timed out.
    pub fn exchange(&self) -> Exchange {
        let answer = self.answer.get().cloned();
        let trace = self.tracer.snapshot();
        let (reply, mut failure) =
            answer.unwrap_or_else(|| (None, Some(Failure::timed_out(&self.target, &trace))));
        if let Some(Failure::Reply(fault @ ReplyFault::Timeout { received: 0, .. })) = &mut failure
            && let Some((second, took)) = self.second.get()
            && let Some(cause) = readyz::explain_stall(trace.time_in_phase(), second, *took)
        {
            *fault = cause;
        }
        Exchange {
            target: self.target.clone(),
            trace,
            reply,
            failure,
        }
    }

    fn ask_without_etcd(&self, credentials: &Arc<Credentials>, deadline: Instant) {
        let Some(target) = self.target.without_etcd() else {
            return;
        };
        let started = Instant::now();
        if let (Ok(reply), _) = fetch::fetch(&target, credentials, deadline, MAX_BODY) {
            let _ = self.second.set((reply, started.elapsed()));
        }
    }
}
