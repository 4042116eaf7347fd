//! Splits a value into words, by each of the sets of rules that systemd and the shell have.

use crate::node::source::{Traced, split_first};

/// What systemd counts as white space.
pub(crate) const SPACE: [char; 4] = [' ', '\t', '\n', '\r'];

/// What a backslash does. Quotes group in the same way for all.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Rules {
    /// `ExecStart=`: C escapes, and an unknown one stays as written.
    Command,
    /// `Environment=`: C escapes, and an unknown one is an error.
    Assignments,
    /// The value of a `$NAME` word: it protects any character, and a quote may stay open.
    Value,
    /// A script: it protects any character, but not inside single quotes.
    Shell,
}

/// Where a quote opens a quoted part.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Quoting {
    /// As in a shell.
    Anywhere,
    /// Only at the start of a word. Any other quote is part of the word.
    AtStart,
}

/// One word, unquoted.
#[derive(Debug, Clone)]
pub struct Word<'a> {
    /// The word without its quotes and escapes.
    pub text: Traced,
    /// The word as written: a slice of the value.
    pub(crate) raw: &'a str,
}

/// A value, as far as it could be split.
#[derive(Debug, Clone)]
pub struct Split<'a> {
    /// The words before `stop`.
    pub words: Vec<Word<'a>>,
    /// The quote or backslash at which reading had to stop, if any.
    pub stop: Option<&'a str>,
}

/// Splits `value` into words.
pub fn split(value: &Traced, rules: Rules) -> Split<'_> {
    split_quoting(value, rules, Quoting::Anywhere)
}

/// Splits `value` into words, as a release of systemd with this quoting does.
pub(crate) fn split_quoting(value: &Traced, rules: Rules, quoting: Quoting) -> Split<'_> {
    let (mut words, mut stop) = (Vec::new(), None);
    let mut rest = value.trim_start_matches(SPACE);
    while !rest.is_empty() && stop.is_none() {
        match word(value, rest, rules, quoting) {
            Ok(word) => {
                rest = rest[word.raw.len()..].trim_start_matches(SPACE);
                words.push(word);
            }
            Err(at) => stop = Some(at),
        }
    }
    Split { words, stop }
}

fn word<'a>(
    value: &Traced,
    start: &'a str,
    rules: Rules,
    quoting: Quoting,
) -> Result<Word<'a>, &'a str> {
    let mut text = Traced::default();
    let mut quote: Option<&str> = None;
    let mut rest = start;
    while !rest.is_empty() && (quote.is_some() || !rest.starts_with(SPACE)) {
        let (c, after) = split_first(rest);
        let mut used = c.len();
        let may_open = quoting == Quoting::Anywhere || rest.len() == start.len();
        match c {
            "\"" | "'" if quote.is_none() && may_open => quote = Some(c),
            _ if quote == Some(c) => quote = None,
            "\\" if rules != Rules::Shell || quote != Some("'") => {
                used = escape(value, rest, rules, &mut text).ok_or(c)?;
            }
            _ => text.append_part(value, c),
        }
        rest = &after[used - c.len()..];
    }
    match quote {
        Some(quote) if rules != Rules::Value => Err(quote),
        _ => Ok(Word {
            text,
            raw: &start[..start.len() - rest.len()],
        }),
    }
}

/// Appends what the backslash at the start of `rest` stands for, and says how many bytes it took.
fn escape(value: &Traced, rest: &str, rules: Rules, text: &mut Traced) -> Option<usize> {
    let next = rest[1..].chars().next();
    let written = &rest[..1 + next.map_or(0, char::len_utf8)];
    let meant = match (rules, next) {
        (Rules::Value, None) | (Rules::Shell, None | Some('\n')) => return Some(written.len()),
        (Rules::Value | Rules::Shell, Some(c)) => Some((c, written.len() - 1)),
        _ => c_escape(&rest[1..]),
    };
    match meant {
        Some((c, length)) => {
            text.push(c, value.span(&rest[..1 + length]));
            Some(1 + length)
        }
        None if rules == Rules::Command => {
            text.append_part(value, written);
            Some(written.len())
        }
        None => None,
    }
}

fn c_escape(text: &str) -> Option<(char, usize)> {
    let first = text.chars().next()?;
    if let Some(at) = "abfnrtvs\\\"'".find(first) {
        return Some((b"\x07\x08\x0c\n\r\t\x0b \\\"'"[at] as char, 1));
    }
    let (skip, length, radix) = match first {
        'x' => (1, 3, 16),
        'u' => (1, 5, 16),
        'U' => (1, 9, 16),
        '0'..='3' => (0, 3, 8),
        _ => return None,
    };
    let mut digits = text.get(skip..length)?.chars();
    let code = digits.try_fold(0, |code, c| Some(code * radix + c.to_digit(radix)?))?;
    Some((char::from_u32(code).filter(|&c| c != '\0')?, length))
}

/// Whether systemd lets a variable have this name.
pub fn is_name(name: &str) -> bool {
    !name.is_empty() && name_length(name) == name.len()
}

/// The length of the variable's name that `text` starts with.
pub(crate) fn name_length(text: &str) -> usize {
    if text.starts_with(|c: char| c.is_ascii_digit()) {
        return 0;
    }
    let end = text.find(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    end.unwrap_or(text.len())
}

/// Whether a word starts a directive, or is the header that usually follows a command.
pub(super) fn is_directive(word: &str) -> bool {
    let key = word.split_once('=').map_or("", |(key, _)| key);
    let is_key = matches!(key.as_bytes(), [b'A'..=b'Z', b'a'..=b'z', ..]) && is_name(key);
    is_key || word == "[Install]"
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::node::source::Extent;

    fn texts(value: &str, rules: Rules) -> (Vec<String>, bool) {
        let value = Traced::at(value, Extent::default());
        let Split { words, stop } = split(&value, rules);
        let words = words.iter().map(|word| word.text.to_string());
        (words.collect(), stop.is_some())
    }

    #[test]
    fn each_set_of_rules_has_its_own_backslash() {
        let value = r#"--a="b c"d \x41\s '\q' "open"#;
        let read = |rules, words: &[&str], stopped| {
            let (found, stop) = texts(value, rules);
            assert_eq!(found, words);
            assert_eq!(stop, stopped);
        };
        read(Rules::Command, &["--a=b cd", "A ", r"\q"], true);
        read(Rules::Assignments, &["--a=b cd", "A "], true);
        read(Rules::Value, &["--a=b cd", "x41s", "q", "open"], false);
        read(Rules::Shell, &["--a=b cd", "x41s", r"\q"], true);
    }
}
