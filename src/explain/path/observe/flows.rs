//! Follows clients' connections to one port by their headers, and says how far each client gets.

use std::collections::{BTreeMap, HashMap};
use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use crate::network::Mac;
use crate::network::headers::{ACK, FIN, RST, SYN, Segment};
use crate::network::route::ReplyRoute;

/// The most connections that are followed. New ones get as much room again.
const MAX_FLOWS: usize = 16_384;
/// A client keeps trying once it has tried this often, over this long. A port scan does not.
const TRIES: u32 = 3;
const LASTING: Duration = Duration::from_millis(1500);
/// An answer is missing after this long.
const LATE: Duration = Duration::from_millis(300);
/// Within this time, a second SYN is the first one on another interface.
const SAME_PACKET: Duration = Duration::from_millis(100);
/// The data in a packet that a small MTU could stop.
const LARGE: u32 = 1000;
/// The least data in a packet that fills the usual MTU.
const FULL: u32 = 1400;

/// One host that sent packets to the port.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Client {
    pub(crate) ip: IpAddr,
    /// The interface on which its packets arrive, and the hardware address that they come from.
    pub(crate) link: u32,
    pub(crate) mac: Option<Mac>,
    /// Whether it has confirmed that it got data from the server.
    pub(crate) is_served: bool,
    /// Whether some of that data came in a packet of full size.
    pub(crate) gets_large: bool,
    /// How it fails, if it keeps trying.
    pub(crate) failure: Option<Stuck>,
    /// Whether its latest try got no answer at all, however seldom it tries.
    pub(crate) is_unanswered: bool,
    /// How often it has failed so far.
    pub(crate) tries: u32,
    /// Where replies to it go. It is looked up only for a client that fails.
    pub(crate) route: Option<ReplyRoute>,
    /// Whether the kernel's routing turns its packets away.
    pub(crate) is_rejected: bool,
}

impl Client {
    /// Whether the kernel's routing accounts for its failure.
    pub(super) fn is_misrouted(&self) -> bool {
        let leads_out = |route: &ReplyRoute| matches!(route, ReplyRoute::Out(hop) if hop.is_found);
        self.is_rejected || !self.route.as_ref().is_none_or(leads_out)
    }
}

/// The point at which a connection fails.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Stuck {
    /// Its packets arrive, and nothing answers them.
    Unanswered,
    /// Its SYN is answered with a reset.
    Refused,
    /// Answers leave, and it does not get them.
    AnswerLost,
    /// Small packets pass, and large ones do not.
    LargeLost,
}

#[derive(Debug, Default)]
pub(super) struct Flows(HashMap<SocketAddr, Flow>);

#[derive(Debug, Default)]
struct Flow {
    arrival: Option<(u32, Option<Mac>)>,
    /// Zero for a connection that is older than the watch.
    syns: u32,
    first_syn: Duration,
    last_syn: Duration,
    is_accepted: bool,
    is_refused: bool,
    is_connected: bool,
    reset_at: Option<Duration>,
    from_client: Direction,
    from_server: Direction,
}

/// One direction of a connection.
#[derive(Debug, Default)]
struct Direction {
    /// The sequence numbers up to which it was sent, and confirmed.
    sent: Option<u32>,
    confirmed: u32,
    /// Since when something has been waiting, with nothing more confirmed.
    waits_since: Option<Duration>,
    /// The most data in a packet that waits, and in one that was confirmed.
    largest: u32,
    largest_delivered: u32,
    /// Whether what waits lacks a packet that was never seen.
    has_gap: bool,
}

impl Flows {
    /// Takes in a packet, with its interface and sender if it arrived. Only one that `may_begin`
    /// makes a connection known.
    pub(super) fn add(
        &mut self,
        segment: &Segment,
        arrival: Option<(u32, Option<Mac>)>,
        may_begin: bool,
        now: Duration,
    ) {
        let client = arrival.map_or(segment.destination, |_| segment.source);
        let room = MAX_FLOWS << u8::from(segment.has(SYN));
        if !self.0.contains_key(&client) && (!may_begin || self.0.len() >= room) {
            return;
        }
        let flow = self.0.entry(client).or_default();
        flow.arrival = flow.arrival.or(arrival);
        if arrival.is_some() {
            flow.arrived(segment, now);
        } else {
            flow.left(segment, now);
        }
    }

