//! Failovers that keep clients waiting.

use std::cmp::Reverse;
use std::time::Duration;

use super::no_failover::subject;
use crate::explain::facts::Facts;
use crate::explain::findings::{Finding, FindingKind, Findings, Fix, Harm, Severity};
use crate::explain::fixes;
use crate::explain::rule::Rule;
use crate::explain::scripts::rules::scripts::is_api_request;
use crate::format::time::{millis, span};
use crate::keepalived::config::{Config, HookOwner, Instance, Script, Tracked};
use crate::keepalived::failover::Prediction;
use crate::keepalived::notify::{HOOKS, Places, runs_notify};
use crate::node::profile::PROGRAM_HOME;

pub(crate) const SLOW_FAILOVER: &FindingKind = &FindingKind {
    id: "slow-failover",
    harm: Harm::Later,
    meaning: "The VIP does move, but clients wait a long time: `interval` times `fall` plus the \
        election, which is a warning from one minute. Or no `apicheck notify` hook tells idle \
        clients that it has moved, so each watch hangs for half a minute.",
    advice: "Lower `interval` or `fall`, unless the VIP is meant to stay during restarts. Run \
        `apicheck notify` from `notify_backup`, `notify_fault` and `notify_stop`.",
};

pub(crate) const RULE: Rule = Rule {
    kinds: &[SLOW_FAILOVER],
    judge,
};

/// A failover that can take longer than this gets a note.
const SLOW: Duration = Duration::from_secs(30);
/// One that can take longer than this is a warning.
const TOO_SLOW: Duration = Duration::from_secs(60);
/// What is suggested for `interval` and `timeout`.
const BRISK: Duration = Duration::from_secs(3);

fn judge(facts: &Facts, findings: &mut Findings) {
    let Some(config) = facts.loadable_config() else {
        return;
    };
    let predictions = || facts.standby.failover.predictions.iter();
    let of_scripts = predictions().filter(|prediction| prediction.track.kind == Tracked::Script);
    let slowest = of_scripts.min_by_key(|prediction| Reverse(prediction.after()));
    findings
        .extend(slowest.and_then(|slowest| slow(facts, slowest, config.script(slowest.check())?)));
    findings.extend(predictions().find_map(|prediction| hanging(facts, config, prediction)));
}

/// A client that only listens, as a watch does, is not told that the VIP has left.
fn hanging(facts: &Facts, config: &Config, prediction: &Prediction) -> Option<Finding> {
    let instance = &prediction.instance;
    let script = facts.scripts.configured.named(prediction.check())?;
    let mut probes = script.reading.probes.iter();
    let serves_api = probes.any(|probe| is_api_request(script, probe));
    let told = telling_hooks(config, instance);
    let mut silent = HOOKS.to_vec();
    silent.retain(|hook| !told.contains(hook));
    let is_told = silent.is_empty() || told.contains(&"notify");
    if !serves_api || is_told || !config.left_out.is_empty() {
        return None;
    }
    let vips = Vec::from_iter(instance.addresses.iter().map(|vip| vip.ip.to_string()));
    let command = format!("{PROGRAM_HOME} notify --vip {}", vips.join(" "));
    let Places { mut free, mut busy } =
        Places::among(&config.hooks, &instance.name, facts.installation.version());
    free.retain(|hook| !told.contains(hook));
    busy.retain(|hook| !told.contains(hook));
    let mut fix = Fix::new();
    if !free.is_empty() {
        let lines = free.iter().map(|hook| format!("{hook} \"{command}\" root"));
        let name = &instance.name;
        let words = format!("on every node, add these lines to `{name}`, and reload keepalived:");
        fix = fix.say(words).text(Vec::from_iter(lines).join("\n"));
    }
    if !busy.is_empty() {
        let hooks = busy.join("` and `");
        let words = format!(
            "on every node, make each script of `{hooks}` start with this command, as root:"
        );
        fix = fix.say(words).text(format!("{command} &"));
    }
    let which = match told.is_empty() {
        true => "hook".to_owned(),
        false => format!("`{}` hook", silent.join("` or `")),
    };
    let message = "watches hang for 30s when the VIP moves";
    let finding = Finding::new(SLOW_FAILOVER, subject(prediction), Severity::Note, message)
        .inferred()
        .at(&instance.line)
        .evidence(format!(
            "no {which} runs `apicheck notify`, which makes idle clients connect again at once"
        ));
    (!vips.is_empty()).then(|| finding.fix(fix))
}

/// The keywords of the hooks that run `apicheck notify` for the instance.
fn telling_hooks<'a>(config: &'a Config, instance: &Instance) -> Vec<&'a str> {
    let group = config.sync_group_of(instance);
    let is_its_own = |owner: &HookOwner| match owner {
        HookOwner::Instance(name) => *name == instance.name,
        HookOwner::SyncGroup(name) => group.is_some_and(|group| group.name == *name),
        HookOwner::Global => false,
    };
    let hooks = config.hooks.iter();
    let telling = hooks.filter(|hook| is_its_own(&hook.owner) && runs_notify(hook));
    telling.map(|hook| hook.script.name.as_str()).collect()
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
    let (name, time) = (&script.name, whole(after));
    let message = format!("the VIP takes up to {time} to leave if `{name}` fails");
    let severity = if after > TOO_SLOW {
        Severity::Warning
    } else {
        Severity::Note
    };
    let finding = Finding::new(SLOW_FAILOVER, subject(prediction), severity, message)
        .at(script.interval.as_ref().map_or(&script.line, |it| &it.line))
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
    let read = facts.scripts.configured.named(&script.name);
    let wait = read.and_then(|script| script.reading.wait.as_ref());
    let enough = wait.map_or(0, |wait| wait.time.as_secs() + 1);
    let (enough, mut fix) = (enough.max(BRISK.as_secs()), Fix::new());
    for (keyword, setting) in [("interval", &script.interval), ("timeout", &script.timeout)] {
        if let Some(long) = setting.as_ref().filter(|it| it.value.as_secs() > enough) {
            fix = fix.then(fixes::set_value(&long.line, keyword, &enough.to_string()));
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
