//! Reads the command line of curl, and of wget as far as it says the same.

use std::time::Duration;

use super::probes::{
    Asked, Call, HttpProbe, Query, Reply, RequestAccess, ServerState, Tool, among, duration,
};
use super::summary::WaitKind;
use super::utilities::{Ending, Value};
use crate::probe::UrlParts;

/// The options that take a value: curl's letters, and the long ones that checks use.
const VALUED: &str = "AbcCdDeEFHKmoruTUwxXyY";
const VALUED_LONG: &str = "--cacert --capath --cert --key --header --output --max-time --write-out \
    --connect-timeout --user --proxy --noproxy --resolve --connect-to --retry --retry-delay \
    --request --config --oauth2-bearer --pass --url --json --form --unix-socket --interface \
    --user-agent";
const VALUED_WGET: &str =
    "--ca-certificate --certificate --private-key --header --user --http-user --password";
/// What an apiserver without etcd answers when it is asked for one of its lists of checks.
const FAILED_LIST: &str =
    "[+]ping ok\n[+]log ok\n[-]etcd failed: reason withheld\nreadyz check failed\n";

#[derive(Debug, Default)]
struct Transfer<'a> {
    urls: Vec<&'a str>,
    access: RequestAccess,
    deadline: Option<Duration>,
    /// Whether an error status fails it; `None` if an option may be hidden.
    fails_on_status: Option<bool>,
    /// The file that the body goes to, in place of standard output.
    body_file: Option<&'a str>,
    /// What it prints beside the body.
    also_prints: Option<&'a str>,
    /// Whether it sends data or another method than GET, as a webhook does and a check does not.
    sends: bool,
    avoids_proxy: bool,
}

pub(super) fn curl(call: &Call) -> Asked {
    let mut transfer = Transfer {
        fails_on_status: Some(false),
        ..Transfer::default()
    };
    let mut words = call.arguments.iter().copied();
    while let Some(word) = words.next() {
        if word.starts_with("--") {
            let value = if among(VALUED_LONG, word) || word.starts_with("--data") {
                words.next()
            } else {
                None
            };
            transfer.take(word, value.unwrap_or_default());
        } else if let Some(letters) = word.strip_prefix('-') {
            for (at, letter) in letters.char_indices() {
                let (option, attached) = letters[at..].split_at(letter.len_utf8());
                if VALUED.contains(letter) {
                    let value = if attached.is_empty() {
                        words.next()
                    } else {
                        Some(attached)
                    };
                    transfer.take(option, value.unwrap_or_default());
                    break;
                }
                transfer.take(option, "");
            }
        } else {
            transfer.urls.push(word);
            if word.starts_with('$') && !word.contains('/') {
                transfer.take("K", "");
            }
        }
    }
    let client = match transfer.fails_on_status {
        Some(false) => Tool::LenientCurl,
        Some(true) | None => Tool::Curl,
    };
    transfer.asked(client, call)
}

pub(super) fn wget(call: &Call) -> Asked {
    let mut transfer = Transfer {
        fails_on_status: Some(true),
        also_prints: Some(""),
        ..Transfer::default()
    };
    let mut words = call.arguments.iter().copied();
    while let Some(word) = words.next() {
        let (option, value) = match word.split_once('=') {
            Some(pair) => pair,
            None if among(VALUED_WGET, word) => (word, words.next().unwrap_or_default()),
            None => (word, ""),
        };
        match option {
            "--no-check-certificate" => transfer.take("k", ""),
            "--ca-certificate" => transfer.take("--cacert", value),
            "--certificate" => transfer.take("E", value),
            "--private-key" => transfer.take("--key", value),
            "--header" | "--user" | "--http-user" => transfer.take("u", value),
            "--post-data" | "--post-file" => transfer.take("d", value),
            "--no-proxy" => transfer.take("--noproxy", value),
            _ if option.starts_with('-') => {}
            _ => transfer.urls.push(word),
        }
    }
    transfer.asked(Tool::Wget, call)
}

