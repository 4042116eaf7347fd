//! `script-shell-syntax` inside a script: bash's syntax under dash, and errors that a pass hides.

use std::path::Path;

use super::script_fixes::edit_line;
use super::script_shell_syntax::{SCRIPT_SHELL_SYNTAX, through_shell};
use super::scripts::judged;
use super::{Rule, fixes};
use crate::explain::facts::Facts;
use crate::explain::findings::{Finding, Findings, Fix, Severity};
use crate::explain::observe::scripts::ScriptFacts;
use crate::format::text::clip;
use crate::keepalived::config::Line;
use crate::keepalived::vet::Shebang;
use crate::node::root::file_name;

pub(super) const RULE: Rule = Rule { kinds: &[], judge };

/// What dash and bash print about a line that they cannot carry out.
const COMPLAINTS: [&str; 8] = [
    "yntax error",
    ": not found",
    "command not found",
    "unexpected operator",
    "operator expected",
    "expression expected",
    "Illegal number",
    "ad substitution",
];

fn judge(facts: &Facts, findings: &mut Findings) {
    let sh = facts.installation.root.resolve(Path::new("/bin/sh"));
    let is_dash = sh.is_ok_and(|sh| file_name(&sh) == "dash");
    for script in judged(facts) {
        let complaint = complaint(facts, script);
        let found = if is_dash {
            under_dash(facts, script)
        } else {
            None
        };
        match (found, complaint) {
            (Some(finding), None) => findings.add(finding),
            (Some(finding), Some(complaint)) => findings.add(finding.evidence(complaint)),
            (None, Some(complaint)) => {
                let message = format!("{} passes with a shell error", script.name());
                let finding = script.finding(SCRIPT_SHELL_SYNTAX, Severity::Warning, message);
                findings.add(
                    finding
                        .evidence(complaint)
                        .fix("correct the line that the shell names: it is not carried out"),
                );
            }
            (None, None) => {}
        }
    }
}

fn complaint(facts: &Facts, script: &ScriptFacts) -> Option<String> {
    let replay = facts.checks.named(script.name())?.replay.as_ref().ok()?;
    let mut lines = replay.first.output.lines();
    let line = lines.find(|line| COMPLAINTS.iter().any(|words| line.contains(words)))?;
    let is_hidden = replay.first.passed() && !script.reading.files.is_empty();
    is_hidden.then(|| format!("it exits 0, and prints:\n> {}", clip(line, 300)))
}

fn under_dash(facts: &Facts, script: &ScriptFacts) -> Option<Finding> {
    let bashism = script.reading.bashism.as_ref()?;
    let passed = facts
        .checks
        .named(script.name())
        .and_then(|examined| examined.replay.as_ref().ok());
    let passed = passed.map(|replay| replay.first.passed());
    // dash runs `probe &>file` in the background, so that the probe's status is lost.
    let is_certain = passed == Some(false) || matches!(bashism.syntax, "&>" | "/dev/tcp");
    let message = format!("{} needs bash, and sh is dash", script.name());
    let finding = script.finding(SCRIPT_SHELL_SYNTAX, Severity::error_if(is_certain), message);
    let fix = bashism
        .line
        .as_ref()
        .and_then(|line| use_bash(facts, script, line));
    Some(
        finding
            .at_origin(&bashism.line)
            .evidence(format!("dash does not know `{}`", bashism.syntax))
            .fix(fix.unwrap_or_else(|| "have bash run it".into())),
    )
}

fn use_bash(facts: &Facts, script: &ScriptFacts, line: &Line) -> Option<Fix> {
    let root = &facts.installation.root;
    let bash = root.resolve(Path::new("/bin/bash")).ok()?;
    let own = script.line()?;
    let mut words = own.text.split([' ', '"']);
    if let Some(sh) = words.find(|word| *word == "sh" || word.ends_with("/sh")) {
        let text = own
            .text
            .trim()
            .replacen(&format!("{sh} "), &format!("{} ", bash.display()), 1);
        return Some(edit_line(facts, script, own, &text));
    }
    if line == own {
        return Some(through_shell(facts, script).then(fixes::reload(facts)));
    }
    let first = Line {
        number: 1,
        text: "".into(),
        ..line.clone()
    };
    let argument = Shebang::read(root, &line.file)?.argument;
    let options = if argument.starts_with('-') {
        argument.as_str()
    } else {
        ""
    };
    Some(Fix::new().replace(&first, format!("#!{} {options}", bash.display()).trim_end()))
}
