//! A VIP, or a check, that has changed state again and again of late.

use crate::explain::facts::Facts;
use crate::explain::findings::{Finding, FindingKind, Findings, Harm, Severity, Subject, Thing};
use crate::explain::model::Scope;
use crate::explain::rule::Rule;
use crate::explain::timeline::{describe, script_result};
use crate::format::time::{span, timestamp};
use crate::keepalived::config::{Instance, Script};
use crate::keepalived::log::{Cause, Entry, Event, Move, ScriptResult};

pub(crate) const VIP_FLAPPING: &FindingKind = &FindingKind {
    id: "vip-flapping",
    // The moves are over, so an outage that goes on comes first.
    harm: Harm::Later,
    meaning: "The VIP, or a check, changed state at least three times each way in the last 15 \
        minutes. Every move cuts the clients' connections. It is an error while the VIP has moved \
        in the last two minutes.",
    advice: "Repair the fault that the report shows before each move. Raise `fall` to keep the VIP through short failures, and `rise` or \
        `preempt_delay` to keep the VIP from returning to a node that is not yet steady.",
};

pub(crate) const RULE: Rule = Rule {
    kinds: &[VIP_FLAPPING],
    judge,
};

/// How far back changes count, in seconds.
const WINDOW: u64 = 15 * 60;
/// A move this recent, in seconds, shows that it has not stopped.
const ONGOING: u64 = 2 * 60;
/// This many gains, losses or failures are flapping. Two may be an upgrade and its rollback.
const REPEATS: usize = 3;
/// The most changes that are listed.
const LISTED: usize = 12;

fn judge(facts: &Facts, findings: &mut Findings) {
    let run = facts.log.run();
    let is_running =
        facts.installation.daemon.is_some() || facts.scope() == Scope::Bundle && !run.has_ended();
    let Some(config) = facts.config() else { return };
    if !is_running || facts.scope() == Scope::Command {
        return;
    }
    // What happened under an earlier config is history.
    let entries = run.since_load();
    let Some(load) = entries.first() else { return };
    let since = load.time.max(facts.log.now.saturating_sub(WINDOW));
    let mut moved: Vec<&Instance> = Vec::new();
    let mut advised = Vec::new();
    for instance in &config.instances {
        let Some(finding) = moving(facts, instance, since) else {
            continue;
        };
        // Instances that move for one reason are reported once.
        if !advised.contains(&finding.fix) {
            advised.push(finding.fix.clone());
            findings.add(finding);
        }
        moved.push(instance);
    }
    for script in &config.scripts {
        if !moved.iter().any(|it| it.is_guarded_by(&script.name)) {
            findings.extend(wavering(facts, script, entries, since));
        }
    }
}

fn moving(facts: &Facts, instance: &Instance, since: u64) -> Option<Finding> {
    let counts = |moved: &&Move| {
        moved.instance == instance.name && moved.time > since && moved.cause != Cause::Started
    };
    let moves: Vec<&Move> = facts.log.moves.iter().filter(counts).collect();
    let gains = moves.iter().filter(|moved| moved.is_gain).count();
    if gains.max(moves.len() - gains) < REPEATS {
        return None;
    }
    let (first, last) = (moves.first()?, moves.last()?);
    let is_ongoing = facts.scope() == Scope::Node && last.time + ONGOING >= facts.log.now;
    let (name, count) = (&instance.name, moves.len());
    let time = span(last.time.saturating_sub(first.time));
    let message = format!("the VIP of `{name}` moved {count} times in {time}");
    let subject = Subject::Instance(name.clone());
    let severity = Severity::error_if(is_ongoing);
    let listed = moves[count.saturating_sub(LISTED)..].iter();
    let listed = listed.map(|it| format!("{} {}", timestamp(it.time), describe(facts, it)));
    let needs = moves.iter().filter_map(|moved| match &moved.cause {
        Cause::Script { name, .. } => Some(Thing::Check(name.clone())),
        Cause::Unlogged | Cause::Outranked { .. } => Some(Thing::Adverts(name.clone())),
        _ => None,
    });
    let finding = Finding::new(VIP_FLAPPING, subject, severity, message);
    let mut causes = moves.iter().map(|moved| &moved.cause);
    let advice = causes.find_map(|cause| match cause {
        Cause::Script { name, .. } => Some(steady(name)),
        Cause::Link { interface, .. } => Some(format!(
            "find out why the link of {interface} keeps going down"
        )),
        Cause::Tracker { name, .. } => {
            Some(format!("find out why the tracker `{name}` keeps failing"))
        }
        Cause::AddressRemoved => {
            Some("stop the network manager from removing addresses that it did not add".to_owned())
        }
        _ => None,
    });
    let elsewhere = "nothing failed on this node. Run `apicheck explain` on the other nodes, and look for lost adverts or a stalled machine";
    let fix = advice.as_deref().unwrap_or(elsewhere);
    Some(finding.follows(needs).evidence_from(listed).fix(fix))
}

fn wavering(facts: &Facts, script: &Script, entries: &[Entry], since: u64) -> Option<Finding> {
    let mut failures = Vec::new();
    let mut is_failing = false;
    for entry in entries {
        if let Event::Script { name, result } = &entry.event
            && *name == script.name
        {
            let was_failing = std::mem::replace(&mut is_failing, *result != ScriptResult::Passed);
            if is_failing && !was_failing && entry.time >= since {
                let what = script_result(facts, name, *result);
                failures.push(format!("{} it {what}", timestamp(entry.time)));
            }
        }
    }
    let (name, count) = (&script.name, failures.len());
    let message = format!("`{name}` began to fail {count} times recently");
    let finding = VIP_FLAPPING
        .warning(Subject::Script(name.clone()), message)
        .evidence_from(failures.split_off(count.saturating_sub(LISTED)))
        .follows([Thing::Check(name.clone())]);
    (count >= REPEATS).then(|| finding.fix(steady(name)))
}

fn steady(script: &str) -> String {
    format!(
        "repair what makes `{script}` fail. To keep the VIP through such short failures, raise its `fall` and `rise`"
    )
}
