//! What the balancer, etcd and the apiserver have complained of since they last started.

use std::path::Path;

use super::balancer::BalancerFacts;
use super::control_plane::ask::side_by_side;
use super::control_plane::{ControlPlane, Seen};
use crate::format::time::seconds;
use crate::node::component::Starter;
use crate::node::journal;
use crate::node::process::Process;
use crate::node::repeats::{self, Repeated};
use crate::node::role::Role;
use crate::node::root::Root;

/// How the formats of these programs mark a warning or worse. Kubernetes' own is told by its shape.
const LEVELS: [&str; 15] = [
    "\"level\":\"warn\"",
    "\"level\":\"error\"",
    "\"level\":\"fatal\"",
    " W | ",
    " E | ",
    " C | ",
    "[WARNING]",
    "[ALERT]",
    " is DOWN",
    "has no server available",
    "[warn]",
    "[error]",
    "[crit]",
    "[alert]",
    "[emerg]",
];
/// What they also write when all is well.
const CHATTER: [&str; 14] = [
    "Skipping API",
    "has no resources",
    "deprecated",
    "operation was canceled",
    "context canceled",
    "Resetting endpoints",
    "TLS handshake error",
    "is UP",
    "Reloading",
    "xiting",
    "stopped (cumulated",
    "simple token is not cryptographically signed",
    "single port",
    "recommended permission",
];
/// Where the packages of the balancers keep their logs, apart from the journal.
const BALANCER_LOGS: [&str; 2] = ["/var/log/haproxy.log", "/var/log/nginx/error.log"];

/// Lines that differ only in their numbers, the latest last.
pub(crate) type Complaints = Vec<Repeated<String>>;

#[derive(Debug, Default)]
pub(crate) struct ServiceComplaints {
    pub(crate) balancer: Complaints,
    /// By the component's place in the inventory.
    pub(crate) components: Vec<(usize, Complaints)>,
}

/// The components' logs can be long, so they are read only if `something_fails`.
pub(crate) fn read(
    root: &Root,
    plane: &ControlPlane,
    balancer: Option<&BalancerFacts>,
    something_fails: bool,
) -> ServiceComplaints {
    let is_wanted = |seen: &Seen| {
        something_fails && matches!(seen.component.role, Role::Etcd | Role::ApiServer)
    };
    let wanted: Vec<Seen> = plane.needed().filter(is_wanted).collect();
    ServiceComplaints {
        balancer: balancer
            .map(|balancer| of_balancer(root, balancer))
            .unwrap_or_default(),
        components: side_by_side(&wanted, |seen| (seen.index, of_component(root, *seen))),
    }
}

fn of_component(root: &Root, seen: Seen) -> Complaints {
    let (component, name) = (seen.component, seen.component.role.name());
    let process = component.process.as_ref();
    among(&match &component.starter {
        Starter::Manifest { pod, container, .. } => of_pod(root, pod, container),
        Starter::Unit { name: unit, .. } => in_journal(unit, name, process),
        Starter::Unknown => in_journal(&format!("{name}.service"), name, process),
    })
}

fn of_balancer(root: &Root, balancer: &BalancerFacts) -> Complaints {
    let (name, running) = (balancer.service.name, balancer.running.as_ref());
    let mut log = match balancer.service.manifest {
        Some(_) => of_pod(root, name, name),
        None => in_journal(
            &format!("{name}.service"),
            name,
            running.map(|running| &running.oldest),
        ),
    };
    let pids = running.iter().flat_map(|running| &running.pids);
    let marks: Vec<String> = pids
        .flat_map(|pid| [format!("[{pid}]: "), format!(" {pid}#")])
        .collect();
    for file in BALANCER_LOGS {
        let text = tail(root, Path::new(file));
        log.extend(
            text.split_inclusive('\n')
                .filter(|line| marks.iter().any(|mark| line.contains(mark))),
        );
    }
    among(&log)
}

/// The kubelet opens a new file for each start.
fn of_pod(root: &Root, pod: &str, container: &str) -> String {
    journal::pod_log(root, pod, container)
        .map(|file| tail(root, &file))
        .unwrap_or_default()
}

fn tail(root: &Root, file: &Path) -> String {
    let bytes = root
        .open(file)
        .ok()
        .and_then(journal::tail)
        .unwrap_or_default();
    String::from_utf8_lossy(&bytes).into_owned()
}

fn in_journal(unit: &str, program: &str, process: Option<&Process>) -> String {
    if let Some(started) = process.and_then(Process::started) {
        let since = format!("--since=@{}", seconds(started));
        return journal::of_unit(unit, program, &["--lines=500", &since]);
    }
    // The last run is that of the last process which wrote.
    let log = journal::of_unit(unit, program, &["--lines=500", "--boot"]);
    let writer = |line| {
        str::split(line, ' ')
            .nth(2)
            .filter(|tag| !tag.starts_with("systemd["))
    };
    let last = log.lines().rev().find_map(writer);
    log.split_inclusive('\n')
        .filter(|line| last.is_some() && writer(line) == last)
        .collect()
}

pub(crate) fn among(log: &str) -> Complaints {
    let is_klog = |word: &str| {
        word.len() == 5
            && word
                .strip_prefix(['W', 'E', 'F'])
                .is_some_and(|day| day.parse::<u16>().is_ok())
    };
    let lines = log.lines().filter(|line| {
        let is_complaint =
            line.split(' ').take(5).any(is_klog) || LEVELS.iter().any(|level| line.contains(level));
        is_complaint && !CHATTER.iter().any(|words| line.contains(words))
    });
    repeats::fold(lines.map(str::to_owned), |line| line)
}
