//! What the report says of each failover's arithmetic, and of whether a backup could serve the VIP.

use serde_json::{Value, json};

use super::checklist::{Checklist, Mark};
use super::json::milliseconds;
use super::path::why_untested;
use crate::explain::facts::Facts;
use crate::explain::findings::Subject;
use crate::explain::path::observe::VipPath;
use crate::explain::standby::rules::no_failover::subject;
use crate::explain::standby::rules::slow_failover::whole;
use crate::keepalived::config::Tracked;
use crate::keepalived::failover::{KnownBy, Prediction, WhyItStays};

/// A row has a tick only if every node is known to do its part.
pub(super) fn failover_rows(facts: &Facts, checklist: &mut Checklist) {
    for prediction in &facts.standby.failover.predictions {
        let seen = Mark::sound_if(prediction.is_certain());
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
    lines.push(match prediction.held_when_all_fail {
        true => "if every node fails, one still holds it".to_owned(),
        false => "if every node fails, none holds it".to_owned(),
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
    if let Some(why) = &prediction.stays {
        return match why {
            WhyItStays::NoPreempt => "the VIP stays, because of `nopreempt`".to_owned(),
            WhyItStays::NoPeer => "the VIP stays, since no peer has this instance".to_owned(),
            WhyItStays::Reversed => "the VIP stays, because of `reverse`".to_owned(),
            WhyItStays::SyncGroup(member) => {
                format!("the VIP stays with that of `{member}`, in the same sync group")
            }
            WhyItStays::Priority | WhyItStays::NeverFails => "the VIP stays".to_owned(),
        };
    }
    match prediction.rival.as_ref().map(|rival| &rival.known_by) {
        Some(KnownBy::File(file)) => {
            let file = file.display();
            format!("the VIP moves to the node of {file} within {within}")
        }
        Some(KnownBy::Heard(sender)) => {
            let unseen = match prediction.knows_every_node {
                true => "",
                false => "\nother backups are silent; pass their files with --peer to count them",
            };
            format!(
                "{sender} holds the VIP; if this node held it and failed, it would move there within {within}{unseen}"
            )
        }
        _ => format!("the VIP moves within {within}, if a peer is running and healthy"),
    }
}

pub(super) fn readiness_row(facts: &Facts, checklist: &mut Checklist) {
    let mut paths = facts.path.vips.iter();
    let (seen, detail) = match paths.find(|path| path.is_for_api || !path.is_held) {
        Some(path) if path.is_held => readiness_of_peers(facts),
        Some(path) => own_readiness(facts, path),
        None => return,
    };
    checklist.summary(&Subject::Standby, seen, "standby", detail);
}

fn readiness_of_peers(facts: &Facts) -> (Mark, String) {
    let rehearsal = facts.standby.rehearsal.as_ref();
    let peers = rehearsal.map_or(&[][..], |rehearsal| &rehearsal.peers);
    let ready = peers.iter().filter(|peer| peer.works()).count();
    let detail = match peers.len() {
        0 => "no peer was dialled; run `apicheck explain` on each backup".to_owned(),
        all => format!("{ready} of {all} known peers would serve the VIP"),
    };
    (Mark::sound_if(ready > 0 && ready == peers.len()), detail)
}

fn own_readiness(facts: &Facts, path: &VipPath) -> (Mark, String) {
    if let Some(why) = why_untested(facts, path) {
        return (Mark::Neutral, why);
    }
    let rehearsal = facts.standby.rehearsal.as_ref();
    let serves = rehearsal.is_some_and(|rehearsal| rehearsal.own.works());
    let hosts = &path.hosts;
    let answering = hosts.iter().filter(|host| host.answers_node()).count();
    let mut detail = format!("{answering} of {} neighbours answer this node", hosts.len());
    if serves {
        detail += "; its server passes for the VIP";
    }
    if !hosts.iter().any(|host| host.is_gateway) {
        detail += &format!("; no gateway on {}", path.link.name);
    }
    (Mark::sound_if(serves && answering > 0), detail)
}

pub(super) fn standbys_json(facts: &Facts) -> Value {
    let peers = facts.standby.rehearsal.iter().flat_map(|all| &all.peers);
    let entries = peers.map(|peer| json!({ "address": peer.ip, "serves": peer.works() }));
    entries.collect()
}

pub(super) fn failover_json(prediction: &Prediction) -> Value {
    let moves = prediction.stays.is_none();
    let (mut to, mut assumed, mut heard) = (None, None, None);
    if let Some(rival) = &prediction.rival {
        match &rival.known_by {
            KnownBy::File(file) => to = moves.then(|| file.to_string_lossy()),
            KnownBy::Heard(_) => heard = Some(rival.priority),
            KnownBy::Assumed => assumed = Some(rival.priority),
        }
    }
    json!({
        "instance": prediction.instance.name,
        "script": prediction.check(),
        "tracked_by": prediction.track.kind.keyword(),
        "healthy_priority": prediction.healthy_priority,
        "failing_priority": prediction.failing_priority,
        "moves": moves,
        "needs_peer_above": prediction.needs_peer_above(),
        "to": to,
        "after_ms": prediction.after().filter(|_| moves).map(milliseconds),
        "held_when_all_fail": prediction.held_when_all_fail,
        "assumed_peer_priority": assumed,
        "heard_peer_priority": heard,
    })
}
