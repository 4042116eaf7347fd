//! Finds keepalived's log, and reads a bounded part of its end.

use std::collections::VecDeque;
use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use tz::TimeZone;

use super::line::{self, Clock};
use super::{Entry, Event, Log, Source};
use crate::format::time;
use crate::keepalived::daemon::Daemon;
use crate::node::journal;
use crate::node::root::{Root, file_name};

const PODS: &str = "/var/log/pods";
/// How much of the end of a file is searched.
const MAX_BYTES: u64 = 32 << 20;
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
const JOURNAL_QUERY: [&str; 4] = [
    "--lines=2000",
    "SYSLOG_IDENTIFIER=Keepalived",
    "SYSLOG_IDENTIFIER=Keepalived_vrrp",
    "SYSLOG_IDENTIFIER=keepalived",
];

type Parser = fn(&str, &Clock) -> Option<Entry>;

/// The log with the latest line. The journal is asked only if the node is `live`.
pub(super) fn read(root: &Root, daemon: Option<&Daemon>, live: bool) -> Option<Log> {
    let zone = root.read(Path::new("/etc/localtime"), 1 << 20).ok();
    let zone = zone.and_then(|bytes| TimeZone::from_tz_data(&bytes).ok());
    let mut clock = Clock {
        zone: zone.unwrap_or_else(TimeZone::utc),
        latest: time::now(),
    };
    let mut best = None;
    if live && let Some(output) = journal::read(&JOURNAL_QUERY) {
        let mut entries = VecDeque::new();
        collect(&output[..], line::from_syslog, &clock, &mut entries);
        keep_better(&mut best, Source::Journal, entries);
    }
    let shared = SYSLOG_FILES.iter().map(|path| {
        (
            with_rotated(root, Path::new(path)),
            line::from_syslog as Parser,
        )
    });
    let printed = console_files(root, daemon)
        .into_iter()
        .map(|files| (files, line::from_console as Parser));
    for (files, parser) in shared.chain(printed) {
        let mut entries = VecDeque::new();
        for file in files.iter().filter_map(|path| root.open(path).ok()) {
            if let Ok(written) = file.metadata().and_then(|metadata| metadata.modified()) {
                clock.latest = time::seconds(written);
            }
            collect(tail(file), parser, &clock, &mut entries);
        }
        // An exporter or a sidecar has keepalived in its name too.
        let is_keepalived = |file: &&PathBuf| {
            !file.starts_with(PODS) || entries.iter().any(|entry| entry.event != Event::Other)
        };
        if let Some(newest) = files.last().filter(is_keepalived) {
            keep_better(&mut best, Source::File(newest.clone()), entries);
        }
    }
    best
}

/// Of two logs that end together, the one that goes further back is better.
fn keep_better(best: &mut Option<Log>, source: Source, entries: VecDeque<Entry>) {
    let entries = Vec::from(entries);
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

fn tail(mut file: File) -> impl BufRead {
    let length = file.metadata().map_or(0, |metadata| metadata.len());
    // A file that cannot seek is read from its start.
    let _ = file.seek(SeekFrom::Start(length.saturating_sub(MAX_BYTES)));
    BufReader::new(file.take(MAX_BYTES))
}

fn collect(mut text: impl BufRead, parser: Parser, clock: &Clock, entries: &mut VecDeque<Entry>) {
    let mut line = Vec::new();
    while text
        .by_ref()
        .take(MAX_LINE)
        .read_until(b'\n', &mut line)
        .is_ok_and(|length| length > 0)
    {
        entries.extend(parser(&String::from_utf8_lossy(&line), clock));
        if entries.len() > MAX_ENTRIES {
            entries.pop_front();
        }
        line.clear();
    }
}

/// A file, after the last of its uncompressed predecessors: `NAME.1` or `NAME-DATE`.
fn with_rotated(root: &Root, path: &Path) -> Vec<PathBuf> {
    let neighbours = path
        .parent()
        .and_then(|directory| root.list(directory).ok());
    let previous = neighbours.into_iter().flatten().rfind(|other| {
        let suffix = file_name(other)
            .strip_prefix(file_name(path))
            .unwrap_or_default();
        suffix == ".1"
            || suffix
                .strip_prefix('-')
                .is_some_and(|date| date.parse::<u32>().is_ok())
    });
    previous.into_iter().chain([path.to_owned()]).collect()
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
