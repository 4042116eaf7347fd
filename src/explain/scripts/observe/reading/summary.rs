//! What a check does, as far as its command and the shell scripts behind it show.
//!
//! This is the one reader of scripts. It leaves comments out, and follows variables, functions and
//! wrappers.

use std::ffi::OsStr;
use std::ops::Range;
use std::path::PathBuf;
use std::time::Duration;

use super::files::Files;
use super::probes::{Query, ServerState, Tool};
use super::syntax::{Slip, SyntaxError};
use super::utilities::{Value, among};
use super::walk::Walk;
use crate::explain::model::Node;
use crate::format::span::Line;
use crate::format::text::base_name;
use crate::keepalived::config::Script;
use crate::keepalived::vet::Vetted;
use crate::node::balancer::APISERVER_PORTS;

#[derive(Debug, Clone, Default)]
pub(crate) struct Reading {
    pub(crate) probes: Vec<ScriptProbe>,
    /// The TCP ports that it connects to.
    pub(crate) ports: Vec<u16>,
    /// Its commands, one on each line, without comments and with known variables filled in.
    pub(crate) code: String,
    /// The first line of each shell script that was followed, which names its shell.
    pub(crate) first_lines: Vec<Line>,
    /// Whether it runs an unknown program, which may be a sound check.
    pub(crate) is_opaque: bool,
    /// Whether it stops keepalived, which moves the VIP whatever the weight.
    pub(crate) stops_keepalived: bool,
    /// The services that it may stop.
    pub(super) stops: Vec<(String, ScriptLine)>,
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
    /// The first script with carriage returns in its commands.
    pub(crate) dos_file: Option<PathBuf>,
    /// The longest that it says it will wait.
    pub(crate) wait: Option<Wait>,
    pub(crate) bashism: Option<Bashism>,
    pub(crate) slip: Option<(Slip, ScriptLine)>,
    pub(crate) syntax_error: Option<SyntaxError>,
    /// Every command that it may run, in order. Those of a function follow each call of it.
    pub(crate) steps: Vec<ScriptStep>,
    /// Whether it runs a command that asks after some server or process.
    pub(super) checks_something: bool,
}

/// A line of a script or of the config; `None` is the command after `--`.
pub(crate) type ScriptLine = Option<Line>;

#[derive(Debug, Clone)]
pub(crate) struct ScriptStep {
    pub(crate) line: ScriptLine,
    /// Its first words, the program first.
    pub(crate) words: Vec<String>,
    /// The steps of the function or script that it starts.
    pub(crate) inner: Range<usize>,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct ScriptProbe {
    pub(crate) question: Query,
    /// The host of a [`Query::Port`]; `None` if it reads a list of sockets.
    pub(crate) host: Option<String>,
    pub(crate) line: ScriptLine,
}

#[derive(Debug, Clone)]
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
#[derive(Debug, Clone)]
pub(crate) struct Bashism {
    pub(crate) syntax: &'static str,
    pub(crate) line: ScriptLine,
    /// Whether that shell is known to be dash.
    pub(crate) is_dash: bool,
}

#[derive(Debug, Clone)]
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

impl Walk<'_> {
    fn through(mut self, words: &[impl AsRef<OsStr>], line: &ScriptLine) -> Self {
        let value = |word: &OsStr| Value::exact(&word.to_string_lossy());
        let words: Vec<_> = words.iter().map(|word| value(word.as_ref())).collect();
        let _ = self.step(&words, line);
        self
    }

    /// `None` if it is not certain.
    fn passes(&self) -> Option<bool> {
        (!self.is_unsure).then_some(self.shell.status? == 0)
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
        let walk = Walk::new(files, None).through(&words, line);
        let (passes, mut reading) = (walk.passes(), walk.reading);
        if reading.is_miswritten() {
            return reading;
        }
        if !reading.checks_something {
            let is_idle = passes == Some(true) && !reading.is_opaque && !reading.stops_keepalived;
            reading.empty_pass = is_idle.then_some(walk.line);
            return reading;
        }
        let walk = Walk::new(files, Some(ServerState::Up)).through(&words, line);
        let when_up = walk.passes();
        reading.is_inverted = when_up == Some(false);
        let is_too_long =
            |wait: &Wait| matches!(wait.kind, WaitKind::Sleep { .. }) && wait.time >= limit;
        let outages = [ServerState::Dead, ServerState::Erring];
        reading.blind_spot = outages.into_iter().find_map(|outage| {
            let walk = Walk::new(files, Some(outage)).through(&words, line);
            let is_stopped = walk.reading.wait.as_ref().is_some_and(is_too_long);
            let is_blind = walk.passes()? && !is_stopped && !walk.reading.stops_keepalived;
            (is_blind && !reading.is_inverted).then_some(BlindSpot {
                outage,
                line: walk.line,
                finds_itself: walk.finds_itself,
                is_certain: when_up.is_some() && !walk.runs_unknown,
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
    // A notify script's syntax is not judged, so no shell is asked.
    files.parses_left = 0;
    let mut walk = Walk::new(files, None);
    let _ = walk.step(&words, &Some(command.line.clone()));
    walk.reading.stops
}

/// The requests and connections in a command as a shell printed it under `-x`.
pub(crate) fn traced_probes(node: &Node, traced: &str, line: &ScriptLine) -> Vec<ScriptProbe> {
    let words = (traced.split_whitespace()).map(|word| word.trim_matches('\''));
    let words = words.skip_while(|word| !among("curl wget nc ncat netcat", base_name(word)));
    let words: Vec<_> = words.collect();
    if words.is_empty() {
        return Vec::new();
    }
    let mut files = Files::new(node);
    let mut walk = Walk::new(&mut files, None);
    walk.shell.is_read = true;
    walk.through(&words, line).reading.probes
}
