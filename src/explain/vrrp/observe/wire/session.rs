//! Listens until every instance looks healthy, or has looked the same for longer than an election.

use std::io;
use std::time::{Duration, Instant};

use super::evidence::Evidence;
use super::group::{Expectation, HeardGroup};
use super::{WireFacts, questions};
use crate::explain::model::network::{link_of, link_of_vip};
use crate::explain::remark;
use crate::format::time::millis;
use crate::network::firewall::Firewall;
use crate::network::listener::Captures;

/// The time between two looks at what has been heard, and between two questions on one segment.
/// Switches that inspect ARP shut a port down at 15 packets a second.
const TICK: Duration = Duration::from_millis(100);
/// The time between two readings of this node's addresses.
const REREAD: Duration = Duration::from_millis(250);
/// A longer wait than this is announced.
const SHORT_WAIT: Duration = Duration::from_secs(3);

pub(super) fn listen(
    mut evidence: Evidence,
    expectation: Expectation,
    limit: Duration,
) -> io::Result<WireFacts> {
    let listener = open(&evidence)?;
    evidence.recording.own_ids = evidence.instances.iter().flat_map(|it| it.vrid()).collect();
    let mut groups = look(&evidence, &listener, &[]);
    let (started, mut read_at, mut is_announced) = (Instant::now(), Duration::ZERO, false);
    loop {
        let now = started.elapsed();
        if now >= limit || groups.iter().all(|group| group.is_clear(expectation)) {
            break;
        }
        if now >= SHORT_WAIT && !is_announced {
            let limit = millis(limit);
            remark(&format!(
                "listening for adverts for up to {limit}; --listen sets the limit"
            ));
            is_announced = true;
        }
        let wanted = questions::wanted(&groups, &evidence);
        let interfaces = &evidence.interfaces;
        evidence.questions.ask(wanted, &listener, interfaces, now);
        let mut left = TICK;
        while !left.is_zero() {
            evidence.now = started.elapsed();
            left = limit.min(now + TICK).saturating_sub(evidence.now);
            for event in listener.receive(left) {
                evidence.recording.add(event, started.elapsed());
            }
        }
        if now >= read_at + REREAD {
            evidence.interfaces.refresh()?;
            read_at = now;
        }
        groups = look(&evidence, &listener, &groups);
    }
    let needs_firewall = groups.iter().any(HeardGroup::needs_firewall);
    let read_firewall = || Firewall::read(&evidence.interfaces);
    Ok(WireFacts {
        error: None,
        listened: started.elapsed(),
        firewall: needs_firewall.then(read_firewall).unwrap_or_default(),
        groups,
        recording: evidence.recording,
        interfaces: evidence.interfaces,
    })
}

fn open(evidence: &Evidence) -> io::Result<Captures> {
    let (interfaces, mut listener) = (&evidence.interfaces, Captures::default());
    for instance in &evidence.instances {
        let Some(link) = link_of(interfaces, instance).filter(|it| it.is_up()) else {
            continue;
        };
        // A unicast instance joins the group too, to hear a peer that multicasts by mistake.
        listener.watch(link.index, instance.multicast_group.value)?;
        for vip in &instance.addresses {
            if let Some(link) = link_of_vip(interfaces, instance, vip.ip).filter(|it| it.is_up()) {
                listener.watch(link.index, vip.ip)?;
            }
        }
    }
    Ok(listener)
}

fn look(evidence: &Evidence, listener: &Captures, earlier: &[HeardGroup]) -> Vec<HeardGroup> {
    let group_of = |instance| HeardGroup::of(instance, evidence);
    let mut groups: Vec<_> = evidence.instances.iter().filter_map(group_of).collect();
    groups.retain(|group| listener.is_watching(group.link.index));
    for (group, earlier) in groups.iter_mut().zip(earlier) {
        group.follow(earlier);
    }
    groups
}
