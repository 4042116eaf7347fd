//! What a replayed apicheck printed, and the stage-by-stage view of it.

use serde_json::Value;

use crate::explain::finding::{Severity, as_fix};
use crate::explain::report::{Mark, Report};
use crate::format::text::clip;
use crate::reason::Reason;

/// The most characters of a list on one line of the checklist.
const LIST_WIDTH: usize = 160;
/// The most failing checks of one reply that get a line each.
const MAX_FAILING: usize = 8;

/// The line that `check --json` prints.
#[derive(Debug, Clone)]
pub struct Trace {
    /// Why it exited as it did.
    pub reason: Reason,
    /// The whole object.
    pub json: Value,
}

impl Trace {
    /// Finds it in the output of a run. `--help` and `--version` print none.
    pub fn find(output: &str) -> Option<Self> {
        let line = output.lines().find(|line| line.starts_with('{'))?;
        let json: Value = serde_json::from_str(line).ok()?;
        let reason = Reason::find(json["reason"].as_str()?)?;
        Some(Self { reason, json })
    }

    /// `refused (exit 21): nothing listens on 127.0.0.1:6443`.
    pub fn said(&self) -> String {
        let (id, code) = (self.reason.id(), self.reason.code());
        format!("{id} (exit {code}): {}", text(&self.json["msg"]))
    }

    /// What the check advises, short of running `explain`.
    pub fn fix(&self) -> String {
        let hint = self.json["hint"].as_str();
        let hint = hint.map_or_else(|| as_fix(self.reason.advice()), str::to_owned);
        let clauses = hint
            .split("; ")
            .map(|clause| match clause.contains("apicheck explain") {
                true => "read the server's log",
                false => clause,
            });
        clauses.collect::<Vec<_>>().join("; ")
    }

    /// Whether it failed at the server or on the way there, and not in its own files or options.
    pub fn blames_server(&self) -> bool {
        (Reason::Dns.code()..Reason::Killed.code()).contains(&self.reason.code())
    }

    /// Whether it failed on a file, which another user or file system may not share.
    pub fn blames_files(&self) -> bool {
        matches!(self.reason, Reason::FileMissing | Reason::FileDenied)
    }

    /// The targets that it reached, in order.
    pub fn targets(&self) -> &[Value] {
        list(&self.json["targets"])
    }

    /// Adds each target's stages to the checklist.
    pub fn show(&self, report: &mut Report) {
        for target in self.targets() {
            let stages = list(&target["stages"]);
            let has_failed = target["reason"].as_str().is_some_and(|it| it != "ok");
            for (index, stage) in stages.iter().enumerate() {
                let mark = match (has_failed && index + 1 == stages.len(), &self.json["exit"]) {
                    (false, _) => Mark::Sound,
                    (true, exit) if exit == 0 => Mark::Found(Severity::Warning),
                    (true, _) => Mark::Found(Severity::Error),
                };
                let (subject, mut seen) = match text(&stage["name"]) {
                    "dns" => ("  dns", text(&target["url"]).to_owned()),
                    "connect" => ("  connect", text(&target["url"]).to_owned()),
                    "tls" => ("  tls", chain(list(&target["chain"]))),
                    "response" => ("  response", checks(list(&target["checks"]))),
                    _ => continue,
                };
                let reason = if mark == Mark::Sound {
                    "ok"
                } else {
                    text(&target["reason"])
                };
                if seen.is_empty() {
                    seen = reason.to_owned();
                } else if mark != Mark::Sound && subject != "  response" {
                    seen = format!("{reason}: {seen}");
                }
                let tenths = stage["micros"].as_u64().unwrap_or_default().div_ceil(100);
                let time = match tenths {
                    ..100 => format!("{}.{}ms", tenths / 10, tenths % 10),
                    _ => format!("{}ms", tenths / 10),
                };
                report.row(mark, subject, format!("{time}, {seen}"));
            }
        }
    }
}

/// The items of a JSON array; none for anything else.
pub fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// A JSON string; empty for anything else.
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn chain(certificates: &[Value]) -> String {
    let mut lines = Vec::new();
    for it in certificates {
        let date = |name| text(&it[name]).split('T').next().unwrap_or_default();
        let (subject, issuer) = (text(&it["subject"]), text(&it["issuer"]));
        let (from, to) = (date("not_before"), date("not_after"));
        lines.push(format!("{subject}, issued by {issuer}, {from} to {to}"));
        let mut names: Vec<_> = list(&it["names"]).iter().map(text).collect();
        // Every apiserver has these, and no check outside the cluster can use them.
        names.retain(|name| !name.starts_with("kubernetes.default"));
        if lines.len() == 1 && !names.is_empty() {
            lines.push(clip(&format!("for {}", names.join(" ")), LIST_WIDTH));
        }
    }
    lines.join("\n")
}

/// A line for each failing check, and the names of the others.
fn checks(checks: &[Value]) -> String {
    let (mut failing, mut passing, mut hooks) = (Vec::new(), Vec::new(), 0);
    for check in checks {
        match (text(&check["name"]), check["ok"] == true) {
            (name, true) if name.starts_with("poststarthook/") => hooks += 1,
            (name, true) => passing.push(name),
            (name, false) => failing.push(format!("{name} {}", text(&check["detail"]))),
        }
    }
    if failing.len() > MAX_FAILING {
        let more = failing.split_off(MAX_FAILING).len();
        failing.push(format!("{more} more fail"));
    }
    let hooks = (hooks > 0).then(|| format!("and {hooks} hooks"));
    passing.extend(hooks.as_deref());
    if !passing.is_empty() {
        failing.push(clip(&format!("ok: {}", passing.join(" ")), LIST_WIDTH));
    }
    failing.join("\n")
}
