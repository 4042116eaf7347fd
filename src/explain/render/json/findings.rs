//! The members `findings` and `skipped`.

use serde_json::{Value, json};

use super::path;
use crate::explain::findings::{Basis, Finding, Skipped, Step};
use crate::explain::render::fix;
use crate::format::span::{Change, Edit};

/// Every finding, each after its cause.
pub(super) fn findings(causes: &[Finding]) -> Value {
    let mut list = Vec::new();
    for cause in causes {
        flatten(cause, None, &mut list);
    }
    list.into()
}

pub(super) fn skipped(skipped: &Skipped) -> Value {
    json!({ "what": skipped.what, "why": skipped.why })
}

fn flatten(finding: &Finding, cause: Option<usize>, list: &mut Vec<Value>) {
    let place = finding.place.as_ref().map(|span| &span.line);
    let line = place.filter(|line| line.number > 0);
    let effects: Vec<_> = finding
        .effects
        .iter()
        .map(|effect| effect.kind.id)
        .collect();
    let steps: Vec<_> = finding
        .fix
        .iter()
        .flat_map(|fix| &fix.steps)
        .map(step)
        .collect();
    let index = list.len();
    list.push(json!({
        "id": finding.kind.id,
        "severity": finding.severity.name(),
        "basis": match finding.basis {
            Basis::Observed => "observed",
            Basis::Inferred => "inferred",
        },
        "message": finding.message,
        "file": place.map(|line| path(&line.file)),
        "line": line.map(|line| line.number),
        "source": line.map(|line| &*line.text).filter(|text| !text.is_empty()),
        "evidence": finding.evidence,
        "fix": finding.fix.as_ref().map(fix::text),
        "fix_steps": steps,
        "caused_by": cause,
        "effects": effects,
    }));
    for effect in &finding.effects {
        flatten(effect, Some(index), list);
    }
}

fn step(step: &Step) -> Value {
    let (action, text, place) = match step {
        Step::Words(text) => ("words", Some(text), None),
        Step::Text(text) => ("text", Some(text), None),
        Step::Run(text) => ("run", Some(text), None),
        Step::Or(text) => ("or", Some(text), None),
        Step::Edit(Edit { line, change }) => match change {
            Change::Replace(text) => ("replace", Some(text), Some(line)),
            Change::InsertBelow(text) => ("insert", Some(text), Some(line)),
            Change::Delete => ("delete", None, Some(line)),
        },
    };
    json!({
        "action": action,
        "text": text,
        "file": place.map(|line| path(&line.file)),
        "line": place.map(|line| line.number),
    })
}
