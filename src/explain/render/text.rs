//! The report as text, for people.

use super::checklist::{self, Mark, Row};
use super::fix::{self, FixLine};
use super::mask::{Author, Masker};
use super::page::{Page, Screen, without_tabs};
use super::{Report, Verdict};
use crate::explain::findings::{Basis, Finding, Fix, Severity, Span};
use crate::explain::model::Scope;
use crate::explain::scripts::rules::check_fails::CHECK_FAILS;
use crate::format::time::timestamp;

/// The most characters of a source line that are shown.
const SOURCE_WIDTH: usize = 140;

const BOLD: &str = "1";
const DIM: &str = "2";
const GREEN: &str = "32";
const BLUE: &str = "1;34";

pub(crate) fn render(report: &Report, screen: Screen) -> String {
    let mut page = Page::new(&report.masker, screen);
    page.prose(DIM, "  ", &title(report));
    // What is broken comes before the rows that pass.
    let is_error = |cause: &&Finding| cause.gravest() == Severity::Error;
    let (errors, others): (Vec<_>, Vec<_>) = report.judgement.found.iter().partition(is_error);
    for cause in errors {
        page.gap();
        finding(&mut page, cause, 0);
        page.gap();
    }
    for line in report.facts.into_iter().flat_map(checklist::opening) {
        // An entry of a list is indented itself, and what wraps must not look like the next one.
        let indent = if line.starts_with(' ') { "    " } else { "  " };
        page.prose("", indent, &line);
    }
    page.gap();
    let width = report.checklist.iter().map(|row| row.label.len()).max();
    for each in &report.checklist {
        row(&mut page, each, width.unwrap_or_default());
    }
    for cause in others {
        page.gap();
        finding(&mut page, cause, 0);
    }
    page.gap();
    for skipped in &report.judgement.skipped {
        page.paint(DIM, "skipped: ");
        page.prose("", "  ", &format!("{}: {}", skipped.what, skipped.why));
    }
    page.gap();
    last_line(&mut page, report);
    page.finish()
}

fn title(report: &Report) -> String {
    let (version, time) = (env!("CARGO_PKG_VERSION"), timestamp(report.time));
    let place = match (report.host(), report.scope()) {
        (Some(host), Scope::Bundle | Scope::Lint) => format!(", on the files of {host}"),
        (Some(host), _) => format!(", on {host}"),
        (None, _) => String::new(),
    };
    format!("apicheck {version} explain{place}, at {time}")
}

fn row(page: &mut Page, row: &Row, width: usize) {
    match row.mark {
        Mark::Sound => page.paint(GREEN, "√"),
        Mark::Found(Severity::Error) => page.paint(style(Severity::Error), "×"),
        Mark::Found(severity) => page.paint(style(severity), "‼"),
        Mark::Neutral => page.paint(DIM, "-"),
    }
    page.paint("", &format!(" {:width$}  ", row.label));
    page.prose("", &" ".repeat(width + 4), &row.detail);
}

fn finding(page: &mut Page, found: &Finding, depth: usize) {
    let indent = "  ".repeat(depth);
    let (id, severity) = (found.kind.id, found.severity);
    let label = if depth == 0 { severity.name() } else { "so" };
    page.paint(style(severity), &format!("{indent}{label}[{id}]"));
    page.paint("", ": ");
    if found.basis == Basis::Inferred {
        page.paint("", "(inferred) ");
    }
    page.prose(BOLD, &format!("{indent}    "), &found.message);
    // Under its cause, a failing check's own line is not where to look.
    let is_blameless = depth > 0 && found.kind == CHECK_FAILS;
    let shown = found.place.as_ref().filter(|_| !is_blameless);
    let number = shown.map(|place| place.line.number);
    let digits = number.map_or(1, |number| number.to_string().len());
    let margin = " ".repeat(indent.len() + digits);
    if let Some(shown) = shown {
        place(page, shown, &margin, severity);
    }
    for line in &found.evidence {
        page.paint(BLUE, &format!("{margin} = "));
        page.prose("", &format!("{margin}     "), line);
    }
    if let Some(fix) = &found.fix {
        steps(page, fix, &margin);
    }
    for effect in &found.effects {
        finding(page, effect, depth + 1);
    }
}

/// What is to be pasted stands further in than the words around it.
fn steps(page: &mut Page, fix: &Fix, margin: &str) {
    let indent = format!("{margin}     ");
    for (index, line) in fix::lines(fix).into_iter().enumerate() {
        match (index, &line) {
            (0, _) => {
                page.paint(BLUE, &format!("{margin} = "));
                page.paint(GREEN, "fix: ");
            }
            (_, FixLine::Prose(_)) => page.paint("", &indent),
            (_, FixLine::Literal(_)) => page.paint("", &format!("{indent}   ")),
        }
        match line {
            FixLine::Prose(words) => page.prose("", &indent, &words),
            FixLine::Literal(text) => page.whole(&text),
        }
    }
}

