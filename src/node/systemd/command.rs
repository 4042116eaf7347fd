//! `ExecStart=`: its words, `%` specifiers and `$` variables.

use super::environment::{Variable, lookup};
use super::words::{self, Quoting, Rules, SPACE, Split, Word, is_directive, is_name, name_length};
use crate::node::problem::{Misreadings, Mistake};
use crate::node::source::{Traced, UNKNOWN, UNKNOWN_TEXT, split_first};

/// The most bytes that a command may expand to.
pub(crate) const MAX_EXPANDED: usize = 128 << 10;
/// Specifiers whose value only the running system knows.
const DYNAMIC_SPECIFIERS: &str = "aAbBcdDfgGIjJlmMoqrRsuUvwWyY";

/// What `%` specifiers stand for.
#[derive(Debug, Clone, Copy)]
pub struct Specifiers<'a> {
    /// The unit's full name.
    pub unit: &'a str,
    /// The node's host name, if it is known.
    pub host: Option<&'a str>,
}

/// One command, before its variables are expanded.
#[derive(Debug, Clone, Default)]
pub(crate) struct ExecLine {
    pub(crate) words: Vec<Traced>,
    /// Whether the `:` prefix turns expansion off.
    pub(crate) literal: bool,
}

impl Specifiers<'_> {
    /// `text` with its specifiers replaced; `None`, and a problem, if one does not exist.
    pub(crate) fn resolve(&self, text: &Traced, problems: &mut Misreadings) -> Option<Traced> {
        let mut resolved = Traced::default();
        let mut rest: &str = text;
        while let Some(at) = rest.find('%') {
            resolved.append_part(text, &rest[..at]);
            let (letter, after) = split_first(&rest[at + 1..]);
            let written = &rest[at..rest.len() - after.len()];
            let span = text.span(written);
            if letter == "%" {
                resolved.push('%', span);
            } else if !letter.starts_with(|c: char| c.is_ascii_alphanumeric()) {
                resolved.append_part(text, written);
            } else if let Some(value) = self.value(letter) {
                resolved.append(&Traced::at(value, span.roughly()));
            } else {
                let edit = text.edit(&written[..1], "%%");
                problems.add(Mistake::BadSpecifier, text, written, &[edit]);
                return None;
            }
            rest = after;
        }
        resolved.append_part(text, rest);
        Some(resolved)
    }

    fn value(&self, letter: &str) -> Option<&str> {
        let (name, _) = self.unit.rsplit_once('.').unwrap_or((self.unit, ""));
        let (prefix, instance) = name.split_once('@').unwrap_or((name, ""));
        Some(match letter {
            "n" => self.unit,
            "N" => name,
            "p" | "P" => prefix,
            "i" => instance,
            "H" => self.host.unwrap_or(UNKNOWN_TEXT),
            "C" => "/var/cache",
            "E" => "/etc",
            "h" => "/root",
            "L" => "/var/log",
            "S" => "/var/lib",
            "t" => "/run",
            "T" => "/tmp",
            "V" => "/var/tmp",
            _ if DYNAMIC_SPECIFIERS.contains(letter) => UNKNOWN_TEXT,
            _ => return None,
        })
    }
}

/// The commands of one `ExecStart=`: more than one if a lone `;` parts them, none if it is invalid.
pub(crate) fn parse(
    value: &Traced,
    specifiers: Specifiers<'_>,
    quoting: Quoting,
    problems: &mut Misreadings,
) -> Vec<ExecLine> {
    let Split { words, stop } = words::split_quoting(value, Rules::Command, quoting);
    if let Some(quote) = stop {
        let opened = &value[value.offset(quote)..];
        let word = opened.split(SPACE).next().unwrap_or(opened);
        let edit = value.edit_after(word, quote);
        problems.add(Mistake::OpenQuote, value, word, &[edit]);
        return Vec::new();
    }
    note_joined_text(value, &words, problems);
    let commands = words.split(|word| word.raw == ";");
    let commands = commands.filter_map(|words| command(words, specifiers, problems));
    commands.collect()
}

