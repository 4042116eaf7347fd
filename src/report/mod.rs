//! Telling people and tools the verdict. It is already latched, so nothing here can change it.

mod journald;
pub(crate) mod json;
mod line;
pub(crate) mod metrics;
mod replace;
mod sinks;
pub mod state;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Condvar, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use self::journald::Journal;
use self::json::RunJson;
pub(crate) use self::line::{Level, Line};
use self::state::{News, Store};
use crate::format::{self, time};
use crate::probe::failure::Description;
use crate::probe::{Failure, Outcome, Target};

/// The longest `--tag`.
pub(crate) const MAX_TAG: usize = 48;
/// The longest that a failure's line waits for the state file, and that for another run's lock.
pub(crate) const PATIENCE: Duration = Duration::from_millis(250);
/// How long before the deadline the wait for journald ends.
const TIME_TO_EXIT: Duration = Duration::from_millis(5);

/// Where the verdict goes, each as its option says.
#[derive(Debug, Clone, PartialEq, Eq)]
#[allow(missing_docs)]
pub(crate) struct Output {
    pub(crate) tag: String,
    pub(crate) syslog_socket: Option<PathBuf>,
    pub(crate) log_file: Option<PathBuf>,
    pub(crate) state_file: Option<PathBuf>,
    pub(crate) metrics_file: Option<PathBuf>,
    pub(crate) no_record: bool,
    pub(crate) json: bool,
}

impl Default for Output {
    fn default() -> Self {
        Self {
            tag: "apicheck".into(),
            syslog_socket: None,
            log_file: None,
            state_file: None,
            metrics_file: None,
            no_record: false,
            json: false,
        }
    }
}

/// A verdict, with all that is said about it.
#[derive(Debug)]
pub(crate) struct Report<'a> {
    outcome: Outcome,
    description: Option<Description>,
    targets: &'a [Target],
    elapsed: Duration,
    now: u64,
    /// Whether the failure has been logged, or found to need no line.
    announced: AtomicBool,
    journal: Journal,
}

impl<'a> Report<'a> {
    /// The report on a run against `targets` that has taken `elapsed`.
    pub(crate) fn new(outcome: Outcome, targets: &'a [Target], elapsed: Duration) -> Self {
        Self {
            description: outcome.failure.as_ref().map(Failure::describe),
            announced: AtomicBool::new(outcome.failure.is_none()),
            journal: Journal::default(),
            outcome,
            targets,
            elapsed,
            now: time::now(),
        }
    }

    /// Writes to every sink. One may block for ever, but holds up no other.
    pub(crate) fn deliver(&self, output: &Output, deadline: Instant) {
        let line = Line::verdict(self);
        let print = || {
            if output.json {
                let verdict = RunJson::new(&self.outcome, self.description.as_ref(), self.elapsed);
                sinks::stdout(&format::json::line(&verdict));
            }
            match line.level {
                Level::Ok if output.json => {}
                Level::Ok => sinks::stdout(&format!("{line}\n")),
                _ => sinks::stderr(&line),
            }
        };
        if output.no_record {
            return print();
        }
        let measure = || {
            if let Some(path) = &output.metrics_file
                && let Err(error) = metrics::write(path, self, &output.tag, soon(deadline))
            {
                sinks::complain("--metrics-file", path, &error);
            }
        };
        let log = || match &output.state_file {
            Some(path) => self.log_news(&line, path, output, deadline),
            None => _ = self.announce(&line, output),
        };
        // A thread costs a tenth of a run, so one short line gets none unless it could block.
        let printed = match line.level {
            _ if output.json => false,
            Level::Ok => sinks::has_room(io::stdout()),
            _ => sinks::has_room(io::stderr()),
        };
        if printed {
            print();
        }
        together(&[
            (!printed).then_some(&print),
            output.metrics_file.is_some().then_some(&measure),
            Some(&log),
        ]);
        self.journal
            .wait((deadline - TIME_TO_EXIT).min(Instant::now() + PATIENCE));
    }

    /// The target that the verdict is about.
    fn target(&self) -> Option<&Target> {
        let decisive = self.outcome.decisive().map(|exchange| &exchange.target);
        decisive.or(self.targets.first())
    }

    /// Logs the failure, unless that has been seen to. Returns false if no sink took the line.
    fn announce(&self, line: &Line, output: &Output) -> bool {
        self.announced.swap(true, Ordering::SeqCst)
            || sinks::log(line, output, self.now, &self.journal)
    }

    /// Logs what the state file does not know yet; if it is unusable or stuck, any failure.
    fn log_news(&self, line: &Line, path: &Path, output: &Output, deadline: Instant) {
        let (finished, wake) = (Mutex::new(false), Condvar::new());
        let remember = || {
            if let Err(error) = self.remember(line, path, output, deadline) {
                self.announce(&line.with_state_problem(&error), output);
                sinks::complain("--state-file", path, &error);
            }
            drop(finished.lock().map(|mut finished| *finished = true));
            wake.notify_one();
        };
        let stand_by = || {
            let patience = soon(deadline).saturating_duration_since(Instant::now());
            if let Ok(finished) = finished.lock() {
                drop(wake.wait_timeout_while(finished, patience, |finished| !*finished));
            }
            self.announce(&line.with_state_problem(&"it is slow or stuck"), output);
        };
        together(&[
            Some(&remember),
            self.description.is_some().then_some(&stand_by),
        ]);
    }

    fn remember(
        &self,
        line: &Line,
        path: &Path,
        output: &Output,
        deadline: Instant,
    ) -> io::Result<()> {
        let (store, before) = Store::open(path, soon(deadline))?;
        let (mut after, news) = state::advance(before, &self.into());
        // The line goes out before the state says that it did, so being killed cannot lose it.
        let logged = match news.first() {
            Some(News::Failure) => self.announce(line, output),
            Some(News::Reminder(outage)) => self.announce(&line.with_count(outage), output),
            _ => true,
        };
        if !logged {
            after.logged = 0;
        }
        store.save(&after)?;
        self.announced.store(true, Ordering::SeqCst);
        // These go out after, or a state that cannot be written would repeat them on every run.
        for line in news.iter().filter_map(|news| Line::news(self, news)) {
            sinks::log(&line, output, self.now, &self.journal);
        }
        Ok(())
    }
}

/// Logs and prints a line that is no verdict of the check.
pub(crate) fn say(line: &Line, output: &Output, deadline: Instant) {
    let journal = Journal::default();
    let print = || match line.level {
        Level::Ok => sinks::stdout(&format!("{line}\n")),
        _ => sinks::stderr(line),
    };
    let log = || _ = sinks::log(line, output, time::now(), &journal);
    together(&[Some(&print), Some(&log)]);
    journal.wait(soon(deadline));
}

/// A time that leaves at least half of what is left before `deadline`.
fn soon(deadline: Instant) -> Instant {
    let now = Instant::now();
    now + PATIENCE.min(deadline.saturating_duration_since(now) / 2)
}

/// Runs the jobs side by side, the last on this thread; in turn if there are no threads to be had.
fn together(jobs: &[Option<&(dyn Fn() + Sync)>]) {
    let mut jobs = jobs.iter().flatten();
    let Some(last) = jobs.next_back() else { return };
    // Even an empty scope sets up the C library's heap.
    if jobs.clone().next().is_none() {
        return last();
    }
    thread::scope(|scope| {
        for job in jobs {
            if crate::probe::thread().spawn_scoped(scope, job).is_err() {
                job();
            }
        }
        last();
    });
}
