//! The conditions of the links within the control plane.

use crate::explain::facts::Facts;
use crate::explain::findings::{Finding, Impact, Part, Subject};
use crate::explain::service::observe::control_plane::Seen;
use crate::explain::service::observe::control_plane::etcd::{Endpoint, Health};
use crate::explain::service::observe::control_plane::requests::Wait;
use crate::node::component::Starter;
use crate::node::role::Role;
use crate::node::systemd::units::Boot;
use crate::reason::Reason;

/// A fault in the files of the stopped component keeps it from starting.
pub(crate) fn stops_it(cause: &Finding, effect: &Finding, facts: &Facts) -> bool {
    stopped(effect, facts).is_some_and(|seen| has_fault(cause, seen.index, Impact::Stops, ""))
}

/// A fault that some releases accept is the likeliest cause, where there is no other.
pub(crate) fn may_stop_it(cause: &Finding, effect: &Finding, facts: &Facts) -> bool {
    stopped(effect, facts).is_some_and(|seen| has_fault(cause, seen.index, Impact::MayStop, ""))
}

/// A component that gave up by itself was started, so enabling its unit would not help.
pub(crate) fn was_not_started(cause: &Finding, effect: &Finding, facts: &Facts) -> bool {
    cause.subject == effect.subject
        && stopped(effect, facts).is_some_and(|seen| {
            seen.component.boot() == Boot::Masked || !seen.state.last_words.gave_up()
        })
}

/// The apiserver exits without etcd, and the other two when they cannot renew their leases.
pub(crate) fn depends_on_it(cause: &Finding, effect: &Finding, facts: &Facts) -> bool {
    match stopped(effect, facts).map(|seen| seen.component.role) {
        Some(Role::ApiServer) => is_etcd_outage(cause, facts),
        Some(Role::ControllerManager | Role::Scheduler) => is_role(cause, Role::ApiServer, facts),
        _ => false,
    }
}

pub(crate) fn runs_its_pod(cause: &Finding, effect: &Finding, facts: &Facts) -> bool {
    is_role(cause, Role::Kubelet, facts)
        && stopped(effect, facts)
            .is_some_and(|seen| matches!(seen.component.starter, Starter::Manifest { .. }))
}

/// The endpoint is this node's etcd, which is down.
pub(crate) fn serves_endpoint(cause: &Finding, effect: &Finding, facts: &Facts) -> bool {
    let Some(endpoint) = endpoint(effect, facts) else {
        return false;
    };
    let is_its_etcd = match part(cause) {
        Some(Part::Component(index)) => endpoint.local == Some(*index),
        Some(Part::MissingPod(Role::Etcd)) => endpoint.server.is_loopback(),
        _ => false,
    };
    is_its_etcd && matches!(endpoint.health, Health::Unreachable(_) | Health::Silent(_))
}

/// Whether the effect is of a request to this node. `lo` is the one interface whose subject is a check.
pub(crate) fn needs_loopback(cause: &Finding, effect: &Finding, facts: &Facts) -> bool {
    let is_own_etcd =
        |endpoint: &Endpoint| endpoint.local.is_some() || endpoint.server.is_loopback();
    matches!(cause.subject, Subject::Script(_))
        && (cause.subject == effect.subject || endpoint(effect, facts).is_some_and(is_own_etcd))
}

/// The certificate that one side refuses is out of date in the other's files.
pub(crate) fn spoils_handshake(cause: &Finding, effect: &Finding, facts: &Facts) -> bool {
    let Some(endpoint) = endpoint(effect, facts) else {
        return false;
    };
    match endpoint.health {
        Health::BadCertificate(_) => endpoint
            .local
            .is_some_and(|etcd| has_fault(cause, etcd, Impact::Harms, "cert-file")),
        Health::Rejects(_) => has_apiserver_fault(cause, Impact::Harms, "etcd-certfile", facts),
        _ => false,
    }
}

pub(crate) fn would_serve_requests(cause: &Finding, effect: &Finding, facts: &Facts) -> bool {
    is_role(cause, Role::ControllerManager, facts)
        && matches!(
            part(effect),
            Some(Part::Requests(Wait::ClientApproval | Wait::Signature))
        )
}

