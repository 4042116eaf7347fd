//! The lines of a unit file: sections, comments, continuations and directives.

use super::Version;
use super::pasted;
use super::words::SPACE;
use crate::node::problem::{Misreadings, Mistake};
use crate::node::source::Traced;

/// The directives that decide what a service runs with.
const WATCHED: [&str; 3] = ["ExecStart", "Environment", "EnvironmentFile"];

/// The key of the [`Directive`] that stands for a line `.include FILE`.
pub(super) const INCLUDE: &str = ".include";

/// The sections that matter here.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Section {
    Unit,
    Service,
    Install,
    Other,
}

/// One `Key=value`, with its continuation lines joined.
#[derive(Debug, Clone)]
pub struct Directive {
    pub(crate) section: Section,
    pub(crate) key: Traced,
    /// The text after `=`, trimmed.
    pub(crate) value: Traced,
}

/// Reads a unit file or a drop-in, in time proportional to its length.
pub fn parse(file: &Traced, version: Version, problems: &mut Misreadings) -> Vec<Directive> {
    let mut reader = UnitParser {
        file,
        problems,
        section: Section::Other,
        directives: Vec::new(),
        unfinished: None,
    };
    let mut joined = Traced::default();
    let mut last = &file[..0];
    for line in split_lines(file.trim_start_matches('\u{feff}')) {
        if is_comment(line) && version.drops_comments_first() {
            continue;
        }
        let key = line.split('=').next().unwrap_or(line).trim_matches(SPACE);
        if WATCHED.contains(&key) && is_comment(last) && is_comment(&joined) {
            let backslash = &last[last.len() - 1..];
            reader
                .problems
                .replace(Mistake::ContinuedComment, file, backslash, "");
        }
        if ends_in_backslash(line) {
            let (body, backslash) = line.split_at(line.len() - 1);
            joined.append_part(file, body);
            joined.push(' ', file.span(backslash));
            last = line;
            continue;
        }
        let is_blank = line.trim_matches(SPACE).is_empty();
        if is_blank && joined.is_empty() {
            continue;
        }
        joined.append_part(file, line);
        // A blank line is marked with its line feed, since it has nothing else.
        let start = file.offset(line);
        last = if is_blank { &file[start..=start] } else { line };
        reader.take_all(&std::mem::take(&mut joined), last);
    }
    if !joined.is_empty() {
        reader.take_all(&joined, last);
    }
    reader.directives
}

fn is_comment(line: &str) -> bool {
    line.trim_start_matches(SPACE).starts_with(['#', ';'])
}

/// A line ends at a line feed, at a carriage return, or at one of each.
fn split_lines(mut rest: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let end = rest.find(['\n', '\r']).unwrap_or(rest.len());
        let (line, after) = (!rest.is_empty()).then(|| rest.split_at(end))?;
        let is_pair = after.starts_with("\r\n") || after.starts_with("\n\r");
        rest = after.get(1 + usize::from(is_pair)..).unwrap_or("");
        Some(line)
    })
}

/// Whether the last character is a backslash that no other escapes.
pub(crate) fn ends_in_backslash(line: &str) -> bool {
    (line.len() - line.trim_end_matches('\\').len()) % 2 == 1
}

/// Notes why the arguments after `line`, a slice of `file`, are cut off from it.
pub(crate) fn note_break(file: &Traced, line: &str, problems: &mut Misreadings) {
    let content = line.trim_end_matches(SPACE);
    if content.is_empty() {
        problems.add(Mistake::BlankLine, file, line, &[]);
    } else if ends_in_backslash(content) {
        let backslash = &line[content.len() - 1..];
        problems.replace(Mistake::SpaceAfterBackslash, file, backslash, "\\");
    } else if let Some(body) = content.strip_suffix(r"\\") {
        problems.replace(Mistake::DoubledBackslash, file, &line[body.len()..], "\\");
    } else {
        let last_word = content.rsplit(SPACE).next().unwrap_or(content);
        let edit = file.edit(&line[content.len()..], " \\");
        problems.add(Mistake::MissingBackslash, file, last_word, &[edit]);
    }
}

