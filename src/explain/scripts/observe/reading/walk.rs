//! Follows every way through shell text, with its variables and functions.
//!
//! Whatever is not known is taken to go both ways, so a status that comes out certain is certain.

use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use super::probes::{Running, World};
use super::reading::{Files, Origin, Reading};
use super::state::{Flow, Known, State, Status, Value, join};
use super::utilities::Ending;
use crate::format::text::clip;
use crate::keepalived::config::Line;
use crate::keepalived::shell::{Command, List, Part, Pipeline, Runs, Word};

/// The most commands that one walk visits.
const MAX_STEPS: usize = 4000;
/// Functions, scripts and substitutions inside each other.
const MAX_DEPTH: usize = 48;
/// The longest line of a script that is quoted.
const MAX_QUOTED: usize = 512;

/// A text that is being walked.
#[derive(Clone)]
pub(super) enum Source {
    File {
        path: Arc<Path>,
        text: Rc<str>,
    },
    /// All of it stands on one line, of the config or of a script.
    Inline(Origin),
}

/// What belongs to one shell process.
#[derive(Default)]
pub(super) struct Process {
    pub(super) functions: Vec<Function>,
    /// Where it has exited.
    pub(super) exited: Flow,
    /// Whether `/bin/sh` reads it, which may not be bash.
    pub(super) is_plain_sh: bool,
}

#[derive(Clone)]
pub(super) struct Function {
    pub(super) name: String,
    pub(super) body: Rc<Command>,
    pub(super) source: Source,
}

pub(super) struct Walk<'a, 'root> {
    pub(super) files: &'a mut Files<'root>,
    /// What the probes find.
    pub(super) world: World,
    pub(super) reading: Reading,
    /// Whether something was passed over that may end the script.
    pub(super) is_incomplete: bool,
    /// Whether it runs a program whose effects we do not know.
    pub(super) runs_unknown: bool,
    /// Whether a file that sets variables was not read.
    pub(super) misses_variables: bool,
    /// Whether sockets have been listed, so that a number in a pattern may be a port.
    pub(super) lists_sockets: bool,
    /// The line of the last search among processes, if it is certain to find itself or the script.
    pub(super) finds_itself: Option<Origin>,
    /// The scripts that are running, the outermost first.
    pub(super) running: Vec<Running>,
    /// Where `break` or `continue` has left the body of the present loop.
    pub(super) left_loop: Flow,
    pub(super) source: Source,
    pub(super) process: Process,
    /// `$1` and on.
    pub(super) arguments: Vec<Value>,
    /// Where the present function has returned.
    pub(super) returned: Flow,
    /// Whether `if`, `while`, `!`, `&&` or `||` looks at the status, which suspends `set -e`.
    pub(super) is_tested: bool,
    /// Whether a pipe or a substitution reads the output.
    pub(super) is_captured: bool,
    /// The last count seen in the head of a loop, and the rounds of the loop that is open.
    pub(super) count: Option<u32>,
    pub(super) rounds: Option<u32>,
    /// The deadline of an enclosing `timeout`.
    pub(super) cap: Option<Duration>,
    pub(super) has_daemon_pid: bool,
    /// The line of the command that ran last.
    pub(super) last_line: Origin,
    steps: usize,
    depth: usize,
}

impl Source {
    pub(super) fn origin(&self, number: usize) -> Origin {
        match self {
            Self::Inline(origin) => origin.clone(),
            Self::File { path, text } => Some(Line::new(
                path.clone(),
                number,
                &clip(text.lines().nth(number.saturating_sub(1))?, MAX_QUOTED),
            )),
        }
    }
}

impl<'a, 'root> Walk<'a, 'root> {
    pub(super) fn new(files: &'a mut Files<'root>, world: World, line: Origin) -> Self {
        Self {
            files,
            world,
            runs_unknown: false,
            misses_variables: false,
            lists_sockets: false,
            finds_itself: None,
            running: Vec::new(),
            left_loop: None,
            reading: Reading::default(),
            is_incomplete: false,
            source: Source::Inline(line),
            process: Process::default(),
            arguments: Vec::new(),
            returned: None,
            is_tested: false,
            is_captured: false,
            count: None,
            rounds: None,
            cap: None,
            has_daemon_pid: false,
            last_line: None,
            steps: 0,
            depth: 0,
        }
    }

