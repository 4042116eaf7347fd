//! What a check does, as far as its command and the shell scripts behind it show.
//!
//! This is the one reader of scripts. It leaves comments out, and follows variables, functions and
//! wrappers.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;

use super::calls::Invocation;
use super::lookers;
use super::probes::{Asked, Client, Outage, Question, World, among};
use super::state::{State, Status, Value};
use super::walk::{Source, Walk};
use crate::format::text::base_name;
use crate::keepalived::command::Command;
use crate::keepalived::config::Line;
use crate::keepalived::vet::Vetted;
use crate::node::balancer::APISERVER_PORTS;
use crate::node::root::Root;

const MAX_SCRIPT: usize = 64 << 10;
/// The bytes of text that are read or kept for all checks together.
const MAX_TOTAL: usize = 4 << 20;
/// The commands that are visited for all checks together.
const MAX_TOTAL_STEPS: usize = 100_000;
/// The most probes, and the most ports, that are kept of one check.
const MAX_PROBES: usize = 16;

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
    /// The mildest outage through which it is certain to exit 0.
    pub(crate) blind_spot: Option<BlindSpot>,
    /// Its last line, if it asks nothing and is certain to exit 0.
    pub(crate) empty_pass: Option<Origin>,
    /// Whether it is certain to fail when all that it looks for is there.
    pub(crate) is_inverted: bool,
    /// The first process that it looks for by name.
    pub(crate) process: Option<(String, Origin)>,
    /// The variables that it uses, and that no line of it can have set.
    pub(crate) unset: Vec<String>,
    /// The first of `files` with carriage returns in its commands.
    pub(crate) dos_file: Option<PathBuf>,
    /// The longest that it says it will wait.
    pub(crate) wait: Option<Wait>,
    pub(crate) bashism: Option<Bashism>,
    /// Whether it runs a command that asks after some server or process.
    checks_something: bool,
}

/// A line of a script or of the config; `None` is the command after `--`.
pub(crate) type Origin = Option<Line>;

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Probe {
    pub(crate) question: Question,
    /// The host of a [`Question::Port`]; `None` if it reads a list of sockets.
    pub(crate) host: Option<String>,
    pub(crate) line: Origin,
}

#[derive(Debug)]
pub(crate) struct BlindSpot {
    pub(crate) outage: Outage,
    /// The last command that runs then.
    pub(crate) line: Origin,
    /// The search among processes that then finds the check itself.
    pub(crate) finds_itself: Option<Origin>,
    /// Whether it then runs a program that we do not know, which may move the VIP.
    pub(crate) runs_unknown: bool,
}

/// Syntax of bash's in a text that `/bin/sh` reads.
#[derive(Debug)]
pub(crate) struct Bashism {
    pub(crate) syntax: &'static str,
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
    bytes_left: usize,
    steps_left: usize,
}

impl<'a> Files<'a> {
    pub(super) fn new(root: &'a Root) -> Self {
        Self {
            root,
            texts: HashMap::new(),
            bytes_left: MAX_TOTAL,
            steps_left: MAX_TOTAL_STEPS,
        }
    }

    /// `None` for a file that is unreadable, too large or no text.
    pub(super) fn text(&mut self, path: &Path) -> Option<Rc<str>> {
        if self.bytes_left == 0 {
            return None;
        }
        let text = self.texts.entry(path.to_owned()).or_insert_with(|| {
            let bytes = self.root.read(path, MAX_SCRIPT).ok()?;
            let is_text = bytes.starts_with(b"#!") || !bytes.contains(&0);
            let text = String::from_utf8_lossy(&bytes);
            is_text.then(|| text.trim_start_matches('\u{feff}').into())
        });
        self.bytes_left = self.bytes_left.saturating_sub(text.as_ref()?.len());
        text.clone()
    }

    pub(super) fn spend_step(&mut self) -> bool {
        self.steps_left = self.steps_left.saturating_sub(1);
        self.steps_left > 0
    }
}

impl Reading {
    pub(super) fn of(vetted: &Vetted, files: &mut Files) -> Self {
        let script = vetted.script.as_ref();
        let line = script.map(|script| script.command_line().clone());
        // What is left of a command that lost words is not what its author meant.
        let is_cut = script.is_some_and(|script| script.lost_words.is_some());
        let (Some(command), false) = (&vetted.command, is_cut) else {
            return Self {
                is_opaque: is_cut,
                ..Self::default()
            };
        };
        let mut walk = Walk::new(files, World::Any, line.clone());
        let passes = status(&mut walk, command, &line) == Status::Zero;
        let mut reading = walk.reading;
        if walk.is_incomplete || walk.misses_variables {
            reading.unset.clear();
        }
        if walk.is_incomplete {
            return reading;
        }
        if !reading.checks_something {
            if passes && !reading.is_opaque && !reading.stops_keepalived {
                reading.empty_pass = Some(walk.last_line);
            }
            return reading;
        }
        let mut walk = Walk::new(files, World::Up, line.clone());
        reading.is_inverted = status(&mut walk, command, &line) == Status::NonZero;
        if !reading.is_inverted {
            let mut outages = [Outage::Dead, Outage::Erring].into_iter();
            reading.blind_spot =
                outages.find_map(|outage| blind_spot(files, command, &line, outage));
        }
        reading
    }

    /// Whether it visibly asks after a server's health, and not only after its role or a file.
    pub(super) fn asks_for_health(&self) -> bool {
        !self.is_inverted
            && self.probes.iter().any(|probe| match &probe.question {
                Question::Http(request) => request.asks_for_health(),
                _ => !self.is_opaque,
            })
    }

