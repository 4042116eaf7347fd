//! Listens until every instance looks healthy, or has looked the same for longer than an election.

use std::io;
use std::net::IpAddr;
use std::time::{Duration, Instant};

use super::WireFacts;
use super::evidence::Evidence;
use super::group::{Expectation, HeardGroup};
use super::questions::{self, SentQueries};
use crate::explain::model::network::{link_of, link_of_vip};
use crate::explain::remark;
use crate::format::time::millis;
use crate::keepalived::config::Instance;
use crate::network::firewall::Firewall;
use crate::network::interfaces::{Interfaces, Link, LinkState};
use crate::network::listener::Captures;
use crate::network::recording::Recording;

/// The time between two looks at what has been heard, and between two questions on one segment.
/// Switches that inspect ARP shut a port down at 15 packets a second.
const TICK: Duration = Duration::from_millis(100);
/// The time between two readings of this node's addresses.
const REREAD: Duration = Duration::from_millis(250);
/// A longer wait than this is announced.
const SHORT_WAIT: Duration = Duration::from_secs(3);

/// What to listen for.
pub(super) struct ListeningPlan {
    pub(super) instances: Vec<Instance>,
    /// Addresses of other nodes, known otherwise than from `unicast_peer`.
    pub(super) known_peers: Vec<IpAddr>,
    pub(super) expectation: Expectation,
    /// Silence before this time is no fault.
    pub(super) elections_begin: Duration,
    pub(super) limit: Duration,
}

pub(super) struct Session {
    plan: ListeningPlan,
    listener: Captures,
    interfaces: Interfaces,
    recording: Recording,
    questions: SentQueries,
    started: Instant,
    /// Everything that arrived before this time is in the recording, however busy the node is.
    heard_until: Duration,
}

impl Session {
    pub(super) fn open(plan: ListeningPlan, interfaces: Interfaces) -> io::Result<Self> {
        let mut listener = Captures::default();
        let is_up = |link: &&Link| link.state == LinkState::Up;
        for instance in &plan.instances {
            let Some(link) = link_of(&interfaces, instance).filter(is_up) else {
                continue;
            };
            // A unicast instance joins the group too, to hear a peer that multicasts by mistake.
            listener.watch(link.index, instance.multicast_group.value)?;
            for address in &instance.addresses {
                if let Some(link) = link_of_vip(&interfaces, instance, address.ip).filter(is_up) {
                    listener.watch(link.index, address.ip)?;
                }
            }
        }
        let own_ids = plan.instances.iter().filter_map(Instance::vrid).collect();
        Ok(Self {
            plan,
            listener,
            interfaces,
            recording: Recording::new(own_ids),
            questions: SentQueries::default(),
            started: Instant::now(),
            heard_until: Duration::ZERO,
        })
    }

    pub(super) fn run(mut self) -> io::Result<WireFacts> {
        let mut groups = self.look(&[]);
        let (mut read_at, mut is_announced) = (Duration::ZERO, false);
        loop {
            let now = self.started.elapsed();
            let is_clear = |group: &HeardGroup| group.is_clear(self.plan.expectation);
            if now >= self.plan.limit || groups.iter().all(is_clear) {
                break;
            }
            if now >= SHORT_WAIT && !is_announced {
                let limit = millis(self.plan.limit);
                remark(&format!(
                    "listening for adverts for up to {limit}; --listen sets the limit"
                ));
                is_announced = true;
            }
            let wanted = questions::wanted(&groups, &self.evidence());
            self.questions
                .ask(&wanted, &self.listener, &self.interfaces, now);
            self.record_until(self.plan.limit.min(now + TICK));
            if now >= read_at + REREAD {
                self.interfaces = Interfaces::read_with_routes_of(&self.interfaces)?;
                read_at = now;
            }
            groups = self.look(&groups);
        }
        let needs_firewall = groups.iter().any(HeardGroup::needs_firewall);
        Ok(WireFacts {
            not_listening: None,
            listened: self.started.elapsed(),
            firewall: if needs_firewall {
                Firewall::read(&self.interfaces)
            } else {
                Firewall::default()
            },
            groups,
            recording: self.recording,
            interfaces: self.interfaces,
        })
    }

    fn record_until(&mut self, end: Duration) {
        loop {
            self.heard_until = self.started.elapsed();
            let left = end.saturating_sub(self.heard_until);
            for event in self.listener.receive(left) {
                self.recording.add(event, self.started.elapsed());
            }
            if left.is_zero() {
                return;
            }
        }
    }

    fn look(&self, earlier: &[HeardGroup]) -> Vec<HeardGroup> {
        let evidence = self.evidence();
        let instances = self.plan.instances.iter();
        let mut groups: Vec<HeardGroup> = instances
            .filter_map(|instance| HeardGroup::of(instance, &evidence))
            .filter(|group| self.listener.is_watching(group.link.index))
            .collect();
        for (group, earlier) in groups.iter_mut().zip(earlier) {
            group.follow(earlier);
        }
        groups
    }

    fn evidence(&self) -> Evidence<'_> {
        Evidence {
            instances: &self.plan.instances,
            known_peers: &self.plan.known_peers,
            interfaces: &self.interfaces,
            recording: &self.recording,
            questions: &self.questions,
            elections_begin: self.plan.elections_begin,
            now: self.heard_until,
        }
    }
}
