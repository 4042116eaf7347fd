//! The members `findings` and `skipped`.

use serde_json::Value;

use super::path;
use crate::explain::findings::{Basis, Finding, Skipped, Step};
use crate::explain::render::fix;
use crate::format::json::object;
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
    object(vec![
        ("what", skipped.what.as_str().into()),
        ("why", skipped.why.as_str().into()),
    ])
}

fn flatten(finding: &Finding, cause: Option<usize>, list: &mut Vec<Value>) {
    let place = finding.place.as_ref().map(|span| &span.line);
    let line = place.filter(|line| line.number > 0);
    let basis = match finding.basis {
        Basis::Observed => "observed",
        Basis::Inferred => "inferred",
    };
    let effects = finding.effects.iter().map(|effect| effect.kind.id);
    let steps = finding.fix.iter().flat_map(|fix| &fix.steps);
    let index = list.len();
    list.push(object(vec![
        ("id", finding.kind.id.into()),
        ("severity", finding.severity.name().into()),
        ("basis", basis.into()),
        ("message", finding.message.as_str().into()),
        ("file", place.map(|place| path(&place.file)).into()),
        ("line", line.map(|line| line.number).into()),
        (
            "source",
            line.map(|line| &*line.text)
                .filter(|text| !text.is_empty())
                .into(),
        ),
        ("evidence", finding.evidence.clone().into()),
        ("fix", finding.fix.as_ref().map(fix::text).into()),
        ("fix_steps", steps.map(step).collect()),
        ("caused_by", cause.into()),
        ("effects", effects.collect()),
    ]));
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
    object(vec![
        ("action", action.into()),
        ("text", text.cloned().into()),
        ("file", place.map(|line| path(&line.file)).into()),
        ("line", place.map(|line| line.number).into()),
    ])
}
