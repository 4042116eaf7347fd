//! The rules that keepalived applies once the whole file is read.

use std::time::Duration;

use super::keywords::Block;
use super::limits::{Limit, MAX_ENTRIES};
use super::model::{Config, Ignored, Instance, Line, OWNER_PRIORITY, Track};
use crate::keepalived::version::Version;

/// What was read and is not part of the model.
pub struct Drafts {
    /// One for each of [`Config::instances`].
    pub instances: Vec<InstanceDraft>,
    pub groups: Vec<GroupDraft>,
    pub strict: bool,
    pub is_version_3: bool,
    pub missed_adverts: Option<u32>,
    entries: usize,
}

#[derive(Default)]
pub struct InstanceDraft {
    pub starts_as_master: bool,
    pub strict: Option<bool>,
    pub is_version_3: Option<bool>,
    pub missed_adverts: Option<u32>,
    tracks_other: bool,
    grouped: bool,
}

pub struct GroupDraft {
    pub name: String,
    pub line: Line,
    pub members: Vec<String>,
    pub tracks: Vec<Track>,
    pub allows_weights: bool,
    tracks_other: bool,
}

impl GroupDraft {
    pub fn new(name: String, line: Line) -> Self {
        Self {
            name,
            line,
            members: Vec::new(),
            tracks: Vec::new(),
            allows_weights: false,
            tracks_other: false,
        }
    }
}

impl Drafts {
    pub fn new() -> Self {
        Self {
            instances: Vec::new(),
            groups: Vec::new(),
            strict: false,
            is_version_3: false,
            missed_adverts: None,
            entries: 0,
        }
    }

    pub fn count_entries(&mut self, count: usize) -> Result<(), Limit> {
        self.entries += count;
        if self.entries > MAX_ENTRIES {
            return Err(Limit::Entries);
        }
        Ok(())
    }

    /// Notes that the open block tracks something other than a script.
    pub fn track_other(&mut self, block: Block) {
        let flag = match block {
            Block::Group => self.groups.last_mut().map(|group| &mut group.tracks_other),
            _ => self.instances.last_mut().map(|i| &mut i.tracks_other),
        };
        if let Some(flag) = flag {
            *flag = true;
        }
    }

    pub fn settle(&mut self, config: &mut Config, version: Version) -> Result<(), Limit> {
        for (instance, draft) in config.instances.iter_mut().zip(&self.instances) {
            let strict = draft.strict.unwrap_or(self.strict);
            let owner = instance.priority == OWNER_PRIORITY;
            let master = draft.starts_as_master && !strict && !version.uses_shell();
            if owner || master {
                instance.nopreempt = None;
            }
            if owner || master || strict {
                instance.preempt_delay = Duration::ZERO;
            }
            if owner {
                ignore_weighted(instance, Ignored::Owner);
            }
            let has_ipv6 = (instance.addresses.first()).is_some_and(|it| it.value.is_ipv6());
            if !draft.is_version_3.unwrap_or(self.is_version_3 || has_ipv6) {
                // VRRP 2 has only whole seconds.
                let nearest = (instance.advert + Duration::from_millis(500)).as_secs();
                instance.advert = Duration::from_secs(nearest.max(1));
            }
            let missed = draft.missed_adverts.or(self.missed_adverts);
            instance.missed_adverts = missed.unwrap_or(instance.missed_adverts);
            instance.tracks_other = draft.tracks_other;
        }
        let groups = std::mem::take(&mut self.groups);
        (groups.into_iter()).try_for_each(|group| self.join(group, &mut config.instances, version))
    }

    fn join(
        &mut self,
        group: GroupDraft,
        instances: &mut [Instance],
        version: Version,
    ) -> Result<(), Limit> {
        let mut members = Vec::new();
        for name in &group.members {
            let index = instances.iter().position(|instance| instance.name == *name);
            if let Some(index) = index.filter(|&index| !self.instances[index].grouped) {
                self.instances[index].grouped = true;
                members.push(index);
            }
        }
        if members.len() == 1 && version.drops_lone_groups() {
            return Ok(());
        }
        let (mut shared, mut tracks_other) = (group.tracks, group.tracks_other);
        for &index in &members {
            let instance = &mut instances[index];
            if !group.allows_weights {
                ignore_weighted(instance, Ignored::SyncGroup);
            }
            if instance.priority == OWNER_PRIORITY {
                (shared.iter_mut()).for_each(|track| track.weight.value.amount = 0);
            }
            // One member's FAULT is every member's.
            let faults = |track: &&Track| track.ignored.is_none() && track.weight.value.amount == 0;
            shared.extend(instance.tracks.iter().filter(faults).cloned());
            tracks_other |= instance.tracks_other;
        }
        for &index in &members {
            let instance = &mut instances[index];
            instance.tracks_other = tracks_other;
            for track in &shared {
                let same = |own: &&mut Track| own.ignored.is_none() && own.script == track.script;
                match instance.tracks.iter_mut().find(same) {
                    Some(own) if own.weight.value.amount != 0 => own.weight = track.weight.clone(),
                    Some(_) => {}
                    None => {
                        self.count_entries(1)?;
                        instance.tracks.push(track.clone());
                    }
                }
            }
        }
        Ok(())
    }
}

fn ignore_weighted(instance: &mut Instance, why: Ignored) {
    for track in &mut instance.tracks {
        if track.weight.value.amount != 0 {
            track.ignored.get_or_insert(why);
        }
    }
}
