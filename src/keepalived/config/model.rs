//! The parts of keepalived.conf that decide who holds a VIP, and whether a check runs.

use std::ffi::OsString;
use std::net::IpAddr;
use std::path::PathBuf;
use std::time::Duration;

use super::instance::{Instance, Weight};
use super::line::{Line, Setting};
use super::problem::Problem;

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
    pub net_namespace: Option<Setting<String>>,
    /// The line with `dynamic_interfaces`, which lets keepalived wait for an absent interface.
    pub dynamic_interfaces: Option<Line>,
    /// `vrrp_startup_delay`: how long after its start keepalived begins to elect.
    pub startup_delay: Duration,
    /// The `vrrp_script` blocks, in order.
    pub scripts: Vec<Script>,
    /// The `vrrp_track_process` blocks, in order.
    pub processes: Vec<TrackedProcess>,
    /// The `track_file` and `vrrp_track_file` blocks at the top level, in order.
    pub tracked_files: Vec<TrackedFile>,
    /// The `vrrp_instance` blocks, in order.
    pub instances: Vec<Instance>,
    /// The sync groups that keepalived keeps.
    pub sync_groups: Vec<SyncGroup>,
    /// The `virtual_server` blocks, in order.
    pub virtual_servers: Vec<VirtualServer>,
    /// `use_symlink_paths`.
    pub keeps_links: bool,
    /// The ids that `@id` lines mention.
    pub ids: Vec<String>,
    /// The `include` lines whose files are on another machine, and were not read.
    pub left_out: Vec<Line>,
    /// The lines that keepalived would misread, in order.
    pub problems: Vec<Problem>,
    /// A hash of the text, blind to comments, blanks and the division into files.
    pub digest: u64,
}

impl Config {
    /// The addresses of all its instances.
    pub(crate) fn vips(&self) -> Vec<IpAddr> {
        let addresses = self
            .instances
            .iter()
            .flat_map(|instance| &instance.addresses);
        addresses.map(|address| address.ip).collect()
    }

    /// The problem that stops keepalived from running anything, if there is one.
    pub fn fatal_problem(&self) -> Option<&Problem> {
        self.problems.iter().find(|problem| problem.fatal)
    }

    /// The `vrrp_script` of this name.
    pub fn script(&self, name: &str) -> Option<&Script> {
        self.scripts.iter().find(|script| script.name == name)
    }

    /// The `vrrp_instance` of this name.
    pub fn instance(&self, name: &str) -> Option<&Instance> {
        self.instances.iter().find(|instance| instance.name == name)
    }

    /// The `vrrp_track_process` of this name.
    pub fn process(&self, name: &str) -> Option<&TrackedProcess> {
        self.processes.iter().find(|process| process.name == name)
    }

    /// The instance that is meant to be the same virtual router as another node's `theirs`.
    ///
    /// A shared VIP says so best. Failing that, the router id does, or the name.
    pub fn counterpart_of(&self, theirs: &Instance) -> Option<&Instance> {
        let likeness = |ours: &Instance| {
            let mut addresses = ours.addresses.iter();
            [
                addresses.any(|address| theirs.has_address(address.ip)),
                ours.vrid() == theirs.vrid() && ours.is_ipv6 == theirs.is_ipv6,
                ours.name == theirs.name,
            ]
        };
        let best = self.instances.iter().max_by_key(|ours| likeness(ours));
        best.filter(|ours| likeness(ours).contains(&true))
    }

    /// The sync group that an instance belongs to.
    pub fn sync_group_of(&self, instance: &Instance) -> Option<&SyncGroup> {
        let mut groups = self.sync_groups.iter();
        groups.find(|group| group.members.contains(&instance.name))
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
    /// The name that `track_script` uses.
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
    /// The line that sets `fall`.
    pub fall_line: Option<Line>,
    /// The line that closes the block.
    pub end: Option<Line>,
}

impl Script {
    pub(super) fn new(name: String, line: Line) -> Self {
        Self {
            name,
            line,
            command: None,
            lost_words: None,
            user: None,
            interval: None,
            timeout: None,
            weight: None,
            rise: 1,
            fall: 1,
            fall_line: None,
            end: None,
        }
    }

    /// The `script` line, or else the line that opens the block.
    pub fn command_line(&self) -> &Line {
        self.command
            .as_ref()
            .map_or(&self.line, |command| &command.line)
    }

    /// The time from one start to the next.
    pub fn period(&self) -> Duration {
        (self.interval.as_ref()).map_or(Duration::from_secs(1), |interval| interval.value)
    }

    /// The time after which keepalived sends SIGTERM.
    pub fn time_limit(&self) -> Duration {
        (self.timeout.as_ref()).map_or(self.period(), |timeout| timeout.value)
    }
}

/// A `vrrp_track_process` block.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TrackedProcess {
    /// The name that `track_process` uses.
    pub name: String,
    /// The line that opens the block.
    pub line: Line,
    /// The operands of `process`: a program's name, then any parameters.
    pub command: Option<Setting<Vec<String>>>,
    /// `full_command`: the name is compared with `argv[0]`, not with the kernel's short name.
    pub full_command: bool,
    /// How many such processes must run.
    pub quorum: u32,
    /// `delay` or `terminate_delay`: how long keepalived waits for a process to come back.
    pub delay: Duration,
    /// `weight`.
    pub weight: Option<Setting<Weight>>,
}

/// A `track_file` block at the top level.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TrackedFile {
    /// The name that an instance's `track_file` uses.
    pub name: String,
    /// The line that opens the block.
    pub line: Line,
    /// `file`.
    pub path: Option<Setting<PathBuf>>,
    /// `weight`, by which the number in the file is multiplied. The default is 1.
    pub weight: Option<Setting<Weight>>,
}

/// A `vrrp_sync_group` block.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SyncGroup {
    /// The group's name.
    pub name: String,
    /// The line that opens the block.
    pub line: Line,
    /// The names of the instances that move together.
    pub members: Vec<String>,
    /// The line with `sync_group_tracking_weight`, which lets members keep their weights.
    pub allows_weights: Option<Line>,
}

/// A `virtual_server` block: the kernel balances this port, and no process listens on it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct VirtualServer {
    /// The line that opens the block.
    pub line: Line,
    /// The address served; `None` for a firewall mark or a group.
    pub address: Option<IpAddr>,
    /// The port served; `None` for every port.
    pub port: Option<u16>,
}
