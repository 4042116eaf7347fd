//! What the state file says of the runs that keepalived really made. It is untrusted evidence.

use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::thread;
use std::time::{Duration, Instant};

use serde_json::Value;

use super::logging;
use crate::explain::check::Check;
use crate::explain::finding::{Finding, FindingId, Severity, as_fix};
use crate::explain::report::Report;
use crate::format::json::object;
use crate::format::text::{clip, read_capped};
use crate::format::time::{self, millis, span, timestamp};
use crate::keepalived::installation::Installation;
use crate::report::state::{MAX_STATE, State, Transition};

/// How many transitions before the present one open the report.
const SHOWN: usize = 3;
/// Seconds that a loaded node may be late by, on top of three intervals and a timeout.
const SLACK: u64 = 5;
/// The longest wait for keepalived's next run.
const PATIENCE: Duration = Duration::from_secs(10);

/// A check's state file.
pub struct History<'a> {
    installation: &'a Installation,
    check: &'a Check<'a>,
    file: &'a Path,
    /// Its contents and its owner.
    read: io::Result<(State, u32)>,
    /// When it was read.
    now: u64,
}

impl<'a> History<'a> {
    /// Reads the file as keepalived's scripts see it.
    pub fn read(installation: &'a Installation, check: &'a Check<'a>, file: &'a Path) -> Self {
        let read = installation.root.open(file).and_then(|opened| {
            let owner = opened.metadata()?.uid();
            let state = State::parse(&read_capped(opened, MAX_STATE)?);
            Ok((state.map_err(|it| io::Error::other(it.to_string()))?, owner))
        });
        Self {
            installation,
            check,
            file,
            read,
            now: time::now(),
        }
    }

    /// Waits for keepalived's next run while the file shows a failure, which may have just ended.
    pub fn settle(&mut self) {
        let (started, since) = (Instant::now(), time::now());
        while self.passes_now() == Some(false)
            && self.state().is_some_and(|state| state.last_run <= since)
            && started.elapsed() < PATIENCE
        {
            thread::sleep(Duration::from_millis(100));
            *self = Self::read(self.installation, self.check, self.file);
        }
    }

    /// Whether the check passes under keepalived, if the file is fit to say.
    pub fn passes_now(&self) -> Option<bool> {
        let (state, owner) = self.read.as_ref().ok()?;
        let parent = &state.context.parent_name;
        let is_keepalived = parent.starts_with("keepalived")
            || parent == "sh" && self.installation.version().uses_shell();
        let is_own = [0, self.check.identity.uid].contains(owner);
        let is_fresh = self.now.abs_diff(state.last_run) <= self.grace();
        let counts = is_keepalived && (self.installation.offline || is_own && is_fresh);
        Some(state.transitions.last().filter(|_| counts)?.exit == 0)
    }

    /// Opens the report with the recent transitions, and returns the JSON.
    pub fn show(&self, report: &mut Report) -> Value {
        let state = match &self.read {
            Ok((state, _)) => state,
            Err(error) => {
                if error.kind() != ErrorKind::NotFound {
                    let what = format!("the state file {}", self.file.display());
                    report.findings.skip(what, error.to_string());
                }
                return Value::Null;
            }
        };
        let mut until = None;
        for it in state.transitions.iter().rev().take(SHOWN + 1) {
            let (verdict, since) = (verdict(it), timestamp(it.time));
            report.opening.push(match until.replace(it.time) {
                None => {
                    let (name, last_run) = (self.check.name(), self.last_run(state));
                    format!("{name}: {verdict} since {since}\n  {last_run}")
                }
                Some(end) => {
                    let length = span(end.saturating_sub(it.time));
                    format!("  before: {verdict} for {length} from {since}")
                }
            });
        }
        let mut described = serde_json::from_str::<Value>(&state.render()).unwrap_or_default();
        let kept = ["last_run", "transitions", "context"];
        object(kept.map(|name| (name, described[name].take())).into())
    }

    /// Reports a file that a check which keepalived should be running has not written lately.
    pub fn judge_age(&self, report: &mut Report) {
        let Some(finding) = self.staleness() else {
            return;
        };
        // The daemon is not expected to run a config that it has not loaded.
        match (report.findings.found.iter_mut()).find(|it| it.id == FindingId::ReloadNeeded) {
            Some(cause) => cause.effects.push(Finding {
                severity: Severity::Warning,
                fix: None,
                ..finding
            }),
            None => report.findings.add(finding),
        }
    }

