//! A weight that puts a failing node below every healthy one.

use super::Draft;
use crate::keepalived::config::{Config, Instance, OWNER_PRIORITY};

/// keepalived's limit on a weight.
const HEAVIEST: i32 = 253;
/// Room for a priority to be changed a little later on.
const MARGIN: i32 = 20;
/// The least that is taken off when the other nodes' priorities are not known.
const BLIND: i32 = 100;

/// The weight, which is never 0: that would leave nobody holding the VIP when all nodes fail.
pub fn choose(draft: &mut Draft, config: Option<&Config>, peers: &[Config]) -> i32 {
    let ours = config.map_or(&[][..], |config| &config.instances);
    let theirs = || peers.iter().flat_map(|peer| &peer.instances);
    let (mut amount, mut is_blind) = (0, ours.is_empty());
    for instance in ours {
        let twins = || theirs().filter(|it| it.vrid() == instance.vrid());
        let all = || twins().chain([instance]);
        let highest = all().map(best_priority).max().unwrap_or(0);
        let lowest = all()
            .map(|it| i32::from(it.priority.value))
            .min()
            .unwrap_or(0);
        is_blind |= twins().next().is_none();
        amount = amount.max(match twins().next() {
            Some(_) => highest - lowest + MARGIN,
            None => highest,
        });
        let name = &instance.name;
        if all().any(|it| it.nopreempt.is_some()) {
            draft.remark(format!(
                "delete nopreempt from {name} on every node, or no weight will move its VIP"
            ));
        }
        if instance.priority.value == OWNER_PRIORITY {
            draft.remark(format!(
                "lower the priority of {name} from 255, at which keepalived ignores weights"
            ));
        }
    }
    if is_blind {
        amount = amount.max(theirs().map(best_priority).fold(BLIND, i32::max));
        draft.remark(match ours.is_empty() {
            true => format!("found no vrrp_instance here; the weight moves the VIP if priorities are less than {} apart", amount.min(HEAVIEST)),
            false => "the weight takes a failing node to the lowest priority, since the other nodes' are not known; --peer FILE fits it to them".to_owned(),
        });
    }
    -amount.min(HEAVIEST)
}

/// The priority with all that other checks can add to it.
fn best_priority(instance: &Instance) -> i32 {
    let bonus = |amount: i32, reverse| if reverse { -amount } else { amount }.max(0);
    let bonuses = instance
        .active_scripts()
        .map(|track| bonus(track.weight.value.amount, track.weight.value.reverse));
    i32::from(instance.priority.value) + bonuses.sum::<i32>()
}