    pub(super) fn list(&mut self, list: &List, mut flow: Flow) -> Flow {
        for (index, pipeline) in list.iter().enumerate() {
            let state = flow?;
            let (taken, skipped) = match pipeline.runs {
                Runs::Always => (Some(state), None),
                Runs::OnSuccess => (state.when(Status::Zero), state.when(Status::NonZero)),
                Runs::OnFailure => (state.when(Status::NonZero), state.when(Status::Zero)),
            };
            let is_tested = pipeline.is_negated
                || list
                    .get(index + 1)
                    .is_some_and(|next| next.runs != Runs::Always);
            let ran = taken
                .and_then(|state| self.tested(is_tested, |walk| walk.pipeline(pipeline, state)));
            flow = join(ran, skipped);
        }
        flow
    }

    fn tested(&mut self, is_tested: bool, walk: impl FnOnce(&mut Self) -> Flow) -> Flow {
        let outer = self.is_tested;
        self.is_tested |= is_tested;
        let flow = walk(self);
        self.is_tested = outer;
        flow
    }

    fn pipeline(&mut self, pipeline: &Pipeline, mut state: State) -> Flow {
        if let ([command], false) = (&pipeline.commands[..], pipeline.is_in_background) {
            state = self.command(command, state, None)?;
        } else {
            let mut last = Ending::silent(Status::Zero);
            let mut worst = Status::Zero;
            for (index, command) in pipeline.commands.iter().enumerate() {
                let input = (index > 0).then_some(&last.output);
                let is_piped = index + 1 < pipeline.commands.len();
                last = self.subshell(&state, is_piped, &mut |walk, state| {
                    walk.command(command, state, input)
                });
                if worst != Status::NonZero && last.status != Status::Zero {
                    worst = last.status;
                }
            }
            state.output = state.output.followed_by(&last.output);
            state.status = if state.pipes_fail { worst } else { last.status };
        }
        if pipeline.is_in_background {
            state.status = Status::Zero;
        } else if pipeline.is_negated {
            state.status = state.status.negated();
        }
        if !state.exits_on_failure || self.is_tested {
            return Some(state);
        }
        self.exit(state.when(Status::NonZero));
        state.when(Status::Zero)
    }

    pub(super) fn exit(&mut self, flow: Flow) {
        self.process.exited = join(self.process.exited.take(), flow);
    }

    /// Walks something whose `exit` and variables stay inside it.
    pub(super) fn subshell(
        &mut self,
        state: &State,
        captures: bool,
        walk: &mut dyn FnMut(&mut Self, State) -> Flow,
    ) -> Ending {
        let (exited, returned, was_captured) = (
            self.process.exited.take(),
            self.returned.take(),
            self.is_captured,
        );
        self.is_captured |= captures;
        let mut inner = state.clone();
        inner.output = Value::exact("");
        let ended = walk(self, inner);
        let ended = join(ended, std::mem::replace(&mut self.process.exited, exited));
        let ended = join(ended, std::mem::replace(&mut self.returned, returned));
        self.is_captured = was_captured;
        ended.map_or_else(Ending::unknown, |state| {
            Ending::new(state.status, state.output)
        })
    }

    pub(super) fn command(
        &mut self,
        command: &Command,
        state: State,
        input: Option<&Value>,
    ) -> Flow {
        self.steps += 1;
        if self.steps > MAX_STEPS || self.depth >= MAX_DEPTH || !self.files.spend_step() {
            self.is_incomplete = true;
            self.reading.is_opaque = true;
            return Some(state.with(Status::Either));
        }
        self.depth += 1;
        let flow = self.compound(command, state, input);
        self.depth -= 1;
        flow
    }

