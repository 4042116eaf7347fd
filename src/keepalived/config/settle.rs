//! The rules that keepalived applies once the whole file is read.

use std::net::IpAddr;
use std::time::Duration;

use super::instance::{
    Authentication, Ignored, Instance, MULTICAST_GROUP_6, OWNER_PRIORITY, Track, Tracked,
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
    pub(crate) version: Option<Defaulted<u8>>,
    pub(crate) missed_adverts: Option<u32>,
    pub(crate) multicast_group_4: Option<Defaulted<IpAddr>>,
    pub(crate) multicast_group_6: Option<Defaulted<IpAddr>>,
    pub(crate) has_v2_checksum: Option<Defaulted<bool>>,
    /// Whether keepalived is told to add no firewall rule.
    pub(crate) has_no_firewall: bool,
}

/// Fills in an instance's defaults, and drops the statements that conflict with others.
pub(super) fn instance(draft: InstanceDraft, globals: &Globals, version: Version) -> Instance {
    let (mut instance, written) = (draft.instance, draft.written);
    instance.strict = match written.strict {
        Some(own) => own.value.then_some(own.line),
        None => globals.strict.clone(),
    };
    let is_strict = instance.strict.is_some();
    if instance.priority.line.is_none() && written.says_master {
        instance.priority.value = OWNER_PRIORITY;
    }
    instance.is_ipv6 = written.is_ipv6 == Some(true);
    let mut global_group = &globals.multicast_group_4;
    if instance.is_ipv6 {
        instance.version.value = 3;
        instance.multicast_group.value = MULTICAST_GROUP_6.into();
        global_group = &globals.multicast_group_6;
    }
    let global_version = globals.version.clone().filter(|_| !instance.is_ipv6);
    overrule(&mut instance.version, &global_version, written.version);
    overrule(
        &mut instance.multicast_group,
        global_group,
        written.multicast_group,
    );
    let (checksum, missed) = (&mut instance.has_v2_checksum, &mut instance.missed_adverts);
    overrule(missed, &globals.missed_adverts, written.missed_adverts);
    overrule(checksum, &globals.has_v2_checksum, written.has_v2_checksum);
    let is_v2 = instance.version.value == 2;
    checksum.value &= !is_v2 && !instance.is_ipv6;
    if is_v2 {
        // VRRP 2 has only whole seconds.
        let nearest = (instance.advert_int.value + Duration::from_millis(500)).as_secs();
        instance.advert_int.value = Duration::from_secs(nearest.max(1));
    }
    if let Some(hmac) = &mut instance.hmac {
        if is_strict {
            (hmac.signs, hmac.accepts_unsigned) = (true, false);
        }
        instance.hmac.take_if(|hmac| hmac.signing_key().is_none());
    } else if is_v2 && !is_strict {
        let both = written.auth_type.zip(written.password);
        instance.authentication = both.map(|(kind, password)| Authentication { kind, password });
    }
    if instance.is_owner() {
        ignore_weighted(&mut instance, Ignored::Owner, version);
    } else if !globals.has_no_firewall {
        instance.drops_traffic = match written.accept {
            Some(Setting { value: false, line }) => Some(line),
            // Strict mode overrules `accept` in VRRP 2, which has no such thing.
            Some(_) if !is_v2 => None,
            _ => instance.strict.clone(),
        };
    }
    let starts_as_master =
        instance.is_owner() || written.says_master && !is_strict && !version.uses_shell();
    if starts_as_master {
        instance.nopreempt = None;
    }
    if starts_as_master || is_strict {
        instance.preempt_delay = Duration::ZERO;
    }
    instance
}

/// An instance's own value counts first, then that of `global_defs`, then the default.
fn overrule<T: Clone>(default: &mut T, global: &Option<T>, own: Option<T>) {
    if let Some(value) = own.or_else(|| global.clone()) {
        *default = value;
    }
}

/// Adds a sync group to `config`, and gives each member what the others track.
pub(super) fn group(
    mut group: SyncGroup,
    config: &mut Config,
    version: Version,
    entries: &mut Entries,
) -> Result<(), Limit> {
    let mut shared = std::mem::take(&mut group.tracks);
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
        if !group.allows_weights {
            ignore_weighted(member, Ignored::SyncGroup, version);
        }
        if member.is_owner() {
            for track in &mut shared {
                track.weight.value.amount = 0;
            }
        }
        // One member's FAULT is every member's.
        let faults = |track: &&Track| track.weight.value.amount == 0;
        shared.extend(member.active_tracks().filter(faults).cloned());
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
