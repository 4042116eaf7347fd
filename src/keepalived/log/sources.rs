//! Finds keepalived's log, and reads a bounded part of its end.

use std::collections::VecDeque;
use std::fs;
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use flate2::read::MultiGzDecoder;
use tz::TimeZone;

use super::line::{self, Clock};
use super::{Entry, Event, Log, LogSource};
use crate::format::time;
use crate::keepalived::daemon::Daemon;
use crate::node::journal;
use crate::node::root::{Root, file_name};

const DOCKER: &str = "/var/lib/docker/containers";
const PODS: &str = "/var/log/pods";
/// How much of the end of a file is searched.
const MAX_BYTES: u64 = 32 << 20;
/// A compressed file can only be read from its start. If it holds more than this, it is left out.
const MAX_UNPACKED: u64 = 64 << 20;
/// How many rotated files of a log are read.
const MAX_ROTATED: usize = 2;
const MAX_LINE: u64 = 4096;
/// How many of keepalived's last lines are kept.
const MAX_ENTRIES: usize = 10_000;
const SYSLOG_FILES: [&str; 5] = [
    "/var/log/keepalived.log",
    "/var/log/keepalived/keepalived.log",
    "/var/log/syslog",
    "/var/log/messages",
    "/var/log/daemon.log",
];

type Parser = fn(&str, &Clock) -> Option<Entry>;

/// Where to look.
pub(crate) struct Search<'a> {
    pub(crate) root: &'a Root,
    pub(crate) daemon: Option<&'a Daemon>,
    /// What follows keepalived's usual tags in the journal; `None` if there is no journal to ask.
    pub(crate) journal_suffix: Option<String>,
    /// Whether rotated files are read.
    pub(crate) with_history: bool,
}

/// The log with the latest line.
pub(super) fn read(search: &Search) -> Option<Log> {
    let root = search.root;
    let zone = root.read(Path::new("/etc/localtime"), 1 << 20).ok();
    let zone = zone.and_then(|bytes| TimeZone::from_tz_data(&bytes).ok());
    let mut clock = Clock {
        zone: zone.unwrap_or_else(TimeZone::utc),
        latest: time::now(),
    };
    let mut logs = Vec::new();
    if let Some(output) = search.journal_suffix.as_deref().and_then(journal_lines) {
        let entries = collect(&output[..], line::from_syslog, &clock);
        let source = LogSource::Journal;
        logs.push(Log { source, entries });
    }
    for path in SYSLOG_FILES {
        let files = with_rotated(search, Path::new(path));
        logs.extend(read_files(root, &files, line::from_syslog, &mut clock));
    }
    for files in console_files(root, search.daemon) {
        let log = read_files(root, &files, line::from_console, &mut clock);
        // An exporter or a sidecar has keepalived in its name too.
        let is_in_pod = files.iter().any(|file| file.starts_with(PODS));
        let is_telling = |entry: &Entry| !matches!(entry.event, Event::Other | Event::Dump);
        logs.extend(log.filter(|log| !is_in_pod || log.entries.iter().any(is_telling)));
    }
    logs.retain(|log| !log.entries.is_empty());
    logs.into_iter().reduce(better)
}

/// Of two logs that end together, the one that goes further back is better.
fn better(best: Log, other: Log) -> Log {
    let is_longer = other.end() + 1 >= best.end() && other.start() + 1 < best.start();
    let is_later = other.end() > best.end() + 1;
    if is_later || is_longer { other } else { best }
}

/// Reads the files of one log, which are given the oldest first.
fn read_files(root: &Root, files: &[PathBuf], parser: Parser, clock: &mut Clock) -> Option<Log> {
    let mut entries = Vec::new();
    for path in files.iter().rev() {
        let (older, is_whole) = read_file(root, path, parser, clock).unwrap_or((Vec::new(), true));
        entries.splice(..0, older);
        // What lies before a gap would be taken for the present.
        if !is_whole || entries.len() >= MAX_ENTRIES {
            break;
        }
    }
    let source = LogSource::File(files.last()?.clone());
    Some(Log { source, entries })
}

