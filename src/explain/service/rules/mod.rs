//! The rules of the `service` area: a file for each id, or for a family of ids.

pub(crate) mod balancer_down;
pub(crate) mod balancer_no_backend;
pub(crate) mod clients_certificates;
pub(crate) mod component_down;
pub(crate) mod component_faults;
pub(crate) mod csr_pending;
pub(crate) mod endpoint_mismatch;
pub(crate) mod endpoints;
pub(crate) mod etcd_unhealthy;
pub(crate) mod flag_invalid;
pub(crate) mod port_taken;
pub(crate) mod unit_not_enabled;
pub(crate) mod unit_syntax;
pub(crate) mod vip_not_in_cert;

use crate::explain::rule::Rule;

pub(crate) const RULES: &[Rule] = &[
    vip_not_in_cert::RULE,
    endpoint_mismatch::RULE,
    balancer_down::RULE,
    balancer_no_backend::RULE,
    clients_certificates::RULE,
    unit_syntax::RULE,
    flag_invalid::RULE,
    unit_not_enabled::RULE,
    port_taken::RULE,
    component_down::RULE,
    etcd_unhealthy::RULE,
    csr_pending::RULE,
];
