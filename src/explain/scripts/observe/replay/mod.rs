//! Runs a check as keepalived would and as the caller would, and finds what separates the two.

mod attempt;
mod bisect;
mod compare;
mod contexts;
pub(crate) mod difference;
mod safety;
mod traced;

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

pub(crate) use self::attempt::{Attempt, Refusal};
pub(crate) use self::compare::{Conclusion, Cure};
pub(crate) use self::contexts::{Contexts, Gap};
use super::checks::Check;
use super::denials::{Denial, Listener};
use super::selinux::{Access, Start};
use crate::cli;
use crate::explain::facts::Facts;
use crate::explain::remark;
use crate::explain::watchdog::{READING, Watchdog};
use crate::format::json;
use crate::reason::Reason;
use crate::report::json::Verdict;
use crate::sys::spawn::{self, Program};

/// The longest that one run is waited for, whatever keepalived's timeout. It is past apicheck's own.
const LONGEST_RUN: Duration = Duration::from_secs(61);

/// The time for a run of our own check with its default deadline.
const OWN_RUN: Duration = Duration::from_secs(5);

#[derive(Debug)]
pub(crate) struct Replay {
    pub(crate) contexts: Contexts,
    /// The time that each run was given.
    pub(crate) limit: Duration,
    /// The first run, in keepalived's context.
    pub(crate) first: Attempt,
    /// What that run printed, if the check is apicheck. `--help` and `--version` print none.
    pub(crate) trace: Option<Verdict>,
    /// What SELinux or AppArmor refused that run.
    pub(crate) denials: Vec<Denial>,
    pub(crate) conclusion: Conclusion,
    pub(crate) runs: usize,
    /// Why the caller's user or files were left out of the comparison, if they were.
    pub(crate) refusal: Option<Refusal>,
    program: Program,
}

#[derive(Debug)]
pub(crate) enum NotReplayed {
    /// This form of `explain` runs nothing.
    Offline,
    /// It is not apicheck, and `--run` was not given.
    NotAllowed,
    /// It is a command of apicheck other than the check.
    NotACheck,
    /// SELinux does not let keepalived start it.
    Forbidden,
    Refused(Refusal),
    /// It was still running after this long, which is short of keepalived's timeout.
    TooLong(Duration),
    /// It failed on a file, and was not run as its own user or in its own file system.
    NeedsRoot {
        gaps: Vec<Gap>,
        trace: Box<Verdict>,
    },
}

/// Runs our own check with these options where keepalived runs `check`, but unconfined.
pub(crate) fn run_own_check(facts: &Facts, check: &Check, options: &[OsString]) -> Option<Verdict> {
    if !facts.is_live() {
        return None;
    }
    let mut context = Contexts::new(facts, &check.identity).keepalived;
    (context.sandbox.selinux, context.sandbox.apparmor) = (None, None);
    let program = Program {
        path: None,
        argv: own_check(options),
    };
    trace(&attempt::run(&program, &context, OWN_RUN).ok()?)
}

