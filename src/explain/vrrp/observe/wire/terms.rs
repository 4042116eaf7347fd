//! What two nodes must agree on, compared between our config and another node's advert.

use crate::keepalived::config::{AuthType, Instance};
use crate::network::advert::{Authentication, Packet};

/// Older releases of keepalived leave further addresses out of their adverts.
const ALWAYS_ADVERTISED: usize = 20;

/// Something that makes keepalived ignore an advert.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Difference {
    /// One side multicasts and the other does not, or they use different groups.
    Destination,
    RouterId,
    Version,
    AuthType,
    Password,
    /// Only in VRRP 2. In VRRP 3 a backup learns the master's.
    Interval,
    Addresses,
}

pub(super) fn differences(instance: &Instance, packet: &Packet) -> Vec<Difference> {
    let advert = &packet.advert;
    let mut found = Vec::new();
    let goes_our_way = if instance.is_unicast() {
        !packet.destination.is_multicast()
    } else {
        packet.destination == instance.multicast_group.value
    };
    if !goes_our_way {
        found.push(Difference::Destination);
    }
    if instance.vrid() != Some(advert.router_id) {
        found.push(Difference::RouterId);
    }
    if instance.version.value != advert.version {
        found.push(Difference::Version);
    } else if advert.version == 2 {
        found.extend(authentication(instance, advert.authentication));
        if instance.advert_int.value != advert.interval {
            found.push(Difference::Interval);
        }
    }
    let ours = instance.advertised();
    let count = ours.clone().count();
    let are_same = count == advert.addresses.len()
        && ours
            .into_iter()
            .all(|address| advert.addresses.contains(&address.ip));
    if !are_same && count <= ALWAYS_ADVERTISED {
        found.push(Difference::Addresses);
    }
    found
}

fn authentication(instance: &Instance, theirs: Authentication) -> Option<Difference> {
    let ours = instance.authentication.as_ref();
    match (
        ours.map(|ours| (ours.kind.value, ours.password.value)),
        theirs,
    ) {
        (None, Authentication::None) | (Some((AuthType::Ah, _)), Authentication::Ah) => None,
        (Some((AuthType::Pass, ours)), Authentication::Password(theirs)) => {
            (ours != theirs).then_some(Difference::Password)
        }
        _ => Some(Difference::AuthType),
    }
}
