//! Watches the clients and asks the hosts for about two seconds, and longer while something fails.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, RandomState};
use std::net::{IpAddr, SocketAddr};
use std::time::{Duration, Instant};
use std::{io, thread};

use super::flows::{Client, Flows, Stuck};
use super::hosts::{Asking, HostProbe, Progress};
use super::{PathFacts, VipPath};
use crate::explain::firewall;
use crate::explain::model::network::keeps_copies;
use crate::network::arp::ArpSetting;
use crate::network::headers::{Header, SYN, TCP};
use crate::network::interfaces::{Interfaces, Link, is_link_local};
use crate::network::namespace::Namespace;
use crate::network::route::{self, ReplyRoute};
use crate::network::tap::{Seen, Tap};
use crate::network::trace::Traffic;
use crate::probe::listeners;

const TICK: Duration = Duration::from_millis(100);
/// The watch when nothing fails, when something has failed once, and when it has failed again.
const SHORT: Duration = Duration::from_millis(2100);
const LONGER: Duration = Duration::from_millis(3300);
const LONGEST: Duration = Duration::from_millis(6500);
/// A host that gets no answer repeats its ARP request after a second.
const ARP_REPEAT: Duration = Duration::from_millis(800);
const TRACE_TIME: Duration = Duration::from_secs(4);
/// The most failing clients whose routes are looked up, and the most hosts noted for ARP.
const MAX_EXAMINED: usize = 32;

/// What is being gathered about one VIP.
struct Watch {
    path: VipPath,
    /// The interfaces on which other hosts reach the VIP. Pods on this node use others.
    links: Vec<u32>,
    flows: Flows,
    asking: Option<Asking>,
    /// Who waits for an answer about the VIP's hardware address, and when it first and last asked.
    arp_asked: BTreeMap<IpAddr, (Duration, Duration)>,
}

/// Works in the calling thread's namespace. `limit` is `--listen`, and `may_trace` is `--run`.
pub(super) fn run(
    vips: Vec<VipPath>,
    mut interfaces: Interfaces,
    limit: Option<Duration>,
    mut may_trace: bool,
) -> io::Result<PathFacts> {
    let ports: Vec<_> = vips.iter().map(|path| path.server.port()).collect();
    let limit = limit.unwrap_or(LONGEST).min(LONGEST);
    let tap = (!limit.is_zero()).then(|| Tap::open(&ports)).transpose();
    let token = RandomState::new().hash_one(0) as u16;
    let watch = |(path, index)| Watch::new(path, &interfaces, token.wrapping_add(index));
    let mut watches: Vec<_> = vips.into_iter().zip(0..).map(watch).collect();
    let (mut took, mut is_whole) = (Duration::ZERO, true);
    if let Ok(Some(tap)) = &tap {
        took = record(tap, &mut watches, &interfaces, limit);
        is_whole = !tap.has_overflowed();
    }
    interfaces.refresh()?;
    for watch in &mut watches {
        watch.conclude(&interfaces, took, is_whole);
        may_trace = may_trace && !watch.trace(&interfaces);
    }
    Ok(PathFacts {
        vips: watches.into_iter().map(|watch| watch.path).collect(),
        interfaces,
        error: tap.err(),
    })
}

fn record(tap: &Tap, watches: &mut [Watch], interfaces: &Interfaces, limit: Duration) -> Duration {
    let started = Instant::now();
    loop {
        let (now, mut is_waiting) = (started.elapsed(), false);
        // What has arrived by `now` is read before its absence is judged, however busy the node is.
        let mut left = Some(TICK);
        while let Some(limit) = left {
            for seen in tap.receive(limit) {
                let now = started.elapsed();
                for watch in watches.iter_mut() {
                    watch.add(&seen, interfaces, now);
                }
            }
            left = (now + TICK).checked_sub(started.elapsed());
        }
        for asking in watches.iter_mut().flat_map(|watch| &mut watch.asking) {
            is_waiting |= asking.advance(now);
        }
        let is_enough = |watch: &Watch| now >= SHORT && now >= watch.time_needed(now);
        if now >= limit || !is_waiting && watches.iter().all(is_enough) {
            return now;
        }
    }
}

impl Watch {
    fn new(path: VipPath, interfaces: &Interfaces, token: u16) -> Self {
        let (vip, segment) = (path.vip(), path.link.index);
        // A switch may flood a virtual MAC's frames to a backup too.
        let is_on_segment = |link: &&Link| {
            link.index == segment
                || path.is_held
                    && (link.is_alias_of(segment) || interfaces.is_on_segment(link.index, vip))
        };
        let links = interfaces.links.iter().filter(is_on_segment);
        Self {
            links: links.map(|link| link.index).collect(),
            asking: Asking::open(&path, token),
            path,
            flows: Flows::default(),
            arp_asked: BTreeMap::new(),
        }
    }

