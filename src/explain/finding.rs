//! What `explain` found, as data.

use std::path::PathBuf;

pub use super::catalogue::FindingId;

/// How much a finding matters. Only an error changes the exit code.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    /// The node is broken, or the VIP is unguarded.
    Error,
    /// It works today and will hurt later.
    Warning,
    /// Worth knowing.
    Note,
}

impl Severity {
    /// Its name in text and JSON.
    pub fn name(self) -> &'static str {
        match self {
            Self::Error => "error",
            Self::Warning => "warning",
            Self::Note => "note",
        }
    }
}

/// How we know.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Basis {
    /// Read from a file or seen to happen.
    Observed,
    /// Reasoned from signs, or from an assumption that the finding states.
    Inferred,
}

/// The line of a file that a finding is about.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Place {
    /// The path as the node sees it, without any `--root` prefix.
    pub file: PathBuf,
    /// The line, counted from 1; `None` for the file as a whole.
    pub line: Option<usize>,
    /// The text of that line.
    pub source: Option<String>,
    /// The part of `source` to underline.
    pub mark: Option<String>,
}

/// One thing that is wrong or worth knowing. Its text is raw: rendering masks and escapes it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Finding {
    /// Its kind.
    pub id: FindingId,
    /// How much it matters.
    pub severity: Severity,
    /// How we know.
    pub basis: Basis,
    /// One sentence that names the fault.
    pub message: String,
    /// Where it is.
    pub place: Option<Place>,
    /// What we saw, a line each.
    pub evidence: Vec<String>,
    /// What to paste or do; it may have several lines.
    pub fix: Option<String>,
    /// The findings that this one causes, each with its own effects in turn.
    pub effects: Vec<Finding>,
}

impl Finding {
    /// An observed finding with nothing but a message.
    pub fn new(id: FindingId, severity: Severity, message: impl Into<String>) -> Self {
        Self {
            id,
            severity,
            basis: Basis::Observed,
            message: message.into(),
            place: None,
            evidence: Vec::new(),
            fix: None,
            effects: Vec::new(),
        }
    }

    /// Marks it as inferred.
    pub fn inferred(mut self) -> Self {
        self.basis = Basis::Inferred;
        self
    }

    /// Says where it is.
    pub fn at(mut self, place: Place) -> Self {
        self.place = Some(place);
        self
    }

    /// Adds a line of evidence.
    pub fn evidence(mut self, line: impl Into<String>) -> Self {
        self.evidence.push(line.into());
        self
    }

    /// Says what to do.
    pub fn fix(mut self, fix: impl Into<String>) -> Self {
        self.fix = Some(fix.into());
        self
    }

    /// The gravest severity among it and its consequences.
    pub fn gravest(&self) -> Severity {
        let effects = self.effects.iter().map(Self::gravest);
        effects.fold(self.severity, Severity::min)
    }
}

/// A catalogue's advice, written as fixes are: with no capital and no final stop.
pub fn as_fix(advice: &str) -> String {
    let mut fix = advice.trim_end_matches('.').to_owned();
    if let Some(first) = fix.get_mut(..1) {
        first.make_ascii_lowercase();
    }
    fix
}

/// Something that was not examined.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Skipped {
    /// What was left out.
    pub what: String,
    /// Why, and what would let it run.
    pub why: String,
}

/// What one part of the diagnosis produced.
#[derive(Debug, Clone, Default)]
pub struct Findings {
    /// Root causes, with their consequences folded under them.
    pub found: Vec<Finding>,
    /// What could not be examined.
    pub skipped: Vec<Skipped>,
}

impl Findings {
    /// Adds a finding, unless it is there already.
    pub fn add(&mut self, finding: Finding) {
        if !self.found.contains(&finding) {
            self.found.push(finding);
        }
    }

    /// Notes that something was not examined.
    pub fn skip(&mut self, what: impl Into<String>, why: impl Into<String>) {
        let (what, why) = (what.into(), why.into());
        let skipped = Skipped { what, why };
        if !self.skipped.contains(&skipped) {
            self.skipped.push(skipped);
        }
    }

    /// Adds everything that another part found or skipped.
    pub fn extend(&mut self, other: Findings) {
        self.found.extend(other.found);
        self.skipped.extend(other.skipped);
    }
}
