//! Runs a check as keepalived would and as the caller would, and finds what separates the two.
//!
//! Without `--run`, only apicheck's own check is run. It then sends nothing that it could not send
//! under keepalived: a run that has more rights has no network.

mod attempt;
mod bisect;
mod compare;
mod contexts;
pub(crate) mod difference;
pub(crate) mod paths;
mod safety;
mod traced;

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

pub(crate) use self::attempt::{Attempt, NotRun};
pub(crate) use self::compare::{Conclusion, Cure, Goal};
pub(crate) use self::contexts::{Contexts, Gap};
use self::difference::Difference;
use super::denials::{Denial, DenialWatch};
use super::{CheckFacts, Start};
use crate::cli;
use crate::explain::model::Node;
use crate::explain::remark;
use crate::explain::watchdog::{READING, Watchdog};
use crate::keepalived::daemon::Daemon;
use crate::reason::Reason;
use crate::report::json::RunJson;
use crate::sys::spawn::{self, Program};

/// The longest that one run is waited for, whatever keepalived's timeout. It is past apicheck's own.
const LONGEST_RUN: Duration = Duration::from_secs(61);

/// The time for a run of apicheck with its default deadline.
const OWN_RUN: Duration = Duration::from_secs(5);

#[derive(Debug)]
pub(crate) struct Replay {
    pub(crate) contexts: Contexts,
    /// The time that each run was given.
    pub(crate) limit: Duration,
    /// The first run, in keepalived's context.
    pub(crate) first: Attempt,
    /// What that run printed, if the check is apicheck. `--help` and `--version` print none.
    pub(crate) trace: Option<RunJson>,
    /// What SELinux or AppArmor refused that run.
    pub(crate) denials: Vec<Denial>,
    pub(crate) conclusion: Conclusion,
    /// If it fails everywhere, the run with the most of the caller's context.
    pub(crate) in_shell: Option<Attempt>,
    /// What a script that fails everywhere printed under `-x`. It is never shown.
    pub(super) traced: Option<String>,
    pub(crate) runs: usize,
    /// Why the caller's user or files were left out of the comparison, if they were.
    pub(crate) refusal: Option<NotRun>,
    /// Whether a difference that only `--run` may try could be why apicheck cannot connect.
    pub(crate) has_untried: bool,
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
    Refused(NotRun),
    /// It would send a credential, and keepalived's limits on it cannot all be reproduced.
    WouldExceedRights(Vec<Gap>),
    /// It was still running after this long, which is short of keepalived's timeout.
    TooLong(Duration),
    /// It failed on a file, and was not run as its own user or in its own file system.
    NeedsRoot {
        gaps: Vec<Gap>,
        trace: Box<RunJson>,
    },
}

impl Replay {
    fn new(program: Program, contexts: Contexts, limit: Duration, first: Attempt) -> Self {
        Self {
            contexts,
            limit,
            first,
            trace: None,
            denials: Vec::new(),
            conclusion: Conclusion::Passes,
            in_shell: None,
            traced: None,
            runs: 1,
            refusal: None,
            has_untried: false,
            program,
        }
    }
}

/// Runs apicheck's check with these options where keepalived runs `check`, but unconfined.
pub(crate) fn run_own_check(
    node: &Node,
    check: &CheckFacts,
    options: &[OsString],
) -> Option<RunJson> {
    let mut contexts = Contexts::new(node, &check.identity, None);
    let has_profile = contexts.keepalived.sandbox.apparmor.take().is_some();
    let has_more = has_profile || contexts.gives_more_rights(check.is_confined());
    if !node.is_live() || !may_send(node, options, has_more) {
        return None;
    }
    let attempt = attempt::run(&own_check(None, options), &contexts.keepalived, OWN_RUN);
    attempt.ok()?.verdict()
}

