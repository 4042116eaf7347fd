//! A row with the arithmetic of each failover. It has a tick only if every node is known to do its part.

use super::{Checklist, Mark};
use crate::explain::facts::Facts;
use crate::explain::standby::rules::no_failover::subject;
use crate::explain::standby::rules::slow_failover::whole;
use crate::keepalived::config::Tracked;
use crate::keepalived::failover::{KnownBy, Prediction, WhyItStays};

pub(super) fn rows(facts: &Facts, checklist: &mut Checklist) {
    for prediction in &facts.standby.failover.predictions {
        let seen = if prediction.is_certain() {
            Mark::Sound
        } else {
            Mark::Neutral
        };
        checklist.summary(&subject(prediction), seen, "failover", describe(prediction));
    }
}

fn describe(prediction: &Prediction) -> String {
    let (check, name) = (prediction.check(), &prediction.instance.name);
    if prediction.stays == Some(WhyItStays::NeverFails) {
        return format!("`{check}` never counts as failed, so it never moves the VIP of `{name}`");
    }
    if prediction.track.weight.value.faults(true) {
        return format!(
            "`{name}` is in FAULT for as long as `{check}` passes, because of `reverse`"
        );
    }
    let mut lines = vec![sum(prediction), movement(prediction)];
    if let Some(priority) = prediction.tied_backups {
        lines.push(format!(
            "two backups have priority {priority}, so both may take the VIP for a moment; give each its own"
        ));
    }
    lines.push(if prediction.held_when_all_fail {
        "if every node fails, one still holds it".to_owned()
    } else {
        "if every node fails, none holds it".to_owned()
    });
    lines.join("\n")
}

fn sum(prediction: &Prediction) -> String {
    let (check, name) = (prediction.check(), &prediction.instance.name);
    let event = match prediction.track.kind {
        Tracked::Process => format!("if the process `{check}` ends"),
        _ => format!("if `{check}` fails"),
    };
    let (healthy, Some(failing)) = (prediction.healthy_priority, prediction.failing_priority)
    else {
        return format!("{event}, `{name}` enters FAULT");
    };
    let sum = format!("{event}, `{name}` goes from priority {healthy} to {failing}");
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
            "the VIP leaves {address} only for a priority above {failing}, which this node lacks"
        );
    }
    let within = prediction.after().map(whole).unwrap_or_default();
    if let Some(priority) = prediction.needs_peer_above() {
        let has_bonus = prediction.healthy_priority != prediction.instance.priority.value;
        let counting = if has_bonus { " with its weights" } else { "" };
        return format!(
            "the VIP moves only if a peer has more than {priority}{counting}, then within {within}"
        );
    }
    match (
        &prediction.stays,
        prediction.rival.as_ref().map(|rival| &rival.known_by),
    ) {
        (None, Some(KnownBy::File(file))) => {
            format!(
                "the VIP moves to the node of {} within {within}",
                file.display()
            )
        }
        (None, Some(KnownBy::Heard(sender))) => {
            let unseen = "\nother backups are silent; pass their files with --peer to count them";
            let unseen = if prediction.knows_every_node {
                ""
            } else {
                unseen
            };
            format!(
                "{sender} holds the VIP; if this node held it and failed, it would move there within {within}{unseen}"
            )
        }
        (None, _) => format!("the VIP moves within {within}, if a peer is running and healthy"),
        (Some(WhyItStays::NoPreempt), _) => "the VIP stays, because of `nopreempt`".to_owned(),
        (Some(WhyItStays::NoPeer), _) => {
            "the VIP stays, since no peer has this instance".to_owned()
        }
        (Some(WhyItStays::Reversed), _) => "the VIP stays, because of `reverse`".to_owned(),
        (Some(WhyItStays::SyncGroup(member)), _) => {
            format!("the VIP stays with that of `{member}`, in the same sync group")
        }
        (Some(WhyItStays::Priority | WhyItStays::NeverFails), _) => "the VIP stays".to_owned(),
    }
}
