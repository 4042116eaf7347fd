//! Failures that leave the VIP where it is.

mod remote;
#[cfg(test)]
mod tests;

use super::all_fail_no_vip::fails_everywhere_at_once;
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
    let mut peers = facts.config.peers.iter().zip(&failover.on_peers);
    let on_peer = peers.find_map(|(peer, predictions)| on_peer(facts, peer, predictions));
    if found.is_empty() && on_peer.is_none() {
        let all = here().chain(failover.on_peers.iter().flatten());
        let mut decisive = all.filter(|prediction| is_moved_by_weight(facts, prediction));
        found.extend(decisive.find_map(|it| on_holder(it).or_else(|| second_failure(it))));
    }
    findings.extend(on_peer.filter(|_| found.is_empty()));
    for finding in found {
        findings.add(finding.then(fixes::reload(facts).say("do the same on every node")));
    }
    findings.extend(here().find_map(|prediction| remote::asks_another_node(facts, prediction)));
}

pub(crate) fn subject(prediction: &Prediction) -> Subject {
    Subject::Failover {
        instance: prediction.instance.name.clone(),
        script: prediction.check().to_owned(),
    }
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
    let needed = weight_to_bridge(gap, MARGIN) * weight.signum();
    fixes::set_weight(&prediction.track, needed)
}

/// The node that sticks is the one with the highest priority, which need not be this one.
fn on_peer(facts: &Facts, peer: &Config, predictions: &[Prediction]) -> Option<Finding> {
    let mut shared = predictions.iter().filter(|it| it.rival.is_some());
    let (prediction, mut finding) =
        shared.find_map(|prediction| Some((prediction, stuck(facts, peer, prediction)?)))?;
    finding.severity = finding.severity.max(Severity::Warning);
    finding.broken.clear();
    finding.message = format!("the VIP stays on a peer if `{}` fails", prediction.check());
    let file = peer.files.first()?.display();
    let place = format!("these priorities apply on the peer {file}");
    finding.evidence.insert(0, place);
    Some(finding.then("do the same on every node, and reload keepalived there".into()))
}

/// A backup hears the holder's priority, and can tell whether it would take over itself.
fn on_holder(prediction: &Prediction) -> Option<Finding> {
    let (holder, ours) = (prediction.holder_that_stays()?, prediction.healthy_priority);
    let (address, check) = (holder.address, prediction.check());
    let message = format!("the VIP stays on {address} if `{check}` fails");
    let doubt = "another backup may take over, but if that one fails too, this node still cannot";
    let finding = NO_FAILOVER
        .warning(subject(prediction), message)
        .inferred()
        .at(&prediction.track.weight.line)
        .evidence(format!(
            "it advertises {}; with this weight it falls to {}, against {ours} here",
            holder.priority, holder.failing_priority
        ))
        .evidence_from((!prediction.knows_every_node).then_some(doubt));
    Some(finding.fix(heavier(prediction, holder.failing_priority, ours)))
}

