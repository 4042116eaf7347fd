//! The members `keepalived` and `timeline`.

use serde_json::{Value, json};

use super::path;
use crate::explain::facts::Facts;
use crate::explain::timeline;
use crate::format::time::timestamp;
use crate::keepalived::installation::VersionSource;
use crate::keepalived::log::Move;

const MAX_MOVES: usize = 200;

pub(super) fn keepalived(facts: &Facts) -> Value {
    let installation = &facts.installation;
    let source = match installation.version_source {
        VersionSource::Given => "given",
        VersionSource::Running => "running",
        VersionSource::Installed => "installed",
        VersionSource::Assumed => "assumed",
    };
    let pid = installation.daemon.as_ref().map(|daemon| daemon.parent.pid);
    json!({
        "version": installation.version().to_string(),
        "version_source": source,
        "config": path(&installation.config_path),
        "pid": pid,
        "log": facts.log.whole().map(|log| log.source.to_string()),
    })
}

/// The last moves of each VIP to and from this node, the oldest first.
pub(super) fn timeline(facts: &Facts) -> Value {
    let moves = &facts.log.moves;
    let recent = moves[moves.len().saturating_sub(MAX_MOVES)..].iter();
    let describe = |moved: &Move| {
        json!({
            "time": timestamp(moved.time),
            "instance": moved.instance,
            "held": moved.is_gain,
            "cause": timeline::cause(facts, moved),
        })
    };
    recent.map(describe).collect()
}
