//! Tries one check: replays it, and examines what it relies on.

mod credentials;
mod history;
mod logging;
mod through_vip;

use std::ffi::OsString;
use std::net::IpAddr;
use std::time::Duration;

use serde_json::Value;

use self::history::History;
use super::check::Check;
use super::finding::{Basis, Finding, FindingId, Severity};
use super::replay::{self, Case, Contexts, Replay, Verdict};
use super::report::{Mark, Report};
use super::selinux::{self, Policy, Signs};
use super::trace::Trace;
use super::watchdog::{READING, Watchdog};
use super::{overview, remark};
use crate::cli;
use crate::format::json::object;
use crate::format::time::{self, millis};
use crate::keepalived::config::Config;
use crate::keepalived::installation::{Installation, RunContext};
use crate::probe;
use crate::reason::Reason;
use crate::report::Output;
use crate::sys::spawn::End;

/// The longest that one run is waited for, whatever keepalived's timeout. It is past apicheck's own.
const LONGEST_RUN: Duration = Duration::from_secs(61);

/// What every trial on this node shares.
pub struct Bench<'a> {
    /// keepalived.
    pub installation: &'a Installation,
    /// Its configuration, if it could be read.
    pub config: Option<&'a Config>,
    /// What scripts inherit from it.
    pub inherited: RunContext,
    /// SELinux, if it confines keepalived.
    pub policy: Option<Policy>,
    /// Who is told how long each stage may take.
    pub watchdog: &'a Watchdog,
}

/// What came of trying a check. Its findings are in the report.
#[derive(Debug, Clone, Default)]
pub struct Trial {
    /// Whether it ran as keepalived runs it.
    pub tried: bool,
    /// Its `check-fails` finding, if the control plane could be the cause.
    pub failure: Option<Finding>,
    /// The reason that apicheck gave.
    pub reason: Option<Reason>,
    /// What it probes, if it is apicheck.
    pub probe: Option<probe::Settings>,
    /// The `replay` member of its JSON.
    replay: Value,
    /// The `state` member of its JSON.
    state: Value,
}

impl Trial {
    /// One that does not take place, and is listed as skipped.
    pub fn skipped(what: String, why: &str, report: &mut Report) -> Self {
        report.findings.skip(what, why);
        Self::default()
    }

    /// That of a link which keepalived starts as another program, such as `killall5`.
    pub fn mistaken(name: &str, report: &mut Report) -> Self {
        let why = "it would start a program that nobody meant";
        Self::skipped(format!("replay of {name}"), why, report)
    }

    /// Completes the JSON of its script.
    pub fn describe(&self, script: &mut Value) {
        script["replay"] = self.replay.clone();
        script["state"] = self.state.clone();
    }
}

/// A finished replay.
struct Replayed {
    contexts: Contexts,
    replay: Replay,
    trace: Option<Trace>,
    limit: Duration,
}

