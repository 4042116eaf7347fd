//! What one command of a check asks, for the programs that checks are usually made of.

use std::ffi::OsString;
use std::net::IpAddr;
use std::path::{Path, PathBuf};

use super::summary::{ScriptProbe, WaitKind};
use super::utilities::{Ending, among};
use super::walk::Walk;
use crate::cli;
use crate::format::text::base_name;
use crate::keepalived::command::is_apicheck;
use crate::node::balancer::APISERVER_PORTS;
use crate::probe::{Target, UrlParts};
use crate::reason::Reason;

/// The most probes, and the most ports, that are kept of one check.
pub(super) const MAX_PROBES: usize = 16;
/// Clients that fail when their server is down. What they ask of it is not known.
const CLIENTS: &str = "kubectl oc etcdctl mysql mysqladmin mariadb psql pg_isready redis-cli";
/// The apiserver's lists of checks, each of which has the single checks below it.
const CHECK_LISTS: &str = "readyz livez healthz";
/// Where other servers report their health.
const HEALTH_PATHS: &str = "health healthy healthcheck health-check health_check ready ping status \
    version api/health actuator/health -/healthy -/ready nginx_status nginx-health server-status \
    index.html";
/// With one of these tolerated, apicheck passes while no request can be served.
const DOWN: [Reason; 3] = [Reason::Refused, Reason::NotReady, Reason::ResponseTimeout];

/// A question that a check asks.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Query {
    Http(HttpProbe),
    /// Whether this port is open.
    Port(u16),
    /// Whether an apiserver process exists.
    ApiserverProcess,
    /// Whether a balancer's process exists.
    BalancerProcess,
    /// Whatever kubectl asks of the server in this kubeconfig.
    Kubectl(PathBuf),
    /// apicheck is told to print something, by this argument, and probes nothing.
    Nothing(String),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct HttpProbe {
    /// As the script gives it, once known variables are filled in.
    pub(crate) url: String,
    pub(crate) tls: bool,
    pub(crate) host: String,
    /// `None` if a variable decides it.
    pub(crate) port: Option<u16>,
    /// Without any query.
    pub(crate) path: String,
    pub(crate) client: Tool,
    pub(crate) reply: Reply,
    pub(crate) access: RequestAccess,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Tool {
    /// apicheck, with the failure that it is told to let pass although the API is down.
    Apicheck(Option<Reason>),
    /// curl without `-f`.
    LenientCurl,
    Curl,
    Wget,
}

/// What of a reply the script may look at, beside the client's exit status.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reply {
    Ignored,
    Body,
    Other,
}

/// Whom a request trusts, who it says it is, and which way it goes.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct RequestAccess {
    pub(crate) is_insecure: bool,
    pub(crate) ca: Option<String>,
    pub(crate) cert: Option<String>,
    pub(crate) key: Option<String>,
    /// Whether it sends a token or a password, or may.
    pub(crate) has_other_identity: bool,
    /// The option or variable that sends it to a proxy.
    pub(crate) proxy: Option<&'static str>,
    /// Whether it connects to something else than its URL says.
    pub(crate) is_rerouted: bool,
}

/// The state of what a script checks.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum ServerState {
    Up,
    /// The server answers every request with an error.
    Erring,
    /// The process is gone, and its port is closed.
    Dead,
}

