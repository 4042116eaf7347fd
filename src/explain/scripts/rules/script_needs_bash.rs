//! `script-shell-syntax` inside a script: bash's syntax under dash, DOS line ends, and errors that a
//! pass hides.

use std::path::Path;

use super::script_fixes::edit_line;
use super::script_shell_syntax::{SCRIPT_SHELL_SYNTAX, through_shell};
use super::scripts::judged;
use crate::explain::facts::Facts;
use crate::explain::findings::{Finding, Findings, Fix, Severity};
use crate::explain::fixes;
use crate::explain::rule::Rule;
use crate::explain::scripts::observe::reading::ScriptFacts;
use crate::format::text::{clip, shell_path};
use crate::keepalived::config::Line;
use crate::keepalived::shell::SHELLS;
use crate::keepalived::vet::{Fault, Shebang};
use crate::node::root::file_name;

pub(crate) const RULE: Rule = Rule { kinds: &[], judge };

/// What dash and bash print about a line that they cannot carry out.
const COMPLAINTS: [&str; 10] = [
    "yntax error",
    ": not found",
    "command not found",
    "unexpected operator",
    "operator expected",
    "expression expected",
    "argument expected",
    "too many arguments",
    "Illegal number",
    "ad substitution",
];

fn judge(facts: &Facts, findings: &mut Findings) {
    let sh = facts.installation.root.resolve(Path::new("/bin/sh"));
    let is_dash = sh.is_ok_and(|sh| file_name(&sh) == "dash");
    for script in judged(facts) {
        // `script-exec-fails` has the fix for such a file.
        let mut defects = script.vetted.defects.iter();
        if defects.any(|defect| matches!(defect.fault, Fault::Exec(_))) {
            continue;
        }
        let complaint = complaint(facts, script);
        let mut found = dos_line_ends(facts, script);
        if is_dash && found.is_none() {
            found = under_dash(facts, script, complaint.is_some());
        }
        let complaint = complaint.filter(|(_, passed)| *passed);
        let complaint =
            complaint.map(|(line, _)| format!("it exits 0, and prints:\n> {}", clip(line, 300)));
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

/// A line of the replay in which the shell complains, and whether the replay passed all the same.
fn complaint<'a>(facts: &'a Facts, script: &ScriptFacts) -> Option<(&'a str, bool)> {
    let replay = facts
        .scripts
        .checks
        .named(script.name())?
        .replay
        .as_ref()
        .ok()?;
    let is_from_shell = |line: &str| {
        let speaker = Path::new(line.split(": ").next().unwrap_or_default());
        SHELLS.contains(&file_name(speaker))
            || script.reading.files.iter().any(|file| file == speaker)
    };
    let mut lines = replay
        .first
        .output
        .lines()
        .filter(|line| is_from_shell(line));
    let line = lines.find(|line| COMPLAINTS.iter().any(|words| line.contains(words)))?;
    Some((line, replay.first.passed()))
}

fn dos_line_ends(facts: &Facts, script: &ScriptFacts) -> Option<Finding> {
    let file = script.reading.dos_file.as_ref()?;
    let message = format!("{} has DOS line ends", script.name());
    let why = format!(
        "in {}, the shell takes each carriage return for part of a word",
        shell_path(file)
    );
    let fix = fixes::rewrite(&fixes::host_path(facts, file), "sed 's/\\r$//'");
    let finding = script.finding(SCRIPT_SHELL_SYNTAX, Severity::Warning, message);
    Some(finding.evidence(why).fix(fix))
}

fn under_dash(facts: &Facts, script: &ScriptFacts, has_complained: bool) -> Option<Finding> {
    let bashism = script.reading.bashism.as_ref()?;
    let examined = facts.scripts.checks.named(script.name());
    // A pass is wrong if what the script looks for is gone.
    let is_wrong = examined
        .is_some_and(|examined| !examined.replay_passed() || examined.answers.missing.is_some());
    // dash runs `probe &>file` in the background, so that the probe's status is lost.
    let is_certain = is_wrong && has_complained || matches!(bashism.syntax, "&>" | "/dev/tcp");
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
    for starting in [line, own] {
        let words: Vec<_> = starting.text.trim().split_inclusive([' ', '"']).collect();
        if let Some(at) = words
            .iter()
            .position(|word| *word == "sh " || word.ends_with("/sh "))
        {
            let (before, after) = (words[..at].concat(), words[at + 1..].concat());
            let text = format!("{before}{} {after}", bash.display());
            return Some(edit_line(facts, script, starting, &text));
        }
    }
    if line == own {
        return Some(through_shell(facts, script).then(fixes::reload(facts)));
    }
    let first = line.numbered(1);
    let argument = Shebang::read(root, &line.file)?.argument;
    let options = if argument.starts_with('-') {
        argument.as_str()
    } else {
        ""
    };
    Some(Fix::new().replace(&first, format!("#!{} {options}", bash.display()).trim_end()))
}
