//! Failovers that keep clients waiting.

use std::time::Duration;

use super::no_failover::subject;
use crate::explain::facts::Facts;
use crate::explain::findings::{Finding, Findings, Fix, Harm, Kind, Severity};
use crate::explain::fixes;
use crate::explain::rule::Rule;
use crate::format::time::{millis, span};
use crate::keepalived::config::{Script, Tracked};
use crate::keepalived::failover::Prediction;

pub(crate) const SLOW_FAILOVER: &Kind = &Kind {
    id: "slow-failover",
    harm: Harm::Later,
    meaning: "The VIP does move, but clients wait a long time: `interval` times `fall`, plus the \
        election.",
    advice: "Lower `interval` or `fall`, unless the delay is meant to ride out restarts.",
};

pub(crate) const RULE: Rule = Rule {
    kinds: &[SLOW_FAILOVER],
    judge,
};

/// A failover that can take longer than this gets a note.
const SLOW: Duration = Duration::from_secs(30);
/// What is suggested for `interval` and `timeout`.
const BRISK: Duration = Duration::from_secs(3);

fn judge(facts: &Facts, findings: &mut Findings) {
    let Some(config) = facts.loadable_config() else {
        return;
    };
    for script in &config.scripts {
        let is_about = |prediction: &&Prediction| {
            prediction.track.kind == Tracked::Script && prediction.check() == script.name
        };
        let mut predictions = facts.standby.failover.predictions.iter().filter(is_about);
        findings.extend(predictions.find_map(|prediction| slow(facts, prediction, script)));
    }
}

/// A time in whole seconds, rounded up.
pub(crate) fn whole(time: Duration) -> String {
    span(time.as_millis().div_ceil(1000) as u64)
}

fn slow(facts: &Facts, prediction: &Prediction, script: &Script) -> Option<Finding> {
    let after = prediction.after().filter(|after| *after > SLOW)?;
    let (fall, period) = (script.fall, script.period());
    let fix = if prediction.detection > prediction.election {
        speed_up(facts, script).then(fixes::reload(facts))
    } else {
        "lower preempt_delay or advert_int on every node".into()
    };
    let message = format!(
        "the VIP takes up to {} to leave if {} fails",
        whole(after),
        script.name
    );
    let finding = Finding::new(SLOW_FAILOVER, subject(prediction), Severity::Note, message)
        .at(script
            .interval
            .as_ref()
            .map_or(&script.line, |interval| &interval.line))
        .evidence(format!(
            "fall {fall} x interval {} = {}; up to {} if the runs hang; then {} for the election",
            millis(period),
            whole(period * fall),
            whole(prediction.detection),
            whole(prediction.election),
        ));
    Some(finding.fix(fix))
}

/// Lowers `fall`, and `interval` and `timeout` as far as the script's own waits allow.
fn speed_up(facts: &Facts, script: &Script) -> Fix {
    let wait = facts
        .scripts
        .configured
        .named(&script.name)
        .and_then(|script| script.reading.wait.as_ref());
    let enough = wait
        .map_or(0, |wait| wait.time.as_secs() + 1)
        .max(BRISK.as_secs());
    let mut fix = Fix::new();
    for (keyword, setting) in [("interval", &script.interval), ("timeout", &script.timeout)] {
        if let Some(setting) = setting
            .as_ref()
            .filter(|setting| setting.value.as_secs() > enough)
        {
            fix = fix.then(fixes::set_value(
                &setting.line,
                keyword,
                &enough.to_string(),
            ));
        }
    }
    match &script.fall_line {
        Some(line) if script.fall > 2 => fix.then(fixes::set_value(line, "fall", "2")),
        _ if fix.steps.is_empty() => {
            "shorten the script's own waits, then `interval` and `timeout`".into()
        }
        _ => fix,
    }
}