/// Whether apicheck may be run with these options, perhaps with more rights than keepalived gives.
fn may_send(node: &Node, options: &[OsString], has_more_rights: bool) -> bool {
    let Some(Ok(settings)) = cli::check::parse(options).map(|parsed| parsed.settings) else {
        return true;
    };
    let files = &settings.credentials;
    let secrets = [&files.key, &files.cert, &files.token_file];
    // keepalived's mounts can be joined only while it runs this config.
    let is_hidden = |file: &Path| {
        let lacks_it = |other: &Daemon| !other.root().exists(file);
        node.installation.daemon.is_none()
            && node.root.exists(file)
            && (node.sandbox.hides(file) || Daemon::all().iter().any(lacks_it))
    };
    let mut secrets = secrets.into_iter().chain([&files.kubeconfig]).flatten();
    node.settings.run || !secrets.any(|file| has_more_rights || is_hidden(file))
}

/// Whether apicheck failed because it could not open one of its files.
fn lacks_file(verdict: &RunJson) -> bool {
    matches!(verdict.reason, Reason::FileMissing | Reason::FileDenied)
}

pub(crate) fn observe(
    node: &Node,
    examined: &CheckFacts,
    watchdog: &Watchdog,
) -> Result<Replay, NotReplayed> {
    permit(node, examined)?;
    let (started, name) = (Instant::now(), examined.check.label());
    let limit = examined.check.limit.min(LONGEST_RUN);
    // The first run twice, three in the caller's context, and one that starts at the last moment.
    let longest = compare::MAX_TIME + (limit + spawn::OVERRUN) * 6;
    watchdog.stage(&format!("replay of {name}"), longest + READING);
    let mut replay = first_run(node, examined, limit)?;
    if replay.first.passed() {
        return Ok(replay);
    }
    if replay.first.run.timed_out && limit < examined.check.limit {
        return Err(NotReplayed::TooLong(limit));
    }
    let mut differences = replay.contexts.differences(node, &examined.identity);
    let mut goal = Goal::Pass;
    if examined.options.is_some() {
        differences.retain(Difference::affects_apicheck);
        if let Some(trace) = replay.trace.as_ref().filter(|trace| lacks_file(trace)) {
            if !replay.contexts.is_faithful() {
                let (gaps, trace) = (replay.contexts.gaps, Box::new(trace.clone()));
                return Err(NotReplayed::NeedsRoot { gaps, trace });
            }
            goal = Goal::ReadFiles;
        } else if !node.settings.run {
            let mut targets = replay.trace.iter().flat_map(|trace| &trace.targets);
            let is_cut_off = targets.any(|target| target.address.is_none());
            replay.has_untried =
                is_cut_off && differences.iter().any(Difference::affects_connections);
            differences.clear();
        }
    }
    if !differences.is_empty() {
        let more = compare::MAX_RUNS - 1;
        remark(&format!(
            "{name} failed as keepalived runs it. To find out why, it is run at most {more} more times"
        ));
    }
    replay.conclusion = compare::compare(&mut replay, differences, goal, started);
    if let Conclusion::Differs(cure) = &mut replay.conclusion {
        cure.paths = paths::observe(node, examined, &replay.first.run.output);
    }
    Ok(replay)
}

fn permit(node: &Node, examined: &CheckFacts) -> Result<(), NotReplayed> {
    let is_asked_for = node.settings.run || examined.check.block().is_none();
    let arguments = examined.command.apicheck_arguments();
    let first = arguments.as_deref().and_then(<[_]>::first);
    let start = examined.selinux.as_ref().map(|access| &access.start);
    if !node.is_live() {
        Err(NotReplayed::Offline)
    } else if matches!(start, Some(Start::Refused(_))) {
        Err(NotReplayed::Forbidden)
    } else if arguments.is_none() && !is_asked_for {
        Err(NotReplayed::NotAllowed)
    } else if first.is_some_and(|first| cli::INTERACTIVE.iter().any(|name| first == name)) {
        Err(NotReplayed::NotACheck)
    } else {
        Ok(())
    }
}

