//! The rules that keepalived applies once the whole file is read.

use std::net::IpAddr;
use std::time::Duration;

use super::instance::{
    Authentication, Ignored, InitialState, Instance, MULTICAST_GROUP_6, OWNER_PRIORITY, Track,
    Tracked,
};
use super::instance_block::InstanceDraft;
use super::limits::{Entries, Limit};
use super::line::{Defaulted, Line, Setting};
use super::model::{Config, SyncGroup};
use crate::keepalived::version::Version;

/// The statements of `global_defs` that are defaults for every instance.
#[derive(Default)]
pub(crate) struct Globals {
    pub(crate) strict: Option<Line>,
    pub(crate) version: Option<Setting<u8>>,
    pub(crate) missed_adverts: Option<u32>,
    pub(crate) multicast_group_4: Option<Setting<IpAddr>>,
    pub(crate) multicast_group_6: Option<Setting<IpAddr>>,
    pub(crate) has_v2_checksum: Option<Setting<bool>>,
    /// Whether keepalived is told to add no firewall rule.
    pub(crate) has_no_firewall: bool,
}

/// A sync group as written, and what it tracks for its members.
pub(crate) struct GroupDraft {
    pub(crate) group: SyncGroup,
    pub(crate) tracks: Vec<Track>,
}

impl GroupDraft {
    pub(crate) fn new(name: String, line: Line) -> Self {
        let group = SyncGroup {
            name,
            line,
            members: Vec::new(),
            allows_weights: None,
        };
        Self {
            group,
            tracks: Vec::new(),
        }
    }
}

/// Fills in an instance's defaults, and drops the statements that conflict with others.
pub(crate) fn instance(draft: InstanceDraft, globals: &Globals, version: Version) -> Instance {
    let mut instance = draft.instance;
    instance.strict = match draft.strict {
        Some(own) => own.value.then_some(own.line),
        None => globals.strict.clone(),
    };
    if instance.priority.line.is_none() && instance.initial_state.value == InitialState::Master {
        instance.priority.value = OWNER_PRIORITY;
    }
    let mut default_group = &globals.multicast_group_4;
    if instance.is_ipv6 {
        instance.version = Defaulted::unset(3);
        instance.multicast_group = Defaulted::unset(MULTICAST_GROUP_6.into());
        default_group = &globals.multicast_group_6;
    } else if let Some(global) = &globals.version {
        instance.version = global.clone().into();
    }
    if let Some(own) = draft.version {
        instance.version = own.into();
    }
    if let Some(group) = draft.multicast_group.or(default_group.clone()) {
        instance.multicast_group = group.into();
    }
    if instance.version.value == 2 {
        // VRRP 2 has only whole seconds.
        let nearest = (instance.advert_int.value + Duration::from_millis(500)).as_secs();
        instance.advert_int.value = Duration::from_secs(nearest.max(1));
    }
    if let (None, Some(global)) = (&instance.has_v2_checksum.line, &globals.has_v2_checksum) {
        instance.has_v2_checksum = global.clone().into();
    }
    instance.has_v2_checksum.value &= instance.version.value == 3 && !instance.is_ipv6;
    if let Some(hmac) = &mut instance.hmac {
        if instance.strict.is_some() {
            (hmac.signs, hmac.accepts_unsigned) = (true, false);
        }
        instance.hmac.take_if(|hmac| hmac.signing_key().is_none());
    } else if let (Some(kind), Some(password), 2, None) = (
        draft.auth_type,
        draft.password,
        instance.version.value,
        &instance.strict,
    ) {
        instance.authentication = Some(Authentication { kind, password });
    }
    if let Some(missed) = draft.missed_adverts.or(globals.missed_adverts) {
        instance.missed_adverts = missed;
    }
    if instance.is_owner() {
        ignore_weighted(&mut instance, Ignored::Owner, version);
    } else if !globals.has_no_firewall {
        instance.drops_traffic = line_that_drops_traffic(&instance, draft.accept);
    }
    settle_preemption(&mut instance, version);
    instance
}

fn line_that_drops_traffic(instance: &Instance, accept: Option<Setting<bool>>) -> Option<Line> {
    match accept {
        Some(Setting { value: false, line }) => Some(line),
        // Strict mode overrules `accept` in VRRP 2, which has no such thing.
        Some(_) if instance.version.value == 3 => None,
        _ => instance.strict.clone(),
    }
}

fn settle_preemption(instance: &mut Instance, version: Version) {
    let is_strict = instance.strict.is_some();
    let says_master = instance.initial_state.value == InitialState::Master;
    let starts_as_master =
        instance.is_owner() || says_master && !is_strict && !version.uses_shell();
    if starts_as_master {
        instance.nopreempt = None;
    }
    if starts_as_master || is_strict {
        instance.preempt_delay = Defaulted::unset(Duration::ZERO);
    }
}

/// Adds a sync group to `config`, and gives each member what the others track.
pub(crate) fn group(
    draft: GroupDraft,
    config: &mut Config,
    version: Version,
    entries: &mut Entries,
) -> Result<(), Limit> {
    let GroupDraft {
        mut group,
        tracks: mut shared,
    } = draft;
    for name in std::mem::take(&mut group.members) {
        let is_free = |instance| config.sync_group_of(instance).is_none();
        if config.instance(&name).is_some_and(is_free) && !group.members.contains(&name) {
            group.members.push(name);
        }
    }
    if group.members.is_empty() || group.members.len() == 1 && version.drops_lone_groups() {
        return Ok(());
    }
    let instances = config.instances.iter_mut();
    let mut members: Vec<_> = instances
        .filter(|instance| group.members.contains(&instance.name))
        .collect();
    for member in &mut members {
        if group.allows_weights.is_none() {
            ignore_weighted(member, Ignored::SyncGroup, version);
        }
        if member.is_owner() {
            for track in &mut shared {
                track.weight.value.amount = 0;
            }
        }
        // One member's FAULT is every member's.
        let faulting = member
            .active_tracks()
            .filter(|track| track.weight.value.amount == 0);
        shared.extend(faulting.cloned());
    }
    for member in members {
        for track in &shared {
            let same = |own: &&mut Track| own.ignored.is_none() && own.names_same(track);
            match member.tracks.iter_mut().find(same) {
                Some(own) if own.weight.value.amount != 0 => own.weight = track.weight.clone(),
                Some(_) => {}
                None => {
                    entries.add(1)?;
                    member.tracks.push(track.clone());
                }
            }
        }
    }
    config.sync_groups.push(group);
    Ok(())
}

/// Where weights do not apply, keepalived discards most tracks that have one.
fn ignore_weighted(instance: &mut Instance, why: Ignored, version: Version) {
    for track in &mut instance.tracks {
        let amount = &mut track.weight.value.amount;
        match (track.kind, *amount, why) {
            (Tracked::Script, 0, _) if version.drops_every_script() => {
                track.ignored = track.ignored.or(Some(Ignored::EveryScript));
            }
            (_, 0, _) | (Tracked::Process, ..) => {}
            (Tracked::File, 1, _) | (Tracked::Interface, _, Ignored::SyncGroup) => *amount = 0,
            _ => track.ignored = track.ignored.or(Some(why)),
        }
    }
}
