//! The addresses in a balancer's config: those that it listens on, and those of its servers.

use std::net::IpAddr;
use std::sync::Arc;

use super::{Pool, Timeout};
use crate::format::span::Line;
use crate::node::hosts::bracketed;
use crate::node::source::UNKNOWN;
use crate::probe::Target;

/// The kind of addresses that a listener takes connections to.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Family {
    V4,
    V6,
    /// Also for a name, which may stand for either.
    Both,
}

/// An address that a balancer listens on.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Bind {
    /// `None` is every address, unless there is a `name`.
    pub(crate) address: Option<IpAddr>,
    /// The host name that stands for the address. `/etc/hosts` may have given `address` for it.
    pub(crate) name: Option<String>,
    pub(crate) port: u16,
    pub(crate) family: Family,
    pub(crate) protocol: Protocol,
    /// Whether it wants the PROXY protocol, a client certificate, or packets from one interface.
    pub(crate) is_restricted: bool,
    /// Whether it picks its pool by what a client asks for, such as a server name.
    pub(crate) is_conditional: bool,
    /// Whether it may bind an address that this node does not have.
    pub(crate) is_transparent: bool,
    /// Whether the config leaves open if it exists, or what it does. Only its socket can tell.
    pub(crate) is_uncertain: bool,
    /// How long a client may be silent.
    pub(crate) idle_timeout: Option<Timeout>,
    /// The name of the pool to which it passes connections.
    pub(crate) pool: Option<String>,
    /// The pools that it may choose instead.
    pub(super) other_pools: Arc<[String]>,
    /// The path of haproxy's `monitor-uri`, where one is really served.
    pub(crate) monitor: Option<String>,
    pub(crate) line: Line,
}

/// What a client of a listener has to speak, and with whom.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Protocol {
    /// TLS with an apiserver.
    PassedThrough,
    /// TLS with the balancer, which has a certificate of its own.
    OwnTls,
    PlainHttp,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Server {
    /// An address or a name, without brackets.
    pub(crate) host: String,
    pub(crate) port: u16,
    /// Whether `port` is to be added to the port that the client connected to.
    pub(super) is_port_relative: bool,
    /// Whether it stands for every address of its name.
    pub(super) is_template: bool,
    /// Whether a plain request says nothing of it: it is disabled or uncertain, expects the PROXY
    /// protocol, or has a name that the balancer resolves in its own way.
    pub(crate) is_indirect: bool,
    /// Whether it gets clients only when the others are down.
    pub(crate) is_backup: bool,
    /// Whether haproxy tests it.
    pub(crate) is_checked: bool,
    /// Whether haproxy ends its connections when it fails that test.
    pub(crate) ends_sessions: bool,
    pub(crate) line: Line,
}

impl Bind {
    /// Whether it takes connections to this address of the node.
    pub(crate) fn accepts(&self, ip: IpAddr) -> bool {
        match self.address {
            Some(address) => address == ip,
            None => match self.family {
                Family::V4 => ip.is_ipv4(),
                Family::V6 => ip.is_ipv6(),
                Family::Both => true,
            },
        }
    }

    /// Whether it has a name whose address is not known.
    pub(crate) fn is_unresolved(&self) -> bool {
        self.name.is_some() && self.address.is_none()
    }

    /// The URL at which it answers on its own node. The path is `/readyz` unless one is given.
    pub(crate) fn local_target(&self, path: Option<&str>) -> Option<Target> {
        let host = match (self.address, &self.name) {
            (Some(ip), _) => bracketed(&ip.to_string()),
            (None, Some(name)) => name.clone(),
            (None, None) if self.family == Family::V6 => "[::1]".to_owned(),
            (None, None) => "127.0.0.1".to_owned(),
        };
        let scheme = match self.protocol {
            Protocol::PlainHttp => "http",
            Protocol::PassedThrough | Protocol::OwnTls => "https",
        };
        let (port, path) = (self.port, path.unwrap_or("/readyz"));
        Target::parse(&format!("{scheme}://{host}:{port}{path}")).ok()
    }

    pub(super) fn defaults_to(&self, pool: &Pool) -> bool {
        self.pool.as_ref() == Some(&pool.name)
    }

    /// Notes that the balancer reads the requests, or encrypts them itself.
    pub(super) fn expect_plain_text(&mut self) {
        if self.protocol == Protocol::PassedThrough {
            self.protocol = Protocol::PlainHttp;
        }
    }

    /// A listener on `PORT`, `HOST:PORT` or `[HOST]:PORT` that leads nowhere yet.
    pub(crate) fn on(word: &str, line: &Line) -> Option<Self> {
        let address = bare_address(word)?;
        let (host, ports) = address.rsplit_once(':').unwrap_or(("", address));
        let host = host.trim_matches(['[', ']']);
        let port = ports.split('-').next()?.parse().ok()?;
        let address = host.parse::<IpAddr>().ok();
        let is_named = address.is_none() && !["", "*"].contains(&host);
        Some(Self {
            address: address.filter(|ip| !ip.is_unspecified()),
            name: is_named.then(|| host.to_owned()),
            port,
            family: match address {
                Some(IpAddr::V6(_)) => Family::V6,
                None if is_named || word.starts_with("ipv6@") || word.starts_with("tcp6@") => {
                    Family::Both
                }
                _ => Family::V4,
            },
            protocol: Protocol::PassedThrough,
            is_restricted: false,
            is_conditional: false,
            is_transparent: false,
            is_uncertain: false,
            idle_timeout: None,
            pool: None,
            other_pools: Arc::default(),
            monitor: None,
            line: line.clone(),
        })
    }
}

impl Server {
    /// `host:port`.
    pub(crate) fn authority(&self) -> String {
        format!("{}:{}", bracketed(&self.host), self.port)
    }

    /// A server at `HOST:PORT`. haproxy also takes `HOST`, `HOST:+OFFSET` and `HOST:-OFFSET`.
    pub(super) fn at(word: &str, options: &[&str], line: &Line) -> Option<Self> {
        let address = bare_address(word)?;
        let (host, port) = match address.rsplit_once(':') {
            Some((host, "")) => (host, "0"),
            Some((host, port)) if !port.ends_with(']') => (host, port),
            _ => (address, "0"),
        };
        let host = host.trim_matches(['[', ']']);
        let number: i32 = port.parse().ok()?;
        let has = |option| options.contains(&option);
        let has_pair = |wanted: [&str; 2]| options.windows(2).any(|pair| pair == wanted);
        let is_resolved_otherwise = match host.parse::<IpAddr>() {
            Ok(ip) => ip.is_unspecified(),
            Err(_) => has("init-addr") || has("resolvers") || has("resolve"),
        };
        Some(Self {
            host: host.to_owned(),
            port: number as u16,
            is_port_relative: number == 0 || port.starts_with(['+', '-']),
            is_template: false,
            is_indirect: has("disabled")
                || has("down")
                || has_pair(["weight", "0"])
                || options.iter().any(|it| it.starts_with("send-proxy"))
                || is_resolved_otherwise,
            is_backup: has("backup"),
            is_checked: has("check"),
            ends_sessions: has_pair(["on-marked-down", "shutdown-sessions"]),
            line: line.clone(),
        })
    }
}

/// An address without haproxy's `FAMILY@`; `None` for a Unix socket or a variable.
fn bare_address(word: &str) -> Option<&str> {
    let (family, address) = word.rsplit_once('@').unwrap_or(("ip", word));
    let is_tcp = family.starts_with("ip") || family.contains("tcp");
    (is_tcp && !address.contains(['/', '$', UNKNOWN])).then_some(address)
}
