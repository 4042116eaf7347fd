//! Runs a check as keepalived would and as the caller would, and finds what separates the two.

mod bisect;
mod blame;
mod contexts;
mod difference;
mod safety;

use std::fmt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use bisect::Conclusion;
pub use blame::Case;
pub use contexts::Contexts;
use difference::{Difference, search_path};

use super::render::mask;
use crate::format::time::millis;
use crate::node::root::Root;
use crate::sys::identity;
use crate::sys::spawn::{self, Context, End, Program};

/// The most times that one check is run.
pub const MAX_RUNS: usize = 48;
/// No rerun of a check starts later than this after its first run.
const MAX_TIME: Duration = Duration::from_secs(90);

/// One run, and whether keepalived would count it as a pass.
#[derive(Debug, Clone)]
pub struct Attempt {
    /// What happened.
    pub run: spawn::Run,
    /// Its output, without the values of its environment.
    pub output: String,
}

impl Attempt {
    /// Whether it exited 0 in time.
    pub fn passed(&self) -> bool {
        self.run.end == End::Exit(0) && !self.run.timed_out
    }

    fn is_unstarted(&self) -> bool {
        matches!(self.run.end, End::NotStarted(_))
    }
}

impl fmt::Display for Attempt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let time = millis(self.run.elapsed);
        match self.run.end {
            End::NotStarted(errno) => {
                let error = std::io::Error::from_raw_os_error(errno);
                write!(f, "could not be started: {error}")
            }
            _ if self.run.timed_out => write!(f, "timed out and was stopped after {time}"),
            End::Exit(code) => write!(f, "exit {code} after {time}"),
            End::Signal(signal) => write!(f, "killed by signal {signal} after {time}"),
        }
    }
}

/// Why a run did not take place.
#[derive(Debug)]
pub enum Refusal {
    /// It would run as root, and another user can change this path.
    Writable(PathBuf),
    /// The context could not be entered.
    Context(std::io::Error),
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Writable(path) => write!(
                f,
                "a user other than root can change {}, so it is not run as root; \
                 give it to root, or have another user run it",
                path.display()
            ),
            Self::Context(error) => {
                write!(
                    f,
                    "cannot take on its user, directory and namespaces: {error}"
                )
            }
        }
    }
}

/// What the runs of a check add up to.
#[derive(Debug, Clone)]
pub enum Verdict {
    /// It passes in keepalived's context.
    Passes,
    /// It fails there, and nothing from the caller's context helps. Holds the run with the most.
    Fails(Option<Attempt>),
    /// It passed with these differences; `proven` says that no fewer do, and that it repeats.
    Differs {
        /// What was taken from the caller's context.
        needs: Vec<Difference>,
        /// Whether the search ran to its end.
        proven: bool,
    },
    /// One context gave both results.
    Flaky,
}

/// A replayed check.
#[derive(Debug)]
pub struct Replay {
    /// The first run, in keepalived's context.
    pub first: Attempt,
    /// The conclusion.
    pub verdict: Verdict,
    /// How many times it ran.
    pub runs: usize,
    /// Why the caller's user or files were left out of the comparison, if they were.
    pub refusal: Option<Refusal>,
}

/// The longest that [`replay`] takes with this limit on a run.
pub fn longest(limit: Duration) -> Duration {
    // The first run, two in the caller's context, and one that starts at the last moment.
    MAX_TIME + (limit + spawn::OVERRUN) * 4
}

