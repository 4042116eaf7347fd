//! The parts of keepalived.conf that decide whether a check runs and what its failure does.

use std::ffi::OsString;
use std::fmt;
use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use super::problem::Problem;

/// The priority of an instance that owns its addresses.
pub const OWNER_PRIORITY: u8 = 255;
/// The priority of an instance that sets none.
pub const DEFAULT_PRIORITY: u8 = 100;

/// A line of a file, as written.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Line {
    /// The path as the node sees it.
    pub file: Arc<Path>,
    /// Counted from 1; 0 stands for the file as a whole.
    pub number: usize,
    /// Its text before any expansion, without the line ending.
    pub text: Arc<str>,
}

impl fmt::Display for Line {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.number {
            0 => write!(f, "{}", self.file.display()),
            number => write!(f, "{}:{number}", self.file.display()),
        }
    }
}

/// A value and the line that set it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Setting<T> {
    /// The value as keepalived understands it.
    pub value: T,
    /// Where it is set.
    pub line: Line,
}

/// A whole configuration, includes and all.
#[derive(Debug, Clone, Default)]
pub struct Config {
    /// The files that were read, the main one first.
    pub files: Vec<PathBuf>,
    /// `script_user`.
    pub script_user: Option<Setting<Account>>,
    /// The line with `enable_script_security`.
    pub script_security: Option<Line>,
    /// `umask`.
    pub umask: Option<u32>,
    /// `net_namespace`.
    pub net_namespace: Option<String>,
    /// The `vrrp_script` blocks, in order.
    pub scripts: Vec<Script>,
    /// The `vrrp_instance` blocks, in order.
    pub instances: Vec<Instance>,
    /// `use_symlink_paths`.
    pub keeps_links: bool,
    /// Whether there is a `virtual_server`, which has health checks of its own.
    pub has_virtual_servers: bool,
    /// The ids that `@id` lines mention.
    pub ids: Vec<String>,
    /// The lines that keepalived would misread, in order.
    pub problems: Vec<Problem>,
    /// A hash of the text, blind to comments, blanks and the division into files.
    pub digest: u64,
}

impl Config {
    /// The problem that stops keepalived from running anything, if there is one.
    pub fn fatal_problem(&self) -> Option<&Problem> {
        self.problems.iter().find(|problem| problem.fatal)
    }
}

/// The operands of `user` or `script_user`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Account {
    /// The user's name.
    pub user: String,
    /// The group's name, if it is not the user's primary one.
    pub group: Option<String>,
}

/// A `vrrp_script` block.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Script {
    /// Its name.
    pub name: String,
    /// The line that opens the block.
    pub line: Line,
    /// The operand of `script`, after the first quoting pass.
    pub command: Option<Setting<OsString>>,
    /// The words after that operand, which keepalived drops without a warning.
    pub lost_words: Option<String>,
    /// `user`.
    pub user: Option<Setting<Account>>,
    /// `interval`.
    pub interval: Option<Setting<Duration>>,
    /// `timeout`.
    pub timeout: Option<Setting<Duration>>,
    /// `weight`.
    pub weight: Option<Setting<Weight>>,
    /// Passes in a row that end a failure.
    pub rise: u32,
    /// Failures in a row that count as one.
    pub fall: u32,
}

impl Script {
    /// The time from one start to the next.
    pub fn period(&self) -> Duration {
        (self.interval.as_ref()).map_or(Duration::from_secs(1), |interval| interval.value)
    }

    /// The time after which keepalived sends SIGTERM.
    pub fn time_limit(&self) -> Duration {
        (self.timeout.as_ref()).map_or(self.period(), |timeout| timeout.value)
    }
}

/// What a script's result does to an instance's priority.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Weight {
    /// Negative applies while failing, positive while passing; 0 puts the instance into FAULT.
    pub amount: i32,
    /// `reverse`.
    pub reverse: bool,
}

/// A `vrrp_instance` block.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Instance {
    /// Its name.
    pub name: String,
    /// The line that opens the block.
    pub line: Line,
    /// `interface`.
    pub interface: Option<String>,
    /// `virtual_router_id`.
    pub router_id: Option<u8>,
    /// `priority`, or keepalived's default.
    pub priority: u8,
    /// `virtual_ipaddress`, then `virtual_ipaddress_excluded`.
    pub addresses: Vec<Setting<IpAddr>>,
    /// `advert_int`.
    pub advert: Duration,
    /// How many adverts it must miss before it takes over.
    pub missed_adverts: u32,
    /// The `nopreempt` line, if keepalived honours it.
    pub nopreempt: Option<Line>,
    /// `preempt_delay`, if keepalived honours it.
    pub preempt_delay: Duration,
    /// The scripts that it names, then those that reach it through its sync group.
    pub tracks: Vec<Track>,
    /// Whether it or its sync group tracks a process, a file or a BFD session.
    pub tracks_other: bool,
}

/// An entry of `track_script`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Track {
    /// The script that it names.
    pub script: Arc<str>,
    /// Its line.
    pub line: Line,
    /// Its own weight or else the script's, with the line that decides it.
    pub weight: Setting<Weight>,
    /// Why keepalived discards it.
    pub ignored: Option<Ignored>,
}

/// Why an entry of `track_script` has no effect.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ignored {
    /// No script of that name is defined above it.
    Undefined,
    /// Something other than `weight N` follows the name.
    BadOption,
    /// It has a weight, and the instance has priority 255.
    Owner,
    /// It has a weight, and the instance is in a sync group that allows none.
    SyncGroup,
}
