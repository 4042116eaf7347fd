//! The moves of each VIP to and from this node, with what preceded each.

use std::collections::BTreeSet;
use std::net::IpAddr;

use super::Entry;
use super::event::{Event, InstanceEvent, ScriptResult, State};

/// A line further back than this, in seconds, is not taken for a move's cause.
const CAUSE_WINDOW: u64 = 60;
/// The most lines that are searched for one move's cause.
const MAX_LOOKBACK: usize = 400;

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Move {
    /// Seconds since 1970.
    pub(crate) time: u64,
    pub(crate) instance: String,
    /// Whether this node took the VIP, or gave it up.
    pub(crate) is_gain: bool,
    pub(crate) cause: Cause,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Cause {
    Script {
        name: String,
        result: ScriptResult,
    },
    Link {
        interface: String,
        is_up: bool,
    },
    Tracker {
        name: String,
        is_failing: bool,
    },
    AddressRemoved,
    /// A weight lowered it, and the log does not say whose.
    PriorityFell {
        to: u8,
    },
    Started,
    Reloaded,
    Stopped,
    Crashed,
    Outranked {
        by: Option<IpAddr>,
        priority: u8,
    },
    MasterWeakened {
        from: Option<IpAddr>,
        priority: u8,
    },
    MasterResigned,
    /// The master's adverts were discarded.
    AdvertsRefused,
    /// Nothing precedes a gain: the master fell silent or left. Nothing precedes a loss: unknown.
    Unlogged,
}

/// `tracks(instance, name)` says whether a script, link, file or process can move an instance.
pub(super) fn find(entries: &[Entry], tracks: &dyn Fn(&str, &str) -> bool) -> Vec<Move> {
    let entries = &without_repeated_passes(entries)[..];
    let mut masters = BTreeSet::new();
    let mut known = BTreeSet::new();
    let mut moves = Vec::new();
    for (index, entry) in entries.iter().enumerate() {
        let mut record = |instance: &str, is_gain, cause| {
            moves.push(Move {
                time: entry.time,
                instance: instance.to_owned(),
                is_gain,
                cause,
            });
        };
        let before = &entries[index.saturating_sub(MAX_LOOKBACK)..index];
        match &entry.event {
            Event::Instance(instance, InstanceEvent::Entered(state)) => {
                let is_gain = *state == State::Master;
                let is_first = known.insert(instance);
                let has_changed = if is_gain {
                    masters.insert(instance)
                } else {
                    masters.remove(instance)
                };
                // Only a master is outranked, so that shows a loss even where the gain is cut off.
                let last = before.last().map(|line| &line.event);
                let is_outranked =
                    matches!(last, Some(Event::Instance(_, InstanceEvent::Outranked(..))));
                if has_changed || is_first && is_outranked {
                    let cause = cause(before, entry.time, instance, is_gain, tracks);
                    record(instance, is_gain, cause);
                }
            }
            Event::Stopping | Event::Stopped | Event::ChildDied | Event::Started => {
                let cause = match entry.event {
                    Event::Stopping => Cause::Stopped,
                    _ => Cause::Crashed,
                };
                for instance in std::mem::take(&mut masters) {
                    record(instance, false, cause.clone());
                }
            }
            _ => {}
        }
    }
    moves
}

/// A script's first pass after a start or a reload is logged too, and is no recovery.
fn without_repeated_passes(entries: &[Entry]) -> Vec<&Entry> {
    let (mut failing, mut has_loaded) = (BTreeSet::new(), false);
    let is_news = |entry: &&'_ Entry| match &entry.event {
        Event::Script { name, result } if *result == ScriptResult::Passed => {
            failing.remove(name) || !has_loaded
        }
        Event::Script { name, .. } => {
            failing.insert(name.clone());
            true
        }
        event => {
            has_loaded |= event.begins_or_ends();
            true
        }
    };
    entries.iter().filter(is_news).collect()
}

/// The nearest thing that happened on this node, or else what a peer's advert said.
fn cause(
    before: &[&Entry],
    time: u64,
    name: &str,
    is_gain: bool,
    tracks: &dyn Fn(&str, &str) -> bool,
) -> Cause {
    let (mut local, mut weighted, mut remote, mut reload) = (None, None, None, None);
    // A script, link or tracker whose later line points the other way is no cause.
    let mut recovered: Vec<&str> = Vec::new();
    let latest_first = before.iter().rev();
    for entry in latest_first.take_while(|entry| entry.time + CAUSE_WINDOW >= time) {
        if let Some((what, is_better, cause)) = change(&entry.event) {
            if is_better == is_gain && !recovered.contains(&what) && tracks(name, what) {
                local.get_or_insert(cause);
            }
            recovered.push(what);
        }
        let is_close = entry.time + 10 >= time;
        match (&entry.event, entry.about(name)) {
            (Event::AddressRemoved, _) if !is_gain => local = local.or(Some(Cause::AddressRemoved)),
            (Event::Reloading, _) if is_close => reload = Some(Cause::Reloaded),
            (Event::Started | Event::ChildStarted, _) if is_gain && is_close => {
                return Cause::Started;
            }
            (Event::Started | Event::ChildStarted, _) if is_gain => break,
            (_, Some(InstanceEvent::Entered(state))) if state == State::Master || !is_gain => break,
            (_, Some(InstanceEvent::Priority(from, to))) if !is_gain => {
                weighted.get_or_insert((to < from).then_some(Cause::PriorityFell { to }));
            }
            (_, Some(event)) => remote = remote.or(heard(event, is_gain)),
            _ => {}
        }
    }
    let nearest = local.or(weighted.flatten()).or(remote).or(reload);
    nearest.unwrap_or(Cause::Unlogged)
}

