//! Follows shell text as a shell would, with the servers in one given state. Nothing is run.
//!
//! Where the way on depends on something unknown, it looks into every branch to list what is there,
//! and from then on claims nothing about the exit status.

use std::collections::HashMap;
use std::mem::replace;
use std::rc::Rc;
use std::time::Duration;

use super::files::{Files, Source};
use super::probes::ServerState;
use super::searches::Running;
use super::summary::{Reading, ScriptLine};
use super::utilities::{Ending, Known, Value, among};
use crate::keepalived::shell::{Command, List, Pipeline, Redirect, Runs, Stream};

/// The most commands that one walk visits.
const MAX_STEPS: usize = 4000;
/// Functions, scripts and substitutions inside each other.
const MAX_DEPTH: usize = 48;
/// The most variables, and the most functions, that are kept.
pub(super) const MAX_NAMES: usize = 128;

/// What ends a list of commands early.
pub(super) enum Leave {
    Exit,
    Return,
}

impl Leave {
    /// What is left of it outside the function, or the sourced file, in which it arose.
    pub(super) fn unless_return(self) -> Flow {
        match self {
            Self::Exit => Err(self),
            Self::Return => Ok(()),
        }
    }
}

pub(super) type Flow = Result<(), Leave>;

/// What belongs to one shell process.
#[derive(Clone, Default)]
pub(super) struct Shell {
    pub(super) source: Source,
    pub(super) variables: HashMap<Rc<str>, Value>,
    pub(super) functions: HashMap<Rc<str>, (Rc<Command>, Source)>,
    /// `$1` and on; `None` if they are not known.
    pub(super) arguments: Option<Rc<[Value]>>,
    /// That of the last command, if it is known.
    pub(super) status: Option<u8>,
    /// The file name of the shell's program.
    pub(super) name: Rc<str>,
    /// `set -e`.
    pub(super) exits_on_failure: bool,
    /// `set -o pipefail`.
    pub(super) pipes_fail: bool,
    /// Whether `if`, `!`, `&&` or `||` looks at the status, which suspends `set -e`.
    pub(super) is_tested: bool,
    /// Shells differ in what `set -e` does inside `$(...)`.
    pub(super) is_substitution: bool,
    /// Whether a pipe, a substitution or a file keeps the output.
    pub(super) is_read: bool,
    /// What a pipe gives it.
    pub(super) input: Option<Value>,
    /// The deadline of an enclosing `timeout`.
    pub(super) cap: Option<Duration>,
    /// The rounds of the loop that is open.
    pub(super) rounds: Option<u32>,
}

pub(super) struct Walk<'a> {
    pub(super) files: &'a mut Files,
    /// The state of all that the script asks; `None` if it is left open.
    pub(super) health: Option<ServerState>,
    pub(super) reading: Reading,
    pub(super) shell: Shell,
    /// What has been printed, for a pipe or a substitution to read.
    pub(super) output: Value,
    /// Whether a shell might have gone another way than this walk did.
    pub(super) is_unsure: bool,
    /// Whether something may have set variables unseen.
    pub(super) misses_variables: bool,
    /// The variables that the present command uses and that nothing sets.
    pub(super) unset: Vec<String>,
    /// The variables that the open functions have made their own.
    pub(super) locals: Vec<String>,
    /// The scripts that are running, the outermost first.
    pub(super) running: Vec<Running>,
    /// Whether sockets have been listed, so that a number in a pattern may be a port.
    pub(super) lists_sockets: bool,
    /// The program whose process id was last looked up, which a later `kill` is about.
    pub(super) pid_owner: Option<String>,
    /// The line of the last search among processes, if it is certain to find the check itself.
    pub(super) finds_itself: Option<ScriptLine>,
    /// The last count seen in the head of a loop.
    pub(super) count: Option<u32>,
    /// The line of the present command, and in the end of the last one.
    pub(super) line: ScriptLine,
    /// Whether the text would still be valid without the present command.
    pub(super) is_removable: bool,
    /// Whether it has run a program that may do anything.
    pub(super) runs_unknown: bool,
    steps: usize,
    depth: usize,
}

