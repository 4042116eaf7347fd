//! A haproxy or nginx on this node that spreads connections over the apiservers.

mod haproxy;
mod nginx;
#[cfg(test)]
mod tests;

use std::iter;
use std::net::IpAddr;
use std::path::{Path, PathBuf};

use super::hosts::{bracketed, look_up};
use super::root::Root;
use crate::format::span::Line;
use crate::format::text::decode;

const MAX_CONFIG: usize = 1 << 20;
/// The most files that are read for one balancer.
const MAX_FILES: usize = 256;
/// The most sections, addresses, servers and backends. Of a larger config nothing is concluded.
const MAX_ENTRIES: usize = 4096;
/// The most words of a statement that are read, which is haproxy's own limit.
const MAX_WORDS: usize = 64;
/// The most bytes of a word that are kept.
const MAX_WORD: usize = 512;
/// The most groups of apiservers that are looked for.
const MAX_POOLS: usize = 64;
/// Each program with a usual place of its main file.
pub(crate) const CONFIGS: [(&str, &str); 5] = [
    ("haproxy", "/etc/haproxy/haproxy.cfg"),
    ("haproxy", "/usr/local/etc/haproxy/haproxy.cfg"),
    ("nginx", "/etc/nginx/nginx.conf"),
    // kubeasz's builds of nginx: the external balancer, and the one on every node's loopback.
    ("nginx", "/etc/l4lb/conf/l4lb.conf"),
    ("nginx", "/etc/kube-lb/conf/kube-lb.conf"),
];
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
    pub(crate) listeners: Vec<Listener>,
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
pub(crate) struct Listener {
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
}

/// How haproxy tests the servers of a pool.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct HealthCheck {
    /// The `option httpchk` that makes it send a request.
    pub(crate) request: Option<Line>,
    /// The `http-check expect` that says which replies pass.
    pub(crate) expectation: Option<Line>,
    pub(crate) uses_tls: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Server {
    /// An address or a name, without brackets.
    pub(crate) host: String,
    pub(crate) port: u16,
    /// Whether a plain request says nothing of it: it is disabled, or expects the PROXY protocol.
    pub(crate) is_indirect: bool,
    pub(crate) line: Line,
}

/// All the listeners and pools of a configuration, whatever they are for.
#[derive(Default)]
struct Layout {
    listeners: Vec<Listener>,
    pools: Vec<Pool>,
}

impl Balancer {
    /// The first balancer that has two or more apiservers behind it.
    pub(crate) fn find(root: &Root) -> Option<Self> {
        CONFIGS
            .into_iter()
            .find_map(|(program, file)| Self::read(root, program, Path::new(file)))
    }

    /// The balancer that this main file describes, if it has two or more apiservers behind it.
    pub(crate) fn read(root: &Root, program: &'static str, file: &Path) -> Option<Self> {
        Self::read_with(root, program, file, None)
    }

    /// The balancer that this main file describes, if any servers are behind `port`.
    pub(crate) fn read_behind(
        root: &Root,
        program: &'static str,
        file: &Path,
        port: u16,
    ) -> Option<Self> {
        Self::read_with(root, program, file, Some(port))
    }

    fn read_with(
        root: &Root,
        program: &'static str,
        file: &Path,
        port: Option<u16>,
    ) -> Option<Self> {
        let is_wanted: fn(&[Server]) -> bool = match port {
            Some(_) => |servers| !servers.is_empty(),
            None => are_apiservers,
        };
        let Layout {
            mut listeners,
            mut pools,
        } = match program {
            "haproxy" => haproxy::read(root, file, is_wanted),
            _ => nginx::read(root, file),
        };
        pools.retain(|pool| is_wanted(&pool.servers));
        if let Some(port) = port {
            listeners.retain(|listener| listener.port == port || listener.pool.is_none());
            pools.retain(|pool| {
                listeners
                    .iter()
                    .any(|front| front.pool.as_ref() == Some(&pool.name))
            });
        }
        pools.truncate(MAX_POOLS);
        for listener in &mut listeners {
            listener
                .pool
                .take_if(|name| pools.iter().all(|pool| pool.name != *name));
        }
        // What is left out is a statistics page, a web site or the like.
        listeners.retain(|listener| listener.pool.is_some() || listener.monitor.is_some());
        if pools.is_empty() || listeners.is_empty() {
            return None;
        }
        let hosts = read_text(root, Path::new("/etc/hosts")).unwrap_or_default();
        for listener in &mut listeners {
            if let Some(name) = &listener.name {
                listener.address = look_up(&hosts, name);
            }
        }
        Some(Self {
            program,
            file: file.to_owned(),
            listeners,
            pools,
        })
    }

