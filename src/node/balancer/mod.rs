//! A haproxy or nginx on this node that spreads connections over the apiservers.

mod haproxy;
mod installed;
mod nginx;
#[cfg(test)]
mod tests;
mod words;

use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

pub(crate) use self::installed::BalancerService;
use super::hosts::bracketed;
use super::root::Root;
use super::source::UNKNOWN;
use crate::format::span::{Line, Span};
use crate::format::text::decode;

const MAX_CONFIG: usize = 1 << 20;
/// The most files that are read for one balancer.
const MAX_FILES: usize = 256;
/// The most sections, addresses, servers and backends. Of a larger config nothing is concluded.
const MAX_ENTRIES: usize = 4096;
/// The most groups of apiservers that are looked for.
const MAX_POOLS: usize = 64;
/// The ports that apiservers have by default, which mark a backend as one.
pub(crate) const APISERVER_PORTS: [u16; 2] = [6443, 16443];

/// A balancer, as its configuration describes it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Balancer {
    /// `haproxy` or `nginx`.
    pub(crate) program: &'static str,
    /// Its main configuration file.
    pub(crate) file: PathBuf,
    /// Where it listens for the apiservers, or serves a monitor.
    pub(crate) listeners: Vec<Bind>,
    /// Its groups of apiservers. There is at least one.
    pub(crate) pools: Vec<Pool>,
}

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

/// A backend of haproxy's, or an upstream of nginx's.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Pool {
    pub(crate) name: String,
    pub(crate) servers: Vec<Server>,
    pub(crate) health_check: HealthCheck,
    /// Whether the balancer opens TLS to the servers itself.
    encrypts: bool,
    /// How long a server may be silent.
    pub(crate) idle_timeout: Option<Timeout>,
    /// Whether that limit holds for clients too, as haproxy's `timeout tunnel` does.
    pub(crate) replaces_client_timeout: bool,
}

/// A limit on the time that a connection may be idle.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Timeout {
    pub(crate) limit: Duration,
    pub(crate) written: Span,
}