impl Bench<'_> {
    /// Tries a check that guards `vips`. Unless it is apicheck, it runs only with `may_run`.
    pub fn try_out(
        &self,
        check: &Check,
        vips: &[IpAddr],
        may_run: bool,
        report: &mut Report,
    ) -> Trial {
        let name = check.name();
        let options = check.apicheck_options();
        let invocation = options.as_deref().and_then(cli::check::parse);
        let replayed = self.replay(check, may_run || options.is_some(), report);
        let replayed =
            replayed.map_err(|why| report.findings.skip(format!("replay of {name}"), why));
        let replayed = replayed.as_ref().ok();
        let mut trial = replayed.map_or_else(Trial::default, |it| self.conclude(check, it, report));
        trial.probe = invocation
            .as_ref()
            .and_then(|it| it.settings.as_ref().ok())
            .cloned();
        let passed = replayed.filter(|it| it.replay.first.passed());
        if let (Some(passed), Some(options), Some(probe)) = (passed, &options, &trial.probe) {
            trial.replay["through_vip"] = self.through_vip(passed, options, probe, vips, report);
        }
        self.watchdog
            .stage(&format!("the files of {name}"), READING * 2);
        let output = invocation.as_ref().map(|it| &it.output);
        self.surroundings(check, output, replayed, &mut trial, report);
        trial
    }

    fn through_vip(
        &self,
        replayed: &Replayed,
        options: &[OsString],
        probe: &probe::Settings,
        vips: &[IpAddr],
        report: &mut Report,
    ) -> Value {
        let probes = replayed.trace.as_ref().map(|trace| {
            let time = replayed.limit * through_vip::MAX_VIPS as u32 + READING;
            self.watchdog.stage("the probe through the VIP", time);
            let passed = through_vip::Passed {
                options,
                targets: &probe.targets,
                trace,
                context: &replayed.contexts.keepalived,
                limit: replayed.limit,
            };
            through_vip::examine(passed, vips, self.installation.daemon.is_some(), report)
        });
        probes.unwrap_or_default().into()
    }

    /// Examines the state file, SELinux, the credentials and the log.
    fn surroundings(
        &self,
        check: &Check,
        output: Option<&Output>,
        replayed: Option<&Replayed>,
        trial: &mut Trial,
        report: &mut Report,
    ) {
        let (installation, root) = (self.installation, &self.installation.root);
        let replay_passed = replayed.is_some_and(|it| it.replay.first.passed());
        let recorded = output.filter(|it| !it.no_record && check.is_scheduled);
        let file = recorded.and_then(|output| output.state_file.as_deref());
        let mut history = file.map(|file| History::read(installation, check, file));
        if let Some(history) = &mut history {
            if replay_passed {
                history.settle();
            }
            trial.state = history.show(report);
            history.judge_age(report);
        }
        let text = output.map_or_else(|| check.text(root), |_| String::new());
        let ports = match &trial.probe {
            Some(probe) => probe.targets.iter().map(|target| target.port()).collect(),
            None => selinux::ports_in(&text),
        };
        let signs = Signs {
            ports: &ports,
            replay_passed,
            really_passes: history.as_ref().and_then(History::passes_now),
        };
        let mut found = Vec::from_iter(
            self.policy
                .as_ref()
                .and_then(|it| it.judge(root, check, signs)),
        );
        if replay_passed && !found.is_empty() {
            let why = "a domain cannot be entered, so the replay that passed ran outside it";
            report
                .findings
                .skip("replay in keepalived's SELinux domain", why);
        }
        let is_loaded = report
            .findings
            .found
            .iter()
            .all(|it| it.id != FindingId::ReloadNeeded);
        if found.is_empty()
            && replay_passed
            && trial.tried
            && is_loaded
            && installation.daemon.is_some()
        {
            found.extend(history.as_ref().and_then(History::contradiction));
        }
        let credentials = trial
            .probe
            .as_ref()
            .and_then(|it| credentials::load(root, &it.credentials));
        found.extend(match &credentials {
            Some(credentials) => credentials::overprivileged(check, credentials),
            None => credentials::overprivileged_script(check, &text),
        });
        let trace = replayed.and_then(|it| it.trace.as_ref());
        found.extend(credentials::expiring(
            credentials.as_ref(),
            trace,
            time::now(),
        ));
        let output = output.filter(|_| !installation.offline);
        found.extend(output.and_then(|output| logging::unreachable(root, check, output)));
        for finding in found {
            report.findings.add(finding);
        }
    }

    /// The replay, or why there was none.
    fn replay(
        &self,
        check: &Check,
        may_run: bool,
        report: &mut Report,
    ) -> Result<Replayed, String> {
        let (installation, name) = (self.installation, check.name());
        if installation.offline {
            return Err("--root runs and probes nothing".to_owned());
        }
        if !may_run {
            return Err(
                "a script may do harm when it fails, such as stopping keepalived; \
                        read it, then add --run"
                    .to_owned(),
            );
        }
        let first = check
            .command
            .apicheck_arguments()
            .unwrap_or_default()
            .into_iter()
            .next();
        if first.is_some_and(|first| cli::INTERACTIVE.iter().any(|name| first == *name)) {
            return Err("that command of apicheck is not a check".to_owned());
        }
        let identity = &check.identity;
        let contexts = Contexts::new(
            installation,
            &self.inherited,
            identity,
            &mut report.findings,
        );
        let groups = installation.accounts.supplementary_groups(&identity.user);
        let mut groups: Vec<_> = groups.iter().map(|group| group.gid).collect();
        groups.extend(
            installation
                .accounts
                .user(&identity.user)
                .map(|user| user.gid),
        );
        let limit = check.limit.min(LONGEST_RUN);
        let time = replay::longest(limit) + READING;
        self.watchdog.stage(&format!("replay of {name}"), time);
        let announce = || {
            remark(&format!(
                "{name} failed as keepalived runs it; running it at most {} more times to find out why",
                replay::MAX_RUNS - 1
            ));
        };
        let replay = replay::replay(&check.program(), &contexts, &groups, limit, &announce);
        let replay = replay.map_err(|refusal| refusal.to_string())?;
        if replay.first.run.timed_out && limit < check.limit {
            return Err(format!(
                "it was stopped after {}, short of keepalived's timeout",
                millis(limit)
            ));
        }
        let trace = (check.apicheck_options()).and_then(|_| Trace::find(&replay.first.output));
        if let Some(trace) = trace
            .as_ref()
            .filter(|it| !contexts.faithful && it.blames_files())
        {
            return Err(format!("as you, it ends with {}", trace.said()));
        }
        Ok(Replayed {
            contexts,
            replay,
            trace,
            limit,
        })
    }

    /// Puts a replay into the report.
    fn conclude(&self, check: &Check, replayed: &Replayed, report: &mut Report) -> Trial {
        let Replayed {
            contexts,
            replay,
            trace,
            ..
        } = replayed;
        let case = Case {
            check,
            contexts,
            replay,
            accounts: &self.installation.accounts,
            trace: trace.as_ref(),
        };
        let mut findings = case.findings();
        let is_server = trace.as_ref().is_none_or(Trace::blames_server);
        for finding in findings.iter_mut().filter(|_| !contexts.faithful) {
            finding.basis = Basis::Inferred;
            // A script that needs its own user's rights fails for anyone else.
            if trace.is_none() && matches!(replay.verdict, Verdict::Fails(_) | Verdict::Flaky) {
                finding.severity = Severity::Warning;
            }
        }
        let mark = Mark::of(findings.iter().map(|it| it.severity).min());
        report.row(mark, "replay", case.summary());
        trace.iter().for_each(|trace| trace.show(report));
        if let Some(refusal) = &replay.refusal {
            let what = format!("replay of {} as you", check.name());
            report.findings.skip(what, refusal.to_string());
        }
        let mut failure = None;
        for finding in findings {
            let is_failure = finding.id == FindingId::CheckFails && is_server;
            let kept = fold(check, finding, is_server && trace.is_some(), report);
            failure = failure.or(kept.filter(|_| is_failure));
        }
        Trial {
            tried: contexts.faithful,
            failure,
            replay: describe(replayed),
            reason: trace.as_ref().map(|trace| trace.reason),
            ..Trial::default()
        }
    }
}

