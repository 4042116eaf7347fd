//! Fills the model, by handing each statement to the block that is open.

use std::time::Duration;

use super::hmac::Hmac;
use super::hook::{self, Hook, HookOwner};
use super::instance::{DEFAULT_PRIORITY, Instance, Tracked};
use super::instance_block::InstanceDraft;
use super::keywords::{Block, listed};
use super::limits::{Entries, Limit, MAX_COMMAND_WORDS, room_for_name};
use super::line::Line;
use super::model::{Config, Script, TrackedFile, TrackedProcess, VirtualServer};
use super::problem::{MisreadLine, ProblemKind, Problems};
use super::settle::{self, Globals, GroupDraft};
use super::statement::Statement;
use super::words::umask;
use super::{script_block, tracking};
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
    ProcessSettings,
    FileSettings,
    /// `virtual_routes` or `virtual_rules`.
    Routes,
    Other,
}

pub(crate) struct Builder {
    /// All but the instances, groups and problems, which [`Builder::finish`] adds.
    pub(crate) config: Config,
    pub(crate) problems: Problems,
    version: Version,
    globals: Globals,
    instances: Vec<InstanceDraft>,
    groups: Vec<GroupDraft>,
    entries: Entries,
}

impl Builder {
    pub(crate) fn new(version: Version) -> Self {
        Self {
            config: Config::default(),
            problems: Problems::default(),
            version,
            globals: Globals::default(),
            instances: Vec::new(),
            groups: Vec::new(),
            entries: Entries::default(),
        }
    }

    /// Starts a script, an instance or a sync group; `None` if keepalived skips it.
    pub(crate) fn open_block(&mut self, statement: &Statement) -> Result<Option<Block>, Limit> {
        let (name, line) = (statement.operand(0).to_owned(), statement.line.clone());
        if name.is_empty() {
            let is_fatal = statement.keyword == "vrrp_script";
            self.problems
                .report(statement.missing_value().fatal_if(is_fatal));
            return Ok(None);
        }
        let mut instances = self.instances.iter().map(|draft| &draft.instance);
        let mut groups = self.groups.iter().map(|draft| &draft.group);
        let earlier = match statement.keyword {
            "vrrp_script" => self.config.script(&name).map(|script| &script.line),
            "vrrp_instance" => instances
                .find(|known| known.name == name)
                .map(|known| &known.line),
            _ => groups
                .find(|known| known.name == name)
                .map(|known| &known.line),
        };
        if let Some(earlier) = earlier.cloned() {
            self.problems
                .report(MisreadLine::new(&line, ProblemKind::Duplicate(earlier)));
            return Ok(None);
        }
        Ok(Some(match statement.keyword {
            "vrrp_script" => {
                room_for_name(self.config.scripts.len())?;
                self.config.scripts.push(Script::new(name, line));
                Block::Script
            }
            "vrrp_instance" => {
                room_for_name(self.instances.len())?;
                self.instances
                    .push(InstanceDraft::new(Instance::new(name, line)));
                Block::Instance
            }
            _ => {
                room_for_name(self.groups.len())?;
                self.groups.push(GroupDraft::new(name, line));
                Block::Group
            }
        }))
    }

