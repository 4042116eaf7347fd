//! The checklist lines and JSON members that describe keepalived, its scripts and its VIPs.

use std::time::Duration;

use serde_json::Value;

use super::finding::Finding;
use crate::keepalived::config::Script;

/// Whether a finding points at one of the lines that say how a script runs.
pub fn is_in(script: &Script, finding: &Finding) -> bool {
    let lines = [
        Some(&script.line),
        script.command.as_ref().map(|it| &it.line),
        script.user.as_ref().map(|it| &it.line),
        script.interval.as_ref().map(|it| &it.line),
        script.timeout.as_ref().map(|it| &it.line),
    ];
    finding.place.as_ref().is_some_and(|place| {
        let mut lines = lines.iter().flatten();
        lines.any(|line| *line.file == place.file && Some(line.number) == place.line)
    })
}

/// A duration as JSON.
pub fn milliseconds(duration: Duration) -> Value {
    (duration.as_millis() as u64).into()
}
