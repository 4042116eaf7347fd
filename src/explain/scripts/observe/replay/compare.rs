//! Reruns a check that failed, with more and then less of the caller's context.

use std::time::{Duration, Instant};

use super::attempt::{self, Attempt, NotRun};
use super::bisect::{self, Narrowed};
use super::difference::Difference;
use super::paths::UsedPath;
use super::{Replay, lacks_file};
use crate::sys::spawn::{End, Isolation};

/// The most times that one check is run.
pub(super) const MAX_RUNS: usize = 48;
/// No rerun of a check starts later than this after its first run.
pub(super) const MAX_TIME: Duration = Duration::from_secs(90);

/// What the runs of a check add up to.
#[derive(Debug, Clone)]
pub(crate) enum Conclusion {
    /// It passes in keepalived's context.
    Passes,
    /// It fails there, and nothing from the caller's context helps.
    Fails,
    Differs(Cure),
    /// One context gave both results.
    Flaky,
}

/// What a check passed with.
#[derive(Debug, Clone)]
pub(crate) struct Cure {
    /// What was taken from the caller's context.
    pub(crate) needs: Vec<Difference>,
    /// Whether no fewer differences do, and the result repeats.
    pub(crate) is_proven: bool,
    /// Whether it needs a secret that could be tried only as root on the host. Who and where it
    /// runs may then matter too, and are not among `needs`.
    pub(crate) only_as_root: bool,
    pub(crate) goal: Goal,
    /// The files that the check uses.
    pub(crate) paths: Vec<UsedPath>,
}

/// What a rerun must achieve.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Goal {
    Pass,
    /// apicheck reads its files. It has no network then, so what it reads goes nowhere.
    ReadFiles,
}

impl Goal {
    fn is_met_by(self, attempt: &Attempt) -> bool {
        match self {
            Self::Pass => attempt.passed(),
            Self::ReadFiles => (attempt.verdict()).is_some_and(|verdict| !lacks_file(&verdict)),
        }
    }
}

pub(super) fn compare(
    replay: &mut Replay,
    mut differences: Vec<Difference>,
    goal: Goal,
    started: Instant,
) -> Conclusion {
    let in_shell = run_in_shell(replay, &mut differences, goal);
    if !in_shell.as_ref().is_some_and(|run| goal.is_met_by(run)) {
        replay.in_shell = in_shell;
        return Conclusion::Fails;
    }
    let mut passes_with = |set: &[Difference]| {
        if replay.runs >= MAX_RUNS || started.elapsed() > MAX_TIME {
            return None;
        }
        replay.runs += 1;
        let attempt = run_with(replay, set, goal);
        Some(attempt.is_ok_and(|attempt| goal.is_met_by(&attempt)))
    };
    let (mut needs, is_proven) = match bisect::narrow(&differences, &mut passes_with) {
        Narrowed::Needs(set) => (set, true),
        Narrowed::Suspects(set) => (set, false),
        Narrowed::Flaky => return Conclusion::Flaky,
    };
    let shell = &replay.contexts.shell;
    let only_as_root = needs.iter().any(|need| need.is_secret(shell))
        && needs.iter().any(Difference::lets_secrets_in);
    if only_as_root {
        needs.retain(|need| !need.lets_secrets_in());
    }
    Conclusion::Differs(Cure {
        needs,
        is_proven,
        only_as_root,
        goal,
        paths: Vec::new(),
    })
}

/// Runs it with all of `differences`, less those that turn out to be unsafe or in the way.
fn run_in_shell(
    replay: &mut Replay,
    differences: &mut Vec<Difference>,
    goal: Goal,
) -> Option<Attempt> {
    use Difference::{Container, Namespaces, Terminal, User};
    while !differences.is_empty() {
        let result = run_with(replay, differences, goal);
        replay.runs += usize::from(result.is_ok());
        let mut remove_one_of = |unwanted: &[Difference]| {
            let position = |unwanted| differences.iter().position(|other| other == unwanted);
            let index = unwanted.iter().find_map(position);
            index.map(|index| differences.remove(index)).is_some()
        };
        match result {
            Ok(attempt) => {
                // With a terminal, it may be waiting in a pager.
                let is_waiting = attempt.run.timed_out && !replay.first.run.timed_out;
                // The script may exist only in keepalived's container.
                let is_absent = matches!(attempt.run.end, End::NotStarted(_));
                let retry = is_waiting && remove_one_of(&[Terminal])
                    || is_absent && remove_one_of(&[Container, Namespaces]);
                if !retry {
                    return Some(attempt);
                }
            }
            Err(NotRun::Context(_)) if remove_one_of(&[Terminal]) => {}
            Err(refusal) => {
                replay.refusal = Some(refusal);
                if !remove_one_of(&[User, Container, Namespaces]) {
                    break;
                }
                // Whoever can change the script does not even learn which secrets root has.
                differences.retain(|difference| !difference.is_secret(&replay.contexts.shell));
            }
        }
    }
    None
}

fn run_with(replay: &Replay, differences: &[Difference], goal: Goal) -> Result<Attempt, NotRun> {
    let (mut program, mut context) = (replay.program.clone(), replay.contexts.with(differences));
    if goal == Goal::ReadFiles {
        context.isolation = Isolation::NoNetwork;
        program.argv.retain(|word| word != "--retry");
    }
    attempt::run(&program, &context, replay.limit)
}
