//! The conditions of the links that lead to keepalived's own findings.

use super::wire::instance;
use crate::explain::daemon::rules::instance_fault::INSTANCE_FAULT;
use crate::explain::daemon::rules::interface_unusable::has_only_vips;
use crate::explain::facts::Facts;
use crate::explain::findings::{Finding, Kind, Severity, Subject};
use crate::explain::scripts::rules::{
    check_fails, check_flaky, differs, differs_sandbox, differs_selinux, differs_unknown,
    script_timeout, selinux_confined,
};
use crate::keepalived::config::Instance;
use crate::node::systemd::units::Boot;

/// The findings that say why a script fails under keepalived.
pub(crate) const SCRIPT_FAILURES: &[&Kind] = &[
    check_fails::CHECK_FAILS,
    check_flaky::CHECK_FLAKY,
    differs::DIFFERS_ENV,
    differs::DIFFERS_USER,
    differs::DIFFERS_CWD,
    differs::DIFFERS_TTY,
    differs::DIFFERS_UMASK,
    differs::DIFFERS_NAMESPACE,
    differs_selinux::DIFFERS_SELINUX,
    differs_sandbox::DIFFERS_SANDBOX,
    differs_unknown::DIFFERS_UNKNOWN,
    selinux_confined::SELINUX_CONFINED,
    script_timeout::SCRIPT_TIMEOUT,
];

/// Whether the script of an error is tracked by the effect's instance, or by its sync group.
pub(crate) fn decides_for_it(cause: &Finding, effect: &Finding, facts: &Facts) -> bool {
    let (Subject::Script(script), Some(config)) = (&cause.subject, facts.config()) else {
        return false;
    };
    let Subject::Instance(name) = &effect.subject else {
        return cause.severity == Severity::Error && cause.subject == effect.subject;
    };
    let Some(own) = config.instance(name) else {
        return false;
    };
    let mut linked = (config.instances.iter()).filter(|other| config.move_together(own, other));
    let is_fault = effect.kind == INSTANCE_FAULT;
    cause.severity == Severity::Error
        && linked.any(|instance| {
            let mut tracks = instance.active_scripts();
            tracks.any(|track| {
                *track.name == **script && (!is_fault || track.weight.value.faults(false))
            })
        })
}

/// A masked unit cannot start. One that is only disabled is down because nothing started it at boot.
pub(crate) fn was_not_started(cause: &Finding, effect: &Finding, facts: &Facts) -> bool {
    let Some(unit) = &facts.keepalived_unit else {
        return false;
    };
    let is_masked = unit.boot == Boot::Masked;
    cause.subject == effect.subject
        && facts.installation.daemon.is_none()
        && (is_masked || !unit.has_failed)
}

/// keepalived exits over an interface that does not exist, unless told to wait for it, and over no
/// other fault of one.
pub(crate) fn lacks_interface(cause: &Finding, _: &Finding, facts: &Facts) -> bool {
    let name = instance(cause, facts).and_then(Instance::interface_name);
    let interfaces = facts.network.interfaces.as_ref();
    facts.daemon_has_run()
        && (facts.config()).is_some_and(|config| config.dynamic_interfaces.is_none())
        && name
            .zip(interfaces)
            .is_some_and(|(name, interfaces)| interfaces.named(name).is_none())
}

/// Starting keepalived, or deleting the VIP, would cut off a node that has no other address.
pub(crate) fn would_lose_its_address(cause: &Finding, _: &Finding, facts: &Facts) -> bool {
    instance(cause, facts).is_some_and(|instance| has_only_vips(facts, instance))
}

/// Whether the effect is about the cause's VIP, or about the instance that has it.
pub(crate) fn is_of_its_vip(cause: &Finding, effect: &Finding, facts: &Facts) -> bool {
    let Subject::Vip(vip) = cause.subject else {
        return false;
    };
    let is_about_it = cause.subject == effect.subject
        || instance(effect, facts).is_some_and(|instance| instance.has_address(vip));
    is_about_it && cause.severity <= effect.severity
}