/// Adds a replay's finding under the fault in the config that explains it, or else returns a copy.
fn fold(
    check: &Check,
    finding: Finding,
    has_own_cause: bool,
    report: &mut Report,
) -> Option<Finding> {
    use FindingId::{
        CheckFails, ScriptArgumentsLost, ScriptExecFails, ScriptShellSyntax, ScriptTimeout,
    };
    let cause = report.findings.found.iter_mut().find(|it| {
        let explains = match (it.id, finding.id) {
            (ScriptArgumentsLost | ScriptShellSyntax, CheckFails) => !has_own_cause,
            (ScriptTimeout, ScriptTimeout) | (ScriptExecFails, ScriptExecFails) => true,
            _ => false,
        };
        let is_in_file = it
            .place
            .as_ref()
            .is_none_or(|place| place.file == check.file());
        explains
            && (is_in_file
                || check
                    .script
                    .is_some_and(|script| overview::is_in(script, it)))
    });
    match cause {
        Some(same) if same.id == finding.id => {
            (same.severity, same.basis) = (same.severity.min(finding.severity), finding.basis);
            same.evidence.extend(finding.evidence);
        }
        Some(cause) => cause.effects.push(Finding {
            place: None,
            fix: None,
            ..finding
        }),
        None => {
            report.findings.add(finding.clone());
            return Some(finding);
        }
    }
    None
}

fn describe(replayed: &Replayed) -> Value {
    let (first, trace) = (&replayed.replay.first, &replayed.trace);
    let exit = match first.run.end {
        End::Exit(code) => code.into(),
        End::Signal(_) | End::NotStarted(_) => Value::Null,
    };
    object(vec![
        ("passed", first.passed().into()),
        ("faithful", replayed.contexts.faithful.into()),
        ("exit", exit),
        ("timed_out", first.run.timed_out.into()),
        ("elapsed_ms", overview::milliseconds(first.run.elapsed)),
        ("output", trace.is_none().then_some(&*first.output).into()),
        ("runs", replayed.replay.runs.into()),
        ("trace", trace.as_ref().map(|it| it.json.clone()).into()),
        ("through_vip", Value::Array(Vec::new())),
    ])
}
