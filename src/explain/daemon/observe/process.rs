//! Looks at the keepalived processes.

use std::collections::BTreeSet;
use std::path::Path;
use std::thread;
use std::time::{Duration, Instant};

use crate::explain::model::Node;
use crate::keepalived::config::{Config, Instance, Tracker};
use crate::keepalived::daemon::{CAP_NET_ADMIN, Daemon};
use crate::keepalived::installation::Installation;
use crate::node::process::Process;

/// The time in which the parent replaces a child, or starts its first.
const RESPAWN: Duration = Duration::from_millis(1500);
const REOPENING: Duration = Duration::from_millis(300);
const PID_FILES: [&str; 3] = [
    "/run/keepalived.pid",
    "/run/keepalived/keepalived.pid",
    "/var/run/keepalived.pid",
];
const CHILD_PID_FILES: [&str; 2] = ["/run/vrrp.pid", "/run/checkers.pid"];

#[derive(Debug, Default)]
pub(crate) struct Processes {
    /// The process that speaks VRRP; `None` where the config needs none, or no daemon reads it.
    pub(crate) vrrp: Option<VrrpProcess>,
    /// A daemon that reads another file than the one given with `--config`.
    pub(crate) other: Option<Daemon>,
    /// A pid file that a dead daemon left behind.
    pub(crate) pid_file: Option<&'static str>,
    /// The pid files left behind whose numbers other processes have now.
    pub(crate) reused_pid_files: Vec<&'static str>,
    pub(crate) lacks_net_admin: bool,
    /// How many VRRP sockets it has, where that can be seen.
    pub(crate) sockets: Option<usize>,
    /// The name of each `vrrp_track_process` that has fewer processes than its quorum.
    pub(crate) below_quorum: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum VrrpProcess {
    Running,
    /// The process with this pid was stopped by a signal or a debugger.
    Frozen(u32),
    /// The command line has `--check` and not `--vrrp`.
    Disabled,
    Absent,
}

pub(crate) fn observe(node: &Node) -> Processes {
    let installation = &node.installation;
    if !node.is_live() {
        return Processes::default();
    }
    let Some(daemon) = &installation.daemon else {
        let mut pid_files = PID_FILES.into_iter();
        let pid_file = pid_files.find(|file| node.root.exists(Path::new(file)));
        let left = pid_file.into_iter().chain(CHILD_PID_FILES);
        return Processes {
            other: Daemon::all().into_iter().next(),
            pid_file,
            reused_pid_files: left.filter(|file| named_in(node, file).is_some()).collect(),
            ..Processes::default()
        };
    };
    let mut found = Processes::default();
    let Some(config) = node.config() else {
        return found;
    };
    if !config.instances.is_empty() {
        found.vrrp = Some(vrrp_process(installation, daemon));
        // A process that has just ended has no ids either.
        found.lacks_net_admin = !daemon.can(CAP_NET_ADMIN) && !daemon.ids("Uid").is_empty();
        found.sockets = sockets(daemon, config);
    }
    if !config.processes.is_empty() {
        let running = Process::all();
        for tracker in &config.processes {
            if is_below_quorum(tracker, &running) {
                found.below_quorum.push(tracker.name.clone());
            }
        }
    }
    found
}

fn is_below_quorum(tracker: &Tracker, running: &[Process]) -> bool {
    tracker.target.as_deref().is_some_and(|program| {
        let is_it = |process: &&Process| {
            let first_argument = || process.argv().ok()?.into_iter().next();
            process.name == program || first_argument().is_some_and(|first| first == program)
        };
        running.iter().filter(is_it).count() < tracker.quorum
    })
}

/// The live process whose number is in a pid file.
fn named_in(node: &Node, file: &str) -> Option<Process> {
    let text = node.root.read(Path::new(file), 64).ok()?;
    let process = Process::with_pid(str::from_utf8(&text).ok()?.trim().parse().ok()?)?;
    (process.state != 'Z').then_some(process)
}

/// A reload closes the sockets and opens them again, so one look is not enough.
fn sockets(daemon: &Daemon, config: &Config) -> Option<usize> {
    let first = daemon.vrrp_sockets()?;
    if first >= least_sockets(config.instances.iter()) {
        return Some(first);
    }
    thread::sleep(REOPENING);
    Some(first.max(daemon.vrrp_sockets()?))
}

/// keepalived has a socket to send and one to receive for each interface and address family.
pub(crate) fn least_sockets<'a>(instances: impl Iterator<Item = &'a Instance>) -> usize {
    let places = instances.map(|instance| (instance.interface_name(), instance.is_ipv6));
    2 * places.collect::<BTreeSet<_>>().len()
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
        Some(child) => VrrpProcess::Frozen(child.pid),
        None if children.is_empty() => VrrpProcess::Absent,
        None => VrrpProcess::Running,
    }
}
