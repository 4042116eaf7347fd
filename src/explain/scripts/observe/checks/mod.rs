//! Examines each check: replays it, and looks at what it relies on and what it has recorded.

pub(crate) mod credentials;
pub(crate) mod missing;
pub(crate) mod question;
pub(crate) mod real_runs;
pub(crate) mod sinks;
pub(crate) mod through_vip;
mod uses;

use std::ffi::OsString;
use std::path::Path;
use std::time::Duration;

use self::credentials::Certificates;
use self::question::{Answers, CheckAnswer};
use self::real_runs::{RealRuns, StateFile};
use self::sinks::Sinks;
use self::through_vip::ThroughVip;
use self::uses::Uses;
use super::{Access, Conclusion, NotReplayed, Replay, ScriptFacts, Scripts, ScriptsFacts, Start};
use crate::explain::model::{Node, Scope};
use crate::explain::watchdog::{READING, Watchdog};
use crate::keepalived::command::KernelCommand;
use crate::keepalived::config::Script;
use crate::keepalived::identity::ScriptIdentity;
use crate::keepalived::vet::Vetting;
use crate::reason::Reason;
use crate::report::Output;
use crate::report::json::RunJson;
use crate::report::state::State;
use crate::sys::spawn::End;
use crate::{cli, probe};

/// The most scripts that one run examines.
pub(crate) const MAX_CHECKS: usize = 16;
/// Seconds that a loaded node may be late by, on top of three intervals and a timeout.
const SLACK: u64 = 5;

#[derive(Debug, Default)]
pub(crate) struct Checks {
    pub(crate) examined: Vec<CheckFacts>,
    pub(crate) left_out: Vec<LeftOut>,
}

/// A script that keepalived runs, and that was not examined.
#[derive(Debug)]
pub(crate) enum LeftOut {
    /// It comes after the first [`MAX_CHECKS`].
    TooMany,
    /// keepalived starts this script's link as another program, such as `killall5`.
    Mistaken(String),
    /// This script's user or command is unknown.
    Unknown(String),
}

/// A script whose command and user are known. [`CheckFacts::examine`] fills in what is observed.
#[derive(Debug)]
pub(crate) struct CheckFacts {
    pub(crate) check: ScriptFacts,
    pub(crate) command: KernelCommand,
    pub(crate) identity: ScriptIdentity,
    /// Whether a healthy node may fail it by design.
    pub(crate) may_fail: bool,
    /// Its options, if it is apicheck.
    pub(crate) options: Option<Vec<OsString>>,
    /// What it probes, if those options are valid.
    pub(crate) probe: Option<probe::Settings>,
    /// Where it reports, if it is apicheck.
    pub(crate) output: Option<Output>,
    pub(crate) uses: Uses,
    /// What SELinux lets it do, where SELinux confines keepalived.
    pub(crate) selinux: Option<Access>,
    pub(crate) replay: Result<Replay, NotReplayed>,
    /// What apicheck gets when it asks what this script asks.
    pub(crate) answers: Answers,
    pub(crate) through_vip: ThroughVip,
    pub(crate) state_file: Option<StateFile>,
    /// `None` if nothing trustworthy says how keepalived's own runs end.
    pub(crate) real_runs: Option<RealRuns>,
    /// What its credential files hold, if they are known and can be read.
    pub(crate) credentials: Option<Certificates>,
    pub(crate) sinks: Sinks,
}

impl Checks {
    pub(crate) fn iter(&self) -> std::slice::Iter<'_, CheckFacts> {
        self.examined.iter()
    }

    pub(crate) fn named(&self, name: &str) -> Option<&CheckFacts> {
        self.iter().find(|facts| facts.check.name() == name)
    }
}

/// The checks to examine, and the scripts that are left out.
pub(crate) fn plan(node: &Node, configured: &Scripts) -> (Vec<CheckFacts>, Vec<LeftOut>) {
    let (mut checks, mut left_out) = (Vec::new(), Vec::new());
    let is_wanted = |script: &&ScriptFacts| match script.vetted.outcome {
        _ if node.scope() == Scope::Lint => false,
        Vetting::Runs | Vetting::Unknown => true,
        Vetting::Untracked => node.settings.script.is_some(),
        Vetting::Dropped | Vetting::ExecFails => false,
    };
    let mut wanted = configured.iter().filter(is_wanted);
    for script in wanted.by_ref().take(MAX_CHECKS) {
        let name = script.name().to_owned();
        match CheckFacts::new(node, script) {
            _ if script.vetted.lost_name().is_some() => left_out.push(LeftOut::Mistaken(name)),
            Some(check) => checks.push(check),
            None => left_out.push(LeftOut::Unknown(name)),
        }
    }
    left_out.extend(wanted.next().map(|_| LeftOut::TooMany));
    (checks, left_out)
}

impl CheckFacts {
    fn new(node: &Node, script: &ScriptFacts) -> Option<Self> {
        let command = script.vetted.command.clone()?;
        let options = command.apicheck_arguments().map(|words| match &words[..] {
            [first, options @ ..] if first == "check" => options.to_vec(),
            _ => words,
        });
        let invocation = options.as_deref().and_then(cli::check::parse);
        Some(Self {
            check: script.clone(),
            command,
            identity: script.vetted.identity.clone()?,
            may_fail: script.may_fail(node),
            options,
            output: invocation.as_ref().map(|parsed| parsed.output.clone()),
            probe: invocation.and_then(|parsed| parsed.settings.ok()),
            uses: Uses::default(),
            selinux: None,
            replay: Err(NotReplayed::NotAllowed),
            answers: Answers::default(),
            through_vip: ThroughVip::default(),
            state_file: None,
            real_runs: None,
            credentials: None,
            sinks: Sinks::default(),
        })
    }