    /// Starts any other block of the top level; `None` if we pass over its content.
    pub(crate) fn open_other(&mut self, statement: &Statement) -> Result<Option<ListBlock>, Limit> {
        let (name, line) = (statement.operand(0).to_owned(), statement.line.clone());
        match statement.keyword {
            "vrrp_track_process" => {
                room_for_name(self.config.processes.len())?;
                self.config.processes.push(TrackedProcess {
                    name,
                    line,
                    command: None,
                    quorum: 1,
                    delay: Duration::ZERO,
                    weight: None,
                });
                Ok(Some(ListBlock::ProcessSettings))
            }
            "track_file" | "vrrp_track_file" => {
                room_for_name(self.config.tracked_files.len())?;
                self.config.tracked_files.push(TrackedFile {
                    name,
                    line,
                    path: None,
                    weight: None,
                });
                Ok(Some(ListBlock::FileSettings))
            }
            // A balancer may have thousands. Those past the limit are not worth refusing it for.
            "virtual_server" if room_for_name(self.config.virtual_servers.len()).is_ok() => {
                let address = name.parse().ok();
                let port = statement.operand(1).parse().ok();
                self.config.virtual_servers.push(VirtualServer {
                    line,
                    address,
                    port: address.and(port).filter(|&port| port != 0),
                });
                Ok(None)
            }
            _ => Ok(None),
        }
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
            instance.priority = statement.setting(DEFAULT_PRIORITY).into();
        }
    }

    fn add_hook(&mut self, block: Block, statement: &Statement) {
        let owner = match (block, self.instances.last(), self.groups.last()) {
            (Block::Instance, Some(draft), _) => HookOwner::Instance(draft.instance.name.clone()),
            (Block::Group, _, Some(draft)) => HookOwner::SyncGroup(draft.group.name.clone()),
            _ => HookOwner::Global,
        };
        let hooks = &mut self.config.hooks;
        // Of two lines with the same keyword, keepalived takes the first.
        let is_taken = |hook: &Hook| hook.owner == owner && hook.script.name == statement.keyword;
        if room_for_name(hooks.len()).is_ok() && !hooks.iter().any(is_taken) {
            hooks.extend(Hook::read(
                owner,
                statement,
                self.version,
                &mut self.problems,
            ));
        }
    }

    /// Applies a keyword that opens no block.
    pub(crate) fn setting(&mut self, block: Block, statement: &Statement) {
        if statement.operands.is_empty() && listed(NEED_OPERAND, statement.keyword).is_some() {
            return self
                .problems
                .report(statement.missing_value().fatal_if(true));
        }
        if listed(hook::KEYWORDS, statement.keyword).is_some() {
            self.add_hook(block, statement);
        }
        match block {
            Block::Top | Block::Global => self.global_setting(statement),
            Block::Script => {
                if let Some(script) = self.config.scripts.last_mut() {
                    script_block::apply(script, statement, self.version, &mut self.problems);
                }
            }
            Block::Instance => {
                if let Some(draft) = self.instances.last_mut() {
                    draft.apply(statement, self.version, &mut self.problems);
                }
            }
            Block::Group => {
                if let ("global_tracking" | "sync_group_tracking_weight", Some(draft)) =
                    (statement.keyword, self.groups.last_mut())
                {
                    draft.group.allows_weights = Some(statement.line.clone());
                }
            }
        }
    }

    fn global_setting(&mut self, statement: &Statement) {
        let (config, globals) = (&mut self.config, &mut self.globals);
        let (word, line) = (statement.operand(0), statement.line.clone());
        let delay = || Duration::from_millis(super::milliseconds(word).unwrap_or(0));
        let address = || Some(statement.setting(word.parse().ok()?));
        match statement.keyword {
            "net_namespace" if !word.is_empty() => {
                config.net_namespace = Some(statement.setting(word.to_owned()));
            }
            "script_user" => config.script_user = statement.account(),
            "enable_script_security" => config.script_security = Some(line),
            "umask" => config.umask = umask(&statement.operands.concat()),
            "use_symlink_paths" => config.keeps_links = statement.enables(),
            "instance" if !word.is_empty() => config.daemon_name = Some(word.to_owned()),
            "vrrp_startup_delay" => config.startup_delay = delay(),
            "vrrp_delay_after_boot" => config.boot_delay = delay(),
            "v3_checksum_as_v2" => globals.has_v2_checksum = Some(statement.setting(true)),
            "dynamic_interfaces" => config.dynamic_interfaces = Some(line),
            "vrrp_version" => {
                globals.version = Some(statement.setting(if word == "3" { 3 } else { 2 }))
            }
            "vrrp_strict" => {
                let is_on = statement.enables() || !self.version.can_turn_strict_off();
                globals.strict = is_on.then_some(line);
            }
            "vrrp_iptables" => {
                globals.has_no_firewall = word.is_empty() && self.version.can_turn_firewall_off();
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
        statement: &Statement,
    ) -> Result<(), Limit> {
        let (config, version, problems) = (&mut self.config, self.version, &mut self.problems);
        match (list, self.instances.last_mut()) {
            (ListBlock::Addresses | ListBlock::ExcludedAddresses, Some(draft)) => {
                self.entries.add(1)?;
                draft.add_address(statement, list == ListBlock::ExcludedAddresses, problems);
            }
            (ListBlock::UnicastPeers, Some(draft)) => {
                self.entries.add(1)?;
                draft.add_peer(statement, problems);
            }
            (ListBlock::Authentication, Some(draft)) => draft.authenticate(statement, problems),
            (ListBlock::Hmac, Some(draft)) => {
                self.entries.add(1)?;
                if let Some(hmac) = &mut draft.instance.hmac {
                    hmac.apply(statement, problems);
                }
            }
            (ListBlock::Routes, Some(draft)) => draft.instance.has_side_effects = true,
            (ListBlock::Members, _) => {
                self.entries.add(1 + statement.operands.len())?;
                if let Some(draft) = self.groups.last_mut() {
                    draft.group.members.push(statement.keyword.to_owned());
                    draft.group.members.extend_from_slice(statement.operands);
                }
            }
            (ListBlock::Tracks(kind), instance) => {
                self.entries.add(1)?;
                let track = tracking::track(kind, statement, config, version, problems);
                let tracks = match block {
                    Block::Group => self.groups.last_mut().map(|draft| &mut draft.tracks),
                    _ => instance.map(|draft| &mut draft.instance.tracks),
                };
                if let Some(tracks) = tracks {
                    tracking::add_once(tracks, track);
                }
            }
            (ListBlock::ProcessSettings, _) => {
                if let Some(process) = config.processes.last_mut() {
                    tracking::apply_to_process(process, statement, version, problems);
                }
            }
            (ListBlock::FileSettings, _) => {
                if let Some(file) = config.tracked_files.last_mut() {
                    tracking::apply_to_file(file, statement, version, problems);
                }
            }
            _ => {}
        }
        Ok(())
    }

    pub(crate) fn finish(&mut self) -> Result<Config, Limit> {
        let mut config = std::mem::take(&mut self.config);
        let commands = config
            .scripts
            .iter()
            .filter_map(|script| script.command.as_ref());
        let words =
            commands.map(|command| command.value.to_string_lossy().split_whitespace().count());
        if words.sum::<usize>() > MAX_COMMAND_WORDS {
            return Err(Limit::CommandWords);
        }
        config.problems = std::mem::take(&mut self.problems.list);
        for draft in self.instances.drain(..) {
            config
                .instances
                .push(settle::instance(draft, &self.globals, self.version));
        }
        for draft in self.groups.drain(..) {
            settle::group(draft, &mut config, self.version, &mut self.entries)?;
        }
        Ok(config)
    }
}
