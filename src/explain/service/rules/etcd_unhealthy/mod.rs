//! etcd endpoints that cannot serve the apiserver.

mod endpoints;
mod quorum;

use std::mem::discriminant;

use self::endpoints::AlikeEndpoints;
use super::{complaints, groups};
use crate::explain::facts::Facts;
use crate::explain::findings::headline::fit;
use crate::explain::findings::{Finding, FindingKind, Findings, Harm, Part, Subject, Thing};
use crate::explain::rule::Rule;
use crate::explain::service::observe::control_plane::ControlPlane;
use crate::explain::service::observe::control_plane::etcd::{Etcd, EtcdEndpoint, Health};
use crate::format::text::clip;
use crate::node::role::Role;
use crate::probe::failure::FileFault;

pub(crate) const ETCD_UNHEALTHY: &FindingKind = &FindingKind {
    id: "etcd-unhealthy",
    harm: Harm::Now,
    meaning: "An etcd endpoint of the apiserver does not answer, has no quorum, is a learner, \
        refuses the apiserver's credentials or has a full database or a slow disk, or a member is down.",
    advice: "Follow the finding. It is based on what etcd reports about its leader, its peers and its disk. \
        Save a snapshot before you change its data.",
};

pub(crate) const RULE: Rule = Rule {
    kinds: &[ETCD_UNHEALTHY],
    judge,
};

fn judge(facts: &Facts, findings: &mut Findings) {
    let plane = &facts.service.control_plane;
    note_unasked(&plane.etcd, findings);
    let Some(apiserver) = plane.find(Role::ApiServer) else {
        return;
    };
    for endpoints in groups(&plane.etcd.endpoints, |first, other| is_alike(first, other)) {
        let first = endpoints[0];
        let alike = AlikeEndpoints {
            plane,
            apiserver: apiserver.component,
            first,
            endpoints: &endpoints,
        };
        findings.extend(alike.finding().map(|it| with_complaints(facts, first, it)));
    }
    for endpoint in &plane.etcd.endpoints {
        let lost = lost_members(plane, endpoint);
        findings.extend(lost.map(|it| with_complaints(facts, endpoint, it)));
        findings.extend(slow_disk(&plane.etcd, endpoint));
    }
}

fn warning(headline: impl Into<String>) -> Finding {
    ETCD_UNHEALTHY.warning(Subject::ControlPlane(Part::Etcd), headline)
}

/// A stopped etcd is quoted by the finding that says so.
fn with_complaints(facts: &Facts, endpoint: &EtcdEndpoint, finding: Finding) -> Finding {
    match facts.service.control_plane.etcd_behind(endpoint) {
        Some(etcd) if !etcd.state.is_stopped => {
            finding.evidence_from(complaints::of_component(facts, etcd))
        }
        _ => finding,
    }
}

/// Where an endpoint fails, its own finding names the slow disk.
fn slow_disk(etcd: &Etcd, endpoint: &EtcdEndpoint) -> Option<Finding> {
    let has_failure = etcd.endpoints.iter().any(|it| it.health.is_stalled());
    let evidence = quorum::slow_disk(endpoint).filter(|_| !has_failure)?;
    let finding = warning("etcd's disk is slow").evidence(evidence);
    Some(finding.breaks([Thing::Storage]).fix(quorum::FASTER_DISK))
}

fn note_unasked(etcd: &Etcd, findings: &mut Findings) {
    let health_at = |url: &str| format!("the health of etcd at {url}");
    for url in &etcd.sockets {
        findings.skip(health_at(url), "only TCP endpoints are asked");
    }
    // Any other fault of these files has a finding of its own.
    if let Some(failure) = &etcd.unusable_files
        && let Some(FileFault::Unreadable { .. } | FileFault::UnsupportedKey { .. }) =
            failure.file_fault()
    {
        findings.skip("the health of etcd", failure.to_string());
    }
    for endpoint in &etcd.endpoints {
        let why = match &endpoint.health {
            Health::Untold(failure) => failure.to_string(),
            Health::NoVerdict(status) => format!("/health gives status {status}, not a verdict"),
            Health::OnlyGrpc => {
                "that port speaks only gRPC; run `etcdctl endpoint health`".to_owned()
            }
            _ => continue,
        };
        findings.skip(health_at(&endpoint.server.url), why);
    }
}

/// Whether one finding can speak for both. This node's etcd may have a cause of its own here.
fn is_alike(first: &EtcdEndpoint, other: &EtcdEndpoint) -> bool {
    let has_local_cause = matches!(
        first.health,
        Health::Unreachable(_) | Health::Silent(_) | Health::BadCertificate(_) | Health::Learner
    );
    discriminant(&first.health) == discriminant(&other.health)
        && first.server.resource == other.server.resource
        && (!has_local_cause || first.local == other.local)
}

/// The members that this node's etcd has lost, less those that an endpoint's finding names.
fn lost_members(plane: &ControlPlane, endpoint: &EtcdEndpoint) -> Option<Finding> {
    let all = plane.etcd.endpoints.iter();
    let failing = all.filter(|other| !other.health.serves_reads());
    let named: Vec<String> = failing.map(|other| other.target.origin()).collect();
    let mut lost: Vec<_> = endpoint.lost_members().collect();
    let voters = endpoint.members.iter().filter(|it| !it.is_learner).count();
    let (up, quorum) = (voters - lost.len(), voters / 2 + 1);
    lost.retain(|member| !member.client_urls.iter().any(|url| named.contains(url)));
    let count = format!(
        "{} of etcd's {voters} members cannot be reached",
        lost.len()
    );
    let headline = match lost[..] {
        [] => return None,
        [only] if !only.name.is_empty() => fit([
            format!("etcd's member {} cannot be reached", only.name),
            count,
        ]),
        _ => count,
    };
    let mut finding = warning(headline).harm(Harm::Later);
    for member in lost {
        let (name, id, urls) = (&member.name, member.id, member.peer_urls.join(", "));
        let line = format!("this node's etcd has no connection to {name} ({id:x}) at {urls}");
        finding.evidence.push(clip(&line, 400));
        finding.evidence.extend(quorum::contact(member));
    }
    let margin = format!("{up} of {voters} members are up, and a quorum is {quorum}");
    let finding = finding.evidence(margin).fix("read the log of that member");
    let removal = "if the member will never return, remove it with `etcdctl member remove`";
    Some(quorum::blame_peers(plane, endpoint, finding).then(removal.into()))
}
