//! What a check does, as far as its command and the shell scripts behind it show.
//!
//! This is the one reader of scripts. It leaves comments out, and follows variables, functions and
//! wrappers.

use std::ops::Range;
use std::path::PathBuf;
use std::time::Duration;

use super::files::Files;
use super::probes::{Asked, Query, ServerState, Tool, among};
use super::syntax::{Slip, SyntaxError};
use super::utilities::Value;
use super::walk::Walk;
use crate::explain::model::Node;
use crate::format::span::Line;
use crate::format::text::base_name;
use crate::keepalived::config::Script;
use crate::keepalived::vet::Vetted;
use crate::node::balancer::APISERVER_PORTS;

/// The most probes, and the most ports, that are kept of one check.
const MAX_PROBES: usize = 16;

#[derive(Debug, Default)]
pub(crate) struct Reading {
    pub(crate) probes: Vec<ScriptProbe>,
    /// The TCP ports that it connects to.
    pub(crate) ports: Vec<u16>,
    /// Its commands, one on each line, without comments and with known variables filled in.
    pub(crate) code: String,
    /// The shell scripts that were followed.
    pub(crate) files: Vec<PathBuf>,
    /// The first line of each, which names its shell.
    pub(crate) first_lines: Vec<Line>,
    /// Whether it runs an unknown program, which may be a sound check.
    pub(crate) is_opaque: bool,
    /// Whether it stops keepalived, which moves the VIP whatever the weight.
    pub(crate) stops_keepalived: bool,
    /// The services that it may stop.
    stops: Vec<(String, ScriptLine)>,
    /// The mildest outage through which it is certain to exit 0.
    pub(crate) blind_spot: Option<BlindSpot>,
    /// Its last line, if it asks nothing and is certain to exit 0.
    pub(crate) empty_pass: Option<ScriptLine>,
    /// Whether it is certain to fail when all that it looks for is there.
    pub(crate) is_inverted: bool,
    /// The processes that it looks for by name.
    pub(crate) processes: Vec<(String, ScriptLine)>,
    /// The variables that its probes use, and that neither it nor keepalived sets.
    pub(crate) unset: Vec<String>,
    /// The first of `files` with carriage returns in its commands.
    pub(crate) dos_file: Option<PathBuf>,
    /// The longest that it says it will wait.
    pub(crate) wait: Option<Wait>,
    pub(crate) bashism: Option<Bashism>,
    pub(crate) slip: Option<(Slip, ScriptLine)>,
    pub(crate) syntax_error: Option<SyntaxError>,
    /// Every command that it may run, in order. Those of a function follow each call of it.
    pub(crate) steps: Vec<ScriptStep>,
    pub(super) runs_unknown: bool,
    /// Whether it runs a command that asks after some server or process.
    checks_something: bool,
}

/// A line of a script or of the config; `None` is the command after `--`.
pub(crate) type ScriptLine = Option<Line>;

#[derive(Debug)]
pub(crate) struct ScriptStep {
    pub(crate) line: ScriptLine,
    /// Its first words, the program first.
    pub(crate) words: Vec<String>,
    /// The steps of the function or script that it starts.
    pub(crate) inner: Range<usize>,
}

impl ScriptStep {
    pub(super) const MAX_WORDS: usize = 16;
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct ScriptProbe {
    pub(crate) question: Query,
    /// The host of a [`Question::Port`]; `None` if it reads a list of sockets.
    pub(crate) host: Option<String>,
    pub(crate) line: ScriptLine,
}

#[derive(Debug)]
pub(crate) struct BlindSpot {
    pub(crate) outage: ServerState,
    /// The last command that runs then.
    pub(crate) line: ScriptLine,
    /// The search among processes that then finds the check itself.
    pub(crate) finds_itself: Option<ScriptLine>,
    /// False if it then runs an unknown program, which may move the VIP, or may be meant to pass.
    pub(crate) is_certain: bool,
}

/// Syntax of bash's in a text that `/bin/sh` reads.
#[derive(Debug)]
pub(crate) struct Bashism {
    pub(crate) syntax: &'static str,
    pub(crate) line: ScriptLine,
    /// Whether that shell is known to be dash.
    pub(crate) is_dash: bool,
}

#[derive(Debug)]
pub(crate) struct Wait {
    pub(crate) time: Duration,
    pub(crate) kind: WaitKind,
    pub(crate) line: ScriptLine,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum WaitKind {
    /// apicheck's own deadline.
    Apicheck,
    /// Another program's deadline.
    Deadline,
    Sleep {
        /// Whether the script is still valid without it.
        is_removable: bool,
    },
    /// A sleep in a loop of this many rounds.
    Retries(u32),
}

impl<'a, 'root> Walk<'a, 'root> {
    fn through(
        files: &'a mut Files<'root>,
        health: Option<ServerState>,
        words: &[Value],
        line: &ScriptLine,
    ) -> Self {
        let mut walk = Self::new(files, health);
        let _ = walk.step(words, line);
        walk
    }

