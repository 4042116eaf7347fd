//! The opening lines and the checklist. Marks come last, from the final findings.

use super::{daemon, path, scripts, service, standby, vrrp};
use crate::explain::facts::Facts;
use crate::explain::findings::{Finding, Severity, Subject};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Mark {
    /// Examined, and sound.
    Sound,
    /// Examined, with a finding this grave.
    Found(Severity),
    /// Not examined, or a plain fact.
    Neutral,
}

/// What a row is about, in a word or two.
type Label = &'static str;

pub(super) struct Row {
    pub(super) mark: Mark,
    pub(super) label: Label,
    /// What was seen. Further lines are indented under the first.
    pub(super) detail: String,
}

/// Takes rows, and sees to it that no tick stands on a subject that has an error.
pub(super) struct Checklist<'a> {
    pub(super) causes: &'a [Finding],
    rows: Vec<Row>,
}

/// Who holds each VIP, and what happened recently.
pub(super) fn opening(facts: &Facts) -> Vec<String> {
    let parts = [vrrp::opening, daemon::opening, scripts::opening];
    parts.iter().flat_map(|part| part(facts)).collect()
}

pub(super) fn rows(facts: &Facts, causes: &[Finding]) -> Vec<Row> {
    let rows = Vec::new();
    let mut checklist = Checklist { causes, rows };
    daemon::rows(facts, &mut checklist);
    scripts::rows(facts, &mut checklist);
    standby::failover_rows(facts, &mut checklist);
    vrrp::rows(facts, &mut checklist);
    path::rows(facts, &mut checklist);
    standby::readiness_row(facts, &mut checklist);
    service::rows(facts, &mut checklist);
    checklist.rows
}

impl Mark {
    pub(super) fn sound_if(is_proven: bool) -> Self {
        match is_proven {
            true => Self::Sound,
            false => Self::Neutral,
        }
    }

    /// A warning or an error takes the place of this mark.
    pub(super) fn unless_found(self, worst: Option<Severity>) -> Self {
        match worst {
            None | Some(Severity::Note) => self,
            Some(severity) => Self::Found(severity),
        }
    }
}

impl Checklist<'_> {
    /// The gravest of the findings about a subject, wherever they are folded.
    pub(super) fn worst(&self, subject: &Subject) -> Option<Severity> {
        let all = self.causes.iter().flat_map(Finding::with_effects);
        let about = all.filter(|finding| finding.subject == *subject);
        about.map(Finding::gravest).min()
    }

    /// Adds the row that stands for a subject. It shows the subject's worst finding, or else `seen`.
    pub(super) fn summary(&mut self, about: &Subject, seen: Mark, label: Label, detail: String) {
        self.add(seen.unless_found(self.worst(about)), label, detail);
    }

    /// Adds a row for one stage of a subject. It shows `seen`, but no tick beside an error.
    pub(super) fn stage(&mut self, about: &Subject, seen: Mark, label: Label, detail: String) {
        let mark = match (seen, self.worst(about)) {
            (Mark::Sound, Some(Severity::Error)) => Mark::Neutral,
            _ => seen,
        };
        self.add(mark, label, detail);
    }

    pub(super) fn add(&mut self, mark: Mark, label: Label, detail: String) {
        self.rows.push(Row {
            mark,
            label,
            detail,
        });
    }
}
