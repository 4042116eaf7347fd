//! The verdict of a probe, with its evidence.

use std::sync::Arc;

use super::{Credentials, Exchange, Failure};
use crate::format::x509::Certificate;
use crate::reason::Reason;

/// What a probe found.
#[derive(Debug, Clone, Default)]
pub struct Outcome {
    /// Why it failed; `None` if every target is healthy.
    pub failure: Option<Failure>,
    /// Whether that failure is one that `--tolerate` lets pass.
    pub tolerated: bool,
    /// The targets in order, up to the one that decided.
    pub exchanges: Vec<Exchange>,
    /// Which exchange the failure belongs to.
    pub failed_exchange: Option<usize>,
    /// The credentials, if they could be loaded.
    pub credentials: Option<Arc<Credentials>>,
}

impl Outcome {
    /// A failure that came before any target was tried.
    pub fn early(failure: Failure, tolerated: bool) -> Self {
        Self {
            failure: Some(failure),
            tolerated,
            ..Self::default()
        }
    }

    /// The same evidence with another failure, not tolerated, as its verdict.
    pub fn failing(self, failure: Failure) -> Self {
        Self {
            tolerated: false,
            failure: Some(failure),
            ..self
        }
    }

    /// The reason, tolerated or not.
    pub fn reason(&self) -> Reason {
        self.failure.as_ref().map_or(Reason::Ok, Failure::reason)
    }

    /// The process's exit code.
    pub fn exit_code(&self) -> u8 {
        if self.tolerated {
            0
        } else {
            self.reason().code()
        }
    }

    /// The exchange that failed, or else the first.
    pub fn decisive(&self) -> Option<&Exchange> {
        self.exchanges.get(self.failed_exchange.unwrap_or(0))
    }

    /// The certificates that the check depends on, each with its role: `server`, `client` or `ca`.
    ///
    /// Of a CA bundle only those count that issued a served certificate, unless it has just one.
    pub fn certificates(&self) -> Vec<(&'static str, &Certificate)> {
        let served = || {
            self.exchanges
                .iter()
                .flat_map(|exchange| &exchange.trace.chain)
        };
        let mut found: Vec<_> = served()
            .map(|certificate| ("server", certificate))
            .collect();
        let Some(credentials) = &self.credentials else {
            return found;
        };
        found.extend(
            credentials
                .client()
                .map(|certificate| ("client", certificate)),
        );
        let cas = credentials.cas();
        for ca in cas {
            let issued = served().any(|certificate| certificate.issuer == ca.subject);
            // During a rotation the bundle has the old CA beside the new, under one name.
            let replaced = || {
                cas.iter()
                    .any(|new| new.subject == ca.subject && new.not_after > ca.not_after)
            };
            if cas.len() == 1 || (issued && !replaced()) {
                found.push(("ca", ca));
            }
        }
        found
    }
}
