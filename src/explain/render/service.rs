//! What the report says of the local balancer, the clients' endpoints and the control plane.

use serde::Serialize;
use serde_json::{Value, json};

use super::checklist::{Checklist, Mark};
use crate::explain::facts::Facts;
use crate::explain::findings::{Finding, Part, Severity, Subject};
use crate::explain::service::observe::balancer::BalancerFacts;
use crate::explain::service::observe::control_plane::etcd::Health;
use crate::explain::service::observe::dial::DialResult;
use crate::explain::service::observe::endpoint::{Endpoint, KnownFrom};
use crate::explain::service::rules::endpoints;
use crate::node::component::{Component, Starter};

/// A component of the control plane, for the checklist and for JSON alike.
#[derive(Serialize)]
pub(super) struct ComponentRow {
    subject: &'static str,
    detail: String,
    /// That of the gravest finding about it; `None` when it is sound.
    severity: Option<Severity>,
}

pub(super) fn rows(facts: &Facts, checklist: &mut Checklist) {
    if let Some(balancer) = &facts.service.balancer {
        balancer_row(balancer, checklist);
    }
    for endpoint in &facts.service.endpoint.all {
        if let Some(answer) = &endpoint.answer {
            endpoint_row(facts, endpoint, answer, checklist);
        }
    }
    let components = components(facts, checklist.causes);
    // Components with no finding share one row.
    if components.len() > 1 && components.iter().all(|row| row.severity.is_none()) {
        let names = components.iter().map(|row| row.subject);
        let names: Vec<_> = names.map(|name| name.trim_start_matches("kube-")).collect();
        let detail = format!("no fault in {}", names.join(", "));
        return checklist.add(Mark::Sound, "components", detail);
    }
    for row in components {
        let mark = Mark::Sound.unless_found(row.severity);
        checklist.add(mark, row.subject, row.detail);
    }
}

fn balancer_row(balancer: &BalancerFacts, checklist: &mut Checklist) {
    let (mut asked, mut working, mut failures) = (0, 0, String::new());
    for backend in &balancer.backends {
        let Some(answer) = &backend.answer else {
            continue;
        };
        asked += 1;
        if answer.works() {
            working += 1;
        } else {
            failures += &format!("\n{}: {}", backend.server.authority(), answer.reason().id());
        }
    }
    let (name, port) = (&balancer.service.name, balancer.front.port);
    let detail = match asked {
        _ if !balancer.is_listening() => format!("{name}: not serving port {port}"),
        0 => format!("{name} on port {port}; its servers could not be asked"),
        _ => format!("{name} on port {port}: {working} of {asked} apiservers answer{failures}"),
    };
    let seen = Mark::sound_if(balancer.is_serving() && asked > 0);
    checklist.summary(&Subject::Balancer, seen, "balancer", detail);
}

fn endpoint_row(facts: &Facts, endpoint: &Endpoint, answer: &DialResult, list: &mut Checklist) {
    let vip = endpoint.vip();
    let heard = facts.vrrp.wire.groups.iter().flat_map(|group| &group.vips);
    let mut heard = heard.filter(|heard| Some(heard.ip) == vip);
    let is_shared = heard.any(|heard| usize::from(heard.is_here) + heard.others.len() > 1);
    let is_doubted = vip.and_then(|vip| list.worst(&Subject::Vip(vip))) == Some(Severity::Error);
    let seen = Mark::sound_if(answer.works() && !is_shared && !is_doubted);
    let mut detail = format!("{}: {}", endpoint.dial.target.origin(), outcome(answer));
    if is_shared {
        detail += "\nmore than one host answers for the VIP";
    } else if endpoint.is_held_here {
        detail += "; the probe did not leave this node";
    }
    list.summary(&endpoints::subject(endpoint), seen, "endpoint", detail);
}

fn outcome(answer: &DialResult) -> String {
    let mut words = match answer.status {
        _ if !answer.works() => return answer.reason().id().to_owned(),
        Some(200..300) => "ok".to_owned(),
        Some(status) => format!("answers {status} to a request without credentials"),
        None => "wants a client certificate".to_owned(),
    };
    if answer.certificate.is_some() && !answer.is_verified {
        words += ", not verified";
    }
    words
}

