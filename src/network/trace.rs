//! Finds the nftables rule that drops or redirects some traffic, by the kernel's own trace.
//!
//! The table that switches the trace on accepts every packet. It belongs to a socket, so the kernel
//! removes it when this process ends, however that happens. That needs Linux 5.12.

use std::collections::HashMap;
use std::io;
use std::net::IpAddr;
use std::os::fd::OwnedFd;
use std::time::{Duration, Instant};

use rustix::net::netlink::{NETFILTER, SocketAddrNetlink};
use rustix::net::sockopt::{Timeout, set_socket_timeout};
use rustix::net::{self, AddressFamily, RecvFlags, SendFlags, SocketFlags, SocketType};

use super::firewall::family_name;
use super::netlink::{Attributes, TableEntry};
use super::{field, octets};
use crate::probe::netlink::read_part;

const NFT_TABLE_F_OWNER: u32 = 2;
const NFNLGRP_NFTRACE: u32 = 9;
const NFTA_TRACE_TABLE: u16 = 1;
const NFTA_TRACE_CHAIN: u16 = 2;
const NFTA_TRACE_RULE_HANDLE: u16 = 3;
const NFTA_TRACE_VERDICT: u16 = 5;
const NFTA_TRACE_ID: u16 = 6;
const NFTA_TRACE_NETWORK_HEADER: u16 = 8;
const NFTA_TRACE_TRANSPORT_HEADER: u16 = 9;
const NFTA_TRACE_IIF: u16 = 10;
const NFTA_TRACE_POLICY: u16 = 16;
const NFTA_VERDICT_CODE: u16 = 1;

/// The chains of the table, by name, hook and priority. Destination NAT runs between the last two.
const CHAINS: [(&str, i32, i32); 4] = [
    ("in", libc::NF_INET_PRE_ROUTING, i32::MIN + 1),
    ("out", libc::NF_INET_LOCAL_OUT, i32::MIN + 1),
    (BEFORE_NAT, libc::NF_INET_PRE_ROUTING, -101),
    (AFTER_NAT, libc::NF_INET_PRE_ROUTING, -99),
];
const BEFORE_NAT: &str = "before-nat";
const AFTER_NAT: &str = "after-nat";
/// The most packets that are followed at once.
const MAX_PACKETS: usize = 1024;
/// How long the trace goes on after a redirect, to see whether a later rule drops the packet.
const AFTER_REDIRECT: Duration = Duration::from_millis(500);

/// The packets from and to one address.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Traffic {
    pub(crate) protocol: u8,
    pub(crate) peer: IpAddr,
    /// The port on this node.
    pub(crate) port: Option<u16>,
}

/// The place at which a packet met its end.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Culprit {
    /// `ip`, `ip6` or `inet`.
    pub(crate) family: &'static str,
    pub(crate) table: String,
    pub(crate) chain: String,
    /// `None` for the chain's policy.
    pub(crate) handle: Option<u64>,
    /// The rule as `nft` prints it, for a caller that asks `nft`.
    pub(crate) text: Option<String>,
    pub(crate) is_incoming: bool,
    /// Whether it gave the packet another destination, and did not drop it.
    pub(crate) redirects: bool,
    /// The rule that redirected the packet before it was dropped here.
    pub(crate) redirected_by: Option<Box<Culprit>>,
}

impl Culprit {
    /// A chain as a whole, which drops what arrives or else what leaves.
    pub(crate) fn chain(family: &'static str, table: &str, chain: &str, is_incoming: bool) -> Self {
        Self {
            family,
            table: table.to_owned(),
            chain: chain.to_owned(),
            handle: None,
            text: None,
            is_incoming,
            redirects: false,
            redirected_by: None,
        }
    }

    /// The rule with handle 7, which drops what arrives.
    #[cfg(test)]
    pub(crate) fn of(family: &'static str, table: &str, chain: &str) -> Self {
        let mut rule = Self::chain(family, table, chain, true);
        rule.handle = Some(7);
        rule
    }
}