/// The script, link or tracker that changed, and whether for the better.
fn change(event: &Event) -> Option<(&str, bool, Cause)> {
    Some(match *event {
        Event::Script {
            name: ref what,
            result,
        } => {
            let (name, passes) = (what.clone(), result == ScriptResult::Passed);
            (what, passes, Cause::Script { name, result })
        }
        Event::Link(ref what, is_up) => {
            let interface = what.clone();
            (what, is_up, Cause::Link { interface, is_up })
        }
        Event::Tracker(ref what, passes) => {
            let (name, is_failing) = (what.clone(), !passes);
            (what, passes, Cause::Tracker { name, is_failing })
        }
        _ => return None,
    })
}

fn heard(event: InstanceEvent, is_gain: bool) -> Option<Cause> {
    Some(match (event, is_gain) {
        (InstanceEvent::Outranked(by, priority), false) => Cause::Outranked { by, priority },
        (InstanceEvent::Preempting(from, priority), true) => {
            Cause::MasterWeakened { from, priority }
        }
        (InstanceEvent::MasterResigned, true) => Cause::MasterResigned,
        (InstanceEvent::AdvertRefused(_), true) => Cause::AdvertsRefused,
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn causes(lines: &[(u64, &str)]) -> Vec<(bool, Cause)> {
        let moves = moves(lines).into_iter();
        moves.map(|moved| (moved.is_gain, moved.cause)).collect()
    }

    fn moves(lines: &[(u64, &str)]) -> Vec<Move> {
        crate::keepalived::log::Log::of(lines).moves(&|_, script| script != "other")
    }

    #[test]
    fn a_stop_lists_its_losses_by_name() {
        let names = ["a", "b", "c", "d", "e", "f", "g", "h"];
        let gains = names.map(|name| format!("({name}) Entering MASTER STATE"));
        let mut lines: Vec<_> = gains.iter().rev().map(|text| (0, text.as_str())).collect();
        lines.push((9, "Stopping"));
        let losses = moves(&lines).into_iter().filter(|moved| !moved.is_gain);
        assert_eq!(Vec::from_iter(losses.map(|moved| moved.instance)), names);
    }

    #[test]
    fn a_pass_at_a_reload_is_no_recovery() {
        let weaker = "(a) received lower priority (83) advert from 192.0.2.11 - discarding";
        let found = causes(&[
            (0, "(a) Entering BACKUP STATE"),
            (100, "Reloading"),
            (100, "VRRP_Script(chk) considered successful on reload"),
            (104, weaker),
            (107, "(a) Entering MASTER STATE"),
        ]);
        let (from, priority) = ("192.0.2.11".parse().ok(), 83);
        assert_eq!(found, [(true, Cause::MasterWeakened { from, priority })]);
    }

    #[test]
    fn each_move_has_the_failure_or_recovery_before_it() {
        let script = |result| Cause::Script {
            name: "chk".into(),
            result,
        };
        let by = "192.0.2.12".parse().ok();
        let outranked =
            "(a) Master received advert from 192.0.2.12 with higher priority 101, ours 82";
        let found = causes(&[
            (0, "Starting Keepalived v2.2.7"),
            (0, "VRRP_Script(chk) succeeded"),
            (0, "(a) Entering BACKUP STATE"),
            (3, "(a) Entering MASTER STATE"),
            (20, "VRRP_Script(chk) failed (exited with status 44)"),
            (21, "VRRP_Script(other) failed"),
            (23, outranked),
            (23, "(a) Entering BACKUP STATE"),
            (30, "VRRP_Script(chk) succeeded"),
            (33, "(a) Entering MASTER STATE"),
            (40, "VRRP_Script(chk) timed_out"),
            (41, "VRRP_Script(chk) succeeded"),
            (50, outranked),
            (50, "(a) Entering BACKUP STATE"),
            (900, "(a) Entering MASTER STATE"),
            (910, "(a) Changing effective priority from 103 to 93"),
            (913, outranked),
            (913, "(a) Entering BACKUP STATE"),
            (940, "(a) Entering MASTER STATE"),
            (950, "Stopping"),
            (951, "Stopped Keepalived v2.2.7"),
        ]);
        assert_eq!(
            found,
            [
                (true, Cause::Started),
                (false, script(ScriptResult::Failed(Some(44)))),
                (true, script(ScriptResult::Passed)),
                (false, Cause::Outranked { by, priority: 101 }),
                (true, Cause::Unlogged),
                (false, Cause::PriorityFell { to: 93 }),
                (true, Cause::Unlogged),
                (false, Cause::Stopped),
            ]
        );
    }
}
