//! The rules of the `service` area: a file for each id, or for a family of ids.

pub(crate) mod balancer_down;
pub(crate) mod balancer_no_backend;
pub(crate) mod balancer_settings;
mod balancer_shared;
pub(crate) mod cert_expiring;
mod complaints;
pub(crate) mod component_down;
mod component_faults;
pub(crate) mod csr_pending;
pub(crate) mod endpoint_mismatch;
mod endpoint_unreachable;
pub(crate) mod endpoints;
pub(crate) mod etcd_unhealthy;
pub(crate) mod flag_invalid;
pub(crate) mod port_taken;
pub(crate) mod unit_not_enabled;
pub(crate) mod unit_syntax;
pub(crate) mod vip_not_in_cert;

use crate::explain::rule::Rule;

pub(crate) const RULES: &[Rule] = &[
    endpoint_unreachable::RULE,
    vip_not_in_cert::RULE,
    endpoint_mismatch::RULE,
    balancer_down::RULE,
    balancer_no_backend::RULE,
    balancer_settings::RULE,
    cert_expiring::RULE,
    unit_syntax::RULE,
    flag_invalid::RULE,
    port_taken::RULE,
    unit_not_enabled::RULE,
    component_down::RULE,
    etcd_unhealthy::RULE,
    csr_pending::RULE,
    complaints::RULE,
];

/// Sorts items into groups, in their order. An item joins the first group whose first it is like.
fn groups<T>(items: impl IntoIterator<Item = T>, is_alike: impl Fn(&T, &T) -> bool) -> Vec<Vec<T>> {
    let mut groups: Vec<Vec<T>> = Vec::new();
    for item in items {
        match groups.iter_mut().find(|group| is_alike(&group[0], &item)) {
            Some(group) => group.push(item),
            None => groups.push(vec![item]),
        }
    }
    groups
}

#[cfg(test)]
mod tests;
