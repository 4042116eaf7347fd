//! Looks at the keepalived processes, and at whether they have loaded the config that is examined.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use crate::explain::facts::Facts;
use crate::keepalived::config::{Config, TrackedProcess};
use crate::keepalived::daemon::{CAP_NET_ADMIN, Daemon};
use crate::keepalived::installation::Installation;
use crate::keepalived::log::Event;
use crate::node::process::Process;

/// A process's start time is known only this well.
const START_ERROR: Duration = Duration::from_millis(50);

/// The time in which the parent replaces a child, or starts its first.
const RESPAWN: Duration = Duration::from_millis(1500);
const PID_FILES: [&str; 3] = [
    "/run/keepalived.pid",
    "/run/keepalived/keepalived.pid",
    "/var/run/keepalived.pid",
];
const CHILD_PID_FILES: [&str; 2] = ["/run/vrrp.pid", "/run/checkers.pid"];

#[derive(Debug, Default)]
pub(crate) struct DaemonFacts {
    /// When the daemon last loaded its config, as far as can be seen.
    pub(crate) loaded_at: Option<SystemTime>,
    pub(crate) edit: Option<Edit>,
    /// The process that speaks VRRP; `None` where the config needs none, or no daemon reads it.
    pub(crate) vrrp: Option<VrrpProcess>,
    /// A daemon that reads another file than the one given with `--config`.
    pub(crate) other: Option<Daemon>,
    /// A pid file that a dead daemon left behind.
    pub(crate) pid_file: Option<&'static str>,
    /// The pid files left behind whose numbers other processes have now.
    pub(crate) reused_pid_files: Vec<&'static str>,
    pub(crate) lacks_net_admin: bool,
    pub(crate) absent_processes: Vec<AbsentProcess>,
}