    /// Whether an older connection waits for a large packet, so that its client will try anew.
    pub(super) fn has_stalled(&self, now: Duration) -> bool {
        let mut streams = self.0.values().map(|flow| &flow.from_server);
        streams.any(|stream| stream.largest >= LARGE && stream.has_waited(LATE * 2, now))
    }

    pub(super) fn clients(&self, now: Duration) -> Vec<Client> {
        let mut by_host: BTreeMap<IpAddr, Vec<&Flow>> = BTreeMap::new();
        for (client, flow) in &self.0 {
            by_host.entry(client.ip()).or_default().push(flow);
        }
        let summary = |(ip, flows)| client(ip, flows, now);
        by_host.into_iter().filter_map(summary).collect()
    }
}

fn client(ip: IpAddr, mut flows: Vec<&Flow>, now: Duration) -> Option<Client> {
    flows.sort_by_key(|flow| flow.first_syn);
    let (link, mac) = flows.iter().rev().find_map(|flow| flow.arrival)?;
    let (mut stuck, mut tries, mut since, mut has_lasted) = (None, 0, None, false);
    // Behind SNAT, one address is many clients, and one of them may vanish while the way is sound.
    let moving = flows.iter().filter(|flow| flow.stall(LATE, now).is_none());
    let sends_large = (moving.clone()).any(|flow| flow.from_client.largest_delivered >= FULL);
    let gets_large = (moving.clone()).any(|flow| flow.from_server.largest_delivered >= FULL);
    let is_exception = |flow: &Flow| {
        let is_inbound = flow.from_client.has_gap;
        let others_pass = if is_inbound { sends_large } else { gets_large };
        others_pass && flow.stall(LATE, now).is_some()
    };
    for flow in flows.iter().filter(|it| it.syns > 0 && !is_exception(it)) {
        if let Some(stall) = flow.stall(LASTING, now) {
            (stuck, tries, has_lasted) = (Some(stall), TRIES, true);
            break;
        } else if flow.stall(LATE, now).is_some() {
            tries = tries.max(TRIES - 1);
        } else if flow.is_connected {
            // What failed before this has passed.
            (stuck, tries, since, has_lasted) = (None, 0, None, false);
        } else if let Some(failure) = flow.failure_to_connect(now) {
            (stuck, tries) = (Some(failure), tries + flow.syns);
            has_lasted |= flow.last_syn >= *since.get_or_insert(flow.first_syn) + LASTING;
        } else if flow.reset_at.is_none() && (!flow.is_accepted || now >= flow.first_syn + LATE) {
            // It is half open. Only a repeated SYN will tell a lost answer from a scan.
            tries = tries.max(1);
        }
    }
    let replies = flows.iter().map(|flow| &flow.from_server);
    let delivered = replies.map(|reply| reply.largest_delivered).max();
    let failure = stuck.filter(|_| tries >= TRIES && has_lasted);
    Some(Client {
        ip,
        link,
        mac,
        is_served: delivered > Some(0),
        gets_large: delivered >= Some(FULL),
        failure,
        is_unanswered: stuck == Some(Stuck::Unanswered),
        tries,
        route: None,
        is_rejected: false,
    })
}

impl Flow {
    fn arrived(&mut self, segment: &Segment, now: Duration) {
        if segment.has(RST) {
            self.reset_at.get_or_insert(now);
        } else if segment.has(ACK) {
            self.is_connected = true;
            self.from_client.send(segment, now);
            self.from_server.confirm(segment.acknowledged, now);
        } else if segment.has(SYN) && (self.syns == 0 || now >= self.last_syn + SAME_PACKET) {
            if self.syns == 0 || self.is_connected || self.reset_at.is_some() {
                *self = Self {
                    arrival: self.arrival,
                    first_syn: now,
                    ..Self::default()
                };
            }
            (self.syns, self.last_syn) = (self.syns + 1, now);
        }
    }

