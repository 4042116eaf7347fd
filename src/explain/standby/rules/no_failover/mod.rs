//! Failures that leave the VIP where it is.

mod remote;
#[cfg(test)]
mod tests;

use crate::explain::facts::Facts;
use crate::explain::findings::{
    Finding, FindingKind, Findings, Fix, Harm, Severity, Subject, Thing,
};
use crate::explain::fixes;
use crate::explain::rule::Rule;
use crate::keepalived::config::{Config, Line};
use crate::keepalived::failover::{KnownBy, Prediction, Rival, WhyItStays};
use crate::keepalived::priority::weight_to_bridge;

pub(crate) const NO_FAILOVER: &FindingKind = &FindingKind {
    id: "no-failover",
    harm: Harm::Later,
    meaning: "A failing check would leave the VIP where it is: the lowered priority is still not \
        below the next node's, `nopreempt` stops that node from taking over, another \
        member of the sync group holds it back, or the check asks another node. It is a warning \
        where it takes a failure on another node, or a second failure.",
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
    let failover = &facts.standby.failover;
    let here = || failover.predictions.iter();
    let mut found: Vec<Finding> = Vec::new();
    for finding in here().filter_map(|prediction| stuck(facts, config, prediction)) {
        // Several instances may share the line that is at fault.
        if !found.iter().any(|known| known.place == finding.place) {
            found.push(finding);
        }
    }
    if found.is_empty() {
        let mut peers = facts.config.peers.iter().zip(&failover.on_peers);
        findings.extend(
            peers
                .find_map(|(peer, predictions)| on_peer(facts, peer, predictions))
                .or_else(|| {
                    let all = here().chain(failover.on_peers.iter().flatten());
                    let mut decisive =
                        all.filter(|prediction| is_moved_by_weight(facts, prediction));
                    let finding =
                        decisive.find_map(|it| on_holder(it).or_else(|| second_failure(it)))?;
                    Some(on_every_node(facts, finding))
                }),
        );
    }
    findings.extend(
        found
            .into_iter()
            .map(|finding| on_every_node(facts, finding)),
    );
    findings.extend(here().find_map(|prediction| remote::asks_another_node(facts, prediction)));
}

pub(crate) fn subject(prediction: &Prediction) -> Subject {
    Subject::Failover {
        instance: prediction.instance.name.clone(),
        script: prediction.check().to_owned(),
    }
}

fn on_every_node(facts: &Facts, finding: Finding) -> Finding {
    finding.then(fixes::reload(facts).say("do the same on every node"))
}

/// Whether the weight of a check is meant to move the VIP, and nothing else does.
fn is_moved_by_weight(facts: &Facts, prediction: &Prediction) -> bool {
    let script = facts.scripts.configured.named(prediction.check());
    script.is_none_or(|script| !script.is_bonus(facts) && !script.reading.stops_keepalived)
}

/// The edit after which a node that fails to `failing` is below `rival`.
fn heavier(prediction: &Prediction, failing: u8, rival: u8) -> Fix {
    let weight = prediction.track.weight.value.amount;
    let gap = i32::from(failing) - i32::from(rival) + weight.abs();
    fixes::set_weight(
        &prediction.track,
        weight_to_bridge(gap, MARGIN) * weight.signum(),
    )
}

/// The node that sticks is the one with the highest priority, which need not be this one.
fn on_peer(facts: &Facts, peer: &Config, predictions: &[Prediction]) -> Option<Finding> {
    let mut shared = predictions
        .iter()
        .filter(|prediction| prediction.rival.is_some());
    let (prediction, mut finding) =
        shared.find_map(|prediction| Some((prediction, stuck(facts, peer, prediction)?)))?;
    finding.severity = finding.severity.max(Severity::Warning);
    finding.broken.clear();
    finding.message = format!("the VIP stays on a peer if `{}` fails", prediction.check());
    finding.evidence.insert(
        0,
        format!(
            "these priorities apply on the peer {}",
            peer.files.first()?.display()
        ),
    );
    Some(finding.then("do the same on every node, and reload keepalived there".into()))
}

