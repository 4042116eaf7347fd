//! Works out what each failing check would do to the VIP, from all that is known by now.

use crate::explain::model::Node;
use crate::explain::scripts::observe::reading::Scripts;
use crate::explain::scripts::observe::reading::WaitKind;
use crate::explain::vrrp::observe::wire::WireFacts;
use crate::keepalived::config::{Config, TrackedFile};
use crate::keepalived::failover::{self, Conditions, FileValue, Heard, Prediction};
use crate::keepalived::vet::Outcome;

/// keepalived reads only the start of a tracked file.
const MAX_TRACKED_FILE: usize = 4096;

#[derive(Debug, Default)]
pub(crate) struct FailoverFacts {
    /// For a check that fails on this node.
    pub(crate) predictions: Vec<Prediction>,
    /// For a check that fails on a peer, in the order of `--peer`.
    pub(crate) on_peers: Vec<Vec<Prediction>>,
}

pub(crate) fn observe(node: &Node, scripts: &Scripts, wire: &WireFacts) -> FailoverFacts {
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
        predictions: predict(config, &conditions(node, config, scripts, wire), &peers),
        on_peers: (0..judged_here).map(on_peer).collect(),
    }
}

fn conditions(node: &Node, config: &Config, scripts: &Scripts, wire: &WireFacts) -> Conditions {
    let mut conditions = Conditions::default();
    for script in &scripts.all {
        let waits = script.reading.wait.as_ref();
        if let Some(wait) = waits.filter(|wait| wait.kind == WaitKind::Apicheck)
            && script
                .vetted
                .command
                .as_ref()
                .is_some_and(|command| command.apicheck_arguments().is_some())
        {
            conditions
                .deadlines
                .push((script.name().to_owned(), wait.time));
        }
        if script.vetted.outcome == Outcome::Dropped {
            conditions.dropped.push(script.name().to_owned());
        } else if script.vetted.always_passes() {
            conditions.always_passing.push(script.name().to_owned());
        }
    }
    let values = config
        .tracked_files
        .iter()
        .filter_map(|file| file_value(node, file));
    conditions.files = values.collect();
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

pub(crate) fn file_value(node: &Node, file: &TrackedFile) -> Option<FileValue> {
    let path = &file.path.as_ref()?.value;
    let bytes = node.installation.root.read(path, MAX_TRACKED_FILE).ok()?;
    Some(FileValue {
        name: file.name.clone(),
        value: String::from_utf8_lossy(&bytes)
            .split_whitespace()
            .next()?
            .parse()
            .ok()?,
    })
}
