//! Requests that carry no identity, to learn whether a path to a server works.

use std::fmt::Display;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use super::request::{Request, side_by_side};
use crate::explain::model::Node;
pub(crate) use crate::explain::model::dial::{Ca, Dial};
use crate::explain::remark;
use crate::format::time::span;
use crate::format::x509::Certificate;
use crate::probe::failure::{NetworkFault, TlsFault};
use crate::probe::{self, CredentialOptions, Credentials, Exchange, Failure, Outcome, Target};
use crate::reason::Reason;
use crate::report::json::RunJson;

/// The time for one request, or one lookup of a name.
pub(crate) const LIMIT: Duration = Duration::from_secs(2);
/// The time between two looks at something that fails.
const PAUSE: Duration = Duration::from_millis(500);
/// A longer wait than this is announced.
const SHORT_WAIT: Duration = Duration::from_millis(1500);

/// What came of a [`Dial`].
#[derive(Debug, Clone)]
pub(crate) struct DialResult {
    /// Why a client would not be served. Being turned away for lack of an identity is no failure.
    pub(crate) failure: Option<Failure>,
    pub(crate) status: Option<u16>,
    /// The server's own certificate.
    pub(crate) certificate: Option<Certificate>,
    pub(crate) is_verified: bool,
    /// The request as `apicheck --json` would print it.
    pub(crate) trace: RunJson,
}

impl Dial {
    pub(crate) fn unverified(target: Target) -> Self {
        Self {
            target,
            ca: None,
            server_name: None,
        }
    }

    /// The name that the server's certificate must have.
    pub(crate) fn verified_name(&self) -> &str {
        self.server_name.as_deref().unwrap_or(self.target.host())
    }

    /// `None` if nothing can be told: TLS cannot be set up, or the trouble is this process's own.
    fn send(&self) -> Option<DialResult> {
        let credentials = self.credentials(self.ca.as_ref());
        let credentials = credentials.or_else(|| self.credentials(None))?;
        let request = Request::new(self.target.clone(), credentials.clone());
        let started = Instant::now();
        let (result, trace) = request.send(LIMIT, probe::MAX_BODY);
        let (reply, failure) = match result {
            Ok(reply) => {
                let fault = probe::readyz::judge(&self.target, &reply, &credentials);
                (Some(reply), fault.map(Failure::Reply))
            }
            Err(failure) if is_own_trouble(&failure) => return None,
            Err(failure) => (None, Some(failure)),
        };
        let status = reply.as_ref().map(|reply| reply.status);
        let wants_identity =
            failure.as_ref().map(Failure::reason) == Some(Reason::ClientCertRejected);
        let works = wants_identity || status.is_some_and(|status| status < 500);
        let (certificate, is_verified) =
            (trace.chain.first().cloned(), !credentials.cas().is_empty());
        let outcome = Outcome {
            tolerated: works && failure.is_some(),
            failed_exchange: failure.is_some().then_some(0),
            exchanges: vec![Exchange {
                target: request.target,
                trace,
                reply,
                failure: failure.clone(),
            }],
            credentials: Some(credentials),
            failure,
        };
        let description = outcome.failure.as_ref().map(Failure::describe);
        Some(DialResult {
            trace: RunJson::new(&outcome, description.as_ref(), started.elapsed()),
            failure: if works { None } else { outcome.failure },
            status,
            certificate,
            is_verified,
        })
    }

    fn credentials(&self, ca: Option<&Ca>) -> Option<Arc<Credentials>> {
        let options = CredentialOptions {
            ca: ca.map(|ca| ca.file.clone()),
            insecure: ca.is_none(),
            server_name: self.server_name.clone(),
            ..CredentialOptions::default()
        };
        let pem = ca.map_or(&[][..], |ca| &ca.pem);
        let loaded = Credentials::load(&options, &|_| Ok(pem.to_vec()));
        loaded.ok().map(Arc::new)
    }
}

impl DialResult {
    pub(crate) fn works(&self) -> bool {
        self.failure.is_none()
    }

    pub(crate) fn reason(&self) -> Reason {
        self.failure.as_ref().map_or(Reason::Ok, Failure::reason)
    }

    pub(crate) fn tls_fault(&self) -> Option<&TlsFault> {
        match &self.failure {
            Some(Failure::Tls { fault, .. }) => Some(fault),
            _ => None,
        }
    }
}

/// `/readyz` at `HOST:PORT`.
pub(crate) fn https(authority: impl Display) -> Option<Target> {
    Target::parse(&format!("https://{authority}")).ok()
}

fn is_own_trouble(failure: &Failure) -> bool {
    match failure {
        Failure::Suspended { .. } => true,
        Failure::Network { fault, .. } => matches!(**fault, NetworkFault::NoSocket { .. }),
        _ => failure.is_our_limit(),
    }
}

/// Sends every request at once, from keepalived's network. There is an entry for each.
pub(crate) fn send_all(node: &Node, dials: &[Dial]) -> Vec<Option<DialResult>> {
    let sent = (node.network.namespace).enter(|| Ok(side_by_side(dials, Dial::send)));
    sent.unwrap_or_else(|_| vec![None; dials.len()])
}

/// Repeats `recovers` until it is true or `patience` has passed, and at least once.
pub(crate) fn look_again(what: &str, patience: Duration, mut recovers: impl FnMut() -> bool) {
    if patience > SHORT_WAIT {
        let time = span(patience.as_secs());
        remark(&format!("waiting up to {time} for {what}"));
    }
    let started = Instant::now();
    loop {
        thread::sleep(PAUSE);
        if recovers() || started.elapsed() >= patience {
            return;
        }
    }
}
