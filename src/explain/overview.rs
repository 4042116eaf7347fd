//! The checklist lines and JSON members that describe keepalived, its scripts and its VIPs.

use std::path::Path;
use std::time::Duration;

use serde_json::Value;

use super::check::Check;
use super::finding::{Finding, FindingId, Severity};
use super::report::{Mark, Report};
use crate::format::json::object;
use crate::format::time::{millis, span};
use crate::keepalived::command::Command;
use crate::keepalived::config::{Config, Script};
use crate::keepalived::failover::{Obstacle, Prediction};
use crate::keepalived::identity::Identity;
use crate::keepalived::installation::RunContext;
use crate::keepalived::vet::{Outcome, Vetted};

/// Describes the configuration. Its findings must be in the report already.
pub fn config(report: &mut Report, config: &Config) {
    use FindingId::{ConfigSyntax, InstanceUnguarded, ReloadNeeded};
    let is_about = |it: &Finding| matches!(it.id, ConfigSyntax | InstanceUnguarded | ReloadNeeded);
    let mut detail = config
        .files
        .first()
        .map_or(String::new(), |it| it.display().to_string());
    if config.files.len() > 1 {
        detail += &format!(" and {} included", config.files.len() - 1);
    }
    report.row(report.mark(&is_about), "config", detail);
}

/// Describes a configured script, and returns its JSON.
pub fn script(report: &mut Report, vetted: &Vetted, inherited: &RunContext) -> Value {
    let script = &vetted.script;
    let (every, limit) = (millis(script.period()), millis(script.time_limit()));
    let user = vetted
        .identity
        .as_ref()
        .map_or("an unknown user", |it| &it.user);
    let outcome = match vetted.outcome {
        Outcome::Runs => format!("runs as {user} every {every}, for at most {limit}"),
        Outcome::Unknown => format!("is set to run as {user} every {every}, for at most {limit}"),
        Outcome::Untracked => "never runs".to_owned(),
        Outcome::Dropped => "is dropped when keepalived loads the config".to_owned(),
        Outcome::ExecFails => "cannot be started".to_owned(),
    };
    let is_about = |it: &Finding| {
        let file = it.place.as_ref().map(|place| &place.file);
        is_in(script, it) || file.is_some() && file == vetted.file.as_ref()
    };
    let mark = match (report.mark(&is_about), vetted.outcome) {
        (Mark::Sound, Outcome::Dropped | Outcome::ExecFails) => Mark::Found(Severity::Error),
        (Mark::Sound, Outcome::Unknown | Outcome::Untracked) => Mark::Neutral,
        (mark, _) => mark,
    };
    report.row(mark, "script", format!("{} {outcome}", script.name));
    let (command, identity) = (vetted.command.as_ref(), vetted.identity.as_ref());
    let mut description = describe(command, identity, script.time_limit(), inherited);
    description["name"] = script.name.as_str().into();
    description["fate"] = vetted.outcome.id().into();
    description["interval_ms"] = milliseconds(script.period());
    description
}

/// Describes the command after `--`, and returns its JSON.
pub fn command(report: &mut Report, check: &Check, inherited: &RunContext) -> Value {
    let (identity, limit) = (&check.identity, millis(check.limit));
    let (user, chosen) = (&identity.user, &identity.chosen);
    let detail = format!("runs for at most {limit} as {user}, because {chosen}");
    report.row(Mark::Neutral, "command", detail);
    describe(Some(&check.command), Some(identity), check.limit, inherited)
}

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

/// Shows the arithmetic of each failover.
pub fn failover(report: &mut Report, predictions: &[Prediction]) {
    let stuck = report.mark(&|finding| finding.id == FindingId::NoFailover);
    let mut described = Vec::new();
    for it in predictions {
        let mark = match (it.moves, stuck) {
            (true, _) => Mark::Sound,
            (false, Mark::Sound) => Mark::Neutral,
            (false, stuck) => stuck,
        };
        report.row(mark, "failover", arithmetic(it));
        described.push(object(vec![
            ("instance", it.instance.name.as_str().into()),
            ("script", it.script.as_str().into()),
            ("healthy_priority", it.healthy_priority.into()),
            ("failing_priority", it.failing_priority.into()),
            ("moves", it.moves.into()),
            ("to", it.to.as_deref().map_or(Value::Null, path)),
            ("after_ms", it.after.map_or(Value::Null, milliseconds)),
            ("held_when_all_fail", it.held_when_all_fail.into()),
            ("assumed_peer_priority", it.assumed_peer_priority.into()),
        ]));
    }
    report.detail("failover", described.into());
}

fn arithmetic(it: &Prediction) -> String {
    let (script, name, healthy) = (&it.script, &it.instance.name, it.healthy_priority);
    let mut text = match (it.obstacle, it.failing_priority) {
        (Some(Obstacle::NeverFails), _) => {
            return format!("{script} never counts as failed, so it never moves the VIP of {name}");
        }
        (_, None) => format!("if {script} fails, {name} enters FAULT"),
        (_, Some(failing)) => {
            format!("if {script} fails, {name} goes from priority {healthy} to {failing}")
        }
    };
    if let Some(rival) = it.rival.as_ref().filter(|_| it.failing_priority.is_some()) {
        let whose = if rival.file.is_some() {
            "a peer's"
        } else {
            "an assumed"
        };
        text += &format!(", against {whose} {}", rival.priority);
    }
    text += match it.obstacle {
        None => "\nthe VIP moves",
        Some(Obstacle::NoPreempt) => "\nthe VIP stays, because of nopreempt",
        Some(Obstacle::NoPeer) => "\nthe VIP stays, since no peer has this instance",
        Some(_) => "\nthe VIP stays",
    };
    if let Some(peer) = &it.to {
        text += &format!(" to {}", peer.display());
    }
    if let Some(after) = it.after {
        text += &format!(" within {}", span(after.as_millis().div_ceil(1000) as u64));
    }
    let holder = if it.held_when_all_fail {
        "one still"
    } else {
        "none"
    };
    text + &format!("; if every node fails, {holder} holds it")
}

fn describe(
    command: Option<&Command>,
    identity: Option<&Identity>,
    limit: Duration,
    inherited: &RunContext,
) -> Value {
    let argv = command.map(Command::argv);
    let argv = argv.map(|argv| argv.iter().map(|word| path(Path::new(word))).collect());
    let groups = identity.map(|it| it.groups.iter().map(|gid| Value::from(*gid)).collect());
    let words = inherited
        .environment
        .iter()
        .map(|word| word.to_string_lossy());
    let names = words.map(|word| Value::from(word.split('=').next().unwrap_or_default()));
    object(vec![
        ("name", Value::Null),
        (
            "program",
            command.map_or(Value::Null, |it| path(it.program())),
        ),
        ("argv", argv.unwrap_or_default()),
        ("user", identity.map(|it| it.user.as_str()).into()),
        ("uid", identity.map(|it| it.uid).into()),
        ("gid", identity.map(|it| it.gid).into()),
        ("groups", groups.unwrap_or_default()),
        ("cwd", path(&inherited.cwd)),
        ("umask", format!("{:04o}", inherited.umask).into()),
        ("variables", names.collect()),
        ("timeout_ms", milliseconds(limit)),
        ("replay", Value::Null),
        ("state", Value::Null),
    ])
}

fn path(path: &Path) -> Value {
    (*path.to_string_lossy()).into()
}

/// A duration as JSON.
pub fn milliseconds(duration: Duration) -> Value {
    (duration.as_millis() as u64).into()
}
