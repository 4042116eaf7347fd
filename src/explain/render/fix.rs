//! A fix's steps as the lines that are printed.

use super::mask::{Author, Masker};
use crate::explain::findings::{Finding, Fix, Step};
use crate::format::secret::HIDDEN;
use crate::format::span::{Change, Edit};

/// A line of a printed fix.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum FixLine {
    /// May be wrapped.
    Prose(String),
    /// Is to be pasted, so it stays whole.
    Literal(String),
}

pub(super) fn lines(fix: &Fix) -> Vec<FixLine> {
    let mut lines = Vec::new();
    let mut follows_edit = false;
    for run in fix.steps.chunk_by(deletes_line_above) {
        let step = &run[0];
        let (prose, literal) = match step {
            Step::Words(words) => (Some(words.clone()), ""),
            Step::Or(words) => (Some(format!("or {words}")), ""),
            // Or else the command would read as one more line for the file.
            Step::Run(text) if follows_edit => (Some("then run:".to_owned()), text.as_str()),
            Step::Text(text) | Step::Run(text) => (None, text.as_str()),
            Step::Edit(edit) => {
                let (words, text) = describe(edit, run.len());
                (Some(words), text)
            }
        };
        follows_edit = !matches!(step, Step::Words(_) | Step::Or(_) | Step::Run(_));
        lines.extend(prose.map(FixLine::Prose));
        lines.extend(literal.lines().map(|line| FixLine::Literal(line.into())));
    }
    lines
}

/// The words for an edit, and its new text. A deletion also stands for the `count - 1` lines above it.
fn describe(Edit { line, change }: &Edit, count: usize) -> (String, &str) {
    let (file, number) = (line.file.display(), line.number);
    match change {
        Change::Replace(text) => (format!("change {line} to:"), text),
        Change::InsertBelow(text) if number == 0 => (format!("add at the top of {file}:"), text),
        Change::InsertBelow(text) => (format!("add below {line}:"), text),
        Change::Delete if count == 1 => (format!("delete line {number} of {file}"), ""),
        Change::Delete => {
            let first = number + 1 - count;
            (format!("delete lines {first} to {number} of {file}"), "")
        }
    }
}

fn deletes_line_above(step: &Step, next: &Step) -> bool {
    let (Step::Edit(edit), Step::Edit(next)) = (step, next) else {
        return false;
    };
    edit.change == Change::Delete
        && next.change == Change::Delete
        && edit.line.file == next.line.file
        && edit.line.number == next.line.number + 1
}

/// The whole fix as one text.
pub(super) fn text(fix: &Fix) -> String {
    let text = |(FixLine::Prose(text) | FixLine::Literal(text))| text;
    let texts: Vec<_> = lines(fix).into_iter().map(text).collect();
    texts.join("\n")
}

/// A line with a masked value cannot be pasted as it is, so its fix has to say that first.
pub(super) fn warn_of_masks(finding: &mut Finding, masker: &Masker) {
    let masks = |text: &str| text.matches(HIDDEN).count();
    let is_masked = |line: &FixLine| match line {
        FixLine::Literal(text) => masks(&masker.clean(text, Author::Report)) > masks(text),
        FixLine::Prose(_) => false,
    };
    if let Some(fix) = &mut finding.fix
        && lines(fix).iter().any(is_masked)
    {
        let words = format!("{HIDDEN} hides a secret below: keep your own value there");
        fix.steps.insert(0, Step::Words(words));
    }
}
