//! Works out what each failing check would do to the VIP, from all that is known by now.

use std::collections::BTreeMap;

use crate::explain::model::Node;
use crate::explain::scripts::observe::reading::Scripts;
use crate::explain::vrrp::observe::wire::WireFacts;
use crate::keepalived::config::Config;
use crate::keepalived::failover::{self, Conditions, Prediction};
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
    files: &BTreeMap<String, i32>,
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
        predictions: predict(config, &conditions(files, scripts, wire), &peers),
        on_peers: (0..judged_here).map(on_peer).collect(),
    }
}

fn conditions(files: &BTreeMap<String, i32>, scripts: &Scripts, wire: &WireFacts) -> Conditions {
    let mut conditions = Conditions {
        files: files.clone(),
        ..Conditions::default()
    };
    for script in &scripts.all {
        let (name, vetted) = (script.name().to_owned(), &script.vetted);
        let is_apicheck = matches!(&vetted.command, Some(it) if it.apicheck_arguments().is_some());
        if let Some(wait) = script.reading.wait.as_ref().filter(|_| is_apicheck) {
            conditions.deadlines.insert(name.clone(), wait.time);
        }
        if vetted.outcome == Vetting::Dropped {
            conditions.dropped.push(name);
        } else if vetted.always_passes() {
            conditions.always_passing.push(name);
        }
    }
    for group in &wire.groups {
        let peers = group.masters.iter().filter(|master| master.agrees());
        let heard = peers.map(|peer| (peer.source(), peer.priority())).collect();
        conditions.heard.insert(group.instance.name.clone(), heard);
    }
    conditions
}
