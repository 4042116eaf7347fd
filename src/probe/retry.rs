//! `--retry`: as many probes as fit in the deadline, while the failure may pass by itself.

use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use super::{Failure, Outcome, Probe, Settings, Target, lock};

/// The time between a failure and the next probe, so that a struggling server is not flooded.
const PAUSE: Duration = Duration::from_millis(200);

/// The probes of one run: just one without `--retry`. Another thread may ask for the outcome.
#[derive(Debug)]
pub(crate) struct Tries {
    settings: Settings,
    current: Mutex<Arc<Probe>>,
    /// The last failure that was followed by another probe.
    earlier: Mutex<Option<Outcome>>,
}

impl Tries {
    pub(crate) fn new(settings: Settings) -> Self {
        Self {
            current: Mutex::new(Arc::new(Probe::new(settings.clone()))),
            earlier: Mutex::default(),
            settings,
        }
    }

    /// The targets, in argument order.
    pub(crate) fn targets(&self) -> &[Target] {
        &self.settings.targets
    }

    /// Probes until the verdict is known. The network stops at `deadline`.
    pub(crate) fn run(&self, deadline: Instant) -> Outcome {
        loop {
            let probe = lock(&self.current).clone();
            probe.run(deadline);
            let outcome = probe.outcome();
            let may_pass = outcome.failure.as_ref().is_some_and(Failure::may_pass);
            if !self.settings.retry || outcome.tolerated || !may_pass {
                return outcome;
            }
            if Instant::now() >= deadline {
                return self.cut_short();
            }
            if Instant::now() + PAUSE >= deadline {
                return outcome;
            }
            *lock(&self.earlier) = Some(outcome);
            thread::sleep(PAUSE);
            *lock(&self.current) = Arc::new(Probe::new(self.settings.clone()));
        }
    }

    /// The outcome if time were up now. An earlier failure says more than an unfinished probe.
    pub(crate) fn cut_short(&self) -> Outcome {
        let outcome = lock(&self.current).outcome();
        match &*lock(&self.earlier) {
            Some(earlier) if outcome.failure.is_some() => earlier.clone(),
            _ => outcome,
        }
    }

    /// Whether [`Self::passes_afresh`] is wanted.
    pub(crate) fn retries(&self) -> bool {
        self.settings.retry
    }

    /// Asks on new connections beside a probe that hangs, and gives the outcome if it is healthy.
    ///
    /// The hanging probe is not given up, since a server that is only slow would never pass then.
    pub(crate) fn passes_afresh(&self, deadline: Instant) -> Option<Outcome> {
        let outcome = Self::new(self.settings.clone()).run(deadline);
        outcome.failure.is_none().then_some(outcome)
    }
}
