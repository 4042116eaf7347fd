//! `$NAME` definitions and the `~SEQ` and `~LST` repetitions.

use std::collections::HashMap;
use std::ffi::OsString;
use std::ops::Range;

use super::Dialect;
use super::limits::{Limit, room_for_name};
use super::words::{UNKNOWN, c_integer, text};
use crate::keepalived::version::Version;

/// The definitions so far, by name. A value of several lines has `\n` between them.
#[derive(Debug)]
pub(crate) struct Definitions<'a> {
    values: HashMap<Vec<u8>, Vec<u8>>,
    version: Version,
    environment: Option<&'a [OsString]>,
}

impl<'a> Definitions<'a> {
    pub(crate) fn new(dialect: &Dialect, environment: Option<&'a [OsString]>) -> Self {
        let id = dialect.config_id.as_deref().unwrap_or_default();
        let built_in = [
            ("_INSTANCE", id),
            ("_HASH", "#"),
            ("_BANG", "!"),
            ("_RANDOM", "0"),
        ];
        let values = built_in.map(|(name, value)| (name.into(), value.into()));
        Self {
            values: values.into(),
            version: dialect.version,
            environment,
        }
    }

    /// What `${_ENV NAME}` stands for.
    fn variable(&self, name: &[u8]) -> Vec<u8> {
        let Some(environment) = self.environment else {
            return UNKNOWN.into();
        };
        let mut words = environment.iter().map(|word| word.as_encoded_bytes());
        let value = words.find_map(|word| word.strip_prefix(name)?.strip_prefix(b"="));
        value.unwrap_or_default().to_vec()
    }

    pub(crate) fn set(&mut self, name: &[u8], value: &[u8]) -> Result<(), Limit> {
        if !self.values.contains_key(name) {
            room_for_name(self.values.len())?;
        }
        self.values.insert(name.to_vec(), value.to_vec());
        Ok(())
    }

    /// The first use of a defined name at or after `from`, and its value.
    pub(crate) fn next_use(&self, line: &[u8], from: usize) -> Option<(Range<usize>, Vec<u8>)> {
        let mut dollars = (from..line.len()).filter(|&at| line[at] == b'$');
        dollars.find_map(|start| {
            let (length, value) = self.reference(&line[start + 1..])?;
            Some((start..start + 1 + length, value))
        })
    }

    fn reference(&self, after_dollar: &[u8]) -> Option<(usize, Vec<u8>)> {
        let braced = after_dollar.strip_prefix(b"{");
        let (name, rest) = split_name(braced.unwrap_or(after_dollar))?;
        let rest = match (braced, rest) {
            (Some(_), [b'}', rest @ ..]) => rest,
            (Some(_), _) => {
                let end = rest.iter().position(|&byte| byte == b'}')?;
                let operand = rest[..end].trim_ascii();
                let value = match name {
                    // Any number of the range may come. The least is taken.
                    b"_RANDOM" => operand.split(|&byte| byte == b' ').next()?.to_vec(),
                    b"_ENV" if self.version >= Version(2, 4, 0) => self.variable(operand),
                    _ => return None,
                };
                return Some((name.len() + end + 2, value));
            }
            (None, [] | [b' ' | b'\t' | b',' | b')', ..]) => rest,
            _ => return None,
        };
        let value = self.values.get(name)?;
        let usable = rest.is_empty() || !is_multiline(value);
        usable.then(|| (after_dollar.len() - rest.len(), value.clone()))
    }
}

/// Whether a value has several lines. The first always ends within a line's length.
pub(crate) fn is_multiline(value: &[u8]) -> bool {
    value.contains(&b'\n')
}

/// The name and value of `$NAME=value`.
pub(crate) fn definition(line: &[u8]) -> Option<(&[u8], &[u8])> {
    let (name, rest) = split_name(line.strip_prefix(b"$")?)?;
    Some((name, rest.strip_prefix(b"=")?.trim_ascii_start()))
}

