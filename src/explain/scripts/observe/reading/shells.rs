//! Takes a walk into other shell text: a script, `sh -c`, or a file that is sourced.

use std::mem::replace;
use std::path::Path;
use std::rc::Rc;

use super::calls::Invocation;
use super::probes::{Running, among};
use super::reading::{Bashism, Origin};
use super::state::{Flow, State, Status, Value, join};
use super::utilities::Ending;
use super::walk::{Process, Source, Walk};
use crate::format::text::base_name;
use crate::keepalived::shell::{self, SHELLS};
use crate::keepalived::vet::Shebang;

/// Where a script that is named without a path is looked for.
const LOCAL_PROGRAMS: [&str; 2] = ["/usr/local/sbin", "/usr/local/bin"];
/// Files of the system that scripts source out of habit. They check nothing and do not exit.
const PROFILES: &str = "profile .profile .bash_profile bashrc .bashrc functions init-functions";

impl Walk<'_, '_> {
    /// Goes on into `sh -c TEXT`, `sh FILE` or a shell script; `None` if it is none of these.
    pub(super) fn script(
        &mut self,
        call: &Invocation,
        texts: &[String],
        state: &State,
    ) -> Option<Ending> {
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
            let mut paths = LOCAL_PROGRAMS.iter().map(|bin| Path::new(bin).join(name));
            let (source, text) = paths.find_map(|path| self.open(&path))?;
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
            // `env` starts another program, whose name the process then has.
            let names_process = shebang
                .as_ref()
                .is_some_and(|line| !line.interpreter.ends_with("env"));
            self.begin(names_process);
            let ending = self.new_shell(shell, source, &text, &call.words[1..], &start);
            self.running.pop();
            return Some(ending);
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
        let (source, text) = self.open(Path::new(&*first.text))?;
        self.begin(false);
        let ending = self.new_shell(base_name(name), source, &text, rest, &start);
        self.running.pop();
        Some(ending)
    }

    /// Notes that the file which was opened last is running.
    fn begin(&mut self, names_process: bool) {
        self.running.push(Running {
            path: self.reading.files.last().cloned().unwrap_or_default(),
            names_process,
        });
    }

    /// Whether a test asks for a file that is there and sets variables, as in `[ -f F ] && . F`.
    pub(super) fn is_for_settings(&mut self, words: &[String]) -> bool {
        let ([option, file] | [option, file, _]) = words else {
            return false;
        };
        if !among("-e -f -r -s", option) || !file.starts_with("/etc/") {
            return false;
        }
        let sets = |line: &str| shell::assignment(line.trim_start_matches("export ")).is_some();
        let text = self.files.text(Path::new(file));
        text.is_some_and(|text| text.lines().any(sets))
    }

    fn open(&mut self, path: &Path) -> Option<(Source, Rc<str>)> {
        if !path.is_absolute() {
            return None;
        }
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

    pub(super) fn source_file(&mut self, call: &Invocation, state: State) -> Flow {
        if *call.words[0].text == *"source" {
            self.note_bashism("source", call.line.clone());
        }
        let file = call.words.get(1).map_or("", |file| &file.text);
        if among(PROFILES, base_name(file)) && !file.starts_with("/etc/keepalived/") {
            self.misses_variables = true;
            return Some(state.with(Status::Zero));
        }
        let Some((source, text)) = self.open(Path::new(file)) else {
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
        let mut lines = text.split('\n');
        if let Source::File { path, .. } = &source
            && lines.any(|line| line.ends_with('\r') && !line.starts_with('#'))
        {
            self.reading.dos_file.get_or_insert(path.to_path_buf());
        }
        let outer = replace(&mut self.source, source);
        if let Some((number, syntax)) = parsed.bashism {
            self.note_bashism(syntax, self.source.origin(number));
        }
        let flow = self.list(&parsed.list, Some(state));
        self.source = outer;
        flow
    }

    pub(super) fn note_bashism(&mut self, syntax: &'static str, line: Origin) {
        if self.process.is_plain_sh {
            self.reading.bashism.get_or_insert(Bashism { syntax, line });
        }
    }
}

/// Takes the options of `set`, of a `#!` line or of a shell's command line.
pub(super) fn set_options(state: &mut State, options: &[String]) {
    // The sign of `-o` or `+o` holds for the name that follows it.
    let mut is_on = true;
    for option in options {
        match option.as_str() {
            "errexit" => state.exits_on_failure = is_on,
            "pipefail" => state.pipes_fail = is_on,
            letters if letters.starts_with(['-', '+']) && !letters.starts_with("--") => {
                is_on = letters.starts_with('-');
                if letters.contains('e') {
                    state.exits_on_failure = is_on;
                }
            }
            _ => {}
        }
    }
}
