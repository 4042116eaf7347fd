//! What keepalived's log says about the adverts that an instance receives.

use crate::explain::facts::Facts;
use crate::keepalived::agreement::Term;
use crate::keepalived::config::Instance;
use crate::keepalived::log::{Entry, Event, State};

/// The line that keepalived logs, advert after advert, about a master with a lower priority.
pub(super) fn ongoing_rival<'a>(facts: &'a Facts, instance: &Instance) -> Option<&'a Entry> {
    let is_rival = |event: &Event| matches!(event, Event::RivalMaster { instance: name, .. } if *name == instance.name);
    ongoing(facts, instance, is_rival)
}

/// The refusal that keepalived logs, advert after advert.
pub(super) fn ongoing_refusal<'a>(
    facts: &'a Facts,
    instance: &Instance,
) -> Option<(Term, &'a Entry)> {
    let entry = ongoing(facts, instance, |event| refusal(instance, event).is_some())?;
    Some((refusal(instance, &entry.event)?, entry))
}

/// The last refusal in the instance's present state, or in the election that made it master.
///
/// A master's adverts may have kept the sender silent ever since, by restarting its timer.
pub(super) fn refusal_in_this_state<'a>(
    facts: &'a Facts,
    instance: &Instance,
) -> Option<(Term, &'a Entry)> {
    let run = facts.log.run();
    let (state, entered) = run.state(&instance.name)?;
    let election = (u64::from(instance.missed_adverts) + 1) * interval(instance);
    let mut latest_first = run.since_load().iter().rev();
    let (term, entry) =
        latest_first.find_map(|entry| Some((refusal(instance, &entry.event)?, entry)))?;
    let is_current = match state {
        State::Master => entry.time + election >= entered.time,
        State::Backup | State::Fault => entry.time > entered.time,
    };
    (is_current && !run.has_ended()).then_some((term, entry))
}

fn ongoing<'a>(
    facts: &'a Facts,
    instance: &Instance,
    is_wanted: impl Fn(&Event) -> bool,
) -> Option<&'a Entry> {
    let run = facts.log.run();
    let window = 3 * interval(instance) + 1;
    let mut recent = (run.since_load().iter().rev())
        .take_while(|entry| entry.time + window >= facts.log.now)
        .filter(|entry| is_wanted(&entry.event));
    let latest = recent.next()?;
    let is_repeated = recent.any(|entry| entry.time + 2 <= latest.time);
    (is_repeated && !run.has_ended()).then_some(latest)
}

fn refusal(instance: &Instance, event: &Event) -> Option<Term> {
    let Event::AdvertRefused {
        instance: name,
        why,
    } = event
    else {
        return None;
    };
    // VRRP 3 logs another interval, and accepts the advert.
    let is_accepted = *why == Term::AdvertInt && instance.version.value == 3;
    (!is_accepted && (name.is_empty() || *name == instance.name)).then_some(*why)
}

/// The log has whole seconds.
fn interval(instance: &Instance) -> u64 {
    instance.advert_int.value.as_secs().max(1)
}
