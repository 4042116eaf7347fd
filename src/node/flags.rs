//! A component's options, read from its arguments without knowing which of them exist.

use std::net::IpAddr;

use super::problem::{Misreadings, Mistake};
use super::role::Role;
use super::source::{Traced, UNKNOWN, split_first};
use crate::probe::Target;

/// The most settings that are read for one component.
pub(crate) const MAX_FLAGS: usize = 500;
/// A hyphen, and what word processors and web pages turn one or two into.
const DASHES: [char; 5] = ['-', '\u{2010}', '\u{2013}', '\u{2014}', '\u{2212}'];
const CURLY_QUOTES: [char; 4] = ['\u{2018}', '\u{2019}', '\u{201c}', '\u{201d}'];

/// One setting.
#[derive(Debug, Clone)]
pub(crate) struct Flag {
    /// The option's name, without dashes.
    pub(crate) name: String,
    /// The name as written: `--data-dir`, `ETCD_DATA_DIR` or `staticPodPath`.
    pub(crate) key: Traced,
    /// The value; `true` for a switch that has none.
    pub(crate) value: Traced,
}

/// The settings of a component.
#[derive(Debug, Clone, Default)]
pub(crate) struct Flags {
    all: Vec<Flag>,
    /// Whether there may be others, which could not be read.
    pub(crate) is_partial: bool,
    /// The arguments that the component would refuse.
    pub(crate) problems: Misreadings,
}

impl Flag {
    /// Whether quotes that were meant for a shell have reached the program.
    pub(crate) fn is_quoted(&self) -> bool {
        let value = &self.value;
        value.len() > 1 && value.starts_with(['"', '\'']) && value.ends_with(&value[..1])
    }
}

impl Flags {
    /// Reads arguments. etcd takes a long option with one dash, and Kubernetes does not.
    pub(crate) fn parse(role: Role, arguments: &[Traced]) -> Self {
        let mut flags = Self::default();
        let mut words = arguments.iter().filter(|word| !word.is_empty()).peekable();
        // The last word of the option just read.
        let mut open: Option<&Traced> = None;
        while let Some(word) = words.next() {
            let cut = open.take().filter(|last| last.ends_with([',', '=']));
            let key = word.split('=').next().unwrap_or(word);
            if !key.contains(UNKNOWN) && is_option(word) {
                let has_value = key.trim().contains(['=', ' ', '\t']) || key.len() < word.len();
                let next = words.next_if(|next| !has_value && is_value(next));
                flags.take(role, word, next);
                open = next.or(Some(word));
            } else if !word.is_known() {
                flags.is_partial = true;
                words.next_if(|next| is_value(next));
            } else if word.trim().is_empty() {
                flags.problems.replace(Mistake::OddSpace, word, word, " ");
            } else if word.starts_with(CURLY_QUOTES) {
                let quote = split_first(word).0;
                flags.problems.add(Mistake::CurlyQuote, word, quote, &[]);
                flags.is_partial = true;
            } else if let Some((before, flag)) = cut.zip(flags.all.last_mut()) {
                let (end, edit) = (&before[before.len() - 1..], before.edit_up_to(word, ""));
                flags
                    .problems
                    .add(Mistake::SplitValue, before, end, &[edit]);
                flag.value.append(word);
                open = Some(word);
            } else if lacks_dashes(word) {
                let edit = word.edit(&word[..0], "--");
                flags.problems.add(Mistake::Dashes, word, key, &[edit]);
                flags.is_partial = true;
            } else if &**word != "--" {
                flags.problems.add(Mistake::Stray, word, word, &[]);
            }
        }
        flags
    }

    /// Adds a setting, which overrides the earlier ones of its name.
    pub(crate) fn push(&mut self, name: &str, key: Traced, value: Traced) {
        if self.all.len() < MAX_FLAGS {
            let name = name.replace('_', "-");
            self.all.push(Flag { name, key, value });
        } else {
            self.is_partial = true;
        }
    }

    /// Forgets every setting of this name.
    pub(crate) fn remove(&mut self, name: &str) {
        self.all.retain(|flag| flag.name != name);
    }

    /// Every setting in order, with those that are overridden.
    pub(crate) fn all(&self) -> &[Flag] {
        &self.all
    }

    /// Every setting of this name, in order.
    pub(crate) fn named(&self, name: &str) -> impl Iterator<Item = &Flag> {
        self.all.iter().filter(move |flag| flag.name == name)
    }

    /// The setting of this name that counts, unless its value is empty.
    pub(crate) fn get(&self, name: &str) -> Option<&Flag> {
        self.named(name)
            .last()
            .filter(|flag| !flag.value.is_empty())
    }

    /// Whether `flag`, one of these, is the last of its name.
    pub(crate) fn counts(&self, flag: &Flag) -> bool {
        self.get(&flag.name)
            .is_some_and(|last| std::ptr::eq(last, flag))
    }