impl Walk<'_> {
    /// Notes what a command asks. `None` if that does not tell how it ends.
    pub(super) fn probe(&mut self, name: &str, arguments: &[&str]) -> Option<Ending> {
        match base_name(name) {
            "curl" => Some(self.curl(arguments)),
            "wget" => Some(self.wget(arguments)),
            _ if is_apicheck(Path::new(name)) => self.apicheck(arguments),
            program if among(CLIENTS, program) => Some(self.client(program, arguments)),
            program => self.search(program, arguments),
        }
    }

    /// Notes that the present command asks after some server or process, at these ports.
    pub(super) fn checks(&mut self, ports: impl IntoIterator<Item = u16>) {
        self.reading.checks_something = true;
        self.reading.unset.append(&mut self.unset);
        for port in ports {
            push_new(&mut self.reading.ports, port);
        }
    }

    pub(super) fn asks(&mut self, question: Query, host: Option<&str>) {
        let probe = ScriptProbe {
            question,
            host: host.map(str::to_owned),
            line: self.line.clone(),
        };
        push_new(&mut self.reading.probes, probe);
    }

    /// `None` if the arguments are wrong, which a replay reports.
    fn apicheck(&mut self, arguments: &[&str]) -> Option<Ending> {
        let words: Vec<OsString> = arguments.iter().map(Into::into).collect();
        let is_interactive = cli::INTERACTIVE.contains(arguments.first().unwrap_or(&""));
        let Some(invocation) = cli::check::parse(&words).filter(|_| !is_interactive) else {
            let is_cause = |word: &&&str| is_interactive || among("--help --version -h -V", word);
            let word = arguments.iter().find(is_cause)?;
            self.asks(Query::Nothing((*word).to_owned()), None);
            return Some(Ending::default());
        };
        let settings = invocation.settings.ok()?;
        let tolerated = (DOWN.into_iter()).find(|reason| settings.tolerate.contains(reason));
        self.checks(settings.targets.iter().map(Target::port));
        self.wait(invocation.timeout, WaitKind::Apicheck);
        for target in &settings.targets {
            if let Some(request) = HttpProbe::new(&target.url(), Tool::Apicheck(tolerated)) {
                self.asks(Query::Http(request), None);
            }
        }
        Some(Ending::noisy(match self.health {
            Some(ServerState::Up) => Some(0),
            Some(ServerState::Dead) if tolerated.is_none() => Some(Reason::Refused.code()),
            _ => None,
        }))
    }

    fn client(&mut self, program: &str, arguments: &[&str]) -> Ending {
        let is_kubectl = program == "kubectl";
        self.checks(is_kubectl.then_some(APISERVER_PORTS[0]));
        let mut words = arguments.iter().flat_map(|word| word.split('='));
        let names_server = (words.clone()).any(|word| among("-s --server --context", word));
        let given = words.find(|word| *word == "--kubeconfig").and(words.next());
        match given.map(str::to_owned).or(self.text_of("KUBECONFIG")) {
            Some(file) if is_kubectl && !names_server => {
                self.asks(Query::Kubectl(file.into()), None);
            }
            _ => self.reading.is_opaque = true,
        }
        let fails = self.health == Some(ServerState::Dead) && program != "pg_isready";
        Ending::noisy(fails.then_some(1))
    }
}

fn push_new<T: PartialEq>(known: &mut Vec<T>, item: T) {
    if known.len() < MAX_PROBES && !known.contains(&item) {
        known.push(item);
    }
}

impl HttpProbe {
    /// Unlike [`Target::parse`], this takes URLs with variables in them, or with no scheme.
    pub(super) fn new(url: &str, client: Tool) -> Option<Self> {
        let parts = UrlParts::split(url);
        let tls = parts.scheme == Some("https");
        let is_plainly_host = parts.host == "localhost" || parts.host.parse::<IpAddr>().is_ok();
        let port = match parts.port.filter(|port| !port.is_empty()) {
            Some(port) => port.parse().ok(),
            None if parts.host.starts_with('$') => None,
            None if parts.scheme.is_none() && !is_plainly_host => return None,
            None => Some(if tls { 443 } else { 80 }),
        };
        Some(Self {
            url: url.to_owned(),
            tls,
            host: parts.bare_host().to_owned(),
            port,
            path: parts.path.to_owned(),
            client,
            reply: Reply::Other,
            access: RequestAccess::default(),
        })
    }

    /// Whether reading the script has shown the whole URL.
    pub(crate) fn is_known(&self) -> bool {
        self.port.is_some() && !self.host.contains('$') && !self.path.contains('$')
    }

    /// Whether it asks for one of the apiserver's lists of checks.
    pub(crate) fn lists_checks(&self) -> bool {
        among(CHECK_LISTS, self.path.trim_matches('/'))
    }

    /// Whether its path is one that only reports. Any other may be a webhook.
    pub(crate) fn asks_for_health(&self) -> bool {
        let path = self.path.trim_matches('/');
        let first = path.split('/').next().unwrap_or_default();
        let is_root = path.is_empty() && !self.url.contains('?');
        is_root
            || among(CHECK_LISTS, first) && !path.contains(['.', '$', '%'])
            || among(HEALTH_PATHS, path)
    }
}
