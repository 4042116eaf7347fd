//! Variables, and the syntax of the files that `EnvironmentFile=` names.

use super::Version;
use super::lines::{ends_in_backslash, note_break};
use super::words::{SPACE, is_name};
use crate::node::problem::{Misreadings, Mistake};
use crate::node::source::{Traced, split_first};

const BLANK: [char; 2] = [' ', '\t'];
const NEWLINE: [char; 2] = ['\n', '\r'];

/// One assignment. Its problems matter only if something uses the variable.
#[derive(Debug, Clone, Default)]
pub struct Variable {
    /// The variable's name.
    pub name: Traced,
    /// The value; `None` if systemd ignores the assignment.
    pub value: Option<Traced>,
    /// What is wrong with the way that it is written.
    pub problems: Misreadings,
}

impl Variable {
    /// Reads `NAME=value`.
    pub(crate) fn assigned_by(word: &Traced) -> Option<Self> {
        let (name, value) = word.split_once('=').filter(|(name, _)| is_name(name))?;
        Some(Self::new(word.part(name), word.part(value)))
    }

    /// A sound assignment.
    pub(crate) fn new(name: Traced, value: Traced) -> Self {
        Self {
            name,
            value: Some(value),
            problems: Misreadings::default(),
        }
    }
}

/// The value that the last assignment to `name` gave it.
pub fn lookup<'a>(variables: &'a [Variable], name: &str) -> Option<&'a Traced> {
    let named = variables.iter().filter(|variable| *variable.name == *name);
    named.rev().find_map(|variable| variable.value.as_ref())
}

/// Reads an environment file, in time proportional to its length.
pub fn parse(file: &Traced, version: Version) -> Vec<Variable> {
    let mut variables: Vec<Variable> = Vec::new();
    let mut rest = file.trim_start_matches(SPACE);
    // The last line of the value or arguments before this line.
    let mut before = None;
    while !rest.is_empty() {
        let (line, after) = split_line(rest);
        if line.starts_with(['#', ';']) {
            rest = skip_comment(file, rest, version, &mut variables);
        } else {
            let mut variable = Variable::default();
            let start = rest;
            rest = match line.find('=') {
                Some(at) => {
                    let (value, after) =
                        read_value(file, &rest[at + 1..], version, &mut variable.problems);
                    assign(file, &line[..at], value, &mut variable);
                    after
                }
                None => after,
            };
            match (variables.last_mut(), before) {
                (Some(last), Some(before)) if line.starts_with('-') => {
                    note_break(file, before, &mut last.problems);
                }
                _ if variable.name.is_empty() => {}
                _ => variables.push(variable),
            }
            before = start[..start.len() - rest.len()].rsplit(NEWLINE).next();
        }
        rest = rest.trim_start_matches(SPACE);
    }
    variables
}

fn split_line(text: &str) -> (&str, &str) {
    text.split_at(text.find(NEWLINE).unwrap_or(text.len()))
}

fn skip_comment<'a>(
    file: &Traced,
    start: &'a str,
    version: Version,
    variables: &mut Vec<Variable>,
) -> &'a str {
    let (mut line, mut rest) = split_line(start);
    while version.continues_comments() && ends_in_backslash(line) {
        let backslash = &line[line.len() - 1..];
        (line, rest) = split_line(split_first(rest).1);
        if let Some((name, _)) = line.split_once('=').filter(|(name, _)| is_name(name)) {
            let mut lost = Variable {
                name: file.part(name),
                ..Variable::default()
            };
            lost.problems
                .replace(Mistake::ContinuedComment, file, backslash, "");
            variables.push(lost);
        }
    }
    rest
}

fn assign(file: &Traced, key: &str, value: Traced, into: &mut Variable) {
    if let Some(at) = value.find(char::REPLACEMENT_CHARACTER) {
        into.problems
            .add(Mistake::NotUtf8, &value, &value[at..], &[]);
    }
    let key = key.trim_end_matches(SPACE);
    let name = key.trim_start_matches('\u{feff}');
    let name = name.strip_prefix("export ").map_or(name, str::trim_start);
    if is_name(key) {
        into.value = Some(value);
    } else if is_name(name) {
        let prefix = &key[..key.len() - name.len()];
        into.problems.replace(Mistake::BadName, file, prefix, "");
    } else {
        return;
    }
    into.name = file.part(name);
}

