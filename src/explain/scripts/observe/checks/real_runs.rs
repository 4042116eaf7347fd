//! What became of the runs that keepalived really made, from the check's state file or else the log.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Once;
use std::time::{Duration, Instant};
use std::{io, thread};

use super::CheckFacts;
use crate::explain::model::{Node, log};
use crate::explain::remark;
use crate::format::text::read_capped;
use crate::format::time;
use crate::keepalived::config::Script;
use crate::keepalived::log::{Entry, Event, ProcessLog, ScriptResult};
use crate::keepalived::vet::Vetting;
use crate::report::state::{MAX_STATE, State};

/// The longest wait for keepalived to notice that a check passes again.
const PATIENCE: Duration = Duration::from_secs(15);
const POLL: Duration = Duration::from_millis(500);
/// The time that keepalived's verdict may take to reach the log.
const LOGGING: Duration = Duration::from_secs(1);

/// What the check has recorded. It is untrusted evidence.
#[derive(Debug)]
pub(crate) struct StateFile {
    pub(crate) path: PathBuf,
    pub(crate) state: io::Result<State>,
    /// When it was read, in seconds since 1970.
    pub(crate) read_at: u64,
}

#[derive(Debug)]
pub(crate) struct RealRuns {
    pub(crate) passes: bool,
    /// Whether keepalived has had the time since the replay to change its mind.
    pub(crate) is_settled: bool,
    /// The time of each result, oldest first, and whether it is a pass.
    pub(crate) results: Vec<(u64, bool)>,
    /// keepalived's last verdict; `None` if all of this is from the state file.
    pub(crate) logged: Option<Entry>,
}

/// After a replay that passed, a failure may have just ended, so keepalived's next runs are awaited.
pub(super) fn observe(node: &Node, examined: &CheckFacts) -> (Option<StateFile>, Option<RealRuns>) {
    let is_scheduled = examined.check.vetted.outcome != Vetting::Untracked;
    let Some(script) = examined.check.block().filter(|_| is_scheduled) else {
        return (None, None);
    };
    let output = examined.output.as_ref().filter(|output| !output.no_record);
    let path = output.and_then(|output| output.state_file.as_deref());
    let recovery = script.period() * (script.rise + 1) + LOGGING;
    let (started, since, announcement) = (Instant::now(), time::now(), Once::new());
    let (mut newer_log, mut waited) = (None, Duration::ZERO);
    loop {
        let (file, runs) = (path.map(|path| recorded(node, examined, path, since))).unzip();
        let runs = runs.flatten().or_else(|| {
            let log = newer_log.as_ref().unwrap_or(&node.log);
            logged(log.run(), script, waited >= recovery).filter(|_| node.daemon_is_judged())
        });
        let may_be_outdated = matches!(&runs, Some(runs) if !runs.passes && !runs.is_settled);
        if !may_be_outdated || !examined.replay_passed() || waited > PATIENCE {
            return (file, runs);
        }
        let (limit, name) = (PATIENCE.as_secs(), examined.check.label());
        let notice = format!("waiting up to {limit}s for keepalived to run {name} again");
        announcement.call_once(|| remark(&notice));
        thread::sleep(POLL);
        waited = started.elapsed();
        newer_log = runs
            .and_then(|runs| runs.logged)
            .map(|_| log::observe(node));
    }
}

/// The file counts only if keepalived's own runs have written it of late.
fn recorded(
    node: &Node,
    examined: &CheckFacts,
    path: &Path,
    since: u64,
) -> (StateFile, Option<RealRuns>) {
    let (installation, read_at, mut runs) = (&node.installation, time::now(), None);
    let state = installation.root.open(path).and_then(|file| {
        let is_own = [0, examined.identity.uid].contains(&file.metadata()?.uid());
        let state = State::parse(&read_capped(file, MAX_STATE)?);
        let state = state.map_err(|problem| io::Error::other(problem.to_string()))?;
        let parent = &state.context.parent_name;
        let is_keepalived = parent.starts_with("keepalived")
            || parent == "sh" && installation.version().uses_shell();
        let is_fresh = read_at.abs_diff(state.last_run) <= examined.stale_after();
        if is_keepalived && (installation.offline || is_own && is_fresh) {
            let changes = state.transitions.iter();
            runs = state.transitions.last().map(|last| RealRuns {
                passes: last.exit == 0,
                is_settled: state.last_run > since,
                results: changes.map(|to| (to.time, to.exit == 0)).collect(),
                logged: None,
            });
        }
        Ok(state)
    });
    let file = StateFile {
        path: path.to_owned(),
        state,
        read_at,
    };
    (file, runs)
}

fn logged(run: ProcessLog, script: &Script, is_settled: bool) -> Option<RealRuns> {
    let (result, entry) = run.verdict(script)?;
    let result_of = |entry: &Entry| Some((entry.time, passes(entry, script)?));
    Some(RealRuns {
        passes: result == ScriptResult::Passed,
        is_settled,
        results: run.entries.iter().filter_map(result_of).collect(),
        logged: Some(entry.clone()),
    })
}

/// From 2.0, keepalived logs each change of the exit code, even one that changes no verdict.
fn passes(entry: &Entry, script: &Script) -> Option<bool> {
    if let Event::Script { name, result } = &entry.event {
        return (*name == script.name).then_some(*result == ScriptResult::Passed);
    }
    let (_, rest) = entry.text.split_once("Script `")?;
    let (name, code) = rest.split_once("` now returning ")?;
    (name == script.name).then_some(code == "0")
}
