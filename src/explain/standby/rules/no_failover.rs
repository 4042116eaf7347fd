//! Failures that leave the VIP where it is.

use std::path::Path;

use crate::explain::facts::Facts;
use crate::explain::findings::{Finding, Findings, Fix, Harm, Kind, Severity, Subject, Thing};
use crate::explain::fixes;
use crate::explain::rule::Rule;
use crate::keepalived::config::{Config, Line};
use crate::keepalived::failover::{Obstacle, Prediction, Source};
use crate::keepalived::priority::weight_to_bridge;

pub(crate) const NO_FAILOVER: &Kind = &Kind {
    id: "no-failover",
    harm: Harm::Later,
    meaning: "A failing check would leave the VIP where it is: the lowered priority is still not \
        below the next node's, `nopreempt` stops that node from taking over, or another \
        member of the sync group holds it back.",
    advice: "Make the weight larger than the gap between the priorities, or use `weight 0` with \
        `nopreempt`. Pass each other node's config with `--peer` for exact sums.",
};

pub(crate) const RULE: Rule = Rule {
    kinds: &[NO_FAILOVER],
    judge,
};

/// What a suggested weight has to spare.
const MARGIN: i32 = 10;

fn judge(facts: &Facts, findings: &mut Findings) {
    let Some(config) = facts.loadable_config() else {
        return;
    };
    let mut found: Vec<Finding> = Vec::new();
    for prediction in &facts.standby.failover.predictions {
        let Some(finding) = on_this_node(facts, config, prediction) else {
            continue;
        };
        // Several instances may share the line that is at fault.
        if !found.iter().any(|known| known.place == finding.place) {
            found.push(finding);
        }
    }
    if found.is_empty() {
        let mut peers = facts
            .config
            .peers
            .iter()
            .zip(&facts.standby.failover.on_peers);
        found.extend(peers.find_map(|(peer, predictions)| on_peer(facts, peer, predictions)));
    }
    if found.is_empty() {
        let mut predictions = facts.standby.failover.predictions.iter();
        found.extend(predictions.find_map(|prediction| on_holder(facts, prediction)));
    }
    findings.extend(found);
}

pub(crate) fn subject(prediction: &Prediction) -> Subject {
    Subject::Failover {
        instance: prediction.instance.name.clone(),
        script: prediction.check().to_owned(),
    }
}

fn on_this_node(facts: &Facts, config: &Config, prediction: &Prediction) -> Option<Finding> {
    let finding = stuck(facts, config, prediction)?;
    Some(finding.then(fixes::reload(facts).say("do the same on every node")))
}

/// The node that sticks is the one with the highest priority, which need not be this one.
fn on_peer(facts: &Facts, peer: &Config, predictions: &[Prediction]) -> Option<Finding> {
    let mut shared = predictions
        .iter()
        .filter(|prediction| prediction.rival.is_some());
    let (prediction, mut finding) =
        shared.find_map(|prediction| Some((prediction, stuck(facts, peer, prediction)?)))?;
    finding.severity = finding.severity.max(Severity::Warning);
    finding.subject = Subject::Instance(prediction.instance.name.clone());
    finding.message = format!("the VIP stays on a peer if {} fails", prediction.check());
    finding.evidence.insert(
        0,
        format!(
            "these sums are on the peer {}",
            peer.files.first()?.display()
        ),
    );
    Some(finding.then("do the same on every node, and reload keepalived there".into()))
}

/// A backup hears the holder's priority. Only in a pair is there no silent node that could take over.
fn on_holder(facts: &Facts, prediction: &Prediction) -> Option<Finding> {
    let holder = prediction.holder_that_stays()?;
    let script = facts.scripts.configured.named(prediction.check());
    if prediction.instance.unicast_peers.len() != 1
        || script.is_some_and(|script| script.is_bonus(facts) || script.reading.stops_keepalived)
    {
        return None;
    }
    let (track, ours) = (&prediction.track, prediction.healthy_priority);
    let weight = track.weight.value.amount;
    let gap = i32::from(holder.failing_priority) - i32::from(ours) + weight.abs();
    let message = format!(
        "the VIP stays on {} if {} fails",
        holder.address,
        prediction.check()
    );
    let fix = fixes::set_weight(track, weight_to_bridge(gap, MARGIN) * weight.signum())
        .then(fixes::reload(facts));
    let finding = Finding::new(NO_FAILOVER, subject(prediction), Severity::Warning, message)
        .inferred()
        .at(&track.weight.line)
        .evidence(format!(
            "it advertises {}; with this weight it falls to {}, against {ours} here",
            holder.priority, holder.failing_priority
        ));
    Some(finding.fix(fix.say("do the same on every node")))
}

