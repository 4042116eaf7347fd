//! The member `failover`.

use serde_json::Value;

use super::{milliseconds, path};
use crate::explain::facts::Facts;
use crate::format::json::object;
use crate::keepalived::failover::{Prediction, Source};

pub(super) fn failover(facts: &Facts) -> Value {
    facts
        .standby
        .failover
        .predictions
        .iter()
        .map(describe)
        .collect()
}

fn describe(prediction: &Prediction) -> Value {
    let moves = prediction.obstacle.is_none();
    let (mut to, mut assumed, mut heard) = (None, None, None);
    if let Some(rival) = &prediction.rival {
        match &rival.source {
            Source::File(file) => to = moves.then(|| path(file)),
            Source::Heard(_) => heard = Some(rival.priority),
            Source::Assumed => assumed = Some(rival.priority),
        }
    }
    let after = if moves { prediction.after() } else { None };
    object(vec![
        ("instance", prediction.instance.name.as_str().into()),
        ("script", prediction.check().into()),
        ("tracked_by", prediction.track.kind.keyword().into()),
        ("healthy_priority", prediction.healthy_priority.into()),
        ("failing_priority", prediction.failing_priority.into()),
        ("moves", moves.into()),
        ("needs_peer_above", prediction.needs_peer_above().into()),
        ("to", to.into()),
        ("after_ms", after.map(milliseconds).into()),
        ("held_when_all_fail", prediction.held_when_all_fail.into()),
        ("assumed_peer_priority", assumed.into()),
        ("heard_peer_priority", heard.into()),
    ])
}
