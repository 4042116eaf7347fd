//! One simple command of a walk: a builtin, a function, another script, a probe or anything else.

use std::mem::replace;
use std::time::Duration;

use super::lookers;
use super::probes::{self, Call, World, among};
use super::reading::{Origin, WaitKind};
use super::shells::set_options;
use super::state::{Flow, Known, State, Status, Value, join};
use super::utilities::{self, Ending};
use super::walk::Walk;
use crate::format::text::base_name;
use crate::keepalived::shell::{self, Part, Simple, Word};

/// Words that lead up to a command, and pass its status on.
const PREFIXES: &str = "time command env sudo nice nohup exec";
const DECLARATIONS: &str = "local export readonly declare typeset";

/// A command whose words are expanded.
pub(super) struct Invocation<'a> {
    pub(super) words: &'a [Value],
    /// What a pipe gives it.
    pub(super) input: Option<&'a Value>,
    /// Whether its output goes to a file that can be read later.
    pub(super) is_kept: bool,
    pub(super) line: &'a Origin,
}

impl Walk<'_, '_> {
    pub(super) fn simple(
        &mut self,
        simple: &Simple,
        mut state: State,
        input: Option<&Value>,
    ) -> Flow {
        let line = self.source.origin(simple.line);
        let before = state.status;
        let mut words: Vec<Value> = Vec::new();
        for word in &simple.words {
            let is_declared = words
                .first()
                .is_none_or(|first| among(DECLARATIONS, &first.text) || *first.text == *"env");
            if words.first().is_some_and(|first| *first.text == *"[[") {
                words.push(self.expand(word, &mut state));
            } else if !(is_declared && self.assign(word, &mut state)) {
                words.extend(self.fields(word, &mut state));
            }
        }
        let has_substitution = simple
            .words
            .iter()
            .flatten()
            .any(|part| matches!(part, Part::Substitution(_)));
        state.status = match (words.is_empty(), has_substitution) {
            (true, true) => state.status,
            (true, false) => Status::Zero,
            (false, _) => before,
        };
        let (mut is_kept, mut is_redirected) = (false, false);
        for redirect in &simple.redirects {
            let file = self.expand(&redirect.file, &mut state).text;
            self.note_words([&*file]);
            is_redirected |= redirect.takes_output;
            is_kept |= redirect.takes_output && probes::is_kept(&file);
            if let Some(socket) = lookers::socket(&file) {
                let status = socket.ending(self.world).status;
                self.reading.add(socket, &line);
                // A command whose redirection fails is not run.
                return Some(state.with(status));
            }
        }
        self.note_words(words.iter().map(|word| &*word.text));
        self.last_line.clone_from(&line);
        let printed = state.output.clone();
        let mut state = self.invoke(
            &Invocation {
                words: &words,
                input,
                is_kept,
                line: &line,
            },
            state,
        )?;
        if is_redirected {
            state.output = printed;
        }
        Some(state)
    }

    fn assign(&mut self, word: &Word, state: &mut State) -> bool {
        let Some((Part::Text(first), rest)) = word.split_first() else {
            return false;
        };
        let Some((name, start)) = shell::assignment(first) else {
            return false;
        };
        let value = Value::exact(start).followed_by(&self.expand(rest, state));
        self.note_words([format!("{name}={}", value.text).as_str()]);
        state.set(name, value);
        true
    }

