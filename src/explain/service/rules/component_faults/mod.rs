//! What the rules about a component's files share: a fault, its line, and that line corrected.

pub(crate) mod problems;
mod wording;

pub(crate) use crate::explain::findings::headline::{fit, quote};
use crate::explain::findings::{
    Finding, FindingKind, Fix, Harm, Part, Severity, Span, Subject, Thing,
};
use crate::explain::service::observe::control_plane::{ControlPlane, Seen};
use crate::format::text::shell_word;
use crate::node::component::{Component, Starter};
use crate::node::flags::Flag;
use crate::node::role::Role;
use crate::node::source::{Edit, Sources, Traced};

/// The most findings of one id that are reported for one component.
pub(crate) const MAX_FAULTS: usize = 20;

/// What a fault does to its component.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Impact {
    /// It cannot start, or starts without some of its options.
    Stops,
    /// Whether it starts depends on its release.
    MayStop,
    /// It works all the same.
    Harmless,
}

/// A finding in the making.
#[derive(Debug, Clone)]
pub(crate) struct Fault {
    pub(crate) finding: Finding,
    pub(crate) impact: Impact,
    component: usize,
    /// Faults that share this have one fix, and are reported as one.
    pub(crate) group: Option<String>,
}

/// Collects the faults of one kind in one component.
pub(crate) struct Faults<'a> {
    kind: &'static FindingKind,
    pub(crate) sources: &'a Sources,
    pub(crate) seen: Seen<'a>,
    pub(crate) found: Vec<Fault>,
}

/// How to correct a fault.
pub(crate) struct Remedy {
    /// The changes to the line at fault.
    pub(crate) edits: Vec<Edit>,
    /// What to do when no corrected line can be shown.
    pub(crate) otherwise: Fix,
}

/// What is wrong with an option, as two ways to go on from its name.
#[derive(Clone, Copy)]
pub(crate) struct OptionDefect<'a> {
    /// A few words, for the headline.
    pub(crate) short: &'a str,
    /// The whole of it, with the values.
    pub(crate) detail: &'a str,
}

impl Remedy {
    pub(crate) fn advice(advice: impl Into<Fix>) -> Self {
        Self::edits(Vec::new(), advice)
    }

    pub(crate) fn edits(edits: Vec<Edit>, otherwise: impl Into<Fix>) -> Self {
        let otherwise = otherwise.into();
        Self { edits, otherwise }
    }

    /// The line of `at` corrected, or else the advice.
    pub(crate) fn steps(self, sources: &Sources, at: &Traced) -> Fix {
        replacement(sources, at, &self.edits).unwrap_or(self.otherwise)
    }
}

impl<'a> OptionDefect<'a> {
    pub(crate) fn new(short: &'a str, detail: &'a str) -> Self {
        Self { short, detail }
    }

    /// One that needs no detail.
    pub(crate) fn plain(short: &'a str) -> Self {
        Self::new(short, short)
    }
}

impl<'a> Faults<'a> {
    pub(crate) fn new(kind: &'static FindingKind, plane: &'a ControlPlane, seen: Seen<'a>) -> Self {
        let (sources, found) = (&plane.inventory.sources, Vec::new());
        Self {
            kind,
            sources,
            seen,
            found,
        }
    }

    pub(crate) fn name(&self) -> &'static str {
        self.seen.component.role.name()
    }

    /// Adds a fault at the line where `at` was written.
    pub(crate) fn add(
        &mut self,
        impact: Impact,
        headline: String,
        at: &Traced,
        remedy: Remedy,
    ) -> &mut Fault {
        let is_harmful = impact == Impact::Stops;
        let component = self.seen.component;
        let subject = subject(self.seen);
        let mut finding =
            Finding::new(self.kind, subject, Severity::error_if(is_harmful), headline)
                .harm(if is_harmful { Harm::Now } else { Harm::Later })
                .fix(remedy.steps(self.sources, at).then(restart(component)));
        finding.broken.extend(match impact {
            Impact::Stops => Some(Thing::ComponentStart(component.role)),
            Impact::MayStop => Some(Thing::ComponentSettings(component.role)),
            Impact::Harmless => None,
        });
        finding.place = self.sources.locate(at).or(whole_file(component));
        self.found.truncate(MAX_FAULTS - 1);
        self.found.push(Fault {
            finding,
            impact,
            component: self.seen.index,
            group: None,
        });
        let last = self.found.len() - 1;
        &mut self.found[last]
    }

    /// Adds a fault in `part`, a slice of an option's value.
    pub(crate) fn in_value(
        &mut self,
        impact: Impact,
        flag: &Flag,
        part: &str,
        complaint: OptionDefect,
        remedy: Remedy,
    ) -> &mut Fault {
        let at = flag
            .value
            .part(if part.is_empty() { &flag.value } else { part });
        self.in_option(impact, flag, &at, complaint, remedy)
    }

    /// Adds a fault in an option, at the line where `at` was written.
    pub(crate) fn in_option(
        &mut self,
        impact: Impact,
        flag: &Flag,
        at: &Traced,
        complaint: OptionDefect,
        remedy: Remedy,
    ) -> &mut Fault {
        let (name, key, short) = (self.name(), &*flag.key, complaint.short);
        let headline = fit([
            format!("{name}'s {key} {short}"),
            format!("{key} {short}"),
            format!("an option of {} {short}", name.trim_start_matches("kube-")),
            format!("an option {short}"),
        ]);
        let detail = format!("{name}'s {key} {}", complaint.detail);
        let fault = self.add(impact, headline, at, remedy);
        if detail != fault.finding.message {
            fault.finding.evidence.push(detail);
        }
        if name == Role::ApiServer.name() && flag.name == "etcd-servers" && impact == Impact::Stops
        {
            fault.finding.broken.push(Thing::Storage);
        }
        fault
    }

    /// Like [`Self::in_value`], where `part` should read `meant`.
    pub(crate) fn misspelled(
        &mut self,
        impact: Impact,
        flag: &Flag,
        part: &str,
        complaint: OptionDefect,
        meant: &str,
    ) -> &mut Fault {
        // A value may be pieced together from several lines, so only what differs is replaced.
        let (wrong, right) = difference(part, meant);
        let advice = format!("replace {} with {}", quote(part), quote(meant));
        let remedy = Remedy::edits(vec![flag.value.edit(wrong, right)], advice);
        let start = flag.value.offset(wrong) - flag.value.offset(part);
        let before = part[..start]
            .char_indices()
            .next_back()
            .map_or(0, |(at, _)| at);
        let mut tails = [part, &part[start..], &part[before..]].into_iter();
        let is_editable = |tail: &&str| {
            self.sources
                .corrected(&flag.value.part(tail), &remedy.edits)
                .is_some()
        };
        let at = tails.find(is_editable).unwrap_or(part);
        self.in_value(impact, flag, at, complaint, remedy)
    }
}

