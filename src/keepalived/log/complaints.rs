//! Tells keepalived's complaints from the lines that it logs when all is well.

use std::path::Path;
use std::time::Duration;

use super::{CLOCK_SLACK, Entry, Event, ProcessLog};
use crate::keepalived::config::{Line, milliseconds};
use crate::node::repeats::{self, Repeated};

/// The words with which it says that it ignores something, or cannot do it. They are in lower case.
const TROUBLE: &str = "ignor|cannot|can't|cant |couldn't|could not|unable|failed to|failed fork|\
    failed - |failed, |error|invalid|unknown|unexpected|disabling|skipping|- removing|not found|\
    not exist|doesn't exist|not support|will not work|won't work|missing|malformed|outside range|\
    conflict|please restart|must be set|both use";

/// What healthy runs of releases from 1.3.5 to 2.4.3 log, although it has such a word.
const CHATTER: &[&str] = &[
    // 1.3.5, at an include with no directory, which it then reads all the same.
    "chdir(",
    "'keepalived_script'",
    "command not available",
    "Unable to load ipset",
    "Failed to dynamic link",
    "Interrupted system call",
    // A check that runs for longer than its interval.
    "expect idle - skipping run",
    // Other groups on the segment.
    "Unknown VRID",
    // The address was there already, or was gone already.
    "File exists",
    "RTM_DEL",
    "type=(21)",
    "DROP_MEMBERSHIP",
    "Netlink: ignoring message",
    "Cannot specify scope for IPv6",
];

/// For this many seconds, a complaint that was not made at a load is taken to hold still.
const RECENT: u64 = 600;

/// Lines that say the same thing.
#[derive(Debug, Clone)]
pub(crate) struct Complaint<'a> {
    pub(crate) lines: Repeated<&'a Entry>,
    /// Whether it was made as the config was read, and so holds until the next load.
    pub(crate) is_from_load: bool,
}

impl<'a> ProcessLog<'a> {
    /// The complaints since the last load that still hold and that no [`Event`] stands for.
    pub(crate) fn complaints(self, now: u64) -> Vec<Complaint<'a>> {
        let entries = self.since_load();
        let load = entries.first().filter(|first| first.event.begins_or_ends());
        let complaints = entries.iter().filter(|entry| entry.is_complaint());
        // The parent and its child write a line's place differently.
        let groups = repeats::fold(complaints, |entry| {
            split_place(&entry.text).map_or(&entry.text, |(.., rest)| rest)
        });
        let complaints = groups.into_iter().map(|lines| Complaint {
            is_from_load: load.is_some_and(|load| lines.latest.time <= load.time + CLOCK_SLACK),
            lines,
        });
        let holds = |complaint: &Complaint| {
            complaint.is_from_load || complaint.lines.latest.time + RECENT >= now
        };
        complaints.filter(holds).collect()
    }

    /// The recent times at which it ran late, each with how late.
    pub(crate) fn stalls(self, now: u64) -> Vec<(&'a Entry, Duration)> {
        let stall = |entry: &'a Entry| {
            let (_, rest) = entry.text.split_once("thread timer expired ")?;
            let delay = milliseconds(rest.split(' ').next()?)?;
            (entry.time + RECENT >= now).then_some((entry, Duration::from_millis(delay)))
        };
        self.entries.iter().filter_map(stall).collect()
    }
}

impl Entry {
    pub(crate) fn is_complaint(&self) -> bool {
        let lower = self.text.to_ascii_lowercase();
        self.event == Event::Other
            && TROUBLE.split('|').any(|words| lower.contains(words))
            && !CHATTER.iter().any(|words| self.text.contains(words))
    }
}

impl Complaint<'_> {
    pub(crate) fn text(&self) -> &str {
        &self.lines.latest.text
    }

    pub(crate) fn quoted(&self) -> String {
        self.lines.latest.quoted() + &self.lines.times()
    }

    /// Whether it has this name or path as a word of its own.
    pub(crate) fn names(&self, name: &str) -> bool {
        words(self.text()).any(|word| word == name)
    }

    /// The line of the config that it is about: by its number, or by the words that they share.
    pub(crate) fn line_among<'l>(&self, lines: &'l [Line]) -> Option<&'l Line> {
        if let Some((file, number, _)) = split_place(self.text()) {
            let is_it = |line: &&Line| {
                line.number == number && (file.is_empty() || *line.file == *Path::new(file))
            };
            return lines.iter().find(is_it);
        }
        // A keyword, a path or a quoted word. An instance's name, in brackets, does not count.
        let is_telling = |word: &&str| {
            let is_quoted = self.text().contains(&format!("'{word}'"));
            (is_quoted || word.contains(['_', '/'])) && !self.text().contains(&format!("({word})"))
        };
        let telling: Vec<&str> = words(self.text()).filter(is_telling).collect();
        let has_one = |line: &&Line| words(line.code()).any(|word| telling.contains(&word));
        let shared = |line: &&Line| words(line.code()).filter(|word| self.names(word)).count();
        let candidates: Vec<&Line> = lines.iter().filter(has_one).collect();
        let most = candidates.iter().map(shared).max()?;
        let mut best = candidates.into_iter().filter(|line| shared(line) == most);
        best.next().filter(|_| best.next().is_none())
    }

    /// Whether it is about the config's keywords and braces, and not about a value.
    pub(crate) fn is_about_syntax(&self) -> bool {
        let has = |words| self.text().contains(words);
        has("Unknown keyword") || has("'{'") || has("'}'")
    }
}

/// The parts of `(FILE: Line N) MESSAGE`, or of `(Line N) MESSAGE`.
fn split_place(text: &str) -> Option<(&str, usize, &str)> {
    let (place, message) = text.strip_prefix('(')?.split_once(')')?;
    let (file, number) = place.rsplit_once("Line ")?;
    let file = file.trim_end_matches([':', ' ']);
    Some((file, number.parse().ok()?, message))
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|c: char| c.is_whitespace() || "'\"`(),:".contains(c));
    words.filter(|word| !word.is_empty())
}
