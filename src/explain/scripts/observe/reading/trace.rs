//! Matches what a shell printed under `-x` with the lines of the script.
//!
//! dash has no line numbers to print, and bash takes no `PS4` from root's environment. So each traced
//! command is taken for the next command of the reading that looks most like it.

use super::summary::{Reading, ScriptLine, ScriptStep};
use super::utilities::{PRINTERS, among};
use crate::format::text::base_name;
use crate::keepalived::shell::assignment;

/// Only the end of a longer trace is matched.
const MAX_COMMANDS: usize = 500;
/// Builtins that ask nothing.
const BOOKKEEPING: &str = "exit return set shift local export readonly declare unset trap for case";
/// Commands that judge what an earlier command has found.
const JUDGES: &str = "[ [[ test grep egrep cat";
const FILE_TESTS: &str = "-e -f -d -r -w -x -S -L";

/// The way that a failing run took. Its texts may hold any secret of the script, and are never shown.
#[derive(Debug, Default)]
pub(crate) struct ShellTrace {
    /// The lines that ran, or may have, with their commands as the shell expanded them.
    pub(crate) ran: Vec<(ScriptLine, String)>,
    pub(crate) last: Option<LastLine>,
}

/// The last line that did more than print or exit.
#[derive(Debug, Clone)]
pub(crate) struct LastLine {
    pub(crate) line: ScriptLine,
    pub(crate) text: String,
    /// Whether it failed by itself, and not because of what an earlier line had found.
    pub(crate) is_decisive: bool,
}

impl LastLine {
    /// A check that stands on one line needs no run to show which line fails.
    pub(crate) fn if_only_one(reading: &Reading) -> Option<Self> {
        let mut acting = reading.steps.iter().filter(|step| step.acts());
        let line = acting.clone().next()?.line.clone();
        let texts: Vec<_> = acting.clone().map(|step| step.words.join(" ")).collect();
        acting.all(|step| step.line == line).then(|| Self {
            line,
            text: texts.join(" "),
            is_decisive: false,
        })
    }
}

impl ShellTrace {
    pub(crate) fn new(reading: &Reading, output: &str) -> Self {
        let (steps, commands) = (&reading.steps, commands(output));
        let mut cursor = 0;
        let mut matched: Vec<(Option<usize>, &str)> = Vec::new();
        for text in &commands[commands.len().saturating_sub(MAX_COMMANDS)..] {
            let onwards = (cursor..steps.len()).chain(0..cursor);
            let scored = onwards.filter_map(|at| Some((unlikeness(&steps[at], text)?, at)));
            let index = scored.min_by_key(|(score, _)| *score).map(|(_, at)| at);
            cursor = index.map_or(cursor, |index| index + 1);
            matched.push((index, text));
        }
        let mut trace = Self::default();
        let mut has_ended = false;
        for (position, &(index, text)) in matched.iter().enumerate() {
            let Some(step) = index.map(|index| &steps[index]) else {
                let program = text.split_whitespace().next().unwrap_or_default();
                if assignment(program).is_none() && !is_idle(program) {
                    trace.ran.push((None, text.to_owned()));
                    trace.last = None;
                }
                continue;
            };
            trace.ran.push((step.line.clone(), text.to_owned()));
            let next = matched[position + 1..].iter().find_map(|(index, _)| *index);
            if step.acts() {
                (trace.last, has_ended) = (Some(trace.line(step)), false);
            } else if step.inner.is_empty() {
                has_ended |= among("exit return", &step.words[0]);
            } else if !next.is_some_and(|next| step.inner.contains(&next)) {
                // A function or script whose own commands were not traced.
                for inner in &steps[step.inner.clone()] {
                    trace.ran.push((inner.line.clone(), String::new()));
                }
                trace.last = None;
            }
        }
        if let Some(last) = &mut trace.last {
            let mut words = last.text.split_whitespace();
            let is_test = among(
                "[ [[ test",
                words.next().unwrap_or_default().trim_matches('\''),
            );
            let tests_file = is_test && words.any(|word| among(FILE_TESTS, word));
            let mut on_line = steps.iter().filter(|step| step.line == last.line);
            let acts =
                on_line.any(|step| !is_idle(&step.words[0]) && !among(JUDGES, &step.words[0]));
            last.is_decisive = tests_file || acts && !has_ended;
        }
        trace
    }

