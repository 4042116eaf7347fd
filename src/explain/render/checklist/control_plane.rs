//! The rows for the control plane: one for each component, or one for all when none has a fault.

use super::{Checklist, Mark, Row};
use crate::explain::facts::Facts;
use crate::explain::findings::Severity;
use crate::explain::render::control_plane::lines;

pub(super) fn rows(facts: &Facts, checklist: &mut Checklist) {
    let lines = lines(facts, checklist.causes);
    if lines.len() > 1 && lines.iter().all(|line| line.worst.is_none()) {
        let names: Vec<_> = lines
            .iter()
            .map(|line| line.label.trim_start_matches("kube-"))
            .collect();
        return checklist.rows.push(Row {
            mark: Mark::Sound,
            label: "components",
            detail: format!("no fault in {}", names.join(", ")),
        });
    }
    checklist.rows.extend(lines.into_iter().map(|line| Row {
        mark: match line.worst {
            None | Some(Severity::Note) => Mark::Sound,
            Some(severity) => Mark::Found(severity),
        },
        label: line.label,
        detail: line.detail,
    }));
}