impl<'a> Transfer<'a> {
    fn take(&mut self, option: &'a str, value: &'a str) {
        let access = &mut self.access;
        match option {
            "f" | "--fail" | "--fail-with-body" => self.fails_on_status = Some(true),
            "k" | "--insecure" => access.is_insecure = true,
            "--cacert" => access.ca = Some(value.to_owned()),
            "E" | "--cert" => access.cert = value.split(':').next().map(str::to_owned),
            "--key" => access.key = Some(value.to_owned()),
            "--capath" => access.is_insecure = true,
            "u" | "n" | "--user" | "--netrc" | "--oauth2-bearer" => {
                access.has_other_identity = true
            }
            "H" | "--header" => {
                access.has_other_identity |= value.to_ascii_lowercase().starts_with("auth")
            }
            "x" | "--proxy" if !value.is_empty() => access.proxy = Some("--proxy"),
            "x" | "--proxy" | "--noproxy" => self.avoids_proxy = true,
            "--resolve" | "--connect-to" | "--unix-socket" => access.is_rerouted = true,
            "m" | "--max-time" => self.deadline = duration(value),
            "o" | "--output" if value != "-" => self.body_file = Some(value),
            "w" | "--write-out" => self.also_prints = Some(value),
            "i" | "I" | "v" | "--include" | "--head" | "--verbose" => self.also_prints = Some(""),
            "D" | "O" | "--dump-header" | "--remote-name" | "--trace" | "--trace-ascii" => {
                (self.body_file, self.also_prints) = (Some(option), Some(""));
            }
            "d" | "F" | "T" | "--json" | "--form" => self.sends = true,
            _ if option.starts_with("--data") => self.sends = true,
            "X" | "--request" => self.sends |= !among("GET HEAD", value),
            "--url" => self.urls.push(value),
            // A config file, or an unknown variable, may hold any option.
            "K" | "--config" => {
                self.fails_on_status = self.fails_on_status.filter(|&fails| fails);
                self.also_prints = Some("");
                (access.has_other_identity, access.is_insecure) = (true, true);
            }
            _ => {}
        }
    }

    fn asked(self, client: Tool, call: &Call) -> Asked {
        if self.sends {
            return Asked::default();
        }
        let requests = self.urls.iter();
        let requests: Vec<_> = requests
            .filter_map(|url| self.request(url, client, call))
            .collect();
        let ports = self.urls.iter().map(|url| UrlParts::split(url).port);
        Asked {
            ending: call
                .health
                .map(|health| self.ending(health, &requests, client))
                .unwrap_or_default(),
            questions: requests.into_iter().map(Query::Http).collect(),
            ports: ports.filter_map(|port| port?.parse().ok()).collect(),
            deadline: self.deadline.map(|time| (time, WaitKind::Deadline)),
            is_check: true,
            ..Asked::default()
        }
    }

    fn ending(&self, health: ServerState, requests: &[HttpProbe], client: Tool) -> Ending {
        let is_list =
            matches!(requests, [one] if one.tls && one.lists_checks() && !one.url.contains('?'));
        let list = |text| {
            if is_list {
                Value::exact(text)
            } else {
                Value::unknown()
            }
        };
        let (refused, http_error) = if client == Tool::Wget {
            (4, 8)
        } else {
            (7, 22)
        };
        let (status, body, code) = match (health, self.fails_on_status) {
            (ServerState::Up, _) => (0, list("ok"), "200"),
            (ServerState::Erring, Some(false)) => (0, list(FAILED_LIST), "500"),
            (ServerState::Erring, Some(true)) => (http_error, Value::unknown(), "500"),
            (ServerState::Erring, None) => return Ending::default(),
            (ServerState::Dead, _) => (refused, Value::exact(""), "000"),
        };
        let output = match (self.body_file, self.also_prints) {
            _ if self.urls.len() != 1 => Value::unknown(),
            (None, None) => body,
            (Some(_), Some("%{http_code}")) => Value::exact(code),
            (Some(_), Some("%{http_code}\\n")) => Value::exact(&format!("{code}\n")),
            _ => Value::unknown(),
        };
        Ending::new(status, output)
    }

    fn request(&self, url: &str, client: Tool, call: &Call) -> Option<HttpProbe> {
        let mut request = HttpProbe::new(url, client)?;
        request.reply = match (self.body_file, self.also_prints) {
            (Some(file), _) if file != "/dev/null" => Reply::Other,
            (Some(_), None) => Reply::Ignored,
            _ if !call.is_read => Reply::Ignored,
            (None, None) => Reply::Body,
            _ => Reply::Other,
        };
        request.access = self.access.clone();
        request.access.ca = request
            .access
            .ca
            .take()
            .or((call.variable)("CURL_CA_BUNDLE"));
        request.access.proxy = self.proxy(&request, call);
        Some(request)
    }

    fn proxy(&self, request: &HttpProbe, call: &Call) -> Option<&'static str> {
        let names: &[&str] = match (request.client, request.tls) {
            (Tool::Wget, true) => &["https_proxy"],
            (Tool::Wget, false) => &["http_proxy"],
            (_, true) => &["https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"],
            (_, false) => &["http_proxy", "all_proxy", "ALL_PROXY"],
        };
        let may_exempt = |host: &str| host.trim() == request.host || host.contains(['*', '$', '/']);
        let mut exemptions = ["no_proxy", "NO_PROXY"]
            .into_iter()
            .filter_map(call.variable);
        if self.avoids_proxy || exemptions.any(|hosts| hosts.split(',').any(may_exempt)) {
            return None;
        }
        let mut set = names
            .iter()
            .filter_map(|name| Some((*name, (call.variable)(name)?)));
        let first = set
            .next()
            .filter(|(_, value)| !value.is_empty() && !value.starts_with('$'));
        self.access.proxy.or(first.map(|(name, _)| name))
    }
}
