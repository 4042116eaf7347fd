//! Fills the model, by handing each statement to the block that is open.

use std::time::Duration;

use super::hmac::Hmac;
use super::hook::{self, Hook, HookOwner};
use super::instance::{DEFAULT_PRIORITY, Instance, Track, Tracked};
use super::instance_block::{InstanceDraft, Written};
use super::keywords::{Block, listed};
use super::limits::{Entries, Limit, MAX_COMMAND_WORDS, room_for_name};
use super::line::Line;
use super::model::{Config, Script, SyncGroup, VirtualServer};
use super::problem::{MisreadLine, ProblemKind, Problems};
use super::script_block;
use super::settle::{self, Globals};
use super::statement::Statement;
use super::tracking::{self, Tracker};
use super::words::{milliseconds, umask};
use crate::keepalived::version::Version;

/// Keywords without whose operand keepalived exits.
const NEED_OPERAND: &str = "interval timeout weight rise fall user priority state interface \
    virtual_router_id advert_int preempt_delay";

/// A block whose every line is taken as it comes, with no check of its first word.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum ListBlock {
    Addresses,
    ExcludedAddresses,
    UnicastPeers,
    Authentication,
    Hmac,
    Tracks(Tracked),
    Members,
    /// The block that defines a tracked process or file.
    Tracker(Tracked),
    /// `virtual_routes` or `virtual_rules`.
    Routes,
    Other,
}

#[derive(Default)]
pub(crate) struct Builder {
    /// All but the instances, groups and problems, which [`Builder::finish`] adds.
    pub(crate) config: Config,
    pub(crate) problems: Problems,
    globals: Globals,
    instances: Vec<InstanceDraft>,
    groups: Vec<SyncGroup>,
    entries: Entries,
}

impl Builder {
    /// Starts a script, an instance or a sync group; `false` if keepalived skips it.
    pub(crate) fn open_block(&mut self, block: Block, opening: &Statement) -> Result<bool, Limit> {
        let (name, line) = (opening.operand(0), opening.line);
        if name.is_empty() {
            let problem = opening.missing_value().fatal_if(block == Block::Script);
            self.problems.report(problem);
            return Ok(false);
        }
        let scripts = self.config.scripts.iter();
        let instances = self.instances.iter().map(|draft| &draft.instance);
        let known: Vec<(&String, &Line)> = match block {
            Block::Script => scripts.map(|it| (&it.name, &it.line)).collect(),
            Block::Instance => instances.map(|it| (&it.name, &it.line)).collect(),
            _ => self.groups.iter().map(|it| (&it.name, &it.line)).collect(),
        };
        if let Some(&(_, earlier)) = known.iter().find(|(known, _)| *known == name) {
            let kind = ProblemKind::Duplicate(earlier.clone());
            self.problems.report(MisreadLine::new(line, kind));
            return Ok(false);
        }
        room_for_name(known.len())?;
        match block {
            Block::Script => self.config.scripts.push(Script::new(name, line)),
            Block::Instance => self.instances.push(InstanceDraft {
                instance: Instance::new(name, line),
                written: Written::default(),
            }),
            _ => self.groups.push(SyncGroup {
                name: name.to_owned(),
                line: line.clone(),
                members: Vec::new(),
                allows_weights: false,
                tracks: Vec::new(),
            }),
        }
        Ok(true)
    }

    /// Starts any other block of the top level; `None` if its content is passed over.
    pub(crate) fn open_other(&mut self, opening: &Statement) -> Result<Option<ListBlock>, Limit> {
        let config = &mut self.config;
        let (kind, trackers) = match opening.keyword {
            "vrrp_track_process" => (Tracked::Process, &mut config.processes),
            "track_file" | "vrrp_track_file" => (Tracked::File, &mut config.tracked_files),
            // A balancer may have thousands. Those past the limit are not worth refusing it for.
            "virtual_server" if room_for_name(config.virtual_servers.len()).is_ok() => {
                let address = opening.operand(0).parse().ok();
                let port = opening.operand(1).parse().ok();
                config.virtual_servers.push(VirtualServer {
                    line: opening.line.clone(),
                    address,
                    port: address.and(port).filter(|&port| port != 0),
                });
                return Ok(None);
            }
            _ => return Ok(None),
        };
        room_for_name(trackers.len())?;
        trackers.push(Tracker::new(kind, opening));
        Ok(Some(ListBlock::Tracker(kind)))
    }

