//! Examines each check: replays it, and looks at what it relies on and what it has recorded.

mod check;
pub(crate) mod credentials;
pub(crate) mod logged;
pub(crate) mod missing;
pub(crate) mod question;
pub(crate) mod sinks;
pub(crate) mod state_file;
pub(crate) mod through_vip;

use std::time::Duration;

pub(crate) use self::check::{Check, Uses};
use self::credentials::Certificates;
use self::logged::Logged;
use self::question::{Answers, CheckAnswer};
use self::sinks::Sinks;
use self::state_file::StateFile;
use self::through_vip::ThroughVip;
use super::reading::Scripts;
use super::replay::{self, Conclusion, NotReplayed, Replay};
use super::selinux::{Access, Policy, Start};
use crate::explain::model::{Node, Scope};
use crate::explain::remark;
use crate::explain::watchdog::{READING, Watchdog};
use crate::keepalived::vet::Vetting;
use crate::reason::Reason;
use crate::report::Output;
use crate::report::json::RunJson;
use crate::report::state::State;
use crate::sys::spawn::End;
use crate::{cli, probe};

/// The most scripts that one run examines.
pub(crate) const MAX_CHECKS: usize = 16;
/// The longest wait for keepalived to notice that a check passes again.
const PATIENCE: Duration = Duration::from_secs(15);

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

#[derive(Debug)]
pub(crate) struct CheckFacts {
    pub(crate) check: Check,
    /// What it probes, if it is apicheck with valid options.
    pub(crate) probe: Option<probe::Settings>,
    /// Where it reports, if it is apicheck.
    pub(crate) output: Option<Output>,
    /// What SELinux lets it do, where SELinux confines keepalived.
    pub(crate) selinux: Option<Access>,
    pub(crate) replay: Result<Replay, NotReplayed>,
    /// What our own check gets when it asks what this script asks.
    pub(crate) answers: Answers,
    pub(crate) through_vip: ThroughVip,
    pub(crate) state_file: Option<StateFile>,
    pub(crate) logged: Option<Logged>,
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

    /// Whether there is a check, and every one ran as keepalived runs it.
    pub(crate) fn all_tried(&self) -> bool {
        let is_complete = !self.examined.is_empty() && self.left_out.is_empty();
        is_complete && self.iter().all(CheckFacts::was_tried)
    }
}

impl CheckFacts {
    /// Whether it ran as keepalived runs it.
    pub(crate) fn was_tried(&self) -> bool {
        (self.replay.as_ref()).is_ok_and(|replay| replay.contexts.is_faithful())
    }

    pub(crate) fn replay_passed(&self) -> bool {
        (self.replay.as_ref()).is_ok_and(|replay| replay.first.passed())
    }

    /// Whether the replay ran inside the SELinux domain that keepalived would give it.
    pub(crate) fn was_replayed_confined(&self) -> bool {
        (self.replay.as_ref())
            .is_ok_and(|replay| replay.contexts.keepalived.sandbox.selinux.is_some())
    }

    /// Whether keepalived confines it, and it has passed only where it was not confined.
    pub(crate) fn passed_outside_domain(&self) -> bool {
        self.check.is_confined && self.replay_passed() && !self.was_replayed_confined()
    }

    /// Whether the policy closes something that it uses, and no run has settled the matter.
    ///
    /// A check that fails outside the domain too shows nothing about the domain.
    pub(crate) fn is_stopped_by_selinux(&self) -> bool {
        let is_closed = (self.selinux.as_ref())
            .is_some_and(|access| !access.closed_ports.is_empty() || access.closed_file.is_some());
        let has_no_cure = (self.replay.as_ref())
            .is_ok_and(|replay| matches!(replay.conclusion, Conclusion::Fails(_)));
        is_closed
            && self.passes_under_keepalived() != Some(true)
            && (!self.was_replayed_confined() || has_no_cure)
    }

    /// Its state file, if keepalived's own runs have written that of late.
    pub(crate) fn trusted_state(&self) -> Option<&State> {
        let file = self
            .state_file
            .as_ref()
            .filter(|file| file.passes.is_some());
        file?.state.as_ref().ok()
    }

    /// What a replayed apicheck printed.
    pub(crate) fn trace(&self) -> Option<&RunJson> {
        self.replay.as_ref().ok()?.trace.as_ref()
    }

    /// The first of a script's questions to which our own check got a failure, with that failure.
    pub(crate) fn failed_question(&self) -> Option<(&CheckAnswer, &RunJson)> {
        let mut answers = self.answers.asked.iter();
        answers.find_map(|answer| Some((answer, answer.failure()?)))
    }

    /// What apicheck printed when it was replayed, or when it asked a script's questions.
    pub(crate) fn verdicts(&self) -> impl Iterator<Item = &RunJson> {
        let asked = self
            .answers
            .asked
            .iter()
            .filter_map(|answer| answer.verdict.as_ref());
        self.trace().into_iter().chain(asked)
    }

    /// Why a replayed apicheck exited as it did, or why a script's question fails.
    pub(crate) fn reason(&self) -> Option<Reason> {
        let asked = self.failed_question().map(|(_, verdict)| verdict);
        Some(self.trace().or(asked)?.reason)
    }

    /// Whether it was not replayed, and keepalived's own runs of it fail.
    pub(crate) fn fails_untried(&self) -> bool {
        matches!(
            self.replay,
            Err(NotReplayed::NotAllowed
                | NotReplayed::Refused(_)
                | NotReplayed::WouldExceedRights(_))
        ) && self.passes_under_keepalived() == Some(false)
    }

