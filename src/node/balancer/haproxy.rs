//! haproxy's configuration: sections, each with a statement to a line.

use std::path::Path;

use super::{
    Family, HealthCheck, Layout, Line, Listener, MAX_ENTRIES, MAX_FILES, MAX_WORDS, Pool, Protocol,
    Server, entries_in, read_text, words,
};
use crate::node::root::{Root, file_name};

/// Every section gets a copy of them.
const MAX_DEFAULT_OPTIONS: usize = 64;
const OTHER_SECTIONS: [&str; 9] = [
    "global",
    "peers",
    "resolvers",
    "userlist",
    "mailers",
    "program",
    "cache",
    "ring",
    "log-forward",
];

/// A `defaults`, `frontend`, `backend` or `listen` section.
#[derive(Default)]
struct Section {
    name: String,
    is_defaults: bool,
    is_http: bool,
    monitor: Option<String>,
    /// The backends that it may choose, its default one first.
    backends: Vec<String>,
    has_default_backend: bool,
    health_check: HealthCheck,
    listeners: Vec<Listener>,
    servers: Vec<Server>,
    /// The options that every `server` line below starts with.
    default_server: Vec<String>,
    /// Whether it opens TLS to its servers itself.
    encrypts: bool,
}

/// Reads the main file, and the `conf.d` beside it that Red Hat's unit adds.
pub(super) fn read(root: &Root, main: &Path, is_wanted: fn(&[Server]) -> bool) -> Layout {
    let mut files = root
        .list(&main.with_file_name("conf.d"))
        .unwrap_or_default();
    files.retain(|file| file_name(file).ends_with(".cfg"));
    files.insert(0, main.to_owned());
    let (mut sections, mut entries) = (Vec::new(), 0);
    for file in files.iter().take(MAX_FILES) {
        let text = read_text(root, file).unwrap_or_default();
        for (index, text) in text.lines().enumerate() {
            let words: Vec<String> = words(text, &[]).take(MAX_WORDS).collect();
            entries += entries_in(&words)
                + usize::from(
                    words
                        .first()
                        .is_some_and(|word| OTHER_SECTIONS.contains(&word.as_str())),
                );
            if entries > MAX_ENTRIES {
                return Layout::default();
            }
            let words: Vec<&str> = words.iter().map(String::as_str).collect();
            add_statement(
                &mut sections,
                &words,
                &Line::new(file.as_path(), index + 1, text),
            );
        }
    }
    lay_out(&sections, is_wanted)
}

fn add_statement(sections: &mut Vec<Section>, words: &[&str], line: &Line) {
    match words {
        ["defaults", ..] => sections.push(Section {
            is_defaults: true,
            ..Section::default()
        }),
        ["frontend" | "backend" | "listen", name, rest @ ..] => {
            let mut section = Section::inheriting(sections, name);
            // Before 1.6, an address could follow the name.
            if let [addresses] = rest {
                section.bind(addresses, &[], line);
            }
            sections.push(section);
        }
        [keyword, ..] if OTHER_SECTIONS.contains(keyword) => sections.push(Section::default()),
        _ => {
            if let Some(section) = sections.last_mut() {
                section.add(words, line);
            }
        }
    }
}

impl Section {
    fn inheriting(earlier: &[Self], name: &str) -> Self {
        let mut section = Self {
            name: name.to_owned(),
            ..Self::default()
        };
        if let Some(defaults) = earlier.iter().rfind(|section| section.is_defaults) {
            section.is_http = defaults.is_http;
            section.monitor.clone_from(&defaults.monitor);
            section.backends.extend(defaults.backends.first().cloned());
            section.has_default_backend = defaults.has_default_backend;
            section.health_check.clone_from(&defaults.health_check);
            section.default_server.clone_from(&defaults.default_server);
        }
        section
    }