/// Traces until a packet is dropped or has been redirected, or for `limit`, in the calling thread's namespace.
pub(crate) fn watch(traffic: &Traffic, limit: Duration) -> io::Result<Option<Culprit>> {
    let table = format!("apicheck-trace-{}-{}", std::process::id(), traffic.protocol);
    let events = open(1 << (NFNLGRP_NFTRACE - 1))?;
    let _owner = install(&table, traffic)?;
    let followed = HashMap::new();
    let mut packets = Packets { table, followed };
    let (mut deadline, mut buffer) = (Instant::now() + limit, vec![0; 16 << 10]);
    let (mut redirect, mut dropped) = (None, None);
    while dropped.is_none() && Instant::now() < deadline {
        // A timeout or an overflow only costs some packets, and more will come.
        if let Ok((length, _)) = net::recv(&events, &mut buffer[..], RecvFlags::empty()) {
            read_part(&buffer[..length], &mut |body| match packets.follow(body) {
                Some(rule) if rule.redirects => {
                    deadline = deadline.min(Instant::now() + AFTER_REDIRECT);
                    redirect.get_or_insert(rule);
                }
                place => dropped = dropped.take().or(place),
            })?;
        }
    }
    let Some(mut place) = dropped else {
        return Ok(redirect);
    };
    place.redirected_by = redirect.map(Box::new);
    Ok(Some(place))
}

fn open(groups: u32) -> io::Result<OwnedFd> {
    let (family, flags) = (AddressFamily::NETLINK, SocketFlags::CLOEXEC);
    let socket = net::socket_with(family, SocketType::RAW, flags, Some(NETFILTER))?;
    net::bind(&socket, &SocketAddrNetlink::new(0, groups))?;
    set_socket_timeout(&socket, Timeout::Recv, Some(Duration::from_millis(100)))?;
    Ok(socket)
}

/// Adds the table, and gives the socket that owns it. The numbers are those of `nf_tables.h`.
fn install(table: &str, traffic: &Traffic) -> io::Result<OwnedFd> {
    let in_table = || Attributes::new().text(1, table);
    let add = |kind: i32, attributes: Attributes| {
        let kind = libc::NFNL_SUBSYS_NFTABLES << 8 | kind;
        message(kind, libc::NLM_F_CREATE, libc::NFPROTO_INET, attributes)
    };
    let edge = |kind| message(kind, 0, libc::AF_UNSPEC, Attributes::new());
    let owned = in_table().big_endian(2, NFT_TABLE_F_OWNER);
    let mut batch = edge(libc::NFNL_MSG_BATCH_BEGIN);
    batch.extend(add(libc::NFT_MSG_NEWTABLE, owned));
    for (name, hook, priority) in CHAINS {
        let hook = Attributes::new().big_endian(1, hook.cast_unsigned());
        let hook = hook.big_endian(2, priority.cast_unsigned());
        let chain = in_table().text(3, name).nested(4, hook).text(7, "filter");
        batch.extend(add(libc::NFT_MSG_NEWCHAIN, chain));
    }
    for (chain, is_incoming) in [("in", true), ("out", false)] {
        let expressions = start_trace(traffic, is_incoming);
        let rule = in_table().text(2, chain).nested(4, expressions);
        batch.extend(add(libc::NFT_MSG_NEWRULE, rule));
    }
    batch.extend(edge(libc::NFNL_MSG_BATCH_END));

    let socket = open(0)?;
    net::send(&socket, &batch, SendFlags::empty())?;
    // The kernel has done the work within `send`, and answers only if it failed.
    let mut answer = [0; 4096];
    if let Ok((length, _)) = net::recv(&socket, &mut answer[..], RecvFlags::DONTWAIT) {
        read_part(&answer[..length], &mut |_| ())?;
    }
    Ok(socket)
}

fn message(kind: i32, flags: i32, family: i32, Attributes(attributes): Attributes) -> Vec<u8> {
    let mut message = (20 + attributes.len() as u32).to_ne_bytes().to_vec();
    message.extend((kind as u16).to_ne_bytes());
    message.extend(((libc::NLM_F_REQUEST | flags) as u16).to_ne_bytes());
    message.resize(16, 0);
    message.extend([family as u8, 0, 0, libc::NFNL_SUBSYS_NFTABLES as u8]);
    message.extend(attributes);
    message
}

