//! Finds keepalived's own last verdict on a script in its log.

use std::thread;
use std::time::{Duration, Instant};

use super::{Check, PATIENCE, announce_wait};
use crate::explain::model::Node;
use crate::keepalived::config::Script;
use crate::keepalived::log::{Entry, Log, Run, ScriptResult};

const POLL: Duration = Duration::from_secs(1);

#[derive(Debug)]
pub(crate) struct Logged {
    pub(crate) passes: bool,
    pub(crate) entry: Entry,
    /// Whether keepalived has had the time since the replay to change its mind.
    pub(crate) is_settled: bool,
}

/// With `awaits_recovery`, a failure may have just ended, so keepalived is given `rise` more runs.
pub(super) fn observe(node: &Node, check: &Check, awaits_recovery: bool) -> Option<Logged> {
    let script = check.script.as_ref()?;
    if !check.is_scheduled || !node.daemon_runs_this_config() {
        return None;
    }
    let mut logged = verdict(node.log.run(), script)?;
    let recovery = script.period() * (script.rise + 1) + POLL;
    let started = Instant::now();
    if awaits_recovery && !logged.passes {
        announce_wait(check);
    }
    while awaits_recovery && !logged.passes && !logged.is_settled && started.elapsed() < PATIENCE {
        let is_last_look = started.elapsed() >= recovery;
        let log = Log::read(&node.root, &node.installation)?;
        logged = verdict(log.last_run(None), script)?;
        logged.is_settled = is_last_look;
        if !logged.passes && !is_last_look {
            thread::sleep(POLL);
        }
    }
    Some(logged)
}

fn verdict(run: Run, script: &Script) -> Option<Logged> {
    let (result, entry) = run.verdict(script)?;
    Some(Logged {
        passes: result == ScriptResult::Passed,
        entry: entry.clone(),
        is_settled: false,
    })
}