    fn add(&mut self, words: &[&str], line: &Line) {
        match words {
            ["mode", mode] => self.is_http = *mode == "http",
            ["monitor-uri", path] => self.monitor = Some((*path).to_owned()),
            ["default_backend", name] => {
                self.backends.insert(0, (*name).to_owned());
                self.has_default_backend = true;
            }
            ["option", "httpchk", ..] => self.health_check.request = Some(line.clone()),
            ["http-check", "expect", ..] => self.health_check.expectation = Some(line.clone()),
            ["http-check", "connect", options @ ..] => {
                self.health_check.uses_tls |= options.contains(&"ssl")
            }
            ["use_backend", name, ..] => self.backends.push((*name).to_owned()),
            ["bind", addresses, options @ ..] => self.bind(addresses, options, line),
            ["default-server", options @ ..] => {
                self.default_server
                    .retain(|option| !is_undone(option, options));
                self.default_server
                    .extend(options.iter().map(|&option| option.to_owned()));
                self.default_server.truncate(MAX_DEFAULT_OPTIONS);
            }
            ["server", _, address, options @ ..] => self.add_server(address, options, line),
            _ => {}
        }
    }

    fn add_server(&mut self, address: &str, own: &[&str], line: &Line) {
        let defaults = self.default_server.iter().map(String::as_str);
        let kept = defaults.filter(|option| !is_undone(option, own));
        let options: Vec<&str> = kept.chain(own.iter().copied()).collect();
        self.servers.extend(Server::at(address, &options, line));
        self.encrypts |= options.contains(&"ssl");
        self.health_check.uses_tls |= self.encrypts || options.contains(&"check-ssl");
    }

    fn bind(&mut self, addresses: &str, options: &[&str], line: &Line) {
        let has = |option| options.contains(&option);
        for address in addresses.split(',') {
            let Some(mut listener) = Listener::on(address, line) else {
                continue;
            };
            // Linux gives IPv4's connections to a socket on `::` unless it is told not to.
            if listener.family == Family::V6 && listener.address.is_none() && !has("v6only") {
                listener.family = Family::Both;
            }
            listener.is_restricted = has("accept-proxy")
                || has("interface")
                || options
                    .windows(2)
                    .any(|pair| pair == ["verify", "required"]);
            listener.is_transparent = has("transparent");
            if has("ssl") {
                listener.protocol = Protocol::OwnTls;
            }
            self.listeners.push(listener);
        }
    }

    fn pool(&self) -> Pool {
        Pool {
            name: self.name.clone(),
            servers: self.servers.clone(),
            health_check: self.health_check.clone(),
        }
    }
}

/// Whether a server's later options take back an earlier one.
fn is_undone(option: &str, later: &[&str]) -> bool {
    later.iter().any(|word| {
        word.strip_prefix("no-") == Some(option) || *word == "enabled" && option == "disabled"
    })
}

fn lay_out(sections: &[Section], is_wanted: fn(&[Server]) -> bool) -> Layout {
    let backends: Vec<&Section> = (sections.iter())
        .filter(|section| is_wanted(&section.servers))
        .take(super::MAX_POOLS)
        .collect();
    let mut listeners = Vec::new();
    for section in sections {
        let backend = backends.iter().find(|backend| {
            std::ptr::eq(**backend, section) || section.backends.contains(&backend.name)
        });
        let is_unconditional = backend.is_some_and(|backend| {
            std::ptr::eq(*backend, section)
                || section.has_default_backend && section.backends.first() == Some(&backend.name)
        });
        let takes_plain_text = section.is_http || backend.is_some_and(|backend| backend.encrypts);
        for mut listener in section.listeners.iter().cloned() {
            listener.pool = backend.map(|backend| backend.name.clone());
            listener.is_conditional = backend.is_some() && !is_unconditional;
            if takes_plain_text && listener.protocol != Protocol::OwnTls {
                listener.protocol = Protocol::PlainHttp;
            }
            // In any other mode haproxy ignores `monitor-uri`.
            if section.is_http {
                listener.monitor.clone_from(&section.monitor);
            }
            listeners.push(listener);
        }
    }
    let pools = backends.into_iter().map(Section::pool).collect();
    Layout { listeners, pools }
}
