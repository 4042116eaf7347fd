//! Why a member of etcd does not serve, from what it says of its disk, its leader and its peers.

use std::time::Duration;

use crate::explain::findings::{Finding, Fix};
use crate::explain::service::observe::control_plane::ControlPlane;
use crate::explain::service::observe::control_plane::etcd::{EtcdEndpoint, Health, Member};
use crate::format::text::clip;
use crate::probe::{Failure, UrlParts};
use crate::reason::Reason;

/// etcd's own manual asks for 10 ms. From here on, heartbeats are late.
const SLOW_FSYNC: Duration = Duration::from_millis(250);
pub(super) const FASTER_DISK: &str =
    "find what keeps that disk busy, or move etcd's data to a faster disk";

/// What an endpoint says of its disk, if that is slow.
pub(super) fn slow_disk(endpoint: &EtcdEndpoint) -> Option<String> {
    let fsync = endpoint
        .metrics
        .fsync
        .filter(|fsync| *fsync >= SLOW_FSYNC)?;
    let who = if endpoint.metrics.is_leader {
        "the leader"
    } else {
        "the member"
    };
    Some(format!(
        "{who} at {} takes {} ms for each write to its disk",
        endpoint.target.authority(),
        fsync.as_millis()
    ))
}

/// Adds the evidence, and replaces the fix if that evidence points to a cause.
pub(super) fn explain(
    plane: &ControlPlane,
    endpoint: &EtcdEndpoint,
    mut finding: Finding,
) -> Finding {
    let cluster = plane
        .etcd
        .endpoints
        .iter()
        .filter(|other| other.server.resource == endpoint.server.resource);
    let slow: Vec<String> = cluster.clone().filter_map(slow_disk).collect();
    let healthy = cluster
        .clone()
        .find(|other| matches!(other.health, Health::Healthy));
    finding
        .evidence
        .extend(endpoint.members.iter().filter_map(contact));
    finding.evidence.extend(
        healthy.map(|other| format!("the member at {} is healthy", other.target.authority())),
    );
    if !slow.is_empty() {
        finding.evidence.extend(slow);
        return finding.fix(FASTER_DISK);
    }
    let finding = match healthy {
        Some(_) if matches!(endpoint.health, Health::NoQuorum(_)) => finding.fix(format!(
            "{} is cut off from the other members, and the apiserver still sends it requests. Restore the network between their peer ports, or stop that member",
            endpoint.target.host()
        )),
        _ if endpoint.metrics.has_leader == Some(true) && !matches!(endpoint.health, Health::Alarmed(_)) => finding
            .evidence("it has a leader")
            .fix("run `apicheck explain` on the nodes of the other members. The disk of the leader may be slow"),
        _ => finding,
    };
    blame_peers(plane, endpoint, finding)
}

/// Replaces the fix if a request to a member's peer port shows what is wrong.
pub(super) fn blame_peers(
    plane: &ControlPlane,
    endpoint: &EtcdEndpoint,
    mut finding: Finding,
) -> Finding {
    let is_own = |member: &Member| {
        endpoint.metrics.id == Some(member.id) || is_named_here(plane, endpoint, member)
    };
    let failed = endpoint
        .members
        .iter()
        .filter_map(|member| Some((member, member.failure.as_ref()?)));
    let is_about_tls = |failure: &Failure| {
        matches!(
            failure.reason(),
            Reason::TlsName | Reason::TlsExpired | Reason::TlsUntrusted
        )
    };
    let Some((member, failure)) =
        failed.min_by_key(|(member, failure)| (!is_about_tls(failure), !is_own(member)))
    else {
        return finding;
    };
    let url = member.peer_urls.first().map_or("", String::as_str);
    let host = UrlParts::split(url).bare_host();
    let local = endpoint
        .local
        .map(|index| &plane.seen(index).component.effective().flags);
    let file = local
        .and_then(|flags| flags.get("peer-cert-file"))
        .filter(|_| is_own(member));
    let advice = match (failure.reason(), file) {
        (_, Some(flag)) if is_about_tls(failure) => {
            finding.place = plane.inventory.sources.locate(&flag.value);
            format!(
                "replace {} with a current certificate from etcd's CA that lists {host}",
                &*flag.value
            )
        }
        _ if is_about_tls(failure) => format!(
            "give the member at {host} a current peer certificate from etcd's CA that lists that address"
        ),
        (Reason::ClientCertRejected | Reason::ClientCertExpired | Reason::Closed, _) => {
            format!(
                "read the log of the member at {host}. It may refuse this node's peer certificate"
            )
        }
        (Reason::Refused, _) => {
            format!("start etcd on {host}. If it runs, let its firewall accept the peer port")
        }
        _ => format!(
            "this node cannot reach {host}. If that host is up, restore the network between the peer ports"
        ),
    };
    finding.fix(Fix::new().say(advice))
}

fn is_named_here(plane: &ControlPlane, endpoint: &EtcdEndpoint, member: &Member) -> bool {
    let local = endpoint
        .local
        .map(|index| plane.seen(index).component.effective());
    local.is_some_and(|setup| setup.flags.value("name") == Some(&member.name))
}

/// What came of a request to a member's peer port, if it failed.
pub(super) fn contact(member: &Member) -> Option<String> {
    let line = format!(
        "member `{}` at {}: {}",
        member.name,
        member.peer_urls.first()?,
        member.failure.as_ref()?
    );
    Some(clip(&line, 400))
}
