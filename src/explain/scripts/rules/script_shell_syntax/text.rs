//! Mistakes in the text of a script.

use std::path::Path;

use super::{SCRIPT_SHELL_SYNTAX, through_shell};
use crate::explain::facts::Facts;
use crate::explain::findings::{Finding, Fix, Severity, Span};
use crate::explain::fixes;
use crate::explain::scripts::observe::checks::CheckFacts;
use crate::explain::scripts::observe::reading::syntax::{Slip, SyntaxError};
use crate::explain::scripts::observe::reading::{ScriptFacts, ScriptLine};
use crate::explain::scripts::rules::script_fixes::edit_line;
use crate::format::span::Line;
use crate::format::text::{clip, shell_path};
use crate::keepalived::shell::SHELLS;
use crate::node::root::file_name;

/// The one mistake to mend first. `examined` has the script's replay, if there was one.
pub(super) fn find(
    facts: &Facts,
    script: &ScriptFacts,
    examined: Option<&CheckFacts>,
) -> Option<Finding> {
    let reading = &script.reading;
    let complaint = examined.and_then(|examined| complaint(script, examined));
    let passes = examined.is_some_and(|examined| {
        examined.replay_passed() || examined.passes_under_keepalived() == Some(true)
    });
    let bashism = reading.bashism.as_ref().filter(|bashism| bashism.is_dash);
    let found = if let Some(file) = &reading.dos_file {
        dos_line_ends(script, file)
    } else if let Some(error) = &reading.syntax_error {
        // A shell runs the lines above the error, and those may end the script.
        syntax_error(
            facts,
            script,
            error,
            Severity::error_if(error.complaint.is_some() && !passes),
        )
    } else if let Some((slip, line)) = &reading.slip {
        slipped(facts, script, slip, line)
    } else if let Some(bashism) = bashism {
        // A pass is wrong if what the script looks for is gone.
        let is_wrong = !passes || examined.is_some_and(|seen| seen.answers.missing.is_some());
        // dash runs `probe &>file` in the background, so that the probe's status is lost.
        let is_certain =
            is_wrong && complaint.is_some() || matches!(bashism.syntax, "&>" | "/dev/tcp");
        needs_bash(facts, script, &bashism.line, Severity::error_if(is_certain))
            .evidence(format!("dash does not know `{}`", bashism.syntax))
    } else if passes && complaint.is_some() {
        let message = format!("{} passes with a shell error", script.label());
        (script.finding(SCRIPT_SHELL_SYNTAX, Severity::Warning, message))
            .fix("correct the line that the shell names, because that line does nothing")
    } else {
        return None;
    };
    Some(match complaint.filter(|_| passes) {
        Some(line) => found.evidence(format!("it exits 0, and prints:\n> {}", clip(line, 300))),
        None => found,
    })
}

/// A line of the replay's output in which the shell itself speaks, as in `FILE: line 3: ...`.
fn complaint<'a>(script: &ScriptFacts, examined: &'a CheckFacts) -> Option<&'a str> {
    let mut lines = examined.replay.as_ref().ok()?.first.output.lines();
    lines.find(|line| {
        let mut parts = line.split(": ").filter(|part| *part != "-c");
        let speaker = Path::new(parts.next().unwrap_or_default());
        let number = parts.next().unwrap_or_default().trim_start_matches("line ");
        let is_shell = SHELLS.contains(&file_name(speaker))
            || script
                .reading
                .first_lines
                .iter()
                .any(|first| *first.file == *speaker);
        // A script may try a connection, or signal a process, to see whether that fails.
        let is_probe = ["connect: ", "/dev/tcp/", "kill: "]
            .iter()
            .any(|word| line.contains(word));
        is_shell && number.parse::<usize>().is_ok() && !is_probe
    })
}

fn dos_line_ends(script: &ScriptFacts, file: &Path) -> Finding {
    let message = format!("{} has DOS line ends", script.label());
    let file_name = shell_path(file);
    (script.finding(SCRIPT_SHELL_SYNTAX, Severity::Warning, message))
        .evidence(format!(
            "in {file_name}, the shell reads each carriage return as part of a word"
        ))
        .fix(fixes::rewrite(
            &shell_path(script.vetted.on_host(file)),
            "sed 's/\\r$//'",
        ))
}

