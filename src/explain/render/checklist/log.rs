//! The recent moves of each VIP, and the row for keepalived's log.

use super::{Checklist, Mark};
use crate::explain::facts::Facts;
use crate::explain::findings::Subject;
use crate::explain::model::Scope;
use crate::explain::timeline;
use crate::format::time::timestamp;
use crate::keepalived::log::ScriptResult;

/// How many moves open the report. JSON has more.
const SHOWN: usize = 6;

pub(super) fn opening(facts: &Facts) -> Vec<String> {
    let moves = &facts.log.moves;
    if facts.scope() == Scope::Command {
        return Vec::new();
    }
    let recent = moves[moves.len().saturating_sub(SHOWN)..].iter();
    let lines = recent.map(|moved| {
        format!(
            "  {} {}",
            timestamp(moved.time),
            timeline::describe(facts, moved)
        )
    });
    lines.collect()
}

/// The daemon's own last verdict on each script that it did not pass.
pub(super) fn rows(facts: &Facts, checklist: &mut Checklist) {
    let (Some(log), Some(config)) = (facts.log.whole(), facts.config()) else {
        if facts.scope() == Scope::Node && facts.log.whole().is_none() {
            let detail = "none was found, so the VIP's past moves are not known".to_owned();
            checklist.stage(&Subject::Daemon, Mark::Neutral, "log", detail);
        }
        return;
    };
    let mut detail = format!("{}, from {}", log.source, timestamp(log.start()));
    for script in &config.scripts {
        if let Some((result, entry)) = facts.log.run().verdict(script)
            && result != ScriptResult::Passed
        {
            let result = timeline::script_result(facts, &script.name, result);
            detail += &format!("\n{} {result} at {}", script.name, timestamp(entry.time));
        }
    }
    checklist.stage(&Subject::Daemon, Mark::Neutral, "log", detail);
}
