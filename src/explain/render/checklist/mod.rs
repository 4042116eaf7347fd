//! The opening lines and the checklist. Marks come last, from the final findings.

mod check;
mod config;
mod control_plane;
mod daemon;
mod endpoint;
mod failover;
mod log;
mod path;
mod scripts;
mod vip;

use crate::explain::facts::Facts;
use crate::explain::findings::{Finding, Severity, Subject};

/// The parts of the opening, in order.
const OPENING: &[fn(&Facts) -> Vec<String>] = &[vip::opening, log::opening, check::opening];

/// The parts of the checklist, in order.
const PARTS: &[fn(&Facts, &mut Checklist)] = &[
    daemon::rows,
    log::rows,
    config::rows,
    scripts::rows,
    failover::rows,
    vip::rows,
    path::rows,
    endpoint::rows,
    control_plane::rows,
];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Mark {
    /// Examined, and sound.
    Sound,
    /// Examined, with a finding this grave.
    Found(Severity),
    /// Not examined, or a plain fact.
    Neutral,
}

#[derive(Debug, Clone)]
pub(crate) struct Row {
    pub(crate) mark: Mark,
    /// What the row is about, in a word or two.
    pub(crate) label: &'static str,
    /// What was seen. Further lines are indented under the first.
    pub(crate) detail: String,
}

/// Takes rows, and sees to it that no tick stands on a subject that has an error.
struct Checklist<'a> {
    causes: &'a [Finding],
    rows: Vec<Row>,
}

pub(super) fn opening(facts: &Facts) -> Vec<String> {
    OPENING.iter().flat_map(|part| part(facts)).collect()
}

pub(super) fn rows(facts: &Facts, causes: &[Finding]) -> Vec<Row> {
    let rows = Vec::new();
    let mut checklist = Checklist { causes, rows };
    for part in PARTS {
        part(facts, &mut checklist);
    }
    checklist.rows
}

/// The gravest of the findings about a subject, wherever they are folded.
pub(super) fn worst(causes: &[Finding], subject: &Subject) -> Option<Severity> {
    let all = causes.iter().flat_map(Finding::with_effects);
    let about = all.filter(|finding| finding.subject == *subject);
    about.map(Finding::gravest).min()
}

impl Checklist<'_> {
    fn worst(&self, subject: &Subject) -> Option<Severity> {
        worst(self.causes, subject)
    }

    /// Adds the row that stands for a subject. It shows the subject's worst finding, or else `seen`.
    fn summary(&mut self, subject: &Subject, seen: Mark, label: &'static str, detail: String) {
        let mark = match self.worst(subject) {
            None | Some(Severity::Note) => seen,
            Some(severity) => Mark::Found(severity),
        };
        self.rows.push(Row {
            mark,
            label,
            detail,
        });
    }

    /// Adds a row for one stage of a subject. It shows `seen`, but no tick beside an error.
    fn stage(&mut self, subject: &Subject, seen: Mark, label: &'static str, detail: String) {
        let mark = match (seen, self.worst(subject)) {
            (Mark::Sound, Some(Severity::Error)) => Mark::Neutral,
            _ => seen,
        };
        self.rows.push(Row {
            mark,
            label,
            detail,
        });
    }
}