    fn add(&mut self, seen: &Seen, interfaces: &Interfaces, now: Duration) {
        let (vip, is_on_segment) = (self.path.vip(), self.links.contains(&seen.link));
        let progress = if seen.is_outgoing {
            Progress::Left
        } else {
            Progress::Answered
        };
        let asking = &mut self.asking;
        let mut is_probe = |tag| asking.as_mut().is_some_and(|it| it.note(tag, progress));
        match seen.header {
            Header::Echo(tag) => drop(is_probe(tag)),
            Header::Tcp(segment) => {
                let arrival = (!seen.is_outgoing).then_some((seen.link, seen.sender));
                let (tag, server) = match arrival {
                    Some(_) => (segment.acknowledged.wrapping_sub(1), segment.destination),
                    None => (segment.sequence, segment.source),
                };
                let may_be_probe = segment.length == 0 && (segment.has(SYN) || !seen.is_outgoing);
                if !(may_be_probe && is_probe(tag)) && server == self.path.server {
                    self.flows.add(&segment, arrival, is_on_segment, now);
                }
            }
            Header::WhoHas(ip, asker) if ip == vip && self.path.is_held && !seen.is_outgoing => {
                let is_neighbour =
                    is_on_segment && interfaces.is_on_segment(self.path.link.index, asker);
                if is_neighbour && self.arp_asked.len() < MAX_EXAMINED {
                    self.arp_asked.entry(asker).or_insert((now, now)).1 = now;
                }
            }
            Header::IsAt(ip, asker) if ip == vip && seen.is_outgoing => {
                self.arp_asked.remove(&asker);
            }
            Header::WhoHas(..) | Header::IsAt(..) => {}
        }
    }

    /// The hosts that have repeated an ARP request in vain.
    fn arp_askers(&self) -> Vec<IpAddr> {
        let asked = self.arp_asked.iter();
        let repeated = asked.filter(|(_, (first, last))| *last >= *first + ARP_REPEAT);
        repeated.map(|(asker, _)| *asker).collect()
    }

    /// How long it takes to tell whether what has failed so far keeps failing.
    fn time_needed(&self, now: Duration) -> Duration {
        let clients = self.flows.clients(now);
        let undecided = clients.iter().filter(|client| client.failure.is_none());
        let has_failure = clients.iter().any(|client| client.failure.is_some());
        let is_served = |client: &Client| client.is_served && client.failure.is_none();
        match undecided.map(|client| client.tries).max().unwrap_or(0) {
            2.. => LONGEST,
            // A client that has failed for a while tries only every few seconds.
            1 if self.path.is_held && !clients.iter().any(is_served) => LONGEST,
            _ if !has_failure && self.flows.has_stalled(now) => LONGEST,
            1 => LONGER,
            0 if self.arp_asked.len() > self.arp_askers().len() => LONGER,
            0 => SHORT,
        }
    }

    /// Fills the facts in, and asks the kernel about what failed.
    fn conclude(&mut self, interfaces: &Interfaces, now: Duration, is_whole: bool) {
        self.path.arp_askers = self.arp_askers();
        let path = &mut self.path;
        let (server, vip) = (path.server, path.vip());
        let carrier = interfaces.links_with(vip).find(|link| !keeps_copies(link));
        path.has_moved = carrier.is_some() != path.is_held;
        let listeners = listeners::on_port(server.port()).ok();
        path.is_port_free = listeners.as_ref().is_some_and(Vec::is_empty);
        path.is_listening = listeners.map(|all| all.iter().any(|socket| socket.accepts(vip)));
        let link = carrier.filter(|link| link.is_alias_of(path.link.index));
        let link = link.unwrap_or(&path.link);
        let is_alone = !interfaces.is_on_segment(link.index, vip);
        if interfaces.is_on_segment(path.link.index, vip) {
            path.arp_setting = ArpSetting::find(link, vip.is_ipv4(), is_alone);
        }

        path.clients = self.flows.clients(now);
        path.hosts = self.asking.as_ref().map(Asking::hosts).unwrap_or_default();
        let failing = (path.clients.iter_mut()).filter(|client| client.failure.is_some());
        for client in failing.take(MAX_EXAMINED).filter(|_| path.is_held) {
            client.route = route::of_reply(interfaces, server, client.ip);
            client.is_rejected = route::rejects(client.link, client.ip, server);
        }
        path.has_overflowed = !is_whole;
        if now.is_zero() || !is_whole && path.served().next().is_some() {
            path.forget_unconfirmed();
        }
        let source = path.own.filter(|_| !path.is_held).unwrap_or(vip);
        for host in (path.hosts.iter_mut()).filter(|host| !is_link_local(host.ip)) {
            let refusal = (!path.is_held).then(|| route::refusal_from_absent(vip, host.ip));
            let from = SocketAddr::new(source, server.port());
            host.route = (refusal.flatten()).or_else(|| route::of_reply(interfaces, from, host.ip));
        }
    }

    /// Traces one host whose packets end on this node, and says whether there was one.
    fn trace(&mut self, interfaces: &Interfaces) -> bool {
        let path = &self.path;
        let ends_here = |client: &&Client| {
            matches!(client.failure, Some(Stuck::Unanswered | Stuck::Refused))
                && matches!(client.route, Some(ReplyRoute::Out(_)))
        };
        let has_served_like = |ip| path.serves_side(interfaces, path.is_routed(interfaces, ip));
        let is_exception = |client: &&Client| !client.is_served && has_served_like(client.ip);
        let stopped = path.clients.iter().filter(ends_here);
        let shut = path.hosts.iter().position(|host| host.finds_port_shut());
        let (peer, host) = match (stopped.min_by_key(is_exception), shut) {
            (Some(client), _) => (client.ip, None),
            (None, Some(index)) if path.served().next().is_none() => (path.hosts[index].ip, shut),
            _ => return false,
        };
        let traffic = Traffic {
            protocol: TCP,
            peer,
            port: Some(path.server.port()),
        };
        let find = move || firewall::find_rule(&Namespace::Own, &traffic, TRACE_TIME);
        let tracer = Namespace::Own.spawn(find);
        while let (Some(index), Some(asking), true) = (host, &mut self.asking, tracer.is_running())
        {
            thread::sleep(TICK * 4);
            asking.send(index, HostProbe::PortSyn);
        }
        self.path.trace = Some(tracer.join());
        true
    }
}
