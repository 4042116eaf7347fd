//! Reads keepalived's log.

use super::{Node, Scope};
use crate::format::time::{now, seconds};
use crate::keepalived::config::Config;
use crate::keepalived::log::{Complaint, Log, Move, ProcessLog, Search};

#[derive(Debug, Default)]
pub(crate) struct LogFacts {
    log: Option<Log>,
    /// When the running daemon started, in seconds since 1970.
    started: Option<u64>,
    /// The moves of every instance, the oldest first. Earlier runs are included.
    pub(crate) moves: Vec<Move>,
    /// When the log was read. Under `--root`, the time of its last line.
    pub(crate) now: u64,
}

impl LogFacts {
    /// All that was read, history included; `None` if no log has a line of keepalived's.
    pub(crate) fn whole(&self) -> Option<&Log> {
        self.log.as_ref()
    }

    /// What the daemon of [`LogFacts::run`] complains of.
    pub(crate) fn complaints(&self) -> Vec<Complaint<'_>> {
        self.run().complaints(self.now)
    }

    /// The lines of the daemon that runs, or else of the one that ran last.
    pub(crate) fn run(&self) -> ProcessLog<'_> {
        let log = self.log.as_ref();
        log.map(|log| log.last_run(self.started))
            .unwrap_or_default()
    }
}

pub(crate) fn observe(node: &Node) -> LogFacts {
    if node.scope() == Scope::Lint {
        return LogFacts::default();
    }
    let (installation, is_live) = (&node.installation, node.is_live());
    let daemon = installation.daemon.as_ref();
    let search = Search {
        root: &node.root,
        daemon,
        journal_suffix: is_live.then(|| installation.log_suffix(node.config())),
        // A second reading needs only what has been added.
        with_history: node.log.now == 0,
    };
    let Some(log) = Log::read(&search, node.log.whole()) else {
        return LogFacts {
            now: now(),
            ..LogFacts::default()
        };
    };
    LogFacts {
        started: daemon.and_then(|daemon| daemon.parent.started().map(seconds)),
        moves: log.moves(&|instance, name| may_track(node.config(), instance, name)),
        now: if is_live { now() } else { log.end() },
        log: Some(log),
    }
}

#[cfg(test)]
impl LogFacts {
    /// A log of these messages, each with its time, that is read at `now`.
    pub(crate) fn of(lines: &[(u64, &str)], now: u64) -> Self {
        let log = Log::of(lines);
        let moves = log.moves(&|_, _| true);
        Self {
            log: Some(log),
            started: None,
            moves,
            now,
        }
    }
}

/// Whether a change of the script, link, file or process of this name can move an instance.
///
/// Names that the config lacks are those of an earlier config, which may have joined them.
fn may_track(config: Option<&Config>, instance: &str, name: &str) -> bool {
    let Some((config, instance)) = config.zip(config.and_then(|config| config.instance(instance)))
    else {
        return true;
    };
    let mut users = config.instances.iter().filter(|user| user.depends_on(name));
    let is_known = config.script(name).is_some() || users.clone().next().is_some();
    !is_known || users.any(|user| config.move_together(instance, user))
}
