//! The rules of the `scripts` area: a file for each id, or for a family of ids.

pub(crate) mod check_fails;
pub(crate) mod check_flaky;
pub(crate) mod check_stale;
pub(crate) mod check_untried;
pub(crate) mod credential_overprivileged;
pub(crate) mod differs;
pub(crate) mod exclude_ineffective;
mod file_access;
pub(crate) mod instance_unguarded;
pub(crate) mod log_unreachable;
pub(crate) mod metrics_unwritable;
pub(crate) mod replayed;
pub(crate) mod script_arguments_lost;
pub(crate) mod script_false_healthy;
pub(crate) mod script_fixes;
pub(crate) mod script_loading;
pub(crate) mod script_not_tracked;
pub(crate) mod script_shell_syntax;
pub(crate) mod script_timeout;
pub(crate) mod scripts;
pub(crate) mod selinux_confined;
#[cfg(test)]
mod tests;
pub(crate) mod wrong_layer;

use crate::explain::rule::Rule;

pub(crate) const RULES: &[Rule] = &[
    script_not_tracked::RULE,
    script_loading::RULE,
    script_arguments_lost::RULE,
    script_shell_syntax::RULE,
    script_timeout::RULE,
    script_false_healthy::RULE,
    exclude_ineffective::RULE,
    instance_unguarded::RULE,
    wrong_layer::RULE,
    log_unreachable::RULE,
    selinux_confined::RULE,
    credential_overprivileged::RULE,
    differs::RULE,
    check_untried::RULE,
    check_fails::RULE,
    check_flaky::RULE,
    check_stale::RULE,
    metrics_unwritable::RULE,
];
