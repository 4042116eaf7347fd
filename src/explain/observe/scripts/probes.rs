//! What one command of a check asks, for the programs that checks are usually made of.

use std::ffi::OsString;
use std::time::Duration;

use crate::cli;
use crate::keepalived::config::milliseconds;
use crate::keepalived::shell::Simple;
use crate::node::balancer::APISERVER_PORTS;
use crate::probe::{Target, UrlParts};
use crate::reason::Reason;

/// Programs that look at processes or sockets, with the filters that pick from their output.
const LOOKERS: &str = "pgrep pidof killall pkill ps systemctl service docker crictl podman grep \
    egrep ss netstat lsof fuser nc ncat netcat telnet";
/// curl's options that take a value: the letters, and the long ones that checks use.
const CURL_VALUED: &str = "AbcCdDeEFHKmoruUwxXyY";
const CURL_VALUED_LONG: &str = "--cacert --cert --key --header --output --max-time --write-out \
    --connect-timeout --user --proxy --noproxy --resolve --retry --request --config";
/// With one of these tolerated, apicheck passes while no request can be served.
const DOWN: [Reason; 3] = [Reason::Refused, Reason::NotReady, Reason::ResponseTimeout];

/// A question that a check asks.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Question {
    Http(Request),
    /// Whether this port is open.
    Port(u16),
    /// Whether an apiserver process exists.
    ApiserverProcess,
    /// Whether a balancer's process exists.
    BalancerProcess,
    /// apicheck is told to print something, by this argument, and probes nothing.
    Nothing(String),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Request {
    pub tls: bool,
    pub host: String,
    /// `None` if a variable decides it.
    pub port: Option<u16>,
    /// Without any query.
    pub path: String,
    pub client: Client,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Client {
    /// apicheck, with the failure that it is told to let pass although the API is down.
    Apicheck(Option<Reason>),
    /// curl, where nothing looks at the reply.
    BlindCurl,
    Other,
}

/// What a command asks, and how long it waits for the answer.
#[derive(Debug, Default)]
pub(crate) struct Asked {
    pub questions: Vec<Question>,
    pub deadline: Option<Duration>,
}

/// `None` if we do not know what this program does.
pub(super) fn asked(program: &str, arguments: &[String], command: &Simple) -> Option<Asked> {
    match program {
        "curl" => Some(curl(arguments, command)),
        "wget" => Some(Asked {
            questions: (arguments
                .iter()
                .filter_map(|url| request(url, Client::Other)))
            .collect(),
            deadline: None,
        }),
        _ if LOOKERS.split_whitespace().any(|name| name == program) => Some(Asked {
            questions: arguments
                .iter()
                .filter_map(|word| looked_for(word))
                .collect(),
            deadline: None,
        }),
        _ => None,
    }
}

/// `None` if the arguments are wrong, which a replay reports.
pub(super) fn apicheck(arguments: &[String]) -> Option<Asked> {
    let words: Vec<OsString> = arguments.iter().map(Into::into).collect();
    let is_interactive =
        (arguments.first()).is_some_and(|first| cli::INTERACTIVE.contains(&first.as_str()));
    let Some(invocation) = cli::check::parse(&words).filter(|_| !is_interactive) else {
        let is_cause = |word: &&String| {
            is_interactive || ["--help", "--version", "-h", "-V"].contains(&word.as_str())
        };
        return Some(Asked {
            questions: vec![Question::Nothing(arguments.iter().find(is_cause)?.clone())],
            deadline: None,
        });
    };
    let settings = invocation.settings.ok()?;
    let tolerated = DOWN
        .into_iter()
        .find(|reason| settings.tolerate.contains(reason));
    let question = |target: &Target| request(&target.url(), Client::Apicheck(tolerated));
    Some(Asked {
        questions: settings.targets.iter().filter_map(question).collect(),
        deadline: Some(invocation.timeout),
    })
}

fn curl(arguments: &[String], command: &Simple) -> Asked {
    let is_kept = |file: &str| !["/dev/null", "1", "2", "-"].contains(&file);
    let mut is_read = command.captured || command.redirects.iter().any(|file| is_kept(file));
    let (mut urls, mut deadline) = (Vec::new(), None);
    let mut words = arguments.iter().map(String::as_str);
    while let Some(word) = words.next() {
        let (option, value) = if word.starts_with("--") {
            is_read |= word == "--fail" || word == "--fail-with-body";
            let is_valued = CURL_VALUED_LONG
                .split_whitespace()
                .any(|option| option == word);
            (word, if is_valued { words.next() } else { None })
        } else if let Some(letters) = word.strip_prefix('-') {
            let end = letters.find(|c| CURL_VALUED.contains(c));
            let (flags, rest) = letters.split_at(end.unwrap_or(letters.len()));
            is_read |= flags.contains('f');
            let (letter, attached) = rest.split_at(rest.len().min(1));
            let takes_next = !letter.is_empty() && attached.is_empty();
            (
                letter,
                if takes_next {
                    words.next()
                } else {
                    Some(attached)
                },
            )
        } else {
            // An unknown variable may hold any option.
            is_read |= word.starts_with('$') || word.contains(" -");
            urls.push(word);
            continue;
        };
        match (option, value) {
            ("m" | "--max-time", Some(value)) => deadline = duration(value),
            ("o" | "--output", Some(file)) => is_read |= is_kept(file),
            ("K" | "--config", _) => is_read = true,
            _ => {}
        }
    }
    let client = if is_read {
        Client::Other
    } else {
        Client::BlindCurl
    };
    Asked {
        questions: urls.iter().filter_map(|url| request(url, client)).collect(),
        deadline,
    }
}

/// Unlike [`Target::parse`], this takes URLs with variables in them, or with no scheme.
fn request(url: &str, client: Client) -> Option<Question> {
    let parts = UrlParts::split(url);
    let tls = parts.scheme == Some("https");
    let port = match parts.port {
        Some(port) => port.parse().ok(),
        None if parts.host.starts_with('$') => None,
        None if parts.scheme.is_none() => return None,
        None => Some(if tls { 443 } else { 80 }),
    };
    Some(Question::Http(Request {
        tls,
        host: parts.bare_host().to_owned(),
        port,
        path: parts.path.to_owned(),
        client,
    }))
}

/// The ports that a command connects to, as far as its words say.
pub(super) fn ports(program: &str, arguments: &[String]) -> Vec<u16> {
    let words = arguments.iter().map(String::as_str);
    let named: Vec<u16> = match program {
        "nc" | "ncat" | "netcat" | "telnet" => words.filter_map(port_in).collect(),
        "curl" | "wget" => words
            .filter_map(|word| UrlParts::split(word).port?.parse().ok())
            .collect(),
        _ => words.filter_map(port_of_url).collect(),
    };
    if named.is_empty() && program == "kubectl" {
        return vec![APISERVER_PORTS[0]];
    }
    named
}

/// The port that is written out in a URL.
pub(super) fn port_of_url(word: &str) -> Option<u16> {
    let parts = UrlParts::split(word);
    parts.scheme.and(parts.port)?.parse().ok()
}

/// The port that a word such as `6443`, `:6443` or `/dev/tcp/a/6443` names.
pub(super) fn port_in(word: &str) -> Option<u16> {
    let number = word.rsplit([':', '/']).next()?.trim().parse().ok();
    // Smaller numbers are timeouts and counts.
    number.filter(|&number| number >= 80)
}

/// The process or port that a word such as `kube-apiserver`, `:6443` or `/dev/tcp/a/6443` names.
pub(super) fn looked_for(word: &str) -> Option<Question> {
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
