//! What the rules about a component's files share: a fault, its line, and that line corrected.

pub(super) mod problems;
mod wording;

use std::cmp::Reverse;

use super::groups;
use crate::explain::findings::{
    Finding, FindingKind, Fix, Harm, Part, Severity, Span, Subject, Thing,
};
use crate::explain::service::observe::control_plane::Seen;
use crate::format::span::Edit;
use crate::format::text::shell_word;
use crate::node::component::Component;
use crate::node::source::{Sources, Splice, Traced};

/// The most findings of one id that are reported for one component.
pub(super) const MAX_FAULTS: usize = 20;

/// What a fault does to its component.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Impact {
    /// It cannot start, or starts without some of its options.
    #[default]
    Stops,
    /// Whether it starts depends on its release.
    MayStop,
    /// The same, for what packages ship for the releases that accept it.
    Outdated,
    /// It works all the same.
    Harmless,
}

/// Something that is wrong in a component's files or arguments.
#[derive(Debug, Default)]
pub(crate) struct Fault {
    pub(super) impact: Impact,
    pub(super) headline: String,
    pub(super) place: Option<Span>,
    pub(super) evidence: Vec<String>,
    /// The steps before the restart.
    pub(super) fix: Fix,
    /// Faults that share this have one fix, and are reported as one.
    pub(super) group: Option<String>,
    /// Whether it is in the apiserver's list of etcd's endpoints.
    pub(super) is_about_storage: bool,
    /// The running process, if that does not have the fault yet.
    pub(super) spares: Option<u32>,
}

impl Fault {
    pub(super) fn impact(self, impact: Impact) -> Self {
        Self { impact, ..self }
    }

    pub(super) fn evidence(mut self, line: impl Into<String>) -> Self {
        self.evidence.push(line.into());
        self
    }

    fn into_finding(self, kind: &'static FindingKind, seen: Seen) -> Finding {
        let role = seen.component.role;
        let (severity, broken) = match self.impact {
            Impact::Stops => (Severity::Error, Some(Thing::ComponentStart(role))),
            Impact::MayStop => (Severity::Warning, Some(Thing::ComponentSettings(role))),
            Impact::Outdated => (Severity::Note, Some(Thing::ComponentSettings(role))),
            Impact::Harmless => (Severity::Warning, None),
        };
        let finding = Finding::new(kind, subject(seen), severity, self.headline)
            .harm(Harm::Later)
            .at_if_known(self.place.or(whole_file(seen.component)))
            .evidence_from(self.evidence)
            .fix(self.fix.then(restart(seen.component)));
        match self.spares {
            Some(pid) => finding.evidence(format!(
                "process {pid} was started with other options, so this takes effect at the next restart"
            )),
            None if self.impact == Impact::Stops => {
                let storage = self.is_about_storage.then_some(Thing::Storage);
                finding.harm(Harm::Now).breaks(broken).breaks(storage)
            }
            None => finding.breaks(broken),
        }
    }
}

/// A finding for each fault, or for each group of them.
pub(super) fn into_findings(kind: &'static FindingKind, all: Vec<(Seen, Fault)>) -> Vec<Finding> {
    let alike = groups(all, |(_, a), (_, b)| {
        a.group.is_some() && a.group == b.group
    });
    let merge = |group: Vec<(Seen, Fault)>| {
        let components = group.iter().map(|(seen, _)| seen.index).collect();
        let mut each = (group.into_iter()).map(|(seen, fault)| fault.into_finding(kind, seen));
        let mut finding = each.next()?;
        for other in each {
            let said = other.evidence.first().unwrap_or(&other.message);
            finding.evidence.push(format!("likewise, {said}"));
            finding.broken.extend(other.broken);
        }
        finding.subject = Subject::ControlPlane(Part::Components(components));
        Some(finding)
    };
    alike.into_iter().filter_map(merge).collect()
}

pub(super) fn subject(seen: Seen) -> Subject {
    Subject::ControlPlane(Part::Components(vec![seen.index]))
}

/// A component's unit or manifest.
pub(super) fn whole_file(component: &Component) -> Option<Span> {
    component.file().map(Span::file)
}

/// What makes a component take up its changed files. The kubelet watches manifests itself.
pub(super) fn restart(component: &Component) -> Fix {
    let Some(name) = component.unit().map(|unit| shell_word(&unit.name)) else {
        return Fix::new();
    };
    let command = format!("systemctl daemon-reload && systemctl restart {name}");
    Fix::new().say("then run:").run(command)
}

/// The step that makes these edits; `None` unless they all fall on the line of `at`.
pub(super) fn correction(sources: &Sources, at: &Traced, edits: &[Splice]) -> Option<Fix> {
    let Edit { line, change } = sources.edit(at, edits)?;
    Some(Fix::new().edit(line, change))
}

/// The steps that make edits at several places, which are given in their order on each line.
pub(super) fn corrections(sources: &Sources, edits: &[(Traced, Vec<Splice>)]) -> Option<Fix> {
    let mut located = Vec::new();
    for (at, edits) in edits {
        located.push((sources.locate(at)?.line, at, edits));
    }
    // From the bottom up, since a corrected line may become several.
    located.sort_by_key(|(line, ..)| Reverse(line.number));
    let mut fix = Fix::new();
    for line in located.chunk_by(|one, next| one.0 == next.0) {
        let edits: Vec<_> = line.iter().flat_map(|(.., edits)| edits.to_vec()).collect();
        fix = fix.then(correction(sources, line[0].1, &edits)?);
    }
    Some(fix)
}