fn syntax_error(
    facts: &Facts,
    script: &ScriptFacts,
    error: &SyntaxError,
    severity: Severity,
) -> Finding {
    let found = if error.needs_bash {
        needs_bash(facts, script, &error.line, severity)
    } else {
        let message = format!("{} has a syntax error", script.label());
        let fix = match error.lacks {
            Some(closer) => {
                format!("add the missing `{closer}` that ends what starts on this line")
            }
            None => "correct this line, or the line above it".to_owned(),
        };
        (script.finding(SCRIPT_SHELL_SYNTAX, severity, message))
            .at_origin(&error.line)
            .fix(fix)
    };
    match &error.complaint {
        Some((shell, words)) => {
            found.evidence(format!("`{shell} -n` says:\n> {}", clip(words, 300)))
        }
        None => (found.inferred())
            .evidence("no shell was asked; to be sure, run `bash -n` on the script"),
    }
}

fn slipped(facts: &Facts, script: &ScriptFacts, slip: &Slip, origin: &ScriptLine) -> Finding {
    let (what, why, advice, correction) = match slip {
        Slip::BracketWithoutSpace => (
            "a test that lacks a space",
            "`[` is a command and `]` is its last argument, so the shell complains and the test is always false".to_owned(),
            "put a space after `[` and a space before `]`",
            None,
        ),
        Slip::SpacedAssignment(name) => (
            "spaces around `=`",
            format!("the shell runs `{name}` as a command, says `{name}: not found`, and sets nothing"),
            "remove the spaces around `=`",
            Some((format!("{name} = "), format!("{name}="))),
        ),
        Slip::Dash(word) => {
            let name = word.trim_start_matches(|c: char| !c.is_ascii());
            // The one dash may stand for two.
            let is_long = name.len() > 5 || name == "fail";
            let dashes = if is_long { "--" } else { "-" };
            (
                "an option with a wrong dash",
                format!("`{word}` does not start with an ASCII `-`, so the program reads it as a name or a URL, not as an option"),
                "type the dash again",
                Some((word.clone(), format!("{dashes}{name}"))),
            )
        }
    };
    let span = |(old, new): (String, String)| Some((origin.as_ref()?.find(&old)?, new));
    let message = format!("{} has {what}", script.label());
    let found = (script.finding(SCRIPT_SHELL_SYNTAX, Severity::Error, message))
        .at_origin(origin)
        .evidence(why);
    match correction.and_then(span) {
        Some((span, new)) => (found.fix(edit_line(facts, script, &span, &new))).at(span),
        None => found.fix(advice),
    }
}

fn needs_bash(
    facts: &Facts,
    script: &ScriptFacts,
    origin: &ScriptLine,
    severity: Severity,
) -> Finding {
    let message = format!("{} needs bash, and sh is dash", script.label());
    let fix = origin
        .as_ref()
        .and_then(|line| use_bash(facts, script, line));
    (script.finding(SCRIPT_SHELL_SYNTAX, severity, message))
        .at_origin(origin)
        .fix(fix.unwrap_or_else(|| "make bash run it".into()))
}

/// Replaces the `sh` that starts the text of `line`: on that line, in the config, or after `#!`.
fn use_bash(facts: &Facts, script: &ScriptFacts, line: &Line) -> Option<Fix> {
    let bash = facts.scripts.configured.bin.join("bash");
    let shebang = script
        .reading
        .first_lines
        .iter()
        .find(|first| first.file == line.file);
    let sh_on = |line: &Line| -> Option<Span> {
        let mut words = line.code().split([' ', '\t', '"', '!']);
        line.find(words.find(|word| matches!(file_name(Path::new(word)), "sh" | "dash"))?)
    };
    let mut starters = [Some(line), script.line(), shebang].into_iter().flatten();
    if let Some(span) = starters.find_map(sh_on) {
        return Some(edit_line(facts, script, &span, bash.to_str()?));
    }
    (script.line() == Some(line)).then(|| through_shell(facts, script).then(fixes::reload(facts)))
}
