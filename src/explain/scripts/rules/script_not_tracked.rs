//! Scripts that no instance runs.

use crate::explain::daemon::rules::tracking_fixes::{move_above, track_in};
use crate::explain::facts::Facts;
use crate::explain::findings::{
    Finding, FindingKind, Findings, Fix, Harm, Severity, Span, Subject, Thing,
};
use crate::explain::fixes;
use crate::explain::rule::Rule;
use crate::format::suggest::nearest;
use crate::keepalived::config::{
    Config, DEFAULT_PRIORITY, Ignored, Instance, OWNER_PRIORITY, Script, Track,
};

pub(crate) const SCRIPT_NOT_TRACKED: &FindingKind = &FindingKind {
    id: "script-not-tracked",
    harm: Harm::Later,
    meaning: "The script never runs. Nothing tracks it, it is defined below the instance that \
        tracks it, or it has a weight where weights are ignored: at priority 255 or in a \
        sync group.",
    advice: "Define the `vrrp_script` above the instance and list its exact name in \
        `track_script`. At priority 255 or in a sync group, use `weight 0`.",
};

pub(crate) const RULE: Rule = Rule {
    kinds: &[SCRIPT_NOT_TRACKED],
    judge,
};

/// Beyond this many discarded entries, the rest would only repeat them.
const MAX_ENTRIES: usize = 50;

fn judge(facts: &Facts, findings: &mut Findings) {
    let Some(config) = facts.loadable_config() else {
        return;
    };
    let tracks = config.instances.iter().flat_map(Instance::script_tracks);
    let is_idle = |script: &&Script| !tracks.clone().any(|track| *track.name == script.name);
    let mut idle: Vec<&Script> = config.scripts.iter().filter(is_idle).collect();
    let mut reported: Vec<&Track> = Vec::new();
    for instance in &config.instances {
        for track in (instance.script_tracks()).filter(|track| track.ignored.is_some()) {
            let is_repeat = |known: &&Track| known.line == track.line && known.name == track.name;
            if reported.len() >= MAX_ENTRIES || reported.iter().any(is_repeat) {
                continue;
            }
            reported.push(track);
            let meant = meant(config, track, &idle);
            idle.retain(|script| Some(script.name.as_str()) != meant);
            let may_be_elsewhere =
                !config.left_out.is_empty() && config.script(&track.name).is_none();
            if facts.covers(meant.unwrap_or(&track.name)) && !may_be_elsewhere {
                findings.add(discarded(facts, config, instance, track, meant));
            }
        }
    }
    if !config.left_out.is_empty() {
        return;
    }
    for script in idle.iter().filter(|script| facts.covers(&script.name)) {
        findings.add(never_named(facts, config, script));
    }
}

/// The script that an entry with an unknown name was meant to track.
fn meant<'a>(config: &'a Config, track: &Track, idle: &[&'a Script]) -> Option<&'a str> {
    if config.script(&track.name).is_some() {
        return None;
    }
    let names = config.scripts.iter().map(|script| script.name.as_str());
    nearest(&track.name, names).or(match idle {
        [only] => Some(&only.name),
        _ => None,
    })
}

fn discarded(
    facts: &Facts,
    config: &Config,
    instance: &Instance,
    track: &Track,
    meant: Option<&str>,
) -> Finding {
    let (name, weight) = (&*track.name, track.weight.value.amount);
    let (why, fix) = match (track.ignored, config.script(name), meant) {
        (Some(Ignored::Owner), ..) => (
            format!("it has weight {weight}, and weights do not apply at priority 255"),
            stop_owning(facts, instance),
        ),
        (Some(Ignored::EveryScript), ..) if instance.is_owner() => (
            "keepalived 2.1 runs no script at priority 255".to_owned(),
            stop_owning(facts, instance),
        ),
        (Some(Ignored::EveryScript), ..) => (
            "keepalived 2.1 runs no script of a sync group's member".to_owned(),
            "add `sync_group_tracking_weight` to the sync group".into(),
        ),
        (Some(Ignored::SyncGroup), ..) => (
            format!("it has weight {weight}, and weights do not apply in a sync group"),
            fixes::set_entry_weight(track, 0),
        ),
        (Some(Ignored::BadOption), ..) => (
            "only `weight N` may follow the name".to_owned(),
            "put each script on a line of its own".into(),
        ),
        (_, Some(script), _) => (
            format!("it is defined only later, at {}", script.line),
            move_above(facts, script, &instance.line),
        ),
        (_, _, Some(meant)) => (
            format!("no vrrp_script has that name; there is one named `{meant}`"),
            fixes::substitute(&track.line, name, meant),
        ),
        _ => (
            "no vrrp_script has that name".to_owned(),
            format!("define `vrrp_script {name}` above {}", instance.line).into(),
        ),
    };
    let subject = Subject::Script(meant.unwrap_or(name).to_owned());
    let message = format!("`{}` does not track `{name}`", instance.name);
    let is_undefined = config.script(name).is_none();
    (SCRIPT_NOT_TRACKED.error(subject, message))
        .at(Span::marked(&track.line, name))
        .evidence(why)
        .breaks([Thing::Guard(instance.name.clone())])
        .follows(is_undefined.then_some(Thing::Keyword("vrrp_script")))
        .fix(fix.then(fixes::reload(facts)))
}

/// Lowers the priority from 255, and keeps it above the peers'.
fn stop_owning(facts: &Facts, instance: &Instance) -> Fix {
    let peers = (facts.config.peers.iter()).filter_map(|peer| peer.counterpart_of(instance));
    let highest = peers.map(|theirs| theirs.priority.value).max();
    let line = instance.priority.line.as_ref();
    let highest = highest.unwrap_or(line.map_or(DEFAULT_PRIORITY, |_| OWNER_PRIORITY));
    let priority = highest.saturating_add(1).min(OWNER_PRIORITY - 1);
    let fix = fixes::set_in_instance(instance, line, "priority", &priority.to_string());
    match line {
        Some(_) => fix,
        None => Fix::from("`state MASTER` with no `priority` means 255").then(fix),
    }
}

fn never_named(facts: &Facts, config: &Config, script: &Script) -> Finding {
    let (name, instances) = (&script.name, &config.instances);
    let unguarded = Vec::from_iter(instances.iter().filter(|instance| instance.is_unguarded()));
    // With no instance guarded, an idle script is surely the guard that was meant.
    let tracks_any = instances.iter().any(|one| one.active_scripts().count() > 0);
    let severity = Severity::error_if(!unguarded.is_empty() && !tracks_any);
    let fix = match &instances[..] {
        [only] => track_in(facts, &[only], script),
        _ => track_in(facts, &unguarded, script),
    };
    let (subject, message) = (
        Subject::Script(name.clone()),
        format!("no instance tracks `{name}`"),
    );
    Finding::new(SCRIPT_NOT_TRACKED, subject, severity, message)
        .at(Span::marked(&script.line, name))
        .breaks(unguarded.iter().map(|one| Thing::Guard(one.name.clone())))
        .follows([Thing::Keyword("track_script")])
        .evidence("keepalived never runs a script that no `track_script` lists")
        .fix(fix.then(fixes::reload(facts)))
}