/// The best backup takes over, but the last one would not take over from a node that still fails.
fn second_failure(prediction: &Prediction) -> Option<Finding> {
    let (None, Some(last)) = (&prediction.stays, &prediction.left_behind) else {
        return None;
    };
    let (check, failing) = (prediction.check(), prediction.failing_priority?);
    let message = format!("the VIP stays if `{check}` fails on two nodes");
    let finding = NO_FAILOVER.warning(subject(prediction), message);
    let finding = finding.at(&prediction.track.weight.line);
    let name = name_of(Some(last));
    if !last.preempts {
        let why = format!("with `nopreempt`, {name} does not take over from a failing node");
        let fix = format!("remove `nopreempt` from {name}");
        return Some(finding.evidence(why).fix(fix));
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
    if prediction.needs_peer_above().is_some() || script.is_some_and(|it| it.is_bonus(facts)) {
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

fn no_preempt(facts: &Facts, prediction: &Prediction, finding: Finding) -> Finding {
    let (instance, peer) = (&prediction.instance, name_of(prediction.rival.as_ref()));
    // Weight 0 would bring `all-fail-no-vip`, which matters more than a VIP that comes back.
    let fix = match rival_nopreempt(facts, prediction) {
        Some(line) if fails_everywhere_at_once(facts, prediction) => {
            fixes::remove(line, "nopreempt")
        }
        _ => Fix::from("with weight 0 a failing node gives the VIP up, and none takes it back")
            .then(fixes::set_weight(&prediction.track, 0)),
    };
    let why = format!("with `nopreempt`, {peer} does not take over from a lower priority");
    let line = instance.nopreempt.as_ref();
    let finding = finding
        .at(line.unwrap_or(&prediction.track.weight.line))
        .evidence(why)
        .fix(fix);
    if !prediction.rival_is_assumed() {
        return finding;
    }
    finding
        .inferred()
        .evidence("the other nodes are assumed to have `nopreempt` too")
}

/// The `nopreempt` line that keeps the rival back. For an assumed rival, it is this node's.
fn rival_nopreempt<'a>(facts: &'a Facts, prediction: &'a Prediction) -> Option<&'a Line> {
    let KnownBy::File(file) = &prediction.rival.as_ref()?.known_by else {
        return prediction.instance.nopreempt.as_ref();
    };
    let mut nodes = facts.config.peers.iter().chain(facts.config());
    let rival = nodes.find(|node| node.files.first().is_some_and(|first| first == file))?;
    let theirs = rival.counterpart_of(&prediction.instance)?;
    theirs.nopreempt.as_ref()
}

fn too_light(prediction: &Prediction, finding: Finding) -> Option<Finding> {
    let (healthy, failing) = (prediction.healthy_priority, prediction.failing_priority?);
    let rival = prediction.rival.as_ref()?;
    let (peer, rival) = (name_of(Some(rival)), rival.priority);
    let change = i32::from(healthy) - i32::from(failing);
    let why = if failing == rival {
        format!("{failing} is a tie, and the holder wins a tie")
    } else {
        format!("{failing} is still above {rival}")
    };
    let sums = format!("here: {healthy} - {change} = {failing}; {peer}: {rival}");
    // One weight must take a failing node below every other, so that a second failure is covered.
    let lowest = prediction.left_behind.as_ref().map(|last| last.priority);
    let fix = heavier(prediction, failing, lowest.unwrap_or(rival));
    Some(finding.evidence(sums).evidence(why).fix(fix))
}

fn held_by_group(
    config: &Config,
    prediction: &Prediction,
    member: &str,
    finding: Finding,
) -> Option<Finding> {
    let group = &config.sync_group_of(&prediction.instance)?.name;
    let (track, name, member) = (&prediction.track, member, config.instance(member)?);
    let rule = format!("every member of the sync group `{group}` must want to move");
    let finding = finding.evidence(rule);
    if let Some(own) = member.same_track(track) {
        let fix = fixes::set_weight(own, -weight_to_bridge(member.priority.value.into(), 0));
        let why = format!("`{name}` still has a higher priority than its peers");
        return Some(finding.at(&own.weight.line).evidence(why).fix(fix));
    }
    let mut entry = track.name.to_string();
    if track.weight.line == track.line {
        entry += &format!(" weight {}", track.weight.value.amount);
    }
    let list = format!("{} {{\n    {entry}\n}}", track.kind.keyword());
    let (check, fix) = (&track.name, fixes::add_to_instance(member, &list));
    let why = format!("`{name}` does not track `{check}`, so its priority does not fall");
    Some(finding.at(&member.line).evidence(why).fix(fix))
}

fn name_of(rival: Option<&Rival>) -> String {
    match rival.map(|rival| &rival.known_by) {
        Some(KnownBy::File(file)) => file.display().to_string(),
        _ => "the next node".to_owned(),
    }
}
