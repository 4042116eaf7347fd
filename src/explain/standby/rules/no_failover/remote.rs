//! Checks that ask another host's apiserver, and so pass while this node's is down.

use std::net::IpAddr;

use super::{NO_FAILOVER, subject};
use crate::explain::facts::Facts;
use crate::explain::findings::{Finding, Severity, Thing};
use crate::explain::scripts::observe::reading::ScriptFacts;
use crate::explain::scripts::observe::reading::probes::Query;
use crate::explain::scripts::rules::scripts::asks_apiserver;
use crate::keepalived::failover::Prediction;

pub(super) fn asks_another_node(facts: &Facts, prediction: &Prediction) -> Option<Finding> {
    let (instance, check) = (&prediction.instance, prediction.check());
    let script = facts.scripts.configured.named(check)?;
    let is_elsewhere = |ip: &IpAddr| match &facts.network.interfaces {
        Some(_) => !facts.network.is_local(*ip) && !facts.vips().contains(ip),
        // Files alone show another node only as a unicast peer.
        None => {
            let source = instance.source.as_ref();
            instance.sends_to(*ip) && source.is_some_and(|own| own.value != *ip)
        }
    };
    let asked = written(script).or_else(|| reached(facts, check))?;
    let host = asked.first().filter(|_| asked.iter().all(is_elsewhere))?;
    if !asks_apiserver(facts, script) || script.is_bonus(facts) {
        return None;
    }
    let message = format!("`{check}` asks {host}, not this node");
    let finding = Finding::new(NO_FAILOVER, subject(prediction), Severity::Warning, message)
        .at(script.line()?)
        .breaks([Thing::Guard(instance.name.clone())])
        .evidence("if this node's server fails, the check still passes and the VIP stays here")
        .evidence(format!(
            "if {host} fails, this node gives up the VIP for no reason"
        ));
    Some(
        finding.fix("make the check on each node ask that node's own server, such as at 127.0.0.1"),
    )
}

/// The addresses that the script names, if it names one for everything that it asks.
fn written(script: &ScriptFacts) -> Option<Vec<IpAddr>> {
    let hosts = script
        .reading
        .probes
        .iter()
        .map(|probe| match &probe.question {
            Query::Http(request) if !request.access.is_rerouted => {
                request.host.trim_matches(['[', ']']).parse().ok()
            }
            _ => probe.host.as_ref()?.parse().ok(),
        });
    hosts
        .collect::<Option<Vec<_>>>()
        .filter(|all| !all.is_empty())
}

/// The addresses that answered when the check's requests were made, which covers host names.
fn reached(facts: &Facts, check: &str) -> Option<Vec<IpAddr>> {
    let examined = facts.scripts.checks.named(check)?;
    let replayed = examined.replay.iter().flat_map(|replay| &replay.trace);
    let asked = examined
        .answers
        .asked
        .iter()
        .flat_map(|answer| &answer.verdict);
    let targets = replayed.chain(asked).flat_map(|verdict| &verdict.targets);
    targets.map(|target| Some(target.address?.ip())).collect()
}
