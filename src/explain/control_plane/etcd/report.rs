//! The words for an etcd that is not healthy.

use std::path::Path;

use super::{Endpoint, Health};
use crate::explain::control_plane::fault::{Faults, Remedy};
use crate::explain::finding::{Finding, FindingId, Severity};
use crate::format::text::shell_word;
use crate::node::component::Component;
use crate::node::flags::Flags;

/// Frees the space of old revisions on every member, and lets writes through again.
const MAKE_ROOM: &str = "
    etcdctl compact --physical \"$(etcdctl get / -w fields | sed -n 's/^\"Revision\" : //p')\"
    etcdctl defrag --cluster
    etcdctl alarm disarm
if it fills again, delete what grows, or raise etcd's --quota-backend-bytes";

/// One finding for endpoints that are in the same state; `None` if there is nothing against them.
pub fn finding(
    apiserver: &Faults<'_>,
    endpoints: &[&Endpoint<'_>],
    components: &[Component],
) -> Option<Finding> {
    let first = endpoints.first()?;
    let flags = &apiserver.component.effective().flags;
    let local = first.local.map(|at| &components[at].effective().flags);
    let own_ca = local.and_then(|flags| flags.value("trusted-ca-file"));
    let etcdctl = || etcdctl(apiserver.component, flags, first);
    let (state, fix) = match &first.health {
        Health::Healthy | Health::Unknown(_) => return None,
        Health::Unreachable(_) => (
            "cannot be reached",
            "start etcd there and open its port, or correct --etcd-servers".to_owned(),
        ),
        Health::Silent(_) => (
            "takes connections and does not answer",
            "it has had no quorum since it started, or is frozen: start the other members, and read its log".to_owned(),
        ),
        Health::NoQuorum(_) => (
            "has no quorum",
            "start the other members, and open the peer port between them: more than half must be up".to_owned(),
        ),
        Health::Full { .. } => (
            "has a full database: every write fails, though /readyz passes",
            format!("run\n{}{MAKE_ROOM}", etcdctl()),
        ),
        Health::Alarmed(_) => (
            "has a leader, yet says that it is unhealthy",
            format!("look for an alarm, which may be another member's\n{}\n    etcdctl alarm list", etcdctl()),
        ),
        Health::OtherScheme if first.question.target.is_tls() => (
            "speaks plain HTTP, but the apiserver uses TLS",
            "start the URL with http://".to_owned(),
        ),
        Health::OtherScheme => (
            "speaks TLS, but the apiserver uses plain HTTP",
            "start the URL with https://".to_owned(),
        ),
        Health::Untrusted { .. } => (
            "has a certificate that the apiserver does not trust",
            "set --etcd-cafile to the CA that signed etcd's certificate".to_owned(),
        ),
        Health::BadCertificate(_) => (
            "has a certificate that the apiserver refuses",
            "issue etcd a current certificate that names this host, and restart it".to_owned(),
        ),
        Health::Rejects(_) => (
            "refuses the apiserver's client certificate",
            format!(
                "set --etcd-certfile and --etcd-keyfile to a current pair signed by {}",
                own_ca.unwrap_or("etcd's --trusted-ca-file")
            ),
        ),
    };
    let origins: Vec<String> = endpoints.iter().map(|it| it.question.origin()).collect();
    let message = format!("etcd at {} {state}", origins.join(", "));
    let mut finding = Finding::new(FindingId::EtcdUnhealthy, Severity::Error, message).fix(&fix);
    for line in endpoints.iter().filter_map(|it| evidence(&it.health)) {
        if !finding.evidence.contains(line) {
            finding.evidence.push(line.clone());
        }
    }
    let mut edits = Vec::new();
    let at = match &first.health {
        Health::Full {
            is_stated: false, ..
        } => return Some(finding.inferred()),
        Health::OtherScheme => {
            for Endpoint {
                flag,
                written,
                question,
                ..
            } in endpoints
            {
                let scheme = &written[..written.find("://").map_or(0, |at| at + 3)];
                let other = if question.target.is_tls() {
                    "http://"
                } else {
                    "https://"
                };
                edits.push(flag.value.edit(scheme, other));
            }
            Some(first.flag.value.part(first.written))
        }
        Health::Untrusted { own_ca_works, .. } => flags.get("etcd-cafile").map(|flag| {
            let ca = own_ca.filter(|_| *own_ca_works);
            edits.extend(ca.map(|ca| flag.value.edit(&flag.value, ca)));
            flag.value.clone()
        }),
        Health::Rejects(_) => flags.get("etcd-certfile").map(|flag| flag.value.clone()),
        Health::Unreachable(_) if first.local.is_none() => {
            apiserver.point(
                &mut finding,
                &first.flag.value.part(first.written),
                Remedy::advice(""),
            );
            return Some(finding.fix(fix));
        }
        _ => None,
    };
    if let Some(at) = at {
        let remedy = Remedy {
            edits: &edits,
            advice: &fix,
        };
        apiserver.point(&mut finding, &at, remedy);
    }
    Some(finding)
}

fn evidence(health: &Health) -> Option<&String> {
    match health {
        Health::Healthy | Health::Unknown(_) | Health::OtherScheme => None,
        Health::Unreachable(evidence)
        | Health::Silent(evidence)
        | Health::NoQuorum(evidence)
        | Health::Alarmed(evidence)
        | Health::BadCertificate(evidence)
        | Health::Rejects(evidence)
        | Health::Full { evidence, .. }
        | Health::Untrusted { evidence, .. } => Some(evidence),
    }
}

/// The line that points etcdctl at this endpoint, as the apiserver.
fn etcdctl(apiserver: &Component, flags: &Flags, endpoint: &Endpoint<'_>) -> String {
    let origin = shell_word(&endpoint.question.origin());
    let mut line = format!("    export ETCDCTL_API=3 ETCDCTL_ENDPOINTS={origin}");
    for (variable, name) in [
        ("CACERT", "etcd-cafile"),
        ("CERT", "etcd-certfile"),
        ("KEY", "etcd-keyfile"),
    ] {
        if let Some(path) = flags.value(name).map(Path::new) {
            let outside = apiserver
                .configured
                .view
                .outside(path)
                .unwrap_or(path.to_owned());
            line += &format!(
                " ETCDCTL_{variable}={}",
                shell_word(&outside.to_string_lossy())
            );
        }
    }
    line
}
