//! A mistake in a component's setup, with its line and that line corrected.

use crate::explain::finding::{Finding, FindingId, Place, Severity};
use crate::format::text::clip;
use crate::node::component::{Component, Starter};
use crate::node::flags::Flag;
use crate::node::source::{Edit, Sources, Traced};

/// The most faults that are reported for one component.
pub const MAX_FAULTS: usize = 20;
/// The most of a value that a message quotes.
const MAX_QUOTE: usize = 200;

/// What a fault does to its component, the worst first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Impact {
    /// It cannot start, or starts without some of its options.
    Stops,
    /// It starts, and cannot do its work.
    Harms,
    /// Whether it starts depends on its release.
    MayStop,
    /// It works all the same.
    Odd,
}

/// A finding, and what the chain of causes needs to know about it.
#[derive(Debug, Clone)]
pub struct Fault {
    pub finding: Finding,
    pub impact: Impact,
    /// The name of the option at fault; empty for a mistake of syntax.
    pub flag: String,
    /// Faults that share this have one remedy, and are reported as one.
    pub group: Option<String>,
}

/// Collects the faults of one component.
pub struct Faults<'a> {
    pub sources: &'a Sources,
    pub component: &'a Component,
    pub found: Vec<Fault>,
}

/// How to mend a fault.
pub struct Remedy<'a> {
    /// The changes to the line at fault.
    pub edits: &'a [Edit],
    /// What to say when no corrected line can be shown.
    pub advice: &'a str,
}

impl<'a> Remedy<'a> {
    /// Advice alone.
    pub fn advice(advice: &'a str) -> Self {
        Self { edits: &[], advice }
    }
}

impl<'a> Faults<'a> {
    pub fn new(sources: &'a Sources, component: &'a Component) -> Self {
        Self {
            sources,
            component,
            found: Vec::new(),
        }
    }

    /// Adds a fault at the line where `at` was written.
    pub fn add(
        &mut self,
        id: FindingId,
        impact: Impact,
        message: String,
        at: &Traced,
        remedy: Remedy<'_>,
    ) -> &mut Fault {
        let severity = match impact {
            Impact::Stops | Impact::Harms => Severity::Error,
            Impact::MayStop | Impact::Odd => Severity::Warning,
        };
        let mut finding = Finding::new(id, severity, message);
        self.point(&mut finding, at, remedy);
        self.found.truncate(MAX_FAULTS - 1);
        self.found.push(Fault {
            finding,
            impact,
            flag: String::new(),
            group: None,
        });
        let last = self.found.len() - 1;
        &mut self.found[last]
    }

    /// Adds a fault in `part`, a slice of an option's value. `what` follows the option's name.
    pub fn in_value(
        &mut self,
        impact: Impact,
        flag: &Flag,
        part: &str,
        what: &str,
        remedy: Remedy<'_>,
    ) -> &mut Fault {
        let message = format!("{}'s {} {what}", self.component.role.name(), &*flag.key);
        let at = flag
            .value
            .part(if part.is_empty() { &flag.value } else { part });
        let fault = self.add(FindingId::FlagInvalid, impact, message, &at, remedy);
        fault.flag.clone_from(&flag.name);
        fault
    }

    /// Like [`Self::in_value`], where `part` should read `meant`.
    pub fn misspelled(
        &mut self,
        impact: Impact,
        flag: &Flag,
        part: &str,
        what: &str,
        meant: &str,
    ) -> &mut Fault {
        // A value may be pieced together from several lines, so only what differs is replaced.
        let (wrong, right) = difference(part, meant);
        let remedy = Remedy {
            edits: &[flag.value.edit(wrong, right)],
            advice: &format!("replace {} with {}", quote(part), quote(meant)),
        };
        let start = flag.value.offset(wrong) - flag.value.offset(part);
        let before = part[..start]
            .char_indices()
            .next_back()
            .map_or(0, |(at, _)| at);
        let mut tails = [part, &part[start..], &part[before..]].into_iter();
        let is_editable = |tail: &&str| {
            self.sources
                .corrected(&flag.value.part(tail), remedy.edits)
                .is_some()
        };
        let at = tails.find(is_editable).unwrap_or(part);
        self.in_value(impact, flag, at, what, remedy)
    }

    /// Gives a finding its place and its fix.
    pub fn point(&self, finding: &mut Finding, at: &Traced, remedy: Remedy<'_>) {
        let location = self.sources.locate(at);
        let file = location.as_ref().map(|it| it.file.to_owned());
        finding.place = file.or(self.component.file().cloned()).map(|file| Place {
            file,
            line: location.as_ref().map(|it| it.line),
            source: location.as_ref().map(|it| it.text.to_owned()),
            mark: location
                .as_ref()
                .map(|it| it.mark.to_owned())
                .filter(|it| !it.is_empty()),
        });
        let mut fix = match self.sources.corrected(at, remedy.edits) {
            Some(line) => format!("change the line to\n    {}", line.replace('\n', "\n    ")),
            None => remedy.advice.to_owned(),
        };
        if let Starter::Unit { name, .. } = &self.component.starter {
            fix += &format!("\nthen run: systemctl daemon-reload && systemctl restart {name}");
        }
        finding.fix = Some(fix);
    }
}

/// A value in backticks, cut to a length that fits a message.
pub fn quote(text: &str) -> String {
    format!("`{}`", clip(text, MAX_QUOTE))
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