    /// The listener through which clients of one of these VIPs reach the apiservers.
    pub(crate) fn front(&self, vips: &[IpAddr]) -> Option<&Listener> {
        self.listeners.iter().find(|listener| {
            listener.pool.is_some() && listener.address.is_none_or(|ip| vips.contains(&ip))
        })
    }
}

fn are_apiservers(servers: &[Server]) -> bool {
    let is_apiserver = |server: &&Server| APISERVER_PORTS.contains(&server.port);
    servers.iter().filter(is_apiserver).count() >= 2
}

impl Listener {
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

    /// A listener on `PORT`, `HOST:PORT` or `[HOST]:PORT` that leads nowhere yet.
    fn on(word: &str, line: &Line) -> Option<Self> {
        let (host, port) = host_and_port(word)?;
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

    fn at(word: &str, options: &[&str], line: &Line) -> Option<Self> {
        let (host, port) = host_and_port(word)?;
        Some(Self {
            host: host.to_owned(),
            port,
            is_indirect: options.iter().any(|option| {
                ["disabled", "down"].contains(option) || option.starts_with("send-proxy")
            }),
            line: line.clone(),
        })
    }
}

/// Splits an address. haproxy allows a family before an `@`, and a range of ports.
fn host_and_port(word: &str) -> Option<(&str, u16)> {
    let word = word.rsplit('@').next()?;
    let (host, ports) = word.rsplit_once(':').unwrap_or(("", word));
    let port = ports.split('-').next()?.parse().ok()?;
    Some((host.trim_matches(['[', ']']), port))
}

fn read_text(root: &Root, file: &Path) -> Option<String> {
    root.read(file, MAX_CONFIG).ok().map(|bytes| decode(&bytes))
}

/// The words of a line up to its comment, without their quotes. Each of `marks` is a word alone.
fn words(line: &str, marks: &[char]) -> impl Iterator<Item = String> {
    let mut characters = line.chars().peekable();
    iter::from_fn(move || {
        let (mut word, mut quote) = (String::new(), None);
        while let Some(&character) = characters.peek() {
            let is_mark = quote.is_none() && marks.contains(&character);
            let ends_word = is_mark || (quote.is_none() && character.is_whitespace());
            if (quote.is_none() && character == '#') || (ends_word && !word.is_empty()) {
                break;
            }
            characters.next();
            if is_mark {
                return Some(character.to_string());
            } else if quote == Some(character) {
                quote = None;
            } else if quote.is_none() && ['"', '\''].contains(&character) {
                quote = Some(character);
            } else if !ends_word && word.len() < MAX_WORD {
                word.push(character);
            }
        }
        (!word.is_empty()).then_some(word)
    })
}

/// How many sections, addresses, servers and backends a statement adds.
fn entries_in(statement: &[impl AsRef<str>]) -> usize {
    let mut words = statement.iter().map(AsRef::as_ref);
    match words.next() {
        Some("bind" | "listen" | "frontend" | "backend") => {
            1 + words.flat_map(|word| word.matches(',')).count()
        }
        Some("server" | "upstream" | "use_backend" | "default_backend" | "defaults") => 1,
        _ => 0,
    }
}
