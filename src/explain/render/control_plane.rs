//! A line for each component of the control plane, for the checklist and for JSON alike.

use crate::explain::facts::Facts;
use crate::explain::findings::{Finding, Part, Severity, Subject};
use crate::explain::service::observe::control_plane::etcd::Health;
use crate::node::component::{Component, Starter};

pub(super) struct ComponentRow {
    pub(super) label: &'static str,
    pub(super) detail: String,
    /// The gravest finding about it; `None` when it is sound.
    pub(super) worst: Option<Severity>,
}

pub(super) fn lines(facts: &Facts, causes: &[Finding]) -> Vec<ComponentRow> {
    let plane = &facts.service.control_plane;
    let mut lines = Vec::new();
    for seen in plane.needed() {
        lines.push(ComponentRow {
            label: seen.component.role.name(),
            detail: summary(seen.component, plane.sees_processes),
            worst: worst(
                causes,
                |part| matches!(part, Part::Components(all) if all.contains(&seen.index)),
            ),
        });
    }
    for pod in &plane.missing_pods {
        lines.push(ComponentRow {
            label: pod.role.name(),
            detail: format!("no manifest in {}", pod.directory.display()),
            worst: worst(causes, |part| *part == Part::MissingPod(pod.role)),
        });
    }
    let endpoints = &plane.etcd.endpoints;
    if !endpoints.is_empty() {
        let healthy = endpoints
            .iter()
            .filter(|endpoint| matches!(endpoint.health, Health::Healthy));
        lines.push(ComponentRow {
            label: "etcd health",
            detail: format!(
                "the apiserver's endpoints: {} of {} healthy",
                healthy.count(),
                endpoints.len()
            ),
            worst: worst(causes, |part| *part == Part::Etcd),
        });
    }
    lines
}

fn worst(causes: &[Finding], is_about: impl Fn(&Part) -> bool) -> Option<Severity> {
    let all = causes.iter().flat_map(Finding::with_effects);
    let about = all.filter(
        |finding| matches!(&finding.subject, Subject::ControlPlane(part) if is_about(part)),
    );
    about.map(|finding| finding.severity).min()
}

fn summary(component: &Component, sees_processes: bool) -> String {
    let state = match &component.process {
        Some(process) => format!("running as process {}", process.pid),
        None if sees_processes => "not running".to_owned(),
        None => "configured".to_owned(),
    };
    match &component.starter {
        Starter::Unit { name, .. } => format!("{state}, from {name}"),
        Starter::Manifest { path, .. } => format!("{state}, from {}", path.display()),
        Starter::Unknown => state,
    }
}