/// Replays `program`, each time for at most `limit`. It is rerun only if it fails, after `announce`.
pub fn replay(
    program: &Program,
    contexts: &Contexts,
    login_groups: &[u32],
    limit: Duration,
    announce: &dyn Fn(),
) -> Result<Replay, Refusal> {
    let started = Instant::now();
    let first = attempt(program, &contexts.keepalived, limit)?;
    let mut replay = Replay {
        first,
        verdict: Verdict::Passes,
        runs: 1,
        refusal: None,
    };
    if replay.first.passed() {
        return Ok(replay);
    }
    let mut differences = Difference::between(&contexts.keepalived, &contexts.shell, login_groups);
    if program.path.is_none() {
        // apicheck takes nothing else from its surroundings.
        use Difference::{Group, Network, Sandbox, User};
        differences.retain(|it| matches!(it, Group(_) | Network | Sandbox | User));
    }
    if !differences.is_empty() {
        announce();
    }
    let in_shell = replay.in_shell(program, contexts, &mut differences, limit);
    if !in_shell.as_ref().is_some_and(Attempt::passed) {
        replay.verdict = Verdict::Fails(in_shell);
        return Ok(replay);
    }
    let chosen =
        |set: &[usize]| -> Vec<_> { set.iter().map(|&i| differences[i].clone()).collect() };
    let mut trial = |set: &[usize]| {
        if replay.runs >= MAX_RUNS || started.elapsed() > MAX_TIME {
            return None;
        }
        replay.runs += 1;
        let attempt = attempt(program, &contexts.with(&chosen(set)), limit);
        Some(attempt.is_ok_and(|attempt| attempt.passed()))
    };
    let differs = |set: &[usize], proven| Verdict::Differs {
        needs: chosen(set),
        proven,
    };
    replay.verdict = match bisect::narrow(differences.len(), &mut trial) {
        Conclusion::Needs(set) => differs(&set, true),
        Conclusion::Suspects(set) => differs(&set, false),
        Conclusion::Flaky => Verdict::Flaky,
    };
    Ok(replay)
}

impl Replay {
    /// Runs it with all of `differences`, less those that turn out to be unsafe or in the way.
    fn in_shell(
        &mut self,
        program: &Program,
        contexts: &Contexts,
        differences: &mut Vec<Difference>,
        limit: Duration,
    ) -> Option<Attempt> {
        while !differences.is_empty() {
            let result = attempt(program, &contexts.with(differences), limit);
            self.runs += usize::from(result.is_ok());
            let mut remove = |unwanted| {
                let index = differences.iter().position(|it| *it == unwanted);
                index.map(|index| differences.remove(index)).is_some()
            };
            match result {
                // With a terminal, it may be waiting in a pager.
                Ok(attempt) if attempt.run.timed_out && !self.first.run.timed_out => {
                    if !remove(Difference::Terminal) {
                        return Some(attempt);
                    }
                }
                // The script exists only in keepalived's container.
                Ok(attempt) if attempt.is_unstarted() && remove(Difference::Sandbox) => {}
                Ok(attempt) => return Some(attempt),
                Err(Refusal::Context(_)) if remove(Difference::Terminal) => {}
                Err(refusal) => {
                    self.refusal = Some(refusal);
                    if !remove(Difference::User) && !remove(Difference::Sandbox) {
                        break;
                    }
                    // Whoever can change the script is not handed root's secrets either.
                    differences.retain(|it| !it.is_secret());
                }
            }
        }
        None
    }
}

/// Runs `program` once. A bare name is looked up in the context's own `PATH`.
pub fn attempt(program: &Program, context: &Context, limit: Duration) -> Result<Attempt, Refusal> {
    let root = root_of(context);
    let mut program = program.clone();
    if let Some(path) = &mut program.path {
        if !path.as_os_str().as_encoded_bytes().contains(&b'/') {
            // The empty path, which never exists, keeps a miss from meaning the current directory.
            *path = search(&root, context, path).unwrap_or_default();
        }
        let uid = context
            .ids
            .as_ref()
            .map_or_else(identity::uid, |ids| ids.uid);
        if uid == 0 && !path.as_os_str().is_empty() {
            let part = safety::writable_part(&root, &context.cwd, path, &program.argv);
            part.map_or(Ok(()), |part| Err(Refusal::Writable(part)))?;
        }
    }
    let run = spawn::run(&program, context, limit).map_err(
        |(spawn::Error::Other(error) | spawn::Error::SecurityModule(error))| {
            Refusal::Context(error)
        },
    )?;
    let output = match program.path {
        Some(_) => mask::script_output(&run.output, &context.environment),
        None => String::from_utf8_lossy(&run.output).into_owned(),
    };
    Ok(Attempt { run, output })
}

/// The file system that a context sees.
fn root_of(context: &Context) -> Root {
    (context.sandbox.root.clone()).map_or_else(Root::host, Root::at)
}

fn search(root: &Root, context: &Context, name: &Path) -> Option<PathBuf> {
    let mut files = search_path(context)
        .into_iter()
        .map(|dir| context.cwd.join(dir).join(name));
    files.find(|file| (root.metadata(file)).is_ok_and(|it| it.is_file() && it.mode() & 0o111 != 0))
}