    fn left(&mut self, segment: &Segment, now: Duration) {
        if segment.has(RST) {
            self.is_refused = !self.is_accepted;
            self.reset_at.get_or_insert(now);
            return;
        }
        self.is_accepted |= segment.has(SYN);
        self.from_server.send(segment, now);
        self.from_client.confirm(segment.acknowledged, now);
    }

    fn failure_to_connect(&self, now: Duration) -> Option<Stuck> {
        if self.is_accepted {
            // A scanner leaves a connection half open too, and does not repeat its SYN.
            (self.syns > 1 && self.reset_at.is_none()).then_some(Stuck::AnswerLost)
        } else if self.is_refused {
            Some(Stuck::Refused)
        } else {
            (now >= self.first_syn + LATE).then_some(Stuck::Unanswered)
        }
    }

    /// Why a connection that this node accepted has made no progress for `time`.
    fn stall(&self, time: Duration, now: Duration) -> Option<Stuck> {
        let now = self.reset_at.unwrap_or(now);
        let (request, reply) = (&self.from_client, &self.from_server);
        let request_waits = request.has_waited(time, now);
        let reply_waits = reply.has_waited(time, now);
        match (request.largest, reply.largest) {
            _ if !self.is_accepted || !self.is_connected => None,
            _ if request_waits && request.has_gap => Some(Stuck::LargeLost),
            (1.., _) if request_waits => Some(Stuck::Unanswered),
            (_, LARGE..) if reply_waits => Some(Stuck::LargeLost),
            (_, 1..) if reply_waits => Some(Stuck::AnswerLost),
            _ => None,
        }
    }
}

impl Direction {
    fn send(&mut self, segment: &Segment, now: Duration) {
        let length = segment.length + u32::from(segment.has(SYN | FIN));
        let end = segment.sequence.wrapping_add(length);
        let sent = *self.sent.get_or_insert_with(|| {
            self.confirmed = segment.sequence;
            segment.sequence
        });
        if is_after(end, sent) {
            self.sent = Some(end);
            self.waits_since.get_or_insert(now);
            self.has_gap |= is_after(segment.sequence, sent);
            self.largest = self.largest.max(segment.length);
        }
    }

    fn confirm(&mut self, up_to: u32, now: Duration) {
        let Some(sent) = self.sent.filter(|_| is_after(up_to, self.confirmed)) else {
            return;
        };
        self.confirmed = up_to;
        if is_after(sent, up_to) {
            // The part that has arrived may be a small one.
            self.largest_delivered = self.largest_delivered.max(self.largest.min(1));
            self.waits_since = Some(now);
        } else {
            self.largest_delivered = self.largest_delivered.max(self.largest);
            (self.sent, self.waits_since) = (Some(up_to), None);
            (self.largest, self.has_gap) = (0, false);
        }
    }

    fn has_waited(&self, time: Duration, now: Duration) -> bool {
        self.waits_since.is_some_and(|since| now >= since + time)
    }
}

