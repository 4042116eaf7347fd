//! What one command of a check asks, for the programs that checks are usually made of.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::curl::{self, Transfer};
use super::reading::WaitKind;
use super::state::{Known, State, Status, Value};
use super::utilities::Ending;
use crate::cli;
use crate::format::text::base_name;
use crate::keepalived::command::is_apicheck;
use crate::keepalived::config::milliseconds;
use crate::node::balancer::APISERVER_PORTS;
use crate::probe::{Target, UrlParts};
use crate::reason::Reason;

/// Programs that fail, and print nothing, when the process or port that they look for is gone.
const FINDERS: &str = "pgrep pidof killall pkill lsof fuser nc ncat netcat";
/// Programs that list processes or sockets, with the filters that pick from their output.
const LISTERS: &str = "ps systemctl service docker crictl podman grep egrep ss netstat telnet";
/// Clients that fail when their server is down. What they ask of it is not known.
const CLIENTS: &str = "kubectl oc etcdctl mysql mysqladmin mariadb psql pg_isready redis-cli";
/// With one of these tolerated, apicheck passes while no request can be served.
const DOWN: [Reason; 3] = [Reason::Refused, Reason::NotReady, Reason::ResponseTimeout];

/// A question that a check asks.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Question {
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
    pub(crate) client: Client,
    pub(crate) access: Access,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Client {
    /// apicheck, with the failure that it is told to let pass although the API is down.
    Apicheck(Option<Reason>),
    /// curl without `-f`, and whether anything looks at the reply.
    LenientCurl {
        is_read: bool,
    },
    Curl,
    Wget,
}

/// Whom a request trusts, who it says it is, and which way it goes.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Access {
    pub(crate) is_insecure: bool,
    pub(crate) ca: Option<String>,
    pub(crate) cert: Option<String>,
    pub(crate) key: Option<String>,
    /// Whether it sends a token or a password, or may.
    pub(crate) has_other_identity: bool,
    /// What in the script sends it to a proxy.
    pub(crate) proxy: Option<String>,
    pub(crate) avoids_proxy: bool,
    /// Whether it connects to something else than its URL says.
    pub(crate) is_rerouted: bool,
}

/// A way in which what a script checks can be down.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Outage {
    /// The process is gone, and its port is closed.
    Dead,
    /// The server answers every request with an error.
    Erring,
}

/// A command that may be a probe.
pub(super) struct Call<'a> {
    pub(super) name: &'a str,
    pub(super) arguments: &'a [String],
    /// Whether anything can read its output.
    pub(super) is_read: bool,
    pub(super) state: &'a State,
    /// The scripts that lead to it, whose names are in the list of processes.
    pub(super) files: &'a [PathBuf],
}

/// What a command asks, and how it ends.
#[derive(Default)]
pub(super) struct Asked {
    pub(super) questions: Vec<Question>,
    pub(super) ports: Vec<u16>,
    pub(super) deadline: Option<(Duration, WaitKind)>,
    /// Whether it asks after a server or a process at all.
    pub(super) is_check: bool,
    /// Whether it may ask more than `questions` says.
    pub(super) is_opaque: bool,
    when_dead: Option<Ending>,
    when_erring: Option<Ending>,
}

impl Asked {
    pub(super) fn ending(&self, outage: Option<Outage>) -> Ending {
        let ending = match outage {
            Some(Outage::Dead) => self.when_dead.clone(),
            Some(Outage::Erring) => self.when_erring.clone(),
            None => None,
        };
        ending.unwrap_or_else(Ending::unknown)
    }
}

/// `None` if we do not know what this program does.
pub(super) fn asked(call: &Call) -> Option<Asked> {
    let program = base_name(call.name);
    match program {
        "curl" => Some(http(call, curl::curl(call), true)),
        "wget" => Some(http(call, curl::wget(call), false)),
        _ if is_apicheck(Path::new(call.name)) => apicheck(call.arguments),
        _ if among(CLIENTS, program) => Some(client(program, call)),
        _ if among(FINDERS, program) || among(LISTERS, program) => Some(looker(program, call)),
        _ => None,
    }
}

