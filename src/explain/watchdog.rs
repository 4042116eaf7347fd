//! Gives the diagnosis an end even when a file system or a process never answers.

use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread;
use std::time::Duration;

use super::report::Report;

/// The time for a stage that only reads files.
pub const READING: Duration = Duration::from_secs(20);

/// A report, or why the request cannot be served.
pub type Diagnosis = Result<Report, String>;

enum Progress {
    Starting(Report, String, Duration),
    Finished(Diagnosis),
}

/// Takes the announcements of a diagnosis in progress.
pub struct Watchdog(Sender<Progress>);

impl Watchdog {
    /// Announces a stage. If no other follows in `limit`, `so_far` becomes the result.
    pub fn stage(&self, so_far: &Report, what: &str, limit: Duration) {
        let _ = (self.0).send(Progress::Starting(so_far.clone(), what.to_owned(), limit));
    }
}

/// Runs `diagnose` on a thread that is abandoned if a stage overruns.
pub fn supervise(diagnose: impl FnOnce(&Watchdog) -> Diagnosis + Send + 'static) -> Diagnosis {
    let (sender, receiver) = mpsc::channel();
    let work = move || {
        let watchdog = Watchdog(sender);
        let _ = watchdog.0.send(Progress::Finished(diagnose(&watchdog)));
    };
    let spawned = thread::Builder::new().spawn(work);
    spawned.map_err(|error| format!("cannot start a thread: {error}"))?;
    let (mut report, mut what, mut limit) = (Report::default(), "keepalived".to_owned(), READING);
    let why = loop {
        match receiver.recv_timeout(limit) {
            Ok(Progress::Finished(diagnosis)) => return diagnosis,
            Ok(Progress::Starting(so_far, stage, time)) => {
                (report, what, limit) = (so_far, stage, time);
            }
            Err(RecvTimeoutError::Timeout) => {
                break format!("no answer in {}s; is a mount hung?", limit.as_secs());
            }
            Err(RecvTimeoutError::Disconnected) => break "an internal error".to_owned(),
        }
    };
    report.findings.skip(what + " and all after it", why);
    report.tried = false;
    Ok(report)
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
