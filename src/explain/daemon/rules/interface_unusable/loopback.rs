//! A loopback interface that is down, so that a check cannot reach its own node.

use super::INTERFACE_UNUSABLE;
use crate::explain::facts::Facts;
use crate::explain::findings::{Finding, Fix, Subject, Thing};
use crate::network::interfaces::{Interfaces, LinkState};
use crate::reason::Reason;

/// Only beside a check that cannot connect: a network namespace may do without the interface.
pub(super) fn find(facts: &Facts, interfaces: &Interfaces) -> Option<Finding> {
    (interfaces.named("lo")).filter(|link| link.state == LinkState::Down)?;
    let mut checks = facts.scripts.checks.iter();
    let failing = checks.find(|check| {
        matches!(
            check.reason(),
            Some(Reason::ConnectTimeout | Reason::Unreachable)
        )
    })?;
    let name = failing.check.name().to_owned();
    let (subject, ip) = (Subject::Script(name.clone()), facts.network.command("ip"));
    let finding = Finding::new(
        INTERFACE_UNUSABLE,
        subject,
        facts.node_severity(),
        "lo is down",
    )
    .breaks([Thing::Interface("lo".to_owned()), Thing::Check(name)])
    .evidence("no program can connect to an address of this node");
    Some(finding.fix(Fix::new().run(format!("{ip} link set lo up"))))
}