struct UnitParser<'a> {
    file: &'a Traced,
    problems: &'a mut Misreadings,
    section: Section,
    directives: Vec<Directive>,
    /// The last line of the previous directive, if arguments could have been meant to follow it.
    unfinished: Option<&'a str>,
}

impl<'a> UnitParser<'a> {
    /// A line that was meant to be several is read as those, so that it is one problem.
    fn take_all(&mut self, joined: &Traced, last: &'a str) {
        let line = joined.trim_matches(SPACE);
        let Some((lines, edits)) = pasted::separate(joined, line) else {
            return self.take(joined, last);
        };
        let problems = &mut *self.problems;
        problems.add(Mistake::RunTogether, joined, line, &edits);
        for line in &lines {
            self.take(line, last);
        }
    }

    fn take(&mut self, joined: &Traced, last: &'a str) {
        let line = joined.trim_matches(SPACE);
        if is_comment(line) {
            return;
        }
        let unfinished = self.unfinished.take();
        let problems = &mut *self.problems;
        if let Some(at) = line.find(char::REPLACEMENT_CHARACTER) {
            return problems.add(Mistake::NotUtf8, joined, &line[at..], &[]);
        }
        if line.starts_with('[') {
            return self.enter(joined, line);
        }
        if let Some((key @ INCLUDE, path)) = line.split_once(' ') {
            return self.directives.push(Directive {
                section: Section::Other,
                key: joined.part(key),
                value: joined.part(path.trim_start_matches(SPACE)),
            });
        }
        let assignment = line.split_once('=');
        let is_key = |key: &str| key.starts_with(|c: char| c.is_ascii_alphabetic());
        let Some((key, value)) = assignment.filter(|(key, _)| is_key(key)) else {
            match unfinished {
                Some(before) if line.starts_with(['-', '$', '"', '\'', '/']) => {
                    // A space or a comment after a backslash is noted elsewhere.
                    if !ends_in_backslash(before.trim_end_matches(SPACE))
                        && !before.contains("\\ #")
                    {
                        note_break(self.file, before, problems);
                    }
                    self.finish(last);
                }
                _ if line.is_empty() => {}
                _ => problems.add(Mistake::NotAssignment, joined, line, &[]),
            }
            return;
        };
        let key = key.trim_end_matches(SPACE);
        match intended(key) {
            Some(name) if name != key => problems.replace(Mistake::Misspelled, joined, key, name),
            Some(_) if self.section != Section::Service => {
                let header = joined.edit(&key[..0], "[Service]\n");
                problems.add(Mistake::OutsideService, joined, key, &[header]);
            }
            Some(_) => self.finish(last),
            None => {}
        }
        self.directives.push(Directive {
            section: self.section,
            key: joined.part(key),
            value: joined.part(value.trim_start_matches(SPACE)),
        });
    }

    fn finish(&mut self, last: &'a str) {
        let content = last.trim_end_matches(SPACE);
        if content.len() < last.len() && ends_in_backslash(content) {
            note_break(self.file, last, self.problems);
        }
        self.unfinished = Some(last);
    }

    fn enter(&mut self, joined: &Traced, line: &str) {
        self.section = match line.split(']').next() {
            Some("[Unit") => Section::Unit,
            Some("[Service") => Section::Service,
            Some("[Install") => Section::Install,
            _ => Section::Other,
        };
        if !line.ends_with(']') {
            let edit = joined.edit(&line[line.find(']').unwrap_or(line.len())..], "]");
            self.problems
                .add(Mistake::BadSection, joined, line, &[edit]);
        }
    }
}

/// The watched directive that `key` is, or is a typo for. No other of systemd's starts with `Env`.
fn intended(key: &str) -> Option<&'static str> {
    let key = key.to_ascii_lowercase();
    let [command, environment, file] = WATCHED;
    match key.starts_with("env") {
        true if key.contains("file") => Some(file),
        true => Some(environment),
        false => (key == "execstart").then_some(command),
    }
}
