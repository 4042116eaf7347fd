//! What `explain --json` printed, as types. docs/explain.md describes the members.
#![allow(missing_docs)]

use std::{fmt, iter};

use serde::Deserialize;
use serde_json::Value;

use crate::Step;

#[derive(Debug, Clone, Deserialize)]
pub struct Report {
    pub exit: i32,
    /// Every finding, each cause before its effects.
    pub findings: Vec<Finding>,
    /// The note about a config with no `apicheck notify` hook. Few of the tests' configs have
    /// one, so it is kept out of `findings`.
    #[serde(skip)]
    pub hook_note: Option<Finding>,
    pub skipped: Vec<Skipped>,
    /// The whole document, for the other members.
    #[serde(skip)]
    pub json: Value,
    /// What `explain` said beside the report.
    #[serde(skip)]
    pub stderr: String,
}

#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
pub struct Finding {
    pub id: String,
    pub severity: Severity,
    pub basis: Basis,
    pub message: String,
    pub file: Option<String>,
    pub line: Option<usize>,
    pub source: Option<String>,
    pub evidence: Vec<String>,
    pub fix: Option<String>,
    #[serde(default)]
    pub fix_steps: Vec<Step>,
    /// The index of its cause in [`Report::findings`].
    pub caused_by: Option<usize>,
    /// The ids of its direct effects.
    pub effects: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Error,
    Warning,
    Note,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Basis {
    Observed,
    Inferred,
}

#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
pub struct Skipped {
    pub what: String,
    pub why: String,
}

impl Report {
    #[track_caller]
    pub(crate) fn from_json(json: Value, stderr: String) -> Self {
        match Self::deserialize(&json) {
            Ok(report) => Self {
                json,
                stderr,
                ..report.with_hook_note_apart()
            },
            Err(error) => panic!("{error}: {json:#}"),
        }
    }

    fn with_hook_note_apart(mut self) -> Self {
        let is_it = |finding: &Finding| finding.is("slow-failover: watches hang");
        if let Some(index) = self.findings.iter().position(is_it) {
            self.hook_note = Some(self.findings.remove(index));
            let causes = self
                .findings
                .iter_mut()
                .flat_map(|finding| &mut finding.caused_by);
            causes
                .filter(|cause| **cause > index)
                .for_each(|cause| *cause -= 1);
        }
        self
    }

    /// The id of every finding, in order.
    pub fn ids(&self) -> Vec<&str> {
        self.findings.iter().map(|finding| &*finding.id).collect()
    }

    /// The ids of the findings of this severity, effects included.
    pub fn ids_of(&self, severity: Severity) -> Vec<&str> {
        (self.findings.iter())
            .filter(|finding| finding.severity == severity)
            .map(|finding| &*finding.id)
            .collect()
    }

    pub fn has(&self, id: &str) -> bool {
        self.ids().contains(&id)
    }

    /// What the replay of the first script showed.
    pub fn replay(&self) -> &Value {
        &self.json["scripts"][0]["replay"]
    }

    /// The findings that are folded under no other.
    pub fn causes(&self) -> Vec<&Finding> {
        (self.findings.iter())
            .filter(|finding| finding.caused_by.is_none())
            .collect()
    }

    /// Each root cause as `severity id:line`, with line 0 where it has none.
    pub fn outline(&self) -> Vec<String> {
        self.causes().into_iter().map(Finding::outline).collect()
    }

    /// Each path from a root cause to a last effect, as `id > id`, less those that end in a note.
    pub fn chains(&self) -> Vec<String> {
        let mut chains = Vec::new();
        for last in &self.findings {
            if last.effects.is_empty() && last.severity != Severity::Note {
                let cause = |effect: &&Finding| Some(&self.findings[effect.caused_by?]);
                let chain = iter::successors(Some(last), cause);
                let mut ids: Vec<&str> = chain.map(|finding| &*finding.id).collect();
                ids.reverse();
                chains.push(ids.join(" > "));
            }
        }
        chains
    }

    /// The first finding that matches `id`, or `id: part of its message`.
    #[track_caller]
    pub fn find(&self, wanted: &str) -> &Finding {
        match self.findings.iter().find(|finding| finding.is(wanted)) {
            Some(finding) => finding,
            None => panic!("no {wanted} in {self}"),
        }
    }

    /// The first finding that matches `id: part of its message or of its evidence`.
    #[track_caller]
    pub fn find_saying(&self, wanted: &str) -> &Finding {
        let (id, part) = wanted.split_once(": ").unwrap_or((wanted, ""));
        let explains = |finding: &Finding| {
            finding.id == id && finding.evidence.iter().any(|line| line.contains(part))
        };
        match self
            .findings
            .iter()
            .find(|finding| finding.is(wanted) || explains(finding))
        {
            Some(finding) => finding,
            None => panic!("no {wanted} in {self}"),
        }
    }

