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
    let mut best = None;
    if let Some(output) = search.journal_suffix.as_deref().and_then(journal_lines) {
        keep_better(
            &mut best,
            LogSource::Journal,
            collect(&output[..], line::from_syslog, &clock),
        );
    }
    let shared = SYSLOG_FILES.map(|path| {
        (
            with_rotated(search, Path::new(path)),
            line::from_syslog as Parser,
        )
    });
    let printed = console_files(root, search.daemon).into_iter();
    let printed = printed.map(|files| (files, line::from_console as Parser));
    for (files, parser) in shared.into_iter().chain(printed) {
        let mut entries = Vec::new();
        for path in files.iter().rev() {
            let (older, is_whole) =
                read_file(root, path, parser, &mut clock).unwrap_or((Vec::new(), true));
            entries.splice(..0, older);
            // What lies before a gap would be taken for the present.
            if !is_whole || entries.len() >= MAX_ENTRIES {
                break;
            }
        }
        // An exporter or a sidecar has keepalived in its name too.
        let is_keepalived = |file: &&PathBuf| {
            !file.starts_with(PODS)
                || entries
                    .iter()
                    .any(|entry| !matches!(entry.event, Event::Other | Event::Dump))
        };
        if let Some(newest) = files.last().filter(is_keepalived) {
            keep_better(&mut best, LogSource::File(newest.clone()), entries);
        }
    }
    best
}

fn journal_lines(suffix: &str) -> Option<Vec<u8>> {
    let tags =
        format!("keepalived Keepalived Keepalived_vrrp Keepalived{suffix} Keepalived_vrrp{suffix}");
    let matches: Vec<_> = tags
        .split(' ')
        .map(|tag| format!("SYSLOG_IDENTIFIER={tag}"))
        .collect();
    let arguments = ["--lines=2000"]
        .into_iter()
        .chain(matches.iter().map(String::as_str));
    journal::read(&arguments.collect::<Vec<_>>())
}

/// Of two logs that end together, the one that goes further back is better.
fn keep_better(best: &mut Option<Log>, source: LogSource, entries: Vec<Entry>) {
    let (Some(first), Some(last)) = (entries.first(), entries.last()) else {
        return;
    };
    let is_better = best.as_ref().is_none_or(|best| {
        last.time > best.end() + 1 || last.time + 1 >= best.end() && first.time + 1 < best.start()
    });
    if is_better {
        *best = Some(Log { source, entries });
    }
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
    Some((
        collect(BufReader::new(file.take(MAX_BYTES)), parser, clock),
        skipped == 0,
    ))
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
        let suffix = file_name(other)
            .strip_prefix(file_name(path))?
            .trim_end_matches(".gz");
        match suffix.split_at_checked(1)? {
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
        groups.extend(
            container
                .map(|id| vec![format!("/var/lib/docker/containers/{id}/{id}-json.log").into()]),
        );
        groups.extend(fs::read_link(daemon.parent.entry("fd/2")).map(|file| vec![file]));
    }
    groups
}