impl Fault {
    /// Says that the fault is in the files, and not in the running process.
    pub(crate) fn postpone(&mut self, pid: u32) {
        self.finding.broken.clear();
        self.finding.harm = Harm::Later;
        let note = format!(
            "process {pid} was started with other options, so this takes effect at the next restart"
        );
        self.finding.evidence.push(note);
    }
}

/// A finding for each fault, or for each group of them.
pub(crate) fn into_findings(faults: Vec<Fault>) -> Vec<Finding> {
    let (mut findings, mut left) = (Vec::new(), faults);
    while !left.is_empty() {
        let Fault {
            mut finding,
            component,
            group,
            ..
        } = left.remove(0);
        let mut components = vec![component];
        for other in left.extract_if(.., |other| group.is_some() && other.group == group) {
            let said = other
                .finding
                .evidence
                .first()
                .unwrap_or(&other.finding.message);
            finding.evidence.push(format!("likewise, {said}"));
            finding.broken.extend(other.finding.broken);
            components.push(other.component);
        }
        finding.subject = Subject::ControlPlane(Part::Components(components));
        findings.push(finding);
    }
    findings
}

pub(crate) fn subject(seen: Seen) -> Subject {
    Subject::ControlPlane(Part::Components(vec![seen.index]))
}

/// A component's unit or manifest.
pub(crate) fn whole_file(component: &Component) -> Option<Span> {
    component.file().map(Span::file)
}

/// What makes a component take up its changed files. The kubelet watches manifests itself.
pub(crate) fn restart(component: &Component) -> Fix {
    match &component.starter {
        Starter::Unit { name, .. } => {
            let command = format!(
                "systemctl daemon-reload && systemctl restart {}",
                shell_word(name)
            );
            Fix::new().say("then run:").run(command)
        }
        Starter::Manifest { .. } | Starter::Unknown => Fix::new(),
    }
}

/// The step that makes these edits; `None` unless they all fall on the line of `at`.
fn replacement(sources: &Sources, at: &Traced, edits: &[Edit]) -> Option<Fix> {
    let corrected = sources.corrected(at, edits)?;
    let line = sources.locate(at)?.line;
    if matches!(corrected.trim(), "\\" | "-" | "- \"\"" | "- ''") {
        return Some(Fix::new().delete(line));
    }
    Some(Fix::new().edit(line, crate::format::span::Change::Replace(corrected)))
}

/// The steps that make these edits, each at the text that it changes, on one line or on several.
pub(crate) fn replacements(sources: &Sources, mut edits: Vec<(Traced, Edit)>) -> Option<Fix> {
    edits.sort_by_key(|(at, _)| at.span(at).start());
    let line = |(at, _): &(Traced, Edit)| sources.locate(at).map(|place| place.line);
    let mut lines = edits.chunk_by(|one, next| line(one) == line(next));
    lines.try_fold(Fix::new(), |fix, on_line| {
        let changes: Vec<Edit> = on_line.iter().map(|(_, edit)| edit.clone()).collect();
        Some(fix.then(replacement(sources, &on_line[0].0, &changes)?))
    })
}

/// Both texts without the start and the end that they share.
fn difference<'a, 'b>(mut old: &'a str, mut new: &'b str) -> (&'a str, &'b str) {
    while let Some(c) = old.chars().next().filter(|c| new.starts_with(*c)) {
        (old, new) = (&old[c.len_utf8()..], &new[c.len_utf8()..]);
    }
    while let Some(c) = old.chars().next_back().filter(|c| new.ends_with(*c)) {
        (old, new) = (
            &old[..old.len() - c.len_utf8()],
            &new[..new.len() - c.len_utf8()],
        );
    }
    (old, new)
}