/// A `vrrp_track_process` whose program runs fewer times than its quorum.
#[derive(Debug)]
pub(crate) struct AbsentProcess {
    pub(crate) tracker: String,
    pub(crate) program: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum VrrpProcess {
    Running,
    /// Stopped by a signal or a debugger.
    Frozen {
        pid: u32,
    },
    /// The command line has `--check` and not `--vrrp`.
    Disabled,
    Absent,
}

/// A change to the config after the daemon loaded it.
#[derive(Debug)]
pub(crate) struct Edit {
    pub(crate) file: PathBuf,
    pub(crate) time: SystemTime,
    /// Whether the daemon's own copy of the config, or its log, shows that no reload followed.
    pub(crate) is_certain: bool,
}

pub(super) fn observe(facts: &Facts) -> DaemonFacts {
    let installation = &facts.installation;
    if !facts.is_live() {
        return DaemonFacts::default();
    }
    let Some(daemon) = &installation.daemon else {
        let mut pid_files = PID_FILES.into_iter();
        let pid_file = pid_files.find(|file| facts.root.exists(Path::new(file)));
        let left = pid_file.into_iter().chain(CHILD_PID_FILES);
        return DaemonFacts {
            other: Daemon::all().into_iter().next(),
            pid_file,
            reused_pid_files: left
                .filter(|file| named_in(facts, file).is_some())
                .collect(),
            ..DaemonFacts::default()
        };
    };
    let mut found = DaemonFacts::default();
    let Some(config) = facts.config() else {
        return found;
    };
    if let Some(load) = daemon.last_load() {
        let loaded = load
            .text
            .and_then(|text| Config::parse(&text, &installation.dialect).ok());
        let run = facts.log.run();
        let reload = run
            .entries
            .iter()
            .rfind(|entry| entry.event == Event::Reloading);
        let loaded_at = match (&loaded, reload) {
            // The log has whole seconds, so an edit in the second of a reload counts as loaded.
            (None, Some(reload)) => UNIX_EPOCH + Duration::from_secs(reload.time + 1),
            _ => load.time,
        };
        found.loaded_at = Some(loaded_at);
        found.edit = edit(installation, config, loaded.as_ref(), loaded_at);
        if let Some(edit) = &mut found.edit {
            // `chmod` and `restorecon` leave the daemon with the config that it should have.
            edit.is_certain |=
                run.is_whole && mode_changed_at(facts, &edit.file, loaded_at).is_none();
        }
    }
    if !config.instances.is_empty() {
        found.vrrp = Some(vrrp_process(installation, daemon));
        // A process that has just ended has no ids either.
        found.lacks_net_admin = !daemon.can(CAP_NET_ADMIN) && !daemon.ids("Uid").is_empty();
    }
    found.absent_processes = absent_processes(config);
    found
}

/// The live process whose number is in a pid file.
fn named_in(facts: &Facts, file: &str) -> Option<Process> {
    let text = facts.root.read(Path::new(file), 64).ok()?;
    let process = Process::with_pid(str::from_utf8(&text).ok()?.trim().parse().ok()?)?;
    (process.state != 'Z').then_some(process)
}

fn absent_processes(config: &Config) -> Vec<AbsentProcess> {
    if config.processes.is_empty() {
        return Vec::new();
    }
    let running = Process::all();
    let absent = |tracker: &TrackedProcess| {
        let program = tracker.command.as_ref()?.value.first()?;
        let is_it = |process: &&Process| {
            let first_argument = || process.argv().ok()?.into_iter().next();
            process.name == *program
                || first_argument().is_some_and(|first| first == program.as_str())
        };
        (running.iter().filter(is_it).count() < tracker.quorum as usize).then(|| AbsentProcess {
            tracker: tracker.name.clone(),
            program: program.clone(),
        })
    };
    config.processes.iter().filter_map(absent).collect()
}

fn vrrp_process(installation: &Installation, daemon: &Daemon) -> VrrpProcess {
    if !installation.runs_vrrp() {
        return VrrpProcess::Disabled;
    }
    let mut children = daemon.children.clone();
    let started = Instant::now();
    while children.is_empty() && started.elapsed() < RESPAWN {
        thread::sleep(RESPAWN / 10);
        children = Process::all();
        children.retain(|child| child.parent == daemon.parent.pid);
    }
    match children.iter().find(|child| child.state == 'T') {
        Some(child) => VrrpProcess::Frozen { pid: child.pid },
        None if children.is_empty() => VrrpProcess::Absent,
        None => VrrpProcess::Running,
    }
}

fn edit(
    installation: &Installation,
    config: &Config,
    loaded: Option<&Config>,
    loaded_at: SystemTime,
) -> Option<Edit> {
    let mut paths: Vec<&Path> = config.files.iter().map(PathBuf::as_path).collect();
    let since = match loaded {
        Some(loaded) if loaded.digest == config.digest => return None,
        Some(_) => {
            // A file that is gone shows only in its directory's time.
            paths.extend(config.files.iter().filter_map(|file| file.parent()));
            loaded_at
        }
        None => loaded_at + START_ERROR,
    };
    paths.into_iter().find_map(|path| {
        let time = changed_at(&installation.root.metadata(path).ok()?)?;
        (time > since).then(|| Edit {
            file: path.to_owned(),
            time,
            is_certain: loaded.is_some(),
        })
    })
}

/// The inode's time, which `mv` and `cp -p` cannot set back.
fn changed_at(file: &Metadata) -> Option<SystemTime> {
    let since = Duration::new(file.ctime().try_into().ok()?, file.ctime_nsec() as u32);
    UNIX_EPOCH.checked_add(since)
}

/// When a file's inode changed, if that was after `since` and its content is older.
pub(crate) fn mode_changed_at(facts: &Facts, file: &Path, since: SystemTime) -> Option<SystemTime> {
    let metadata = facts.installation.root.metadata(file).ok()?;
    let changed = changed_at(&metadata)?;
    let is_replaced = metadata.created().is_ok_and(|created| created > since);
    (changed > since && metadata.modified().ok()? <= since && !is_replaced).then_some(changed)
}
