//! Takes a walk into other shell text: a script, `sh -c`, or a file that is sourced.

use std::mem::{replace, take};
use std::path::Path;

use super::files::Source;
use super::searches::Running;
use super::summary::{Bashism, ScriptLine};
use super::syntax::SyntaxError;
use super::utilities::{Ending, Known, Value, among};
use super::walk::{Flow, Leave, Shell, Walk};
use crate::format::text::base_name;
use crate::keepalived::shell::{self, SHELLS};
use crate::keepalived::vet::Shebang;

/// Where a script that is named without a path is looked for.
const LOCAL_PROGRAMS: [&str; 2] = ["/usr/local/sbin", "/usr/local/bin"];
/// Files of the system that scripts source out of habit. They check nothing and do not exit.
const PROFILES: &str = "profile .profile .bash_profile bashrc .bashrc functions init-functions";

impl Walk<'_> {
    /// Goes on into `sh -c TEXT`, `sh FILE` or a shell script; `None` if it is none of these.
    pub(super) fn script(&mut self, words: &[Value]) -> Option<Ending> {
        let program = base_name(&words[0].text);
        if SHELLS.contains(&program) {
            return self.start_shell(program, &words[1..], false);
        }
        let is_interpreter = among("python perl ruby", program.trim_end_matches(['2', '3']));
        let file = &*words.get(usize::from(is_interpreter))?.text;
        let mut paths = LOCAL_PROGRAMS.iter().map(|bin| Path::new(bin).join(file));
        let (source, path) = paths.find_map(|path| Some((self.files.read(&path)?, path)))?;
        let shebang = Shebang::parse(source.text.as_bytes());
        let shell = shebang.as_ref().map_or("sh", Shebang::program);
        if is_interpreter || !SHELLS.contains(&shell) {
            // The masking learns its secrets from this, and SELinux's rules its paths.
            self.note_code(&source.text);
            return None;
        }
        // `env` starts another program, whose name the process then has.
        let is_direct = (shebang.as_ref()).is_some_and(|line| !line.interpreter.ends_with("env"));
        let mut options = (shebang.iter()).flat_map(|line| line.argument.split_whitespace());
        if !is_direct {
            options.find(|word| base_name(word) == shell);
        }
        let head = options.chain([path.to_str()?]).map(Value::exact);
        let arguments: Vec<_> = head.chain(words[1..].iter().cloned()).collect();
        self.start_shell(shell, &arguments, is_direct)
    }

    fn start_shell(&mut self, name: &str, words: &[Value], names_process: bool) -> Option<Ending> {
        let texts = words.iter().map(|word| &*word.text);
        let is_option =
            |word: &&str| word.starts_with('-') || among("errexit nounset pipefail", word);
        let options: Vec<_> = texts.take_while(is_option).collect();
        let (operand, mut arguments) = words[options.len()..].split_first()?;
        let (depth, is_exact) = (self.running.len(), operand.known == Known::Exactly);
        let takes_text = |option: &&str| !option.starts_with("--") && option.contains('c');
        let source = if options.iter().any(takes_text) {
            self.is_unsure |= !is_exact;
            arguments = arguments.get(1..).unwrap_or_default();
            let (text, lines) = (operand.text.clone(), self.line.iter().cloned().collect());
            Source { text, lines }
        } else {
            let source = self.open(&operand.text)?;
            self.running.push(Running {
                path: (*operand.text).into(),
                names_process,
            });
            source
        };
        let ending = self.subshell(|walk| {
            walk.shell = Shell {
                variables: take(&mut walk.shell.variables),
                arguments: Some(arguments.into()),
                status: Some(0),
                name: if name == "sh" { &*walk.files.sh } else { name }.into(),
                is_read: walk.shell.is_read,
                cap: walk.shell.cap,
                ..Shell::default()
            };
            // Which of them are exported is not followed.
            for value in walk.shell.variables.values_mut() {
                value.known = Known::No;
            }
            walk.is_unsure |= !walk.shell.set_options(&options) || among("ksh zsh", name);
            let flow = walk.text(source, is_exact);
            // Shells differ in what `return` does outside a function.
            walk.is_unsure |= matches!(flow, Err(Leave::Return));
            flow
        });
        self.running.truncate(depth);
        Some(ending)
    }

    /// Whether a test asks for a file that is there and sets variables, as in `[ -f F ] && . F`.
    pub(super) fn sets_variables(&mut self, option: &str, file: &str) -> bool {
        let sets = |line: &str| shell::assignment(line.trim_start_matches("export ")).is_some();
        among("-e -f -r -s", option)
            && file.starts_with("/etc/")
            && (self.files.read(Path::new(file))).is_some_and(|file| file.text.lines().any(sets))
    }

    fn open(&mut self, path: &str) -> Option<Source> {
        let file = self.files.read(Path::new(path))?;
        self.reading.first_lines.extend(file.line(1));
        let mut lines = file.text.split('\n');
        if lines.any(|line| line.ends_with('\r') && !line.starts_with('#')) {
            self.reading.dos_file.get_or_insert(path.into());
        }
        Some(file)
    }

    pub(super) fn source_file(&mut self, builtin: &str, file: &str) -> Flow {
        if builtin == "source" {
            self.note_bashism("source", self.line.clone());
        }
        if among(PROFILES, base_name(file)) && !file.starts_with("/etc/keepalived/") {
            self.misses_variables = true;
            self.end(Ending::default());
        } else if let Some(source) = self.open(file) {
            return self.text(source, true).or_else(Leave::unless_return);
        } else {
            self.reading.is_opaque = true;
            self.lose_track();
        }
        Ok(())
    }

    /// `is_exact` says that no variable of unknown value is a part of the text.
    fn text(&mut self, source: Source, is_exact: bool) -> Flow {
        let parsed = shell::parse(&source.text);
        self.is_unsure |= parsed.damage.is_some();
        if let Some((number, syntax)) = parsed.bashism {
            self.note_bashism(syntax, source.line(number));
        }
        if self.health.is_none() && is_exact && self.reading.syntax_error.is_none() {
            let (shell, budget) = (&self.shell.name, &mut self.files.parses_left);
            self.reading.syntax_error = SyntaxError::find(shell, &source, &parsed.list, budget);
        }
        let outer = replace(&mut self.shell.source, source);
        let flow = self.list(&parsed.list);
        self.shell.source = outer;
        flow
    }

    pub(super) fn note_bashism(&mut self, syntax: &'static str, line: ScriptLine) {
        let name = &*self.shell.name;
        self.is_unsure |= name != "bash";
        if among("sh dash", name) {
            let is_dash = name == "dash";
            self.reading.bashism.get_or_insert(Bashism {
                syntax,
                line,
                is_dash,
            });
        }
    }
}

impl Shell {
    /// Takes the options of `set` or of a shell's command line, and says whether all were understood.
    pub(super) fn set_options(&mut self, options: &[&str]) -> bool {
        // The sign of `-o` or `+o` holds for the name that follows it.
        let mut is_on = true;
        for &option in options {
            match (option, option.strip_prefix(['-', '+'])) {
                ("errexit", _) => self.exits_on_failure = is_on,
                ("pipefail", _) if *self.name == *"bash" => self.pipes_fail = is_on,
                ("nounset" | "xtrace", _) => {}
                (_, Some(letters)) if letters.chars().all(|letter| "ceEoux".contains(letter)) => {
                    is_on = option.starts_with('-');
                    if letters.contains('e') {
                        self.exits_on_failure = is_on;
                    }
                }
                _ => return false,
            }
        }
        true
    }
}
