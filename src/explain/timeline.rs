//! The moves of each VIP, and their causes in words.

use std::net::IpAddr;

use super::facts::Facts;
use crate::keepalived::command::{KernelCommand, is_apicheck};
use crate::keepalived::log::{Cause, Move, ScriptResult};
use crate::reason::Reason;

/// `api gave up the VIP: chk failed with etcd-unavailable (exit 44)`.
pub(crate) fn describe(facts: &Facts, moved: &Move) -> String {
    let verb = if moved.is_gain { "took" } else { "gave up" };
    format!("{} {verb} the VIP: {}", moved.instance, cause(facts, moved))
}

pub(crate) fn cause(facts: &Facts, moved: &Move) -> String {
    let peer = |address: &Option<IpAddr>| {
        address.map_or("a peer".to_owned(), |address| address.to_string())
    };
    match &moved.cause {
        Cause::Script { name, result } => format!("{name} {}", script_result(facts, name, *result)),
        Cause::Link { interface, is_up } if *is_up => format!("{interface} came up"),
        Cause::Link { interface, .. } => format!("{interface} went down"),
        Cause::Tracker { name, is_failing } if *is_failing => format!("the tracker {name} failed"),
        Cause::Tracker { name, .. } => format!("the tracker {name} recovered"),
        Cause::AddressRemoved => "something took an address off the interface".to_owned(),
        Cause::PriorityFell { to } => format!("a weight lowered its priority to {to}"),
        Cause::Started => "keepalived started".to_owned(),
        Cause::Reloaded => "keepalived was reloaded".to_owned(),
        Cause::Stopped => "keepalived was stopped".to_owned(),
        Cause::Crashed => "keepalived ended without being asked to".to_owned(),
        Cause::Outranked { by, priority } => format!("{} advertised priority {priority}", peer(by)),
        Cause::MasterWeakened { from, priority } => {
            let master = peer(from);
            format!("the master's priority was lower: {master} had only priority {priority}")
        }
        Cause::MasterResigned => "the master resigned".to_owned(),
        Cause::AdvertsRefused => "the master's adverts were discarded".to_owned(),
        Cause::Unlogged if moved.is_gain => {
            "the master stopped sending adverts, or its priority fell".to_owned()
        }
        Cause::Unlogged => "the log gives no reason".to_owned(),
    }
}

/// Words that follow the script's name. apicheck's exit code names its reason.
pub(crate) fn script_result(facts: &Facts, name: &str, result: ScriptResult) -> String {
    let code = match result {
        ScriptResult::Passed => return "passed".to_owned(),
        ScriptResult::TimedOut => return "timed out".to_owned(),
        ScriptResult::Failed(None) => return "failed".to_owned(),
        ScriptResult::Failed(Some(code)) => code,
    };
    let command = (facts.config()).and_then(|config| config.script(name)?.command.as_ref());
    let is_apicheck = command
        .is_some_and(|command| is_apicheck(&KernelCommand::Shell(command.value.clone()).file()));
    match Reason::find(&code.to_string()) {
        Some(reason) if is_apicheck => format!("failed with {} (exit {code})", reason.id()),
        _ => format!("failed (exit {code})"),
    }
}