    fn compound(&mut self, command: &Command, mut state: State, input: Option<&Value>) -> Flow {
        match command {
            Command::Simple(simple) => self.simple(simple, state, input),
            Command::Group(list) => self.list(list, Some(state)),
            Command::Subshell(list) => {
                let ending = self.subshell(&state, false, &mut |walk, state| {
                    walk.list(list, Some(state))
                });
                Some(state.after(ending))
            }
            Command::If {
                condition,
                then,
                otherwise,
            } => {
                let tested = self.tested(true, |walk| walk.list(condition, Some(state)))?;
                let taken = self.list(then, tested.when(Status::Zero));
                let mut skipped = tested.when(Status::NonZero);
                if otherwise.is_empty() {
                    skipped = skipped.map(|state| state.with(Status::Zero));
                }
                join(taken, self.list(otherwise, skipped))
            }
            Command::Loop { head, body } => self.repeat(head, body, state),
            Command::Case { subject, arms } => {
                self.expand(subject, &mut state);
                let unmatched = Some(state.clone().with(Status::Zero));
                arms.iter().fold(unmatched, |flow, arm| {
                    join(flow, self.list(arm, Some(state.clone())))
                })
            }
            Command::Function { name, body } => {
                self.process.functions.push(Function {
                    name: name.clone(),
                    body: body.clone(),
                    source: self.source.clone(),
                });
                Some(state.with(Status::Zero))
            }
            Command::Arithmetic => {
                state.forget_numbers();
                Some(state.with(Status::Either))
            }
        }
    }

    /// Two rounds show which variables a loop changes. It may also run no round at all.
    fn repeat(&mut self, head: &List, body: &List, state: State) -> Flow {
        let outer = (self.rounds, self.left_loop.take());
        let mut flow = Some(state);
        for _ in 0..2 {
            self.count = None;
            let tested = self.tested(true, |walk| walk.list(head, flow));
            self.rounds = self.count.take();
            flow = join(tested.clone(), self.list(body, tested));
            flow = join(flow, self.left_loop.take());
        }
        (self.rounds, self.left_loop) = outer;
        flow.map(|state| state.with(Status::Either))
    }

    /// The words that one word becomes. A substitution leaves its status in `state`.
    pub(super) fn fields(&mut self, word: &Word, state: &mut State) -> Vec<Value> {
        let [
            Part::Variable {
                name, is_quoted, ..
            },
        ] = &word[..]
        else {
            return vec![self.expand(word, state)];
        };
        if name == "@" || name == "*" {
            return self.arguments.clone();
        }
        let value = self.expand(word, state);
        match value.exactly() {
            Some(text) if !is_quoted => text.split_whitespace().map(Value::exact).collect(),
            _ => vec![value],
        }
    }

    pub(super) fn expand(&mut self, word: &[Part], state: &mut State) -> Value {
        let mut value = Value::exact("");
        for part in word {
            value = value.followed_by(&match part {
                Part::Text(text) => Value::exact(text),
                Part::Computed => Value::unknown(),
                Part::Substitution(list) => {
                    let ending =
                        self.subshell(state, true, &mut |walk, state| walk.list(list, Some(state)));
                    state.status = ending.status;
                    ending.output
                }
                Part::Variable {
                    name,
                    default,
                    keeps_default,
                    ..
                } => {
                    let value = self.value_of(name, default.as_deref(), state);
                    if *keeps_default {
                        state.set(name, value.clone());
                    }
                    value
                }
            });
        }
        value
    }

    fn value_of(&mut self, name: &str, default: Option<&[Part]>, state: &mut State) -> Value {
        match (self.variable(name, state), default) {
            (Some(value), Some(_)) if value.is_empty() != Some(true) => value,
            (_, Some(default)) => self.expand(default, state),
            (Some(value), None) if value.known != Known::Nothing => value,
            (value, None) => {
                if value.is_none() {
                    self.reading.note_unset(name);
                }
                Value {
                    text: format!("${name}").into(),
                    known: Known::Nothing,
                }
            }
        }
    }

    fn variable(&self, name: &str, state: &State) -> Option<Value> {
        match name.parse::<usize>() {
            Ok(position @ 1..) => Some(
                self.arguments
                    .get(position - 1)
                    .cloned()
                    .unwrap_or(Value::exact("")),
            ),
            Ok(0) => Some(Value::exact(self.running.last()?.path.to_str()?)),
            _ if name == "?" => Some(Value::of_status(state.status)),
            _ if name == "#" => Some(Value::exact(&self.arguments.len().to_string())),
            _ => state.get(name).cloned(),
        }
    }
}

impl State {
    pub(super) fn after(mut self, ending: Ending) -> Self {
        self.output = self.output.followed_by(&ending.output);
        self.with(ending.status)
    }
}