    pub(super) fn note_words<'w>(&mut self, words: impl IntoIterator<Item = &'w str>) {
        let words: Vec<_> = words.into_iter().collect();
        self.has_daemon_pid |= words
            .iter()
            .any(|word| word.contains("keepalived") && word.ends_with(".pid"));
        if self.world == World::Any {
            self.reading.note_code(&words.join(" "), self.files);
        }
    }

    pub(super) fn invoke(&mut self, call: &Invocation, mut state: State) -> Flow {
        let Some((first, arguments)) = call.words.split_first() else {
            return Some(state);
        };
        let program = base_name(&first.text);
        let texts: Vec<String> = arguments.iter().map(|word| word.text.to_string()).collect();
        self.count = probes::count(program, &texts).or(self.count);
        self.note_stop(program, &texts);
        if among("[ test", program) && texts.iter().any(|word| word == "==") {
            self.note_bashism("==", call.line.clone());
        }
        let given = || arguments.first().map_or(state.status, Value::as_status);
        match program {
            "exit" => {
                let status = given();
                self.exit(Some(state.with(status)));
                return None;
            }
            "return" => {
                let status = given();
                self.returned = join(self.returned.take(), Some(state.with(status)));
                return None;
            }
            "set" => set_options(&mut state, &texts),
            "shift" => self.shift(arguments.first()),
            "for" | "read" => {
                let names = texts.iter().filter(|name| !name.starts_with('-'));
                names
                    .take_while(|name| *name != "in")
                    .for_each(|name| state.set(name, Value::unknown()));
                return Some(state.with(Status::Either));
            }
            "let" => {
                state.forget_numbers();
                return Some(state.with(Status::Either));
            }
            "trap" | "eval" | "getopts" => {
                self.is_incomplete = true;
                self.reading.is_opaque |= program == "eval";
            }
            "." | "source" => return self.source_file(call, state),
            "timeout" => return self.with_timeout(call, state),
            "break" | "continue" => {
                self.left_loop = join(self.left_loop.take(), Some(state));
                return None;
            }
            "unset" => texts
                .iter()
                .for_each(|name| state.set(name, Value::exact(""))),
            "command" if texts.first().is_some_and(|option| option == "-v") => {
                return Some(state.after(Ending::unknown()));
            }
            "[" | "test" if self.is_for_settings(&texts) => {}
            _ if among(DECLARATIONS, program) => {}
            _ if among(PREFIXES, program) => return self.after_prefix(call, state),
            _ => return self.call(call, &texts, state),
        }
        Some(state.with(Status::Zero))
    }

    fn shift(&mut self, count: Option<&Value>) {
        let count = count.map_or(Some(1), Value::number);
        match count.and_then(|count| usize::try_from(count).ok()) {
            Some(count) if count <= self.arguments.len() => drop(self.arguments.drain(..count)),
            Some(_) => {}
            None => self.arguments.fill(Value::unknown()),
        }
    }

    fn after_prefix(&mut self, call: &Invocation, state: State) -> Flow {
        let options = call.words[1..]
            .iter()
            .take_while(|word| word.text.starts_with('-'))
            .count();
        if options > 0 {
            // An option may take the next word, or turn the command into a question about it.
            self.note_unknown(call);
            return Some(state.after(Ending::unknown()));
        }
        let words = &call.words[1..];
        let flow = self.invoke(&Invocation { words, ..*call }, state);
        if *call.words[0].text != *"exec" || words.is_empty() {
            return flow;
        }
        self.exit(flow);
        None
    }

    fn with_timeout(&mut self, call: &Invocation, state: State) -> Flow {
        let is_option = |word: &&Value| {
            word.text.starts_with(['-', '$']) || probes::duration(&word.text).is_some()
        };
        let (options, words) =
            call.words[1..].split_at(call.words[1..].iter().take_while(is_option).count());
        let limit = options.last().and_then(|word| probes::duration(&word.text));
        let outer = self.cap;
        let limit = limit.unwrap_or(Duration::MAX);
        self.cap = Some(outer.map_or(limit, |outer| outer.min(limit)));
        let flow = self.invoke(&Invocation { words, ..*call }, state);
        self.cap = outer;
        flow
    }

    fn call(&mut self, call: &Invocation, texts: &[String], state: State) -> Flow {
        let (name, arguments) = (&*call.words[0].text, &call.words[1..]);
        if let Some(function) = self
            .process
            .functions
            .iter()
            .rfind(|function| function.name == name)
            .cloned()
        {
            let outer = (
                replace(&mut self.source, function.source),
                replace(&mut self.arguments, arguments.to_vec()),
            );
            let returned = self.returned.take();
            let flow = self.command(&function.body, state, call.input);
            (self.source, self.arguments) = outer;
            return join(flow, replace(&mut self.returned, returned));
        }
        let program = base_name(name);
        if program == "sleep"
            && let Some(pause) = texts.first().and_then(|word| probes::duration(word))
        {
            let kind = self.rounds.map_or(WaitKind::Sleep, WaitKind::Retries);
            self.reading.note_wait(
                pause.saturating_mul(self.rounds.unwrap_or(1)),
                kind,
                self.cap,
                call.line,
            );
        }
        self.lists_sockets |= among("ss netstat lsof", program);
        let probe = Call {
            name,
            arguments: texts,
            is_read: self.is_captured || call.is_kept,
            state: &state,
            running: &self.running,
            lists_sockets: self.lists_sockets,
        };
        let mut ending = utilities::run(program, arguments, call.input);
        if let Some(asked) = probes::asked(&probe) {
            if let Some((time, kind)) = asked.deadline {
                self.reading.note_wait(time, kind, self.cap, call.line);
            }
            ending = ending.or_else(|| Some(asked.ending(self.world)));
            if program == "pgrep" {
                self.finds_itself = asked.always.is_some().then(|| call.line.clone());
            }
            self.reading.add(asked, call.line);
        }
        let Some(ending) = ending.or_else(|| self.script(call, texts, &state)) else {
            self.note_unknown(call);
            return Some(state.after(Ending::unknown()));
        };
        if program.ends_with("grep") && call.input.is_some_and(|list| list.known == Known::Lines) {
            self.finds_itself = (ending.status == Status::Zero).then(|| call.line.clone());
        }
        Some(state.after(ending))
    }

    fn note_unknown(&mut self, call: &Invocation) {
        (self.runs_unknown, self.reading.is_opaque) = (true, true);
        let words: Vec<_> = call.words.iter().map(|word| &*word.text).collect();
        let asked = lookers::mentioned(&words.join(" "));
        self.reading.add(asked, call.line);
    }

    /// Notes a command that ends keepalived.
    fn note_stop(&mut self, program: &str, arguments: &[String]) {
        let says = |part: &str| arguments.iter().any(|word| word.contains(part));
        self.has_daemon_pid |= among("pidof pgrep grep", program) && says("keepalived");
        let kills = !arguments
            .iter()
            .any(|word| among("-0 -1 -HUP -SIGHUP HUP -USR1 -USR2", word));
        self.reading.stops_keepalived |= match program {
            "killall" | "pkill" => kills && says("keepalived"),
            "kill" => kills && (says("$PPID") || self.has_daemon_pid),
            "xargs" => kills && says("kill") && self.has_daemon_pid,
            "echo" | "logger" | "printf" => false,
            "reboot" | "poweroff" | "shutdown" | "ifdown" => true,
            "ip" | "ifconfig" => says("down"),
            _ => {
                (says("stop") || says("restart")) && (says("keepalived") || program == "keepalived")
            }
        };
    }
}
