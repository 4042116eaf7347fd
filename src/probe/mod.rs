//! Asking servers for their health: settings in, outcome out.

mod attempt;
mod buffers;
mod chain;
mod connect;
pub(crate) mod credentials;
mod crypto;
pub(crate) mod failure;
mod fetch;
pub(crate) mod files;
mod http;
pub mod kubeconfig;
pub(crate) mod listeners;
pub(crate) mod netlink;
mod outcome;
pub mod readyz;
mod retry;
pub(crate) mod sockets;
mod target;
mod threads;
mod tls;
mod trace;
mod verify;
mod wire;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Instant;

pub(crate) use self::attempt::Exchange;
pub use self::credentials::{CredentialOptions, Credentials};
pub(crate) use self::failure::Failure;
#[cfg(feature = "diagnose")]
pub(crate) use self::fetch::{fetch, resolve};
pub use self::http::{MAX_BODY, Reply};
pub(crate) use self::outcome::Outcome;
pub(crate) use self::retry::Tries;
#[cfg(feature = "diagnose")]
pub(crate) use self::target::ETCD_CHECKS;
pub use self::target::{Target, UrlParts, UrlProblem};
pub(crate) use self::threads::{lock, spawn, thread};
pub(crate) use self::trace::{Phase, Trace};

use self::attempt::Attempt;
use crate::reason::Reason;

/// What to probe, and as whom.
#[derive(Debug, Clone)]
pub struct Settings {
    /// At least one target, in argument order.
    pub(crate) targets: Vec<Target>,
    /// Where trust and identity come from.
    pub(crate) credentials: CredentialOptions,
    /// Reasons that do not fail the check.
    pub(crate) tolerate: Vec<Reason>,
    /// Whether to ask again after a failure that may pass by itself.
    pub(crate) retry: bool,
}

/// One run over all targets. Another thread may ask for its outcome while it is stuck.
#[derive(Debug)]
pub(crate) struct Probe {
    settings: Settings,
    reading: Mutex<Option<PathBuf>>,
    credentials: OnceLock<Result<Arc<Credentials>, Failure>>,
    attempts: Vec<Arc<Attempt>>,
}

impl Probe {
    /// A probe that has not started.
    pub(crate) fn new(settings: Settings) -> Self {
        let attempts = settings.targets.iter().cloned().map(Attempt::new).collect();
        Self {
            settings,
            reading: Mutex::default(),
            credentials: OnceLock::new(),
            attempts,
        }
    }

    /// Runs until the verdict is known. The network stops at `deadline`; a file may block for ever.
    pub(crate) fn run(&self, deadline: Instant) {
        let Ok(credentials) = self.credentials.get_or_init(|| self.load()) else {
            return;
        };
        let mut threads = vec![None];
        for attempt in self.attempts.iter().skip(1) {
            let (attempt, credentials) = (attempt.clone(), credentials.clone());
            threads.push(spawn(move || attempt.run(&credentials, deadline)));
        }
        for (attempt, thread) in self.attempts.iter().zip(threads) {
            match thread {
                Some(thread) => drop(thread.join()),
                None => attempt.run(credentials, deadline),
            }
            if attempt
                .failure()
                .is_some_and(|failure| !self.tolerates(failure))
            {
                return;
            }
        }
    }

    /// The outcome if time were up now: whatever is unfinished has timed out where it stands.
    ///
    /// The first failure in argument order decides, but a tolerated one hides no other.
    pub(crate) fn outcome(&self) -> Outcome {
        let credentials = match self.credentials.get() {
            Some(Ok(credentials)) => credentials,
            Some(Err(failure)) => return self.failed_early(failure.clone()),
            None => {
                return self.failed_early(Failure::Deadline {
                    file: lock(&self.reading).clone(),
                });
            }
        };
        let mut outcome = Outcome {
            credentials: Some(credentials.clone()),
            ..Outcome::default()
        };
        for (index, attempt) in self.attempts.iter().enumerate() {
            let exchange = attempt.exchange();
            let failure = exchange.failure.clone();
            outcome.exchanges.push(exchange);
            let Some(failure) = failure else { continue };
            let tolerated = self.tolerates(&failure);
            if !tolerated || outcome.failure.is_none() {
                outcome.failure = Some(failure);
                outcome.tolerated = tolerated;
                outcome.failed_exchange = Some(index);
            }
            if !tolerated {
                break;
            }
        }
        outcome
    }

    fn load(&self) -> Result<Arc<Credentials>, Failure> {
        let read = |path: &Path| {
            *lock(&self.reading) = Some(path.to_owned());
            let bytes = files::read(path);
            *lock(&self.reading) = None;
            bytes
        };
        let credentials = Credentials::load(&self.settings.credentials, &read)?;
        credentials.check_use(&self.settings.targets)?;
        Ok(Arc::new(credentials))
    }

    fn tolerates(&self, failure: &Failure) -> bool {
        self.settings.tolerate.contains(&failure.reason())
    }

    fn failed_early(&self, failure: Failure) -> Outcome {
        let tolerated = self.tolerates(&failure);
        Outcome::early(failure, tolerated)
    }
}
