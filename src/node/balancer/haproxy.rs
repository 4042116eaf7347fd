//! haproxy's configuration: sections, each with a statement to a line.
//!
//! The conditions of `.if` depend on the release and its build, so what they enclose is uncertain.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;

use super::words::{self, Syntax};
use super::{
    Bind, Family, HealthCheck, Layout, Line, MAX_ENTRIES, MAX_FILES, Pool, Protocol, Server,
    Timeout, entries_in, read_text,
};
use crate::node::root::{Root, file_name};
use crate::node::source::UNKNOWN_TEXT;

/// Every section gets a copy of them.
const MAX_DEFAULT_OPTIONS: usize = 64;
/// The sections that are no proxies. Some of them have `bind` and `server` lines too.
const OTHER_SECTIONS: [&str; 15] = [
    "global",
    "peers",
    "resolvers",
    "userlist",
    "mailers",
    "program",
    "cache",
    "ring",
    "log-forward",
    "http-errors",
    "fcgi-app",
    "crt-store",
    "traces",
    "log-profile",
    "acme",
];

/// What a proxy takes over from a `defaults` section.
#[derive(Clone, Default)]
struct ProxyDefaults {
    is_http: bool,
    is_disabled: bool,
    /// Whether `.if` decides how it takes connections, or where it sends them.
    is_uncertain: bool,
    /// Whether `.if` decides its timeouts, or how it tests its servers.
    has_uncertain_tuning: bool,
    monitor: Option<String>,
    default_backend: Option<String>,
    health_check: HealthCheck,
    /// The options that every `server` line below starts with.
    default_server: Vec<String>,
    client_timeout: Option<Timeout>,
    server_timeout: Option<Timeout>,
    tunnel_timeout: Option<Timeout>,
}

/// A `defaults`, `frontend`, `backend` or `listen` section.
#[derive(Default)]
struct Section {
    is_defaults: bool,
    settings: ProxyDefaults,
    /// The backends of its `use_backend` lines.
    other_backends: Vec<String>,
    listeners: Vec<Bind>,
    /// Its name and its servers.
    pool: Pool,
}

#[derive(Default)]
struct HaproxyParser {
    variables: Vec<(String, String)>,
    sections: Vec<Section>,
    is_in_proxy: bool,
    /// How many `.if` blocks are open.
    conditions: usize,
    unknown: Option<Line>,
}

/// Reads the files and directories that `-f` names, with haproxy's environment.
pub(super) fn read(root: &Root, named: &[PathBuf], environment: &[OsString]) -> Layout {
    let mut reader = HaproxyParser::default();
    let words = environment.iter().filter_map(|word| word.to_str());
    for (name, value) in words.filter_map(|word| word.split_once('=')) {
        reader.variables.push((name.into(), value.into()));
    }
    let is_config = |name: &str| name.ends_with(".cfg") && !name.starts_with('.');
    let files = named.iter().flat_map(|path| match root.list(path) {
        Ok(mut entries) => {
            entries.retain(|file| is_config(file_name(file)));
            entries
        }
        Err(_) => vec![path.clone()],
    });
    let mut entries = 0;
    for file in files.take(MAX_FILES) {
        let Some(text) = read_text(root, &file) else {
            reader.unknown.get_or_insert(Line::new(&*file, 0, ""));
            continue;
        };
        for (index, text) in text.lines().enumerate() {
            let syntax = Syntax::Haproxy(&reader.variables);
            let (line, words) = words::split(&file, index + 1, text, &syntax);
            entries += entries_in(&words);
            if entries > MAX_ENTRIES {
                return Layout::too_large(line);
            }
            reader.add(&words.iter().map(String::as_str).collect::<Vec<_>>(), &line);
        }
    }
    reader.lay_out()
}

