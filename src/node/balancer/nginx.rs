//! nginx's configuration: nested blocks of statements, and the files that they include.

use std::mem;
use std::path::Path;

use super::words::{self, MAX_WORDS, Syntax};
use super::{
    Bind, Family, Layout, Line, MAX_ENTRIES, MAX_FILES, Pool, Protocol, Server, Timeout,
    entries_in, read_text,
};
use crate::node::glob::{Budget, Matches};
use crate::node::root::Root;
use crate::probe::UrlParts;

/// Bytes that matching the patterns of all includes may compare.
const GLOB_BUDGET: usize = 1 << 20;
/// The most files that may be open inside one another.
const MAX_DEPTH: usize = 8;

struct NginxParser<'a> {
    root: &'a Root,
    /// Where relative includes start.
    directory: &'a Path,
    files_left: usize,
    entries: usize,
    budget: Budget,
    /// The first word of each block that is open.
    blocks: Vec<String>,
    server: ServerBlock,
    /// The values that `map` and `set` give to variables.
    values: Vec<String>,
    /// The `proxy_timeout` of the `stream` block.
    timeout: Option<Timeout>,
    layout: Layout,
}

/// The `server` block that is open.
#[derive(Default)]
struct ServerBlock {
    listeners: Vec<Bind>,
    pool: Option<String>,
    timeout: Option<Timeout>,
    /// Whether it opens TLS to its upstream itself.
    encrypts: bool,
}

pub(super) fn read(root: &Root, main: &Path) -> Layout {
    let mut reader = NginxParser {
        root,
        directory: main.parent().unwrap_or(main),
        files_left: MAX_FILES,
        entries: 0,
        budget: Budget(GLOB_BUDGET),
        blocks: Vec::new(),
        server: ServerBlock::default(),
        values: Vec::new(),
        timeout: None,
        layout: Layout::default(),
    };
    reader.read_file(main, 0);
    if reader.entries > MAX_ENTRIES {
        return Layout::too_large(Line::new(main, 0, ""));
    }
    // A variable in `proxy_pass` may stand for any upstream that a variable is set to.
    let values: std::sync::Arc<[String]> = reader.values.into();
    for listener in &mut reader.layout.listeners {
        if listener.pool.take_if(|name| name.contains('$')).is_some() {
            listener.other_pools = values.clone();
        }
    }
    reader.layout
}

impl NginxParser<'_> {
    fn read_file(&mut self, file: &Path, depth: usize) {
        if self.files_left == 0 || depth > MAX_DEPTH {
            return;
        }
        self.files_left -= 1;
        let mut statement = Vec::new();
        let text = read_text(self.root, file).unwrap_or_default();
        for (index, text) in text.lines().enumerate() {
            let (line, words) = words::split(file, index + 1, text, &Syntax::Nginx);
            for word in words {
                if matches!(word.as_str(), ";" | "{") {
                    self.entries += entries_in(&statement);
                }
                if self.entries > MAX_ENTRIES || self.blocks.len() > MAX_ENTRIES {
                    return;
                }
                match word.as_str() {
                    ";" => self.add(&mem::take(&mut statement), &line, depth),
                    "{" => self.open(mem::take(&mut statement)),
                    "}" => self.close(),
                    _ if statement.len() < MAX_WORDS => statement.push(word),
                    _ => {}
                }
            }
        }
    }

    fn open(&mut self, heading: Vec<String>) {
        let mut words = heading.into_iter();
        let keyword = words.next().unwrap_or_default();
        if keyword == "upstream" {
            self.layout
                .pools
                .push(Pool::named(words.next().unwrap_or_default()));
        }
        self.blocks.push(keyword);
    }

    fn close(&mut self) {
        if self.blocks.pop().as_deref() != Some("server") {
            return;
        }
        let block = mem::take(&mut self.server);
        for mut listener in block.listeners {
            listener.idle_timeout = block.timeout.clone().or(self.timeout.clone());
            if block.encrypts {
                listener.expect_plain_text();
            }
            listener.pool.clone_from(&block.pool);
            self.layout.listeners.push(listener);
        }
    }

    fn add(&mut self, statement: &[String], line: &Line, depth: usize) {
        let words: Vec<&str> = statement.iter().map(String::as_str).collect();
        let block = self.blocks.last().map_or("", String::as_str);
        let timeout = |time| Timeout::of(time, "s", line);
        match (block, words.as_slice()) {
            (_, ["include", pattern]) => self.include(pattern, depth),
            ("map", [_, value]) | (_, ["set", _, value]) if self.values.len() < MAX_ENTRIES => {
                self.values.push((*value).to_owned());
            }
            (_, ["listen", address, options @ ..]) => {
                let found = listener(address, options, line);
                self.server.listeners.extend(found);
            }
            (_, ["proxy_ssl", "on"]) => self.server.encrypts = true,
            ("server", ["proxy_timeout", time]) => self.server.timeout = timeout(time),
            (_, ["proxy_timeout", time]) => self.timeout = timeout(time),
            (_, ["proxy_pass", target]) => self.pass_to(target, line),
            ("upstream", ["server", address, options @ ..]) => {
                if let Some(pool) = self.layout.pools.last_mut() {
                    pool.servers.extend(Server::at(address, options, line));
                }
            }
            _ => {}
        }
    }

    fn pass_to(&mut self, target: &str, line: &Line) {
        let url = UrlParts::split(target);
        self.server.encrypts |= url.scheme == Some("https");
        self.server.pool = Some(url.authority.to_owned());
        if url.authority.contains('$') {
            self.layout.unknown.get_or_insert(line.clone());
        } else if url.authority.contains(':') {
            let mut pool = Pool::named(url.authority.to_owned());
            pool.servers.extend(Server::at(url.authority, &[], line));
            self.layout.pools.push(pool);
        }
    }

    fn include(&mut self, pattern: &str, depth: usize) {
        let (mut matches, pattern) = (Matches::default(), self.directory.join(pattern));
        if matches.add(self.root, &pattern, &mut self.budget).is_ok() {
            for file in matches.paths {
                self.read_file(&file, depth + 1);
            }
        }
    }
}

fn listener(address: &str, options: &[&str], line: &Line) -> Option<Bind> {
    let mut listener = Bind::on(address, line)?;
    if listener.family == Family::V6 && options.contains(&"ipv6only=off") {
        listener.family = Family::Both;
    }
    listener.is_restricted = options.contains(&"proxy_protocol");
    if options.contains(&"ssl") {
        listener.protocol = Protocol::OwnTls;
    }
    Some(listener)
}