    /// Asserts [`Self::chains`].
    #[track_caller]
    pub fn assert_chains(&self, chains: &[&str]) -> &Self {
        assert_eq!(self.chains(), chains, "{self}");
        self
    }

    /// Asserts that these are the only errors, and that the exit code says so.
    #[track_caller]
    pub fn assert_errors(&self, ids: &[&str]) -> &Self {
        assert_eq!(self.ids_of(Severity::Error), ids, "{self}");
        assert_eq!(self.exit == 65, !ids.is_empty(), "{self}");
        self
    }

    /// Asserts that this text is in a line of what was skipped, written as `what: why`.
    #[track_caller]
    pub fn assert_skipped(&self, text: &str) -> &Self {
        let mut lines = self.skipped.iter().map(Skipped::to_string);
        let is_skipped = lines.any(|line| line.contains(text));
        assert!(is_skipped, "{text:?} is not skipped in {self}");
        self
    }
}

impl Finding {
    /// Whether it matches `id`, or `id: part of its message`.
    pub fn is(&self, wanted: &str) -> bool {
        let (id, part) = wanted.split_once(": ").unwrap_or((wanted, ""));
        self.id == id && self.message.contains(part)
    }

    /// `severity id:line`, with line 0 where it has none.
    pub fn outline(&self) -> String {
        format!("{} {}:{}", self.severity, self.id, self.line.unwrap_or(0))
    }

    /// Its fix, which it must have.
    #[track_caller]
    pub fn fix(&self) -> &str {
        match &self.fix {
            Some(fix) => fix,
            None => panic!("no fix in {self}"),
        }
    }

    /// Asserts that each of these texts is in its message, its evidence or its fix.
    #[track_caller]
    pub fn says(&self, texts: &[&str]) -> &Self {
        let fix = self.fix.as_deref().unwrap_or_default();
        let words = format!("{}\n{}\n{fix}", self.message, self.evidence.join("\n"));
        for text in texts {
            assert!(words.contains(text), "no {text:?} in {self}");
        }
        self
    }

    /// Asserts that a line of its evidence has this text in it.
    #[track_caller]
    pub fn assert_evidence(&self, text: &str) -> &Self {
        let is_there = self.evidence.iter().any(|line| line.contains(text));
        assert!(is_there, "no evidence of {text:?} in {self}");
        self
    }

    /// The corrected lines of its fix; or, if it has none, its commands.
    pub fn to_paste(&self) -> String {
        let (mut lines, mut commands) = (Vec::new(), Vec::new());
        for step in self.way(0) {
            match step {
                Step::Replace { text, .. } => lines.push(text.as_str()),
                Step::Run { text } => commands.push(text.as_str()),
                _ => {}
            }
        }
        if lines.is_empty() { commands } else { lines }.join("\n")
    }

    /// The text of its file, with the lines that its fix replaces or deletes.
    #[track_caller]
    pub fn corrected(&self, file: &str) -> String {
        let mut lines: Vec<&str> = file.split('\n').collect();
        for step in self.way(0) {
            match step {
                Step::Replace { line, text, .. } => lines[line - 1] = text,
                Step::Delete { line, .. } => drop(lines.remove(line - 1)),
                _ => {}
            }
        }
        assert_ne!(lines.join("\n"), file, "no line is corrected by {self}");
        lines.join("\n")
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "exit {}", self.exit)?;
        for finding in &self.findings {
            write!(f, "{finding}")?;
        }
        for skipped in &self.skipped {
            writeln!(f, "skipped: {skipped}")?;
        }
        Ok(())
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(index) = self.caused_by {
            write!(f, "(effect of finding {index}) ")?;
        }
        writeln!(f, "{}[{}]: {}", self.severity, self.id, self.message)?;
        if let Some(file) = &self.file {
            let source = self.source.as_deref().unwrap_or_default();
            writeln!(f, "  at {file}:{}: {source}", self.line.unwrap_or(0))?;
        }
        for line in &self.evidence {
            writeln!(f, "  seen: {line}")?;
        }
        if let Some(fix) = &self.fix {
            writeln!(f, "  fix: {fix}")?;
        }
        Ok(())
    }
}

impl fmt::Display for Severity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Error => "error",
            Self::Warning => "warning",
            Self::Note => "note",
        })
    }
}

impl fmt::Display for Skipped {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.what, self.why)
    }
}