    /// Whether what a line asks can be the reason for the failure.
    pub(crate) fn may_blame(&self, line: &ScriptLine) -> bool {
        match &self.last {
            Some(last) if last.is_decisive => last.line == *line,
            _ => line.is_none() || self.ran.iter().any(|(ran, _)| ran == line),
        }
    }

    /// The line of `step`, with all that has just run on it.
    fn line(&self, step: &ScriptStep) -> LastLine {
        let latest = (self.ran.iter().rev()).take_while(|(line, _)| *line == step.line);
        let texts: Vec<_> = latest.map(|(_, text)| text.as_str()).collect();
        LastLine {
            line: step.line.clone(),
            text: texts.join(" "),
            is_decisive: false,
        }
    }
}

impl ScriptStep {
    /// Whether it does more by itself than print, exit or start other steps.
    fn acts(&self) -> bool {
        self.inner.is_empty() && !is_idle(&self.words[0])
    }
}

fn is_idle(program: &str) -> bool {
    among(BOOKKEEPING, program) || among(PRINTERS, base_name(program))
}

/// The traced commands. dash mixes the words of a pipeline's commands, which then stay together.
fn commands(output: &str) -> Vec<String> {
    let (mut commands, mut open) = (Vec::<String>::new(), 0);
    for line in output.lines() {
        if let Some(last) = commands.last_mut().filter(|_| open > 0) {
            last.extend([" ", line]);
        } else if let Some((_, command)) = line.split_once("+ ") {
            commands.push(command.to_owned());
        }
        let starts = line.matches("+ ").count();
        open = (open + starts).saturating_sub(1);
    }
    commands
}

/// How many known words of a step a traced command lacks; `None` if it is another program.
fn unlikeness(step: &ScriptStep, traced: &str) -> Option<usize> {
    let program = step.words.first()?;
    let first = (traced.split_whitespace()).find(|word| assignment(word).is_none())?;
    let is_mixed = traced.contains("+ ");
    let is_same = first.trim_matches('\'') == program
        || is_mixed && program.len() > 1 && traced.contains(program.as_str());
    let is_lacking = |word: &&String| !word.contains('$') && !traced.contains(word.as_str());
    is_same.then(|| step.words.iter().filter(is_lacking).count())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::format::span::Line;

    /// The number of the last line, and whether it failed by itself.
    fn last(script: &[(usize, &str)], output: &str) -> Option<(usize, bool)> {
        let mut reading = Reading::default();
        for (number, text) in script {
            reading.steps.push(ScriptStep {
                line: Some(Line::new(std::path::Path::new("/s"), *number, text)),
                words: text.split(' ').map(str::to_owned).collect(),
                inner: 0..0,
            });
        }
        let last = ShellTrace::new(&reading, output).last?;
        Some((last.line?.number, last.is_decisive))
    }

    #[test]
    fn the_same_command_on_two_lines_is_told_apart_by_its_turn() {
        let script = [(1, "ls $a"), (2, "ls $b"), (3, "ls /c"), (3, "exit 1")];
        for (output, expected) in [
            ("+ ls x\n", Some((1, true))),
            ("+ ls x\nx+ ls y\nls: no y\n", Some((2, true))),
            ("+ ls x\n+ ls y\n+ ls /c\n+ exit 1\n", Some((3, false))),
            ("+ ls x\n+ unread\n", None),
        ] {
            assert_eq!(last(&script, output), expected, "{output}");
        }
    }

    #[test]
    fn words_that_dash_has_mixed_still_find_their_line() {
        let script = [
            (1, "grep a /f"),
            (2, "ip addr"),
            (2, "grep -q 10.0.0.1"),
            (3, "ls"),
        ];
        for output in [
            "+ + ip addrgrep\n -q 10.0.0.1\n",
            "+ grep+  -qip 10.0.0.1 addr\n\n",
        ] {
            let output = format!("+ grep a /f\n{output}");
            assert_eq!(last(&script, &output), Some((2, true)));
        }
    }
}
