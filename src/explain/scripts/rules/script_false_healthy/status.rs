//! Scripts whose exit status does not follow their probe.

use super::{SCRIPT_FALSE_HEALTHY, WeakSpot, Weakness};
use crate::explain::facts::Facts;
use crate::explain::findings::{Finding, Fix, Severity};
use crate::explain::fixes;
use crate::explain::scripts::observe::{CheckFacts, ScriptFacts, ScriptLine, ServerState};
use crate::explain::scripts::rules::replayed::said;
use crate::explain::scripts::rules::script_fixes::{edit_line, use_apicheck};
use crate::explain::scripts::rules::script_shell_syntax::shell_operator;
use crate::explain::scripts::rules::scripts::asks_apiserver;
use crate::keepalived::config::Instance;
use crate::keepalived::vet::Vetting;
use crate::reason::Reason;

/// Why a script is certain to pass when its server is dead.
pub(super) fn blind(facts: &Facts, script: &ScriptFacts) -> Option<(WeakSpot, ScriptLine)> {
    let spot = script.reading.blind_spot.as_ref()?;
    if spot.outage != ServerState::Dead || may_write_tracked_file(facts) {
        return None;
    }
    if let Some(line) = spot.finds_itself.clone() {
        let fix = "search with `pgrep -x` and the whole name of the process";
        return Some((Weakness::FindsItself.spot(fix, spot.is_certain), line));
    }
    let (fix, line) = (
        fail_with_probe(facts, script, &spot.line),
        spot.line.clone(),
    );
    Some((Weakness::IgnoresStatus.spot(fix, spot.is_certain), line))
}

/// Such a script has another way to move the VIP than its status.
fn may_write_tracked_file(facts: &Facts) -> bool {
    let config = facts.config();
    config.is_some_and(|config| !config.tracked_files.is_empty())
}

/// An instance's only check, if it exits 0 before it has asked anything.
pub(super) fn asks_nothing(facts: &Facts, script: &ScriptFacts) -> Option<Finding> {
    let last = script.reading.empty_pass.as_ref()?;
    let is_only_check = |instance: &Instance| {
        !instance.has_other_checks() && instance.active_scripts().count() == 1
    };
    if script.vetted.outcome != Vetting::Runs
        || !script.vetted.defects.is_empty()
        || !script.guarded(facts).into_iter().any(is_only_check)
        || may_write_tracked_file(facts)
        || shell_operator(script).is_some()
    {
        return None;
    }
    // Whoever writes `true` in the config knows what it does.
    let severity = if script.reading.first_lines.is_empty() {
        Severity::Note
    } else {
        Severity::Warning
    };
    let mut fix = Fix::from("make it test the server that the VIP is for");
    let has_api = matches!(&facts.profile, Some(profile) if profile.has_apiserver);
    if has_api && fixes::working_check(facts).is_some() {
        fix = (fix.say("if that is the API:")).then(use_apicheck(facts, script));
    }
    let finding = script.finding(SCRIPT_FALSE_HEALTHY, severity, "cannot fail");
    let why =
        "it asks nothing and exits 0, so the VIP moves only when this node or keepalived stops";
    Some(finding.at_origin(last).evidence(why).fix(fix))
}

/// What shows that the script has just passed while every server that it asks was down.
pub(super) fn passes_while_down(facts: &Facts, examined: &CheckFacts) -> Option<String> {
    use Reason::{ConnectTimeout, EtcdUnavailable, NotReady, Refused, ShuttingDown};
    const DOWN: [Reason; 5] = [
        Refused,
        ConnectTimeout,
        NotReady,
        ShuttingDown,
        EtcdUnavailable,
    ];
    let (script, asked) = (&examined.check, &examined.answers.asked);
    let first = asked.first()?.verdict.as_ref()?;
    let mut verdicts = asked.iter().map(|answer| &answer.verdict);
    let all_down = verdicts.all(|got| matches!(got, Some(got) if DOWN.contains(&got.reason)));
    // A script that has other checks may pass by design, and so may one that stops keepalived.
    let is_plain = !script.reading.is_opaque
        && !script.reading.stops_keepalived
        && !script.reading.is_inverted
        && !may_write_tracked_file(facts)
        && asked.len() == script.reading.probes.len();
    let got = if asks_apiserver(facts, script) {
        said(first)
    } else {
        first.reason.id().to_owned()
    };
    (examined.replay_passed() && all_down && is_plain)
        .then(|| format!("it passed just now, but apicheck sent the same request and got {got}"))
}

pub(super) fn unexplained(facts: &Facts, script: &ScriptFacts) -> (WeakSpot, ScriptLine) {
    let spot = Weakness::IgnoresStatus.spot(fail_with_probe(facts, script, &None), true);
    (spot, script.line().cloned())
}

/// Makes a script that has found its server down say so.
fn fail_with_probe(facts: &Facts, script: &ScriptFacts, last: &ScriptLine) -> Fix {
    let edit = last.as_ref().and_then(|line| {
        let corrections = [
            ("echo 1", "exit 1"),
            ("echo \"1\"", "exit 1"),
            (" || true", ""),
            (" || :", ""),
            ("|| exit 0", "|| exit 1"),
        ];
        let (span, new) = corrections.into_iter().find_map(|(old, new)| {
            let (before, after) = line.code().split_once(old)?;
            let is_last = after.trim().is_empty() || after.starts_with(['\'', '"', ';']);
            is_last.then(|| (line.span(before.len()..before.len() + old.len()), new))
        })?;
        // A bare `|| true` is the whole fault only where the line is the whole script.
        let is_enough = !new.is_empty() || script.line() == Some(line);
        is_enough.then(|| edit_line(facts, script, &span, new))
    });
    edit.unwrap_or_else(|| {
        if asks_apiserver(facts, script) && fixes::working_check(facts).is_some() {
            return Fix::from(
                "make it `exit 1` when the probe fails, or let apicheck do the check:",
            )
            .then(use_apicheck(facts, script));
        }
        "make it `exit 1` when the probe fails".into()
    })
}