fn http(call: &Call, transfer: Transfer, is_curl: bool) -> Asked {
    if transfer.sends {
        return Asked::default();
    }
    let client = match transfer.fails_on_status {
        _ if !is_curl => Client::Wget,
        Some(false) => Client::LenientCurl {
            is_read: call.is_read || transfer.keeps_body,
        },
        Some(true) | None => Client::Curl,
    };
    let probes = transfer
        .urls
        .iter()
        .filter_map(|url| http_probe(url, client, &transfer.access));
    let printed = |body| {
        if transfer.prints_body {
            body
        } else {
            Value::unknown()
        }
    };
    let written = transfer
        .urls
        .iter()
        .filter_map(|url| UrlParts::split(url).port?.parse().ok());
    let failed = Ending::new(Status::NonZero, Value::unknown());
    Asked {
        questions: probes.map(Question::Http).collect(),
        ports: written.collect(),
        deadline: transfer.deadline.map(|time| (time, WaitKind::Deadline)),
        is_check: true,
        is_opaque: false,
        when_dead: Some(Ending::new(Status::NonZero, printed(Value::exact("")))),
        when_erring: transfer.fails_on_status.map(|fails| {
            if fails {
                failed
            } else {
                Ending::new(Status::Zero, printed(Value::only(Known::NonEmpty)))
            }
        }),
    }
}

/// `None` if the arguments are wrong, which a replay reports.
fn apicheck(arguments: &[String]) -> Option<Asked> {
    let words: Vec<OsString> = arguments.iter().map(Into::into).collect();
    let is_interactive = arguments
        .first()
        .is_some_and(|first| cli::INTERACTIVE.contains(&first.as_str()));
    let parsed = if is_interactive {
        None
    } else {
        cli::check::parse(&words)
    };
    let Some(invocation) = parsed else {
        let is_cause = |word: &&String| is_interactive || among("--help --version -h -V", word);
        return Some(Asked {
            questions: vec![Question::Nothing(arguments.iter().find(is_cause)?.clone())],
            ..Asked::default()
        });
    };
    let settings = invocation.settings.ok()?;
    let tolerated = DOWN
        .into_iter()
        .find(|reason| settings.tolerate.contains(reason));
    let probe = |target: &Target| {
        http_probe(
            &target.url(),
            Client::Apicheck(tolerated),
            &Access::default(),
        )
    };
    Some(Asked {
        questions: settings
            .targets
            .iter()
            .filter_map(probe)
            .map(Question::Http)
            .collect(),
        ports: settings.targets.iter().map(Target::port).collect(),
        deadline: Some((invocation.timeout, WaitKind::Apicheck)),
        is_check: true,
        when_dead: Some(Ending::silent(Status::NonZero)),
        ..Asked::default()
    })
}

fn client(program: &str, call: &Call) -> Asked {
    let mut asked = urls_among(call.arguments);
    if program == "kubectl" {
        let mut words = call.arguments.iter().flat_map(|word| word.split('='));
        let named = words.find(|word| *word == "--kubeconfig").and(words.next());
        let file = named.or(call.state.get("KUBECONFIG").and_then(Value::exactly));
        if asked.ports.is_empty() {
            asked.ports.push(APISERVER_PORTS[0]);
            asked
                .questions
                .extend(file.map(|file| Question::Kubectl(file.into())));
        }
    }
    Asked {
        is_check: true,
        is_opaque: true,
        when_dead: Some(Ending::new(Status::NonZero, Value::unknown())),
        ..asked
    }
}

