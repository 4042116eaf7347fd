//! Works out what each failing check would do to the VIP, from all that is known by now.

use crate::explain::facts::Facts;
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

pub(crate) fn observe(facts: &Facts) -> FailoverFacts {
    let Some(config) = facts.examined_config() else {
        return FailoverFacts::default();
    };
    let predict = |node: &Config, conditions: &Conditions, others: &[&Config]| {
        let mut predictions = failover::predict(node, conditions, others);
        predictions.retain(|prediction| facts.covers(prediction.check()));
        predictions
    };
    let peers: Vec<&Config> = facts.config.peers.iter().collect();
    let on_peer = |index: usize| {
        let mut others = peers.clone();
        let peer = std::mem::replace(&mut others[index], config);
        predict(peer, &Conditions::default(), &others)
    };
    // A lint judges a failure on a peer in that peer's own view.
    let judged_here = if facts.settings.lint { 0 } else { peers.len() };
    FailoverFacts {
        predictions: predict(config, &conditions(facts, config), &peers),
        on_peers: (0..judged_here).map(on_peer).collect(),
    }
}

fn conditions(facts: &Facts, config: &Config) -> Conditions {
    let mut conditions = Conditions::default();
    for script in &facts.scripts.configured.all {
        if script.vetted.outcome == Outcome::Dropped {
            conditions.dropped.push(script.name().to_owned());
        } else if script.vetted.always_passes() {
            conditions.always_passing.push(script.name().to_owned());
        }
    }
    let values = config
        .tracked_files
        .iter()
        .filter_map(|file| file_value(facts, file));
    conditions.files = values.collect();
    for instance in &config.instances {
        let masters = facts
            .vrrp
            .wire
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

pub(crate) fn file_value(facts: &Facts, file: &TrackedFile) -> Option<FileValue> {
    let path = &file.path.as_ref()?.value;
    let bytes = facts.installation.root.read(path, MAX_TRACKED_FILE).ok()?;
    Some(FileValue {
        name: file.name.clone(),
        value: String::from_utf8_lossy(&bytes)
            .split_whitespace()
            .next()?
            .parse()
            .ok()?,
    })
}
