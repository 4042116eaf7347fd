//! The conditions of the links on the clients' path.

use super::control_plane::{has_apiserver_fault, is_etcd_outage, is_role};
use crate::explain::facts::Facts;
use crate::explain::findings::{Finding, Harm, Impact, Severity, Subject};
use crate::explain::scripts::rules::cert_expiring::headline;
use crate::explain::service::observe::endpoint::Endpoint;
use crate::explain::service::rules::endpoints;
use crate::format::time::seconds;
use crate::node::kubeconfigs::Owner;
use crate::node::role::Role;
use crate::reason::Reason;

/// The balancer serves nobody, and the effect is a check that asks it.
pub(crate) fn fails_its_check(cause: &Finding, effect: &Finding, facts: &Facts) -> bool {
    let (Subject::Script(name), Some(balancer)) = (&effect.subject, &facts.service.balancer) else {
        return false;
    };
    let asks_it = facts.scripts.configured.named(name).is_some_and(|script| {
        let mut probes = script.reading.probes.iter();
        probes.any(|probe| balancer.is_asked_by(&probe.question))
    });
    cause.harm == Harm::Now && asks_it
}

/// The balancer serves nobody, on the port of an endpoint that fails.
pub(crate) fn closes_endpoint(cause: &Finding, effect: &Finding, facts: &Facts) -> bool {
    let port = facts
        .service
        .balancer
        .as_ref()
        .map(|balancer| balancer.front.port);
    cause.harm == Harm::Now
        && unserved(effect, facts).any(|endpoint| Some(endpoint.dial.target.port()) == port)
}

/// This node's apiserver is down or stalled, and no other stands in for it.
pub(crate) fn leaves_no_server(cause: &Finding, effect: &Finding, facts: &Facts) -> bool {
    let is_out = is_role(cause, Role::ApiServer, facts) || is_etcd_outage(cause, facts);
    let is_explained = match (&effect.subject, &facts.service.balancer) {
        (Subject::Balancer, Some(balancer)) => {
            let mut failing = balancer.backends.iter().filter(|backend| backend.fails());
            let interfaces = facts.network.interfaces.as_ref();
            failing.any(|backend| {
                let address = backend.server.host.parse();
                address.is_ok_and(|ip| interfaces.is_some_and(|all| all.is_local(ip)))
            })
        }
        _ => unserved(effect, facts).next().is_some(),
    };
    is_out && cause.severity == Severity::Error && is_explained
}

/// What keeps this node from serving would, once fixed, let it take over from any other.
pub(crate) fn keeps_node_out(cause: &Finding, effect: &Finding, facts: &Facts) -> bool {
    cause.severity == Severity::Error && unserved(effect, facts).next().is_some()
}

/// The check cannot move the VIP off this node, whose server fails.
pub(crate) fn keeps_vip_here(cause: &Finding, effect: &Finding, facts: &Facts) -> bool {
    cause.severity != Severity::Note
        && unserved(effect, facts).any(|endpoint| {
            let is_silent = endpoint
                .failing()
                .is_some_and(|answer| answer.reason() == Reason::ConnectTimeout);
            endpoint.is_held_here(facts) && !is_silent && endpoint.is_of_clients()
        })
}

/// The apiserver's own file is the expired certificate that clients meet.
pub(crate) fn is_the_served_file(cause: &Finding, effect: &Finding, facts: &Facts) -> bool {
    effect.subject == Subject::Endpoint
        && effect.harm == Harm::Now
        && has_apiserver_fault(cause, Impact::Harms, "tls-cert-file", facts)
}

/// An installer gives every certificate the same life, so these have ended with the apiserver's.
pub(crate) fn expired_with_the_server(cause: &Finding, effect: &Finding, facts: &Facts) -> bool {
    matches!(effect.subject, Subject::Kubeconfigs(_))
        && effect.harm == Harm::Now
        && has_apiserver_fault(cause, Impact::Harms, "tls-cert-file", facts)
}

/// Both tell of one certificate: as a client has it, and as a check has it.
pub(crate) fn is_one_certificate(cause: &Finding, effect: &Finding, _: &Facts) -> bool {
    cause.subject == Subject::Endpoint
        && matches!(effect.subject, Subject::Script(_))
        && cause.message == effect.message
}

/// The effect is a check's view of the certificate in a kubeconfig, and not of its server's.
pub(crate) fn is_its_client_certificate(cause: &Finding, effect: &Finding, facts: &Facts) -> bool {
    let now = seconds(facts.started);
    let mut certificates = facts
        .service
        .endpoint
        .kubeconfigs
        .iter()
        .flat_map(|config| &config.certificate);
    is_its_kubeconfig(cause, effect, facts)
        && certificates.any(|own| {
            effect.message == headline("client", &own.subject.to_string(), own.not_after, now)
        })
}

/// The effect is about a check that logs in with one of the cause's kubeconfigs.
fn is_its_kubeconfig(cause: &Finding, effect: &Finding, facts: &Facts) -> bool {
    let (Subject::Kubeconfigs(paths), Subject::Script(name)) = (&cause.subject, &effect.subject)
    else {
        return false;
    };
    let probe = facts
        .scripts
        .checks
        .named(name)
        .and_then(|check| check.probe.as_ref());
    let used = probe.and_then(|probe| probe.credentials.kubeconfig.as_ref());
    used.is_some_and(|used| paths.contains(used))
}

/// A check fails on the certificate that has expired.
pub(crate) fn expiry_fails_check(cause: &Finding, effect: &Finding, facts: &Facts) -> bool {
    let Subject::Script(name) = &effect.subject else {
        return false;
    };
    let is_its_cause = match facts
        .scripts
        .checks
        .named(name)
        .and_then(|check| check.reason())
    {
        Some(Reason::TlsExpired) => cause.subject == Subject::Endpoint,
        Some(Reason::Unauthorized | Reason::ClientCertRejected) => {
            is_its_kubeconfig(cause, effect, facts)
        }
        _ => false,
    };
    cause.harm == Harm::Now && is_its_cause
}

/// The kubelet exits when its own certificate has expired.
pub(crate) fn stops_kubelet(cause: &Finding, effect: &Finding, facts: &Facts) -> bool {
    let Subject::Kubeconfigs(paths) = &cause.subject else {
        return false;
    };
    let mut configs = facts.service.endpoint.kubeconfigs.iter();
    cause.harm == Harm::Now
        && is_role(effect, Role::Kubelet, facts)
        && configs.any(|config| config.owner == Owner::Kubelet && paths.contains(&config.path))
}

/// The kubeconfigs name an address that nobody has, and the cause says why.
pub(crate) fn misses_clients_address(cause: &Finding, _: &Finding, facts: &Facts) -> bool {
    let mut named = facts.service.endpoint.of_clients();
    cause.severity == Severity::Error
        && named.any(|endpoint| endpoint.vip().is_none() && endpoint.failing().is_some())
}

/// The endpoints behind a finding at which no server does its work.
fn unserved<'a>(finding: &'a Finding, facts: &'a Facts) -> impl Iterator<Item = &'a Endpoint> {
    facts.service.endpoint.all.iter().filter(|endpoint| {
        let is_unserved = endpoint
            .failing()
            .is_some_and(|answer| !matches!(answer.reason(), Reason::Dns | Reason::TlsUntrusted));
        is_unserved && endpoints::subject(endpoint) == finding.subject
    })
}
