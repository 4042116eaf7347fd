//! One run of the check, kept inside its deadline whatever blocks.
//!
//! The main thread probes while a watchdog sleeps. The first of them, or of a panic, to reach a
//! verdict latches it and reports it. The watchdog touches no file or socket, so it can always end
//! the process; that is why the check exits here and not in `main`.

use std::panic::{self, PanicHookInfo};
use std::thread;
use std::time::{Duration, Instant};

use crate::cli::check::{Invocation, Mistake};
use crate::probe::{Failure, Outcome, Phase, Probe, spawn};
use crate::reason::Reason;
use crate::report::{Output, PATIENCE, Report};
use crate::sys::{self, signal};

/// How far past the deadline a stuck or starved report may run.
const GRACE: Duration = Duration::from_millis(50);
/// The most time between SIGTERM and the exit. keepalived follows with SIGKILL after two seconds.
/// It must outlast the wait for a stuck state file, or the line would be lost.
const AFTER_STOP: Duration = PATIENCE.saturating_mul(2);

struct Run {
    probe: Result<Probe, Mistake>,
    output: Output,
    started: Instant,
    timeout: Duration,
}

/// Runs the check and exits with its verdict.
pub fn run(invocation: Invocation, started: Instant) -> ! {
    signal::shield();
    let run: &Run = Box::leak(Box::new(Run {
        probe: invocation.settings.map(Probe::new),
        output: invocation.output,
        started,
        timeout: invocation.timeout,
    }));
    panic::set_hook(Box::new(move |panic| run.conclude(panicked(panic))));
    let watchdog = Box::leak(Box::new(move || run.watch()));
    if sys::thread::start(watchdog).is_err() {
        signal::exit_after(run.end().saturating_duration_since(Instant::now()));
    }
    assert!(!invocation.panics, "a test asked for this");
    run.conclude(match &run.probe {
        Ok(probe) => {
            probe.run(run.end() - run.reserve());
            probe.outcome()
        }
        Err(mistake) => mistake.outcome(),
    })
}

impl Run {
    fn end(&self) -> Instant {
        self.started + self.timeout
    }

    /// The slice at the end of the deadline that the network does not get.
    fn reserve(&self) -> Duration {
        (self.timeout / 10).clamp(Duration::from_millis(3), Duration::from_millis(100))
    }

    fn watch(&'static self) -> ! {
        let stop = signal::wait_for_stop(self.end() - self.reserve() / 2);
        let left = self.end().saturating_duration_since(Instant::now());
        let left = AFTER_STOP.min(left + GRACE);
        let conclude = move || self.conclude(self.interrupted(stop));
        if signal::latched().is_none() && spawn(Box::new(conclude)).is_none() {
            signal::exit_after(left);
            conclude();
        }
        thread::sleep(left);
        let undecided = stop.map_or(Reason::Deadline, |_| Reason::Killed);
        signal::exit(signal::latched().unwrap_or(undecided.code()))
    }

    /// The verdict of a run that is cut off, by this signal or else by the clock.
    fn interrupted(&self, stop: Option<&'static str>) -> Outcome {
        let outcome = match &self.probe {
            Ok(probe) => probe.outcome(),
            Err(_) => Outcome::early(Failure::Deadline { file: None }, false),
        };
        let Some(signal) = stop else { return outcome };
        let exchange = outcome.decisive();
        let phase = exchange.map_or(Phase::Files, |exchange| exchange.trace.phase);
        outcome.failing(Failure::Killed {
            signal,
            phase,
            used: self.started.elapsed(),
            timeout: self.timeout,
        })
    }

    /// Reports and exits, or leaves both to the thread whose verdict came first.
    fn conclude(&self, outcome: Outcome) -> ! {
        let code = outcome.exit_code();
        if signal::latch(code) {
            let targets = self.probe.as_ref().map_or(&[][..], Probe::targets);
            Report::new(outcome, targets, self.started.elapsed()).deliver(&self.output, self.end());
            signal::exit(code);
        }
        loop {
            thread::park();
        }
    }
}

fn panicked(panic: &PanicHookInfo<'_>) -> Outcome {
    Outcome::early(
        Failure::Internal(panic.to_string().replace('\n', " ")),
        false,
    )
}
