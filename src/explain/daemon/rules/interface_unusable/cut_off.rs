//! An interface that is up, and behind which there is nobody.

use super::INTERFACE_UNUSABLE;
use crate::explain::facts::Facts;
use crate::explain::findings::{Finding, Thing};
use crate::explain::vrrp::rules::heard;

pub(super) fn find(facts: &Facts) -> Option<Finding> {
    let pictures = facts.vrrp.wire.pictures.iter();
    let mut lasting = pictures.filter(|picture| picture.has_outlasted_an_election());
    let (picture, gateway) =
        lasting.find_map(|picture| Some((picture, picture.silent_gateway?)))?;
    let link = &picture.link.name;
    let finding = Finding::new(
        INTERFACE_UNUSABLE,
        heard::subject(&picture.instance),
        facts.node_severity(),
        format!("nothing answers on {link}"),
    );
    Some(
        finding
            .inferred()
.breaks([Thing::Interface(link.clone())]).breaks(super::stranded(facts, link))
            .evidence(format!(
                "no host was heard, and neither the gateway {gateway} nor the addresses next to this node's answer"
            ))
            .evidence("a node that is cut off hears no master, and takes the VIP too")
            .fix(format!(
                "check the VLAN of the switch port or the virtual NIC behind {link}"
            )),
    )
}
