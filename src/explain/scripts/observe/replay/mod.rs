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
use super::checks::Check;
use super::denials::{Denial, DenialWatch};
use super::selinux::{Access, Policy, Start};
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
    pub(crate) trace: Option<RunJson>,
    /// What SELinux or AppArmor refused that run.
    pub(crate) denials: Vec<Denial>,
    pub(crate) conclusion: Conclusion,
    pub(crate) runs: usize,
    /// Why the caller's user or files were left out of the comparison, if they were.
    pub(crate) refusal: Option<NotRun>,
    /// The differences that could be why apicheck cannot connect, and that only `--run` may try.
    pub(crate) untried: Vec<Difference>,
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
            runs: 1,
            refusal: None,
            untried: Vec::new(),
            program,
        }
    }

    /// Every run whose output may be shown.
    pub(crate) fn attempts_mut(&mut self) -> impl Iterator<Item = &mut Attempt> {
        let in_shell = match &mut self.conclusion {
            Conclusion::Fails(in_shell) => in_shell.as_mut(),
            _ => None,
        };
        std::iter::once(&mut self.first).chain(in_shell)
    }
}

/// Runs apicheck's check with these options where keepalived runs `check`, but unconfined.
pub(crate) fn run_own_check(node: &Node, check: &Check, options: &[OsString]) -> Option<RunJson> {
    let mut contexts = Contexts::new(node, &check.identity, None);
    let has_profile = contexts.keepalived.sandbox.apparmor.take().is_some();
    let has_more = has_profile || check.is_confined || !contexts.gaps.is_empty();
    if !node.is_live() || !may_send(node, options, has_more) {
        return None;
    }
    let program = Program {
        path: None,
        argv: own_check(options),
    };
    attempt::run(&program, &contexts.keepalived, OWN_RUN)
        .ok()?
        .verdict()
}

/// Whether apicheck may be run with these options, perhaps with more rights than keepalived gives.
fn may_send(node: &Node, options: &[OsString], has_more_rights: bool) -> bool {
    let Some(Ok(settings)) = cli::check::parse(options).map(|parsed| parsed.settings) else {
        return true;
    };
    let files = &settings.credentials;
    let secrets = [
        &files.key,
        &files.cert,
        &files.token_file,
        &files.kubeconfig,
    ];
    // keepalived's mounts can be joined only while it runs this config.
    let is_hidden = |file: &Path| {
        let lacks_it = |other: &Daemon| !other.root().exists(file);
        node.installation.daemon.is_none()
            && node.root.exists(file)
            && (node.sandbox.hides(file) || Daemon::all().iter().any(lacks_it))
    };
    let mut secrets = secrets.into_iter().flatten();
    node.settings.run || !secrets.any(|file| has_more_rights || is_hidden(file))
}

/// Whether apicheck failed because it could not open one of its files.
fn lacks_file(verdict: &RunJson) -> bool {
    matches!(verdict.reason, Reason::FileMissing | Reason::FileDenied)
}

