//! One simple command of a walk: a builtin, a function, a probe or anything else.

use std::mem::replace;
use std::time::Duration;

use super::summary::{ScriptLine, ScriptStep, Wait, WaitKind};
use super::syntax::Slip;
use super::utilities::{self, Ending, Known, Value, among, duration};
use super::walk::{Flow, Leave, Walk};
use crate::format::text::base_name;
use crate::keepalived::shell::{self, Part, Simple, Word};

/// Words that lead up to a command, and pass its status on.
const PREFIXES: &str = "time command env sudo nice nohup exec timeout";
const DECLARATIONS: &str = "local export readonly declare typeset";
/// Builtins that change the shell in ways that are not followed.
const UNFOLLOWED: &str = "trap eval getopts let shopt alias mapfile readarray break continue";
/// The most words that are recorded of one command.
const MAX_WORDS: usize = 16;

impl Walk<'_> {
    pub(super) fn simple(&mut self, simple: &Simple) -> Flow {
        let line = self.shell.source.line(simple.line);
        let spelled: Vec<_> = simple.words.iter().map(shell::spelling).collect();
        let (before, mut substituted) = (self.shell.status, Some(0));
        let (mut words, mut assigned) = (Vec::<Value>::new(), Vec::new());
        self.unset.clear();
        for word in &simple.words {
            match words.first().map(|first| &*first.text) {
                Some("[[") => words.push(self.expand(word)),
                Some(first) if !among(DECLARATIONS, first) && first != "env" => {
                    words.extend(self.fields(word));
                }
                _ => match self.assign(word) {
                    Some(name) => assigned.push(name),
                    None => words.extend(self.fields(word)),
                },
            }
            let runs_command = |part| matches!(part, &Part::Substitution { .. });
            if word.iter().any(runs_command) {
                substituted = replace(&mut self.shell.status, before);
            }
        }
        let first = words.first().map_or("", |first| &first.text);
        if first == "local" {
            self.locals.extend([&assigned, &spelled[1..]].concat());
        }
        if words.is_empty() || among(DECLARATIONS, first) {
            // A declaration hides the status of a substitution in it.
            self.shell.status = words.first().map_or(substituted, |_| Some(0));
            return self.redirected(&simple.redirects, &line, |_| Ok(()));
        }
        let is_function = self.shell.functions.contains_key(first);
        if let Some(slip) = Slip::in_command(&spelled).filter(|_| !is_function) {
            self.reading.slip.get_or_insert((slip, line.clone()));
        }
        let flow = self.redirected(&simple.redirects, &line, |walk| walk.step(&words, &line));
        if first == "exec" && words.len() == 1 {
            // The redirections now hold for the whole shell.
            (self.shell.is_read, self.output) = (true, Value::unknown());
        }
        // What stands before a command is set for that command alone.
        self.forget(assigned);
        flow
    }

    /// Gives the name, if the word is an assignment.
    fn assign(&mut self, word: &Word) -> Option<String> {
        let (Part::Text(first), rest) = word.split_first()? else {
            return None;
        };
        let (name, start) = shell::assignment(first)?;
        let value = Value::exact(start).followed_by(&self.expand(rest));
        self.note_code(&format!("{name}={}", value.text));
        self.is_unsure |= name == "IFS";
        self.set(name, value);
        Some(name.to_owned())
    }

    fn forget(&mut self, names: impl IntoIterator<Item = impl AsRef<str>>) {
        for name in names {
            self.set(name.as_ref(), Value::unknown());
        }
    }

    pub(super) fn note_code(&mut self, code: &str) {
        if self.health.is_none() {
            self.files.keep(&mut self.reading.code, code);
        }
    }

    /// Runs a command, and records it for a trace to be matched against.
    pub(super) fn step(&mut self, words: &[Value], line: &ScriptLine) -> Flow {
        let mut texts: Vec<_> = words.iter().map(|word| word.text.to_string()).collect();
        self.note_code(&texts.join(" "));
        texts.truncate(MAX_WORDS);
        self.line.clone_from(line);
        let index = self.reading.steps.len();
        self.reading.steps.push(ScriptStep {
            line: line.clone(),
            words: texts,
            inner: 0..0,
        });
        let flow = self.invoke(words);
        self.reading.steps[index].inner = index + 1..self.reading.steps.len();
        flow
    }

    fn invoke(&mut self, words: &[Value]) -> Flow {
        let Some((first, arguments)) = words.split_first() else {
            self.shell.status = Some(0);
            return Ok(());
        };
        if let Some((body, source)) = self.shell.functions.get(&first.text).cloned() {
            let source = replace(&mut self.shell.source, source);
            let outer = self.shell.arguments.replace(arguments.into());
            let outer_locals = self.locals.len();
            let flow = self.command(&body);
            let locals = self.locals.split_off(outer_locals);
            self.forget(locals);
            (self.shell.source, self.shell.arguments) = (source, outer);
            return flow.or_else(Leave::unless_return);
        }
        let texts: Vec<&str> = arguments.iter().map(|word| &*word.text).collect();
        let program = base_name(&first.text);
        self.count = rounds(program, &texts).or(self.count);
        let success = Ending::silent(Some(0));
        let ending = match (program, &texts[..]) {
            ("exit" | "return", _) => {
                if let Some(given) = arguments.first() {
                    self.shell.status = given.exactly().and_then(|text| text.parse().ok());
                }
                return Err(match program {
                    "exit" => Leave::Exit,
                    _ => Leave::Return,
                });
            }
            ("." | "source", _) => return self.source_file(program, texts.first().unwrap_or(&"")),
            ("set", options) => {
                self.is_unsure |= !self.shell.set_options(options);
                success
            }
            ("shift", _) => {
                self.shell.arguments = None;
                success
            }
            ("for" | "read" | "unset", names) => {
                self.forget(names.iter().take_while(|name| **name != "in"));
                self.shell.input = None;
                Ending::silent(None)
            }
            ("[" | "test", [option, file, ..]) if self.sets_variables(option, file) => success,
            ("command", ["-v", ..]) => Ending::default(),
            _ if among(UNFOLLOWED, program)
                || program == "printf" && texts.starts_with(&["-v"]) =>
            {
                self.reading.is_opaque |= program == "eval";
                self.lose_track();
                return Ok(());
            }
            _ if among(PREFIXES, program) => return self.after_prefix(program, arguments),
            _ => self.program(words, &texts),
        };
        self.end(ending);
        Ok(())
    }

    fn after_prefix(&mut self, prefix: &str, arguments: &[Value]) -> Flow {
        let is_limit = |text: &str| text.starts_with('$') || duration(text).is_some();
        let is_option = |word: &&Value| {
            word.text.starts_with('-') || prefix == "timeout" && is_limit(&word.text)
        };
        let (options, words) = arguments.split_at(arguments.iter().take_while(is_option).count());
        let outer = self.shell.cap;
        if prefix == "timeout" {
            let limit = options.last().and_then(|word| duration(&word.text));
            self.shell.cap = limit.into_iter().chain(outer).min();
        } else if !options.is_empty() {
            // An option may take the next word, or turn the command into a question about it.
            let ending = self.unknown_program();
            self.end(ending);
            return Ok(());
        }
        let flow = self.invoke(words);
        self.shell.cap = outer;
        if prefix == "exec" && !words.is_empty() {
            return Err(Leave::Exit);
        }
        flow
    }

    fn program(&mut self, words: &[Value], arguments: &[&str]) -> Ending {
        let program = base_name(&words[0].text);
        if among("[ test", program) && arguments.contains(&"==") {
            self.note_bashism("==", self.line.clone());
        }
        if let ("sleep", Some(pause)) = (program, arguments.first().and_then(|s| duration(s))) {
            let is_removable = self.is_removable;
            match self.shell.rounds {
                Some(rounds) => self.wait(pause.saturating_mul(rounds), WaitKind::Retries(rounds)),
                None => self.wait(pause, WaitKind::Sleep { is_removable }),
            }
        }
        self.note_stops(program, arguments);
        let input = self.shell.input.take();
        self.shell.input = input.as_ref().map(|_| Value::unknown());
        if let Some(ending) = self.probe(&words[0].text, arguments) {
            return ending;
        }
        let reads_processes = matches!(&input, Some(list) if list.known == Known::SomeLines);
        let ending = utilities::run(program, &words[1..], input);
        if reads_processes && program.ends_with("grep") {
            let finds = matches!(&ending, Some(ending) if ending.status == Some(0));
            let first_search = self.finds_itself.take().unwrap_or(self.line.clone());
            self.finds_itself = finds.then_some(first_search);
        }
        let ending = ending.or_else(|| self.script(words));
        ending.unwrap_or_else(|| self.unknown_program())
    }

    /// Notes the longest wait, which an enclosing `timeout` may cut short.
    pub(super) fn wait(&mut self, time: Duration, kind: WaitKind) {
        let (time, kind) = match self.shell.cap {
            Some(cap) if cap < time => (cap, WaitKind::Deadline),
            _ => (time, kind),
        };
        if (self.reading.wait.as_ref()).is_none_or(|longest| longest.time < time) {
            let line = self.line.clone();
            self.reading.wait = Some(Wait { time, kind, line });
        }
    }

    fn unknown_program(&mut self) -> Ending {
        (self.reading.is_opaque, self.runs_unknown) = (true, true);
        Ending::default()
    }
}

/// The rounds that a command in the head of a loop stands for.
fn rounds(program: &str, words: &[&str]) -> Option<u32> {
    let (first, last) = match (program, words) {
        ("seq", &[last]) | ("[" | "[[" | "test", &[_, "-lt" | "-le", last, ..]) => ("1", last),
        ("seq", &[first, last]) => (first, last),
        ("for", [_, "in", one]) => one.trim_matches(['{', '}']).split_once("..")?,
        ("for", [_, "in", each @ ..]) => return Some(each.len() as u32),
        _ => return None,
    };
    let gap = last.parse::<u16>().ok()?.checked_sub(first.parse().ok()?)?;
    Some(u32::from(gap) + 1)
}