pub(crate) fn apiserver_is_down(cause: &Finding, effect: &Finding, facts: &Facts) -> bool {
    is_role(cause, Role::ApiServer, facts) && fails_with(effect, facts, is_unserved)
}

/// With no etcd to dial, the apiserver lives 20 s and never answers.
pub(crate) fn apiserver_stalls(cause: &Finding, effect: &Finding, facts: &Facts) -> bool {
    (has_apiserver_fault(cause, Impact::Stops, "etcd-servers", facts)
        || is_etcd_outage(cause, facts))
        && fails_with(effect, facts, is_unserved)
}

/// A cluster of `--etcd-servers-overrides` is out, which newer apiservers check too.
pub(crate) fn override_is_out(cause: &Finding, effect: &Finding, facts: &Facts) -> bool {
    let resource = endpoint(cause, facts).and_then(|endpoint| endpoint.server.resource.as_deref());
    resource.is_some()
        && facts.service.control_plane.etcd.is_out(resource)
        && fails_with(effect, facts, is_unserved)
}

pub(crate) fn serves_expired(cause: &Finding, effect: &Finding, facts: &Facts) -> bool {
    has_apiserver_fault(cause, Impact::Harms, "tls-cert-file", facts)
        && fails_with(effect, facts, |reason| reason == Reason::TlsExpired)
}

/// Whether an apiserver that is down or stalled would give this reason.
fn is_unserved(reason: Reason) -> bool {
    use Reason::{Closed, EtcdUnavailable, Killed, NotReady, Refused, ResponseTimeout, TlsTimeout};
    matches!(
        reason,
        Refused | Closed | TlsTimeout | NotReady | EtcdUnavailable | ResponseTimeout | Killed
    )
}

/// Whether the finding's check fails at the server, for such a reason or for none that is known.
fn fails_with(effect: &Finding, facts: &Facts, fits: fn(Reason) -> bool) -> bool {
    let Subject::Script(name) = &effect.subject else {
        return false;
    };
    facts
        .scripts
        .checks
        .named(name)
        .is_some_and(|check| check.fails_at_server() && check.reason().is_none_or(fits))
}

fn part(finding: &Finding) -> Option<&Part> {
    match &finding.subject {
        Subject::ControlPlane(part) => Some(part),
        _ => None,
    }
}

/// The component that a finding is about, if that has no process.
fn stopped<'a>(finding: &Finding, facts: &'a Facts) -> Option<Seen<'a>> {
    match part(finding)? {
        Part::Component(index) => {
            Some(facts.service.control_plane.seen(*index)).filter(|seen| seen.state.is_stopped)
        }
        _ => None,
    }
}

fn endpoint<'a>(finding: &Finding, facts: &'a Facts) -> Option<&'a Endpoint> {
    match part(finding)? {
        Part::EtcdEndpoint(index) => facts.service.control_plane.etcd.endpoints.get(*index),
        _ => None,
    }
}

pub(crate) fn is_role(finding: &Finding, role: Role, facts: &Facts) -> bool {
    match part(finding) {
        Some(Part::Component(index)) => facts.inventory.position(role) == Some(*index),
        Some(Part::MissingPod(missing)) => *missing == role,
        _ => false,
    }
}

pub(crate) fn is_etcd_outage(finding: &Finding, facts: &Facts) -> bool {
    endpoint(finding, facts).is_some_and(|endpoint| endpoint.server.resource.is_none())
        && facts.service.control_plane.etcd.is_out(None)
}

/// Whether the finding has a fault in effect, in an option whose name starts with `option`.
fn has_fault(finding: &Finding, component: usize, impact: Impact, option: &str) -> bool {
    let mut settings = part(finding).into_iter().flat_map(Part::settings);
    settings.any(|setting| {
        setting.component == component
            && setting.impact == impact
            && setting.is_in_effect
            && setting.option.starts_with(option)
    })
}

pub(crate) fn has_apiserver_fault(
    finding: &Finding,
    impact: Impact,
    option: &str,
    facts: &Facts,
) -> bool {
    let apiserver = facts.inventory.position(Role::ApiServer);
    apiserver.is_some_and(|index| has_fault(finding, index, impact, option))
}