fn stuck(facts: &Facts, config: &Config, prediction: &Prediction) -> Option<Finding> {
    let (instance, check) = (&prediction.instance, prediction.check());
    let script = facts.scripts.configured.named(check);
    if prediction.needs_peer_above().is_some()
        || script.is_some_and(|script| script.is_bonus(facts))
    {
        return None;
    }
    let message = format!("the VIP of {} stays when {check} fails", instance.name);
    let finding = Finding::new(NO_FAILOVER, subject(prediction), Severity::Error, message)
        .at(&prediction.track.weight.line);
    let mut finding = match prediction.obstacle.as_ref()? {
        // Other rules say why a script cannot fail, and `reverse` is meant to work this way.
        Obstacle::NeverFails | Obstacle::Reversed => return None,
        Obstacle::NoPeer if may_have_a_peer(facts, prediction) => return None,
        Obstacle::NoPeer => finding
            .at(&instance.line)
            .evidence(format!(
                "no peer has virtual_router_id {}",
                instance.vrid()?
            ))
            .fix("give the other nodes this instance"),
        Obstacle::NoPreempt => no_preempt(facts, prediction, finding),
        Obstacle::Priority => too_light(prediction, finding)?,
        Obstacle::SyncGroup(member) => held_by_group(config, prediction, member, finding)?,
    };
    if script.is_some_and(|script| script.reading.stops_keepalived) {
        finding.severity = Severity::Note;
        finding = finding.evidence("the script may stop keepalived, which does move it");
    } else {
        finding = finding.breaks([Thing::Guard(instance.name.clone())]);
    }
    Some(finding)
}

/// Whether a peer may have the instance in a file that was not read, or a lint of another node's
/// file shows that its router id differs.
fn may_have_a_peer(facts: &Facts, prediction: &Prediction) -> bool {
    facts.config.peers.iter().any(|peer| {
        !peer.left_out.is_empty()
            || facts.settings.lint && peer.counterpart_of(&prediction.instance).is_some()
    })
}

fn no_preempt(facts: &Facts, prediction: &Prediction, mut finding: Finding) -> Finding {
    let (instance, peer) = (&prediction.instance, rival_name(prediction));
    finding = finding.evidence(format!(
        "with `nopreempt`, {peer} does not take over from a lower priority"
    ));
    if prediction.rival_is_assumed() {
        finding = finding
            .evidence("the other nodes are assumed to have `nopreempt` too")
            .inferred();
    }
    if let Some(line) = &instance.nopreempt {
        finding = finding.at(line);
    }
    let fix =
        Fix::new().say("with weight 0 a failing node gives the VIP up, and none takes it back");
    let fix = fix.then(fixes::set_weight(&prediction.track, 0));
    // Weight 0 would bring `all-fail-no-vip`, which matters more than a VIP that comes back.
    match rival_nopreempt(facts, prediction) {
        Some(line) if super::all_fail_no_vip::fails_everywhere_at_once(facts, prediction) => {
            finding.fix(fixes::remove(line, "nopreempt"))
        }
        _ => finding.fix(fix),
    }
}

/// The `nopreempt` line that keeps the rival back. For an assumed rival, it is our own.
fn rival_nopreempt<'a>(facts: &'a Facts, prediction: &'a Prediction) -> Option<&'a Line> {
    let Some(file) = rival_file(prediction) else {
        return prediction.instance.nopreempt.as_ref();
    };
    let mut nodes = facts.config.peers.iter().chain(facts.config());
    let rival = nodes.find(|node| node.files.first().is_some_and(|first| first == file))?;
    rival
        .counterpart_of(&prediction.instance)?
        .nopreempt
        .as_ref()
}

fn too_light(prediction: &Prediction, finding: Finding) -> Option<Finding> {
    let (healthy, failing) = (prediction.healthy_priority, prediction.failing_priority?);
    let (rival, peer) = (prediction.rival.as_ref()?.priority, rival_name(prediction));
    let weight = prediction.track.weight.value.amount;
    let change = i32::from(healthy) - i32::from(failing);
    let gap = i32::from(failing) - i32::from(rival) + weight.abs();
    let why = if failing == rival {
        format!("{failing} is a tie, and the holder wins a tie")
    } else {
        format!("{failing} is still above {rival}")
    };
    let finding = finding
        .evidence(format!(
            "here: {healthy} - {change} = {failing}; {peer}: {rival}"
        ))
        .evidence(why);
    let needed = weight_to_bridge(gap, MARGIN) * weight.signum();
    Some(finding.fix(fixes::set_weight(&prediction.track, needed)))
}

fn held_by_group(
    config: &Config,
    prediction: &Prediction,
    member: &str,
    finding: Finding,
) -> Option<Finding> {
    let (group, member) = (
        config.sync_group_of(&prediction.instance)?,
        config.instance(member)?,
    );
    let (track, name) = (&prediction.track, &member.name);
    let finding = finding.evidence(format!(
        "every member of the sync group {} must want to move",
        group.name
    ));
    if let Some(own) = member.active_tracks().find(|own| own.names_same(track)) {
        let needed = -weight_to_bridge(member.priority.value.into(), 0);
        let finding =
            finding.evidence(format!("{name} still has a higher priority than its peers"));
        return Some(
            finding
                .at(&own.weight.line)
                .fix(fixes::set_weight(own, needed)),
        );
    }
    let mut entry = track.name.to_string();
    if track.weight.line == track.line {
        entry += &format!(" weight {}", track.weight.value.amount);
    }
    let list = format!("{} {{\n    {entry}\n}}", track.kind.keyword());
    let finding = finding.evidence(format!(
        "{name} does not track {}, so its priority does not fall",
        track.name
    ));
    Some(
        finding
            .at(&member.line)
            .fix(fixes::add_to_instance(member, &list)),
    )
}

fn rival_file(prediction: &Prediction) -> Option<&Path> {
    match &prediction.rival.as_ref()?.source {
        Source::File(file) => Some(file),
        Source::Heard(_) | Source::Assumed => None,
    }
}

fn rival_name(prediction: &Prediction) -> String {
    rival_file(prediction).map_or("the next node".to_owned(), |file| {
        file.display().to_string()
    })
}