/// A backup hears the holder's priority, and can tell whether it would take over itself.
fn on_holder(prediction: &Prediction) -> Option<Finding> {
    let (holder, ours) = (prediction.holder_that_stays()?, prediction.healthy_priority);
    let message = format!(
        "the VIP stays on {} if `{}` fails",
        holder.address,
        prediction.check()
    );
    let mut finding = Finding::new(NO_FAILOVER, subject(prediction), Severity::Warning, message)
        .inferred()
        .at(&prediction.track.weight.line)
        .evidence(format!(
            "it advertises {}; with this weight it falls to {}, against {ours} here",
            holder.priority, holder.failing_priority
        ));
    if !prediction.knows_every_node {
        finding = finding.evidence(
            "another backup may take over, but if that one fails too, this node still cannot",
        );
    }
    Some(finding.fix(heavier(prediction, holder.failing_priority, ours)))
}

/// The best backup takes over, but the last one would not take over from a node that still fails.
fn second_failure(prediction: &Prediction) -> Option<Finding> {
    let last = prediction
        .left_behind
        .as_ref()
        .filter(|_| prediction.stays.is_none());
    let (last, failing) = (last?, prediction.failing_priority?);
    let message = format!(
        "the VIP stays if `{}` fails on two nodes",
        prediction.check()
    );
    let finding = Finding::new(NO_FAILOVER, subject(prediction), Severity::Warning, message)
        .at(&prediction.track.weight.line);
    let name = name_of(Some(last));
    if !last.preempts {
        let finding = finding.evidence(format!(
            "with `nopreempt`, {name} does not take over from a failing node"
        ));
        return Some(finding.fix(format!("remove `nopreempt` from {name}")));
    }
    let (healthy, lowest) = (prediction.healthy_priority, last.priority);
    let finding = finding.evidence(format!(
        "a failing node falls from {healthy} to {failing}, and the {lowest} of {name} is not above that"
    ));
    Some(finding.fix(heavier(prediction, failing, lowest)))
}

fn stuck(facts: &Facts, config: &Config, prediction: &Prediction) -> Option<Finding> {
    let (instance, check) = (&prediction.instance, prediction.check());
    let script = facts.scripts.configured.named(check);
    if prediction.needs_peer_above().is_some()
        || script.is_some_and(|script| script.is_bonus(facts))
    {
        return None;
    }
    let message = format!("the VIP of `{}` stays when `{check}` fails", instance.name);
    let finding = Finding::new(NO_FAILOVER, subject(prediction), Severity::Error, message)
        .at(&prediction.track.weight.line);
    let mut finding = match prediction.stays.as_ref()? {
        // Other rules say why a script cannot fail, and `reverse` is meant to work this way.
        WhyItStays::NeverFails | WhyItStays::Reversed => return None,
        WhyItStays::NoPeer if may_have_a_peer(facts, prediction) => return None,
        WhyItStays::NoPeer => finding
            .at(&instance.line)
            .follows([Thing::Adverts(instance.name.clone())])
            .evidence(format!(
                "no peer has virtual_router_id {}",
                instance.vrid()?
            ))
            .fix("give the other nodes this instance"),
        WhyItStays::NoPreempt => no_preempt(facts, prediction, finding),
        WhyItStays::Priority => too_light(prediction, finding)?,
        WhyItStays::SyncGroup(member) => held_by_group(config, prediction, member, finding)?,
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
    let (instance, peer) = (&prediction.instance, name_of(prediction.rival.as_ref()));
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
    let KnownBy::File(file) = &prediction.rival.as_ref()?.known_by else {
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
    let (rival, peer) = (
        prediction.rival.as_ref()?.priority,
        name_of(prediction.rival.as_ref()),
    );
    let change = i32::from(healthy) - i32::from(failing);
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
    // One weight must take a failing node below every other, so that a second failure is covered.
    let lowest = prediction
        .left_behind
        .as_ref()
        .map_or(rival, |last| last.priority);
    Some(finding.fix(heavier(prediction, failing, lowest)))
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
        "every member of the sync group `{}` must want to move",
        group.name
    ));
    if let Some(own) = member.active_tracks().find(|own| own.names_same(track)) {
        let needed = -weight_to_bridge(member.priority.value.into(), 0);
        let finding = finding.evidence(format!(
            "`{name}` still has a higher priority than its peers"
        ));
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
        "`{name}` does not track `{}`, so its priority does not fall",
        track.name
    ));
    Some(
        finding
            .at(&member.line)
            .fix(fixes::add_to_instance(member, &list)),
    )
}

fn name_of(rival: Option<&Rival>) -> String {
    match rival.map(|rival| &rival.known_by) {
        Some(KnownBy::File(file)) => file.display().to_string(),
        _ => "the next node".to_owned(),
    }
}
