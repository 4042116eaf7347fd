//! What `explain --json` printed about the control plane.

use std::fmt;

use serde_json::Value;

pub struct Report(Value);

impl Report {
    #[track_caller]
    pub fn parse(stdout: &str) -> Self {
        Self(serde_json::from_str(stdout).unwrap_or_else(|error| panic!("{error}: {stdout}")))
    }

    fn findings(&self) -> &[Value] {
        self.0["findings"].as_array().unwrap()
    }

    /// Each path from a root cause to a last effect, as `id > id`, less those that are only notes.
    pub fn chains(&self) -> Vec<String> {
        let is_last =
            |it: &&Value| it["effects"] == Value::Array(Vec::new()) && it["severity"] != "note";
        let chain = |last| {
            let cause = |it: &&Value| Some(&self.findings()[it["caused_by"].as_u64()? as usize]);
            let mut ids: Vec<_> = std::iter::successors(Some(last), cause)
                .map(|it| text(it, "id"))
                .collect();
            ids.reverse();
            ids.join(" > ")
        };
        self.findings().iter().filter(is_last).map(chain).collect()
    }

    /// Asserts [`Self::chains`].
    #[track_caller]
    pub fn assert_chains(&self, chains: &[&str]) -> &Self {
        assert_eq!(self.chains(), chains, "{self}");
        self
    }

    /// The first finding that matches `id: part of its message`.
    #[track_caller]
    pub fn find(&self, wanted: &str) -> &Value {
        let (id, part) = wanted.split_once(": ").unwrap();
        let is_it = |it: &&Value| it["id"] == id && text(it, "message").contains(part);
        let found = self.findings().iter().find(is_it);
        found.unwrap_or_else(|| panic!("no {wanted} in {self}"))
    }

    /// What was skipped and why, a line each.
    pub fn skipped(&self) -> String {
        let skipped = self.0["skipped"].as_array().unwrap().iter();
        skipped
            .map(|it| format!("{}: {}\n", text(it, "what"), text(it, "why")))
            .collect()
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#}\n{}", self.0["findings"], self.skipped())
    }
}

pub fn text<'a>(finding: &'a Value, member: &str) -> &'a str {
    finding[member].as_str().unwrap_or("")
}

/// Asserts that a line of a finding's evidence has `part` in it.
#[track_caller]
pub fn assert_evidence(finding: &Value, part: &str) {
    let mut lines = finding["evidence"].as_array().unwrap().iter();
    assert!(
        lines.any(|line| line.as_str().unwrap().contains(part)),
        "no {part} in {finding:#}"
    );
}

/// The indented lines of a finding's fix: the corrected text, or the commands.
pub fn to_paste(finding: &Value) -> String {
    let lines = text(finding, "fix")
        .lines()
        .filter_map(|line| line.strip_prefix("    "));
    lines.collect::<Vec<_>>().join("\n")
}

/// The text of the finding's file, with its fix pasted over its line.
#[track_caller]
pub fn mend(finding: &Value, file: &str) -> String {
    assert!(
        text(finding, "fix").starts_with("change the line"),
        "{finding:#}"
    );
    let corrected = to_paste(finding);
    let mut lines: Vec<&str> = file.split('\n').collect();
    lines[finding["line"].as_u64().unwrap() as usize - 1] = &corrected;
    lines.join("\n")
}
