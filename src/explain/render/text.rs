//! The report as text, for people.

use std::fmt::Write;

use super::mask::{Masker, Origin};
use super::{Mark, Report, Row, Verdict, fix};
use crate::explain::findings::{Basis, Finding, Place, Severity};
use crate::explain::rules::check_fails::CHECK_FAILS;
use crate::format::text::clip;

/// The most characters of a source line that are shown.
const SOURCE_WIDTH: usize = 140;
/// The most bytes of any other line. keepalived's own lines end at 1,024.
const LINE_LIMIT: usize = 2048;

const BOLD: &str = "1";
const DIM: &str = "2";
const GREEN: &str = "32";
const BLUE: &str = "1;34";

/// The whole report. `colour` adds terminal escapes and changes nothing else.
pub fn render(report: &Report, colour: bool) -> String {
    let mut page = Page {
        out: String::new(),
        colour,
        masker: &report.masker,
    };
    for line in &report.opening {
        page.lines("", "", line);
    }
    page.gap();
    let width = report.checklist.iter().map(|row| row.label.len()).max();
    for row in &report.checklist {
        page.row(row, width.unwrap_or_default());
    }
    for cause in &report.causes {
        page.gap();
        page.finding(cause, 0);
    }
    page.gap();
    for skipped in &report.skipped {
        page.paint(DIM, "skipped: ");
        page.lines("", "  ", &format!("{}: {}", skipped.what, skipped.why));
    }
    page.gap();
    page.summary(&report.verdict, &report.causes);
    page.out
}

struct Page<'a> {
    masker: &'a Masker,
    out: String,
    colour: bool,
}

impl Page<'_> {
    fn row(&mut self, row: &Row, width: usize) {
        match row.mark {
            Mark::Sound => self.paint(GREEN, "√"),
            Mark::Found(Severity::Error) => self.paint(style(Severity::Error), "×"),
            Mark::Found(severity) => self.paint(style(severity), "‼"),
            Mark::Neutral => self.paint(DIM, "-"),
        }
        let _ = write!(self.out, " {:width$}  ", row.label);
        self.lines("", &" ".repeat(width + 4), &row.detail);
    }

    fn finding(&mut self, finding: &Finding, depth: usize) {
        let indent = "  ".repeat(depth);
        let label = if depth == 0 {
            finding.severity.name()
        } else {
            "so"
        };
        let heading = format!("{indent}{label}[{}]", finding.kind.id);
        self.paint(style(finding.severity), &heading);
        self.out.push_str(": ");
        if finding.basis == Basis::Inferred {
            self.out.push_str("(inferred) ");
        }
        self.lines(BOLD, &format!("{indent}  "), &finding.message);
        // Under its cause, a failing check's own line is not where to look.
        let is_blameless = depth > 0 && finding.kind == CHECK_FAILS;
        let place = finding.place.as_ref().filter(|_| !is_blameless);
        let number = place.and_then(|place| place.line);
        let number = number.map_or(" ".to_owned(), |number| number.to_string());
        let margin = " ".repeat(indent.len() + number.len());
        if let Some(place) = place {
            self.place(place, &margin, finding.severity);
        }
        for line in &finding.evidence {
            self.paint(BLUE, &format!("{margin} = "));
            self.lines("", &format!("{margin}     "), line);
        }
        if let Some(fix) = &finding.fix {
            self.paint(BLUE, &format!("{margin} = "));
            self.paint(GREEN, "fix: ");
            self.lines("", &format!("{margin}     "), &fix::text(fix));
        }
        for effect in &finding.effects {
            self.finding(effect, depth + 1);
        }
    }

    fn place(&mut self, place: &Place, margin: &str, severity: Severity) {
        self.paint(BLUE, &format!("{margin}--> "));
        self.out.push_str(
            &self
                .masker
                .clean(&place.file.to_string_lossy(), Origin::Report),
        );
        let Some(number) = place.line else {
            return self.out.push('\n');
        };
        let _ = writeln!(self.out, ":{number}");
        let Some(source) = &place.source else { return };
        let (shown, underline) = excerpt(self.masker, source, place.mark.as_deref());
        self.paint(BLUE, &format!("{number:>0$} | ", margin.len()));
        let _ = writeln!(self.out, "{shown}");
        if let Some(underline) = underline {
            self.paint(BLUE, &format!("{margin} | "));
            self.paint(style(severity), &underline);
            self.out.push('\n');
        }
    }

    fn summary(&mut self, verdict: &Verdict, causes: &[Finding]) {
        let mut counts = Vec::new();
        for severity in [Severity::Error, Severity::Warning] {
            match causes.iter().filter(|f| f.gravest() == severity).count() {
                0 => {}
                1 => counts.push(format!("1 {}", severity.name())),
                count => counts.push(format!("{count} {}s", severity.name())),
            }
        }
        match verdict {
            Verdict::Sound => self.paint(GREEN, "sound"),
            Verdict::Faulty => self.paint(style(Severity::Error), "faulty"),
            Verdict::Unproven(doubt) => {
                self.paint(style(Severity::Warning), "unproven");
                counts.insert(0, format!("no error found, but {doubt}"));
            }
        }
        if !counts.is_empty() {
            let _ = write!(self.out, ": {}", counts.join(", "));
        }
        if let Some(first) = causes.first().filter(|f| f.gravest() != Severity::Note) {
            let _ = write!(self.out, "; see `apicheck explain {}`", first.kind.id);
        }
        self.out.push('\n');
    }

    /// Writes untrusted text. Its later lines are indented, so none can pass for one of ours.
    fn lines(&mut self, style: &str, indent: &str, text: &str) {
        for (index, line) in text.split('\n').enumerate() {
            if index > 0 {
                self.out.push_str(indent);
            }
            let line = self
                .masker
                .clean(&without_tabs(line), Origin::Report.of(line));
            self.paint(style, &clip(&line, LINE_LIMIT));
            self.out.push('\n');
        }
    }

    fn paint(&mut self, style: &str, text: &str) {
        if self.colour && !style.is_empty() {
            let _ = write!(self.out, "\x1b[{style}m{text}\x1b[0m");
        } else {
            self.out.push_str(text);
        }
    }

    fn gap(&mut self) {
        if !self.out.is_empty() && !self.out.ends_with("\n\n") {
            self.out.push('\n');
        }
    }
}

