//! A loopback interface that is down, so that a check cannot reach its own node.

use super::INTERFACE_UNUSABLE;
use crate::explain::facts::Facts;
use crate::explain::findings::{Finding, Fix, Subject, Thing};
use crate::explain::scripts::observe::checks::CheckFacts;
use crate::network::interfaces::{Interfaces, LinkState};
use crate::reason::Reason;

/// Only beside a check that it fails: a network namespace may do without the interface.
pub(super) fn find(facts: &Facts, interfaces: &Interfaces) -> Option<Finding> {
    (interfaces.named("lo")).filter(|link| link.state == LinkState::Down)?;
    let mut checks = facts.scripts.checks.iter();
    let failing = checks.find(|check| cannot_reach_this_node(facts, check))?;
    let subject = Subject::Script(failing.check.name().to_owned());
    let ip = facts.network.command("ip");
    Some(
        Finding::new(
            INTERFACE_UNUSABLE,
            subject,
            facts.node_severity(),
            "lo is down",
        )
        .breaks([
            Thing::Interface("lo".to_owned()),
            Thing::Check(failing.check.name().to_owned()),
        ])
        .evidence("no program can connect to an address of this node")
        .fix(Fix::new().run(format!("{ip} link set lo up"))),
    )
}

fn cannot_reach_this_node(facts: &Facts, check: &CheckFacts) -> bool {
    let asked = check.failed_question().map(|(answer, _)| &answer.target);
    let mut targets = (check.probe.iter().flat_map(|probe| &probe.targets)).chain(asked);
    matches!(
        check.reason(),
        Some(Reason::ConnectTimeout | Reason::Unreachable)
    ) && targets.any(|target| {
        target.host() == "localhost" || target.ip().is_some_and(|ip| facts.network.is_local(ip))
    })
}
