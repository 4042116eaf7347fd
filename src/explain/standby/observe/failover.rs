//! Works out what each failing check would do to the VIP, from all that is known by now.

use crate::explain::daemon::observe::trackers::Trackers;
use crate::explain::model::Node;
use crate::explain::scripts::observe::reading::Scripts;
use crate::explain::vrrp::observe::wire::WireFacts;
use crate::keepalived::command::KernelCommand;
use crate::keepalived::config::Config;
use crate::keepalived::failover::{self, Conditions, Heard, Prediction};
use crate::keepalived::vet::Vetting;

#[derive(Debug, Default)]
pub(crate) struct FailoverFacts {
    /// For a check that fails on this node.
    pub(crate) predictions: Vec<Prediction>,
    /// For a check that fails on a peer, in the order of `--peer`.
    pub(crate) on_peers: Vec<Vec<Prediction>>,
}

pub(crate) fn observe(
    node: &Node,
    trackers: &Trackers,
    scripts: &Scripts,
    wire: &WireFacts,
) -> FailoverFacts {
    let Some(config) = node.examined_config() else {
        return FailoverFacts::default();
    };
    let predict = |own: &Config, conditions: &Conditions, others: &[&Config]| {
        let mut predictions = failover::predict(own, conditions, others);
        predictions.retain(|prediction| node.covers(prediction.check()));
        predictions
    };
    let peers: Vec<&Config> = node.config.peers.iter().collect();
    let on_peer = |index: usize| {
        let mut others = peers.clone();
        let peer = std::mem::replace(&mut others[index], config);
        predict(peer, &Conditions::default(), &others)
    };
    // A lint judges a failure on a peer in that peer's own view.
    let judged_here = if node.settings.lint { 0 } else { peers.len() };
    FailoverFacts {
        predictions: predict(config, &conditions(config, trackers, scripts, wire), &peers),
        on_peers: (0..judged_here).map(on_peer).collect(),
    }
}

fn conditions(
    config: &Config,
    trackers: &Trackers,
    scripts: &Scripts,
    wire: &WireFacts,
) -> Conditions {
    let mut conditions = Conditions {
        files: trackers.files.clone(),
        ..Conditions::default()
    };
    for script in &scripts.all {
        let command = script.vetted.command.as_ref();
        if let Some(wait) = &script.reading.wait
            && command
                .and_then(KernelCommand::apicheck_arguments)
                .is_some()
        {
            conditions
                .deadlines
                .push((script.name().to_owned(), wait.time));
        }
        if script.vetted.outcome == Vetting::Dropped {
            conditions.dropped.push(script.name().to_owned());
        } else if script.vetted.always_passes() {
            conditions.always_passing.push(script.name().to_owned());
        }
    }
    for instance in &config.instances {
        let masters = wire
            .of(instance)
            .into_iter()
            .flat_map(|group| &group.masters);
        let peers = masters.filter(|master| master.differences.is_empty());
        conditions.heard.extend(peers.map(|master| Heard {
            instance: instance.name.clone(),
            sender: master.source(),
            priority: master.priority(),
        }));
    }
    conditions
}
