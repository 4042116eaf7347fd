//! Why a member of etcd does not serve, from what it says of its disk, its leader and its peers.

use std::time::Duration;

use crate::explain::findings::{Finding, Fix};
use crate::explain::service::observe::control_plane::ControlPlane;
use crate::explain::service::observe::control_plane::etcd::{EtcdEndpoint, Health, Member};
use crate::format::text::clip;
use crate::probe::UrlParts;
use crate::reason::Reason;

/// etcd's own manual asks for 10 ms. From here on, heartbeats are late.
const SLOW_FSYNC: Duration = Duration::from_millis(250);
pub(super) const FASTER_DISK: &str =
    "find what keeps that disk busy, or move etcd's data to a faster disk";

/// What an endpoint says of its disk, if that is slow.
pub(super) fn slow_disk(endpoint: &EtcdEndpoint) -> Option<String> {
    let (metrics, at) = (&endpoint.metrics, endpoint.target.authority());
    let ms = metrics.fsync.filter(|it| *it >= SLOW_FSYNC)?.as_millis();
    let who = if metrics.is_leader {
        "leader"
    } else {
        "member"
    };
    Some(format!(
        "the {who} at {at} takes {ms} ms for each write to its disk"
    ))
}

/// Adds the evidence, and replaces the fix if that evidence points to a cause.
pub(super) fn explain(plane: &ControlPlane, endpoint: &EtcdEndpoint, finding: Finding) -> Finding {
    let cluster = plane.etcd.cluster(endpoint.server.resource.as_deref());
    let slow: Vec<String> = cluster.iter().copied().filter_map(slow_disk).collect();
    let healthy = cluster
        .iter()
        .find(|it| matches!(it.health, Health::Healthy));
    let healthy = healthy.map(|other| other.target.authority());
    let finding = finding
        .evidence_from(endpoint.members.iter().filter_map(contact))
        .evidence_from(
            healthy
                .iter()
                .map(|at| format!("the member at {at} is healthy")),
        );
    if !slow.is_empty() {
        return finding.evidence_from(slow).fix(FASTER_DISK);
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
    use Reason::{TlsExpired, TlsName, TlsUntrusted};
    let local = plane.etcd_behind(endpoint).map(|it| it.component.flags());
    let name = local.and_then(|flags| flags.value("name"));
    let is_own = |it: &Member| endpoint.metrics.id == Some(it.id) || name == Some(&it.name);
    let is_about_tls = |reason| matches!(reason, TlsName | TlsExpired | TlsUntrusted);
    let members = endpoint.members.iter();
    let failed = members.filter_map(|it| Some((it, it.failure.as_ref()?.reason())));
    let likeliest = failed.min_by_key(|(it, reason)| (!is_about_tls(*reason), !is_own(it)));
    let Some((member, reason)) = likeliest else {
        return finding;
    };
    let host = UrlParts::split(member.peer_urls.first().map_or("", String::as_str)).bare_host();
    let file = local.and_then(|flags| Some(&flags.get("peer-cert-file")?.value));
    let advice = match (reason, file) {
        (_, Some(file)) if is_about_tls(reason) && is_own(member) => {
            finding.place = plane.inventory.sources.locate(file);
            format!("replace {file} with a current certificate from etcd's CA that lists {host}")
        }
        _ if is_about_tls(reason) => format!(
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

/// What came of a request to a member's peer port, if it failed.
pub(super) fn contact(member: &Member) -> Option<String> {
    let (url, failure) = (member.peer_urls.first()?, member.failure.as_ref()?);
    let line = format!("member `{}` at {url}: {failure}", member.name);
    Some(clip(&line, 400))
}
