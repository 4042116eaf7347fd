//! Reads what the check recorded of the runs that keepalived really made. It is untrusted evidence.

use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Once;
use std::thread;
use std::time::{Duration, Instant};

use super::{Check, PATIENCE, announce_wait};
use crate::explain::model::Node;
use crate::format::text::read_capped;
use crate::format::time;
use crate::keepalived::installation::Installation;
use crate::report::Output;
use crate::report::state::{MAX_STATE, State};

#[derive(Debug)]
pub(crate) struct StateFile {
    pub(crate) path: PathBuf,
    pub(crate) state: io::Result<State>,
    /// When it was read, in seconds since 1970.
    pub(crate) read_at: u64,
    /// Whether the check passes under keepalived, if the file is fit to say.
    pub(crate) passes: Option<bool>,
    /// Whether keepalived has run the check since the replay.
    pub(crate) is_settled: bool,
}

/// After a replay that passed, a failure in the file may have just ended, so the next run is awaited.
pub(super) fn observe(
    node: &Node,
    check: &Check,
    output: &Output,
    replay_passed: bool,
) -> Option<StateFile> {
    let path = output.state_file.as_deref()?;
    if output.no_record || !check.is_scheduled {
        return None;
    }
    let (started, since) = (Instant::now(), time::now());
    let announcement = Once::new();
    loop {
        let mut file = read(&node.installation, check, path);
        file.is_settled = (file.state.as_ref()).is_ok_and(|state| state.last_run > since);
        let may_be_outdated = replay_passed && file.passes == Some(false) && !file.is_settled;
        if !may_be_outdated || started.elapsed() > PATIENCE {
            return Some(file);
        }
        announcement.call_once(|| announce_wait(check));
        thread::sleep(Duration::from_millis(100));
    }
}

fn read(installation: &Installation, check: &Check, path: &Path) -> StateFile {
    let read_at = time::now();
    let mut passes = None;
    let state = installation.root.open(path).and_then(|file| {
        let is_own = [0, check.identity.uid].contains(&file.metadata()?.uid());
        let state = State::parse(&read_capped(file, MAX_STATE)?);
        let state = state.map_err(|problem| io::Error::other(problem.to_string()))?;
        let parent = &state.context.parent_name;
        let is_keepalived = parent.starts_with("keepalived")
            || parent == "sh" && installation.version().uses_shell();
        let is_fresh = read_at.abs_diff(state.last_run) <= check.stale_after();
        if is_keepalived && (installation.offline || is_own && is_fresh) {
            passes = state.transitions.last().map(|last| last.exit == 0);
        }
        Ok(state)
    });
    StateFile {
        path: path.to_owned(),
        state,
        read_at,
        passes,
        is_settled: false,
    }
}
