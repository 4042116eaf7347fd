//! The parts of keepalived.conf that decide who holds a VIP, and whether a check runs.

use std::ffi::OsString;
use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use super::hook::Hook;
use super::instance::{Instance, Track, Tracked, Weight};
use super::line::{Line, Setting};
use super::problem::MisreadLine;
use super::tracking::Tracker;
use super::words::split_comment;
use crate::keepalived::version::Version;

/// A whole configuration, includes and all.
#[derive(Debug, Clone, Default)]
pub struct Config {
    /// The files that were read, the main one first.
    pub(crate) files: Vec<PathBuf>,
    /// What each of `files` held. A pipe cannot be read again, and a file may have changed.
    pub(crate) contents: Vec<Arc<[u8]>>,
    pub(crate) script_user: Option<Setting<Account>>,
    /// The line with `enable_script_security`.
    pub(crate) script_security: Option<Line>,
    pub(crate) umask: Option<u32>,
    pub(crate) net_namespace: Option<String>,
    /// `dynamic_interfaces`, which lets keepalived wait for an absent interface.
    pub(crate) waits_for_interfaces: bool,
    /// `vrrp_startup_delay`: how long after its start keepalived begins to elect.
    pub(crate) startup_delay: Duration,
    /// `vrrp_delay_after_boot`: how long after the machine's start it begins to elect, at the earliest.
    pub(crate) boot_delay: Duration,
    /// `instance`, which becomes a part of the names of keepalived's log tag and pid files.
    pub(crate) daemon_name: Option<String>,
    /// Every `notify` line and its like, in order.
    pub(crate) hooks: Vec<Hook>,
    /// The `vrrp_script` blocks, in order.
    pub scripts: Vec<Script>,
    /// The `vrrp_track_process` blocks, in order.
    pub(crate) processes: Vec<Tracker>,
    /// The `track_file` and `vrrp_track_file` blocks at the top level, in order.
    pub(crate) tracked_files: Vec<Tracker>,
    /// The `vrrp_instance` blocks, in order.
    pub instances: Vec<Instance>,
    /// The sync groups that keepalived keeps.
    pub(crate) sync_groups: Vec<SyncGroup>,
    pub(crate) virtual_servers: Vec<VirtualServer>,
    /// `use_symlink_paths`.
    pub(crate) keeps_links: bool,
    /// The ids that `@id` lines mention.
    pub(crate) ids: Vec<String>,
    /// The lines whose meaning is not known here: includes of files on another machine, and
    /// `unknown_values`. What the config seems to lack may come from them.
    pub(crate) left_out: Vec<Line>,
    /// The lines with an `${_ENV NAME}` of a keepalived whose environment was not seen.
    pub(crate) unknown_values: Vec<Line>,
    /// Whether any line has `${_ENV NAME}`.
    pub(crate) reads_environment: bool,
    /// The lines that keepalived would misread, in order.
    pub problems: Vec<MisreadLine>,
    /// A hash of the text, blind to comments, blanks and the division into files.
    pub(crate) digest: u64,
}

impl Config {
    /// The addresses of all its instances.
    pub(crate) fn vips(&self) -> Vec<IpAddr> {
        let addresses = self.instances.iter().flat_map(|it| &it.addresses);
        addresses.map(|address| address.ip).collect()
    }

    /// The content of one of its files, if that is valid UTF-8 and so can be quoted in a fix.
    pub(crate) fn text_of(&self, file: &Path) -> Option<&str> {
        let index = self.files.iter().position(|known| known == file)?;
        str::from_utf8(&self.contents[index]).ok()
    }

    /// Every line of every file that has more than a comment.
    pub(crate) fn lines(&self, version: Version) -> Vec<Line> {
        let mut lines = Vec::new();
        for (file, bytes) in self.files.iter().zip(&self.contents) {
            let file: Arc<Path> = file.as_path().into();
            for (index, text) in String::from_utf8_lossy(bytes).lines().enumerate() {
                let (code, comment) = split_comment(text.as_bytes(), version);
                if !code.is_empty() {
                    lines.push(Line::new(file.clone(), index + 1, text).with_comment_at(comment));
                }
            }
        }
        lines
    }

