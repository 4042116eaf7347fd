//! Checks that pass while what they guard is down.

mod probes;
mod status;

use self::probes::{Judged, judge_probe};
use super::check_fails::needed_vip;
use super::script_fixes::use_apicheck;
use super::scripts::{asks_apiserver, judged};
use crate::explain::facts::Facts;
use crate::explain::findings::{Finding, FindingKind, Findings, Fix, Harm, Severity};
use crate::explain::rule::Rule;
use crate::explain::scripts::observe::{Query, Reply, ScriptFacts, ScriptLine};
use crate::keepalived::vet::Vetting;
use crate::reason::Reason;

pub(crate) const SCRIPT_FALSE_HEALTHY: &FindingKind = &FindingKind {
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
enum Weakness {
    /// Its search among processes finds the check itself.
    FindsItself,
    /// It exits 0 after its probe has failed.
    IgnoresStatus,
    /// It asks this VIP.
    AsksVip(String),
    /// It asks a balancer at this address, which the VIP does not lead to.
    AsksBalancer(String),
    /// With this argument, apicheck probes nothing.
    OnlyPrints(String),
    OnlyProcess,
    OnlyPort,
    /// It is curl without `-f`, and this is what the script does with the reply.
    IgnoresHttpError(Reply),
    Tolerates(Reason),
    /// This path is answered without etcd.
    ShallowPath(String),
}

/// A weakness, with its fix.
struct WeakSpot {
    weakness: Weakness,
    fix: Fix,
    /// Whether it is certain, and the check notices little enough, for an error.
    is_grave: bool,
}

impl Weakness {
    fn spot(self, fix: impl Into<Fix>, is_grave: bool) -> WeakSpot {
        WeakSpot {
            weakness: self,
            fix: fix.into(),
            is_grave,
        }
    }

    /// The words after the script's name in the headline, and the reason.
    fn describe(&self, is_for_api: bool) -> (String, String) {
        let server = if is_for_api { "the API" } else { "its server" };
        let down = format!("passes while {server} is down");
        let unready = format!("passes while {server} is not ready");
        match self {
            Self::FindsItself => (down, "this search always finds the check itself: its grep, or a script whose name holds the same word".to_owned()),
            Self::IgnoresStatus => (down, "when its probe fails, the script goes on to its end, and its status is 0".to_owned()),
            Self::AsksVip(host) => ("asks the VIP, not this node".to_owned(), format!("{host} is the VIP, and whichever node holds it answers")),
            Self::AsksBalancer(address) => (down, format!("{address} is a balancer, and any node's apiserver answers")),
            Self::OnlyPrints(word) => (down, format!("with `{word}`, apicheck only prints")),
            Self::OnlyProcess => (unready, "the process exists even when it hangs or has lost etcd".to_owned()),
            Self::OnlyPort => (unready, "the port is open even when the server hangs or has lost etcd".to_owned()),
            Self::IgnoresHttpError(reply) => {
                let why = match reply {
                    Reply::Ignored => "without -f, curl exits 0 on any reply, 403 and 500 included",
                    Reply::Body => "without -f, curl prints a failing reply too, which can have lines such as `[+]ping ok`",
                    Reply::Other => "without -f, curl exits 0 on a 500, and so does the script",
                };
                ("passes on an HTTP error".to_owned(), why.to_owned())
            }
            Self::Tolerates(reason) => (down, format!("--tolerate {} hides the failure", reason.id())),
            Self::ShallowPath(path) => (unready, format!("{path} answers 200 even without etcd")),
        }
    }
}

fn judge(facts: &Facts, findings: &mut Findings) {
    let all = facts.scripts.configured.all.iter();
    let sound: Vec<_> = all.filter(|script| is_sound(facts, script)).collect();
    let has_sound_check = |instance| sound.iter().any(|script| script.guards(instance));
    // `script-shell-syntax` comes first: what such a script does is not what it says.
    for script in judged(facts).filter(|script| !script.reading.is_miswritten()) {
        findings.extend(status::asks_nothing(facts, script));
        let examined = facts.scripts.checks.named(script.name());
        let seen = examined.and_then(|examined| status::passes_while_down(facts, examined));
        let unexplained = || seen.as_ref().map(|_| status::unexplained(facts, script));
        let Some((spot, line)) = weak_spot(facts, script).or_else(unexplained) else {
            continue;
        };
        let is_seen_command = script.block().is_none() && seen.is_some();
        let is_alone = is_seen_command || !script.guarded(facts).into_iter().all(has_sound_check);
        let severity = Severity::error_if((spot.is_grave || seen.is_some()) && is_alone);
        let (predicate, why) = spot.weakness.describe(asks_apiserver(facts, script));
        let waits_for_vip = matches!(spot.weakness, Weakness::AsksVip(_))
            && examined.is_some_and(|examined| needed_vip(facts, examined).is_some());
        let found = (script.finding(SCRIPT_FALSE_HEALTHY, severity, &predicate))
            .at_origin(&line)
            .breaks(script.guard_things(facts))
            .breaks(waits_for_vip.then(|| script.thing()))
            .evidence(why)
            .fix(spot.fix);
        findings.add(match seen {
            Some(seen) => found.harm(Harm::Now).evidence(seen),
            None => found,
        });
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
    let finding = script.warning(SCRIPT_FALSE_HEALTHY, "").headed(message);
    let why = "nodes join through that port, and the VIP stays here when it is closed";
    Some(finding.evidence(why).fix(use_apicheck(facts, script)))
}

/// Whether a script runs and asks a server a question that an outage would fail.
fn is_sound(facts: &Facts, script: &ScriptFacts) -> bool {
    let mut probes = script.reading.probes.iter();
    let asks_server = probes.any(|probe| matches!(probe.question, Query::Http(_)));
    matches!(script.vetted.outcome, Vetting::Runs | Vetting::Unknown)
        && asks_server
        && weak_spot(facts, script).is_none()
}

/// Why a check cannot fail, or else the first weak probe of one that has no sound one.
fn weak_spot(facts: &Facts, script: &ScriptFacts) -> Option<(WeakSpot, ScriptLine)> {
    let reading = &script.reading;
    let (mut first, mut has_sound_probe) = (None, reading.is_opaque);
    for probe in &reading.probes {
        match judge_probe(facts, script, probe) {
            Judged::Sound => has_sound_probe = true,
            Judged::Unrelated => {}
            Judged::Weak(spot) => first = first.or(Some((spot, probe.line.clone()))),
        }
    }
    status::blind(facts, script).or(if has_sound_probe { None } else { first })
}
