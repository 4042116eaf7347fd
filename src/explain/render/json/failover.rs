//! The member `failover`.

use serde_json::{Value, json};

use super::{milliseconds, path};
use crate::explain::facts::Facts;
use crate::keepalived::failover::{KnownBy, Prediction};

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
    let moves = prediction.stays.is_none();
    let (mut to, mut assumed, mut heard) = (None, None, None);
    if let Some(rival) = &prediction.rival {
        match &rival.known_by {
            KnownBy::File(file) => to = moves.then(|| path(file)),
            KnownBy::Heard(_) => heard = Some(rival.priority),
            KnownBy::Assumed => assumed = Some(rival.priority),
        }
    }
    let after = if moves { prediction.after() } else { None };
    json!({
        "instance": prediction.instance.name.as_str(),
        "script": prediction.check(),
        "tracked_by": prediction.track.kind.keyword(),
        "healthy_priority": prediction.healthy_priority,
        "failing_priority": prediction.failing_priority,
        "moves": moves,
        "needs_peer_above": prediction.needs_peer_above(),
        "to": to,
        "after_ms": after.map(milliseconds),
        "held_when_all_fail": prediction.held_when_all_fail,
        "assumed_peer_priority": assumed,
        "heard_peer_priority": heard,
    })
}