fn place(page: &mut Page, place: &Span, margin: &str, severity: Severity) {
    page.paint(BLUE, &format!("{margin}--> "));
    page.whole(&place.line.to_string());
    let (number, source) = (place.line.number, &place.line.text);
    if number == 0 || source.is_empty() {
        return;
    }
    let (shown, underline) = excerpt(page.masker, source, place.text());
    page.paint(BLUE, &format!("{number:>0$} | ", margin.len()));
    page.paint("", &shown);
    page.end_line();
    if let Some(underline) = underline {
        page.paint(BLUE, &format!("{margin} | "));
        page.paint(style(severity), &underline);
        page.end_line();
    }
}

/// The verdict, and what it is about. It is never wrapped, so that `tail -n 1` gets all of it.
fn last_line(page: &mut Page, report: &Report) {
    let (verdict, causes) = (report.verdict(), &report.judgement.found);
    let colour = match verdict {
        Verdict::Sound => GREEN,
        Verdict::Faulty => style(Severity::Error),
        Verdict::Unproven => style(Severity::Warning),
    };
    page.paint(colour, verdict.name());
    let mut counts = Vec::new();
    for severity in [Severity::Error, Severity::Warning] {
        let causes = causes.iter();
        match causes.filter(|cause| cause.gravest() == severity).count() {
            0 if severity == Severity::Error => counts.push("no error".to_owned()),
            0 => {}
            1 => counts.push(format!("1 {}", severity.name())),
            count => counts.push(format!("{count} {}s", severity.name())),
        }
    }
    let has_config = report.facts.is_some_and(|facts| facts.config().is_some());
    let judged = match report.scope() {
        Scope::Node => "on this node as it runs",
        Scope::Candidate if !has_config => "on this node",
        Scope::Candidate => "in a config that is not loaded",
        Scope::Lint => "in the files alone",
        Scope::Command => "in the command",
        Scope::Bundle => "in a node's files",
    };
    let mut line = format!(": {} {judged}", counts.join(", "));
    if let (Verdict::Unproven, Some(doubt)) = (verdict, &report.judgement.doubt) {
        line += &format!(", but {doubt}");
    }
    if let Some(first) = causes.first()
        && first.gravest() != Severity::Note
    {
        line += &format!("; see `apicheck explain {}`", first.kind.id);
    }
    page.whole(&line);
}

fn style(severity: Severity) -> &'static str {
    match severity {
        Severity::Error => "1;31",
        Severity::Warning => "1;33",
        Severity::Note => "1;36",
    }
}

/// The part of a source line around its mark, and the carets that go under it.
fn excerpt(masker: &Masker, source: &str, mark: &str) -> (String, Option<String>) {
    let clean = |text| masker.clean(&without_tabs(text), Author::Quotation);
    let (source, mark) = (clean(source), clean(mark));
    let start = source.find(&mark).filter(|_| !mark.is_empty());
    let marked = start.map(|start| (source[..start].chars().count(), mark.chars().count()));
    let length = source.chars().count();
    let skip = marked.map_or(0, |(start, _)| start.saturating_sub(SOURCE_WIDTH / 4));
    let skip = skip.min(length.saturating_sub(SOURCE_WIDTH));
    let lead = if skip > 0 { "..." } else { "" };
    let is_cut = skip + SOURCE_WIDTH < length;
    let tail = if is_cut { "..." } else { "" };
    let window: String = source.chars().skip(skip).take(SOURCE_WIDTH).collect();
    let underline = marked.map(|(start, count)| {
        let column = start - skip;
        " ".repeat(lead.len() + column) + &"^".repeat(count.min(SOURCE_WIDTH - column))
    });
    (format!("{lead}{window}{tail}"), underline)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn carets_stay_under_the_mark_after_masking() {
        let source = "\té --token=a-long-secret -x";
        let (shown, underline) = excerpt(&Masker::default(), source, "-x");
        assert_eq!(shown, "    é --token=*** -x");
        assert_eq!(underline.unwrap(), "                  ^^");
    }

    #[test]
    fn a_long_line_is_cut_around_its_mark() {
        let source = format!("{}-bad {}", "a ".repeat(200), "b ".repeat(200));
        let (shown, underline) = excerpt(&Masker::default(), &source, "-bad");
        assert_eq!(shown.len(), SOURCE_WIDTH + 6);
        assert_eq!(shown.find("-bad"), underline.unwrap().find("^^^^"));
    }
}