    pub(crate) fn open_list(&mut self, list: ListBlock, line: &Line) {
        if let (ListBlock::Hmac, Some(draft)) = (list, self.instances.last_mut()) {
            draft.instance.hmac.get_or_insert(Hmac::new(line.clone()));
        }
    }

    /// Takes a statement of an instance whose value is not known.
    pub(crate) fn unknown_value(&mut self, statement: &Statement) {
        let Some(InstanceDraft { instance, .. }) = self.instances.last_mut() else {
            return;
        };
        instance.has_unknown_value = true;
        if statement.keyword == "priority" {
            // With no priority at all, `state MASTER` would mean 255.
            instance.priority = statement.set(DEFAULT_PRIORITY);
        }
    }

    fn add_hook(&mut self, block: Block, statement: &Statement) {
        let owner = match (block, self.instances.last(), self.groups.last()) {
            (Block::Instance, Some(draft), _) => HookOwner::Instance(draft.instance.name.clone()),
            (Block::Group, _, Some(group)) => HookOwner::SyncGroup(group.name.clone()),
            _ => HookOwner::Global,
        };
        let hooks = &mut self.config.hooks;
        // Of two lines with the same keyword, keepalived takes the first.
        let is_taken = |hook: &Hook| hook.owner == owner && hook.script.name == statement.keyword;
        if room_for_name(hooks.len()).is_ok() && !hooks.iter().any(is_taken) {
            hooks.extend(Hook::read(owner, statement, &mut self.problems));
        }
    }

    /// Applies a keyword that opens no block.
    pub(crate) fn setting(&mut self, block: Block, statement: &Statement) {
        if statement.operands.is_empty() && listed(NEED_OPERAND, statement.keyword).is_some() {
            let problem = statement.missing_value().fatal_if(true);
            return self.problems.report(problem);
        }
        if listed(hook::KEYWORDS, statement.keyword).is_some() {
            self.add_hook(block, statement);
        }
        let problems = &mut self.problems;
        let (script, instance) = (self.config.scripts.last_mut(), self.instances.last_mut());
        match (block, script, instance, self.groups.last_mut()) {
            (Block::Script, Some(script), ..) => script_block::apply(script, statement, problems),
            (Block::Instance, _, Some(draft), _) => draft.apply(statement, problems),
            (Block::Group, .., Some(group)) => {
                let switches = ["global_tracking", "sync_group_tracking_weight"];
                group.allows_weights |= switches.contains(&statement.keyword);
            }
            _ => self.global_setting(statement),
        }
    }

    fn global_setting(&mut self, statement: &Statement) {
        let (config, globals) = (&mut self.config, &mut self.globals);
        let (word, line) = (statement.operand(0), statement.line.clone());
        let delay = || Duration::from_millis(milliseconds(word).unwrap_or(0));
        let address = || Some(statement.set(word.parse().ok()?));
        match statement.keyword {
            "net_namespace" if !word.is_empty() => config.net_namespace = Some(word.to_owned()),
            "script_user" => config.script_user = statement.account(),
            "enable_script_security" => config.script_security = Some(line),
            "umask" => config.umask = umask(&statement.operands.concat()),
            "use_symlink_paths" => config.keeps_links = statement.enables(),
            "instance" if !word.is_empty() => config.daemon_name = Some(word.to_owned()),
            "vrrp_startup_delay" => config.startup_delay = delay(),
            "vrrp_delay_after_boot" => config.boot_delay = delay(),
            "v3_checksum_as_v2" => globals.has_v2_checksum = Some(statement.set(true)),
            "dynamic_interfaces" => config.waits_for_interfaces = true,
            "vrrp_version" => globals.version = Some(statement.vrrp_version()),
            "vrrp_strict" => {
                let is_on = statement.enables() || !statement.version.can_turn_strict_off();
                globals.strict = is_on.then_some(line);
            }
            "vrrp_iptables" if statement.version.can_turn_firewall_off() => {
                globals.has_no_firewall = word.is_empty();
            }
            "vrrp_mcast_group4" => globals.multicast_group_4 = address(),
            "vrrp_mcast_group6" => globals.multicast_group_6 = address(),
            "vrrp_down_timer_adverts" => globals.missed_adverts = word.parse().ok(),
            _ => {}
        }
    }