impl HaproxyParser {
    fn add(&mut self, words: &[&str], line: &Line) {
        let is_conditional = self.conditions > 0;
        match words {
            [] | [".elif" | ".else", ..] => {}
            [".if", ..] => self.conditions += 1,
            [".endif", ..] => self.conditions = self.conditions.saturating_sub(1),
            [keyword @ ("setenv" | "presetenv"), name, value] => {
                if *keyword == "setenv" || self.variables.iter().all(|(known, _)| known != name) {
                    let value = if is_conditional { UNKNOWN_TEXT } else { value };
                    self.variables.push(((*name).to_owned(), value.to_owned()));
                }
            }
            ["defaults", rest @ ..] => self.open(true, rest, line),
            ["frontend" | "backend" | "listen", rest @ ..] => self.open(false, rest, line),
            [keyword, ..] if OTHER_SECTIONS.contains(keyword) => self.is_in_proxy = false,
            _ => {
                if let Some(section) = self.sections.last_mut().filter(|_| self.is_in_proxy)
                    && section.add(words, line, is_conditional).is_none()
                {
                    self.unknown.get_or_insert(line.clone());
                }
            }
        }
    }

    fn open(&mut self, is_defaults: bool, words: &[&str], line: &Line) {
        let mut defaults = self.sections.iter().rev().filter(|it| it.is_defaults);
        let parent = match words {
            [.., "from", name] => defaults.find(|section| section.pool.name == *name),
            _ if is_defaults => None,
            _ => defaults.next(),
        };
        let mut section = Section {
            pool: Pool::named(words.first().copied().unwrap_or_default().to_owned()),
            is_defaults,
            settings: parent.map(|it| it.settings.clone()).unwrap_or_default(),
            ..Section::default()
        };
        section.settings.is_uncertain |= self.conditions > 0;
        // Before 1.6, an address could follow the name.
        if let [_, addresses] = words {
            section.bind(addresses, &[], line, false);
        }
        self.sections.push(section);
        self.is_in_proxy = true;
    }

    fn lay_out(self) -> Layout {
        let mut layout = Layout {
            unknown: self.unknown,
            ..Layout::default()
        };
        for section in self.sections {
            if !section.is_defaults && !section.settings.is_disabled {
                section.add_to(&mut layout);
            }
        }
        layout
    }
}

impl Section {
    fn add_to(self, layout: &mut Layout) {
        let (settings, mut pool) = (self.settings, self.pool);
        let own = (!pool.servers.is_empty()).then(|| pool.name.clone());
        let other_pools: Arc<[String]> = self.other_backends.into();
        for mut listener in self.listeners {
            listener.pool = settings.default_backend.clone().or(own.clone());
            listener.other_pools = other_pools.clone();
            listener.is_uncertain |= settings.is_uncertain;
            if !settings.has_uncertain_tuning {
                listener.idle_timeout.clone_from(&settings.client_timeout);
            }
            // In any other mode haproxy ignores `monitor-uri`.
            if settings.is_http {
                listener.monitor.clone_from(&settings.monitor);
                listener.expect_plain_text();
            }
            layout.listeners.push(listener);
        }
        let is_known = !settings.has_uncertain_tuning && !settings.is_uncertain;
        pool.health_check = settings.health_check;
        pool.health_check.is_unknown |= !is_known;
        pool.replaces_client_timeout = settings.tunnel_timeout.is_some() || !is_known;
        if is_known {
            pool.idle_timeout = settings.tunnel_timeout.or(settings.server_timeout);
        }
        layout.pools.extend(own.map(|_| pool));
    }