/// `meta l4proto PROTOCOL ip saddr PEER th dport PORT meta nftrace set 1`, or its mirror image.
fn start_trace(traffic: &Traffic, is_incoming: bool) -> Attributes {
    let numbers = |pairs: &[(u16, i32)]| {
        let add = |all: Attributes, &(kind, value): &(u16, i32)| all.big_endian(kind, value as u32);
        pairs.iter().fold(Attributes::new(), add)
    };
    let register = libc::NFT_REG_1;
    let value = |bytes: &[u8]| Attributes::new().bytes(1, bytes);
    let meta = |key| ("meta", numbers(&[(1, register), (2, key)]));
    let payload = |header, offset, length| {
        let pairs = [(1, register), (2, header), (3, offset), (4, length)];
        ("payload", numbers(&pairs))
    };
    let equals = |bytes: &[u8]| {
        let test = numbers(&[(1, register), (2, libc::NFT_CMP_EQ)]);
        ("cmp", test.nested(3, value(bytes)))
    };
    let (family, source, length) = match traffic.peer {
        IpAddr::V4(_) => (libc::NFPROTO_IPV4, 12, 4),
        IpAddr::V6(_) => (libc::NFPROTO_IPV6, 8, 16),
    };
    let address = if is_incoming { source } else { source + length };
    let port = if is_incoming { 2 } else { 0 };
    let mut steps = vec![
        meta(libc::NFT_META_NFPROTO),
        equals(&[family as u8]),
        meta(libc::NFT_META_L4PROTO),
        equals(&[traffic.protocol]),
        payload(libc::NFT_PAYLOAD_NETWORK_HEADER, address, length),
        equals(&octets(traffic.peer)),
    ];
    if let Some(number) = traffic.port {
        steps.push(payload(libc::NFT_PAYLOAD_TRANSPORT_HEADER, port, 2));
        steps.push(equals(&number.to_be_bytes()));
    }
    let one = numbers(&[(1, register)]).nested(2, value(&[1]));
    let switch_on = numbers(&[(2, libc::NFT_META_NFTRACE), (3, register)]);
    steps.extend([("immediate", one), ("meta", switch_on)]);
    steps.into_iter().fold(Attributes::new(), |all, step| {
        all.nested(1, Attributes::new().text(1, step.0).nested(2, step.1))
    })
}

/// The packets that the table has marked. Another program's trace may report others.
struct Packets {
    table: String,
    followed: HashMap<u32, Followed>,
}

#[derive(Default)]
struct Followed {
    is_incoming: bool,
    /// The address and port that it was for before NAT.
    destination: Option<Vec<u8>>,
    /// The last rule that matched since then.
    last_rule: Option<Culprit>,
}

impl Packets {
    /// Takes in one step of one packet.
    fn follow(&mut self, message: &[u8]) -> Option<Culprit> {
        let event = &TableEntry::new(message, 4)?;
        let id = event.number(NFTA_TRACE_ID)?;
        let table = event.text(NFTA_TRACE_TABLE)?;
        let chain = event.text(NFTA_TRACE_CHAIN)?;
        let handle = event.attribute(NFTA_TRACE_RULE_HANDLE);
        let handle = handle.and_then(|bytes| field(bytes, 0).map(u64::from_be_bytes));
        if table == self.table && handle.is_some() {
            if self.followed.len() >= MAX_PACKETS {
                self.followed.clear();
            }
            let packet = Followed {
                is_incoming: event.attribute(NFTA_TRACE_IIF).is_some(),
                ..Followed::default()
            };
            self.followed.insert(id, packet);
        }
        let packet = self.followed.get_mut(&id)?;
        if table == self.table {
            return packet.pass_own_chain(&chain, destination(event)?);
        }
        let family = family_name(event.byte(0)?)?;
        let mut place = Culprit::chain(family, &table, &chain, packet.is_incoming);
        place.handle = handle;
        let verdict = event.nested(NFTA_TRACE_VERDICT);
        let code = verdict.and_then(|verdict| verdict.number(NFTA_VERDICT_CODE));
        let code = code.or(event.number(NFTA_TRACE_POLICY)).map(u32::from_be);
        if code == Some(libc::NF_DROP.cast_unsigned()) {
            return Some(place);
        }
        if handle.is_some() {
            packet.last_rule = Some(place);
        }
        None
    }
}

impl Followed {
    /// Gives the rule that has redirected the packet, which is now for `destination`.
    fn pass_own_chain(&mut self, chain: &str, destination: Vec<u8>) -> Option<Culprit> {
        if chain == BEFORE_NAT {
            (self.destination, self.last_rule) = (Some(destination), None);
        } else if chain == AFTER_NAT && self.destination.take()? != destination {
            let mut rule = self.last_rule.take()?;
            rule.redirects = true;
            return Some(rule);
        }
        None
    }
}

fn destination(event: &TableEntry) -> Option<Vec<u8>> {
    let header = event.attribute(NFTA_TRACE_NETWORK_HEADER)?;
    let is_ipv4 = header.first()? >> 4 == 4;
    let address = header.get(if is_ipv4 { 16..20 } else { 24..40 })?;
    let transport = event.attribute(NFTA_TRACE_TRANSPORT_HEADER);
    let port = transport.and_then(|header| header.get(2..4));
    Some([address, port.unwrap_or_default()].concat())
}
