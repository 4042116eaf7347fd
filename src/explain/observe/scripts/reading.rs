//! What a check does, as far as its command and the shell scripts behind it show.
//!
//! This is the one reader of scripts. It leaves comments out and follows wrappers.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use super::probes::{self, Asked, Question};
use crate::format::text::{base_name, clip, shell_word};
use crate::keepalived::command::{Command, is_apicheck};
use crate::keepalived::config::Line;
use crate::keepalived::shell::{self, SHELLS, Simple};
use crate::keepalived::vet::{Shebang, Vetted};
use crate::node::root::Root;

const MAX_SCRIPT: usize = 64 << 10;
/// Scripts and `sh -c` texts that are followed for one check.
const MAX_TEXTS: usize = 8;
/// What is read for all checks together, however often they name the same text.
const MAX_TOTAL: usize = 2 << 20;
/// The longest line of a script that is quoted.
const MAX_QUOTED: usize = 512;
/// Words that lead up to a command.
const PREFIXES: &str = "if then else elif do while until ! { } fi done esac time exec command env \
    sudo nice local export readonly declare function";
/// Commands that tell nothing of a server's health.
const BYSTANDERS: &str = "[ [[ test echo printf logger date exit return break continue true false \
    : set let expr seq for case sleep wc awk sed cut tr head tail cat tee touch rm mkdir ip \
    hostname kill cd shift umask";
/// Commands that end a script with status 0, whatever came before.
const SUCCESSES: [&str; 5] = ["echo", "printf", "logger", "true", ":"];

#[derive(Debug, Default)]
pub(crate) struct Reading {
    pub(crate) probes: Vec<Probe>,
    /// The TCP ports that it connects to.
    pub(crate) ports: Vec<u16>,
    /// Its commands, one on each line, without comments and with known variables filled in.
    pub(crate) code: String,
    /// The shell scripts that were followed.
    pub(crate) files: Vec<PathBuf>,
    /// Whether it runs a program that we do not know, which may be a sound check.
    pub(crate) is_opaque: bool,
    /// Whether it stops keepalived, which moves the VIP whatever the weight.
    pub(crate) stops_keepalived: bool,
    /// The command that makes it succeed in the end, if it has no way to fail.
    pub(crate) always_succeeds: Option<Success>,
    /// The longest that it says it will wait.
    pub(crate) wait: Option<Wait>,
}

/// A line of a script or of the config; `None` is the command after `--`.
pub(crate) type Origin = Option<Line>;

#[derive(Debug)]
pub(crate) struct Probe {
    pub(crate) question: Question,
    pub(crate) line: Origin,
}

#[derive(Debug)]
pub(crate) struct Success {
    pub(crate) line: Origin,
}

#[derive(Debug)]
pub(crate) struct Wait {
    pub(crate) time: Duration,
    pub(crate) kind: WaitKind,
    pub(crate) line: Origin,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum WaitKind {
    /// apicheck's own deadline.
    Apicheck,
    /// Another program's deadline.
    Deadline,
    Sleep,
    /// A sleep in a loop of this many rounds.
    Retries(u32),
}

/// The scripts that checks name. Each is read once.
pub(super) struct Files<'a> {
    root: &'a Root,
    texts: HashMap<PathBuf, Option<Rc<str>>>,
    /// The bytes of text that may still be walked through.
    budget: usize,
}

impl<'a> Files<'a> {
    pub(super) fn new(root: &'a Root) -> Self {
        Self {
            root,
            texts: HashMap::new(),
            budget: MAX_TOTAL,
        }
    }

    /// `None` for a file that is unreadable, too large or no text.
    fn text(&mut self, path: &Path) -> Option<Rc<str>> {
        if self.budget == 0 {
            return None;
        }
        let text = self.texts.entry(path.to_owned()).or_insert_with(|| {
            let bytes = self.root.read(path, MAX_SCRIPT).ok()?;
            let is_text = bytes.starts_with(b"#!") || !bytes.contains(&0);
            is_text.then(|| String::from_utf8_lossy(&bytes).into())
        });
        self.budget = self.budget.saturating_sub(text.as_ref()?.len());
        text.clone()
    }
}

