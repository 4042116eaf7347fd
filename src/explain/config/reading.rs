//! What a check does, as far as its command and the shell scripts behind it show.

use std::path::Path;
use std::time::Duration;

use super::command_place;
use super::probes::{self, Asked, Question};
use crate::explain::finding::Place;
use crate::format::text::{base_name, clip, shell_word};
use crate::keepalived::command::{Command, is_apicheck};
use crate::keepalived::shell::{self, SHELLS, Simple};
use crate::keepalived::vet::Vetted;
use crate::node::root::Root;

const MAX_SCRIPT: usize = 64 << 10;
/// Scripts and `sh -c` texts that are followed for one check.
const MAX_TEXTS: usize = 8;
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
pub struct Reading {
    pub probes: Vec<(Question, Place)>,
    /// Whether it runs a program that we do not know, which may be a sound check.
    pub is_opaque: bool,
    /// Whether it stops keepalived, which moves the VIP whatever the weight.
    pub stops_keepalived: bool,
    /// The command that makes it succeed in the end, if it has no way to fail.
    pub always_succeeds: Option<Place>,
    /// The longest that it says it will wait.
    pub wait: Option<Wait>,
}

#[derive(Debug)]
pub struct Wait {
    pub time: Duration,
    pub kind: WaitKind,
    pub place: Place,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum WaitKind {
    /// apicheck's own deadline.
    Apicheck,
    /// Another program's deadline.
    Deadline,
    Sleep,
    /// A sleep in a loop of this many rounds.
    Retries(u32),
}

struct Reader<'a> {
    root: &'a Root,
    reading: Reading,
    texts: usize,
    /// Whether anything but the last command can give a failing status.
    can_exit: bool,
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
    pub fn of(vetted: &Vetted, root: &Root) -> Self {
        let mut reader = Reader {
            root,
            reading: Self::default(),
            texts: 0,
            can_exit: false,
            cap: None,
        };
        let place = command_place(&vetted.script);
        match &vetted.command {
            // What is left of such a command is not what its author meant.
            _ if vetted.script.lost_words.is_some() => reader.reading.is_opaque = true,
            Some(Command::Shell(text)) => reader.text(&text.to_string_lossy(), &place, None),
            Some(Command::Exec { argv, .. }) => {
                let words = argv.iter().map(|it| it.to_string_lossy().into_owned());
                let command = Simple {
                    words: words.collect(),
                    ..Simple::default()
                };
                reader.command(&command, &place, &mut Scope::default());
            }
            None => {}
        }
        let mut reading = reader.reading;
        reading.always_succeeds.take_if(|_| reader.can_exit);
        reading
    }
}

