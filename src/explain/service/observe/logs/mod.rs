//! What the log of a balancer or a component says of its latest run.

mod complaints;
mod ending;

use std::path::{Path, PathBuf};

pub(crate) use self::complaints::{Complaints, complaints};
use self::ending::ending;
pub(crate) use self::ending::{Ending, EndingKind};
use super::balancer::BalancerFacts;
use super::control_plane::{ControlPlane, Seen};
use super::request::side_by_side;
use crate::format::time::seconds;
use crate::node::component::{Component, Starter};
use crate::node::journal;
use crate::node::process::Process;
use crate::node::role::Role;
use crate::node::root::Root;

/// How many of the journal's last lines are searched. Old servers print 300 lines of usage.
const JOURNAL_LINES: &str = "--lines=500";
/// Where the packages of the balancers keep their logs, apart from the journal.
const BALANCER_LOGS: [&str; 2] = ["/var/log/haproxy.log", "/var/log/nginx/error.log"];
/// The components whose complaints can say why the API fails.
const QUOTED: [Role; 2] = [Role::Etcd, Role::ApiServer];

#[derive(Debug, Default)]
pub(crate) struct Log {
    pub(crate) complaints: Complaints,
    /// Why a stopped component ended, if its log can be read and says so.
    pub(crate) ending: Option<Ending>,
    /// The log of the component's pod, where there is one.
    pub(crate) file: Option<PathBuf>,
    /// Whether the journal has a line of its unit from this boot.
    pub(crate) ran_since_boot: bool,
}

pub(super) fn of_component(root: &Root, component: &Component) -> Log {
    let (name, mut log) = (component.role.name(), Log::default());
    let last_run = if let Starter::Manifest { pod, container, .. } = &component.starter {
        log.file = journal::pod_log(root, pod, container);
        let text = tail(root, log.file.as_deref());
        log.ending = ending(&text, "");
        text
    } else {
        let usual = format!("{name}.service");
        let unit = component.unit().map_or(&usual, |unit| &unit.name);
        let (text, last_run) = in_journal(unit, name, component.process.as_ref());
        if component.process.is_none() {
            // etcd 3.4 writes to the journal itself, where only the priority marks its fatal line.
            let critical = journal::of_unit(unit, name, &["--lines=1", "--priority=crit"]);
            log.ending = ending(&text, critical.lines().next().unwrap_or(""));
        }
        log.ran_since_boot = !text.trim().is_empty();
        last_run
    };
    if QUOTED.contains(&component.role) {
        log.complaints = complaints(&last_run);
    }
    log
}

/// By the place in the inventory. The log of a stopped component was read when that was seen.
pub(crate) fn of_running(root: &Root, plane: &ControlPlane) -> Vec<(usize, Log)> {
    let is_wanted = |seen: &Seen| !seen.state.is_stopped && QUOTED.contains(&seen.component.role);
    let wanted: Vec<Seen> = plane.needed().filter(is_wanted).collect();
    side_by_side(&wanted, |it| (it.index, of_component(root, it.component)))
}

pub(super) fn of_balancer(root: &Root, balancer: &BalancerFacts) -> Complaints {
    let (name, running) = (balancer.service.name, balancer.running.as_ref());
    let oldest = running.map(|running| &running.oldest);
    let mut log = match balancer.service.manifest {
        Some(_) => tail(root, journal::pod_log(root, name, name).as_deref()),
        None => in_journal(&format!("{name}.service"), name, oldest).1,
    };
    let pids = running.iter().flat_map(|running| &running.pids);
    let marks = pids.flat_map(|pid| [format!("[{pid}]: "), format!(" {pid}#")]);
    let marks: Vec<String> = marks.collect();
    let is_own = |line: &&str| marks.iter().any(|mark| line.contains(mark));
    for file in BALANCER_LOGS {
        let text = journal::tail(root, Path::new(file));
        log.extend(text.split_inclusive('\n').filter(is_own));
    }
    complaints(&log)
}

/// The kubelet opens a new file for each start, so a pod's log is of one run.
fn tail(root: &Root, pod_log: Option<&Path>) -> String {
    pod_log.map_or_else(String::new, |file| journal::tail(root, file))
}

/// The lines since the process started, or else since boot; and those of the latest run.
fn in_journal(unit: &str, program: &str, process: Option<&Process>) -> (String, String) {
    if let Some(started) = process.and_then(Process::started) {
        let since = format!("--since=@{}", seconds(started));
        let log = journal::of_unit(unit, program, &[JOURNAL_LINES, &since]);
        return (log.clone(), log);
    }
    // The last run is that of the last process which wrote.
    let log = journal::of_unit(unit, program, &[JOURNAL_LINES, "--boot"]);
    let is_program = |tag: &&str| !tag.starts_with("systemd[");
    let writer = |line| str::split(line, ' ').nth(2).filter(is_program);
    let last = log.lines().rev().find_map(writer);
    let is_last = |line: &_| last.is_some() && writer(*line) == last;
    let last_run = log.split_inclusive('\n').filter(is_last).collect();
    (log, last_run)
}

/// Whether a line of Kubernetes has one of these levels, as in `E0101`.
fn has_klog_level(line: &str, levels: &[char]) -> bool {
    let words = line.split(' ').take(5).filter(|word| word.len() == 5);
    let mut days = words.filter_map(|word| word.strip_prefix(levels));
    days.any(|day| day.parse::<u16>().is_ok())
}
