//! Gives a piece of work an end even when a file system or a process never answers.

use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::time::Duration;
use std::{io, panic, thread};

/// The time for a stage that only reads files.
pub(crate) const READING: Duration = Duration::from_secs(20);

/// Room for the parsers at their limits of nesting.
const STACK: usize = 2 << 20;

/// Takes the announcements of work in progress.
pub(crate) struct Watchdog(Sender<Stage>);

#[derive(Debug)]
pub(super) struct Stage {
    pub(super) what: String,
    pub(super) limit: Duration,
}

/// Why work gave no result.
#[derive(Debug)]
pub(super) enum Unfinished {
    Overran(Stage),
    NoThread(io::Error),
}

impl Watchdog {
    /// Announces a stage. The work is abandoned unless it ends, or announces another, in `limit`.
    pub(crate) fn stage(&self, what: &str, limit: Duration) {
        let what = what.to_owned();
        // Nobody listens once the work has been abandoned.
        let _ = self.0.send(Stage { what, limit });
    }
}

/// Runs `work` on a thread of its own, starting with a stage that reads files. A panic is passed on.
pub(super) fn supervise<T: Send + 'static>(
    what: &str,
    work: impl FnOnce(&Watchdog) -> T + Send + 'static,
) -> Result<T, Unfinished> {
    let (sender, stages) = mpsc::channel();
    let builder = thread::Builder::new().stack_size(STACK);
    let worker = builder.spawn(move || work(&Watchdog(sender)));
    let worker = worker.map_err(Unfinished::NoThread)?;
    let mut stage = Stage {
        what: what.to_owned(),
        limit: READING,
    };
    loop {
        match stages.recv_timeout(stage.limit) {
            Ok(next) => stage = next,
            Err(RecvTimeoutError::Timeout) => return Err(Unfinished::Overran(stage)),
            Err(RecvTimeoutError::Disconnected) => break,
        }
    }
    Ok(worker
        .join()
        .unwrap_or_else(|payload| panic::resume_unwind(payload)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stuck_stage_is_named() {
        let result = supervise("first", |watchdog| {
            watchdog.stage("etcd", Duration::from_millis(1));
            loop {
                thread::park();
            }
        });
        assert!(matches!(result, Err(Unfinished::Overran(stage)) if stage.what == "etcd"));
    }

    #[test]
    #[should_panic(expected = "a rule's bug")]
    fn a_panic_is_not_taken_for_a_hang() {
        let _ = supervise("the rules", |_| panic!("a rule's bug"));
    }
}
