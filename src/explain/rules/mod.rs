//! Turns facts into findings: a file for each id, or for a family of ids that share one match.
//!
//! A rule may read files through a `Root`. It starts no process, opens no socket, and sees no other
//! rule's findings.

pub(crate) mod adverts_blocked;
pub(crate) mod all_fail_no_vip;
pub(crate) mod balancer_down;
pub(crate) mod balancer_no_backend;
pub(crate) mod cert_expiring;
mod check_arguments;
pub(crate) mod check_fails;
pub(crate) mod check_flaky;
pub(crate) mod check_stale;
mod check_untried;
mod clients_certificates;
pub(crate) mod component_down;
mod component_faults;
pub(crate) mod config_rejected;
pub(crate) mod config_syntax;
pub(crate) mod credential_overprivileged;
pub(crate) mod csr_pending;
pub(crate) mod differs;
pub(crate) mod differs_sandbox;
pub(crate) mod differs_selinux;
pub(crate) mod differs_unknown;
pub(crate) mod endpoint_mismatch;
pub(crate) mod endpoints;
pub(crate) mod etcd_unhealthy;
mod exclude_ineffective;
pub(crate) mod fixes;
pub(crate) mod flag_invalid;
mod heard;
pub(crate) mod instance_fault;
pub(crate) mod instance_unguarded;
pub(crate) mod interface_unusable;
pub(crate) mod keepalived_down;
pub(crate) mod log_unreachable;
pub(crate) mod metrics_unwritable;
pub(crate) mod no_failover;
pub(crate) mod peer_mismatch;
pub(crate) mod peer_mismatch_heard;
pub(crate) mod peer_mismatch_logged;
mod peer_mismatch_unicast;
pub(crate) mod port_taken;
mod readyz_reasons;
pub(crate) mod reload_needed;
pub(crate) mod replayed;
pub(crate) mod script_arguments_lost;
mod script_cause;
pub(crate) mod script_exec_fails;
pub(crate) mod script_false_healthy;
mod script_fixes;
pub(crate) mod script_loading;
mod script_needs_bash;
pub(crate) mod script_not_tracked;
pub(crate) mod script_shell_syntax;
pub(crate) mod script_timeout;
mod scripts;
pub(crate) mod selinux_confined;
pub(crate) mod slow_failover;
pub(crate) mod split_brain;
pub(crate) mod unit_not_enabled;
pub(crate) mod unit_syntax;
pub(crate) mod vip_conflict;
pub(crate) mod vip_filtered;
pub(crate) mod vip_flapping;
pub(crate) mod vip_leftover;
pub(crate) mod vip_misplaced;
pub(crate) mod vip_not_in_cert;
pub(crate) mod vip_unanswered;
pub(crate) mod vip_unheld;
pub(crate) mod vip_unreachable;
pub(crate) mod vrid_collision;
pub(crate) mod wire_unseen;
pub(crate) mod wrong_layer;

use super::facts::Facts;
use super::findings::{Findings, Kind};

/// Every rule, in the order of the manual. Findings of equal weight are printed in this order too.
const RULES: &[Rule] = &[
    keepalived_down::RULE,
    instance_fault::RULE,
    vip_leftover::RULE,
    vip_flapping::RULE,
    config_syntax::RULE,
    config_rejected::RULE,
    script_not_tracked::RULE,
    script_loading::RULE,
    script_exec_fails::RULE,
    script_arguments_lost::RULE,
    script_shell_syntax::RULE,
    script_needs_bash::RULE,
    script_timeout::RULE,
    script_false_healthy::RULE,
    exclude_ineffective::RULE,
    no_failover::RULE,
    slow_failover::RULE,
    all_fail_no_vip::RULE,
    instance_unguarded::RULE,
    reload_needed::RULE,
    wrong_layer::RULE,
    log_unreachable::RULE,
    selinux_confined::RULE,
    credential_overprivileged::RULE,
    differs::RULE,
    differs_selinux::RULE,
    differs_sandbox::RULE,
    differs_unknown::RULE,
    check_untried::RULE,
    check_fails::RULE,
    check_arguments::RULE,
    check_flaky::RULE,
    check_stale::RULE,
    metrics_unwritable::RULE,
    cert_expiring::RULE,
    interface_unusable::RULE,
    peer_mismatch::RULE,
    peer_mismatch_heard::RULE,
    peer_mismatch_logged::RULE,
    adverts_blocked::RULE,
    split_brain::RULE,
    vrid_collision::RULE,
    vip_conflict::RULE,
    vip_unheld::RULE,
    vip_misplaced::RULE,
    vip_filtered::RULE,
    vip_unanswered::RULE,
    wire_unseen::RULE,
    vip_not_in_cert::RULE,
    vip_unreachable::RULE,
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

struct Rule {
    /// The ids that this file defines.
    kinds: &'static [&'static Kind],
    judge: fn(&Facts, &mut Findings),
}

pub(super) fn judge(facts: &Facts) -> Findings {
    assert!(!facts.settings.panics, "a test asked for this");
    let mut findings = Findings::default();
    for rule in RULES {
        (rule.judge)(facts, &mut findings);
    }
    findings
}

/// Every kind of finding, in the order of the manual.
pub fn kinds() -> impl Iterator<Item = &'static Kind> + Clone {
    RULES.iter().flat_map(|rule| rule.kinds).copied()
}
