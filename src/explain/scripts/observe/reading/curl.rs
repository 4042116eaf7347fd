//! Reads the command line of curl, and of wget as far as it says the same.

use std::time::Duration;

use super::probes::{HttpProbe, Query, Reply, RequestAccess, ServerState, Tool};
use super::summary::WaitKind;
use super::utilities::{Ending, Value, among, duration};
use super::walk::Walk;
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
    /// Whether an error status fails it.
    fails_on_status: bool,
    /// Whether a config file, or an unknown variable, may hold further options.
    hides_options: bool,
    /// The file that the body goes to, in place of standard output.
    body_file: Option<&'a str>,
    /// What it prints beside the body.
    also_prints: Option<&'a str>,
    /// Whether it sends data or another method than GET, as a webhook does and a check does not.
    sends: bool,
    avoids_proxy: bool,
}

impl Walk<'_> {
    pub(super) fn curl(&mut self, arguments: &[&str]) -> Ending {
        let (mut transfer, mut words) = (Transfer::default(), arguments.iter().copied());
        while let Some(word) = words.next() {
            if among(VALUED_LONG, word) || word.starts_with("--data") {
                transfer.take(word, words.next().unwrap_or_default());
            } else if word.starts_with("--") {
                transfer.take(word, "");
            } else if let Some(letters) = word.strip_prefix('-') {
                for (at, letter) in letters.char_indices() {
                    let (option, mut value) = letters[at..].split_at(letter.len_utf8());
                    if !VALUED.contains(letter) {
                        transfer.take(option, "");
                        continue;
                    }
                    if value.is_empty() {
                        value = words.next().unwrap_or_default();
                    }
                    transfer.take(option, value);
                    break;
                }
            } else {
                transfer.urls.push(word);
                if word.starts_with('$') && !word.contains('/') {
                    transfer.take("--config", "");
                }
            }
        }
        if transfer.fails_on_status || transfer.hides_options {
            return self.transfer(&transfer, Tool::Curl);
        }
        self.transfer(&transfer, Tool::LenientCurl)
    }

    pub(super) fn wget(&mut self, arguments: &[&str]) -> Ending {
        let (mut transfer, mut words) = (Transfer::default(), arguments.iter().copied());
        (transfer.fails_on_status, transfer.also_prints) = (true, Some(""));
        while let Some(word) = words.next() {
            let (option, value) = match word.split_once('=') {
                Some(pair) => pair,
                None if among(VALUED_WGET, word) => (word, words.next().unwrap_or_default()),
                None => (word, ""),
            };
            match option {
                "--no-check-certificate" => transfer.take("--insecure", ""),
                "--ca-certificate" => transfer.take("--cacert", value),
                "--certificate" => transfer.take("--cert", value),
                "--private-key" => transfer.take("--key", value),
                "--header" | "--user" | "--http-user" => transfer.take("--user", value),
                "--post-data" | "--post-file" => transfer.take("--data", value),
                "--no-proxy" => transfer.take("--noproxy", value),
                _ if option.starts_with('-') => {}
                _ => transfer.urls.push(word),
            }
        }
        self.transfer(&transfer, Tool::Wget)
    }

    fn transfer(&mut self, transfer: &Transfer, client: Tool) -> Ending {
        if transfer.sends {
            return Ending::default();
        }
        let urls = transfer.urls.iter();
        self.checks((urls.clone()).filter_map(|url| UrlParts::split(url).port?.parse().ok()));
        if let Some(time) = transfer.deadline {
            self.wait(time, WaitKind::Deadline);
        }
        let mut asks_list = false;
        for mut request in urls.filter_map(|url| HttpProbe::new(url, client)) {
            request.reply = transfer.reply(self.shell.is_read);
            request.access = transfer.access.clone();
            request.access.ca = request.access.ca.or(self.text_of("CURL_CA_BUNDLE"));
            request.access.proxy = self.proxy(&request).filter(|_| !transfer.avoids_proxy);
            asks_list = request.tls && request.lists_checks() && !request.url.contains('?');
            self.asks(Query::Http(request), None);
        }
        let ending = |health| transfer.ending(health, client, asks_list);
        self.health.map(ending).unwrap_or_default()
    }

    /// The option or variable that sends a request to a proxy.
    fn proxy(&self, request: &HttpProbe) -> Option<&'static str> {
        let names: &[&str] = match (request.client, request.tls) {
            (Tool::Wget, true) => &["https_proxy"],
            (Tool::Wget, false) => &["http_proxy"],
            (_, true) => &["https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"],
            (_, false) => &["http_proxy", "all_proxy", "ALL_PROXY"],
        };
        let may_exempt = |host: &str| host.trim() == request.host || host.contains(['*', '$', '/']);
        let exemptions = ["no_proxy", "NO_PROXY"].map(|name| self.text_of(name));
        if (exemptions.iter().flatten()).any(|hosts| hosts.split(',').any(may_exempt)) {
            return None;
        }
        let first = (names.iter()).find_map(|name| Some((*name, self.text_of(name)?)));
        let first = first.filter(|(_, value)| !value.is_empty() && !value.starts_with('$'));
        request.access.proxy.or(first.map(|(name, _)| name))
    }
}

impl<'a> Transfer<'a> {
    fn take(&mut self, option: &'a str, value: &'a str) {
        let access = &mut self.access;
        match option {
            "f" | "--fail" | "--fail-with-body" => self.fails_on_status = true,
            "k" | "--insecure" | "--capath" => access.is_insecure = true,
            "--cacert" => access.ca = Some(value.to_owned()),
            "E" | "--cert" => access.cert = value.split(':').next().map(str::to_owned),
            "--key" => access.key = Some(value.to_owned()),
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
            "K" | "--config" => {
                (self.hides_options, self.also_prints) = (true, Some(""));
                (access.has_other_identity, access.is_insecure) = (true, true);
            }
            _ => {}
        }
    }

    /// `is_read` says whether anything can read the command's output.
    fn reply(&self, is_read: bool) -> Reply {
        match (self.body_file, self.also_prints) {
            (Some(file), _) if file != "/dev/null" => Reply::Other,
            (Some(_), None) => Reply::Ignored,
            _ if !is_read => Reply::Ignored,
            (None, None) => Reply::Body,
            _ => Reply::Other,
        }
    }

    /// The body of a reply is known only if it is one of the apiserver's lists of checks.
    fn ending(&self, health: ServerState, client: Tool, asks_list: bool) -> Ending {
        let list = |text| asks_list.then_some(text);
        let is_wget = client == Tool::Wget;
        let (refused, http_error) = if is_wget { (4, 8) } else { (7, 22) };
        let (status, body, code) = match health {
            ServerState::Up => (0, list("ok"), "200"),
            ServerState::Erring if self.fails_on_status => (http_error, None, "500"),
            ServerState::Erring if self.hides_options => return Ending::default(),
            ServerState::Erring => (0, list(FAILED_LIST), "500"),
            ServerState::Dead => (refused, Some(""), "000"),
        };
        let output = match (self.body_file, self.also_prints) {
            _ if self.urls.len() != 1 => Value::unknown(),
            (None, None) => body.map_or_else(Value::unknown, Value::exact),
            (Some(_), Some("%{http_code}")) => Value::exact(code),
            (Some(_), Some("%{http_code}\\n")) => Value::exact(&format!("{code}\n")),
            _ => Value::unknown(),
        };
        Ending::new(status, output)
    }
}
