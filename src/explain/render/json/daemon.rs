//! The members `keepalived` and `timeline`.

use serde_json::Value;

use super::path;
use crate::explain::facts::Facts;
use crate::explain::timeline;
use crate::format::json::object;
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
    object(vec![
        ("version", installation.version().to_string().into()),
        ("version_source", source.into()),
        ("config", path(&installation.config_path)),
        ("pid", pid.into()),
        (
            "log",
            facts.log.whole().map(|log| log.source.to_string()).into(),
        ),
    ])
}

/// The last moves of each VIP to and from this node, the oldest first.
pub(super) fn timeline(facts: &Facts) -> Value {
    let moves = &facts.log.moves;
    let recent = moves[moves.len().saturating_sub(MAX_MOVES)..].iter();
    let describe = |moved: &Move| {
        object(vec![
            ("time", timestamp(moved.time).into()),
            ("instance", moved.instance.as_str().into()),
            ("held", moved.is_gain.into()),
            ("cause", timeline::cause(facts, moved).into()),
        ])
    };
    recent.map(describe).collect()
}
