//! Reads the command line of curl, and of wget as far as it says the same.

use std::time::Duration;

use super::probes::{Access, Call, among, duration, is_kept};

/// curl's options that take a value: the letters, and the long ones that checks use.
const VALUED: &str = "AbcCdDeEFHKmoruUwxXyY";
const VALUED_LONG: &str = "--cacert --cert --key --header --output --max-time --write-out \
    --connect-timeout --user --proxy --noproxy --resolve --retry --retry-delay --request --config \
    --oauth2-bearer --pass --url --data --json --unix-socket";
const PROXY_VARIABLES: [&str; 6] = [
    "https_proxy",
    "HTTPS_PROXY",
    "http_proxy",
    "HTTP_PROXY",
    "all_proxy",
    "ALL_PROXY",
];

#[derive(Debug, Default)]
pub(super) struct Transfer<'a> {
    pub(super) urls: Vec<&'a str>,
    pub(super) access: Access,
    pub(super) deadline: Option<Duration>,
    /// Whether an error status fails it; `None` if an option may be hidden from us.
    pub(super) fails_on_status: Option<bool>,
    /// Whether the body goes to a file that can be read later.
    pub(super) keeps_body: bool,
    /// Whether the body, and nothing else, is printed.
    pub(super) prints_body: bool,
    /// Whether it sends data or another method than GET, as a webhook does and a check does not.
    pub(super) sends: bool,
}

/// The variables that send curl and wget to a proxy.
pub(crate) fn is_proxy_variable(name: &str) -> bool {
    PROXY_VARIABLES.contains(&name)
}

pub(super) fn curl<'a>(call: &Call<'a>) -> Transfer<'a> {
    let mut transfer = Transfer {
        fails_on_status: Some(false),
        prints_body: true,
        ..Transfer::default()
    };
    let mut words = call.arguments.iter().map(String::as_str);
    while let Some(word) = words.next() {
        if word.starts_with("--") {
            let value = if among(VALUED_LONG, word) {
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
    transfer.with_variables(call)
}

pub(super) fn wget<'a>(call: &Call<'a>) -> Transfer<'a> {
    let mut transfer = Transfer {
        fails_on_status: Some(true),
        ..Transfer::default()
    };
    for word in call.arguments {
        let (option, value) = word.split_once('=').unwrap_or((word, ""));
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
    transfer.with_variables(call)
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
            "u" | "--user" | "--oauth2-bearer" => access.has_other_identity = true,
            "H" | "--header" => {
                access.has_other_identity |= value.to_ascii_lowercase().starts_with("auth")
            }
            "x" | "--proxy" if !value.is_empty() => {
                access.proxy = Some("curl's --proxy".to_owned())
            }
            "x" | "--proxy" | "--noproxy" => access.avoids_proxy = true,
            "--resolve" | "--unix-socket" => access.is_rerouted = true,
            "m" | "--max-time" => self.deadline = duration(value),
            "o" | "--output" => {
                (self.keeps_body, self.prints_body) = (is_kept(value), value == "-")
            }
            "w" | "--write-out" => self.prints_body = false,
            "d" | "F" | "--data" | "--json" => self.sends = true,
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

    fn with_variables(mut self, call: &Call) -> Self {
        let is_set = |name: &&str| {
            call.state
                .get(name)
                .is_some_and(|value| value.is_empty() != Some(true))
        };
        let set = PROXY_VARIABLES.into_iter().find(is_set);
        self.access.proxy = self
            .access
            .proxy
            .or(set.map(|name| format!("the script's {name}")));
        self
    }
}
