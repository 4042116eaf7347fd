//! `script-timeout`, where a check's text shows that it waits longer than keepalived does.

use super::reading::{Wait, WaitKind};
use super::{Examined, error_if};
use crate::explain::finding::{Finding, FindingId};
use crate::format::time::millis;

pub fn examine(examined: &Examined) -> Option<Finding> {
    let script = &examined.vetted.script;
    let wait = examined.reading.wait.as_ref();
    let Wait { time, kind, place } = wait.filter(|wait| wait.time >= script.time_limit())?;
    let (name, limit, long) = (&script.name, millis(script.time_limit()), millis(*time));
    let enough = time.as_secs() + 1;
    let interval = enough.max(script.period().as_secs());
    let raise = format!("# inside vrrp_script {name}\ninterval {interval}\ntimeout {enough}");
    let (what, fix) = match kind {
        WaitKind::Apicheck | WaitKind::Deadline => (format!("has a deadline of {long}"), raise),
        WaitKind::Sleep => (format!("sleeps for {long}"), raise),
        WaitKind::Retries(rounds) => (
            format!("tries {rounds} times, for {long} in all"),
            format!("remove the loop and its sleep, and leave retries to `fall` in {name}"),
        ),
    };
    let is_harmful = matches!(kind, WaitKind::Apicheck | WaitKind::Retries(_));
    let message = format!("{name} {what}, and keepalived kills it after {limit}");
    let source = match (&script.timeout, &script.interval) {
        (Some(timeout), _) => format!("that is `timeout` at {}", timeout.line),
        (None, Some(interval)) => {
            format!("with no `timeout`, that is `interval` at {}", interval.line)
        }
        (None, None) => "that is the default, with no `timeout` or `interval`".to_owned(),
    };
    let finding = Finding::new(FindingId::ScriptTimeout, error_if(is_harmful), message);
    let finding = finding.at(place.clone()).evidence(source).fix(fix);
    Some(match kind {
        WaitKind::Apicheck => {
            finding.evidence("a slow server is then logged as `killed`, with no cause")
        }
        WaitKind::Deadline => finding,
        _ => finding
            .evidence("a killed run counts as failed, and the rest of the script is not run")
            .inferred(),
    })
}