/// Quoted pieces, with white space between them dropped, then unquoted text to the line's end.
fn read_value<'a>(
    file: &Traced,
    text: &'a str,
    version: Version,
    problems: &mut Misreadings,
) -> (Traced, &'a str) {
    let mut value = Traced::default();
    let mut rest = text.trim_start_matches(BLANK);
    while rest.starts_with(['"', '\'']) {
        let after = read_quoted(file, rest, version, &mut value, problems);
        rest = after.trim_start_matches(BLANK);
        note_comment(file, after, problems);
    }
    let mut kept = value.len();
    while !rest.is_empty() && !rest.starts_with(NEWLINE) {
        let (c, after) = split_first(rest);
        if c == "\\" {
            rest = read_escape(file, rest, &mut value);
        } else {
            if value.len() == kept {
                note_comment(file, rest, problems);
            }
            value.append_part(file, c);
            rest = after;
        }
        if !c.starts_with(BLANK) {
            kept = value.len();
        }
    }
    (value.part(&value[..kept]), rest)
}

fn read_quoted<'a>(
    file: &Traced,
    start: &'a str,
    version: Version,
    value: &mut Traced,
    problems: &mut Misreadings,
) -> &'a str {
    let (quote, body) = start.split_at(1);
    let mut rest = body;
    while !rest.is_empty() && !rest.starts_with(quote) {
        let (c, after) = split_first(rest);
        let is_escape = c == "\\"
            && match (quote, after.chars().next()) {
                _ if !version.quotes_like_a_shell() => true,
                ("'", _) => false,
                (_, Some('\r')) => !version.keeps_escaped_return(),
                (_, next) => next.is_none_or(|next| "\"\\`$\n".contains(next)),
            };
        if c == "\\" {
            note_backslash(file, rest, is_escape, problems);
        }
        rest = if is_escape {
            read_escape(file, rest, value)
        } else {
            value.append_part(file, c);
            after
        };
    }
    // A quote left open is usually closed by the one that opens the next variable's value.
    let body = &body[..body.len() - rest.len()];
    let next = body.rsplit_once('\n');
    let next = next.filter(|(_, line)| line.strip_suffix('=').is_some_and(is_name));
    if rest.is_empty() || next.is_some() {
        let is_other = |line: &str| {
            line.is_empty() || line.starts_with('#') || line.split('=').next().is_some_and(is_name)
        };
        let mut lines = body.lines();
        let first = lines.next().unwrap_or(body);
        let last = lines.take_while(|line| !is_other(line)).last();
        let at = last.unwrap_or(&start[..1 + first.len()]);
        problems.add(Mistake::OpenQuote, file, at, &[file.edit_after(at, quote)]);
    }
    split_first(rest).1
}

/// Reads a backslash that protects the next character, or drops it if it ends the line.
fn read_escape<'a>(file: &Traced, start: &'a str, value: &mut Traced) -> &'a str {
    let (next, rest) = split_first(&start[1..]);
    if let Some(c) = next.chars().next().filter(|c| !NEWLINE.contains(c)) {
        value.push(c, file.span(&start[..1 + next.len()]));
    }
    rest
}

/// Notes a quoted backslash that was meant to continue its line, and stays in the value.
fn note_backslash(file: &Traced, start: &str, is_escape: bool, problems: &mut Misreadings) {
    let (backslash, after) = start.split_at(1);
    let line_end = after.trim_start_matches(BLANK);
    if is_escape {
        if after.starts_with("\\\n") || after.starts_with("\\\r") {
            problems.replace(Mistake::DoubledBackslash, file, &start[..2], "\\");
        }
    } else if after.starts_with('\r') {
        problems.add(Mistake::CarriageReturn, file, backslash, &[]);
    } else if after.starts_with('\n') {
        problems.replace(Mistake::QuotedBackslash, file, backslash, "");
    } else if line_end.starts_with(NEWLINE) {
        note_break(file, &start[..start.len() - line_end.len()], problems);
    }
}

/// Notes white space and a `#` at the start of `rest`, which a shell would take for a comment.
fn note_comment(file: &Traced, rest: &str, problems: &mut Misreadings) {
    let comment = rest.trim_start_matches(BLANK);
    if comment.len() < rest.len() && comment.starts_with('#') && problems.all().is_empty() {
        let edit = file.edit(split_line(rest).0, "");
        problems.add(Mistake::Comment, file, split_line(comment).0, &[edit]);
    }
}
