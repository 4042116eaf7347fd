//! When one fault on the wire explains another finding.

use crate::explain::facts::Facts;
use crate::explain::findings::{Finding, Subject};
use crate::keepalived::config::{Instance, is_word_edge};

/// Whether both are about instances on one interface, which is reported only once.
pub(crate) fn share_interface(cause: &Finding, effect: &Finding, facts: &Facts) -> bool {
    match (instance(cause, facts), instance(effect, facts)) {
        (Some(one), Some(other)) => one.interface_name() == other.interface_name(),
        _ => false,
    }
}

/// Whether the effect was seen through a VIP of the instance that has the fault.
pub(crate) fn spoils_its_vip(cause: &Finding, effect: &Finding, facts: &Facts) -> bool {
    match effect.subject {
        Subject::Vip(vip) => {
            instance(cause, facts).is_some_and(|instance| instance.has_address(vip))
        }
        Subject::Endpoint => {
            let is_its_vip =
                |vip| instance(cause, facts).is_some_and(|instance| instance.has_address(vip));
            let mut failing =
                (facts.service.endpoint.all.iter()).filter(|endpoint| endpoint.failing().is_some());
            cause.severity <= effect.severity
                && failing.any(|endpoint| endpoint.vip().is_none_or(is_its_vip))
        }
        _ => false,
    }
}

/// Whether the cause points at the very line that lists the effect's VIP, and not at its mask.
pub(crate) fn is_at_its_address(cause: &Finding, effect: &Finding, _: &Facts) -> bool {
    let (Some(place), Subject::Vip(vip)) = (&cause.place, &effect.subject) else {
        return false;
    };
    let vip = vip.to_string();
    place
        .line
        .code()
        .split(is_word_edge)
        .any(|word| word == vip)
        && ["", &vip].contains(&place.text())
}

/// The instance that a finding is about, or that has the VIP that it is about.
pub(crate) fn instance<'a>(finding: &Finding, facts: &'a Facts) -> Option<&'a Instance> {
    let mut instances = facts.config()?.instances.iter();
    instances.find(|instance| match &finding.subject {
        Subject::Instance(name) => instance.name == *name,
        Subject::Vip(vip) => instance.has_address(*vip),
        _ => false,
    })
}
