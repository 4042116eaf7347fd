//! keepalived's own log. It is untrusted evidence, and only its current run speaks of the present.

mod complaints;
mod event;
mod line;
mod moves;
mod sources;

use std::fmt;
use std::path::{Path, PathBuf};
use std::time::Duration;

pub(crate) use self::complaints::Complaint;
pub(crate) use self::event::{Event, InstanceEvent, ScriptResult, State};
pub(crate) use self::moves::{Cause, Move};
pub(crate) use self::sources::Search;
use super::config::{Config, Script};
use crate::format::text::shell_path;
use crate::format::time::{seconds, timestamp};

/// How far a log's times may lie before the kernel's time for the same event, in seconds.
const CLOCK_SLACK: u64 = 2;

/// One of keepalived's lines.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Entry {
    /// Seconds since 1970.
    pub(crate) time: u64,
    /// The writer, as its own namespace numbers it.
    pid: Option<u32>,
    pub(crate) event: Event,
    pub(crate) text: String,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum LogSource {
    Journal,
    File(PathBuf),
}

/// The end of the log, the oldest line first. It is never empty.
#[derive(Debug, Clone)]
pub(crate) struct Log {
    pub(crate) source: LogSource,
    entries: Vec<Entry>,
}

/// The lines of the VRRP process that runs now, or that ran last. Reloads keep its state.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct ProcessLog<'a> {
    pub(crate) entries: &'a [Entry],
    /// Whether the log goes back to the start of the run.
    pub(crate) is_whole: bool,
}

impl Log {
    /// Reads it from the node's own files, or from the journal. It goes on from an `earlier` reading.
    pub(crate) fn read(search: &Search, earlier: Option<&Self>) -> Option<Self> {
        let mut log = match (sources::read(search), earlier) {
            (Some(mut log), Some(earlier)) if log.end() >= earlier.end() => {
                let start = log.start();
                let history = earlier.entries.iter().take_while(|it| it.time < start);
                log.entries.splice(..0, history.cloned());
                log
            }
            (_, Some(earlier)) => return Some(earlier.clone()),
            (log, None) => log?,
        };
        if let Some(daemon) = search.daemon {
            // Another keepalived, or anyone who can write to syslog, may use the same name meanwhile.
            let pids = daemon.logged_pids();
            let since = daemon.runner().started().map_or(u64::MAX, seconds);
            log.entries.retain(|entry| {
                entry.time <= since.saturating_add(CLOCK_SLACK)
                    || entry.pid.is_none_or(|pid| pids.contains(&pid))
            });
        }
        log.put_births_first();
        log.mark_silent_reloads();
        (!log.entries.is_empty()).then_some(log)
    }

    #[cfg(test)]
    pub(crate) fn of(lines: &[(u64, &str)]) -> Self {
        let entry = |&(time, text)| line::entry(time, Some(1), text);
        let entries = lines.iter().map(entry);
        let (source, entries) = (LogSource::Journal, entries.collect());
        let mut log = Self { source, entries };
        log.mark_silent_reloads();
        log
    }

    /// Releases before 2.0 log a reload only in that a process opens the config again.
    fn mark_silent_reloads(&mut self) {
        let (mut loaded, mut opened) = (0, Vec::new());
        for entry in &mut self.entries {
            let opens = entry.text.starts_with("Opening file ");
            let file = entry.pid.filter(|_| opens).map(|pid| (pid, &entry.text));
            if file.is_some_and(|file| opened.contains(&file) || entry.time > loaded + CLOCK_SLACK)
            {
                entry.event = Event::Reloading;
            }
            if entry.event.begins_or_ends() {
                (loaded, opened) = (entry.time, Vec::new());
            }
            opened.extend(file);
        }
    }

    /// The parent logs a child's start after the fork, by when the child may have logged its state.
    fn put_births_first(&mut self) {
        for index in 0..self.entries.len() {
            let birth = &self.entries[index];
            if birth.event != Event::ChildStarted {
                continue;
            }
            let before = self.entries[..index].iter().rev();
            let early = before.take_while(|entry| {
                !entry.event.begins_or_ends() && entry.time + CLOCK_SLACK >= birth.time
            });
            let first = index - early.count();
            self.entries[first..=index].rotate_right(1);
        }
    }

    pub(crate) fn start(&self) -> u64 {
        self.entries.first().map_or(0, |entry| entry.time)
    }

    pub(crate) fn end(&self) -> u64 {
        self.entries.last().map_or(0, |entry| entry.time)
    }