    /// Takes a line of a list that stands in `block`.
    pub(crate) fn entry(
        &mut self,
        block: Block,
        list: ListBlock,
        entry: &Statement,
    ) -> Result<(), Limit> {
        self.entries.add(match list {
            ListBlock::Authentication | ListBlock::Tracker(_) => 0,
            ListBlock::Routes | ListBlock::Other => 0,
            ListBlock::Members => 1 + entry.operands.len(),
            _ => 1,
        })?;
        let (config, problems) = (&mut self.config, &mut self.problems);
        match (list, self.instances.last_mut(), self.groups.last_mut()) {
            (ListBlock::Addresses, Some(draft), _) => draft.add_address(entry, false, problems),
            (ListBlock::ExcludedAddresses, Some(draft), _) => {
                draft.add_address(entry, true, problems);
            }
            (ListBlock::UnicastPeers, Some(draft), _) => draft.add_peer(entry, problems),
            (ListBlock::Authentication, Some(draft), _) => draft.authenticate(entry, problems),
            (ListBlock::Hmac, Some(draft), _) => {
                if let Some(hmac) = &mut draft.instance.hmac {
                    hmac.apply(entry, problems);
                }
            }
            (ListBlock::Routes, Some(draft), _) => draft.instance.has_side_effects = true,
            (ListBlock::Members, _, Some(group)) => {
                group.members.push(entry.keyword.to_owned());
                group.members.extend_from_slice(entry.operands);
            }
            (ListBlock::Tracks(kind), instance, group) => {
                let track = tracking::track(kind, entry, config, problems);
                let tracks = match block {
                    Block::Group => group.map(|group| &mut group.tracks),
                    _ => instance.map(|draft| &mut draft.instance.tracks),
                };
                // Of two entries for the same thing, keepalived takes the first.
                let covers = |known: &Track| known.ignored.is_none() && known.names_same(&track);
                if let Some(tracks) = tracks.filter(|tracks| !tracks.iter().any(covers)) {
                    tracks.push(track);
                }
            }
            (ListBlock::Tracker(kind), ..) => {
                let trackers = match kind {
                    Tracked::File => &mut config.tracked_files,
                    _ => &mut config.processes,
                };
                if let Some(tracker) = trackers.last_mut() {
                    tracker.apply(entry, problems);
                }
            }
            _ => {}
        }
        Ok(())
    }

    pub(crate) fn finish(mut self, version: Version) -> Result<Config, Limit> {
        let mut config = self.config;
        let commands = config.scripts.iter().flat_map(|script| &script.command);
        let words =
            commands.map(|command| command.value.to_string_lossy().split_whitespace().count());
        if words.sum::<usize>() > MAX_COMMAND_WORDS {
            return Err(Limit::CommandWords);
        }
        config.problems = self.problems.list;
        let settled = |draft| settle::instance(draft, &self.globals, version);
        config.instances = self.instances.into_iter().map(settled).collect();
        for group in self.groups {
            settle::group(group, &mut config, version, &mut self.entries)?;
        }
        Ok(config)
    }
}