fn journal_lines(suffix: &str) -> Option<Vec<u8>> {
    let tags =
        format!("keepalived Keepalived Keepalived_vrrp Keepalived{suffix} Keepalived_vrrp{suffix}");
    let mut arguments = vec!["--lines=2000".to_owned()];
    for tag in tags.split(' ') {
        arguments.push(format!("SYSLOG_IDENTIFIER={tag}"));
    }
    journal::read(&Vec::from_iter(arguments.iter().map(String::as_str)))
}

/// keepalived's lines at the end of a file, and whether all of the file was read.
fn read_file(
    root: &Root,
    path: &Path,
    parser: Parser,
    clock: &mut Clock,
) -> Option<(Vec<Entry>, bool)> {
    let mut file = root.open(path).ok()?;
    let metadata = file.metadata().ok()?;
    clock.latest = time::seconds(metadata.modified().ok()?);
    if file_name(path).ends_with(".gz") {
        let mut text = BufReader::new(MultiGzDecoder::new(file).take(MAX_UNPACKED));
        let entries = collect(&mut text, parser, clock);
        let is_whole = text.get_ref().limit() > 0;
        return Some((if is_whole { entries } else { Vec::new() }, is_whole));
    }
    let skipped = metadata.len().saturating_sub(MAX_BYTES);
    file.seek(SeekFrom::Start(skipped)).ok()?;
    let entries = collect(BufReader::new(file.take(MAX_BYTES)), parser, clock);
    Some((entries, skipped == 0))
}

fn collect(mut text: impl BufRead, parser: Parser, clock: &Clock) -> Vec<Entry> {
    let (mut entries, mut line) = (VecDeque::new(), Vec::new());
    while (text.by_ref().take(MAX_LINE).read_until(b'\n', &mut line)).is_ok_and(|length| length > 0)
    {
        entries.extend(parser(&String::from_utf8_lossy(&line), clock));
        if entries.len() > MAX_ENTRIES {
            entries.pop_front();
        }
        line.clear();
    }
    entries.into()
}

/// A file, after its last predecessors: `NAME.N` or `NAME-DATE`, with or without `.gz`.
fn with_rotated(search: &Search, path: &Path) -> Vec<PathBuf> {
    let directory = path.parent().filter(|_| search.with_history);
    let neighbours = directory.and_then(|directory| search.root.list(directory).ok());
    let recency = |other: &Path| {
        let suffix = file_name(other).strip_prefix(file_name(path))?;
        match suffix.trim_end_matches(".gz").split_at_checked(1)? {
            (".", number) => number.parse::<i64>().ok()?.checked_neg(),
            ("-", date) => date.replace('-', "").parse().ok(),
            _ => None,
        }
    };
    let mut files = neighbours.unwrap_or_default();
    files.retain(|other| recency(other).is_some());
    files.sort_by_key(|other| recency(other));
    files.dedup_by_key(|other| recency(other));
    files.drain(..files.len().saturating_sub(MAX_ROTATED));
    files.push(path.to_owned());
    files
}

/// Each group of files that may hold what keepalived prints, the oldest file first.
fn console_files(root: &Root, daemon: Option<&Daemon>) -> Vec<Vec<PathBuf>> {
    let list = |directory: &Path| root.list(directory).unwrap_or_default();
    let mut groups = Vec::new();
    for pod in list(Path::new(PODS)) {
        for container in list(&pod) {
            if file_name(&container).contains("keepalived")
                || file_name(&pod).contains("_keepalived")
            {
                let mut files = list(&container);
                files.retain(|file| file_name(file).ends_with(".log"));
                files.sort_by_key(|file| {
                    file_name(file).trim_end_matches(".log").parse::<u32>().ok()
                });
                groups.push(files.split_off(files.len().saturating_sub(2)));
            }
        }
    }
    if let Some(daemon) = daemon {
        let cgroup = fs::read_to_string(daemon.parent.entry("cgroup")).unwrap_or_default();
        let mut words = cgroup.split(|c: char| !c.is_ascii_hexdigit());
        let container = words.find(|word| word.len() == 64);
        if let Some(id) = container {
            groups.push(vec![format!("{DOCKER}/{id}/{id}-json.log").into()]);
        }
        groups.extend(fs::read_link(daemon.parent.entry("fd/2")).map(|file| vec![file]));
    }
    groups
}