/// How haproxy tests the servers of a pool.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct HealthCheck {
    /// The `option httpchk` that makes it send a request.
    pub(crate) request: Option<Line>,
    /// The `http-check expect` that says which replies pass.
    pub(crate) expectation: Option<Line>,
    pub(crate) uses_tls: bool,
    /// Whether a script, an agent or something else that is not understood has a say.
    pub(crate) is_unknown: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Server {
    /// An address or a name, without brackets.
    pub(crate) host: String,
    pub(crate) port: u16,
    /// Whether `port` is to be added to the port that the client connected to.
    is_port_relative: bool,
    /// Whether it stands for every address of its name.
    is_template: bool,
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

/// All the listeners and pools of a configuration, whatever they are for.
#[derive(Debug, Clone, Default)]
struct Layout {
    fronts: Vec<Front>,
    pools: Vec<Pool>,
    /// The first statement about an address that could not be understood.
    unknown: Option<Line>,
}

/// A listener, with the names of all the pools that it may choose.
#[derive(Debug, Clone)]
struct Front {
    listener: Bind,
    default_pool: Option<String>,
    other_pools: Arc<[String]>,
}

impl Layout {
    fn too_large(line: Line) -> Self {
        Self {
            unknown: Some(line),
            ..Self::default()
        }
    }

    /// The wanted pools and their listeners. What is left out is a web site, a database or the like.
    fn select(
        &self,
        service: &BalancerService,
        port: Option<u16>,
        is_wanted: fn(&Pool) -> bool,
    ) -> Option<Balancer> {
        let is_on_port = |front: &&Front| port.is_none_or(|port| front.listener.port == port);
        let wanted = self.pools.iter().filter_map(|pool| {
            let front = self
                .fronts
                .iter()
                .filter(is_on_port)
                .find(|front| front.leads_to(pool));
            let pool = pool.behind_port(
                front
                    .map(|front| front.listener.port)
                    .or(port.is_none().then_some(0))?,
            );
            is_wanted(&pool).then_some(pool)
        });
        let pools: Vec<Pool> = wanted.take(MAX_POOLS).collect();
        let mut listeners = Vec::new();
        for front in &self.fronts {
            let mut listener = front.listener.clone();
            let chosen = pools
                .iter()
                .filter(|pool| is_on_port(&front) && front.leads_to(pool));
            let is_other = |pool: &Pool| front.default_pool.as_ref() != Some(&pool.name);
            if let Some(pool) = chosen.min_by_key(|pool| is_other(pool)) {
                listener.pool = Some(pool.name.clone());
                listener.is_conditional = is_other(pool);
                if pool.encrypts {
                    listener.expect_plain_text();
                }
            }
            if listener.pool.is_some() || listener.monitor.is_some() {
                listeners.push(listener);
            }
        }
        (!pools.is_empty() && !listeners.is_empty()).then(|| Balancer {
            program: service.program,
            file: service.files[0].clone(),
            listeners,
            pools,
        })
    }
}

impl Front {
    fn leads_to(&self, pool: &Pool) -> bool {
        self.default_pool.as_ref() == Some(&pool.name) || self.other_pools.contains(&pool.name)
    }
}

impl Pool {
    fn named(name: String) -> Self {
        Self {
            name,
            servers: Vec::new(),
            health_check: HealthCheck::default(),
            encrypts: false,
            idle_timeout: None,
            replaces_client_timeout: false,
        }
    }

    /// The pool as clients of this port reach it.
    fn behind_port(&self, port: u16) -> Self {
        let mut pool = self.clone();
        for server in pool
            .servers
            .iter_mut()
            .filter(|server| server.is_port_relative)
        {
            server.port = server.port.wrapping_add(port);
        }
        pool
    }

    fn has_apiservers(&self) -> bool {
        let apiservers = self
            .servers
            .iter()
            .filter(|server| APISERVER_PORTS.contains(&server.port));
        apiservers
            .map(|server| 1 + usize::from(server.is_template))
            .sum::<usize>()
            >= 2
    }
}

impl Timeout {
    /// `None` also for zero, which is no limit.
    fn of(word: &str, bare_unit: &str, line: &Line) -> Option<Self> {
        let limit = words::duration(word, bare_unit).filter(|limit| !limit.is_zero())?;
        Some(Self {
            limit,
            written: Span::marked(line, word),
        })
    }
}

impl Balancer {
    /// The first balancer over apiservers in a tree of which no inventory is taken.
    pub(crate) fn find(root: &Root) -> Option<Self> {
        let services = BalancerService::all(root, &Default::default(), &[]);
        services.iter().find_map(BalancerService::over_apiservers)
    }

    /// The listener through which clients of one of these VIPs reach the apiservers.
    pub(crate) fn front(&self, vips: &[IpAddr]) -> Option<&Bind> {
        self.listeners.iter().find(|listener| {
            listener.pool.is_some() && listener.address.is_none_or(|ip| vips.contains(&ip))
        })
    }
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

    /// Notes that the balancer reads the requests, or encrypts them itself.
    fn expect_plain_text(&mut self) {
        if self.protocol == Protocol::PassedThrough {
            self.protocol = Protocol::PlainHttp;
        }
    }

    /// A listener on `PORT`, `HOST:PORT` or `[HOST]:PORT` that leads nowhere yet.
    pub(crate) fn on(word: &str, line: &Line) -> Option<Self> {
        let address = bare_address(word)?;
        let (host, ports) = address.rsplit_once(':').unwrap_or(("", address));
        let (host, port) = (
            host.trim_matches(['[', ']']),
            ports.split('-').next()?.parse().ok()?,
        );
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
    fn at(word: &str, options: &[&str], line: &Line) -> Option<Self> {
        let address = bare_address(word)?;
        let (host, port) = match address.rsplit_once(':') {
            Some((host, port)) if !port.ends_with(']') => (host, port),
            _ => (address, ""),
        };
        let host = host.trim_matches(['[', ']']);
        let number: i32 = if port.is_empty() {
            0
        } else {
            port.parse().ok()?
        };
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
                || options
                    .iter()
                    .any(|option| option.starts_with("send-proxy"))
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

fn read_text(root: &Root, file: &Path) -> Option<String> {
    root.read(file, MAX_CONFIG).ok().map(|bytes| decode(&bytes))
}

/// How many sections, addresses, servers and backends a statement adds.
fn entries_in(statement: &[impl AsRef<str>]) -> usize {
    let mut words = statement.iter().map(AsRef::as_ref);
    match words.next() {
        Some("bind" | "listen" | "frontend" | "backend") => {
            1 + words.flat_map(|word| word.matches(',')).count()
        }
        Some("server" | "server-template" | "upstream" | "use_backend" | "proxy_pass") => 1,
        Some("defaults" | "setenv" | "presetenv") => 1,
        _ => 0,
    }
}