    /// `None` if the statement has an address that cannot be understood.
    fn add(&mut self, words: &[&str], line: &Line, is_conditional: bool) -> Option<()> {
        let settings = &mut self.settings;
        match words {
            ["bind", addresses, options @ ..] => {
                return self.bind(addresses, options, line, is_conditional);
            }
            ["server", _, address, options @ ..] => {
                return self.add_server(address, options, line, is_conditional);
            }
            ["server-template", _, _, address, options @ ..] => {
                self.add_server(address, options, line, is_conditional)?;
                self.pool.servers.last_mut()?.is_template = true;
                return Some(());
            }
            ["use_backend", name, ..] => {
                self.other_backends.push((*name).to_owned());
                return Some(());
            }
            ["mode", mode] => settings.is_http = *mode == "http",
            [state @ ("disabled" | "enabled")] => {
                settings.is_disabled = *state == "disabled" && !is_conditional
            }
            ["monitor-uri", path] => settings.monitor = Some((*path).to_owned()),
            ["default_backend", name] => settings.default_backend = Some((*name).to_owned()),
            ["default-server", options @ ..] => {
                let defaults = &mut settings.default_server;
                defaults.retain(|option| !is_undone(option, options));
                defaults.extend(options.iter().map(|&option| option.to_owned()));
                defaults.truncate(MAX_DEFAULT_OPTIONS);
            }
            _ => {
                let is_tuning = settings.tune(words, line);
                settings.has_uncertain_tuning |= is_tuning && is_conditional;
                return Some(());
            }
        }
        settings.is_uncertain |= is_conditional;
        Some(())
    }

    fn add_server(
        &mut self,
        address: &str,
        own: &[&str],
        line: &Line,
        is_conditional: bool,
    ) -> Option<()> {
        let defaults = self.settings.default_server.iter().map(String::as_str);
        let kept = defaults.filter(|option| !is_undone(option, own));
        let options: Vec<&str> = kept.chain(own.iter().copied()).collect();
        let mut server = Server::at(address, &options, line)?;
        server.is_indirect |= is_conditional || self.settings.is_uncertain;
        self.pool.servers.push(server);
        self.pool.encrypts |= options.contains(&"ssl");
        let check = &mut self.settings.health_check;
        check.uses_tls |= self.pool.encrypts || options.contains(&"check-ssl");
        check.is_unknown |= options.contains(&"agent-check") || options.contains(&"track");
        Some(())
    }

    fn bind(
        &mut self,
        addresses: &str,
        options: &[&str],
        line: &Line,
        is_conditional: bool,
    ) -> Option<()> {
        let has = |option| options.contains(&option);
        let verifies_clients = options.windows(2).any(|it| it == ["verify", "required"]);
        for address in addresses.split(',') {
            let mut listener = Bind::on(address, line)?;
            // Linux gives IPv4's connections to a socket on `::` unless it is told not to.
            if listener.family == Family::V6 && listener.address.is_none() && !has("v6only") {
                listener.family = Family::Both;
            }
            listener.is_restricted = has("accept-proxy") || has("interface") || verifies_clients;
            listener.is_transparent = has("transparent");
            listener.is_uncertain = is_conditional;
            if has("ssl") {
                listener.protocol = Protocol::OwnTls;
            }
            self.listeners.push(listener);
        }
        Some(())
    }
}

impl ProxyDefaults {
    /// Takes a timeout or a part of the health check, and says whether the statement was one.
    fn tune(&mut self, words: &[&str], line: &Line) -> bool {
        let check = &mut self.health_check;
        let timeout = |word| Timeout::of(word, "ms", line);
        match words {
            ["option", "httpchk", ..] => check.request = Some(line.clone()),
            ["option", "ssl-hello-chk"] => check.request = None,
            ["http-check", "expect", ..] => check.expectation = Some(line.clone()),
            ["http-check", "connect", options @ ..] => check.uses_tls |= options.contains(&"ssl"),
            ["option", "external-check"] | ["tcp-check", "expect", ..] => check.is_unknown = true,
            ["timeout", "client", time] => self.client_timeout = timeout(time),
            ["timeout", "server", time] => self.server_timeout = timeout(time),
            ["timeout", "tunnel", time] => self.tunnel_timeout = timeout(time),
            _ => return false,
        }
        true
    }
}

/// Whether a server's later options take back an earlier one.
fn is_undone(option: &str, later: &[&str]) -> bool {
    later.iter().any(|word| {
        word.strip_prefix("no-") == Some(option) || *word == "enabled" && option == "disabled"
    })
}
