//! Finds keepalived's own last verdict on a script in its log.

use std::thread;
use std::time::{Duration, Instant};

use super::{Check, PATIENCE, announce_wait};
use crate::explain::model::{Node, log};
use crate::keepalived::config::Script;
use crate::keepalived::log::{Entry, Event, ProcessLog, ScriptResult};

const POLL: Duration = Duration::from_secs(1);

#[derive(Debug)]
pub(crate) struct Logged {
    pub(crate) passes: bool,
    pub(crate) entry: Entry,
    /// Whether keepalived has had the time since the replay to change its mind.
    pub(crate) is_settled: bool,
    /// The time of each result that keepalived has logged, oldest first, and whether it is a pass.
    pub(crate) results: Vec<(u64, bool)>,
}

/// With `awaits_recovery`, a failure may have just ended, so keepalived is given `rise` more runs.
pub(super) fn observe(node: &Node, check: &Check, awaits_recovery: bool) -> Option<Logged> {
    let script = check.script.as_ref()?;
    if !check.is_scheduled || !node.daemon_is_judged() {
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
        logged = verdict(log::observe(node).run(), script)?;
        logged.is_settled = is_last_look;
        if !logged.passes && !is_last_look {
            thread::sleep(POLL);
        }
    }
    Some(logged)
}

fn verdict(run: ProcessLog, script: &Script) -> Option<Logged> {
    let (result, entry) = run.verdict(script)?;
    Some(Logged {
        passes: result == ScriptResult::Passed,
        entry: entry.clone(),
        is_settled: false,
        results: (run.entries.iter())
            .filter_map(|entry| Some((entry.time, passes(entry, script)?)))
            .collect(),
    })
}

/// From 2.0, keepalived logs each change of the exit code, even one that changes no verdict.
fn passes(entry: &Entry, script: &Script) -> Option<bool> {
    if let Event::Script { name, result } = &entry.event {
        return (*name == script.name).then_some(*result == ScriptResult::Passed);
    }
    let (name, code) = entry
        .text
        .split_once("Script `")?
        .1
        .split_once("` now returning ")?;
    (name == script.name).then_some(code == "0")
}