    /// The problem that stops keepalived from running anything, if there is one.
    pub(crate) fn fatal_problem(&self) -> Option<&MisreadLine> {
        self.problems.iter().find(|problem| problem.fatal)
    }

    pub(crate) fn script(&self, name: &str) -> Option<&Script> {
        self.scripts.iter().find(|script| script.name == name)
    }

    pub(crate) fn instance(&self, name: &str) -> Option<&Instance> {
        self.instances.iter().find(|instance| instance.name == name)
    }

    /// The block that defines the tracked process or file of this name.
    pub(crate) fn tracker(&self, kind: Tracked, name: &str) -> Option<&Tracker> {
        let trackers = match kind {
            Tracked::File => &self.tracked_files,
            _ => &self.processes,
        };
        trackers.iter().find(|tracker| tracker.name == name)
    }

    /// The instance that is meant to be the same virtual router as another node's `theirs`.
    ///
    /// A shared VIP says so best. Failing that, the router id does, or the name.
    pub(crate) fn counterpart_of(&self, theirs: &Instance) -> Option<&Instance> {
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

    pub(crate) fn sync_group_of(&self, instance: &Instance) -> Option<&SyncGroup> {
        let mut groups = self.sync_groups.iter();
        groups.find(|group| group.members.contains(&instance.name))
    }

    /// An instance, and the other members of its sync group.
    pub(crate) fn members_with(&self, instance: &Instance) -> impl Iterator<Item = &Instance> {
        let instances = self.instances.iter();
        instances.filter(move |other| self.move_together(instance, other))
    }

    /// Whether `other` is this instance, or in its sync group.
    pub(crate) fn move_together(&self, instance: &Instance, other: &Instance) -> bool {
        let group = self.sync_group_of(instance);
        other.name == instance.name
            || group.is_some_and(|group| group.members.contains(&other.name))
    }
}

/// The operands of `user` or `script_user`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Account {
    pub(crate) user: String,
    /// The group's name, if it is not the user's primary one.
    pub(crate) group: Option<String>,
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
    pub(crate) lost_words: Option<String>,
    pub(crate) user: Option<Setting<Account>>,
    pub(crate) interval: Option<Setting<Duration>>,
    pub(crate) timeout: Option<Setting<Duration>>,
    pub(crate) weight: Option<Setting<Weight>>,
    /// Passes in a row that end a failure.
    pub rise: u32,
    /// Failures in a row that count as one.
    pub fall: u32,
    pub(crate) fall_line: Option<Line>,
    /// The line that closes the block.
    pub(crate) end: Option<Line>,
}

impl Script {
    pub(super) fn new(name: &str, line: &Line) -> Self {
        Self {
            name: name.to_owned(),
            line: line.clone(),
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
    pub(crate) fn command_line(&self) -> &Line {
        self.command
            .as_ref()
            .map_or(&self.line, |command| &command.line)
    }

    /// The time from one start to the next.
    pub(crate) fn period(&self) -> Duration {
        (self.interval.as_ref()).map_or(Duration::from_secs(1), |interval| interval.value)
    }

    /// The time after which keepalived sends SIGTERM.
    pub(crate) fn time_limit(&self) -> Duration {
        (self.timeout.as_ref()).map_or(self.period(), |timeout| timeout.value)
    }
}

/// A `vrrp_sync_group` block.
#[derive(Debug, Clone)]
pub(crate) struct SyncGroup {
    pub(crate) name: String,
    pub(crate) line: Line,
    /// The names of the instances that move together.
    pub(crate) members: Vec<String>,
    /// `sync_group_tracking_weight`, which lets members keep their weights.
    pub(super) allows_weights: bool,
    /// What it tracks, until that is handed to its members.
    pub(super) tracks: Vec<Track>,
}

/// A `virtual_server` block: the kernel balances this port, and no process listens on it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct VirtualServer {
    pub(crate) line: Line,
    /// The address served; `None` for a firewall mark or a group.
    pub(crate) address: Option<IpAddr>,
    /// The port served; `None` for every port.
    pub(crate) port: Option<u16>,
}