impl<'a> Walk<'a> {
    pub(super) fn new(files: &'a mut Files, health: Option<ServerState>) -> Self {
        Self {
            files,
            health,
            reading: Reading::default(),
            shell: Shell::default(),
            output: Value::exact(""),
            is_unsure: false,
            misses_variables: false,
            unset: Vec::new(),
            locals: Vec::new(),
            running: Vec::new(),
            lists_sockets: false,
            pid_owner: None,
            finds_itself: None,
            count: None,
            line: None,
            is_removable: false,
            runs_unknown: false,
            steps: 0,
            depth: 0,
        }
    }

    pub(super) fn list(&mut self, list: &List) -> Flow {
        for (index, pipeline) in list.iter().enumerate() {
            let next = list.get(index + 1);
            let is_tested =
                pipeline.is_negated || next.is_some_and(|next| next.runs != Runs::Always);
            self.is_removable = list.len() > 1 && pipeline.runs == Runs::Always && !is_tested;
            let runs = match pipeline.runs {
                Runs::Always => Some(true),
                Runs::OnSuccess => self.shell.status.map(|status| status == 0),
                Runs::OnFailure => self.shell.status.map(|status| status != 0),
            };
            let run = |walk: &mut Self| walk.tested(is_tested, |walk| walk.pipeline(pipeline));
            match runs {
                Some(true) => run(self)?,
                Some(false) => {}
                None => self.perhaps(run),
            }
        }
        Ok(())
    }

    /// Looks into something that may or may not run. What it changes is unknown afterwards.
    fn perhaps(&mut self, run: impl FnOnce(&mut Self) -> Flow) {
        let (variables, arguments) = (self.shell.variables.clone(), self.shell.arguments.clone());
        self.is_unsure = true;
        let _ = run(self);
        for (name, value) in &mut self.shell.variables {
            if variables.get(name) != Some(value) {
                *value = Value::named(name);
            }
        }
        if self.shell.arguments != arguments {
            self.shell.arguments = None;
        }
        self.end(Ending::default());
    }

    fn tested(&mut self, is_tested: bool, run: impl FnOnce(&mut Self) -> Flow) -> Flow {
        let outer = self.shell.is_tested;
        self.shell.is_tested |= is_tested;
        let flow = run(self);
        self.shell.is_tested = outer;
        flow
    }

    fn pipeline(&mut self, pipeline: &Pipeline) -> Flow {
        if let ([command], false) = (&pipeline.commands[..], pipeline.is_in_background) {
            self.command(command)?;
        } else {
            let (mut last, mut failure) = (Ending::default(), Some(0));
            for (index, command) in pipeline.commands.iter().enumerate() {
                last = self.subshell(|walk| {
                    walk.shell.input = (index > 0).then_some(last.output);
                    walk.shell.is_read |= index + 1 < pipeline.commands.len();
                    walk.command(command)
                });
                if last.status != Some(0) {
                    failure = last.status;
                }
            }
            if pipeline.is_in_background {
                last = Ending::new(0, Value::unknown());
            } else if self.shell.pipes_fail {
                last.status = failure;
            }
            self.end(last);
            self.obey_set_e()?;
        }
        if pipeline.is_negated && !pipeline.is_in_background {
            self.shell.status = self.shell.status.map(|status| u8::from(status == 0));
        }
        Ok(())
    }

    pub(super) fn end(&mut self, ending: Ending) {
        self.shell.status = ending.status;
        self.output = self.output.followed_by(&ending.output);
    }

    fn obey_set_e(&mut self) -> Flow {
        let shell = &self.shell;
        if !shell.exits_on_failure || shell.is_tested || shell.status == Some(0) {
            return Ok(());
        }
        if shell.is_substitution || shell.status.is_none() {
            self.is_unsure = true;
            return Ok(());
        }
        Err(Leave::Exit)
    }

    /// Walks something whose `exit`, output and variables stay inside it.
    pub(super) fn subshell(&mut self, run: impl FnOnce(&mut Self) -> Flow) -> Ending {
        let outer = self.shell.clone();
        let printed = replace(&mut self.output, Value::exact(""));
        let _ = run(self);
        let ending = Ending {
            status: replace(&mut self.shell, outer).status,
            output: replace(&mut self.output, printed),
        };
        // It may have read some of the pipe.
        self.shell.input = self.shell.input.take().map(|_| Value::unknown());
        ending
    }

