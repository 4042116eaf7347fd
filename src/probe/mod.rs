//! Asking servers for their health: settings in, outcome out.

mod attempt;
mod connect;
pub mod credentials;
pub mod failure;
mod fetch;
pub mod files;
mod http;
pub mod kubeconfig;
pub mod listeners;
pub mod readyz;
mod target;
mod tls;
mod trace;
mod verify;
mod wire;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::thread;
use std::time::Instant;

pub use self::attempt::Exchange;
pub use self::credentials::{CredentialOptions, Credentials};
pub use self::failure::Failure;
pub use self::fetch::fetch;
pub use self::http::{MAX_BODY, MAX_HEADERS, Reply};
pub use self::target::{Target, UrlProblem};
pub use self::trace::{Phase, Trace};

use self::attempt::Attempt;
use crate::format::x509::Certificate;
use crate::reason::Reason;

/// What to probe, and as whom.
#[derive(Debug, Clone)]
pub struct Settings {
    /// At least one target, in argument order.
    pub targets: Vec<Target>,
    /// Where trust and identity come from.
    pub credentials: CredentialOptions,
    /// Reasons that do not fail the check.
    pub tolerate: Vec<Reason>,
}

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

/// One run over all targets. Another thread may ask for its outcome while it is stuck.
#[derive(Debug)]
pub struct Probe {
    settings: Settings,
    reading: Mutex<Option<PathBuf>>,
    credentials: OnceLock<Result<Arc<Credentials>, Failure>>,
    attempts: Vec<Arc<Attempt>>,
}

impl Probe {
    /// A probe that has not started.
    pub fn new(settings: Settings) -> Self {
        let attempts = settings.targets.iter().cloned().map(Attempt::new).collect();
        Self {
            settings,
            reading: Mutex::default(),
            credentials: OnceLock::new(),
            attempts,
        }
    }

    /// Its targets, in argument order.
    pub fn targets(&self) -> &[Target] {
        &self.settings.targets
    }

    /// Runs until the verdict is known. The network stops at `deadline`; a file may block for ever.
    pub fn run(&self, deadline: Instant) {
        let Ok(credentials) = self.credentials.get_or_init(|| self.load()) else {
            return;
        };
        let mut threads = vec![None];
        for attempt in self.attempts.iter().skip(1) {
            let (attempt, credentials) = (attempt.clone(), credentials.clone());
            threads.push(spawn(Box::new(move || attempt.run(&credentials, deadline))));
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
    pub fn outcome(&self) -> Outcome {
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

/// Starts a thread; `None` if the system has none to give.
pub fn spawn(job: Box<dyn FnOnce() + Send>) -> Option<thread::JoinHandle<()>> {
    thread().spawn(job).ok()
}

/// A thread to be. Its stated size keeps the standard library from reading RUST_MIN_STACK.
pub fn thread() -> thread::Builder {
    thread::Builder::new().stack_size(512 << 10)
}

/// A panic elsewhere must not keep the verdict from being read.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
