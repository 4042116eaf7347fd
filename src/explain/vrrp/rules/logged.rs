//! What keepalived's log says about the adverts that an instance receives.

use crate::explain::facts::Facts;
use crate::keepalived::agreement::Term;
use crate::keepalived::config::Instance;
use crate::keepalived::log::{Entry, InstanceEvent, State};

/// Why keepalived refused an advert, and the line that says so.
pub(super) type Refusal<'a> = (Term, &'a Entry);

/// The line that keepalived logs, advert after advert, about a master with a lower priority.
pub(super) fn ongoing_rival<'a>(facts: &'a Facts, instance: &Instance) -> Option<&'a Entry> {
    let is_rival = |entry: &Entry| entry.about(&instance.name) == Some(InstanceEvent::RivalMaster);
    ongoing(facts, instance, is_rival)
}

/// The refusal that keepalived logs, advert after advert.
pub(super) fn ongoing_refusal<'a>(facts: &'a Facts, of: &Instance) -> Option<Refusal<'a>> {
    refusal(of, ongoing(facts, of, |it| refusal(of, it).is_some())?)
}

/// The last refusal in the instance's present state, or in the election that made it master.
///
/// A master's adverts may have kept the sender silent ever since, by restarting its timer.
pub(super) fn refusal_in_this_state<'a>(facts: &'a Facts, of: &Instance) -> Option<Refusal<'a>> {
    let run = facts.log.run();
    let (state, entered) = run.state(&of.name)?;
    let election = (u64::from(of.missed_adverts) + 1) * interval(of);
    let mut latest_first = run.since_load().iter().rev();
    let (term, entry) = latest_first.find_map(|entry| refusal(of, entry))?;
    let is_current = match state {
        State::Master => entry.time + election >= entered.time,
        State::Backup | State::Fault => entry.time > entered.time,
    };
    (is_current && !run.has_ended()).then_some((term, entry))
}

pub(super) fn quote(entry: &Entry) -> String {
    let line = entry.quoted();
    format!("keepalived logged this about an advert:\n{line}")
}

fn ongoing<'a>(
    facts: &'a Facts,
    of: &Instance,
    fits: impl Fn(&Entry) -> bool,
) -> Option<&'a Entry> {
    let run = facts.log.run();
    let window = 3 * interval(of) + 1;
    let mut recent = (run.since_load().iter().rev())
        .take_while(|entry| entry.time + window >= facts.log.now)
        .filter(|entry| fits(entry));
    let latest = recent.next()?;
    let is_repeated = recent.any(|entry| entry.time + 2 <= latest.time);
    (is_repeated && !run.has_ended()).then_some(latest)
}

fn refusal<'a>(instance: &Instance, entry: &'a Entry) -> Option<Refusal<'a>> {
    match entry.about(&instance.name).or(entry.about(""))? {
        // VRRP 3 logs another interval, and accepts the advert.
        InstanceEvent::AdvertRefused(Term::AdvertInt) if instance.version.value == 3 => None,
        InstanceEvent::AdvertRefused(why) => Some((why, entry)),
        _ => None,
    }
}

/// The log has whole seconds.
fn interval(instance: &Instance) -> u64 {
    instance.advert_int.value.as_secs().max(1)
}