struct Reader<'a, 'root> {
    files: &'a mut Files<'root>,
    reading: Reading,
    texts: usize,
    /// Whether anything but the last command can give a failing status.
    can_exit: bool,
    /// Whether a command has fetched keepalived's process id, which `kill` may then get.
    has_daemon_pid: bool,
    /// The deadline of an enclosing `timeout`.
    cap: Option<Duration>,
}

/// Where a walk through one text stands.
#[derive(Default)]
struct Scope {
    functions: Vec<String>,
    /// The last count seen in the head of a loop.
    count: Option<u32>,
    /// The rounds of the loop that is open.
    rounds: Option<u32>,
}

impl Reading {
    pub(super) fn of(vetted: &Vetted, files: &mut Files) -> Self {
        let mut reader = Reader {
            files,
            reading: Self::default(),
            texts: 0,
            can_exit: false,
            has_daemon_pid: false,
            cap: None,
        };
        let script = vetted.script.as_ref();
        let line = script.map(|script| script.command_line().clone());
        match &vetted.command {
            // What is left of such a command is not what its author meant.
            _ if script.is_some_and(|script| script.lost_words.is_some()) => {
                reader.reading.is_opaque = true;
            }
            Some(Command::Shell(text)) => reader.text(&text.to_string_lossy(), |_| line.clone()),
            Some(Command::Exec { argv, .. }) => {
                let words = argv.iter().map(|word| word.to_string_lossy().into_owned());
                let command = Simple {
                    words: words.collect(),
                    ..Simple::default()
                };
                reader.record(&command);
                reader.command(&command, &line, &mut Scope::default());
            }
            None => {}
        }
        if reader.can_exit {
            reader.reading.always_succeeds = None;
        }
        reader.reading
    }

    fn connects_to(&mut self, ports: impl IntoIterator<Item = u16>) {
        for port in ports {
            if !self.ports.contains(&port) {
                self.ports.push(port);
            }
        }
    }
}

impl Reader<'_, '_> {
    /// Walks through shell text. `origin` says where the line with a given number stands.
    fn text(&mut self, text: &str, origin: impl Fn(usize) -> Origin) {
        self.texts += 1;
        let mut scope = Scope::default();
        for line in text.lines().map(str::trim) {
            let before_parentheses = line.split_once("()").map(|(head, _)| head);
            let head = line.strip_prefix("function ").or(before_parentheses);
            let name = head.and_then(|head| head.split([' ', '(', '{']).next());
            scope.functions.extend(name.map(str::to_owned));
        }
        for command in shell::commands(text) {
            self.record(&command);
            self.command(&command, &origin(command.line), &mut scope);
        }
    }

    fn record(&mut self, command: &Simple) {
        for word in command.words.iter().chain(&command.redirects) {
            self.reading.code.extend([word, " "]);
            self.has_daemon_pid |= word.contains("keepalived") && word.ends_with(".pid");
        }
        self.reading.code.push('\n');
    }