    /// Whether all that it does is known, and none of it asks a server.
    pub(super) fn asks_nothing(&self) -> bool {
        !self.checks_something && !self.is_opaque
    }

    /// Whether it asks something, and nothing that it asks is or may lead to an apiserver.
    pub(crate) fn asks_another_server(&self) -> bool {
        let may_be_api = |probe: &Probe| match &probe.question {
            Question::Http(request) => {
                request.tls || !request.is_known() || matches!(request.client, Client::Apicheck(_))
            }
            Question::Port(_) | Question::BalancerProcess => false,
            Question::ApiserverProcess | Question::Kubectl(_) | Question::Nothing(_) => true,
        };
        self.checks_something
            && !self.probes.iter().any(may_be_api)
            && !self.ports.iter().any(|port| APISERVER_PORTS.contains(port))
    }

    pub(super) fn add(&mut self, asked: Asked, line: &Origin) {
        self.checks_something |= asked.is_check;
        self.is_opaque |= asked.is_opaque;
        if let Some(name) = asked.process {
            self.process.get_or_insert((name, line.clone()));
        }
        for port in asked.ports {
            if !self.ports.contains(&port) && self.ports.len() < MAX_PROBES {
                self.ports.push(port);
            }
        }
        for question in asked.questions {
            let is_port = matches!(question, Question::Port(_));
            let probe = Probe {
                question,
                host: if is_port { asked.host.clone() } else { None },
                line: line.clone(),
            };
            if !self.probes.contains(&probe) && self.probes.len() < MAX_PROBES {
                self.probes.push(probe);
            }
        }
    }

    pub(super) fn note_unset(&mut self, name: &str) {
        // bash sets HOSTNAME.
        let is_new = name != "HOSTNAME" && !self.unset.iter().any(|known| known == name);
        if is_new && self.unset.len() < MAX_PROBES {
            self.unset.push(name.to_owned());
        }
    }

    pub(super) fn note_code(&mut self, line: &str, files: &mut Files) {
        if self.code.len() < MAX_SCRIPT && line.len() < files.bytes_left {
            files.bytes_left -= line.len();
            self.code.extend([line, "\n"]);
        }
    }

    /// Takes what can be seen of a script in a language that we do not read.
    pub(super) fn skim(&mut self, text: &str, files: &mut Files) {
        for line in text
            .lines()
            .filter(|line| !line.trim_start().starts_with('#'))
        {
            self.note_code(line, files);
            self.add(lookers::mentioned(line), &None);
        }
    }

    /// `cap` is the deadline of an enclosing `timeout`.
    pub(super) fn note_wait(
        &mut self,
        time: Duration,
        kind: WaitKind,
        cap: Option<Duration>,
        line: &Origin,
    ) {
        let (time, kind) = match cap {
            Some(cap) if cap < time => (cap, WaitKind::Deadline),
            _ => (time, kind),
        };
        if self.wait.as_ref().is_none_or(|longest| longest.time < time) {
            self.wait = Some(Wait {
                time,
                kind,
                line: line.clone(),
            });
        }
    }
}

/// Walks the whole command, and gives the status that it may end with.
fn status(walk: &mut Walk, command: &Command, line: &Origin) -> Status {
    match command {
        Command::Shell(text) => {
            let source = Source::Inline(line.clone());
            walk.new_shell("sh", source, &text.to_string_lossy(), &[], &State::new())
                .status
        }
        Command::Exec { argv, .. } => {
            let words = argv.iter().map(|word| word.to_string_lossy());
            let words: Vec<_> = words.map(|word| Value::exact(&word)).collect();
            run(walk, &words, false, line)
        }
    }
}

fn run(walk: &mut Walk, words: &[Value], is_kept: bool, line: &Origin) -> Status {
    walk.note_words(words.iter().map(|word| &*word.text));
    walk.last_line.clone_from(line);
    let call = Invocation {
        words,
        input: None,
        is_kept,
        line,
    };
    walk.invoke(&call, State::new())
        .map_or(Status::Either, |state| state.status)
}

/// `None` if the check may fail in this outage, or end keepalived.
fn blind_spot(
    files: &mut Files,
    command: &Command,
    line: &Origin,
    outage: Outage,
) -> Option<BlindSpot> {
    let mut walk = Walk::new(files, World::Down(outage), line.clone());
    let passes = status(&mut walk, command, line) == Status::Zero && !walk.is_incomplete;
    (passes && !walk.reading.stops_keepalived).then_some(BlindSpot {
        outage,
        line: walk.last_line,
        finds_itself: walk.finds_itself,
        runs_unknown: walk.runs_unknown,
    })
}

/// The probes in what a shell printed under `-x`. It does not say on which `line` they stand.
pub(crate) fn probes_in_trace(trace: &str, line: &Origin) -> Vec<Probe> {
    let root = Root::empty();
    let mut files = Files::new(&root);
    let mut walk = Walk::new(&mut files, World::Any, None);
    for traced in trace.lines().filter(|traced| traced.contains("+ ")) {
        let words = traced
            .split_whitespace()
            .map(|word| word.trim_matches('\''));
        let words = words.skip_while(|word| !among("curl wget nc ncat netcat", base_name(word)));
        let words: Vec<_> = words.map(Value::exact).collect();
        run(&mut walk, &words, true, line);
    }
    walk.reading.probes
}