fn command(
    words: &[Word<'_>],
    specifiers: Specifiers<'_>,
    problems: &mut Misreadings,
) -> Option<ExecLine> {
    let (first, arguments) = words.split_first()?;
    let program = first.text.trim_start_matches(['-', '@', ':', '+', '!']);
    let prefix = &first.text[..first.text.len() - program.len()];
    let program = specifiers.resolve(&first.text.part(program), problems)?;
    if program.contains('/') && !program.starts_with(['/', UNKNOWN]) {
        problems.add(Mistake::RelativePath, &program, &program, &[]);
    }
    let mut words = vec![program];
    // With `@`, the first argument is only the name that the process shows.
    for word in arguments.iter().skip(prefix.contains('@').into()) {
        words.push(match word.raw {
            r"\;" => word.text.part(&word.text[1..]),
            _ => specifiers.resolve(&word.text, problems)?,
        });
    }
    let literal = prefix.contains(':');
    Some(ExecLine { words, literal })
}

/// Notes a comment, or a whole directive, that has become part of the command.
fn note_joined_text(value: &Traced, words: &[Word<'_>], problems: &mut Misreadings) {
    let offset = |part: &str| value.offset(part);
    let span_at = |at: usize| value.span(split_first(&value[at..]).0);
    let line_end = |from: usize| {
        let mut starts = value[from..]
            .char_indices()
            .map(|(at, c)| (from + at, c.len_utf8()));
        let broken = |&(at, length): &(usize, usize)| {
            at + length < value.len() && !span_at(at).adjoins(span_at(at + length))
        };
        starts.find(broken).map(|(at, _)| at)
    };
    let mut examined = 0;
    for pair in words.windows(2) {
        let (before, word) = (pair[0].raw, pair[1].raw);
        let (gap, start) = (offset(before) + before.len(), offset(word));
        if start < examined {
            continue;
        }
        if word.starts_with('#') || word.starts_with("\\ #") || word == "\\ " {
            // The space at the end of a continued line is its backslash.
            let end = line_end(start);
            examined = end.unwrap_or(value.len());
            let Some(hash) = value[start..examined].find('#') else {
                continue;
            };
            let continued = end.is_some() || hash > 0;
            let through = end.map_or(value.len(), |end| end + 1);
            let from = line_end(gap)
                .filter(|&end| end < start)
                .map_or(gap, |end| end + 1);
            let edit = value.edit(&value[from..through], if continued { " \\" } else { "" });
            let comment = &value[start + hash..examined];
            problems.add(Mistake::Comment, value, comment, &[edit]);
        } else if is_directive(word) && (before.contains('=') || !before.starts_with('-')) {
            let last = value[gap..start].char_indices().map(|(at, _)| gap + at);
            let mut breaks = last.filter(|&at| !span_at(at).adjoins(span_at(at + 1)));
            if let Some(at) = breaks.next() {
                let edit = value.edit(&value[gap..=at], "");
                problems.add(Mistake::ExtraBackslash, value, &value[at..=at], &[edit]);
            }
        }
    }
}

/// Expands variables in commands, and remembers which were asked for.
#[derive(Debug)]
pub(crate) struct Expander<'a> {
    variables: &'a [Variable],
    /// Whether there are variables that could not be read.
    incomplete: bool,
    room: usize,
    /// Whether a value was left out for want of room.
    pub(crate) is_cut: bool,
    /// For each variable, whether a command refers to its name.
    pub(crate) used: Vec<bool>,
}

impl<'a> Expander<'a> {
    /// An expander for these variables. If they are `incomplete`, no value is certain.
    pub(crate) fn new(variables: &'a [Variable], incomplete: bool) -> Self {
        Self {
            variables,
            incomplete,
            room: MAX_EXPANDED,
            is_cut: false,
            used: vec![false; variables.len()],
        }
    }

    /// The arguments that the program gets. Past [`MAX_EXPANDED`], values are [`UNKNOWN`].
    pub(crate) fn expand(&mut self, command: &ExecLine, problems: &mut Misreadings) -> Vec<Traced> {
        let (program, arguments) = match command.words.split_first() {
            Some(split) if !command.literal => split,
            _ => return command.words.clone(),
        };
        let mut argv = vec![program.clone()];
        let mut is_script = false;
        for word in arguments {
            match word.strip_prefix('$') {
                Some(name) if !name.starts_with(['{', '$']) => {
                    // systemd takes all of `$DIR/file` for a name, and drops the word.
                    if !is_name(name) {
                        self.note_unbraced(word, word, problems);
                    }
                    let value = self.value(word, word, name);
                    let words = words::split(&value, Rules::Value).words;
                    argv.extend(words.into_iter().map(|word| word.text));
                }
                _ if is_script => argv.push(self.substitute(word, &mut Misreadings::default())),
                _ => argv.push(self.substitute(word, problems)),
            }
            is_script |= is_script_option(word);
        }
        argv
    }

    fn substitute(&mut self, word: &Traced, problems: &mut Misreadings) -> Traced {
        let mut expanded = Traced::default();
        let mut rest: &str = word;
        while let Some(at) = rest.find('$') {
            expanded.append_part(word, &rest[..at]);
            let (from, after) = (&rest[at..], &rest[at + 1..]);
            let mut written = &from[..1];
            if after.starts_with('$') {
                written = &from[..2];
                expanded.push('$', word.span(written));
            } else if let Some(braced) = after.strip_prefix('{') {
                match braced.find(['}', ':']) {
                    Some(end) if braced[end..].starts_with('}') => {
                        written = &from[..end + 3];
                        let name = &braced[..end];
                        let value = self.value(word, written, name);
                        if written.len() == word.len() && holds_flags(&value) {
                            problems.replace(Mistake::NotSplit, word, written, &format!("${name}"));
                        }
                        expanded.append(&value);
                    }
                    end => {
                        written = &from[..end.map_or(from.len(), |end| end + 3)];
                        problems.add(Mistake::NotExpanded, word, written, &[]);
                        expanded.append_part(word, written);
                    }
                }
            } else {
                self.note_unbraced(word, from, problems);
                expanded.append_part(word, written);
            }
            rest = &from[written.len()..];
        }
        expanded.append_part(word, rest);
        expanded
    }

    /// Notes a `$NAME` at the start of `from`, a slice of `word`, if there is such a variable.
    fn note_unbraced(&self, word: &Traced, from: &str, problems: &mut Misreadings) {
        let written = &from[..=name_length(&from[1..])];
        if lookup(self.variables, &written[1..]).is_some() {
            let braced = format!("${{{}}}", &written[1..]);
            problems.replace(Mistake::NotExpanded, word, written, &braced);
        }
    }

    /// The value of `name`, to which `written`, a slice of `word`, refers.
    fn value(&mut self, word: &Traced, written: &str, name: &str) -> Traced {
        for (variable, used) in self.variables.iter().zip(&mut self.used) {
            *used |= *variable.name == *name;
        }
        let value = lookup(self.variables, name);
        let length = value.map_or(0, |value| value.len());
        let mut unknown = Traced::default();
        self.is_cut |= length > self.room;
        if self.incomplete || length > self.room {
            unknown.push(UNKNOWN, word.span(written).roughly());
            return unknown;
        }
        self.room -= length;
        value.cloned().unwrap_or(unknown)
    }
}

/// Whether this is a shell's `-c`, perhaps with other options.
pub(crate) fn is_script_option(word: &str) -> bool {
    matches!(word.as_bytes(), [b'-', b'a'..=b'z', ..]) && word.len() <= 5 && word.contains('c')
}

fn holds_flags(value: &str) -> bool {
    let words = value.trim_matches(SPACE);
    words.starts_with('-')
        && (value.starts_with(SPACE)
            || words.split(SPACE).skip(1).any(|word| word.starts_with('-')))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The expected words are those that systemd 252 gives.
    #[test]
    fn variables_expand_as_in_systemd() {
        let values = [
            ("A", "--a=\"x y\" b"),
            ("Q", "\\\"a\\\""),
            ("E", ""),
            ("O", "\"open y"),
        ];
        let variables = values
            .map(|(name, value)| Variable::new(Traced::unplaced(name), Traced::unplaced(value)));
        for (word, expected, is_noted) in [
            ("$A", &["--a=x y", "b"][..], false),
            ("${A}", &["--a=\"x y\" b"], false),
            ("$Q", &["\"a\""], false),
            ("$O", &["open y"], false),
            ("$E", &[], false),
            ("${E}", &[""], false),
            ("$UNSET", &[], false),
            ("$$A", &["$A"], false),
            ("x$A", &["x$A"], true),
            ("$A/x", &[], true),
            ("${A:-d}", &["${A:-d}"], true),
        ] {
            let command = ExecLine {
                words: ["/p", word].map(Traced::unplaced).to_vec(),
                literal: false,
            };
            let mut problems = Misreadings::default();
            let argv = Expander::new(&variables, false).expand(&command, &mut problems);
            let argv: Vec<&str> = argv[1..].iter().map(|word| &**word).collect();
            assert_eq!(
                (&*argv, !problems.all().is_empty()),
                (expected, is_noted),
                "{word}"
            );
        }
    }
}
