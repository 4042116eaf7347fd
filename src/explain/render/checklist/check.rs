//! A check's recent history, and the rows for its replay.

use super::{Checklist, Mark};
use crate::explain::facts::Facts;
use crate::explain::findings::{Severity, Subject};
use crate::explain::scripts::observe::checks::CheckFacts;
use crate::explain::scripts::observe::replay::{Conclusion, Replay};
use crate::explain::scripts::rules::replayed::{
    ending, last_run, manner, recorded_verdict, said, subject, transcript,
};
use crate::format::text::clip;
use crate::format::time::{span, timestamp};
use crate::probe::Phase;
use crate::reason::Reason;
use crate::report::json::{self, Certificate, TargetJson};

/// How many transitions before the present one open the report.
const EARLIER_TRANSITIONS: usize = 3;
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
        for transition in state.transitions.iter().rev().take(EARLIER_TRANSITIONS + 1) {
            let (verdict, since) = (recorded_verdict(transition), timestamp(transition.time));
            lines.push(match until.replace(transition.time) {
                None => {
                    let last_run = last_run(state, facts.is_live().then_some(file.read_at));
                    format!(
                        "{}: {verdict} since {since}\n{last_run}",
                        examined.check.name()
                    )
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

pub(super) fn rows(examined: &CheckFacts, checklist: &mut Checklist) {
    let Ok(replay) = &examined.replay else {
        return;
    };
    let subject = subject(&examined.check);
    let seen = match replay.conclusion {
        Conclusion::Passes => Mark::Sound,
        _ => Mark::Found(
            checklist
                .worst(&subject)
                .unwrap_or(Severity::Error)
                .min(Severity::Warning),
        ),
    };
    checklist.stage(&subject, seen, "replay", summary(replay));
    if let Some(trace) = &replay.trace {
        for target in &trace.targets {
            stages(
                target,
                Severity::error_if(trace.exit != 0),
                &subject,
                checklist,
            );
        }
    }
}

/// A pass has no finding, so its output is shown here.
fn summary(replay: &Replay) -> String {
    let (first, manner) = (&replay.first, manner(replay));
    match &replay.trace {
        _ if !first.passed() => format!("fails {manner}: {}", ending(first)),
        None => transcript(&format!("passes {manner}"), first),
        Some(trace) if trace.reason != Reason::Ok => {
            format!("passes {manner}, tolerating {}", said(trace))
        }
        Some(_) => format!("passes {manner}: {}", ending(first)),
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
        let date = |time| {
            timestamp(time)
                .split('T')
                .next()
                .unwrap_or_default()
                .to_owned()
        };
        let Certificate {
            subject, issuer, ..
        } = certificate;
        let (from, to) = (date(certificate.not_before), date(certificate.not_after));
        lines.push(format!("{subject}, issued by {issuer}, {from} to {to}"));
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
fn checks(checks: &[json::CheckJson]) -> String {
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