    fn command(&mut self, command: &Simple, line: &Origin, scope: &mut Scope) {
        for file in command
            .redirects
            .iter()
            .filter(|file| file.starts_with("/dev/tcp/"))
        {
            self.reading.connects_to(probes::port_in(file));
            self.asks(probes::looked_for(file), line);
        }
        let is_prefix =
            |word: &&String| among(PREFIXES, base_name(word)) || shell::assignment(word).is_some();
        let (prefixes, words) = command
            .words
            .split_at(command.words.iter().take_while(is_prefix).count());
        for prefix in prefixes {
            match prefix.as_str() {
                "do" => scope.rounds = scope.count.take(),
                "done" => scope.rounds = None,
                "exec" | "!" => self.can_exit = true,
                _ => {}
            }
        }
        let Some((first, arguments)) = words.split_first() else {
            return;
        };
        let program = base_name(first);
        scope.count = count(program, arguments).or(scope.count);
        self.note_ending(program, arguments, command, line);
        if program == "sleep"
            && let Some(pause) = arguments.first().and_then(|word| probes::duration(word))
        {
            let kind = scope.rounds.map_or(WaitKind::Sleep, WaitKind::Retries);
            self.waits(pause * scope.rounds.unwrap_or(1), kind, line);
        }
        if among(BYSTANDERS, program) || scope.functions.contains(first) || is_arithmetic(first) {
            return;
        }
        if program == "timeout" && self.cap.is_none() {
            return self.with_timeout(arguments, command, line, scope);
        }
        self.reading.connects_to(probes::ports(program, arguments));
        let (asked, kind) = if is_apicheck(Path::new(first)) {
            (probes::apicheck(arguments), WaitKind::Apicheck)
        } else {
            (
                probes::asked(program, arguments, command),
                WaitKind::Deadline,
            )
        };
        let Some(Asked {
            questions,
            deadline,
        }) = asked
        else {
            self.reading.is_opaque |= self.follow(first, arguments, line).is_none();
            return;
        };
        self.asks(questions, line);
        if let Some(time) = deadline {
            self.waits(time, kind, line);
        }
    }

    /// Notes whether a command can end the script or keepalived, and with what status.
    fn note_ending(
        &mut self,
        program: &str,
        arguments: &[String],
        command: &Simple,
        line: &Origin,
    ) {
        let says = |part: &str| arguments.iter().any(|word| word.contains(part));
        let exits_well = program == "exit" && arguments == ["0"];
        self.can_exit |=
            among("exit return", program) && !exits_well || program == "set" && says("e");
        let succeeds = (SUCCESSES.contains(&program) || exits_well) && !command.needs_success;
        self.reading.always_succeeds = succeeds.then(|| Success { line: line.clone() });

        self.has_daemon_pid |= among("pidof pgrep grep", program) && says("keepalived");
        let is_harmless = |word: &String| among("-0 -1 -HUP -SIGHUP HUP -USR1 -USR2", word);
        let kills = !arguments.iter().any(is_harmless);
        self.reading.stops_keepalived |= match program {
            "killall" | "pkill" => kills && says("keepalived"),
            "kill" => kills && (says("$PPID") || says("$") && self.has_daemon_pid),
            "xargs" => kills && says("kill") && self.has_daemon_pid,
            _ => says("stop") && (says("keepalived") || program == "keepalived"),
        };
    }

    fn with_timeout(
        &mut self,
        arguments: &[String],
        outer: &Simple,
        line: &Origin,
        scope: &mut Scope,
    ) {
        let is_option = |word: &&String| word.starts_with('-') || probes::duration(word).is_some();
        let (options, words) = arguments.split_at(arguments.iter().take_while(is_option).count());
        let limit = options.last().and_then(|word| probes::duration(word));
        self.cap = limit.or(Some(Duration::MAX));
        let inner = Simple {
            words: words.to_vec(),
            ..outer.clone()
        };
        self.command(&inner, line, scope);
        self.cap = None;
    }

    /// Goes on into `sh -c TEXT`, `sh FILE` or a shell script; `None` if it is none of these.
    fn follow(&mut self, program: &str, arguments: &[String], line: &Origin) -> Option<()> {
        if self.texts >= MAX_TEXTS {
            return None;
        }
        let count = arguments
            .iter()
            .take_while(|word| word.starts_with('-'))
            .count();
        let (options, operands) = arguments.split_at(count);
        if !SHELLS.contains(&base_name(program)) && !among(". source", program) {
            if let Some(file) = operands.first()
                && among(
                    "python perl ruby",
                    base_name(program).trim_end_matches(['2', '3']),
                )
                && let Some(text) = self.files.text(Path::new(file))
            {
                self.skim(&text);
            }
            return self.follow_file(program, arguments);
        }
        let has = |letter| options.iter().any(|option| option.contains(letter));
        self.can_exit |= has('e');
        let (first, rest) = operands.split_first()?;
        if has('c') {
            self.text(first, |_| line.clone());
            return Some(());
        }
        self.follow_file(first, rest)
    }

