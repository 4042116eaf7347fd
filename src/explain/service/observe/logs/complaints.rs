//! The warnings and errors in the log of a balancer, of etcd or of the apiserver.

use super::has_klog_level;
use crate::node::repeats::{self, Repeated};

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

/// Lines that differ only in their numbers, the latest last.
pub(crate) type Complaints = Vec<Repeated<String>>;

pub(crate) fn complaints(log: &str) -> Complaints {
    let lines = log.lines().filter(|line| {
        let has_any = |texts: &[&str]| texts.iter().any(|text| line.contains(text));
        (has_klog_level(line, &['W', 'E', 'F']) || has_any(&LEVELS)) && !has_any(&CHATTER)
    });
    repeats::fold(lines.map(str::to_owned), |line| line)
}