fn split_name(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let in_name = |byte: &&u8| byte.is_ascii_alphanumeric() || **byte == b'_';
    let length = bytes.iter().take_while(in_name).count();
    (length > 0 && !bytes[0].is_ascii_digit()).then(|| bytes.split_at(length))
}

/// The names of a repetition, and their values in each round.
pub(crate) struct Repetition {
    pub(crate) names: Vec<String>,
    /// A sequence may be endless, so the values are made as they are needed.
    pub(crate) rounds: Box<dyn Iterator<Item = Vec<String>>>,
}

impl Repetition {
    /// Reads `~SEQ(NAME, [first, [step,]] last`, up to but without the `)`.
    pub(crate) fn sequence(head: &[u8]) -> Option<Self> {
        let head = text(head);
        let (keyword, operands) = head.split_once('(')?;
        let mut operands = operands.split(',').map(str::trim);
        let name = operands.next()?.to_owned();
        let numbers: Option<Vec<i64>> = operands.map(c_integer).collect();
        let toward = |first: i64, last: i64| (first, if first <= last { 1 } else { -1 }, last);
        let (first, step, last) = match numbers?[..] {
            [last] => toward(if last < 0 { -1 } else { 1 }, last),
            [first, last] => toward(first, last),
            [first, step, last] => (first, step, last),
            _ => return None,
        };
        let arrives = step != 0 && (first == last || (first < last) == (step > 0));
        let is_hex = keyword.starts_with("~SEQx");
        let values = std::iter::successors(Some(first), move |value| value.checked_add(step))
            .take_while(move |value| (first.min(last)..=first.max(last)).contains(value))
            .map(move |value| match is_hex {
                true => vec![format!("{value:x}")],
                false => vec![value.to_string()],
            });
        let (names, rounds) = (vec![name], Box::new(values));
        arrives.then_some(Self { names, rounds })
    }

    /// Reads `~LST(NAME, a, b` or `~LST({N, M}, {a, b}, {c, d}`, up to but without the `)`.
    pub(crate) fn list(head: &[u8]) -> Option<Self> {
        let head = text(head);
        let mut rows: Vec<Vec<String>> = Vec::new();
        let mut in_braces = false;
        for item in head.split_once('(')?.1.split(',').map(str::trim) {
            if !in_braces {
                rows.push(Vec::new());
            }
            in_braces = (in_braces || item.starts_with('{')) && !item.ends_with('}');
            let value = item.trim_matches(['{', '}', ' ', '\t']);
            rows.last_mut()?.push(value.to_owned());
        }
        let names = rows.remove(0);
        let width = names.len();
        let fits = !rows.is_empty() && rows.iter().all(|row| row.len() <= width);
        let rounds = Box::new(rows.into_iter().map(move |mut row| {
            row.resize(width, String::new());
            row
        }));
        fits.then_some(Self { names, rounds })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn values(repetition: Option<Repetition>) -> String {
        let Repetition { names, rounds } = repetition.unwrap();
        let bound = names.iter().cycle().zip(rounds.flatten());
        bound.map(|(name, it)| format!("{name}={it} ")).collect()
    }

    #[test]
    fn sequences_count_up_and_down() {
        let sequence = |head: &str| Repetition::sequence(head.as_bytes());
        assert_eq!(values(sequence("~SEQ(N, 2")), "N=1 N=2 ");
        assert_eq!(values(sequence("~SEQ(N, 3, 2")), "N=3 N=2 ");
        assert_eq!(values(sequence("~SEQx(N, 8, 4, 17")), "N=8 N=c N=10 ");
        assert!(sequence("~SEQ(N, 1, 0, 5").is_none());
        assert!(sequence("~SEQ(N, 1, -1, 5").is_none());
    }

    #[test]
    fn lists_pad_short_rows() {
        let list = |head: &str| Repetition::list(head.as_bytes());
        assert_eq!(values(list("~LST(A, x, y")), "A=x A=y ");
        assert_eq!(values(list("~LST({A, B}, {1, 2}, {3}")), "A=1 B=2 A=3 B= ");
        assert!(list("~LST(A, {1, 2}").is_none());
    }
}
