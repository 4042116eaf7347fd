//! What the report says of each script, or of the command after `--`: its history and its replay.

use serde_json::{Value, json};

use super::checklist::{Checklist, Mark};
use super::json::milliseconds;
use crate::explain::facts::Facts;
use crate::explain::findings::{Severity, Subject};
use crate::explain::scripts::observe::checks::CheckFacts;
use crate::explain::scripts::observe::reading::ScriptFacts;
use crate::explain::scripts::observe::replay::{Conclusion, Replay};
use crate::explain::scripts::observe::selinux::type_of;
use crate::explain::scripts::rules::replayed::{self, ending, recorded_verdict};
use crate::format::text::clip;
use crate::format::time::{millis, span, timestamp};
use crate::keepalived::config::Script;
use crate::keepalived::identity::ScriptIdentity;
use crate::keepalived::vet::Vetting;
use crate::probe::Phase;
use crate::reason::Reason;
use crate::report::json::{Certificate, CheckJson, TargetJson};
use crate::sys::spawn::End;

/// How many transitions of a state file open the report.
const TRANSITIONS: usize = 4;
/// The most characters of a list on one line.
const LIST_WIDTH: usize = 160;
/// The most failing checks of one reply that get a line each.
const MAX_FAILING: usize = 8;

/// The recent transitions in each state file, the latest first.
pub(super) fn opening(facts: &Facts) -> Vec<String> {
    let mut lines = Vec::new();
    for examined in facts.scripts.checks.iter() {
        let Some(file) = &examined.state_file else {
            continue;
        };
        let Ok(state) = &file.state else { continue };
        let mut until = None;
        for transition in state.transitions.iter().rev().take(TRANSITIONS) {
            let (verdict, since) = (recorded_verdict(transition), timestamp(transition.time));
            lines.push(match until.replace(transition.time) {
                None => {
                    let name = examined.check.name();
                    let last = replayed::last_run(state, facts.is_live().then_some(file.read_at));
                    format!("{name}: {verdict} since {since}\n{last}")
                }
                Some(end) => {
                    let length = span(end.saturating_sub(transition.time));
                    format!("  before: {verdict} for {length} from {since}")
                }
            });
        }
    }
    lines
}

pub(super) fn rows(facts: &Facts, checklist: &mut Checklist) {
    for script in facts.scripts.configured.iter() {
        if let Some(block) = script.block() {
            script_row(script, block, checklist);
        } else if let Some(ScriptIdentity { user, chosen, .. }) = &script.vetted.identity {
            let limit = millis(script.limit);
            let detail = format!("runs for at most {limit} as user `{user}`, because {chosen}");
            checklist.add(Mark::Neutral, "command", detail);
        }
        if let Some(examined) = facts.scripts.checks.named(script.name())
            && let Ok(replay) = &examined.replay
        {
            replay_rows(replay, &script.subject(), checklist);
        }
    }
    hooks_row(facts, checklist);
}

fn script_row(script: &ScriptFacts, block: &Script, checklist: &mut Checklist) {
    let identity = script.vetted.identity.as_ref();
    let user = identity.map_or("an unknown user", |identity| &identity.user);
    let (period, limit) = (millis(block.period()), millis(script.limit));
    let how = format!("as `{user}` every {period}, for at most {limit}");
    let error = Mark::Found(Severity::Error);
    let (seen, outcome): (_, &str) = match script.vetted.outcome {
        Vetting::Runs => (Mark::Sound, &format!("runs {how}")),
        Vetting::Unknown => (Mark::Neutral, &format!("is set to run {how}")),
        Vetting::Untracked => (Mark::Neutral, "never runs"),
        Vetting::Dropped => (error, "is dropped when keepalived loads the config"),
        Vetting::ExecFails => (error, "cannot be started"),
    };
    let detail = format!("`{}` {outcome}", block.name);
    checklist.summary(&script.subject(), seen, "script", detail);
}

