//! etcd endpoints that cannot serve the apiserver.

mod endpoints;
mod quorum;

use std::mem::discriminant;

use self::endpoints::AlikeEndpoints;
use super::component_faults::fit;
use crate::explain::facts::Facts;
use crate::explain::findings::{
    Finding, FindingKind, Findings, Fix, Harm, Part, Severity, Subject, Thing,
};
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
    let mut left: Vec<_> = plane.etcd.endpoints.iter().collect();
    while let Some(&first) = left.first() {
        let endpoints: Vec<_> = left
            .extract_if(.., |other| is_alike(first, other))
            .collect();
        let alike = AlikeEndpoints {
            plane,
            apiserver: apiserver.component,
            first,
            endpoints: &endpoints,
        };
        findings.extend(
            alike
                .finding()
                .map(|finding| with_complaints(facts, first, finding)),
        );
    }
    for endpoint in &plane.etcd.endpoints {
        findings.extend(
            lost_members(plane, endpoint).map(|finding| with_complaints(facts, endpoint, finding)),
        );
        findings.extend(slow_disk(&plane.etcd, endpoint));
    }
}

/// A stopped etcd is quoted by the finding that says so.
fn with_complaints(facts: &Facts, endpoint: &EtcdEndpoint, finding: Finding) -> Finding {
    match endpoint
        .local
        .map(|index| facts.service.control_plane.seen(index))
    {
        Some(etcd) if !etcd.state.is_stopped => {
            super::complaints::of_component(facts, etcd, finding)
        }
        _ => finding,
    }
}

/// Where an endpoint fails, its own finding names the slow disk.
fn slow_disk(etcd: &Etcd, endpoint: &EtcdEndpoint) -> Option<Finding> {
    let has_failure = etcd.endpoints.iter().any(|other| {
        matches!(
            other.health,
            Health::NoQuorum(_) | Health::Silent(_) | Health::Alarmed(_)
        ) && !other.health.serves_reads()
    });
    let evidence = quorum::slow_disk(endpoint).filter(|_| !has_failure)?;
    let finding = Finding::new(
        ETCD_UNHEALTHY,
        Subject::ControlPlane(Part::Etcd),
        Severity::Warning,
        "etcd's disk is slow",
    );
    Some(
        finding
            .evidence(evidence)
            .breaks([Thing::Storage])
            .fix(quorum::FASTER_DISK),
    )
}

fn note_unasked(etcd: &Etcd, findings: &mut Findings) {
    for url in &etcd.sockets {
        findings.skip(
            format!("the health of etcd at {url}"),
            "only TCP endpoints are asked",
        );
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
        findings.skip(
            format!("the health of etcd at {}", &*endpoint.server.url),
            why,
        );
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
    let failing = plane
        .etcd
        .endpoints
        .iter()
        .filter(|other| !other.health.serves_reads());
    let named: Vec<String> = failing.map(|other| other.target.origin()).collect();
    let lost = endpoint
        .lost_members()
        .filter(|member| !member.client_urls.iter().any(|url| named.contains(url)));
    let lost: Vec<_> = lost.collect();
    let voters = endpoint
        .members
        .iter()
        .filter(|member| !member.is_learner)
        .count();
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
    let mut finding = Finding::new(
        ETCD_UNHEALTHY,
        Subject::ControlPlane(Part::Etcd),
        Severity::Warning,
        headline,
    );
    for member in lost {
        let line = format!(
            "this node's etcd has no connection to {} ({:x}) at {}",
            member.name,
            member.id,
            member.peer_urls.join(", ")
        );
        finding.evidence.push(clip(&line, 400));
        finding.evidence.extend(quorum::contact(member));
    }
    let up = voters - endpoint.lost_members().count();
    let finding = finding.evidence(format!(
        "{up} of {voters} members are up, and a quorum is {}",
        voters / 2 + 1
    ));
    let finding = finding.harm(Harm::Later).fix("read the log of that member");
    let removal =
        Fix::new().say("if the member will never return, remove it with `etcdctl member remove`");
    Some(quorum::blame_peers(plane, endpoint, finding).then(removal))
}