    /// `None` if it is not certain.
    fn passes(&self) -> Option<bool> {
        self.shell
            .status
            .filter(|_| !self.is_unsure)
            .map(|status| status == 0)
    }
}

impl Reading {
    /// `limit` is the time after which keepalived stops the command.
    pub(super) fn of(vetted: &Vetted, limit: Duration, files: &mut Files) -> Self {
        let line = &(vetted.script.as_ref()).map(|script| script.command_line().clone());
        // What is left of a command that lost words is not what its author meant.
        let is_cut = (vetted.script.as_ref()).is_some_and(|script| script.lost_words.is_some());
        let (Some(command), false) = (&vetted.command, is_cut) else {
            return Self {
                is_opaque: is_cut,
                ..Self::default()
            };
        };
        let words = command.argv();
        let words: Vec<_> = words
            .iter()
            .map(|word| Value::exact(&word.to_string_lossy()))
            .collect();
        let walk = Walk::through(files, None, &words, line);
        let passes = walk.passes();
        let Walk {
            mut reading,
            texts,
            last_line,
            ..
        } = walk;
        reading.syntax_error = texts
            .iter()
            .find_map(|text| text.error(files.spend_parse()));
        if reading.is_miswritten() {
            return reading;
        }
        if !reading.checks_something {
            let is_idle = passes == Some(true) && !reading.is_opaque && !reading.stops_keepalived;
            reading.empty_pass = is_idle.then_some(last_line);
            return reading;
        }
        let when_up = Walk::through(files, Some(ServerState::Up), &words, line).passes();
        reading.is_inverted = when_up == Some(false);
        reading.blind_spot = [ServerState::Dead, ServerState::Erring]
            .into_iter()
            .find_map(|outage| {
                let walk = Walk::through(files, Some(outage), &words, line);
                let wait = walk.reading.wait.as_ref();
                let is_stopped = wait.is_some_and(|wait| {
                    matches!(wait.kind, WaitKind::Sleep { .. }) && wait.time >= limit
                });
                let is_blind = walk.passes()? && !is_stopped && !walk.reading.stops_keepalived;
                (is_blind && when_up != Some(false)).then_some(BlindSpot {
                    outage,
                    line: walk.last_line,
                    finds_itself: walk.finds_itself,
                    is_certain: when_up.is_some() && !walk.reading.runs_unknown,
                })
            });
        reading
    }

    /// Whether a mistake in its text leaves open what it does.
    pub(crate) fn is_miswritten(&self) -> bool {
        self.slip.is_some() || self.syntax_error.is_some()
    }

    /// Whether it visibly asks after a server's health, and not only after its role or a file.
    pub(super) fn asks_for_health(&self) -> bool {
        !self.is_inverted
            && self.probes.iter().any(|probe| match &probe.question {
                Query::Http(request) => request.asks_for_health(),
                _ => !self.is_opaque,
            })
    }

    /// Whether all that it does is known, and none of it asks a server.
    pub(super) fn asks_nothing(&self) -> bool {
        !self.checks_something && !self.is_opaque
    }

    /// Whether it asks something, and nothing that it asks is or may lead to an apiserver.
    pub(crate) fn asks_another_server(&self) -> bool {
        let may_be_api = |probe: &ScriptProbe| match &probe.question {
            Query::Http(request) => {
                request.tls || !request.is_known() || matches!(request.client, Tool::Apicheck(_))
            }
            Query::Port(_) | Query::BalancerProcess => false,
            Query::ApiserverProcess | Query::Kubectl(_) | Query::Nothing(_) => true,
        };
        self.checks_something
            && !self.probes.iter().any(may_be_api)
            && !self.ports.iter().any(|port| APISERVER_PORTS.contains(port))
    }

    pub(super) fn add(&mut self, asked: Asked, line: &ScriptLine) {
        self.checks_something |= asked.is_check;
        self.is_opaque |= asked.is_opaque;
        self.processes
            .extend(asked.process.map(|name| (name, line.clone())));
        for port in asked.ports {
            if !self.ports.contains(&port) && self.ports.len() < MAX_PROBES {
                self.ports.push(port);
            }
        }
        for question in asked.questions {
            let is_port = matches!(question, Query::Port(_));
            let probe = ScriptProbe {
                question,
                host: if is_port { asked.host.clone() } else { None },
                line: line.clone(),
            };
            if !self.probes.contains(&probe) && self.probes.len() < MAX_PROBES {
                self.probes.push(probe);
            }
        }
    }

    pub(super) fn note_stops(&mut self, names: Vec<String>, line: &ScriptLine) {
        self.stops_keepalived |= names.iter().any(|name| name.contains("keepalived"));
        self.stops.extend(
            names
                .into_iter()
                .take(MAX_PROBES)
                .map(|name| (name, line.clone())),
        );
    }

    pub(super) fn note_wait(&mut self, time: Duration, kind: WaitKind, line: &ScriptLine) {
        if self.wait.as_ref().is_none_or(|longest| longest.time < time) {
            let line = line.clone();
            self.wait = Some(Wait { time, kind, line });
        }
    }
}

/// The services that a notify command may stop when this node leaves the state MASTER.
pub(super) fn stopped_by(hook: &Script, files: &mut Files) -> Vec<(String, ScriptLine)> {
    let runs_then = among("notify notify_backup notify_fault", &hook.name);
    let Some(command) = hook.command.as_ref().filter(|_| runs_then) else {
        return Vec::new();
    };
    let text = format!("{} \"$@\"", command.value.to_string_lossy());
    let mut words = Vec::from(["sh", "-c", &text, "sh"].map(Value::exact));
    if hook.name == "notify" {
        // The kind and name of the instance, its new state and its priority.
        words.extend(vec![Value::unknown(); 4]);
    }
    Walk::through(files, None, &words, &Some(command.line.clone()))
        .reading
        .stops
}

/// The requests and connections in a command as a shell printed it under `-x`.
pub(crate) fn traced_probes(node: &Node, traced: &str, line: &ScriptLine) -> Vec<ScriptProbe> {
    let words = traced
        .split_whitespace()
        .map(|word| word.trim_matches('\''));
    let words = words.skip_while(|word| !among("curl wget nc ncat netcat", base_name(word)));
    let words: Vec<_> = words.map(Value::exact).collect();
    if words.is_empty() {
        return Vec::new();
    }
    let mut files = Files::new(node);
    let mut walk = Walk::new(&mut files, None);
    walk.shell.is_read = true;
    let _ = walk.step(&words, line);
    walk.reading.probes
}