/// One row for all notify scripts, which are read and never run.
fn hooks_row(facts: &Facts, checklist: &mut Checklist) {
    let hooks = &facts.scripts.configured.hooks;
    let scripts = hooks.iter().filter_map(|hook| hook.vetted.script.as_ref());
    let worst = scripts.filter_map(|script| checklist.worst(&Subject::Script(script.name.clone())));
    let outcomes = hooks.iter().map(|hook| &hook.vetted.outcome);
    let runnable = outcomes.filter(|each| **each == Vetting::Runs).count();
    let all = hooks.len();
    if all > 0 {
        let seen = Mark::sound_if(runnable == all);
        let detail = format!("{runnable} of {all} scripts are known to start; none was run");
        checklist.add(worst.min().map_or(seen, Mark::Found), "notify", detail);
    }
}

fn replay_rows(replay: &Replay, subject: &Subject, checklist: &mut Checklist) {
    let worst = checklist.worst(subject).unwrap_or(Severity::Error);
    let seen = match replay.conclusion {
        Conclusion::Passes => Mark::Sound,
        _ => Mark::Found(worst.min(Severity::Warning)),
    };
    let (first, manner) = (&replay.first, replayed::manner(replay));
    let detail = match &replay.trace {
        _ if !first.passed() => format!("fails {manner}: {}", ending(first)),
        // A pass has no finding, so its output is shown here.
        None => replayed::transcript(&format!("passes {manner}"), first),
        Some(trace) if trace.reason != Reason::Ok => {
            format!("passes {manner}, tolerating {}", replayed::said(trace))
        }
        Some(_) => format!("passes {manner}: {}", ending(first)),
    };
    checklist.stage(subject, seen, "replay", detail);
    if let Some(trace) = &replay.trace {
        let severity = Severity::error_if(trace.exit != 0);
        for target in &trace.targets {
            stages(target, severity, subject, checklist);
        }
    }
}

fn stages(target: &TargetJson, severity: Severity, subject: &Subject, checklist: &mut Checklist) {
    for (index, stage) in target.stages.iter().enumerate() {
        let (label, mut seen) = match stage.phase {
            Phase::Dns => ("  dns", target.url.clone()),
            Phase::Connect => ("  connect", target.url.clone()),
            Phase::Tls => ("  tls", chain(&target.chain)),
            Phase::Response => ("  response", checks(&target.checks)),
            _ => continue,
        };
        let has_failed = target.reason != Reason::Ok && index + 1 == target.stages.len();
        let (mark, reason) = if has_failed {
            (Mark::Found(severity), target.reason.id())
        } else {
            (Mark::Sound, Reason::Ok.id())
        };
        if seen.is_empty() {
            seen = reason.to_owned();
        } else if has_failed && stage.phase != Phase::Response {
            seen = format!("{reason}: {seen}");
        }
        let time = match stage.micros.div_ceil(100) {
            tenths @ ..100 => format!("{}.{}ms", tenths / 10, tenths % 10),
            tenths => format!("{}ms", tenths / 10),
        };
        checklist.stage(subject, mark, label, format!("{time}, {seen}"));
    }
}

fn chain(certificates: &[Certificate]) -> String {
    let mut lines = Vec::new();
    for certificate in certificates {
        let (subject, issuer) = (&certificate.subject, &certificate.issuer);
        let [from, to] = [certificate.not_before, certificate.not_after].map(timestamp);
        // The first ten characters of a timestamp are its date.
        lines.push(format!(
            "{subject}, issued by {issuer}, {from:.10} to {to:.10}"
        ));
        let mut names = certificate.names.clone();
        // Every apiserver has these, and no check outside the cluster can use them.
        names.retain(|name| !name.starts_with("kubernetes.default"));
        if lines.len() == 1 && !names.is_empty() {
            lines.push(clip(&format!("for {}", names.join(" ")), LIST_WIDTH));
        }
    }
    lines.join("\n")
}