pub(super) fn components(facts: &Facts, causes: &[Finding]) -> Vec<ComponentRow> {
    let plane = &facts.service.control_plane;
    let mut rows = Vec::new();
    let mut add = |subject, detail, is_about: &dyn Fn(&Part) -> bool| {
        let all = causes.iter().flat_map(Finding::with_effects);
        let severities = all.filter_map(|finding| match &finding.subject {
            Subject::ControlPlane(part) if is_about(part) => Some(finding.severity),
            _ => None,
        });
        rows.push(ComponentRow {
            subject,
            detail,
            severity: severities.min(),
        });
    };
    for seen in plane.needed() {
        let detail = state(seen.component, plane.sees_processes);
        let has = |part: &Part| matches!(part, Part::Components(all) if all.contains(&seen.index));
        add(seen.component.role.name(), detail, &has);
    }
    for pod in &plane.missing_pods {
        let detail = format!("no manifest in {}", pod.directory.display());
        let missing = Part::MissingPod(pod.role);
        add(pod.role.name(), detail, &|part| *part == missing);
    }
    let states = plane.etcd.endpoints.iter().map(|each| &each.health);
    let all = states.len();
    if all > 0 {
        let healthy = states.filter(|it| matches!(it, Health::Healthy)).count();
        let detail = format!("the apiserver's endpoints: {healthy} of {all} healthy");
        add("etcd health", detail, &|part| *part == Part::Etcd);
    }
    rows
}

fn state(component: &Component, sees_processes: bool) -> String {
    let state = match &component.process {
        Some(process) => format!("running as process {}", process.pid),
        None if sees_processes => "not running".to_owned(),
        None => "configured".to_owned(),
    };
    match &component.starter {
        Starter::Unit(unit) => format!("{state}, from {}", unit.name),
        Starter::Manifest { path, .. } => format!("{state}, from {}", path.display()),
        Starter::Unknown => state,
    }
}

/// The first endpoint that was dialled, with any further ones as its `others`.
pub(super) fn endpoint_json(facts: &Facts) -> Option<Value> {
    let mut entries = facts.service.endpoint.all.iter().filter_map(|endpoint| {
        let answer = endpoint.answer.as_ref()?;
        let files = facts.service.endpoint.files_of(endpoint);
        Some(json!({
            "url": endpoint.dial.target.origin(),
            "known_from": match endpoint.source {
                KnownFrom::Kubeconfigs => "kubeconfig",
                KnownFrom::Balancer => "balancer",
                KnownFrom::Assumed => "assumed",
            },
            "kubeconfigs": files.iter().map(|file| file.path.to_string_lossy()).collect::<Value>(),
            "addresses": endpoint.addresses,
            "vip": endpoint.vip(),
            "held_here": endpoint.is_held_here,
            "works": answer.works(),
            "verified": answer.is_verified && answer.status.is_some(),
            "trace": answer.trace,
        }))
    });
    let mut first = entries.next()?;
    first["others"] = entries.collect();
    Some(first)
}

pub(super) fn balancer_json(balancer: &BalancerFacts) -> Value {
    let backends = balancer.backends.iter().map(|backend| {
        json!({
            "address": backend.server.authority(),
            "works": backend.answer.as_ref().map(DialResult::works),
            "reason": backend.answer.as_ref().map(|answer| answer.trace.reason),
        })
    });
    json!({
        "program": balancer.service.program,
        "config": balancer.config.file.to_string_lossy(),
        "pid": balancer.running.as_ref().map(|running| running.oldest.pid),
        "port": balancer.front.port,
        "listening": balancer.is_listening(),
        "backends": backends.collect::<Value>(),
    })
}

pub(super) fn certificates_json(facts: &Facts) -> Value {
    let entries = facts.service.certificates.iter().map(|seen| {
        let source = seen.place.to_string();
        json!({ "source": source, "subject": seen.subject, "not_after": seen.not_after })
    });
    entries.collect()
}
