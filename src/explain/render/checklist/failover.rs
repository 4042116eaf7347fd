//! A row with the arithmetic of each failover. A guess gets no tick.

use super::{Checklist, Mark};
use crate::explain::facts::Facts;
use crate::explain::standby::rules::no_failover::subject;
use crate::explain::standby::rules::slow_failover::whole;
use crate::keepalived::config::Tracked;
use crate::keepalived::failover::{Obstacle, Prediction, Source};

pub(super) fn rows(facts: &Facts, checklist: &mut Checklist) {
    for prediction in &facts.standby.failover.predictions {
        let is_known_to_move = prediction.obstacle.is_none()
            && !prediction.rival_is_assumed()
            && prediction.holder_that_stays().is_none();
        let seen = if is_known_to_move {
            Mark::Sound
        } else {
            Mark::Neutral
        };
        checklist.summary(&subject(prediction), seen, "failover", describe(prediction));
    }
}

fn describe(prediction: &Prediction) -> String {
    let (check, name) = (prediction.check(), &prediction.instance.name);
    if prediction.obstacle == Some(Obstacle::NeverFails) {
        return format!("{check} never counts as failed, so it never moves the VIP of {name}");
    }
    if prediction.track.weight.value.faults(true) {
        return format!("{name} is in FAULT for as long as {check} passes, because of `reverse`");
    }
    let holder = if prediction.held_when_all_fail {
        "one still"
    } else {
        "none"
    };
    format!(
        "{}\n{}\nif every node fails, {holder} holds it",
        sum(prediction),
        movement(prediction)
    )
}

fn sum(prediction: &Prediction) -> String {
    let (check, name) = (prediction.check(), &prediction.instance.name);
    let event = match prediction.track.kind {
        Tracked::Process => format!("if the process {check} ends"),
        _ => format!("if {check} fails"),
    };
    let Some(failing) = prediction.failing_priority else {
        return format!("{event}, {name} enters FAULT");
    };
    let sum = format!(
        "{event}, {name} goes from priority {} to {failing}",
        prediction.healthy_priority
    );
    match &prediction.rival {
        Some(rival) if !prediction.rival_is_assumed() => {
            format!("{sum}, against a peer's {}", rival.priority)
        }
        _ => sum,
    }
}

fn movement(prediction: &Prediction) -> String {
    if let Some(holder) = prediction.holder_that_stays() {
        let (address, failing) = (holder.address, holder.failing_priority);
        return format!(
            "the VIP leaves {address} only if a peer has more than {failing}, and this node has not"
        );
    }
    let within = prediction.after().map(whole).unwrap_or_default();
    if let Some(priority) = prediction.needs_peer_above() {
        let counting = if prediction.healthy_priority == prediction.instance.priority.value {
            ""
        } else {
            " with its weights"
        };
        return format!(
            "the VIP moves only if a peer has more than {priority}{counting}, then within {within}"
        );
    }
    match (
        &prediction.obstacle,
        prediction.rival.as_ref().map(|rival| &rival.source),
    ) {
        (None, Some(Source::File(file))) => {
            format!(
                "the VIP moves to the node of {} within {within}",
                file.display()
            )
        }
        (None, Some(Source::Heard(sender))) => {
            format!("{sender} holds the VIP; from here it would move there within {within}")
        }
        (None, _) => format!("the VIP moves within {within}, if a peer is running and healthy"),
        (Some(Obstacle::NoPreempt), _) => "the VIP stays, because of nopreempt".to_owned(),
        (Some(Obstacle::NoPeer), _) => "the VIP stays, since no peer has this instance".to_owned(),
        (Some(Obstacle::Reversed), _) => "the VIP stays, because of `reverse`".to_owned(),
        (Some(Obstacle::SyncGroup(member)), _) => {
            format!("the VIP stays with that of {member}, in the same sync group")
        }
        (Some(Obstacle::Priority | Obstacle::NeverFails), _) => "the VIP stays".to_owned(),
    }
}