    fn follow_file(&mut self, path: &str, arguments: &[String]) -> Option<()> {
        let path = Some(Path::new(path)).filter(|path| path.is_absolute())?;
        let script = self.files.text(path).filter(|script| !script.is_empty())?;
        if let Some(shebang) = Shebang::parse(script.as_bytes()) {
            if !SHELLS.contains(&shebang.program()) {
                self.skim(&script);
                return None;
            }
            self.can_exit |= shebang
                .argument
                .split(' ')
                .any(|word| word.starts_with("-e"));
        }
        self.reading.files.push(path.to_owned());
        // The arguments become variables on the first line, so that line numbers stay true.
        let set = |(number, word): (usize, &String)| format!("{number}={}; ", shell_word(word));
        let arguments: String = (1..).zip(arguments).map(set).collect();
        let (file, lines): (Arc<Path>, Vec<&str>) = (path.into(), script.lines().collect());
        self.text(&(arguments + &script), |number| {
            let text = lines
                .get(number.wrapping_sub(1))
                .copied()
                .unwrap_or_default();
            Some(Line {
                file: file.clone(),
                number,
                text: clip(text, MAX_QUOTED).into(),
            })
        });
        Some(())
    }

    /// Takes what can be seen of a script in a language that we do not read.
    fn skim(&mut self, text: &str) {
        self.texts += 1;
        for line in text
            .lines()
            .filter(|line| !line.trim_start().starts_with('#'))
        {
            self.reading.code.extend([line, "\n"]);
            let words = line.split([' ', '\t', '"', '\'']);
            self.reading
                .connects_to(words.filter_map(probes::port_of_url));
        }
    }

    fn asks(&mut self, questions: impl IntoIterator<Item = Question>, line: &Origin) {
        for question in questions {
            let line = line.clone();
            self.reading.probes.push(Probe { question, line });
        }
    }

    fn waits(&mut self, time: Duration, kind: WaitKind, line: &Origin) {
        let (time, kind) = match self.cap {
            Some(cap) if cap < time => (cap, WaitKind::Deadline),
            _ => (time, kind),
        };
        if self
            .reading
            .wait
            .as_ref()
            .is_none_or(|longest| longest.time < time)
        {
            let line = line.clone();
            self.reading.wait = Some(Wait { time, kind, line });
        }
    }
}

/// The rounds that a command in the head of a loop stands for.
fn count(program: &str, arguments: &[String]) -> Option<u32> {
    let words: Vec<&str> = arguments.iter().map(String::as_str).collect();
    let between = |first: &str, last: &str| {
        (last.parse::<u16>().ok()?.checked_sub(first.parse().ok()?)).map(|gap| u32::from(gap) + 1)
    };
    match (program, &words[..]) {
        ("seq", [last]) | ("[" | "[[" | "test", [_, "-lt" | "-le", last, ..]) => between("1", last),
        ("seq", [first, last]) => between(first, last),
        ("for", [_, "in", one]) => {
            let (first, last) = one.trim_matches(['{', '}']).split_once("..")?;
            between(first, last)
        }
        ("for", [_, "in", each @ ..]) => Some(each.len() as u32),
        _ => None,
    }
}

/// Whether a word is a piece of `((i++))` or a `case` pattern, which read like commands.
fn is_arithmetic(word: &str) -> bool {
    word.len() == 1 && word != "." || word.contains(['+', '*']) || word.parse::<u32>().is_ok()
}

fn among(list: &str, word: &str) -> bool {
    list.split_whitespace().any(|known| known == word)
}