/// Runs it in keepalived's context, less any domain or profile that the kernel refuses.
fn first_run(node: &Node, examined: &CheckFacts, limit: Duration) -> Result<Replay, NotReplayed> {
    let domain = (examined.selinux.as_ref()).and_then(|access| access.policy.entrance.clone());
    let mut contexts = Contexts::new(node, &examined.identity, domain);
    let (program, options) = (program(node, examined, &mut contexts), &examined.options);
    loop {
        let has_more = contexts.gives_more_rights(examined.is_confined());
        if matches!(options, Some(options) if !may_send(node, options, has_more)) {
            return Err(NotReplayed::WouldExceedRights(contexts.gaps));
        }
        let watch = contexts.has_security_module().then(DenialWatch::start);
        match attempt::run(&program, &contexts.keepalived, limit) {
            Err(NotRun::SecurityModule(error)) if watch.is_some() => {
                contexts.leave_security_module(error);
            }
            Err(refusal) => return Err(NotReplayed::Refused(refusal)),
            Ok(first) => {
                let watch = watch.filter(|_| !first.passed());
                return Ok(Replay {
                    trace: options.as_ref().and_then(|_| first.verdict()),
                    denials: watch.map_or(Vec::new(), |watch| watch.stop(&node.root)),
                    ..Replay::new(program, contexts, limit, first)
                });
            }
        }
    }
}

/// What to run. apicheck is this very executable, whatever file the command names.
///
/// A security module goes by the file, though. So the named file runs if it is a copy of this one,
/// and otherwise this one is put where the module would put that file, as far as the module says.
fn program(node: &Node, examined: &CheckFacts, contexts: &mut Contexts) -> Program {
    let (command, is_container) = (&examined.command, node.sandbox.is_container);
    let Some(options) = &examined.options else {
        let (path, argv) = (Some(command.program().to_owned()), command.argv());
        return Program { path, argv };
    };
    if contexts.has_security_module() && !is_container && is_this_program(node, &command.file()) {
        return own_check(Some(command.file()), options);
    }
    let sandbox = &mut contexts.keepalived.sandbox;
    sandbox.selinux.take_if(|_| !examined.is_confined());
    if let Some(profile) = sandbox.apparmor.take().filter(|_| !is_container) {
        contexts.gaps.push(Gap::OtherExecutable { profile });
    }
    own_check(None, options)
}

/// Whether `file` has this executable's bytes, and only root can change it.
fn is_this_program(node: &Node, file: &Path) -> bool {
    let root = &node.installation.root;
    let is_same = |own: Vec<u8>| root.read(file, own.len()).is_ok_and(|bytes| bytes == own);
    file.is_absolute()
        && safety::writable_part(root, Path::new("/"), file, &[]).is_none()
        && fs::read("/proc/self/exe").is_ok_and(is_same)
}

/// The check, made to print its trace and record nothing.
///
/// The subcommand comes first, so that no option can turn it into `explain` or `init`.
fn own_check(path: Option<PathBuf>, options: &[OsString]) -> Program {
    let head = ["apicheck", "check", "--json", "--no-record"].map(OsString::from);
    let argv = [&head, options].concat();
    Program { path, argv }
}

#[cfg(test)]
impl Replay {
    /// A faithful replay whose first run exited 1.
    pub(crate) fn failed(node: &Node, check: &CheckFacts, conclusion: Conclusion) -> Self {
        let mut contexts = Contexts::new(node, &check.identity, None);
        contexts.gaps.clear();
        let run = spawn::Run {
            end: spawn::End::Exit(1),
            timed_out: false,
            elapsed: Duration::ZERO,
            output: Vec::new(),
        };
        let (environment, program) = (Vec::new(), program(node, check, &mut contexts));
        let first = Attempt { run, environment };
        Self {
            conclusion,
            ..Self::new(program, contexts, check.check.limit, first)
        }
    }
}