fn looker(program: &str, call: &Call) -> Asked {
    let arguments = call.arguments.iter().map(String::as_str);
    let has = |option: &str| call.arguments.iter().any(|word| word == option);
    let names_script = |word: &String| {
        !word.starts_with('-')
            && call
                .files
                .iter()
                .any(|file| file.to_string_lossy().contains(word.as_str()))
    };
    let signals = among("killall pkill", program) && !has("-0") && !has("0");
    let when_dead = match program {
        // With -f, the script's own command line matches.
        "pgrep" if has("-f") && call.arguments.iter().any(names_script) => {
            Some(Ending::new(Status::Zero, Value::only(Known::NonZero)))
        }
        "pgrep" if has("-c") => Some(Ending::new(Status::NonZero, Value::exact("0"))),
        "ps" if ["aux", "ax", "-ef", "-aux", "auxww"].into_iter().any(has) => {
            Some(Ending::new(Status::Zero, Value::only(Known::ProcessList)))
        }
        "ps" if has("-C") && arguments.clone().any(|word| word.starts_with("--no-head")) => {
            Some(Ending::silent(Status::NonZero))
        }
        "systemctl" | "service" if has("is-active") || has("status") => {
            Some(Ending::new(Status::NonZero, Value::unknown()))
        }
        _ if among(FINDERS, program) && !signals => Some(Ending::silent(Status::NonZero)),
        _ => None,
    };
    let connects = among("nc ncat netcat telnet", program);
    Asked {
        questions: arguments.clone().filter_map(looked_for).collect(),
        ports: if connects {
            arguments.filter_map(port_in).collect()
        } else {
            Vec::new()
        },
        is_check: when_dead.is_some() || among("ps ss netstat", program),
        when_dead,
        ..Asked::default()
    }
}

/// A redirection to `/dev/tcp/HOST/PORT`.
pub(super) fn socket(file: &str) -> Option<Asked> {
    let port = port_in(file.strip_prefix("/dev/tcp/")?);
    Some(Asked {
        questions: port.map(Question::Port).into_iter().collect(),
        ports: port.into_iter().collect(),
        is_check: true,
        ..Asked::default()
    })
}

/// The ports of the URLs among the words of a program that we do not know.
pub(super) fn urls_among(words: &[String]) -> Asked {
    Asked {
        ports: words.iter().filter_map(|word| port_of_url(word)).collect(),
        ..Asked::default()
    }
}

/// Unlike [`Target::parse`], this takes URLs with variables in them, or with no scheme.
fn http_probe(url: &str, client: Client, access: &Access) -> Option<HttpProbe> {
    let parts = UrlParts::split(url);
    let tls = parts.scheme == Some("https");
    let port = match parts.port {
        Some(port) => port.parse().ok(),
        None if parts.host.starts_with('$') => None,
        None if parts.scheme.is_none() && !among("localhost 127.0.0.1", parts.host) => return None,
        None => Some(if tls { 443 } else { 80 }),
    };
    Some(HttpProbe {
        url: url.to_owned(),
        tls,
        host: parts.bare_host().to_owned(),
        port,
        path: parts.path.to_owned(),
        client,
        access: access.clone(),
    })
}

/// Whether output that goes to this file can be read later.
pub(super) fn is_kept(file: &str) -> bool {
    !among("/dev/null 1 2 -", file)
}

/// The port that is written out in a URL.
fn port_of_url(word: &str) -> Option<u16> {
    let parts = UrlParts::split(word);
    parts.scheme.and(parts.port)?.parse().ok()
}

/// The port that a word such as `6443`, `:6443` or `/dev/tcp/a/6443` names.
fn port_in(word: &str) -> Option<u16> {
    let number = word.rsplit([':', '/']).next()?.trim().parse().ok();
    // Smaller numbers are timeouts and counts.
    number.filter(|&number| number >= 80)
}

/// The process or port that a word such as `kube-apiserver`, `:6443` or `/dev/tcp/a/6443` names.
fn looked_for(word: &str) -> Option<Question> {
    let name = word.replace(['[', ']'], "");
    if name.contains("apiserver") || name.contains("kube-api") {
        return Some(Question::ApiserverProcess);
    }
    if name.contains("haproxy") || name.contains("nginx") {
        return Some(Question::BalancerProcess);
    }
    port_in(word).map(Question::Port)
}

/// `2`, `0.5` or `2s`, as `sleep`, `timeout` and curl take them.
pub(super) fn duration(word: &str) -> Option<Duration> {
    let millis = milliseconds(word.strip_suffix('s').unwrap_or(word))?;
    Some(Duration::from_millis(millis.min(u32::MAX.into())))
}

/// The rounds that a command in the head of a loop stands for.
pub(super) fn count(program: &str, arguments: &[String]) -> Option<u32> {
    let words: Vec<&str> = arguments.iter().map(String::as_str).collect();
    let between = |first: &str, last: &str| {
        let gap = last.parse::<u16>().ok()?.checked_sub(first.parse().ok()?)?;
        Some(u32::from(gap) + 1)
    };
    match (program, &words[..]) {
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