/// Sequence numbers wrap round.
fn is_after(one: u32, other: u32) -> bool {
    one.wrapping_sub(other).cast_signed() > 0
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each step is `MILLISECONDS in|out PORT FLAGS SEQUENCE ACKNOWLEDGED LENGTH`.
    fn after(steps: &[&str]) -> Client {
        let mut flows = Flows::default();
        for step in steps.iter().flat_map(|steps| steps.split(", ")) {
            let words: Vec<_> = step.split(' ').collect();
            let number = |at: usize| words[at].parse::<u32>().unwrap();
            let client = format!("192.0.2.19:{}", words[2]).parse().unwrap();
            let server = "192.0.2.100:6443".parse().unwrap();
            let arrival = (words[1] == "in").then_some((2, None));
            let (source, destination) = arrival.map_or((server, client), |_| (client, server));
            let letters = [('S', SYN), ('A', ACK), ('R', RST), ('F', FIN)];
            let flag = |&(letter, flag)| u8::from(words[3].contains::<char>(letter)) * flag;
            let segment = Segment {
                source,
                destination,
                // The client's numbers wrap round.
                sequence: number(4).wrapping_sub(arrival.map_or(0, |_| 50)),
                acknowledged: number(5).wrapping_sub(arrival.map_or(50, |_| 0)),
                flags: letters.iter().map(flag).sum(),
                length: number(6),
            };
            let now = Duration::from_millis(number(0).into());
            flows.add(&segment, arrival, true, now);
        }
        flows.clients(Duration::from_secs(3)).remove(0)
    }

    #[test]
    fn a_stall_is_no_failure_while_other_connections_carry_large_packets_that_way() {
        let connect = "0 in 1 S 0 0 0, 0 out 1 SA 0 1 0, 1 in 1 A 1 1 0";
        let other = "5 in 2 A 1 1 0, 6 out 2 A 1 1 1400, 7 in 2 A 1 1401 0";
        assert_eq!(after(&[connect, "4 out 1 A 1 1 1400", other]).failure, None);
        let inbound = after(&[connect, "2 in 1 A 1401 1 90", other]);
        assert_eq!(inbound.failure, Some(Stuck::LargeLost));
    }

    #[test]
    fn a_brief_try_does_not_undo_a_lasting_one() {
        let steps = "0 in 1 S 0 0 0, 500 in 2 S 0 0 0, 1000 in 1 S 0 0 0, 2000 in 1 S 0 0 0";
        assert_eq!(after(&[steps]).failure, Some(Stuck::Unanswered));
    }

    #[test]
    fn one_syn_with_no_answer_is_noted_and_is_no_failure_yet() {
        let client = after(&["0 in 1 S 0 0 0"]);
        assert_eq!((client.is_unanswered, client.failure), (true, None));
        assert!(!after(&["0 in 1 S 0 0 0, 0 out 1 SA 0 1 0"]).is_unanswered);
    }

    #[test]
    fn a_client_fails_only_if_it_keeps_trying_and_is_stuck_where_its_packets_end() {
        let connect = "0 in 1 S 0 0 0, 0 out 1 SA 0 1 0, 1 in 1 A 1 1 0";
        let ask = "2 in 1 A 1 1 200, 3 out 1 A 1 201 0";
        let syns = "0 in 2 S 0 0 0, 1000 in 2 S 0 0 0, 2000 in 2 S 0 0 0";
        let resets = "0 in 1 S 0 0 0, 0 out 1 RA 0 1 0, 900 in 2 S 0 0 0, 900 out 2 RA 0 1 0";
        let scan = "0 in 1 S 0 0 0, 0 out 1 SA 0 1 0, 1000 in 2 S 0 0 0, 1000 out 2 SA 0 1 0";
        let outcome = |steps: &[&str]| {
            let client = after(steps);
            (client.is_served, client.failure)
        };
        let (large, confirmed) = ("4 out 1 A 1 201 1400", "5 in 1 A 201 1401 0");
        assert_eq!(outcome(&[connect, ask, large, confirmed]), (true, None));
        let recovery = "2500 in 3 S 0 0 0, 2500 out 3 SA 0 1 0, 2501 in 3 A 1 1 0";
        for steps in [
            &[connect, "2 in 1 FA 1 1 0, 3 out 1 FA 1 2 0"][..],
            &[scan, "2000 in 3 S 0 0 0, 2000 out 3 SA 0 1 0"],
            &["0 in 1 S 0 0 0, 200 in 2 S 0 0 0, 400 in 3 S 0 0 0"],
            &["0 in 1 A 1 1 0, 1 out 1 A 1 1 1400"],
            &[syns, recovery],
        ] {
            assert_eq!(outcome(steps), (false, None), "{steps:?}");
        }
        let third_reset = "1800 in 3 S 0 0 0, 1800 out 3 RA 0 1 0";
        let gap = "2 in 1 A 1401 1 90, 3 out 1 A 1 1 0";
        for (steps, failure) in [
            (&[syns][..], Stuck::Unanswered),
            (&[connect, "2 in 1 A 1 1 200"], Stuck::Unanswered),
            (&[resets, third_reset], Stuck::Refused),
            (&[syns, "2000 out 2 SA 0 1 0"], Stuck::AnswerLost),
            (&[connect, ask, large], Stuck::LargeLost),
            (&[connect, gap], Stuck::LargeLost),
        ] {
            assert_eq!(outcome(steps), (false, Some(failure)), "{steps:?}");
        }
    }
}
