//! Mistakes in the text of a script.

use std::path::Path;

use super::{SCRIPT_SHELL_SYNTAX, through_shell};
use crate::explain::facts::Facts;
use crate::explain::findings::{Finding, Fix, Severity, Span};
use crate::explain::fixes;
use crate::explain::scripts::observe::reading::syntax::{Slip, SyntaxError};
use crate::explain::scripts::observe::{CheckFacts, ScriptFacts, ScriptLine};
use crate::explain::scripts::rules::replayed::output;
use crate::explain::scripts::rules::script_fixes::edit_line;
use crate::format::span::Line;
use crate::format::text::{clip, shell_path};
use crate::keepalived::shell::SHELLS;
use crate::node::root::file_name;

/// The one mistake to mend first.
pub(super) fn find(facts: &Facts, script: &ScriptFacts) -> Option<Finding> {
    let (reading, examined) = (&script.reading, facts.scripts.checks.named(script.name()));
    let complaint = examined.and_then(complaint);
    let passes = examined.is_some_and(|examined| {
        examined.replay_passed() || examined.passes_under_keepalived() == Some(true)
    });
    let found = if let Some(file) = &reading.dos_file {
        let (shown, on_host) = (shell_path(file), shell_path(script.vetted.on_host(file)));
        let why = format!("in {shown}, the shell reads each carriage return as part of a word");
        let found = script.warning(SCRIPT_SHELL_SYNTAX, "has DOS line ends");
        (found.evidence(why)).fix(fixes::rewrite(&on_host, "sed 's/\\r$//'"))
    } else if let Some(error) = &reading.syntax_error {
        syntax_error(facts, script, error, passes)
    } else if let Some((slip, line)) = &reading.slip {
        slipped(facts, script, slip, line)
    } else if let Some(bashism) = reading.bashism.as_ref().filter(|bashism| bashism.is_dash) {
        // A pass is wrong if what the script looks for is gone.
        let is_wrong = !passes || examined.is_some_and(|seen| seen.answers.missing.is_some());
        // dash runs `probe &>file` in the background, so that the probe's status is lost.
        let is_certain =
            is_wrong && complaint.is_some() || matches!(bashism.syntax, "&>" | "/dev/tcp");
        needs_bash(facts, script, &bashism.line, Severity::error_if(is_certain))
            .evidence(format!("dash does not know `{}`", bashism.syntax))
    } else if passes && complaint.is_some() {
        (script.warning(SCRIPT_SHELL_SYNTAX, "passes with a shell error"))
            .fix("correct the line that the shell names, because that line does nothing")
    } else {
        return None;
    };
    let printed = complaint.filter(|_| passes);
    Some(found.evidence_from(printed.map(|line| format!("it exits 0, and prints:\n> {line}"))))
}

/// A line of the replay's output in which the shell itself speaks, as in `FILE: line 3: ...`.
fn complaint(examined: &CheckFacts) -> Option<String> {
    let output = output(&examined.replay.as_ref().ok()?.first);
    let line = output.lines().find(|line| {
        let mut parts = line.split(": ").filter(|part| *part != "-c");
        let speaker = Path::new(parts.next().unwrap_or_default());
        let number = parts.next().unwrap_or_default().trim_start_matches("line ");
        let is_shell = SHELLS.contains(&file_name(speaker))
            || (examined.check.reading.first_lines.iter()).any(|first| *first.file == *speaker);
        // A script may try a connection, or signal a process, to see whether that fails.
        let is_probe =
            (["connect: ", "/dev/tcp/", "kill: "].iter()).any(|sign| line.contains(sign));
        is_shell && number.parse::<usize>().is_ok() && !is_probe
    });
    Some(clip(line?, 300))
}

fn syntax_error(facts: &Facts, script: &ScriptFacts, error: &SyntaxError, passes: bool) -> Finding {
    // A shell runs the lines above the error, and those may end the script.
    let severity = Severity::error_if(error.complaint.is_some() && !passes);
    let found = (script.finding(SCRIPT_SHELL_SYNTAX, severity, "has a syntax error"))
        .at_origin(&error.line);
    let found = match error.lacks {
        _ if error.needs_bash => needs_bash(facts, script, &error.line, severity),
        Some(word) => found.fix(format!(
            "add the missing `{word}` that ends what starts on this line"
        )),
        None => found.fix("correct this line, or the line above it"),
    };
    let Some((shell, words)) = &error.complaint else {
        let doubt = "no shell was asked; to be sure, run `bash -n` on the script";
        return found.inferred().evidence(doubt);
    };
    found.evidence(format!("`{shell} -n` says:\n> {}", clip(words, 300)))
}

fn slipped(facts: &Facts, script: &ScriptFacts, slip: &Slip, origin: &ScriptLine) -> Finding {
    let error =
        |what| (script.finding(SCRIPT_SHELL_SYNTAX, Severity::Error, what)).at_origin(origin);
    let (found, old, new) = match slip {
        Slip::BracketWithoutSpace => {
            let why = "`[` is a command and `]` is its last argument, so the shell complains and \
                the test is always false";
            let found = error("has a test that lacks a space").evidence(why);
            return found.fix("put a space after `[` and a space before `]`");
        }
        Slip::SpacedAssignment(name) => {
            let why = format!(
                "the shell runs `{name}` as a command, says `{name}: not found`, and sets nothing"
            );
            let found = error("has spaces around `=`").evidence(why);
            let found = found.fix("remove the spaces around `=`");
            (found, format!("{name} = "), format!("{name}="))
        }
        Slip::Dash(word) => {
            let name = word.trim_start_matches(|c: char| !c.is_ascii());
            // The one dash may stand for two.
            let is_long = name.len() > 5 || name == "fail";
            let new = format!("{}{name}", if is_long { "--" } else { "-" });
            let why = format!(
                "`{word}` does not start with an ASCII `-`, so the program reads it as a name or a \
                 URL, not as an option"
            );
            let found = error("has an option with a wrong dash").evidence(why);
            (found.fix("type the dash again"), word.clone(), new)
        }
    };
    match origin.as_ref().and_then(|line| line.find(&old)) {
        Some(span) => (found.fix(edit_line(facts, script, &span, &new))).at(span),
        None => found,
    }
}

fn needs_bash(
    facts: &Facts,
    script: &ScriptFacts,
    line: &ScriptLine,
    severity: Severity,
) -> Finding {
    let fix = line.as_ref().and_then(|line| use_bash(facts, script, line));
    (script.finding(SCRIPT_SHELL_SYNTAX, severity, "needs bash, and sh is dash"))
        .at_origin(line)
        .fix(fix.unwrap_or("make bash run it".into()))
}

/// Replaces the `sh` that starts the text of `line`: on that line, in the config, or after `#!`.
fn use_bash(facts: &Facts, script: &ScriptFacts, line: &Line) -> Option<Fix> {
    let bash = facts.scripts.configured.bin.join("bash");
    let shebang = (script.reading.first_lines.iter()).find(|first| first.file == line.file);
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
