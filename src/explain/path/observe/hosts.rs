//! Asks the gateway and a few neighbours, from this node's own address and from the VIP.
//!
//! An answer to the VIP takes the way of a client's request, ARP entry and all. It counts once it
//! is on the wire, since a firewall may rightly drop pings.

use std::io::ErrorKind;
use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use self::HostProbe::*;
use super::VipPath;
use crate::network::prober::Prober;
use crate::network::route::ReplyRoute;

/// How often a question is put, and the time that each try gets.
const TRIES: u8 = 3;
const PATIENCE: Duration = Duration::from_millis(400);
/// A router may answer only one ping a second, so the last try waits this long after an answer.
const PING_PAUSE: Duration = Duration::from_millis(1100);
const PROBES: [HostProbe; 7] = [OwnPing, OwnSyn, Ping, Syn, FullPing, PortSyn, SpareSyn];
const PINGS: [HostProbe; 3] = [OwnPing, Ping, FullPing];
const SMALL: usize = 64;
/// Above the ports that Linux gives to connections.
const SPARE_PORT: u16 = 61_112;
/// `discard`, on which hardly any host listens.
const CLOSED_PORT: u16 = 9;

/// A host that this node already talks to.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Host {
    pub(crate) ip: IpAddr,
    pub(crate) is_gateway: bool,
    /// Where the server's replies to it go, or would.
    pub(crate) route: Option<ReplyRoute>,
    /// One for each [`HostProbe`].
    pub(crate) progress: [Progress; PROBES.len()],
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum HostProbe {
    OwnPing,
    OwnSyn,
    /// The rest go from the VIP where it is held, and otherwise from the node's own address.
    Ping,
    Syn,
    FullPing,
    /// A SYN from the server's port to a closed one. Its reset has to pass every filter for that port.
    PortSyn,
    /// The same from another port, to compare.
    SpareSyn,
}

/// How far a probe and its answer got.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Progress {
    /// It was not sent, or it was too early to miss its answer.
    #[default]
    Unknown,
    /// This node's firewall would not let it out.
    Forbidden,
    Left,
    /// The answer reached an interface, and for a SYN it got no further.
    Answered,
    Delivered,
}

impl Host {
    pub(crate) fn new(ip: IpAddr, is_gateway: bool) -> Self {
        Self {
            ip,
            is_gateway,
            route: None,
            progress: Default::default(),
        }
    }

    pub(crate) fn got(&self, probe: HostProbe) -> Progress {
        self.progress[probe as usize]
    }

    pub(crate) fn answers(&self, probe: HostProbe) -> bool {
        self.got(probe) >= Progress::Answered
    }

    pub(crate) fn answers_node(&self) -> bool {
        self.answers(OwnPing) || self.answers(OwnSyn)
    }

    pub(crate) fn answers_vip(&self) -> bool {
        [Ping, Syn, PortSyn, SpareSyn]
            .into_iter()
            .any(|it| self.answers(it))
    }

    /// Whether it answers this node's own address, and the same probe from the VIP in vain.
    pub(crate) fn misses_vip(&self) -> bool {
        let misses = |own, vip| self.answers(own) && self.got(vip) == Progress::Left;
        !self.answers_vip() && (misses(OwnPing, Ping) || misses(OwnSyn, Syn))
    }

    /// Whether this node's firewall stops the server's port, in either direction.
    pub(crate) fn finds_port_shut(&self) -> bool {
        match self.got(PortSyn) {
            Progress::Forbidden => self.got(SpareSyn) > Progress::Forbidden,
            progress => progress == Progress::Answered,
        }
    }

    /// Whether something outside this node stops the server's port, and no other.
    pub(crate) fn finds_port_lost(&self) -> bool {
        self.got(PortSyn) == Progress::Left && self.answers(SpareSyn)
    }
}

/// The probes for one VIP.
pub(super) struct Asking {
    own: Prober,
    /// Absent on a backup.
    vip: Option<Prober>,
    token: u16,
    port: u16,
    full_size: usize,
    asked: Vec<Asked>,
}

/// A host, and what was sent to it.
struct Asked {
    host: Host,
    /// For each probe: how often it was sent, and when last.
    sent: [(u8, Duration); PROBES.len()],
    /// How many kinds of ping it has answered, and when last.
    pinged: (usize, Option<Duration>),
}

impl Asking {
    /// `token` tells this VIP's probes from all others.
    pub(super) fn open(path: &VipPath, token: u16) -> Option<Self> {
        let open = |source| Prober::open(source, path.link.index, token).ok();
        let asked = path.hosts.iter().map(|host| Asked {
            host: host.clone(),
            sent: Default::default(),
            pinged: (0, None),
        });
        Some(Self {
            own: open(path.own?)?,
            vip: if path.is_held {
                Some(open(path.vip())?)
            } else {
                None
            },
            token,
            port: path.server.port(),
            full_size: path.full_size(),
            asked: asked.collect(),
        })
    }

