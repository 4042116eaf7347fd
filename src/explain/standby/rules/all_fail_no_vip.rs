//! Weights that leave nobody holding the VIP when every node fails.

use super::no_failover::subject;
use crate::explain::facts::Facts;
use crate::explain::findings::{Finding, FindingKind, Findings, Fix, Harm};
use crate::explain::fixes;
use crate::explain::rule::Rule;
use crate::explain::scripts::rules::scripts::asks_apiserver;
use crate::keepalived::config::{Config, DEFAULT_PRIORITY, Tracked};
use crate::keepalived::failover::Prediction;
use crate::keepalived::priority::weight_to_bridge;

pub(crate) const ALL_FAIL_NO_VIP: &FindingKind = &FindingKind {
    id: "all-fail-no-vip",
    harm: Harm::Later,
    meaning: "With weight 0 a node whose apiserver fails gives up the VIP. An etcd outage, or the \
        first `kubeadm init`, then leaves nobody holding it.",
    advice: "Use a negative weight larger than the gap between the priorities, so that the best \
        node keeps the VIP when all fail.",
};

pub(crate) const RULE: Rule = Rule {
    kinds: &[ALL_FAIL_NO_VIP],
    judge,
};

/// What a suggested weight has to spare.
const MARGIN: i32 = 20;

fn judge(facts: &Facts, findings: &mut Findings) {
    let Some(config) = facts.loadable_config() else {
        return;
    };
    // However many instances track a check, the cure is the same.
    let mut predictions = facts.standby.failover.predictions.iter();
    let first = predictions.find(|prediction| {
        !prediction.held_when_all_fail && fails_everywhere_at_once(facts, prediction)
    });
    findings.extend(first.map(|prediction| finding(facts, config, prediction)));
}

/// Whether the check is of an apiserver, which fails on every node when etcd does.
///
/// A database, a web server or a balancer fails on one node, and there weight 0 is just right.
pub(crate) fn fails_everywhere_at_once(facts: &Facts, prediction: &Prediction) -> bool {
    let script = facts.scripts.configured.named(prediction.check());
    prediction.track.kind == Tracked::Script
        && script.is_some_and(|script| asks_apiserver(facts, script))
}

fn finding(facts: &Facts, config: &Config, prediction: &Prediction) -> Finding {
    let message = format!("no VIP if `{}` fails on every node", prediction.check());
    ALL_FAIL_NO_VIP
        .warning(subject(prediction), message)
        .at(&prediction.track.weight.line)
        .evidence("with weight 0, which is the default, a failing node gives the VIP up")
        .evidence(
            "an etcd outage fails every node, and so does the time before the first `kubeadm init`",
        )
        .fix(add_weight(facts, config, prediction))
}

fn add_weight(facts: &Facts, config: &Config, prediction: &Prediction) -> Fix {
    let instance = &prediction.instance;
    let healthy = i32::from(prediction.healthy_priority);
    let amount = match &prediction.rival {
        Some(rival) if !prediction.rival_is_assumed() => {
            weight_to_bridge((healthy - i32::from(rival.priority)).abs(), MARGIN)
        }
        // This takes a failing node below any peer.
        _ => weight_to_bridge(healthy.max(DEFAULT_PRIORITY.into()), 0),
    };
    let first = if instance.is_owner() {
        "lower the priority from 255"
    } else if config.sync_group_of(instance).is_some() {
        "move the check to the sync group's own `track_script`"
    } else if instance.nopreempt.is_some() {
        "remove `nopreempt`"
    } else {
        let fix = fixes::set_weight(&prediction.track, -amount).then(fixes::reload(facts));
        return fix.say("do the same on every node");
    };
    format!("on every node, {first} and give the check `weight -{amount}`").into()
}
