//! One simple command of a walk: a builtin, a function, another script, a probe or anything else.

use std::mem::replace;
use std::path::Path;
use std::rc::Rc;
use std::time::Duration;

use super::probes::{self, Call, among};
use super::reading::{Bashism, Origin, WaitKind};
use super::state::{Flow, State, Status, Value, join};
use super::utilities::{self, Ending};
use super::walk::{Process, Source, Walk};
use crate::format::text::base_name;
use crate::keepalived::shell::{self, Part, SHELLS, Simple, Word};
use crate::keepalived::vet::Shebang;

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
            if !(is_declared && self.assign(word, &mut state)) {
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
            if let Some(socket) = probes::socket(&file) {
                self.reading.add(socket, &line);
                // A command whose redirection fails is not run.
                return Some(state.with(if self.outage.is_some() {
                    Status::NonZero
                } else {
                    Status::Either
                }));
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
        if self.outage.is_none() {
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
            "shift" if !self.arguments.is_empty() => drop(self.arguments.remove(0)),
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
            "break" | "continue" | "shift" => {}
            _ if among(DECLARATIONS, program) => {}
            _ if among(PREFIXES, program) => return self.after_prefix(call, state),
            _ => return self.call(call, &texts, state),
        }
        Some(state.with(Status::Zero))
    }

    fn after_prefix(&mut self, call: &Invocation, state: State) -> Flow {
        let options = call.words[1..]
            .iter()
            .take_while(|word| word.text.starts_with('-'))
            .count();
        if options > 0 {
            // An option may take the next word, or turn the command into a question about it.
            self.reading.is_opaque = true;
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
        let outer = self.cap.replace(limit.unwrap_or(Duration::MAX));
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
        let probe = Call {
            name,
            arguments: texts,
            is_read: self.is_captured || call.is_kept,
            state: &state,
            files: &self.reading.files,
        };
        let mut ending = utilities::run(program, arguments, call.input);
        if let Some(asked) = probes::asked(&probe) {
            if let Some((time, kind)) = asked.deadline {
                self.reading.note_wait(time, kind, self.cap, call.line);
            }
            ending = ending.or_else(|| Some(asked.ending(self.outage)));
            self.reading.add(asked, call.line);
        }
        let ending = ending.or_else(|| self.script(call, texts, &state));
        if ending.is_none() {
            self.reading.is_opaque = true;
            self.reading.add(probes::urls_among(texts), call.line);
        }
        Some(state.after(ending.unwrap_or_else(Ending::unknown)))
    }

    /// Goes on into `sh -c TEXT`, `sh FILE` or a shell script; `None` if it is none of these.
    fn script(&mut self, call: &Invocation, texts: &[String], state: &State) -> Option<Ending> {
        let name = &*call.words[0].text;
        let (options, _) = texts.split_at(
            texts
                .iter()
                .take_while(|word| word.starts_with('-'))
                .count(),
        );
        let operands = &call.words[1 + options.len()..];
        let mut start = state.clone();
        (start.exits_on_failure, start.pipes_fail) = (false, false);
        if !SHELLS.contains(&base_name(name)) {
            if among(
                "python perl ruby",
                base_name(name).trim_end_matches(['2', '3']),
            ) {
                let text = self.files.text(Path::new(&*operands.first()?.text))?;
                self.reading.skim(&text, self.files);
                return None;
            }
            let (source, text) = self.open(name)?;
            let shebang = Shebang::parse(text.as_bytes());
            let shell = shebang.as_ref().map_or("sh", Shebang::program);
            if !SHELLS.contains(&shell) {
                self.reading.files.pop();
                self.reading.skim(&text, self.files);
                return None;
            }
            set_options(
                &mut start,
                shebang
                    .as_ref()
                    .map(|line| line.argument.clone())
                    .as_slice(),
            );
            return Some(self.new_shell(shell, source, &text, &call.words[1..], &start));
        }
        set_options(&mut start, options);
        let (first, rest) = operands.split_first()?;
        if options
            .iter()
            .any(|option| !option.starts_with("--") && option.contains('c'))
        {
            let source = Source::Inline(call.line.clone());
            return Some(self.new_shell(
                base_name(name),
                source,
                &first.text,
                rest.get(1..).unwrap_or_default(),
                &start,
            ));
        }
        let (source, text) = self.open(&first.text)?;
        Some(self.new_shell(base_name(name), source, &text, rest, &start))
    }

    fn open(&mut self, path: &str) -> Option<(Source, Rc<str>)> {
        let path = Some(Path::new(path)).filter(|path| path.is_absolute())?;
        let text = self.files.text(path).filter(|text| !text.is_empty())?;
        self.reading.files.push(path.to_owned());
        Some((
            Source::File {
                path: path.into(),
                text: text.clone(),
            },
            text,
        ))
    }

    pub(super) fn new_shell(
        &mut self,
        shell: &str,
        source: Source,
        text: &str,
        arguments: &[Value],
        state: &State,
    ) -> Ending {
        let process = Process {
            is_plain_sh: matches!(shell, "sh" | "dash"),
            ..Process::default()
        };
        let outer = (
            replace(&mut self.process, process),
            replace(&mut self.arguments, arguments.to_vec()),
            replace(&mut self.is_tested, false),
        );
        let ending = self.subshell(state, false, &mut |walk, state| {
            walk.text(source.clone(), text, state)
        });
        (self.process, self.arguments, self.is_tested) = outer;
        ending
    }

    fn source_file(&mut self, call: &Invocation, state: State) -> Flow {
        if *call.words[0].text == *"source" {
            self.note_bashism("source", call.line.clone());
        }
        let Some((source, text)) = call.words.get(1).and_then(|file| self.open(&file.text)) else {
            (self.is_incomplete, self.reading.is_opaque) = (true, true);
            return Some(state.with(Status::Either));
        };
        let returned = self.returned.take();
        let flow = self.text(source, &text, state);
        join(flow, replace(&mut self.returned, returned))
    }

    fn text(&mut self, source: Source, text: &str, state: State) -> Flow {
        let parsed = shell::parse(text);
        self.is_incomplete |= parsed.is_damaged;
        let outer = replace(&mut self.source, source);
        if let Some((number, syntax)) = parsed.bashism {
            self.note_bashism(syntax, self.source.origin(number));
        }
        let flow = self.list(&parsed.list, Some(state));
        self.source = outer;
        flow
    }

    fn note_bashism(&mut self, syntax: &'static str, line: Origin) {
        if self.process.is_plain_sh {
            self.reading.bashism.get_or_insert(Bashism { syntax, line });
        }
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
            _ => says("stop") && (says("keepalived") || program == "keepalived"),
        };
    }
}

/// Takes the options of `set`, of a `#!` line or of a shell's command line.
fn set_options(state: &mut State, options: &[String]) {
    for option in options {
        let has_e = !option.starts_with("--") && option.contains('e');
        if option.starts_with(['-', '+']) && has_e {
            state.exits_on_failure = option.starts_with('-');
        }
        state.exits_on_failure |= option == "errexit";
        state.pipes_fail |= option == "pipefail";
    }
}
