//! Reads the command line of curl, and of wget as far as it says the same.

use std::time::Duration;

use super::probes::{
    Access, Asked, Call, Client, HttpProbe, Question, Reply, among, duration, is_kept,
};
use super::reading::WaitKind;
use super::state::{Known, Status, Value};
use super::utilities::Ending;
use crate::probe::UrlParts;

/// The options that take a value: curl's letters, and the long ones that checks use.
const VALUED: &str = "AbcCdDeEFHKmoruTUwxXyY";
const VALUED_LONG: &str = "--cacert --capath --cert --key --header --output --max-time --write-out \
    --connect-timeout --user --proxy --noproxy --resolve --connect-to --retry --retry-delay \
    --request --config --oauth2-bearer --pass --url --json --form --unix-socket --interface \
    --user-agent";
const VALUED_WGET: &str =
    "--ca-certificate --certificate --private-key --header --user --http-user --password";
/// A line that the apiserver's lists of checks have when they fail.
const IN_FAILED_LIST: &str = "[+]ping ok";

#[derive(Debug, Default)]
struct Transfer<'a> {
    urls: Vec<&'a str>,
    access: Access,
    deadline: Option<Duration>,
    /// Whether an error status fails it; `None` if an option may be hidden from us.
    fails_on_status: Option<bool>,
    /// The file that the body goes to, in place of standard output.
    body_file: Option<&'a str>,
    /// What it prints beside the body.
    also_prints: Option<&'a str>,
    /// Whether it sends data or another method than GET, as a webhook does and a check does not.
    sends: bool,
}

/// The variables that send such a request to a proxy.
pub(crate) fn proxy_variables(request: &HttpProbe) -> &'static [&'static str] {
    match (request.client, request.tls) {
        (Client::Wget, true) => &["https_proxy"],
        (Client::Wget, false) => &["http_proxy"],
        (_, true) => &["https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"],
        (_, false) => &["http_proxy", "all_proxy", "ALL_PROXY"],
    }
}

/// Whether a value of `no_proxy` has, or may have, this host.
pub(crate) fn is_exempt(hosts: &str, host: &str) -> bool {
    let mut hosts = hosts.split(',').map(str::trim);
    hosts.any(|entry| entry == host || entry.contains(['*', '$', '/']))
}

pub(super) fn curl(call: &Call) -> Asked {
    let mut transfer = Transfer {
        fails_on_status: Some(false),
        ..Transfer::default()
    };
    let mut words = call.arguments.iter().map(String::as_str);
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
        Some(false) => Client::LenientCurl,
        Some(true) | None => Client::Curl,
    };
    transfer.asked(client, call)
}

pub(super) fn wget(call: &Call) -> Asked {
    let mut transfer = Transfer {
        fails_on_status: Some(true),
        also_prints: Some(""),
        ..Transfer::default()
    };
    let mut words = call.arguments.iter().map(String::as_str);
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
    transfer.asked(Client::Wget, call)
}

impl<'a> Transfer<'a> {
    fn take(&mut self, option: &str, value: &'a str) {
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
            "x" | "--proxy" if !value.is_empty() => {
                access.proxy = Some("curl's --proxy".to_owned())
            }
            "x" | "--proxy" | "--noproxy" => access.avoids_proxy = true,
            "--resolve" | "--connect-to" | "--unix-socket" => access.is_rerouted = true,
            "m" | "--max-time" => self.deadline = duration(value),
            "o" | "--output" if value != "-" => self.body_file = Some(value),
            "w" | "--write-out" => self.also_prints = Some(value),
            "i" | "I" | "D" | "v" | "--include" | "--head" => self.also_prints = Some(""),
            "d" | "F" | "T" | "--json" | "--form" => self.sends = true,
            _ if option.starts_with("--data") => self.sends = true,
            "X" | "--request" => self.sends |= !among("GET HEAD", value),
            "--url" => self.urls.push(value),
            // A config file, or an unknown variable, may hold any option.
            "K" | "--config" => {
                self.fails_on_status = self.fails_on_status.filter(|&fails| fails);
                (access.has_other_identity, access.is_insecure) = (true, true);
            }
            _ => {}
        }
    }

    fn asked(self, client: Client, call: &Call) -> Asked {
        if self.sends {
            return Asked::default();
        }
        let requests = self.urls.iter();
        let requests: Vec<_> = requests
            .filter_map(|url| self.request(url, client, call))
            .collect();
        let body = if requests.iter().any(HttpProbe::lists_checks) {
            Value::lines(IN_FAILED_LIST)
        } else {
            Value::only(Known::NonEmpty)
        };
        let when_erring = match self.fails_on_status {
            Some(true) => Some(Ending::new(Status::NonZero, Value::unknown())),
            Some(false) => Some(Ending::new(Status::Zero, self.printed(body, "500"))),
            None => None,
        };
        let ports = self.urls.iter();
        Asked {
            questions: requests.into_iter().map(Question::Http).collect(),
            ports: ports
                .filter_map(|url| UrlParts::split(url).port?.parse().ok())
                .collect(),
            deadline: self.deadline.map(|time| (time, WaitKind::Deadline)),
            is_check: true,
            when_up: Some(Ending::new(Status::Zero, Value::unknown())),
            when_dead: Some(Ending::new(
                Status::NonZero,
                self.printed(Value::exact(""), "000"),
            )),
            when_erring,
            ..Asked::default()
        }
    }

    /// Its output, given the reply's body and status.
    fn printed(&self, body: Value, status: &str) -> Value {
        match (self.body_file, self.also_prints) {
            (None, None) => body,
            (Some(_), Some("%{http_code}" | "%{http_code}\\n")) => Value::exact(status),
            _ => Value::unknown(),
        }
    }

    fn request(&self, url: &str, client: Client, call: &Call) -> Option<HttpProbe> {
        let mut request = HttpProbe::new(url, client)?;
        request.reply = match (self.body_file, self.also_prints) {
            (Some(file), _) if is_kept(file) => Reply::Other,
            _ if !call.is_read => Reply::Ignored,
            (None, None) => Reply::Body,
            _ => Reply::Other,
        };
        let mut access = self.access.clone();
        let value = |name: &str| call.state.get(name).map(|value| &*value.text);
        let names = proxy_variables(&request);
        let mut exemptions = ["no_proxy", "NO_PROXY"].into_iter().filter_map(value);
        access.avoids_proxy |=
            value(names[0]) == Some("") || exemptions.any(|hosts| is_exempt(hosts, &request.host));
        let mut names = names.iter();
        let set = names.find(|name| value(name).is_some_and(|value| !value.is_empty()));
        access.proxy = access
            .proxy
            .or(set.map(|name| format!("the script's {name}")));
        access.ca = access.ca.or(value("CURL_CA_BUNDLE").map(str::to_owned));
        Some(HttpProbe { access, ..request })
    }
}