pub(crate) fn observe(
    facts: &Facts,
    check: &Check,
    selinux: Option<&Access>,
    watchdog: &Watchdog,
) -> Result<Replay, NotReplayed> {
    permit(facts, check, selinux)?;
    let (started, name) = (Instant::now(), check.name());
    let limit = check.limit.min(LONGEST_RUN);
    // The first run twice, three in the caller's context, and one that starts at the last moment.
    let longest = compare::MAX_TIME + (limit + spawn::OVERRUN) * 6;
    watchdog.stage(&format!("replay of {name}"), longest + READING);
    let mut contexts = Contexts::new(facts, &check.identity);
    let program = program(facts, check, selinux, &mut contexts);
    let sandbox = &contexts.keepalived.sandbox;
    let is_confined = sandbox.selinux.is_some() || sandbox.apparmor.is_some();
    let mut listener = is_confined.then(Listener::start);
    let first = match attempt::run(&program, &contexts.keepalived, limit) {
        Err(Refusal::SecurityModule(error)) => {
            listener = None;
            contexts.leave_security_module(error);
            attempt::run(&program, &contexts.keepalived, limit)
        }
        result => result,
    };
    let first = first.map_err(NotReplayed::Refused)?;
    let window = listener.map(Listener::stop);
    if first.run.timed_out && limit < check.limit {
        return Err(NotReplayed::TooLong(limit));
    }
    let is_apicheck = check.apicheck_options().is_some();
    let trace = if is_apicheck { trace(&first) } else { None };
    if let Some(trace) = &trace
        && !contexts.is_faithful()
        && matches!(trace.reason, Reason::FileMissing | Reason::FileDenied)
    {
        let (gaps, trace) = (contexts.gaps, Box::new(trace.clone()));
        return Err(NotReplayed::NeedsRoot { gaps, trace });
    }
    let mut replay = Replay {
        contexts,
        limit,
        first,
        trace,
        denials: Vec::new(),
        conclusion: Conclusion::Passes,
        runs: 1,
        refusal: None,
        program,
    };
    if replay.first.passed() {
        return Ok(replay);
    }
    let mut differences = replay.contexts.differences(facts, &check.identity);
    if is_apicheck {
        differences.retain(difference::Difference::affects_apicheck);
    }
    if !differences.is_empty() {
        let more = compare::MAX_RUNS - 1;
        remark(&format!(
            "{name} failed as keepalived runs it; running it at most {more} more times to find out why"
        ));
    }
    replay.conclusion = compare::compare(&mut replay, differences, started);
    if let Some(window) = window {
        replay.denials = window.denials(&facts.root);
    }
    Ok(replay)
}

fn permit(facts: &Facts, check: &Check, selinux: Option<&Access>) -> Result<(), NotReplayed> {
    let is_asked_for = facts.settings.run || check.script.is_none();
    let arguments = check.command.apicheck_arguments();
    let first = arguments.as_deref().and_then(<[_]>::first);
    if !facts.is_live() {
        Err(NotReplayed::Offline)
    } else if selinux.is_some_and(|access| matches!(access.start, Start::Refused(_))) {
        Err(NotReplayed::Forbidden)
    } else if arguments.is_none() && !is_asked_for {
        Err(NotReplayed::NotAllowed)
    } else if first.is_some_and(|first| cli::INTERACTIVE.iter().any(|name| first == name)) {
        Err(NotReplayed::NotACheck)
    } else {
        Ok(())
    }
}

/// What to run. apicheck is our own executable, whatever file the command names.
///
/// A security module goes by the file, though. So the named file runs if it is a copy of ours, and
/// otherwise ours is put where the module would put that file, as far as the module says.
fn program(
    facts: &Facts,
    check: &Check,
    selinux: Option<&Access>,
    contexts: &mut Contexts,
) -> Program {
    let Some(options) = check.apicheck_options() else {
        return Program {
            path: Some(check.command.program().to_owned()),
            argv: check.command.argv(),
        };
    };
    let sandbox = &mut contexts.keepalived.sandbox;
    let is_confined = sandbox.selinux.is_some() || sandbox.apparmor.is_some();
    let mut path = None;
    if is_confined && !facts.sandbox.is_container {
        path = copy_of_ourselves(facts, &check.command.file());
    }
    if path.is_none() {
        if selinux.is_some_and(|access| access.start != Start::Confined) {
            sandbox.selinux = None;
        }
        if let Some(profile) = sandbox.apparmor.take()
            && !facts.sandbox.is_container
        {
            contexts.gaps.push(Gap::OtherExecutable { profile });
        }
    }
    let argv = own_check(&options);
    Program { path, argv }
}

fn copy_of_ourselves(facts: &Facts, file: &Path) -> Option<PathBuf> {
    let root = &facts.installation.root;
    if !file.is_absolute() || safety::writable_part(root, Path::new("/"), file, &[]).is_some() {
        return None;
    }
    let ours = fs::read("/proc/self/exe").ok()?;
    (root.read(file, ours.len()).ok()? == ours).then(|| file.to_owned())
}

/// The check, made to print its trace and record nothing.
///
/// The subcommand comes first, so that no option can turn it into `explain` or `init`.
fn own_check(options: &[OsString]) -> Vec<OsString> {
    let head = ["apicheck", "check", "--json", "--no-record"].map(OsString::from);
    [&head, options].concat()
}

fn trace(attempt: &Attempt) -> Option<Verdict> {
    let output = String::from_utf8_lossy(&attempt.run.output);
    (output.lines()).find_map(|line| json::parse(line).ok())
}
