//! What the report says of keepalived itself, its config and its log.

use serde_json::{Value, json};

use super::checklist::{Checklist, Mark};
use crate::explain::facts::Facts;
use crate::explain::findings::Subject;
use crate::explain::model::Scope;
use crate::explain::timeline;
use crate::format::time::timestamp;
use crate::keepalived::installation::VersionSource;
use crate::keepalived::log::{Move, ScriptResult};

const MOVES_IN_TEXT: usize = 6;
const MOVES_IN_JSON: usize = 200;

/// The last moves of each VIP to and from this node, the oldest first.
fn last_moves(facts: &Facts, count: usize) -> &[Move] {
    let moves = &facts.log.moves;
    &moves[moves.len().saturating_sub(count)..]
}

pub(super) fn opening(facts: &Facts) -> Vec<String> {
    if facts.scope() == Scope::Command {
        return Vec::new();
    }
    let line = |moved: &Move| {
        let time = timestamp(moved.time);
        format!("  {time} {}", timeline::describe(facts, moved))
    };
    last_moves(facts, MOVES_IN_TEXT).iter().map(line).collect()
}

pub(super) fn rows(facts: &Facts, checklist: &mut Checklist) {
    let seen = Mark::sound_if(facts.installation.daemon.is_some());
    checklist.summary(&Subject::Daemon, seen, "keepalived", process(facts));
    if let Some(detail) = log(facts) {
        checklist.add(Mark::Neutral, "log", detail);
    }
    if let Some([main, included @ ..]) = facts.examined_config().map(|config| &config.files[..]) {
        let detail = match included.len() {
            0 => main.display().to_string(),
            count => format!("{} and {count} included", main.display()),
        };
        checklist.summary(&Subject::Config, Mark::Sound, "config", detail);
    }
}

fn process(facts: &Facts) -> String {
    let installation = &facts.installation;
    let mut detail = installation.version().to_string();
    detail += match installation.version_source {
        VersionSource::Given => " (given)",
        VersionSource::Assumed => " (assumed)",
        VersionSource::Running | VersionSource::Installed => "",
    };
    if let Some(daemon) = &installation.daemon {
        detail += &format!(", running as pid {}", daemon.parent.pid);
        if !installation.root.is_host() {
            detail += " with its own file system";
        }
    } else if facts.is_live() {
        detail += ", not running";
        if facts.settings.keepalived.config.is_some() {
            detail += " with this config";
        }
        detail += "; systemd's environment is assumed";
    }
    detail
}

/// Where the log is, and the daemon's own last verdict on each script that it did not pass.
fn log(facts: &Facts) -> Option<String> {
    let Some(log) = facts.log.whole() else {
        let words = "none was found, so the VIP's past moves are not known";
        return (facts.scope() == Scope::Node).then(|| words.to_owned());
    };
    let mut detail = format!("{}, from {}", log.source, timestamp(log.start()));
    for script in &facts.config()?.scripts {
        if let Some((result, entry)) = facts.log.run().verdict(script)
            && result != ScriptResult::Passed
        {
            let result = timeline::script_result(facts, &script.name, result);
            detail += &format!("\n{} {result} at {}", script.name, timestamp(entry.time));
        }
    }
    Some(detail)
}

pub(super) fn keepalived_json(facts: &Facts) -> Value {
    let installation = &facts.installation;
    json!({
        "version": installation.version().to_string(),
        "version_source": match installation.version_source {
            VersionSource::Given => "given",
            VersionSource::Running => "running",
            VersionSource::Installed => "installed",
            VersionSource::Assumed => "assumed",
        },
        "config": installation.config_path.to_string_lossy(),
        "pid": installation.daemon.as_ref().map(|daemon| daemon.parent.pid),
        "log": facts.log.whole().map(|log| log.source.to_string()),
    })
}

pub(super) fn timeline_json(facts: &Facts) -> Value {
    let entry = |moved: &Move| {
        json!({
            "time": timestamp(moved.time),
            "instance": moved.instance,
            "held": moved.is_gain,
            "cause": timeline::cause(facts, moved),
        })
    };
    last_moves(facts, MOVES_IN_JSON).iter().map(entry).collect()
}
