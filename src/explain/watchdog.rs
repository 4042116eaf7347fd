//! Gives the diagnosis an end even when a file system or a process never answers.

use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use super::report::Report;
use crate::probe::lock;

/// The time for a stage that only reads files.
pub const READING: Duration = Duration::from_secs(20);

/// Room for the parsers at their limits of nesting.
const STACK: usize = 2 << 20;

/// A report, or why the request cannot be served.
pub type Diagnosis = Result<Report, String>;

/// The stage in progress.
struct Stage {
    so_far: Report,
    what: String,
    limit: Duration,
    started: Instant,
}

/// Takes the announcements of a diagnosis in progress.
pub struct Watchdog(Mutex<Stage>);

impl Stage {
    fn new(so_far: Report, what: &str, limit: Duration) -> Self {
        Self {
            so_far,
            what: what.to_owned(),
            limit,
            started: Instant::now(),
        }
    }
}

impl Watchdog {
    /// Announces a stage. If no other follows in `limit`, `so_far` becomes the result.
    pub fn stage(&self, so_far: &Report, what: &str, limit: Duration) {
        *lock(&self.0) = Stage::new(so_far.clone(), what, limit);
    }

    /// What is known, if the stage has overrun.
    fn overrun(&self) -> Option<Report> {
        let mut stage = lock(&self.0);
        if stage.started.elapsed() < stage.limit {
            return None;
        }
        let mut report = std::mem::take(&mut stage.so_far);
        let why = format!("no answer in {}s; is a mount hung?", stage.limit.as_secs());
        report
            .findings
            .skip(format!("{} and all after it", stage.what), why);
        report.tried = false;
        Some(report)
    }
}

/// Runs `diagnose` on a thread that is abandoned if a stage overruns.
pub fn supervise(diagnose: impl FnOnce(&Watchdog) -> Diagnosis + Send + 'static) -> Diagnosis {
    let first = Stage::new(Report::default(), "finding keepalived", READING);
    let shared = Arc::new((Watchdog(Mutex::new(first)), Mutex::new(None)));
    let (theirs, waiting) = (shared.clone(), thread::current());
    let work = move || {
        let diagnosis = diagnose(&theirs.0);
        *lock(&theirs.1) = Some(diagnosis);
        waiting.unpark();
    };
    let work: Box<dyn FnOnce() + Send> = Box::new(work);
    let spawned = thread::Builder::new().stack_size(STACK).spawn(work);
    spawned.map_err(|error| format!("cannot start a thread: {error}"))?;
    loop {
        if let Some(diagnosis) = lock(&shared.1)
            .take()
            .or_else(|| shared.0.overrun().map(Ok))
        {
            return diagnosis;
        }
        thread::park_timeout(Duration::from_millis(100));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::explain::report::EXIT_UNPROVEN;

    #[test]
    fn a_stuck_stage_leaves_what_was_known_before_it() {
        let report = supervise(|watchdog| {
            let mut report = Report::default();
            report.opening.push("known".to_owned());
            report.tried = true;
            watchdog.stage(&report, "etcd", Duration::from_millis(1));
            loop {
                thread::park();
            }
        });
        let report = report.unwrap();
        assert_eq!(report.opening, ["known"]);
        assert_eq!(report.findings.skipped[0].what, "etcd and all after it");
        assert_eq!(report.exit_code(), EXIT_UNPROVEN);
    }
}