    pub(super) fn command(&mut self, command: &Command) -> Flow {
        self.steps += 1;
        if self.steps > MAX_STEPS || self.depth >= MAX_DEPTH || self.files.steps_left == 0 {
            self.lose_track();
            self.reading.is_opaque = true;
            return Ok(());
        }
        self.files.steps_left -= 1;
        self.depth += 1;
        let flow = self.compound(command);
        self.depth -= 1;
        flow
    }

    /// Passes over something that may change any variable or end the script.
    pub(super) fn lose_track(&mut self) {
        (self.is_unsure, self.misses_variables) = (true, true);
        self.end(Ending::default());
    }

    fn compound(&mut self, command: &Command) -> Flow {
        match command {
            Command::Simple(simple) => {
                self.simple(simple)?;
                self.obey_set_e()?;
            }
            Command::Subshell(list) => {
                let ending = self.subshell(|walk| walk.list(list));
                self.end(ending);
                self.obey_set_e()?;
            }
            Command::Group(list) => self.list(list)?,
            Command::Redirected(command, redirects) => {
                self.redirected(redirects, &self.line.clone(), |walk| walk.command(command))?;
            }
            Command::If {
                condition,
                then,
                otherwise,
            } => {
                self.tested(true, |walk| walk.list(condition))?;
                match self.shell.status {
                    Some(0) => self.list(then)?,
                    Some(_) if otherwise.is_empty() => self.shell.status = Some(0),
                    Some(_) => self.list(otherwise)?,
                    None => {
                        self.perhaps(|walk| walk.list(then));
                        self.perhaps(|walk| walk.list(otherwise));
                    }
                }
            }
            Command::Loop { head, body } => {
                let outer = self.shell.rounds;
                self.count = None;
                self.perhaps(|walk| walk.tested(true, |walk| walk.list(head)));
                self.shell.rounds = self.count.take();
                // A later round sees other numbers than the first.
                let is_counter = |value: &&mut Value| value.text.parse().is_ok_and(|n: u8| n < 80);
                let counters = self.shell.variables.values_mut().filter(is_counter);
                counters.for_each(|value| value.known = Known::No);
                self.perhaps(|walk| walk.list(body));
                self.shell.rounds = outer;
            }
            Command::Case { subject, arms } => {
                self.expand(subject);
                arms.iter()
                    .for_each(|arm| self.perhaps(|walk| walk.list(arm)));
            }
            Command::Function { name, body } if self.shell.functions.len() < MAX_NAMES => {
                let function = (body.clone(), self.shell.source.clone());
                self.shell.functions.insert(name.as_str().into(), function);
                self.shell.status = Some(0);
            }
            Command::Function { .. } | Command::Arithmetic => self.lose_track(),
        }
        Ok(())
    }

    pub(super) fn redirected(
        &mut self,
        redirects: &[Redirect],
        line: &ScriptLine,
        run: impl FnOnce(&mut Self) -> Flow,
    ) -> Flow {
        let (was_read, mut printed) = (self.shell.is_read, None);
        let mut is_kept = false;
        for redirect in redirects {
            let file = self.expand(&redirect.file).text;
            if self.opens_socket(&file, line) {
                return Ok(());
            }
            is_kept |= redirect.stream != Stream::Input && !among("/dev/null 1 2 -", &file);
            match redirect.stream {
                Stream::Input => self.shell.input = None,
                Stream::Output if printed.is_none() => {
                    printed = Some(self.output.clone());
                    self.shell.is_read = false;
                }
                // Error messages join the output, and their words are not known.
                Stream::Other if *file == *"1" && printed.is_none() => {
                    printed = Some(Value::unknown());
                }
                Stream::Output | Stream::Other => {}
            }
        }
        self.shell.is_read |= is_kept;
        let flow = run(self);
        self.shell.is_read = was_read;
        if let Some(printed) = printed {
            self.output = printed;
        }
        flow
    }
}
