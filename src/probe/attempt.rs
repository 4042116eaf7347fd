//! The health question put to one target, and the further questions that only add detail.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use super::failure::{Failure, ReplyFault};
use super::fetch::{self, Get};
use super::trace::{Trace, Tracer};
use super::wire::Callback;
use super::{Credentials, MAX_BODY, Reply, Target, readyz, spawn};

/// What one target said.
#[derive(Debug, Clone)]
pub(crate) struct Exchange {
    /// Whom we asked.
    pub(crate) target: Target,
    /// How far we got, and how fast.
    pub(crate) trace: Trace,
    /// The whole reply, if one came.
    pub(crate) reply: Option<Reply>,
    /// Why the target is not healthy.
    pub(crate) failure: Option<Failure>,
}

#[derive(Debug)]
pub(crate) struct Attempt {
    target: Target,
    tracer: Tracer,
    answer: OnceLock<ServerAnswer>,
    /// The reply to the same request with `?verbose`.
    list: OnceLock<Reply>,
    /// The reply to the same request without the etcd checks, and how long it took.
    second: OnceLock<(Reply, Duration)>,
}

#[derive(Debug, Clone)]
struct ServerAnswer {
    reply: Option<Reply>,
    failure: Option<Failure>,
}

impl Attempt {
    pub(crate) fn new(target: Target) -> Arc<Self> {
        Arc::new(Self {
            target,
            tracer: Tracer::default(),
            answer: OnceLock::new(),
            list: OnceLock::new(),
            second: OnceLock::new(),
        })
    }

    pub(crate) fn run(self: &Arc<Self>, credentials: &Arc<Credentials>, deadline: Instant) {
        let answer = match self.ask(credentials, deadline) {
            Ok(reply) => ServerAnswer {
                failure: readyz::judge(&self.target, &reply, credentials).map(Failure::Reply),
                reply: Some(reply),
            },
            Err(failure) => ServerAnswer {
                reply: None,
                failure: Some(failure),
            },
        };
        // The verdict stands before the list is asked for, and only an apiserver says just "ok".
        if let ServerAnswer {
            reply: Some(reply),
            failure: None,
        } = self.answer.get_or_init(|| answer)
            && reply.body == "ok"
        {
            self.ask_for_list(credentials, deadline);
        }
    }

    /// A balancer's monitor stops matching once it gets a query. So a server that does not show
    /// itself an apiserver in the handshake gets the excludes only after it lists checks, or stalls.
    fn ask(
        self: &Arc<Self>,
        credentials: &Arc<Credentials>,
        deadline: Instant,
    ) -> Result<Reply, Failure> {
        let send = |unless_apiserver| {
            let get = Get {
                target: &self.target,
                credentials,
                deadline,
                max_body: MAX_BODY,
                when_late: self.when_late(credentials, deadline),
                unless_apiserver,
            };
            get.send(&self.tracer)
        };
        let result = send(self.target.without_excludes());
        if !self.tracer.edit().excludes_withheld {
            return result;
        }
        let excludes_may_help = match &result {
            Ok(reply) => readyz::checks(&reply.body).any(|check| !check.passed),
            Err(failure) => matches!(failure, Failure::Reply(ReplyFault::Timeout { .. })),
        };
        if excludes_may_help {
            return send(None);
        }
        result
    }

    fn when_late(
        self: &Arc<Self>,
        credentials: &Arc<Credentials>,
        deadline: Instant,
    ) -> Option<Callback> {
        let target = self.target.without_etcd()?;
        let (attempt, credentials) = (self.clone(), credentials.clone());
        let ask_without_etcd = move || {
            let started = Instant::now();
            if let (Ok(reply), _) = fetch::fetch(&target, &credentials, deadline, MAX_BODY) {
                let _ = attempt.second.set((reply, started.elapsed()));
            }
        };
        Some(Box::new(move || drop(spawn(ask_without_etcd))))
    }

    fn ask_for_list(&self, credentials: &Arc<Credentials>, deadline: Instant) {
        let Some(target) = self.target.verbose() else {
            return;
        };
        // Half of the time that is left stays for the report.
        let deadline = deadline - deadline.saturating_duration_since(Instant::now()) / 2;
        if let (Ok(reply @ Reply { status: 200, .. }), _) =
            fetch::fetch(&target, credentials, deadline, MAX_BODY)
        {
            let _ = self.list.set(reply);
        }
    }

    pub(crate) fn failure(&self) -> Option<&Failure> {
        self.answer.get()?.failure.as_ref()
    }

    /// The exchange as it stands; if unfinished, it has timed out.
    pub(crate) fn exchange(&self) -> Exchange {
        let answer = self.answer.get().cloned();
        let trace = self.tracer.snapshot();
        let ServerAnswer { reply, mut failure } = answer.unwrap_or_else(|| ServerAnswer {
            reply: None,
            failure: Some(Failure::timed_out(&self.target, &trace)),
        });
        if let Some(Failure::Reply(fault @ ReplyFault::Timeout { received: 0, .. })) = &mut failure
            && let Some((second, took)) = self.second.get()
            && let Some(cause) = readyz::explain_stall(trace.time_in_phase(), second, *took)
        {
            *fault = cause;
        }
        Exchange {
            target: self.target.clone(),
            trace,
            reply: self.list.get().cloned().or(reply),
            failure,
        }
    }
}
