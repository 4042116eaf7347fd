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
    pub(crate) tolerated: bool,
    /// The targets in order, up to the one that decided.
    pub(crate) exchanges: Vec<Exchange>,
    /// Which exchange the failure belongs to.
    pub(crate) failed_exchange: Option<usize>,
    /// The credentials, if they could be loaded.
    pub(crate) credentials: Option<Arc<Credentials>>,
}

impl Outcome {
    /// A failure that came before any target was tried.
    pub(crate) fn early(failure: Failure, tolerated: bool) -> Self {
        Self {
            failure: Some(failure),
            tolerated,
            ..Self::default()
        }
    }

    /// The same evidence with another failure, not tolerated, as its verdict.
    pub(crate) fn failing(self, failure: Failure) -> Self {
        Self {
            tolerated: false,
            failure: Some(failure),
            ..self
        }
    }

    /// The reason, tolerated or not.
    pub(crate) fn reason(&self) -> Reason {
        self.failure.as_ref().map_or(Reason::Ok, Failure::reason)
    }

    /// The process's exit code.
    pub(crate) fn exit_code(&self) -> u8 {
        if self.tolerated {
            0
        } else {
            self.reason().code()
        }
    }

    /// The exchange that failed, or else the first.
    pub(crate) fn decisive(&self) -> Option<&Exchange> {
        self.exchanges.get(self.failed_exchange.unwrap_or(0))
    }

    /// The certificates that the check depends on, each with its role: `server`, `client` or `ca`.
    ///
    /// They are those that made each server's chain. Where none was made, they are what the server
    /// sent, and our CA if we have just one.
    pub(crate) fn certificates(&self) -> Vec<(&'static str, &Certificate)> {
        let mut found = Vec::new();
        let mut cas = Vec::new();
        for Exchange { trace, .. } in &self.exchanges {
            let served = trace
                .path
                .as_ref()
                .map_or(&trace.chain, |path| &path.served);
            found.extend(served.iter().map(|certificate| ("server", certificate)));
            if let Some(path) = &trace.path
                && !cas.contains(&&path.ca)
            {
                cas.push(&path.ca);
            }
        }
        if let Some(credentials) = &self.credentials {
            found.extend(credentials.client().map(|client| ("client", client)));
            if let ([only], []) = (credentials.cas(), &*cas) {
                cas.push(only);
            }
        }
        found.extend(cas.into_iter().map(|ca| ("ca", ca)));
        found
    }
}