    /// Sends what is due, and says whether any answer is still awaited.
    pub(super) fn advance(&mut self, now: Duration) -> bool {
        let probers = [&self.own].into_iter().chain(&self.vip);
        for tag in probers.flat_map(Prober::delivered).collect::<Vec<_>>() {
            self.note(tag, Progress::Delivered);
        }
        let (mut is_waiting, mut to_send) = (false, Vec::new());
        for (index, asked) in self.asked.iter_mut().enumerate() {
            let answered = PINGS.iter().filter(|it| asked.host.answers(**it)).count();
            if answered > asked.pinged.0 {
                asked.pinged = (answered, Some(now));
            }
            for probe in asked.wanted() {
                let (count, last) = asked.sent[probe as usize];
                let is_due = now >= due(probe, count, last, asked.pinged.1);
                is_waiting |= count < TRIES || !is_due;
                if is_due && count < TRIES {
                    asked.sent[probe as usize] = (count + 1, now);
                    to_send.push((index, probe));
                }
            }
        }
        for (index, probe) in to_send {
            self.send(index, probe);
        }
        is_waiting
    }

    /// Takes in a packet with this tag, and says whether it belongs to one of these probes.
    pub(super) fn note(&mut self, tag: u32, progress: Progress) -> bool {
        let (host, probe) = (usize::from((tag >> 8) as u8), usize::from(tag as u8));
        let is_own = tag >> 16 == u32::from(self.token);
        let asked = self.asked.get_mut(host).filter(|_| is_own);
        let Some(known) = asked.and_then(|it| it.host.progress.get_mut(probe)) else {
            return false;
        };
        *known = progress.max(*known);
        true
    }

    /// The hosts, with only those failures that lasted through every try.
    pub(super) fn hosts(&self) -> Vec<Host> {
        let concluded = |asked: &Asked| {
            let mut host = asked.host.clone();
            for probe in asked.wanted() {
                if asked.sent[probe as usize].0 < TRIES {
                    host.progress[probe as usize] = Progress::Unknown;
                }
            }
            host
        };
        self.asked.iter().map(concluded).collect()
    }

    pub(super) fn send(&mut self, index: usize, probe: HostProbe) {
        let tag = u32::from(self.token) << 16 | (index as u32) << 8 | probe as u32;
        let to = SocketAddr::new(self.asked[index].host.ip, self.port);
        let closed = SocketAddr::new(to.ip(), CLOSED_PORT);
        let prober = self.vip.as_ref().unwrap_or(&self.own);
        let result = match probe {
            OwnPing => self.own.ping(to.ip(), tag, SMALL),
            OwnSyn => self.own.syn(SPARE_PORT, to, tag),
            Ping => prober.ping(to.ip(), tag, SMALL),
            Syn => prober.syn(SPARE_PORT + 1, to, tag),
            FullPing => prober.ping(to.ip(), tag, self.full_size),
            PortSyn => prober.syn(self.port, closed, tag),
            SpareSyn => prober.syn(SPARE_PORT, closed, tag),
        };
        if result.is_err_and(|error| error.kind() == ErrorKind::PermissionDenied) {
            self.note(tag, Progress::Forbidden);
        }
    }
}

impl Asked {
    /// The VIP asks only a host that has answered the node. An ARP request from the VIP would
    /// otherwise go first, and mend the very entry that is being tested.
    fn wanted(&self) -> Vec<HostProbe> {
        let host = &self.host;
        let is_repeated = |probe: HostProbe| self.sent[probe as usize].0 > 1;
        let is_wanted = |&probe: &HostProbe| match probe {
            OwnPing => !host.answers(probe),
            OwnSyn => !host.answers_node() && is_repeated(OwnPing),
            Ping => host.answers(OwnPing) && !host.answers(probe),
            Syn => !host.answers_vip() && is_repeated(PortSyn),
            SpareSyn => is_repeated(PortSyn) && !host.answers(PortSyn) && !host.answers(probe),
            FullPing => host.answers(Ping) && !host.answers(probe),
            PortSyn => host.answers_node() && host.got(probe) < Progress::Delivered,
        };
        PROBES.into_iter().filter(is_wanted).collect()
    }
}

/// When to send a probe again that was sent `count` times, or to give it up.
fn due(probe: HostProbe, count: u8, last: Duration, ping_answered: Option<Duration>) -> Duration {
    match ping_answered {
        _ if count == 0 => Duration::ZERO,
        Some(at) if count == TRIES - 1 && PINGS.contains(&probe) => {
            (last + PATIENCE).max(at + PING_PAUSE)
        }
        _ => last + PATIENCE,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_last_ping_waits_for_a_rate_limit() {
        let ms = Duration::from_millis;
        let next = |probe, count| due(probe, count, ms(500), Some(ms(100)));
        assert_eq!(next(Ping, 2), ms(1200));
        assert_eq!(next(FullPing, 2), ms(1200));
        assert_eq!(next(Ping, 1), ms(900));
        assert_eq!(next(PortSyn, 2), ms(900));
    }
}
