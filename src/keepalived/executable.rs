//! What keepalived's executable says of itself. It is read, never run.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use super::daemon::Daemon;
use super::version::Version;
use crate::node::root::Root;

const PLACES: [&str; 4] = [
    "/usr/local/sbin/keepalived",
    "/usr/sbin/keepalived",
    "/usr/bin/keepalived",
    "/sbin/keepalived",
];
const CONFIG: &str = "/etc/keepalived/keepalived.conf";
const LOCAL_CONFIG: &str = "/usr/local/etc/keepalived/keepalived.conf";
/// How much of an executable or of the package database is searched.
const MAX_SEARCHED: u64 = 16 << 20;

#[derive(Debug, Clone)]
pub(crate) struct Executable {
    /// Where it is installed; `None` if it was read from a process.
    pub(crate) path: Option<&'static Path>,
    pub(crate) version: Version,
    pub(crate) has_libmagic: bool,
    /// Whether it was built to look under `/usr/local` first.
    is_local: bool,
}

impl Executable {
    /// The file that a daemon was started from, even if an upgrade has replaced it since.
    pub(crate) fn running(daemon: &Daemon) -> Option<Self> {
        Self::read(File::open(daemon.parent.entry("exe")).ok()?)
    }

    pub(crate) fn installed(root: &Root) -> Option<Self> {
        PLACES.iter().map(Path::new).find_map(|path| {
            Some(Self {
                path: Some(path),
                ..Self::read(root.open(path).ok()?)?
            })
        })
    }

    fn read(file: File) -> Option<Self> {
        let (mut version, mut has_libmagic, mut is_local) = (None, false, false);
        let bytes = searched_part(file);
        for string in bytes.split(|byte| *byte == 0) {
            if string.len() <= 8 {
                continue;
            }
            has_libmagic |= string == b"magic_open";
            is_local |= string.ends_with(LOCAL_CONFIG.as_bytes());
            // Most of the file is code, and decoding all of it would be most of a run's work.
            if version.is_none() && string.contains(&b'K') {
                let text = String::from_utf8_lossy(string);
                let banner = text.rsplit_once("Keepalived v");
                version = banner.and_then(|(_, rest)| rest.split(' ').next()?.parse().ok());
            }
        }
        Some(Self {
            path: None,
            version: version?,
            has_libmagic,
            is_local,
        })
    }
}

/// The file that keepalived reads when it is given none.
pub(crate) fn default_config(executable: Option<&Executable>, root: &Root) -> &'static str {
    let prefers_local = executable.map_or(!root.exists(Path::new(CONFIG)), |found| found.is_local);
    if prefers_local && root.exists(Path::new(LOCAL_CONFIG)) {
        return LOCAL_CONFIG;
    }
    CONFIG
}

/// The version in dpkg's database, which a support bundle may hold where it has no programs.
pub(crate) fn packaged_version(root: &Root) -> Option<Version> {
    let database = root.open(Path::new("/var/lib/dpkg/status")).ok()?;
    let (mut is_keepalived, mut version) = (false, None);
    for line in searched_part(database).split(|byte| *byte == b'\n') {
        if let Some(name) = line.strip_prefix(b"Package: ") {
            is_keepalived = name == b"keepalived";
        } else if is_keepalived && let Some(text) = line.strip_prefix(b"Version: ") {
            version = String::from_utf8_lossy(text).parse().ok();
        }
    }
    version
}

/// The start of a file, as far as it can be read.
fn searched_part(file: File) -> Vec<u8> {
    let mut bytes = Vec::new();
    let _ = file.take(MAX_SEARCHED).read_to_end(&mut bytes);
    bytes
}