    /// The lines since the daemon's last start or reload, those of all its VRRP processes.
    pub(crate) fn last_load(&self) -> &[Entry] {
        let is_load = |entry: &Entry| matches!(entry.event, Event::Started | Event::Reloading);
        &self.entries[self.entries.iter().rposition(is_load).unwrap_or(0)..]
    }

    /// Whether there is such a line since the daemon's last start or reload.
    pub(crate) fn has(&self, event: Event) -> bool {
        self.last_load().iter().any(|entry| entry.event == event)
    }

    /// The last run. For a process that `started` later than every line, it is empty.
    pub(crate) fn last_run(&self, started: Option<u64>) -> ProcessLog<'_> {
        let earliest = started.map_or(0, |started| started.saturating_sub(CLOCK_SLACK));
        let is_start = |entry: &Entry| matches!(entry.event, Event::Started | Event::ChildStarted);
        let marked = self.entries.iter().rposition(is_start);
        let dated = self.entries.iter().rposition(|entry| entry.time < earliest);
        let after_dated = dated.map_or(0, |index| index + 1);
        ProcessLog {
            entries: &self.entries[marked.unwrap_or(0).max(after_dated)..],
            is_whole: marked.is_some_and(|marked| marked >= after_dated),
        }
    }

    /// Each time that an instance of this node took or gave up its addresses.
    pub(crate) fn moves(&self, tracks: &dyn Fn(&str, &str) -> bool) -> Vec<Move> {
        moves::find(&self.entries, tracks)
    }
}

impl<'a> ProcessLog<'a> {
    /// The lines since the config was last loaded.
    pub(crate) fn since_load(self) -> &'a [Entry] {
        let is_reload = |entry: &Entry| entry.event == Event::Reloading;
        &self.entries[self.entries.iter().rposition(is_reload).unwrap_or(0)..]
    }

    pub(crate) fn has_ended(self) -> bool {
        let mut events = self.entries.iter().map(|entry| &entry.event);
        events.any(|event| matches!(event, Event::Stopping | Event::Stopped | Event::ChildDied))
    }

    /// The state that an instance last entered, and the line that says so.
    pub(crate) fn state(self, name: &str) -> Option<(State, &'a Entry)> {
        let mut latest_first = self.entries.iter().rev();
        latest_first.find_map(|entry| match entry.about(name)? {
            InstanceEvent::Entered(state) => Some((state, entry)),
            _ => None,
        })
    }

    /// The daemon's last verdict on a script, and the line that gives it.
    pub(crate) fn verdict(self, script: &Script) -> Option<(ScriptResult, &'a Entry)> {
        let operand = script.command.as_ref().map(|it| it.value.to_string_lossy());
        let mut last_run = None;
        for entry in self.entries.iter().rev() {
            match &entry.event {
                Event::Script { name, result } if *name == script.name => {
                    return Some((*result, entry));
                }
                // Before 2.0, a script that has never passed gets no verdict.
                Event::RunFailed { command, result } if operand == Some(command.into()) => {
                    last_run = last_run.or(Some((*result, entry)));
                }
                _ => {}
            }
        }
        last_run
    }

    /// The longest time for which the daemon may still wait for its scripts' first results.
    pub(crate) fn first_results(self, config: &Config) -> Duration {
        let is_awaited = |script: &&Script| self.verdict(script).is_none();
        let awaited = config.scripts.iter().filter(is_awaited);
        awaited.map(Script::time_limit).max().unwrap_or_default()
    }

    /// The line with which the daemon dropped a script when it last loaded its config.
    pub(crate) fn dropped(self, script: &str, program: Option<&Path>) -> Option<&'a Entry> {
        self.since_load().iter().find(|entry| match &entry.event {
            Event::ScriptDropped(name) => name == script,
            Event::NotExecutable(file) => Some(Path::new(file)) == program,
            _ => false,
        })
    }
}

impl Entry {
    /// What it says of the instance of this name.
    pub(crate) fn about(&self, instance: &str) -> Option<InstanceEvent> {
        match &self.event {
            Event::Instance(name, event) if name == instance => Some(*event),
            _ => None,
        }
    }
    /// The line as a quotation in a finding's evidence.
    pub(crate) fn quoted(&self) -> String {
        format!("> {} {}", timestamp(self.time), self.text)
    }
}

impl LogSource {
    /// The command that shows the log.
    pub(crate) fn command(&self) -> String {
        match self {
            Self::Journal => {
                "journalctl -e -t Keepalived -t Keepalived_vrrp -t apicheck".to_owned()
            }
            Self::File(path) => format!("less +G {}", shell_path(path)),
        }
    }
}

impl fmt::Display for LogSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Journal => f.write_str("the journal"),
            Self::File(path) => path.display().fmt(f),
        }
    }
}
