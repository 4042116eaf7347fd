//! A haproxy or nginx on this node that spreads connections over the apiservers.

mod addresses;
mod haproxy;
mod installed;
mod nginx;
#[cfg(test)]
mod tests;
mod words;

use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::time::Duration;

pub(crate) use self::addresses::{Bind, Family, Protocol, Server};
pub(crate) use self::installed::BalancerService;
use super::root::Root;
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
    /// Its groups of apiservers. There are none if only its socket is known.
    pub(crate) pools: Vec<Pool>,
}

/// A backend of haproxy's, or an upstream of nginx's.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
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

/// All the listeners and pools of a configuration, whatever they are for.
#[derive(Debug, Clone, Default)]
struct Layout {
    listeners: Vec<Bind>,
    pools: Vec<Pool>,
    /// The first statement about an address that could not be understood.
    unknown: Option<Line>,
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
        let leads = |bind: &Bind, pool: &Pool| {
            port.is_none_or(|port| bind.port == port)
                && (bind.defaults_to(pool) || bind.other_pools.contains(&pool.name))
        };
        let reached = self.pools.iter().filter_map(|pool| {
            match self.listeners.iter().find(|bind| leads(bind, pool)) {
                Some(bind) => Some(pool.behind_port(bind.port)),
                None => port.is_none().then(|| pool.clone()),
            }
        });
        let pools: Vec<Pool> = reached.filter(is_wanted).take(MAX_POOLS).collect();
        let mut listeners = self.listeners.clone();
        for bind in &mut listeners {
            let candidates = pools.iter().filter(|pool| leads(bind, pool));
            let chosen = candidates.min_by_key(|pool| !bind.defaults_to(pool));
            bind.is_conditional = chosen.is_some_and(|pool| !bind.defaults_to(pool));
            bind.pool = chosen.map(|pool| pool.name.clone());
            if chosen.is_some_and(|pool| pool.encrypts) {
                bind.expect_plain_text();
            }
        }
        listeners.retain(|bind| bind.pool.is_some() || bind.monitor.is_some());
        (!pools.is_empty() && !listeners.is_empty()).then(|| Balancer {
            program: service.program,
            file: service.files[0].clone(),
            listeners,
            pools,
        })
    }
}

impl Pool {
    fn named(name: String) -> Self {
        Self {
            name,
            ..Self::default()
        }
    }

    /// The pool as clients of this port reach it.
    fn behind_port(&self, port: u16) -> Self {
        let mut pool = self.clone();
        for server in pool.servers.iter_mut().filter(|it| it.is_port_relative) {
            server.port = server.port.wrapping_add(port);
        }
        pool
    }

    fn has_apiservers(&self) -> bool {
        let is_apiserver = |server: &&Server| APISERVER_PORTS.contains(&server.port);
        let mut found = self.servers.iter().filter(is_apiserver);
        found.clone().count() >= 2 || found.any(|server| server.is_template)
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

    /// The pool to which one of its listeners passes connections.
    pub(crate) fn pool_of(&self, listener: &Bind) -> Option<&Pool> {
        self.pools.iter().find(|pool| listener.defaults_to(pool))
    }

    /// The listener through which clients of one of these VIPs reach the apiservers.
    pub(crate) fn front(&self, vips: &[IpAddr]) -> Option<&Bind> {
        self.listeners.iter().find(|listener| {
            listener.pool.is_some() && listener.address.is_none_or(|ip| vips.contains(&ip))
        })
    }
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
