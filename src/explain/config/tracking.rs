//! `script-not-tracked` and `instance-unguarded`: scripts and instances that do not meet.

use super::{Subject, error_if, marked};
use crate::explain::finding::{Finding, FindingId, Findings, Place, Severity};
use crate::format::suggest::nearest;
use crate::keepalived::config::{Config, Ignored, Instance, Problem, ProblemKind, Script, Track};

/// Beyond this many discarded entries, the rest would only repeat them.
const MAX_ENTRIES: usize = 50;

pub fn examine(subject: &Subject, findings: &mut Findings) {
    let config = subject.config;
    let tracks = || config.instances.iter().flat_map(Instance::script_tracks);
    let is_named = |script: &&Script| tracks().any(|track| *track.name == script.name);
    let mut unnamed: Vec<&Script> = config.scripts.iter().filter(|it| !is_named(it)).collect();
    let mut reported: Vec<&Track> = Vec::new();
    for instance in &config.instances {
        for track in instance.script_tracks().filter(|it| it.ignored.is_some()) {
            let is_repeat = |it: &&Track| it.line == track.line && it.name == track.name;
            if reported.len() >= MAX_ENTRIES || reported.iter().any(is_repeat) {
                continue;
            }
            reported.push(track);
            let meant = meant(config, track, &unnamed);
            unnamed.retain(|script| Some(script.name.as_str()) != meant);
            if subject.covers(meant.unwrap_or(&track.name)) {
                let finding = discarded(config, instance, track, meant);
                let is_defined = config.scripts.iter().any(|it| it.name == *track.name);
                match is_defined {
                    true => findings.add(finding),
                    false => add_for_want_of("vrrp_script", finding, config, findings),
                }
            }
        }
    }
    let bare = config
        .instances
        .iter()
        .filter(|it| it.script_tracks().next().is_none() && !it.has_other_checks());
    let mut bare: Vec<Finding> = bare.map(unguarded).collect();
    // With no instance guarded, an idle script is surely the guard that was meant.
    let is_needed = !bare.is_empty()
        && config
            .instances
            .iter()
            .all(|it| it.active_scripts().count() == 0);
    for script in unnamed.iter().filter(|it| subject.covers(&it.name)) {
        let name = &script.name;
        let message = format!("{name} never runs: no instance tracks it");
        let mut finding = Finding::new(FindingId::ScriptNotTracked, error_if(is_needed), message);
        finding.effects.append(&mut bare);
        let fix = format!("# inside the vrrp_instance block\ntrack_script {{\n    {name}\n}}");
        let finding = finding.at(marked(&script.line, name)).fix(fix);
        add_for_want_of("track_script", finding, config, findings);
    }
    // A virtual server's own checks route round a dead apiserver.
    if subject.only.is_none() && config.virtual_servers.is_empty() {
        findings.found.append(&mut bare);
    }
    if config.instances.is_empty() {
        findings.skip(
            "failover",
            "keepalived finds no vrrp_instance in the config",
        );
    }
}

/// Adds a finding, under the misread line that lost this keyword if there is one.
fn add_for_want_of(keyword: &str, mut finding: Finding, config: &Config, findings: &mut Findings) {
    let has_lost = |problem: &&Problem| match problem.kind {
        ProblemKind::MissingInclude(_) | ProblemKind::SkippedFile(_) => true,
        ProblemKind::MissingBrace => problem.line.text.trim_start().starts_with(keyword),
        _ => problem.lost.contains(&keyword),
    };
    let cause = config.problems.iter().find(has_lost).and_then(|problem| {
        let is_there =
            |at: &Place| *problem.line.file == at.file && at.line == Some(problem.line.number);
        let mut found = findings.found.iter_mut();
        found.find(|it| it.place.as_ref().is_some_and(is_there))
    });
    let Some(cause) = cause else {
        return findings.add(finding);
    };
    // Their own fixes would write a second time what the config has already.
    finding.fix = None;
    finding.effects.iter_mut().for_each(|it| it.fix = None);
    cause.severity = cause.severity.min(finding.severity);
    cause.effects.push(finding);
}

/// The script that an entry with an unknown name was meant to track.
fn meant<'a>(config: &'a Config, track: &Track, unnamed: &[&'a Script]) -> Option<&'a str> {
    let mut names = config.scripts.iter().map(|script| script.name.as_str());
    if names.clone().any(|name| name == &*track.name) {
        return None;
    }
    nearest(&track.name, &mut names).or(match unnamed {
        [only] => Some(&only.name),
        _ => None,
    })
}

fn discarded(config: &Config, instance: &Instance, track: &Track, meant: Option<&str>) -> Finding {
    let (name, weight) = (&*track.name, track.weight.value.amount);
    let defined = config.scripts.iter().find(|script| script.name == name);
    let (why, fix) = match (track.ignored, defined, meant) {
        (Some(Ignored::Owner), ..) => (
            format!("it has weight {weight}, and weights do not apply at priority 255"),
            "priority 254".to_owned(),
        ),
        (Some(Ignored::SyncGroup), ..) => (
            format!("it has weight {weight}, and weights do not apply in a sync group"),
            format!("{name} weight 0"),
        ),
        (Some(Ignored::BadOption), ..) => (
            "only `weight N` may follow the name".to_owned(),
            "put each script on a line of its own".to_owned(),
        ),
        (_, Some(script), _) => (
            format!("it is defined only later, at {}", script.line),
            format!(
                "move the block `vrrp_script {name}` above {}",
                instance.line
            ),
        ),
        (_, _, Some(meant)) => (
            format!("no vrrp_script has that name; there is one named {meant}"),
            track.line.text.trim().replacen(name, meant, 1),
        ),
        _ => (
            "no vrrp_script has that name".to_owned(),
            format!("define `vrrp_script {name}` above {}", instance.line),
        ),
    };
    let message = format!("{} does not track {name}: {why}", instance.name);
    let finding = Finding::new(FindingId::ScriptNotTracked, Severity::Error, message);
    finding.at(marked(&track.line, name)).fix(fix)
}

fn unguarded(instance: &Instance) -> Finding {
    let name = &instance.name;
    let message = format!("{name} tracks no check, so its VIP stays on a node whose API is down");
    Finding::new(FindingId::InstanceUnguarded, Severity::Warning, message)
        .at((&instance.line).into())
        .fix("apicheck init    # prints a vrrp_script and the track_script lines")
}
