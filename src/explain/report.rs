//! Everything that one run of `explain` learned, ready to be rendered.

use serde_json::{Map, Value};

use super::finding::{Finding, Findings, Severity};

/// How a line of the checklist came out.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mark {
    /// Examined, and sound.
    Sound,
    /// Examined, with a finding this grave.
    Found(Severity),
    /// Not examined, or a plain fact.
    Neutral,
}

impl Mark {
    /// The mark for something whose worst finding, if any, is this.
    pub fn of(worst: Option<Severity>) -> Self {
        match worst {
            None | Some(Severity::Note) => Self::Sound,
            Some(severity) => Self::Found(severity),
        }
    }
}

/// A line of the checklist.
#[derive(Debug, Clone)]
pub struct Row {
    /// How it came out.
    pub mark: Mark,
    /// What it is about, in a word or two.
    pub subject: &'static str,
    /// What was seen. Further lines are indented under the first.
    pub detail: String,
}

/// A diagnosis. Its text is raw: rendering masks and escapes it.
#[derive(Debug, Clone, Default)]
pub struct Report {
    /// The opening lines: who holds each VIP, then the recent transitions.
    pub opening: Vec<String>,
    /// The stages, in the order in which they were examined.
    pub checklist: Vec<Row>,
    /// What was found and skipped.
    pub findings: Findings,
    /// The further top-level members of the JSON document.
    pub details: Map<String, Value>,
    /// Whether every check that keepalived runs was tried as keepalived runs it.
    pub tried: bool,
    /// What came of each check.
    pub(crate) checks: super::legacy::Checks,
}

impl Report {
    /// Adds a line to the checklist.
    pub fn row(&mut self, mark: Mark, subject: &'static str, detail: String) {
        self.checklist.push(Row {
            mark,
            subject,
            detail,
        });
    }

    /// The mark for the findings so far that `is_about` picks.
    pub fn mark(&self, is_about: &dyn Fn(&Finding) -> bool) -> Mark {
        let found = self.findings.found.iter().filter(|it| is_about(it));
        Mark::of(found.map(Finding::gravest).min())
    }

    /// Sets a top-level member of the JSON document.
    pub fn detail(&mut self, name: &str, value: Value) {
        self.details.insert(name.to_owned(), value);
    }
}