fn style(severity: Severity) -> &'static str {
    match severity {
        Severity::Error => "1;31",
        Severity::Warning => "1;33",
        Severity::Note => "1;36",
    }
}

fn without_tabs(line: &str) -> String {
    line.replace('\t', "    ")
}

/// The part of a source line around its mark, and the carets that go under it.
fn excerpt(masker: &Masker, source: &str, mark: Option<&str>) -> (String, Option<String>) {
    let clean = |text| masker.clean(&without_tabs(text), Origin::Quotation);
    let (source, mark) = (clean(source), mark.map(clean));
    let mark = mark.filter(|mark| !mark.is_empty());
    let marked = mark.and_then(|mark| {
        let before = &source[..source.find(&mark)?];
        Some((before.chars().count(), mark.chars().count()))
    });
    let length = source.chars().count();
    let skip = marked.map_or(0, |(start, _)| start.saturating_sub(SOURCE_WIDTH / 4));
    let skip = skip.min(length.saturating_sub(SOURCE_WIDTH));
    let lead = if skip > 0 { "..." } else { "" };
    let tail = if skip + SOURCE_WIDTH < length {
        "..."
    } else {
        ""
    };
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
        let (shown, underline) = excerpt(
            &Masker::default(),
            "\té --token=a-long-secret -x",
            Some("-x"),
        );
        assert_eq!(shown, "    é --token=*** -x");
        assert_eq!(underline.unwrap(), "                  ^^");
    }

    #[test]
    fn a_long_line_is_cut_around_its_mark() {
        let source = format!("{}-bad {}", "a ".repeat(200), "b ".repeat(200));
        let (shown, underline) = excerpt(&Masker::default(), &source, Some("-bad"));
        assert_eq!(shown.len(), SOURCE_WIDTH + 6);
        assert_eq!(shown.find("-bad"), underline.unwrap().find("^^^^"));
    }
}
