//! One run of the check, kept inside its deadline whatever blocks.
//!
//! The main thread probes while a watchdog sleeps. The first of them, or of a panic, to reach a
//! verdict latches it and reports it. The watchdog touches no file or socket, so it can always end
//! the process; that is why the check exits here and not in `main`.

use std::panic::{self, PanicHookInfo};
use std::thread;
use std::time::{Duration, Instant};

use crate::cli::check::{Invocation, Mistake};
use crate::probe::{Failure, Outcome, Phase, Tries, spawn};
use crate::reason::Reason;
use crate::report::{Output, PATIENCE, Report};
use crate::sys::signal;

/// How far past the deadline a stuck or starved report may run.
const GRACE: Duration = Duration::from_millis(50);
/// The most time between SIGTERM and the exit. keepalived follows with SIGKILL after two seconds.
/// It must outlast the wait for a stuck state file, or the line would be lost.
const AFTER_STOP: Duration = PATIENCE.saturating_mul(2);

struct CheckRun {
    tries: Result<Tries, Mistake>,
    output: Output,
    started: Instant,
    timeout: Duration,
}

/// Runs the check and exits with its verdict.
pub fn run(invocation: Invocation, started: Instant) -> ! {
    signal::shield();
    let run: &CheckRun = Box::leak(Box::new(CheckRun {
        tries: invocation.settings.map(Tries::new),
        output: invocation.output,
        started,
        timeout: invocation.timeout,
    }));
    panic::set_hook(Box::new(move |panic| run.conclude(panicked(panic))));
    if spawn(|| run.watch()).is_none() {
        signal::exit_after(run.end().saturating_duration_since(Instant::now()));
    }
    assert!(!invocation.panics, "a test asked for this");
    run.conclude(match &run.tries {
        Ok(tries) => tries.run(run.end() - run.reserve()),
        Err(mistake) => mistake.outcome(),
    })
}

impl CheckRun {
    fn end(&self) -> Instant {
        self.started + self.timeout
    }

    /// The slice at the end of the deadline that the network does not get.
    fn reserve(&self) -> Duration {
        (self.timeout / 10).clamp(Duration::from_millis(3), Duration::from_millis(100))
    }

    fn watch(&'static self) -> ! {
        let stop = self.ask_afresh_when_late();
        let stop = stop.or_else(|| signal::wait_for_stop(self.end() - self.reserve() / 2));
        let left = self.end().saturating_duration_since(Instant::now());
        let left = AFTER_STOP.min(left + GRACE);
        let conclude = move || self.conclude(self.interrupted(stop));
        if signal::latched().is_none() && spawn(conclude).is_none() {
            signal::exit_after(left);
            conclude();
        }
        thread::sleep(left);
        let undecided = stop.map_or(Reason::Deadline, |_| Reason::Killed);
        signal::exit(signal::latched().unwrap_or(undecided.code()))
    }

    /// With `--retry`, waits for two thirds of the time, and then starts a second probe beside the
    /// first. Gives the name of a signal that came before that.
    fn ask_afresh_when_late(&'static self) -> Option<&'static str> {
        let tries = self.tries.as_ref().ok().filter(|tries| tries.retries())?;
        let stop = signal::wait_for_stop(self.started + self.timeout * 2 / 3);
        if stop.is_none() && signal::latched().is_none() {
            spawn(|| {
                if let Some(healthy) = tries.passes_afresh(self.end() - self.reserve()) {
                    self.conclude(healthy);
                }
            });
        }
        stop
    }

    /// The verdict of a run that is cut off, by this signal or else by the clock.
    fn interrupted(&self, stop: Option<&'static str>) -> Outcome {
        let outcome = match &self.tries {
            Ok(tries) => tries.cut_short(),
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
            let targets = self.tries.as_ref().map_or(&[][..], Tries::targets);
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