/// A line for each failing check, and the names of the others.
fn checks(checks: &[CheckJson]) -> String {
    let (mut failing, mut passing, mut hooks) = (Vec::new(), Vec::new(), 0);
    for check in checks {
        if !check.ok {
            failing.push(format!("{} {}", check.name, check.detail));
        } else if check.name.starts_with("poststarthook/") {
            hooks += 1;
        } else {
            passing.push(check.name.clone());
        }
    }
    if failing.len() > MAX_FAILING {
        let more = failing.split_off(MAX_FAILING).len();
        failing.push(format!("{more} more fail"));
    }
    if hooks > 0 {
        passing.push(format!("and {hooks} hooks"));
    }
    if !passing.is_empty() {
        failing.push(clip(&format!("ok: {}", passing.join(" ")), LIST_WIDTH));
    }
    failing.join("\n")
}

pub(super) fn scripts_json(facts: &Facts) -> Value {
    let inherited = facts.installation.context(facts.config());
    let mut variables = Vec::new();
    for word in &inherited.environment {
        variables.extend(word.to_string_lossy().split('=').next().map(str::to_owned));
    }
    let entry = |script: &ScriptFacts| {
        let command = script.vetted.command.as_ref();
        let identity = script.vetted.identity.as_ref();
        let examined = facts.scripts.checks.named(script.name());
        let mut entry = json!({
            "name": script.block().map(|block| &block.name),
            "program": command.map(|command| command.program().to_string_lossy()),
            "argv": command.map(|command| {
                command.argv().iter().map(|word| word.to_string_lossy()).collect::<Value>()
            }),
            "user": identity.map(|identity| &identity.user),
            "uid": identity.map(|identity| identity.uid),
            "gid": identity.map(|identity| identity.gid),
            "groups": identity.map(|identity| &identity.groups),
            "cwd": inherited.cwd.to_string_lossy(),
            "umask": format!("{:04o}", inherited.umask),
            "variables": variables,
            "timeout_ms": milliseconds(script.limit),
            "replay": examined.and_then(|examined| replay_json(facts, examined)),
            "state": examined.and_then(state_json),
        });
        if let Some(block) = script.block() {
            entry["fate"] = script.vetted.outcome.id().into();
            entry["interval_ms"] = milliseconds(block.period()).into();
        }
        entry
    };
    facts.scripts.configured.iter().map(entry).collect()
}

fn replay_json(facts: &Facts, examined: &CheckFacts) -> Option<Value> {
    let replay = examined.replay.as_ref().ok()?;
    let (first, sandbox) = (&replay.first, &replay.contexts.keepalived.sandbox);
    let through_vip = examined.through_vip.vips.iter().filter_map(|vip| {
        let endpoint = facts.service.endpoint.at_vip(*vip)?;
        let trace = &endpoint.answer.as_ref()?.trace;
        Some(json!({ "url": endpoint.dial.target.to_string(), "trace": trace }))
    });
    Some(json!({
        "passed": first.passed(),
        "faithful": replay.contexts.is_faithful(),
        "exit": match first.run.end {
            End::Exit(code) => Some(code),
            End::Signal(_) | End::NotStarted(_) => None,
        },
        "timed_out": first.run.timed_out,
        "elapsed_ms": milliseconds(first.run.elapsed),
        "output": replay.trace.is_none().then(|| replayed::output(first)),
        "runs": replay.runs,
        "trace": replay.trace,
        "through_vip": through_vip.collect::<Value>(),
        "selinux_domain": sandbox.selinux.as_ref().and_then(|domain| type_of(&domain.context)),
        "apparmor_profile": sandbox.apparmor,
    }))
}

fn state_json(examined: &CheckFacts) -> Option<Value> {
    let state = examined.state_file.as_ref()?.state.as_ref().ok()?;
    Some(json!({
        "last_run": state.last_run,
        "transitions": state.transitions,
        "context": state.context,
    }))
}