    /// Each observer sees what those above it have found.
    pub(crate) fn examine(&mut self, node: &Node, scripts: &ScriptsFacts, watchdog: &Watchdog) {
        let files_stage = format!("the files of {}", self.check.name());
        watchdog.stage(&files_stage, READING);
        self.uses = uses::observe(&node.installation, self);
        let policy = scripts.selinux.as_ref();
        self.selinux = policy.map(|policy| Access::of(policy, &node.installation.root, self));
        self.replay = super::replay::observe(node, self, watchdog);
        if let (None, Ok(replay)) = (&self.options, &mut self.replay) {
            replay.run_traced(watchdog);
        }
        self.through_vip = through_vip::observe(node, self).unwrap_or_default();
        self.answers = question::observe(node, &scripts.configured, self, watchdog);
        watchdog.stage(&files_stage, READING * 2);
        (self.state_file, self.real_runs) = real_runs::observe(node, self);
        self.sinks = sinks::observe(node, self).unwrap_or_default();
        self.credentials = credentials::observe(node, self);
    }

    /// Whether `path` is the program that the command starts, or its script.
    pub(crate) fn is_own_file(&self, path: &Path) -> bool {
        self.command.file() == path || self.uses.shell_script.as_deref() == Some(path)
    }

    /// The age, in seconds, past which a file that each run writes is stale.
    pub(crate) fn stale_after(&self) -> u64 {
        let period = self.check.block().map_or(Duration::ZERO, Script::period);
        (period * 3 + self.check.limit).as_secs() + SLACK
    }

    /// Whether it ran as keepalived runs it.
    pub(crate) fn was_tried(&self) -> bool {
        matches!(&self.replay, Ok(replay) if replay.contexts.is_faithful())
    }

    pub(crate) fn replay_passed(&self) -> bool {
        matches!(&self.replay, Ok(replay) if replay.first.passed())
    }

    /// The replay, if it failed in keepalived's context and nothing from the caller's helped.
    pub(crate) fn incurable(&self) -> Option<&Replay> {
        let replay = self.replay.as_ref().ok();
        replay.filter(|replay| matches!(replay.conclusion, Conclusion::Fails))
    }

    /// Whether it stays in keepalived's SELinux domain.
    pub(crate) fn is_confined(&self) -> bool {
        matches!(&self.selinux, Some(access) if access.start == Start::Confined)
    }

    /// Whether the replay ran inside the SELinux domain that keepalived would give it.
    pub(crate) fn was_replayed_confined(&self) -> bool {
        matches!(&self.replay, Ok(replay) if replay.contexts.keepalived.sandbox.selinux.is_some())
    }

    /// Whether keepalived's own runs pass, if anything trustworthy says.
    pub(crate) fn passes_under_keepalived(&self) -> Option<bool> {
        Some(self.real_runs.as_ref()?.passes)
    }

    /// Its state file, if keepalived's own runs have written that of late.
    pub(crate) fn trusted_state(&self) -> Option<&State> {
        let state = self.state_file.as_ref()?.state.as_ref().ok();
        state.filter(|_| matches!(self.real_runs, Some(RealRuns { logged: None, .. })))
    }

    /// What a replayed apicheck printed.
    pub(crate) fn trace(&self) -> Option<&RunJson> {
        self.replay.as_ref().ok()?.trace.as_ref()
    }

    /// The first of a script's questions to which apicheck got a failure, with that failure.
    pub(crate) fn failed_question(&self) -> Option<(&CheckAnswer, &RunJson)> {
        (self.answers.asked.iter()).find_map(|answer| Some((answer, answer.failure()?)))
    }

    /// Why a replayed apicheck exited as it did, or why a script's question fails.
    pub(crate) fn reason(&self) -> Option<Reason> {
        let asked = self.failed_question().map(|(_, verdict)| verdict);
        Some(self.trace().or(asked)?.reason)
    }

    /// Whether it was not replayed, and keepalived's own runs of it fail.
    pub(crate) fn fails_untried(&self) -> bool {
        use NotReplayed::{NotAllowed, Refused, WouldExceedRights};
        let is_untried = matches!(
            self.replay,
            Err(NotAllowed | Refused(_) | WouldExceedRights(_))
        );
        is_untried && self.passes_under_keepalived() == Some(false)
    }

    /// Whether it fails in every context, in a way that an apiserver could be the cause of.
    pub(crate) fn fails_at_server(&self) -> bool {
        let run = self.incurable().map(|replay| &replay.first.run);
        let fails = run.is_some_and(|run| !run.timed_out && !matches!(run.end, End::NotStarted(_)));
        let is_past_setup =
            |reason: Reason| (Reason::Dns.code()..Reason::Killed.code()).contains(&reason.code());
        let gets_good_answers = !self.answers.asked.is_empty() && self.failed_question().is_none();
        (fails || self.fails_untried())
            && !self.may_fail
            && !self.check.reading.asks_another_server()
            && !gets_good_answers
            && self.reason().is_none_or(is_past_setup)
    }
}
