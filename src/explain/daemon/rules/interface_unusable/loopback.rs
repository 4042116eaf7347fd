//! A loopback interface that is down, so that a check cannot reach its own node.

use super::INTERFACE_UNUSABLE;
use crate::explain::facts::Facts;
use crate::explain::findings::{Finding, Fix, Subject, Thing};
use crate::network::interfaces::LinkState;
use crate::reason::Reason;

/// Only beside a check that cannot connect: a network namespace may do without the interface.
pub(super) fn find(facts: &Facts) -> Option<Finding> {
    let link = facts.network.interfaces.as_ref()?.named("lo")?;
    let cannot_connect = [Reason::ConnectTimeout, Reason::Unreachable].map(Some);
    let mut checks = facts.scripts.checks.iter();
    let failing = checks.find(|check| cannot_connect.contains(&check.reason()))?;
    let name = failing.check.name().to_owned();
    let (subject, severity) = (Subject::Script(name.clone()), facts.node_severity());
    let finding = Finding::new(INTERFACE_UNUSABLE, subject, severity, "lo is down")
        .breaks([Thing::Interface("lo".to_owned()), Thing::Check(name)])
        .evidence("no program can connect to an address of this node")
        .fix(Fix::new().run(facts.network.command("ip") + " link set lo up"));
    (link.state == LinkState::Down).then_some(finding)
}