pub(crate) fn observe(
    node: &Node,
    check: &Check,
    selinux: Option<(&Policy, &Access)>,
    watchdog: &Watchdog,
) -> Result<Replay, NotReplayed> {
    let (policy, access) = selinux.unzip();
    permit(node, check, access)?;
    let (started, name) = (Instant::now(), check.label());
    let limit = check.limit.min(LONGEST_RUN);
    // The first run twice, three in the caller's context, and one that starts at the last moment.
    let longest = compare::MAX_TIME + (limit + spawn::OVERRUN) * 6;
    watchdog.stage(&format!("replay of {name}"), longest + READING);
    let domain = policy.and_then(|policy| policy.entrance.clone());
    let mut contexts = Contexts::new(node, &check.identity, domain);
    let program = program(node, check, access, &mut contexts);
    let options = check.apicheck_options();
    let (first, window) = loop {
        let sandbox = &contexts.keepalived.sandbox;
        let has_more = check.is_confined && sandbox.selinux.is_none()
            || contexts.gaps.iter().any(|gap| gap.gives_rights(check));
        if (options.as_ref()).is_some_and(|options| !may_send(node, options, has_more)) {
            return Err(NotReplayed::WouldExceedRights(contexts.gaps));
        }
        let is_confined = sandbox.selinux.is_some() || sandbox.apparmor.is_some();
        let listener = is_confined.then(DenialWatch::start);
        match attempt::run(&program, &contexts.keepalived, limit) {
            Err(NotRun::SecurityModule(error)) if is_confined => {
                contexts.leave_security_module(error);
            }
            Err(refusal) => return Err(NotReplayed::Refused(refusal)),
            Ok(first) => break (first, listener.map(DenialWatch::stop)),
        }
    };
    if first.run.timed_out && limit < check.limit {
        return Err(NotReplayed::TooLong(limit));
    }
    let trace = options.as_ref().and_then(|_| first.verdict());
    if let Some(trace) = &trace
        && !contexts.is_faithful()
        && lacks_file(trace)
    {
        let (gaps, trace) = (contexts.gaps, Box::new(trace.clone()));
        return Err(NotReplayed::NeedsRoot { gaps, trace });
    }
    let mut replay = Replay {
        trace,
        ..Replay::new(program, contexts, limit, first)
    };
    if replay.first.passed() {
        return Ok(replay);
    }
    let mut differences = replay.contexts.differences(node, &check.identity);
    let mut goal = Goal::Pass;
    if options.is_some() {
        differences.retain(Difference::affects_apicheck);
        if replay.trace.as_ref().is_some_and(lacks_file) {
            goal = Goal::ReadFiles;
        } else if !node.settings.run {
            let targets = replay.trace.iter().flat_map(|trace| &trace.targets);
            let is_cut_off = targets.into_iter().any(|target| target.address.is_none());
            differences.retain(|difference| is_cut_off && difference.affects_connections());
            replay.untried.append(&mut differences);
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
        cure.paths = paths::observe(node, check, &replay.first.run.output);
    }
    if let Some(window) = window {
        replay.denials = window.denials(&node.root);
    }
    Ok(replay)
}

fn permit(node: &Node, check: &Check, selinux: Option<&Access>) -> Result<(), NotReplayed> {
    let is_asked_for = node.settings.run || check.script.is_none();
    let arguments = check.command.apicheck_arguments();
    let first = arguments.as_deref().and_then(<[_]>::first);
    if !node.is_live() {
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
    node: &Node,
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
    if is_confined && !node.sandbox.is_container {
        path = copy_of_ourselves(node, &check.command.file());
    }
    if path.is_none() {
        if selinux.is_some_and(|access| access.start != Start::Confined) {
            sandbox.selinux = None;
        }
        if let Some(profile) = sandbox.apparmor.take()
            && !node.sandbox.is_container
        {
            contexts.gaps.push(Gap::OtherExecutable { profile });
        }
    }
    let argv = own_check(&options);
    Program { path, argv }
}

fn copy_of_ourselves(node: &Node, file: &Path) -> Option<PathBuf> {
    let root = &node.installation.root;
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

#[cfg(test)]
impl Replay {
    /// A faithful replay whose first run exited 1.
    pub(crate) fn failed(node: &Node, check: &Check, conclusion: Conclusion) -> Self {
        let mut contexts = Contexts::new(node, &check.identity, None);
        contexts.gaps.clear();
        let run = spawn::Run {
            end: spawn::End::Exit(1),
            timed_out: false,
            elapsed: Duration::ZERO,
            output: Vec::new(),
        };
        let first = Attempt {
            run,
            environment: Vec::new(),
            output: String::new(),
        };
        let program = program(node, check, None, &mut contexts);
        Self {
            conclusion,
            ..Self::new(program, contexts, check.limit, first)
        }
    }
}
