//! Takes a walk into other shell text: a script, `sh -c`, or a file that is sourced.

use std::mem::replace;
use std::path::Path;
use std::rc::Rc;

use super::files::TextPlace;
use super::probes::among;
use super::searches::Running;
use super::summary::{Bashism, ScriptLine};
use super::syntax::ShellText;
use super::utilities::{Ending, Known, Value};
use super::walk::{Flow, Leave, Shell, Walk};
use crate::format::text::base_name;
use crate::keepalived::shell::{self, SHELLS};
use crate::keepalived::vet::Shebang;

/// Where a script that is named without a path is looked for.
const LOCAL_PROGRAMS: [&str; 2] = ["/usr/local/sbin", "/usr/local/bin"];
/// Files of the system that scripts source out of habit. They check nothing and do not exit.
const PROFILES: &str = "profile .profile .bash_profile bashrc .bashrc functions init-functions";

impl Walk<'_, '_> {
    /// Goes on into `sh -c TEXT`, `sh FILE` or a shell script; `None` if it is none of these.
    pub(super) fn script(&mut self, words: &[Value], line: &ScriptLine) -> Option<Ending> {
        let (name, arguments) = (&*words[0].text, &words[1..]);
        if SHELLS.contains(&base_name(name)) {
            return self.start_shell(words, line, false);
        }
        let is_interpreter = among(
            "python perl ruby",
            base_name(name).trim_end_matches(['2', '3']),
        );
        let file = if is_interpreter {
            &arguments.first()?.text
        } else {
            name
        };
        let mut paths = LOCAL_PROGRAMS.iter().map(|bin| Path::new(bin).join(file));
        let (path, text) =
            paths.find_map(|path| Some((path.clone(), self.files.read(&path)?.text)))?;
        let shebang = Shebang::parse(text.as_bytes());
        let shell = shebang.as_ref().map_or("sh", Shebang::program);
        if is_interpreter || !SHELLS.contains(&shell) {
            // The masking learns its secrets from this, and SELinux's rules its paths.
            self.files.keep(&mut self.reading.code, &text);
            return None;
        }
        // `env` starts another program, whose name the process then has.
        let is_direct = (shebang.as_ref()).is_some_and(|line| !line.interpreter.ends_with("env"));
        let options = shebang
            .iter()
            .flat_map(|line| line.argument.split_whitespace());
        let options = options.skip_while(|word| !is_direct && base_name(word) != shell);
        let head = [shell]
            .into_iter()
            .chain(options.skip(usize::from(!is_direct)));
        let head = head.chain([path.to_str()?]).map(Value::exact);
        let words: Vec<_> = head.chain(arguments.iter().cloned()).collect();
        self.start_shell(&words, line, is_direct)
    }

    fn start_shell(
        &mut self,
        words: &[Value],
        line: &ScriptLine,
        names_process: bool,
    ) -> Option<Ending> {
        let texts = words[1..].iter().map(|word| &*word.text);
        let is_option =
            |word: &&str| word.starts_with('-') || among("errexit nounset pipefail", word);
        let options: Vec<_> = texts.take_while(is_option).collect();
        let (operand, mut arguments) = words[1 + options.len()..].split_first()?;
        let depth = self.running.len();
        let (source, text) = if options
            .iter()
            .any(|word| !word.starts_with("--") && word.contains('c'))
        {
            self.is_unsure |= operand.known != Known::Exactly;
            arguments = arguments.get(1..).unwrap_or_default();
            (TextPlace::Inline(line.clone()), operand.text.clone())
        } else {
            let opened = self.open(&operand.text)?;
            let path = (*operand.text).into();
            self.running.push(Running {
                path,
                names_process,
            });
            opened
        };
        let ending = self.subshell(|walk| {
            let mut shell = Shell {
                variables: std::mem::take(&mut walk.shell.variables),
                arguments: Some(arguments.into()),
                status: Some(0),
                name: match base_name(&words[0].text) {
                    "sh" => walk.files.sh.clone(),
                    name => name.into(),
                },
                is_read: walk.shell.is_read,
                cap: walk.shell.cap,
                ..Shell::default()
            };
            // Which of them are exported is not followed.
            shell
                .variables
                .values_mut()
                .for_each(|value| value.known = Known::No);
            walk.is_unsure |= !set_options(&mut shell, &options) || among("ksh zsh", &shell.name);
            walk.shell = shell;
            let flow = walk.text(source, &text, operand.known == Known::Exactly);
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

    fn open(&mut self, path: &str) -> Option<(TextPlace, Rc<str>)> {
        let file = self.files.read(Path::new(path))?;
        self.reading.files.push(path.into());
        self.reading.first_lines.extend(file.lines.first().cloned());
        let mut lines = file.text.split('\n');
        if lines.any(|line| line.ends_with('\r') && !line.starts_with('#')) {
            self.reading.dos_file.get_or_insert(path.into());
        }
        Some((TextPlace::File(file.lines), file.text))
    }

    pub(super) fn source_file(
        &mut self,
        builtin: &str,
        file: Option<&str>,
        line: &ScriptLine,
    ) -> Flow {
        if builtin == "source" {
            self.note_bashism("source", line.clone());
        }
        let file = file.unwrap_or_default();
        if among(PROFILES, base_name(file)) && !file.starts_with("/etc/keepalived/") {
            self.misses_variables = true;
            self.end(Ending::default());
        } else if let Some((source, text)) = self.open(file) {
            return self.text(source, &text, true).or_else(Leave::unless_return);
        } else {
            self.reading.is_opaque = true;
            self.lose_track();
        }
        Ok(())
    }

    /// `is_exact` says that no variable of unknown value is a part of the text.
    fn text(&mut self, source: TextPlace, text: &str, is_exact: bool) -> Flow {
        let parsed = shell::parse(text);
        self.is_unsure |= parsed.damage.is_some();
        if let Some((number, syntax)) = parsed.bashism {
            self.note_bashism(syntax, source.origin(number));
        }
        if self.health.is_none() && is_exact {
            self.texts
                .extend(ShellText::new(&self.shell.name, &source, text, &parsed));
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

/// Takes the options of `set` or of a shell's command line, and says whether all were understood.
pub(super) fn set_options(shell: &mut Shell, options: &[&str]) -> bool {
    // The sign of `-o` or `+o` holds for the name that follows it.
    let mut is_on = true;
    for &option in options {
        match (option, option.strip_prefix(['-', '+'])) {
            ("errexit", _) => shell.exits_on_failure = is_on,
            ("pipefail", _) if *shell.name == *"bash" => shell.pipes_fail = is_on,
            ("nounset" | "xtrace", _) => {}
            (_, Some(letters)) if letters.chars().all(|letter| "ceEoux".contains(letter)) => {
                is_on = option.starts_with('-');
                if letters.contains('e') {
                    shell.exits_on_failure = is_on;
                }
            }
            _ => return false,
        }
    }
    true
}
