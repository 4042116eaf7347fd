//! An interface that is up, and behind which there is nobody.

use super::heard;
use crate::explain::daemon::rules::interface_unusable::{INTERFACE_UNUSABLE, stranded};
use crate::explain::facts::Facts;
use crate::explain::findings::{Findings, Thing};
use crate::explain::rule::Rule;

pub(crate) const RULE: Rule = Rule { kinds: &[], judge };

fn judge(facts: &Facts, findings: &mut Findings) {
    let groups = facts.vrrp.wire.groups.iter();
    let mut lasting = groups.filter(|group| group.has_outlasted_an_election());
    let Some((group, gateway)) = lasting.find_map(|it| Some((it, it.silent_gateway?))) else {
        return;
    };
    let link = &group.link.name;
    let message = format!("nothing answers on {link}");
    let finding = heard::fault(INTERFACE_UNUSABLE, facts, &group.instance, message)
        .inferred()
        .breaks([Thing::Interface(link.clone())])
        .breaks(stranded(facts, link))
        .evidence(format!("no host was heard, and neither the gateway {gateway} nor the addresses next to this node's answer"))
        .evidence("a node that is cut off hears no master, and takes the VIP too")
        .fix(format!("check the VLAN of the switch port or the virtual NIC behind {link}"));
    findings.add(finding);
}
