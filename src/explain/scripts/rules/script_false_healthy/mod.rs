//! Checks that pass while what they guard is down.

mod probes;
mod status;

use self::probes::{Verdict, judge_probe};
use super::script_fixes::use_apicheck;
use super::scripts::{asks_apiserver, judged};
use crate::explain::facts::Facts;
use crate::explain::findings::{Finding, Findings, Fix, Harm, Kind, Severity, Thing};
use crate::explain::rule::Rule;
use crate::explain::scripts::observe::reading::ScriptFacts;
use crate::explain::scripts::observe::reading::probes::Question;
use crate::explain::scripts::observe::reading::reading::Origin;
use crate::keepalived::config::Instance;
use crate::keepalived::vet::Outcome;

pub(crate) const SCRIPT_FALSE_HEALTHY: &Kind = &Kind {
    id: "script-false-healthy",
    harm: Harm::Later,
    meaning: "The check passes while what it guards is down: curl without `-f`, an exit status that \
        does not depend on any probe, a search for a process that finds the script itself, a test \
        that the apiserver's process exists, or a probe of the VIP, which another node may answer.",
    advice: "Ask the local apiserver for `/readyz` and fail on any status but 2xx. `apicheck \
        init` prints such a check.",
};

pub(crate) const RULE: Rule = Rule {
    kinds: &[SCRIPT_FALSE_HEALTHY],
    judge,
};

/// How a check misses an outage.
struct Weakness {
    line: Origin,
    why: String,
    fix: Fix,
    /// Whether it notices little enough to be an error.
    is_grave: bool,
}

fn judge(facts: &Facts, findings: &mut Findings) {
    let sound: Vec<_> = facts
        .scripts
        .configured
        .all
        .iter()
        .filter(|script| is_sound(facts, script))
        .collect();
    let has_sound_check = |instance: &Instance| sound.iter().any(|script| script.guards(instance));
    for script in judged(facts) {
        let seen = status::passes_while_down(facts, script);
        let weakness = weakness(facts, script)
            .or_else(|| seen.as_ref().map(|_| status::unexplained(facts, script)));
        if let Some(weakness) = weakness {
            let is_seen_command = script.block().is_none() && seen.is_some();
            let is_alone = is_seen_command || !guarded(facts, script).all(has_sound_check);
            let is_grave = weakness.is_grave || seen.is_some();
            let what = if asks_apiserver(facts, script) {
                "the API"
            } else {
                "its server"
            };
            let message = format!("{} passes while {what} is down", script.name());
            let mut finding = script
                .finding(
                    SCRIPT_FALSE_HEALTHY,
                    Severity::error_if(is_grave && is_alone),
                    message,
                )
                .at_origin(&weakness.line)
                .breaks(guarded(facts, script).map(|instance| Thing::Guard(instance.name.clone())))
                .evidence(weakness.why)
                .fix(weakness.fix);
            if let Some(seen) = seen {
                finding = finding.harm(Harm::Now).evidence(seen);
            }
            findings.add(finding);
        }
        findings.extend(status::asks_nothing(facts, script));
    }
    findings.extend(unchecked_supervisor(facts));
}

/// RKE2's agents join through a second port of the VIP.
fn unchecked_supervisor(facts: &Facts) -> Option<Finding> {
    let port = facts.profile.as_ref()?.supervisor.as_ref()?.port();
    let mut scripts = facts.scripts.configured.all.iter();
    if scripts.any(|script| script.reading.ports.contains(&port) || script.reading.is_opaque) {
        return None;
    }
    let script = judged(facts).find(|script| asks_apiserver(facts, script))?;
    let message = format!("RKE2's port {port} is unchecked");
    let finding = script.finding(SCRIPT_FALSE_HEALTHY, Severity::Warning, message);
    let why = "nodes join through that port, and the VIP stays here when it is closed";
    Some(finding.evidence(why).fix(use_apicheck(facts, script)))
}

fn guarded<'a>(facts: &'a Facts, script: &'a ScriptFacts) -> impl Iterator<Item = &'a Instance> {
    let instances = facts
        .config()
        .into_iter()
        .flat_map(|config| &config.instances);
    instances.filter(|instance| script.guards(instance))
}

/// Whether a script runs and asks a server a question that an outage would fail.
fn is_sound(facts: &Facts, script: &ScriptFacts) -> bool {
    let mut probes = script.reading.probes.iter();
    let asks_server = probes.any(|probe| matches!(probe.question, Question::Http(_)));
    matches!(script.vetted.outcome, Outcome::Runs | Outcome::Unknown)
        && asks_server
        && weakness(facts, script).is_none()
}

/// Why a check cannot fail, or else the first weak probe of one that has no sound one.
fn weakness(facts: &Facts, script: &ScriptFacts) -> Option<Weakness> {
    let reading = &script.reading;
    let (mut first, mut has_sound_probe) = (None, reading.is_opaque);
    for probe in &reading.probes {
        match judge_probe(facts, script, probe) {
            Verdict::Sound => has_sound_probe = true,
            Verdict::Unrelated => {}
            Verdict::Weak(weakness) => first = first.or(Some(weakness)),
        }
    }
    status::blind(facts, script).or(if has_sound_probe { None } else { first })
}
