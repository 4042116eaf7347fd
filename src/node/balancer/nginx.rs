//! nginx's configuration: nested blocks of statements, and the files that they include.

use std::mem;
use std::path::Path;

use super::{
    Family, HealthCheck, Layout, Line, Listener, MAX_ENTRIES, MAX_FILES, MAX_WORDS, Pool, Protocol,
    Server, entries_in, read_text, words,
};
use crate::node::glob::{Budget, Matches};
use crate::node::root::Root;
use crate::probe::UrlParts;

/// Bytes that matching the patterns of all includes may compare.
const GLOB_BUDGET: usize = 1 << 20;
/// The most files that may be open inside one another.
const MAX_DEPTH: usize = 8;

struct Reader<'a> {
    root: &'a Root,
    /// Where relative includes start.
    directory: &'a Path,
    files_left: usize,
    entries: usize,
    budget: Budget,
    /// The first word of each block that is open.
    blocks: Vec<String>,
    front: Front,
    layout: Layout,
}

/// The `server` block that is open.
#[derive(Default)]
struct Front {
    listeners: Vec<Listener>,
    pool: Option<String>,
    /// Whether it opens TLS to its upstream itself.
    encrypts: bool,
}

pub(super) fn read(root: &Root, main: &Path) -> Layout {
    let mut reader = Reader {
        root,
        directory: main.parent().unwrap_or(main),
        files_left: MAX_FILES,
        entries: 0,
        budget: Budget(GLOB_BUDGET),
        blocks: Vec::new(),
        front: Front::default(),
        layout: Layout::default(),
    };
    reader.read_file(main, 0);
    if reader.entries > MAX_ENTRIES {
        return Layout::default();
    }
    reader.layout
}

impl Reader<'_> {
    fn read_file(&mut self, file: &Path, depth: usize) {
        if self.files_left == 0 || depth > MAX_DEPTH {
            return;
        }
        self.files_left -= 1;
        let mut statement = Vec::new();
        let text = read_text(self.root, file).unwrap_or_default();
        for (index, text) in text.lines().enumerate() {
            let line = Line::new(file, index + 1, text);
            for word in words(text, &[';', '{', '}']) {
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
            let name = words.next().unwrap_or_default();
            self.layout.pools.push(Pool {
                name,
                servers: Vec::new(),
                health_check: HealthCheck::default(),
            });
        }
        self.blocks.push(keyword);
    }

    fn close(&mut self) {
        if self.blocks.pop().as_deref() != Some("server") {
            return;
        }
        let front = mem::take(&mut self.front);
        for mut listener in front.listeners {
            listener.pool.clone_from(&front.pool);
            if front.encrypts && listener.protocol != Protocol::OwnTls {
                listener.protocol = Protocol::PlainHttp;
            }
            self.layout.listeners.push(listener);
        }
    }

    fn add(&mut self, statement: &[String], line: &Line, depth: usize) {
        let words: Vec<&str> = statement.iter().map(String::as_str).collect();
        match words.as_slice() {
            ["include", pattern] => self.include(pattern, depth),
            ["listen", address, options @ ..] => {
                self.front
                    .listeners
                    .extend(listener(address, options, line));
            }
            ["proxy_ssl", "on"] => self.front.encrypts = true,
            ["proxy_pass", target] => {
                let url = UrlParts::split(target);
                self.front.encrypts |= url.scheme == Some("https");
                self.front.pool = Some(url.authority.to_owned());
            }
            ["server", address, options @ ..] => {
                if let Some(pool) = self.layout.pools.last_mut() {
                    pool.servers.extend(Server::at(address, options, line));
                }
            }
            _ => {}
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

fn listener(address: &str, options: &[&str], line: &Line) -> Option<Listener> {
    let mut listener = Listener::on(address, line)?;
    if listener.family == Family::V6 && options.contains(&"ipv6only=off") {
        listener.family = Family::Both;
    }
    listener.is_restricted = options.contains(&"proxy_protocol");
    if options.contains(&"ssl") {
        listener.protocol = Protocol::OwnTls;
    }
    Some(listener)
}