    /// The value of the setting of this name, if that is known.
    pub(crate) fn value(&self, name: &str) -> Option<&str> {
        let value = &self.get(name)?.value;
        value.is_known().then_some(value)
    }

    /// The value of a switch, in any of the ways that Go spells one.
    pub(crate) fn switch(&self, name: &str) -> Option<bool> {
        Some(self.value(name)?.starts_with(['1', 't', 'T']))
    }

    /// Where an apiserver with these settings answers `/readyz` on its own node.
    pub(crate) fn apiserver_target(&self) -> Option<Target> {
        let port = self.value("secure-port").unwrap_or("6443");
        let target = Target::parse(&format!("https://127.0.0.1:{port}")).ok()?;
        let bound: IpAddr = self.value("bind-address").unwrap_or("::").parse().ok()?;
        if bound.is_unspecified() {
            return Some(target);
        }
        Some(target.at(bound))
    }

    /// Whether both give every setting the same value.
    pub(crate) fn agree_with(&self, other: &Self) -> bool {
        let mut all = self.all.iter().chain(&other.all);
        all.all(|flag| self.value(&flag.name) == other.value(&flag.name))
    }

    fn take(&mut self, role: Role, word: &Traced, next: Option<&Traced>) {
        let start = word.trim_start();
        let after_dashes = start.trim_start_matches(DASHES);
        let length = after_dashes
            .find(['=', ' ', '\t'])
            .unwrap_or(after_dashes.len());
        let (name, rest) = after_dashes.split_at(length);
        let dashes = &word[..word.offset(name)];
        let key = &start[..start.len() - rest.len()];
        let is_short = name.trim_end_matches(|c: char| c.is_ascii_digit()).len() == 1;
        if dashes != "--" && !(dashes == "-" && (is_short || role == Role::Etcd)) {
            let edit = word.edit(dashes, "--");
            self.problems.add(Mistake::Dashes, word, key, &[edit]);
        }
        let mut value = rest.strip_prefix('=').unwrap_or(rest);
        if rest.starts_with([' ', '\t']) {
            value = rest.trim_start_matches([' ', '\t', '=']);
            let gap = &rest[..rest.len() - value.len()];
            let edit = word.edit(gap, if value.is_empty() { "" } else { "=" });
            self.problems.add(Mistake::SpaceInFlag, word, key, &[edit]);
        }
        if let Some(at) = second_option(value) {
            self.problems.add(Mistake::Joined, word, &value[at..], &[]);
            value = value[..at].trim_end_matches([' ', '\t', '\n', '-']);
            self.is_partial = true;
        }
        if let Some(bare) = value.strip_suffix(" \\") {
            self.problems
                .replace(Mistake::StrayBackslash, word, &value[bare.len()..], "");
            value = bare;
        }
        let value = match next {
            Some(next) if matches!(&**next, "true" | "false") || next.starts_with('=') => {
                let value = next.trim_start_matches('=');
                let kind = if next.starts_with('=') {
                    Mistake::SpaceInFlag
                } else {
                    Mistake::DetachedSwitch
                };
                let edit = word.edit_up_to(&next.part(value), "=");
                self.problems.add(kind, word, key, &[edit]);
                next.part(value)
            }
            Some(next) => next.clone(),
            None if rest.is_empty() => Traced::at("true", word.span(key).roughly()),
            None => word.part(value),
        };
        self.push(name, word.part(key), value);
    }
}

fn is_option(word: &str) -> bool {
    let word = word.trim_start();
    let name = word.trim_start_matches(DASHES);
    name.len() < word.len() && name.starts_with(|c: char| c.is_ascii_alphabetic())
}

/// Whether a word is `long-name=value`. A member of etcd, `cp-a=URL`, is not.
fn lacks_dashes(word: &str) -> bool {
    let rest = word.trim_start_matches(|c: char| c.is_ascii_lowercase() || c == '-');
    let name = &word[..word.len() - rest.len()];
    name.contains('-') && rest.starts_with('=') && !rest.contains(":2380")
}

/// Whether a word after an option without `=` is its value. `--controllers -ttl` is a real one.
fn is_value(word: &str) -> bool {
    let is_ambiguous = !word.starts_with("--") && !word.contains('=') && word.len() > 3;
    !is_option(word) || (is_ambiguous && word.starts_with('-') && !word[1..].contains('-'))
}

/// Where `--name=`, or `--name` after a space, starts inside a value.
fn second_option(value: &str) -> Option<usize> {
    let mut starts = value.match_indices("--").map(|(at, _)| at).take(MAX_FLAGS);
    starts.find(|&at| {
        let name = &value[at + 2..];
        let after = name.trim_start_matches(|c: char| c.is_ascii_lowercase() || c == '-');
        let is_apart = value[..at].ends_with(char::is_whitespace);
        // A member list may name `node--a=URL`, so only a name with a dash in it counts there.
        let is_named = after.starts_with('=') && name[..name.len() - after.len()].contains('-');
        name.starts_with(|c: char| c.is_ascii_lowercase()) && (is_apart || is_named)
    })
}
