//! A weight that puts a failing node below every healthy one.

use super::remarks::Remarks;
use crate::keepalived::config::{Config, Instance, MAX_WEIGHT};
use crate::keepalived::priority::{self, weight_to_bridge};

/// Room for a priority to be changed a little later on.
const MARGIN: i32 = 20;
/// The least that is taken off when the other nodes' priorities are not known.
const BLIND: i32 = 100;

/// The weight, which is never 0: that would leave nobody holding the VIP when all nodes fail.
pub(super) fn choose(config: Option<&Config>, peers: &[Config], remarks: &mut Remarks) -> i32 {
    let ours = config.map_or(&[][..], |config| &config.instances);
    let theirs: Vec<&Instance> = peers.iter().flat_map(|peer| &peer.instances).collect();
    let (mut amount, mut is_blind) = (0, ours.is_empty());
    for instance in ours {
        let mut group = theirs.clone();
        group.retain(|peer| peer.vrid() == instance.vrid());
        is_blind |= group.is_empty();
        group.push(instance);
        amount = amount.max(amount_for(&group));

        let name = &instance.name;
        if group.iter().any(|member| member.nopreempt.is_some()) {
            remarks.add(format!(
                "Delete `nopreempt` from `{name}` on every node. With it, a failing node keeps the VIP."
            ));
        }
        if instance.is_owner() {
            remarks.add(format!(
                "Lower the priority of `{name}` from 255. At 255 keepalived ignores the check's weight."
            ));
        }
    }
    if is_blind {
        let priorities = theirs.into_iter().map(priority::highest);
        amount = priorities.fold(amount.max(BLIND), i32::max);
    }
    amount = amount.min(MAX_WEIGHT);
    if ours.is_empty() {
        remarks.add(format!(
            "This node has no vrrp_instance yet. Keep the nodes' priorities less than {amount} \
             apart, or a failing node will keep the VIP."
        ));
    } else if is_blind {
        remarks.add(
            "The other nodes' priorities are not known, so the weight takes a failing node to the \
             lowest priority. Give --peer FILE to fit the weight to them.",
        );
    }
    -amount
}

/// What takes any of the instances that share a VIP below the others. One alone loses all it has.
fn amount_for(group: &[&Instance]) -> i32 {
    let highest = group.iter().map(|member| priority::highest(member)).max();
    let lowest = group.iter().map(|member| member.priority.value).min();
    match (highest, lowest) {
        (Some(highest), Some(lowest)) if group.len() > 1 => {
            weight_to_bridge(highest - i32::from(lowest), MARGIN)
        }
        _ => highest.unwrap_or(0),
    }
}
