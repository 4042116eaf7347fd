//! One simple command of a walk: a builtin, a function, a probe or anything else.

use std::mem::replace;
use std::time::Duration;

use super::probes::{self, Call, among};
use super::summary::{ScriptLine, ScriptStep, WaitKind};
use super::syntax::Slip;
use super::utilities::{self, Ending, Known, Value};
use super::walk::{Flow, Leave, Walk};
use super::{searches, shells};
use crate::format::text::base_name;
use crate::keepalived::shell::{self, Part, Simple, Word};

/// Words that lead up to a command, and pass its status on.
const PREFIXES: &str = "time command env sudo nice nohup exec timeout";
const DECLARATIONS: &str = "local export readonly declare typeset";
/// Builtins that change the shell in ways that are not followed.
const UNFOLLOWED: &str = "trap eval getopts let shopt alias mapfile readarray break continue";

impl Walk<'_, '_> {
    pub(super) fn simple(&mut self, simple: &Simple) -> Flow {
        let line = self.shell.source.origin(simple.line);
        let spelled: Vec<_> = simple.words.iter().map(shell::spelling).collect();
        let before = self.shell.status;
        let (mut words, mut assigned) = (Vec::<Value>::new(), Vec::new());
        let mut substituted = Some(0);
        self.unset.clear();
        for word in &simple.words {
            let first = words.first().map(|first| first.text.clone());
            match first.as_deref() {
                Some("[[") => words.push(self.expand(word)),
                Some(first) if !among(DECLARATIONS, first) && first != "env" => {
                    words.extend(self.fields(word));
                }
                _ => match self.assign(word) {
                    Some(name) => assigned.push(name),
                    None => words.extend(self.fields(word)),
                },
            }
            if word
                .iter()
                .any(|part| matches!(part, Part::Substitution { .. }))
            {
                substituted = replace(&mut self.shell.status, before);
            }
        }
        let first = words.first().map_or("", |first| &first.text);
        if first == "local" {
            self.locals
                .extend(assigned.iter().chain(&spelled[1..]).cloned());
        }
        if words.is_empty() || among(DECLARATIONS, first) {
            self.shell.status = if words.is_empty() {
                substituted
            } else {
                Some(0)
            };
            return self.redirected(&simple.redirects, &line, |_| Ok(()));
        }
        let is_function = self.shell.functions.contains_key(first);
        if let Some(slip) = Slip::in_command(&spelled).filter(|_| !is_function) {
            self.reading.slip.get_or_insert((slip, line.clone()));
        }
        let redirects_shell = first == "exec" && words.len() == 1;
        let flow = self.redirected(&simple.redirects, &line, |walk| walk.step(&words, &line));
        if redirects_shell {
            (self.shell.is_read, self.output) = (true, Value::unknown());
        }
        // What stands before a command is set for that command alone.
        assigned
            .iter()
            .for_each(|name| self.set(name, Value::unknown()));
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

    fn note_code(&mut self, code: &str) {
        if self.health.is_none() {
            self.files.keep(&mut self.reading.code, code);
        }
    }

    /// Runs a command, and records it for a trace to be matched against.
    pub(super) fn step(&mut self, words: &[Value], line: &ScriptLine) -> Flow {
        let texts: Vec<_> = words.iter().map(|word| &*word.text).collect();
        self.note_code(&texts.join(" "));
        self.last_line.clone_from(line);
        let index = self.reading.steps.len();
        self.reading.steps.push(ScriptStep {
            line: line.clone(),
            words: texts
                .iter()
                .take(ScriptStep::MAX_WORDS)
                .map(|word| (*word).into())
                .collect(),
            inner: 0..0,
        });
        let flow = self.invoke(words, line);
        self.reading.steps[index].inner = index + 1..self.reading.steps.len();
        flow
    }

    /// Whether a redirection is bash's way to connect, whose outcome is then the command's.
    pub(super) fn opens_socket(&mut self, file: &str, line: &ScriptLine) -> bool {
        self.note_code(file);
        self.pid_owner = searches::pid_owner("", &[file]).or(self.pid_owner.take());
        let Some((host, port)) = file
            .strip_prefix("/dev/tcp/")
            .and_then(|rest| rest.split_once('/'))
        else {
            return false;
        };
        let asked = searches::connection(host, port, self.health);
        self.shell.status = asked.ending.status;
        self.reading.add(asked, line);
        true
    }

    fn invoke(&mut self, words: &[Value], line: &ScriptLine) -> Flow {
        let Some((first, arguments)) = words.split_first() else {
            self.shell.status = Some(0);
            return Ok(());
        };
        if let Some((body, source)) = self.shell.functions.get(&first.text).cloned() {
            let source = replace(&mut self.shell.source, source);
            let outer = self.shell.arguments.replace(arguments.into());
            let locals = self.locals.len();
            let flow = self.command(&body);
            for name in self.locals.split_off(locals) {
                self.set(&name, Value::unknown());
            }
            (self.shell.source, self.shell.arguments) = (source, outer);
            return flow.or_else(Leave::unless_return);
        }
        let texts: Vec<&str> = arguments.iter().map(|word| &*word.text).collect();
        let program = base_name(&first.text);
        self.count = probes::count(program, &texts).or(self.count);
        match (program, &texts[..]) {
            ("exit" | "return", _) => {
                if let Some(given) = arguments.first() {
                    self.shell.status = given.exactly().and_then(|text| text.parse().ok());
                }
                return Err(if program == "exit" {
                    Leave::Exit
                } else {
                    Leave::Return
                });
            }
            ("." | "source", _) => return self.source_file(program, texts.first().copied(), line),
            ("set", options) => self.is_unsure |= !shells::set_options(&mut self.shell, options),
            ("shift", _) => self.shell.arguments = None,
            ("for" | "read" | "unset", names) => {
                let names = names.iter().take_while(|name| **name != "in");
                names.for_each(|name| self.set(name, Value::unknown()));
                self.shell.input = None;
                self.end(Ending::silent(None));
                return Ok(());
            }
            ("[" | "test", [option, file, ..]) if self.sets_variables(option, file) => {}
            ("command", ["-v", ..]) => {
                self.end(Ending::default());
                return Ok(());
            }
            _ if among(UNFOLLOWED, program)
                || texts.first() == Some(&"-v") && program == "printf" =>
            {
                self.reading.is_opaque |= program == "eval";
                self.lose_track();
                return Ok(());
            }
            _ if among(PREFIXES, program) => return self.after_prefix(program, arguments, line),
            _ => {
                let ending = self.program(words, &texts, line);
                self.end(ending);
                return Ok(());
            }
        }
        self.shell.status = Some(0);
        Ok(())
    }

    fn after_prefix(&mut self, prefix: &str, arguments: &[Value], line: &ScriptLine) -> Flow {
        let is_option = |word: &&Value| {
            word.text.starts_with('-')
                || prefix == "timeout"
                    && (word.text.starts_with('$') || probes::duration(&word.text).is_some())
        };
        let (options, words) = arguments.split_at(arguments.iter().take_while(is_option).count());
        let outer = self.shell.cap;
        if prefix == "timeout" {
            let limit = options.last().and_then(|word| probes::duration(&word.text));
            self.shell.cap = limit.into_iter().chain(outer).min();
        } else if !options.is_empty() {
            // An option may take the next word, or turn the command into a question about it.
            let ending = self.unknown_program();
            self.end(ending);
            return Ok(());
        }
        let flow = self.invoke(words, line);
        self.shell.cap = outer;
        if prefix == "exec" && !words.is_empty() {
            return Err(Leave::Exit);
        }
        flow
    }

    fn program(&mut self, words: &[Value], arguments: &[&str], line: &ScriptLine) -> Ending {
        let program = base_name(&words[0].text);
        if among("[ test", program) && arguments.contains(&"==") {
            self.note_bashism("==", line.clone());
        }
        if let ("sleep", Some(pause)) = (
            program,
            arguments.first().and_then(|word| probes::duration(word)),
        ) {
            let rounds = self.shell.rounds;
            let kind = rounds.map_or(
                WaitKind::Sleep {
                    is_removable: self.is_removable,
                },
                WaitKind::Retries,
            );
            let time = pause.saturating_mul(rounds.unwrap_or(1));
            self.note_wait(time, kind, line);
        }
        self.lists_sockets |= among("ss netstat lsof", program);
        self.pid_owner = searches::pid_owner(program, arguments).or(self.pid_owner.take());
        let variable = |name: &str| self.variable(name).map(|value| value.text.to_string());
        let call = Call {
            name: &words[0].text,
            arguments,
            health: self.health,
            is_read: self.shell.is_read,
            variable: &variable,
            running: &self.running,
            lists_sockets: self.lists_sockets,
            pid_owner: self.pid_owner.as_deref(),
        };
        let (asked, stopped) = (probes::asked(&call), searches::stopped(&call));
        self.reading.note_stops(stopped, line);
        let input = self
            .shell
            .input
            .as_mut()
            .map(|input| replace(input, Value::unknown()));
        let reads_processes = input
            .as_ref()
            .is_some_and(|list| list.known == Known::SomeLines);
        let mut ending = utilities::run(program, &words[1..], input);
        if reads_processes && program.ends_with("grep") {
            let finds = ending
                .as_ref()
                .is_some_and(|ending| ending.status == Some(0));
            self.finds_itself = finds.then(|| self.finds_itself.take().unwrap_or(line.clone()));
        }
        if let Some(asked) = asked {
            if let Some((time, kind)) = asked.deadline {
                self.note_wait(time, kind, line);
            }
            if asked.finds_itself {
                self.finds_itself = Some(line.clone());
            }
            if asked.is_check {
                self.reading.unset.append(&mut self.unset);
                ending = None;
            }
            ending.get_or_insert(asked.ending.clone());
            self.reading.add(asked, line);
        }
        let ending = ending.or_else(|| self.script(words, line));
        ending.unwrap_or_else(|| self.unknown_program())
    }

    fn note_wait(&mut self, time: Duration, kind: WaitKind, line: &ScriptLine) {
        match self.shell.cap {
            Some(cap) if cap < time => self.reading.note_wait(cap, WaitKind::Deadline, line),
            _ => self.reading.note_wait(time, kind, line),
        }
    }

    fn unknown_program(&mut self) -> Ending {
        (self.reading.is_opaque, self.reading.runs_unknown) = (true, true);
        Ending::default()
    }
}

impl Leave {
    /// What is left of it outside the function, or the sourced file, in which it arose.
    pub(super) fn unless_return(self) -> Flow {
        match self {
            Self::Exit => Err(self),
            Self::Return => Ok(()),
        }
    }
}