    fn staleness(&self) -> Option<Finding> {
        let (installation, script) = (self.installation, self.check.script?);
        let is_old = |time: u64| self.now.saturating_sub(time) > self.grace();
        let daemon = installation.daemon.as_ref();
        let loaded = daemon
            .and_then(|it| it.last_load())
            .map(|it| time::seconds(it.time));
        let (name, file) = (&script.name, self.file.display());
        let seen = match &self.read {
            _ if installation.offline || loaded.is_some_and(|it| !is_old(it)) => return None,
            Ok((state, _)) if is_old(state.last_run) => format!("{file}: {}", self.last_run(state)),
            Err(error) if error.kind() == ErrorKind::NotFound && daemon.is_some() => {
                format!("{file} does not exist")
            }
            _ => return None,
        };
        let (id, identity) = (FindingId::CheckStale, &self.check.identity);
        let directory = self.file.parent()?;
        let (severity, message, fix) = match logging::creation_obstacle(
            &installation.root,
            directory,
            identity,
        ) {
            _ if daemon.is_none() => (
                Severity::Warning,
                format!("nothing is running {name}, since no keepalived has loaded this config"),
                "systemctl start keepalived".to_owned(),
            ),
            Some(obstacle) => {
                let (user, directory) = (&identity.user, directory.display());
                let message = format!("{name} cannot keep its state file: {directory} {obstacle}");
                let fix = format!(
                    "make the directory now, and at every boot:\ninstall -d -o {user} {directory}"
                );
                (Severity::Warning, message, fix)
            }
            None => {
                let every = millis(script.period());
                let message =
                    format!("keepalived is not running {name}, which is due every {every}");
                (Severity::Error, message, as_fix(id.advice()))
            }
        };
        let finding = self.check.finding(id, severity, message).inferred();
        Some(finding.evidence(seen).fix(fix))
    }

    /// The finding for a check that passes when replayed, and goes on failing under keepalived.
    pub fn contradiction(&self) -> Option<Finding> {
        let state = self.state().filter(|_| self.passes_now() == Some(false))?;
        let (last, real) = (state.transitions.last()?, &state.context.identity);
        let expected = &self.check.identity;
        let (id, clause) = match &real.selinux {
            _ if (real.uid, real.gid) != (expected.uid, expected.gid) => {
                let clause = format!(", where it runs as uid {} and gid {}", real.uid, real.gid);
                (FindingId::DiffersUser, clause)
            }
            Some(label) if !label.contains("unconfined") => (
                FindingId::DiffersSelinux,
                format!(", where it runs as {}", clip(label, 100)),
            ),
            _ => (FindingId::CheckFlaky, String::new()),
        };
        let name = self.check.name();
        let message = format!("{name} passes when replayed and fails under keepalived{clause}");
        let said = format!(
            "its state file says {}: {}",
            verdict(last),
            clip(&last.message, 300)
        );
        let finding = self.check.finding(id, Severity::Error, message);
        Some(finding.inferred().evidence(said).fix(as_fix(id.advice())))
    }

    fn state(&self) -> Option<&State> {
        self.read.as_ref().ok().map(|(state, _)| state)
    }

    /// The age, in seconds, past which the file is stale.
    fn grace(&self) -> u64 {
        let period = self.check.script.map_or(Duration::ZERO, |it| it.period());
        (period * 3 + self.check.limit).as_secs() + SLACK
    }

    fn last_run(&self, state: &State) -> String {
        let when = match self.now.checked_sub(state.last_run) {
            Some(age) if !self.installation.offline => format!("{} ago", span(age)),
            _ => format!("at {}", timestamp(state.last_run)),
        };
        let (parent, real) = (
            clip(&state.context.parent_name, 20),
            &state.context.identity,
        );
        let mut text = format!(
            "last run {when} by {parent}, as uid {} gid {}",
            real.uid, real.gid
        );
        text.extend(
            real.selinux
                .iter()
                .map(|label| format!(" in {}", clip(label, 100))),
        );
        text.replace('\n', " ")
    }
}

fn verdict(transition: &Transition) -> String {
    let reason = clip(&transition.reason, 40).replace('\n', " ");
    match transition.exit {
        0 => reason,
        code => format!("{reason} (exit {code})"),
    }
}
