//! etcd endpoints that cannot serve the apiserver.

mod endpoints;

use std::mem::discriminant;

use self::endpoints::Ailing;
use super::component_faults::fit;
use crate::explain::facts::Facts;
use crate::explain::findings::{Finding, Findings, Harm, Kind, Part, Severity, Subject};
use crate::explain::rule::Rule;
use crate::explain::service::observe::control_plane::etcd::{Endpoint, Etcd, Health};
use crate::format::text::clip;
use crate::node::role::Role;
use crate::probe::failure::FileFault;

pub(crate) const ETCD_UNHEALTHY: &Kind = &Kind {
    id: "etcd-unhealthy",
    harm: Harm::Now,
    meaning: "An etcd endpoint of the apiserver does not answer, has no quorum, is a learner, \
        refuses the apiserver's credentials or has a full database, or a member is down.",
    advice: "Start the missing members, correct the certificates, or compact, defragment and \
        disarm the alarm, as the finding says.",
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
    let mut left: Vec<_> = plane.etcd.endpoints.iter().enumerate().collect();
    while let Some(&(index, first)) = left.first() {
        let alike = left.extract_if(.., |(_, other)| is_alike(first, other));
        let endpoints: Vec<_> = alike.map(|(_, endpoint)| endpoint).collect();
        let ailing = Ailing {
            plane,
            apiserver: apiserver.component,
            first,
            endpoints: &endpoints,
        };
        findings.extend(ailing.finding(index));
    }
    findings.extend(
        plane
            .etcd
            .endpoints
            .iter()
            .filter_map(|endpoint| lost_members(&plane.etcd, endpoint)),
    );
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
                "it answers, but that port speaks only gRPC; try: etcdctl endpoint health"
                    .to_owned()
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
fn is_alike(first: &Endpoint, other: &Endpoint) -> bool {
    let has_local_cause = matches!(
        first.health,
        Health::Unreachable(_) | Health::Silent(_) | Health::BadCertificate(_) | Health::Learner
    );
    discriminant(&first.health) == discriminant(&other.health)
        && first.server.resource == other.server.resource
        && (!has_local_cause || first.local == other.local)
}

/// The members that this node's etcd has lost, less those that an endpoint's finding names.
fn lost_members(etcd: &Etcd, endpoint: &Endpoint) -> Option<Finding> {
    let ailing = etcd
        .endpoints
        .iter()
        .filter(|other| !other.health.serves_reads());
    let named: Vec<String> = ailing.map(|other| other.target.origin()).collect();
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
        Subject::ControlPlane(Part::EtcdMembers),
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
    }
    let up = voters - endpoint.lost_members().count();
    let finding = finding.evidence(format!(
        "{up} of {voters} members are up, and a quorum is {}",
        voters / 2 + 1
    ));
    Some(finding.harm(Harm::Later).fix("start etcd there and open its peer port; if it is gone for good, remove it with `etcdctl member remove`"))
}