    /// Whether it fails in every context, in a way that an apiserver could be the cause of.
    pub(crate) fn fails_at_server(&self) -> bool {
        let fails = self.replay.as_ref().map_or(self.fails_untried(), |replay| {
            let run = &replay.first.run;
            let has_ended = !run.timed_out && !matches!(run.end, End::NotStarted(_));
            matches!(replay.conclusion, Conclusion::Fails(_)) && has_ended
        });
        let is_past_setup =
            |reason: Reason| (Reason::Dns.code()..Reason::Killed.code()).contains(&reason.code());
        let gets_good_answers = !self.answers.asked.is_empty() && self.failed_question().is_none();
        fails
            && !self.check.is_bonus
            && !self.check.asks_another_server
            && !gets_good_answers
            && self.reason().is_none_or(is_past_setup)
    }

    /// Whether keepalived has had the time since the replay to notice that the check passes.
    pub(crate) fn has_settled(&self) -> bool {
        match self
            .state_file
            .as_ref()
            .filter(|file| file.passes.is_some())
        {
            Some(file) => file.is_settled,
            None => self.logged.as_ref().is_some_and(|logged| logged.is_settled),
        }
    }

    /// Whether keepalived's own runs pass, if anything trustworthy says.
    pub(crate) fn passes_under_keepalived(&self) -> Option<bool> {
        let recorded = self.state_file.as_ref().and_then(|file| file.passes);
        recorded.or(self.logged.as_ref().map(|logged| logged.passes))
    }
}

/// The checks to examine, and the scripts that are left out.
pub(crate) fn plan(node: &Node, configured: &Scripts) -> (Vec<Check>, Vec<LeftOut>) {
    let (mut checks, mut left_out) = (Vec::new(), Vec::new());
    let wanted = configured
        .iter()
        .filter(|script| match script.vetted.outcome {
            _ if node.scope() == Scope::Lint => false,
            Vetting::Runs | Vetting::Unknown => true,
            Vetting::Untracked => node.settings.script.is_some(),
            Vetting::Dropped | Vetting::ExecFails => false,
        });
    for (index, script) in wanted.enumerate() {
        let name = script.name().to_owned();
        if index == MAX_CHECKS {
            left_out.push(LeftOut::TooMany);
            break;
        }
        match Check::of(node, script) {
            _ if script.vetted.is_mistaken() => left_out.push(LeftOut::Mistaken(name)),
            Some(check) => checks.push(check),
            None => left_out.push(LeftOut::Unknown(name)),
        }
    }
    (checks, left_out)
}

pub(crate) fn examine(
    node: &Node,
    configured: &Scripts,
    policy: Option<&Policy>,
    mut check: Check,
    watchdog: &Watchdog,
) -> CheckFacts {
    let files_stage = format!("the files of {}", check.name());
    watchdog.stage(&files_stage, READING);
    let options = check.apicheck_options();
    let invocation = options.as_deref().and_then(cli::check::parse);
    let output = invocation.as_ref().map(|parsed| parsed.output.clone());
    let probe = invocation.and_then(|parsed| parsed.settings.ok());
    if let Some(probe) = &probe {
        check.uses = credentials::uses(probe);
    }
    let selinux = policy.map(|policy| Access::of(policy, &node.installation.root, &check));
    check.is_confined = (selinux.as_ref()).is_some_and(|access| access.start == Start::Confined);
    let mut replay = replay::observe(node, &check, policy.zip(selinux.as_ref()), watchdog);
    let passed = replay.as_ref().ok().filter(|replay| replay.first.passed());
    let through_vip = match (passed, &probe) {
        (Some(replay), Some(probe)) => through_vip::observe(node, &check, probe, replay),
        _ => ThroughVip::default(),
    };
    let answers = question::observe(node, configured, &check, replay.as_mut().ok(), watchdog);
    let passed = replay.as_ref().ok().filter(|replay| replay.first.passed());
    let asked = answers
        .asked
        .iter()
        .find_map(|answer| cli::check::parse(&answer.options)?.settings.ok());
    watchdog.stage(&files_stage, READING * 2);
    let state_file = (output.as_ref())
        .and_then(|output| state_file::observe(node, &check, output, passed.is_some()));
    let is_recorded = state_file
        .as_ref()
        .is_some_and(|file| file.passes.is_some());
    let logged = logged::observe(node, &check, passed.is_some() && !is_recorded);
    let sinks =
        (output.as_ref()).map(|output| sinks::observe(node, &check, output, selinux.as_ref()));
    CheckFacts {
        credentials: probe
            .as_ref()
            .or(asked.as_ref())
            .and_then(|probe| credentials::observe(node, probe)),
        sinks: sinks.unwrap_or_default(),
        check,
        probe,
        output,
        selinux,
        replay,
        answers,
        through_vip,
        state_file,
        logged,
    }
}

fn announce_wait(check: &Check) {
    let (limit, name) = (PATIENCE.as_secs(), check.label());
    remark(&format!(
        "waiting up to {limit}s for keepalived to run {name} again"
    ));
}

#[cfg(test)]
impl CheckFacts {
    /// A script that was not replayed, and of which nothing else is known.
    pub(crate) fn untried(check: Check) -> Self {
        Self {
            check,
            probe: None,
            output: None,
            selinux: None,
            replay: Err(NotReplayed::NotAllowed),
            answers: Answers::default(),
            through_vip: ThroughVip::default(),
            state_file: None,
            logged: None,
            credentials: None,
            sinks: Sinks::default(),
        }
    }
}
