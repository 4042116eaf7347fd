//! `no-failover`, `slow-failover` and `all-fail-no-vip`: the sums, put into words.

use std::time::Duration;

use super::{Examined, Subject, error_if};
use crate::explain::finding::{Finding, FindingId, Findings, Severity};
use crate::format::time::{millis, span};
use crate::keepalived::config::{Config, DEFAULT_PRIORITY, MAX_WEIGHT, Script};
use crate::keepalived::failover::{self, Obstacle, Prediction};

/// A failover that can take longer than this gets a note.
const SLOW: Duration = Duration::from_secs(30);
/// What a suggested weight has to spare.
const MARGIN: i32 = 10;

pub fn examine(subject: &Subject, scripts: &[Examined], findings: &mut Findings) {
    let mut found: Vec<Finding> = Vec::new();
    for prediction in failover::predict(subject.config, subject.scripts, subject.peers) {
        let script = scripts
            .iter()
            .find(|it| it.vetted.script.name == prediction.script);
        let Some(script) = script.filter(|_| subject.covers(&prediction.script)) else {
            continue;
        };
        let stuck = stuck(&prediction).map(|mut finding| {
            if script.reading.stops_keepalived {
                finding.severity = Severity::Note;
                finding
                    .evidence
                    .push("the script may stop keepalived, which does move it".into());
            }
            finding
        });
        let slow = slow(&prediction, &script.vetted.script);
        for finding in [stuck, slow, nobody(&prediction)].into_iter().flatten() {
            let same = |it: &Finding| {
                it.id == finding.id && it.severity == finding.severity && it.place == finding.place
            };
            if !found.iter().any(same) {
                found.push(finding);
            }
        }
    }
    if found.iter().all(|it| it.id != FindingId::NoFailover) {
        found.extend((0..subject.peers.len()).find_map(|index| stuck_on_peer(subject, index)));
    }
    findings.found.append(&mut found);
}

/// The node that sticks is the one with the highest priority, which need not be this one.
fn stuck_on_peer(subject: &Subject, index: usize) -> Option<Finding> {
    let mut others: Vec<&Config> = subject.peers.iter().collect();
    let peer = std::mem::replace(&mut others[index], subject.config);
    let predictions = failover::predict_among(peer, &[], &others);
    let shared = predictions
        .iter()
        .filter(|it| it.rival.is_some() && subject.covers(&it.script));
    let mut finding = shared.filter_map(stuck).next()?;
    finding.severity = Severity::Warning;
    finding.message = format!(
        "on the peer {}, {}",
        peer.files.first()?.display(),
        finding.message
    );
    Some(finding)
}

fn stuck(prediction: &Prediction) -> Option<Finding> {
    let Prediction {
        instance,
        script,
        track,
        ..
    } = prediction;
    let (weight, name) = (track.weight.value.amount, &instance.name);
    let is_assumed = prediction.assumed_peer_priority.is_some();
    let mut line = &track.weight.line;
    let mut is_certain = true;
    let mut evidence = Vec::new();
    let (why, fix) = match prediction.obstacle? {
        Obstacle::NeverFails => return None,
        // That is what `reverse` is for.
        Obstacle::Reversed => return None,
        Obstacle::NoPeer => {
            line = &instance.line;
            let id = instance.vrid()?;
            (
                format!("no peer has virtual_router_id {id}"),
                format!("virtual_router_id {id}    # on every node"),
            )
        }
        Obstacle::NoPreempt => {
            line = instance.nopreempt.as_ref().unwrap_or(line);
            if is_assumed {
                evidence.push("the other nodes are assumed to have `nopreempt` too".to_owned());
            }
            (
                format!(
                    "with `nopreempt`, {} does not take over from a lower priority",
                    peer(prediction)
                ),
                "weight 0    # or remove `nopreempt` on every node".to_owned(),
            )
        }
        Obstacle::Priority => {
            let (failing, rival) = (
                prediction.failing_priority?,
                prediction.rival.as_ref()?.priority,
            );
            let (healthy, peer) = (prediction.healthy_priority, peer(prediction));
            let change = i32::from(healthy) - i32::from(failing);
            evidence.push(format!(
                "here: {healthy} - {change} = {failing}; {peer}: {rival}"
            ));
            if is_assumed {
                evidence.push(format!(
                    "{rival} is assumed; give each other node's config with --peer"
                ));
                // A weight of 1 can only ever part equal priorities, as where none is set.
                is_certain = weight.abs() == 1 && instance.priority.value > DEFAULT_PRIORITY;
            }
            let gap = i32::from(failing) - i32::from(rival) + weight.abs();
            let needed = (gap + MARGIN).min(MAX_WEIGHT) * weight.signum();
            let why = match failing == rival {
                true => format!("{failing} is a tie with {peer}, and the holder wins a tie"),
                false => format!("{failing} is still above {rival}"),
            };
            (why, format!("weight {needed}    # on every node"))
        }
    };
    let message = format!("the VIP of {name} stays when {script} fails: {why}");
    let mut finding = Finding::new(FindingId::NoFailover, error_if(is_certain), message);
    finding.evidence = evidence;
    finding = finding.at(line.into()).fix(fix);
    Some(if is_assumed {
        finding.inferred()
    } else {
        finding
    })
}

fn peer(prediction: &Prediction) -> String {
    let file = prediction.rival.as_ref().and_then(|it| it.file.as_ref());
    file.map_or("the next node".to_owned(), |file| {
        file.display().to_string()
    })
}

fn slow(prediction: &Prediction, script: &Script) -> Option<Finding> {
    let after = prediction.after.filter(|after| *after > SLOW)?;
    let whole = |time: Duration| span(time.as_millis().div_ceil(1000) as u64);
    let (fall, period) = (script.fall, millis(script.period()));
    let noticing = failover::detection(script);
    let message = format!(
        "the VIP takes up to {} to move when {} fails",
        whole(after),
        script.name
    );
    let finding = Finding::new(FindingId::SlowFailover, Severity::Note, message)
        .at((script.interval.as_ref().map_or(&script.line, |it| &it.line)).into())
        .evidence(format!(
            "fall {fall} x interval {period} = {}; up to {} if the runs hang; then {} for the election",
            whole(script.period() * fall),
            whole(noticing),
            whole(after - noticing),
        ));
    Some(finding.fix(match noticing > after / 2 {
        true => "interval 3\ntimeout 3\nfall 2",
        false => "lower preempt_delay or advert_int",
    }))
}

fn nobody(prediction: &Prediction) -> Option<Finding> {
    if prediction.held_when_all_fail {
        return None;
    }
    let Prediction {
        instance,
        script,
        track,
        ..
    } = prediction;
    let message = format!(
        "nobody holds the VIP of {} when {script} fails on every node",
        instance.name
    );
    let rival = prediction
        .rival
        .as_ref()
        .map_or(0, |it| i32::from(it.priority));
    let gap = (i32::from(prediction.healthy_priority) - rival).abs();
    let mut fix = format!(
        "weight -{}    # on every node",
        (gap + 2 * MARGIN).min(MAX_WEIGHT)
    );
    if instance.nopreempt.is_some() {
        fix += ", and remove `nopreempt`";
    }
    let finding = Finding::new(FindingId::AllFailNoVip, Severity::Warning, message)
        .at((&track.weight.line).into())
        .evidence("with weight 0, which is the default, a failing node gives the VIP up")
        .evidence(
            "an etcd outage fails every node, and so does the time before the first `kubeadm init`",
        );
    Some(finding.fix(fix))
}
