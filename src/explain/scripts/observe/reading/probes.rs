//! What one command of a check asks, for the programs that checks are usually made of.

use std::ffi::OsString;
use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::curl;
use super::searches::{self, Running};
use super::summary::WaitKind;
use super::utilities::{Ending, Value};
use crate::cli;
use crate::format::text::base_name;
use crate::keepalived::command::is_apicheck;
use crate::keepalived::config::milliseconds;
use crate::node::balancer::APISERVER_PORTS;
use crate::probe::{Target, UrlParts};
use crate::reason::Reason;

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

/// A command that may be a probe.
pub(super) struct Call<'a> {
    pub(super) name: &'a str,
    pub(super) arguments: &'a [&'a str],
    pub(super) health: Option<ServerState>,
    /// Whether anything can read its output.
    pub(super) is_read: bool,
    pub(super) variable: &'a dyn Fn(&str) -> Option<String>,
    /// The scripts that lead to it.
    pub(super) running: &'a [Running],
    /// Whether sockets have been listed, so that a number in a pattern may be a port.
    pub(super) lists_sockets: bool,
    /// The program whose process id was last looked up.
    pub(super) pid_owner: Option<&'a str>,
}

/// What a command asks, and how it ends.
#[derive(Default)]
pub(super) struct Asked {
    pub(super) questions: Vec<Query>,
    pub(super) ports: Vec<u16>,
    /// The host of a [`Query::Port`], if it connects to one.
    pub(super) host: Option<String>,
    /// A part of the name of a process that it looks for.
    pub(super) process: Option<String>,
    pub(super) deadline: Option<(Duration, WaitKind)>,
    /// Whether it asks after a server or a process at all.
    pub(super) is_check: bool,
    /// Whether it may ask more than `questions` says.
    pub(super) is_opaque: bool,
    /// Whether the check's own process is among those that it looks for.
    pub(super) finds_itself: bool,
    pub(super) ending: Ending,
}

/// `None` if it is not known what this program does.
pub(super) fn asked(call: &Call) -> Option<Asked> {
    let program = base_name(call.name);
    match program {
        "curl" => Some(curl::curl(call)),
        "wget" => Some(curl::wget(call)),
        _ if is_apicheck(Path::new(call.name)) => apicheck(call),
        _ if among(CLIENTS, program) => Some(client(program, call)),
        _ => searches::asked(program, call),
    }
}

/// `None` if the arguments are wrong, which a replay reports.
fn apicheck(call: &Call) -> Option<Asked> {
    let words: Vec<OsString> = call.arguments.iter().map(Into::into).collect();
    let is_interactive =
        (call.arguments.first()).is_some_and(|first| cli::INTERACTIVE.contains(first));
    let Some(invocation) = cli::check::parse(&words).filter(|_| !is_interactive) else {
        let is_cause = |word: &&&str| is_interactive || among("--help --version -h -V", word);
        let word = call.arguments.iter().find(is_cause)?;
        return Some(Asked {
            questions: vec![Query::Nothing((*word).to_owned())],
            ..Asked::default()
        });
    };
    let settings = invocation.settings.ok()?;
    let tolerated = DOWN
        .into_iter()
        .find(|reason| settings.tolerate.contains(reason));
    let probe = |target: &Target| HttpProbe::new(&target.url(), Tool::Apicheck(tolerated));
    let status = match call.health {
        Some(ServerState::Up) => Some(0),
        Some(ServerState::Dead) if tolerated.is_none() => Some(Reason::Refused.code()),
        _ => None,
    };
    Some(Asked {
        questions: settings
            .targets
            .iter()
            .filter_map(probe)
            .map(Query::Http)
            .collect(),
        ports: settings.targets.iter().map(Target::port).collect(),
        deadline: Some((invocation.timeout, WaitKind::Apicheck)),
        is_check: true,
        ending: Ending {
            status,
            output: Value::unknown(),
        },
        ..Asked::default()
    })
}

fn client(program: &str, call: &Call) -> Asked {
    let mut asked = Asked {
        is_check: true,
        is_opaque: true,
        ..Asked::default()
    };
    if program == "kubectl" {
        asked.ports.push(APISERVER_PORTS[0]);
        let mut words = call.arguments.iter().flat_map(|word| word.split('='));
        let given = words
            .clone()
            .skip_while(|word| *word != "--kubeconfig")
            .nth(1);
        if let Some(file) = given.map(str::to_owned).or((call.variable)("KUBECONFIG"))
            && !words.any(|word| among("-s --server --context", word))
        {
            asked.questions.push(Query::Kubectl(file.into()));
            asked.is_opaque = false;
        }
    }
    if call.health == Some(ServerState::Dead) && program != "pg_isready" {
        asked.ending.status = Some(1);
    }
    asked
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

/// `2`, `0.5`, `2s`, `5m` or `1h`, as `sleep`, `timeout` and curl take them.
pub(super) fn duration(word: &str) -> Option<Duration> {
    let mut units = [('s', 1), ('m', 60), ('h', 3600)].into_iter();
    let suffixed = units.find_map(|(suffix, seconds)| Some((word.strip_suffix(suffix)?, seconds)));
    let (number, seconds) = suffixed.unwrap_or((word, 1));
    let millis = milliseconds(number)?.saturating_mul(seconds);
    Some(Duration::from_millis(millis.min(u32::MAX.into())))
}

/// The rounds that a command in the head of a loop stands for.
pub(super) fn count(program: &str, words: &[&str]) -> Option<u32> {
    let between = |first: &str, last: &str| {
        let gap = last.parse::<u16>().ok()?.checked_sub(first.parse().ok()?)?;
        Some(u32::from(gap) + 1)
    };
    match (program, words) {
        ("seq", [last]) | ("[" | "[[" | "test", [_, "-lt" | "-le", last, ..]) => between("1", last),
        ("seq", [first, last]) => between(first, last),
        ("for", [_, "in", one]) => {
            let (first, last) = one.trim_matches(['{', '}']).split_once("..")?;
            between(first, last)
        }
        ("for", [_, "in", each @ ..]) => Some(each.len() as u32),
        _ => None,
    }
}

pub(super) fn among(list: &str, word: &str) -> bool {
    list.split_whitespace().any(|known| known == word)
}
