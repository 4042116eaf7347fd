//! An interface that is up, and behind which there is nobody.

use super::INTERFACE_UNUSABLE;
use crate::explain::facts::Facts;
use crate::explain::findings::{Finding, Subject, Thing};

pub(super) fn find(facts: &Facts) -> Option<Finding> {
    let groups = facts.vrrp.wire.groups.iter();
    let mut lasting = groups.filter(|group| group.has_outlasted_an_election());
    let (group, gateway) = lasting.find_map(|group| Some((group, group.silent_gateway?)))?;
    let link = &group.link.name;
    let finding = Finding::new(
        INTERFACE_UNUSABLE,
        Subject::Instance(group.instance.name.clone()),
        facts.node_severity(),
        format!("nothing answers on {link}"),
    );
    Some(
        finding
            .inferred()
            .breaks([Thing::Interface(link.clone())])
            .breaks(super::stranded(facts, link))
            .evidence(format!(
                "no host was heard, and neither the gateway {gateway} nor the \
                    addresses next to this node's answer"
            ))
            .evidence("a node that is cut off hears no master, and takes the VIP too")
            .fix(format!(
                "check the VLAN of the switch port or the virtual NIC behind {link}"
            )),
    )
}