impl Reader<'_> {
    /// Walks through shell text, which is the content of `file` or else stands at `place`.
    fn text(&mut self, text: &str, place: &Place, file: Option<(&Path, &str)>) {
        self.texts += 1;
        let mut scope = Scope::default();
        for line in text.lines().map(str::trim) {
            let name = (line.strip_prefix("function ")).or(line.split_once("()").map(|it| it.0));
            let name = name.and_then(|name| name.split([' ', '(', '{']).next());
            scope.functions.extend(name.map(str::to_owned));
        }
        let lines: Vec<&str> = file.map_or("", |file| file.1).lines().collect();
        for command in shell::commands(text) {
            let place = file.map_or_else(
                || place.clone(),
                |(path, _)| Place {
                    file: path.to_owned(),
                    line: Some(command.line),
                    source: (lines.get(command.line.wrapping_sub(1))).map(|line| clip(line, 512)),
                    mark: None,
                },
            );
            self.command(&command, &place, &mut scope);
        }
    }

    fn command(&mut self, command: &Simple, place: &Place, scope: &mut Scope) {
        let sockets = command
            .redirects
            .iter()
            .filter(|it| it.starts_with("/dev/tcp/"));
        let ports = sockets.filter_map(|it| probes::looked_for(it));
        self.reading
            .probes
            .extend(ports.map(|it| (it, place.clone())));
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
        let says = |word: &str| arguments.iter().any(|it| it.contains(word));
        let exits_well = program == "exit" && arguments == ["0"];
        self.can_exit |=
            among("exit return", program) && !exits_well || program == "set" && says("e");
        let succeeds = (SUCCESSES.contains(&program) || exits_well) && !command.needs_success;
        self.reading.always_succeeds = succeeds.then(|| place.clone());
        self.reading.stops_keepalived |= match program {
            "killall" | "pkill" | "kill" => says("keepalived") && !says("-0"),
            _ => says("stop") && (says("keepalived") || program == "keepalived"),
        };
        if program == "sleep"
            && let Some(pause) = arguments.first().and_then(|it| probes::duration(it))
        {
            let kind = scope.rounds.map_or(WaitKind::Sleep, WaitKind::Retries);
            self.waits(pause * scope.rounds.unwrap_or(1), kind, place);
        }
        if among(BYSTANDERS, program) || scope.functions.contains(first) || is_arithmetic(first) {
            return;
        }
        if program == "timeout" && self.cap.is_none() {
            return self.with_timeout(arguments, command, place, scope);
        }
        let (asked, kind) = match is_apicheck(Path::new(first)) {
            true => (probes::apicheck(arguments), WaitKind::Apicheck),
            false => (
                probes::asked(program, arguments, command),
                WaitKind::Deadline,
            ),
        };
        match asked {
            Some(Asked {
                questions,
                deadline,
            }) => {
                self.reading
                    .probes
                    .extend(questions.into_iter().map(|it| (it, place.clone())));
                deadline.inspect(|&time| self.waits(time, kind, place));
            }
            None => self.reading.is_opaque |= self.follow(words, place).is_none(),
        }
    }

    fn with_timeout(
        &mut self,
        arguments: &[String],
        outer: &Simple,
        place: &Place,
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
        self.command(&inner, place, scope);
        self.cap = None;
    }

    /// Goes on into `sh -c TEXT`, `sh FILE` or a shell script; `None` if it is none of these.
    fn follow(&mut self, mut words: &[String], place: &Place) -> Option<()> {
        if self.texts >= MAX_TEXTS {
            return None;
        }
        let by_shell = SHELLS.contains(&base_name(&words[0])) || among(". source", &words[0]);
        if by_shell {
            let options = words[1..]
                .iter()
                .take_while(|it| it.starts_with('-'))
                .count();
            let has = |letter| words[1..=options].iter().any(|it| it.contains(letter));
            self.can_exit |= has('e');
            if has('c') {
                self.text(words.get(options + 1)?, place, None);
                return Some(());
            }
            words = &words[options + 1..];
        }
        let path = Path::new(words.first().filter(|it| it.starts_with('/'))?);
        let bytes = self.root.read(path, MAX_SCRIPT).ok()?;
        let script = String::from_utf8_lossy(&bytes);
        if let Some(line) = script.lines().next()?.strip_prefix("#!") {
            line.split_whitespace()
                .find(|word| SHELLS.contains(&base_name(word)))?;
            self.can_exit |= line.contains(" -e");
        } else if bytes.contains(&0) {
            return None;
        }
        // The arguments become variables on the first line, so that line numbers stay true.
        let set = |(index, word): (usize, &String)| format!("{index}={}; ", shell_word(word));
        let arguments: String = words.iter().enumerate().skip(1).map(set).collect();
        self.text(&(arguments + &script), place, Some((path, &script)));
        Some(())
    }

    fn waits(&mut self, time: Duration, kind: WaitKind, place: &Place) {
        let (time, kind) = match self.cap {
            Some(cap) if cap < time => (cap, WaitKind::Deadline),
            _ => (time, kind),
        };
        if (self.reading.wait.as_ref()).is_none_or(|longest| longest.time < time) {
            let place = place.clone();
            self.reading.wait = Some(Wait { time, kind, place });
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
