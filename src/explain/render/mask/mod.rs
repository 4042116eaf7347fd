//! Keeps secrets and control characters out of everything that `explain` prints.

mod names;
mod shapes;

use std::collections::HashSet;

use crate::format::secret::{HIDDEN, hide};
use crate::format::text::escape;

/// More values than this are not remembered. Their own lines are masked all the same.
const MAX_VALUES: usize = 200;

/// Masks lines. A value that is a secret in one line is masked in every other.
#[derive(Debug, Default)]
pub(crate) struct Masker {
    values: Vec<String>,
}

/// Who wrote a line.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Author {
    /// The report's own words, which may hold pieces of a file.
    Report,
    /// A line of a file, an argument or a script's output.
    Quotation,
}

impl Author {
    /// The author of one line of a text by this author.
    pub(super) fn of(self, line: &str) -> Self {
        if line.starts_with("> ") {
            Self::Quotation
        } else {
            self
        }
    }
}

impl Masker {
    /// Remembers the secrets of a text: a part of the report, or a script that was replayed.
    pub(super) fn learn(&mut self, text: &str) {
        for line in text.lines() {
            for secret in shapes::secrets(line) {
                self.remember(&line[secret]);
            }
        }
        // A variable is a secret too, if the text uses it where a secret belongs.
        let names: HashSet<_> = text.lines().flat_map(shapes::secret_variables).collect();
        for (left, right) in text.lines().filter_map(|line| line.split_once('=')) {
            let name = left.trim_end().rsplit([' ', '\t', '$']).next();
            if name.is_some_and(|name| names.contains(name)) {
                self.remember(right.trim().trim_matches(['"', '\'']));
            }
        }
    }

    fn remember(&mut self, value: &str) {
        // A user and a password, or the parameters of a query, may turn up alone.
        let pairs = value.split('&');
        let parts = pairs.filter_map(|pair| Some(pair.split_once([':', '='])?.1));
        let words = value.split([' ', '\t']);
        let words = words.filter(|word| !is_ordinary_word(word));
        for value in parts.chain(words).chain([value]) {
            let is_value =
                value.len() > 1 && !value.starts_with(['$', '/']) && !value.contains(HIDDEN);
            let is_new = !self.values.iter().any(|known| known == value);
            if is_value && is_new && self.values.len() < MAX_VALUES {
                self.values.push(value.to_owned());
            }
        }
    }

    /// A text with each line cleaned, and a space for each tab.
    pub(super) fn clean_lines(&self, text: &str, author: Author) -> String {
        let clean = |line: &str| self.clean(&line.replace('\t', " "), author.of(line));
        text.split('\n').map(clean).collect::<Vec<_>>().join("\n")
    }

    /// One line, with its secrets masked and its control characters escaped.
    pub(super) fn clean(&self, line: &str, author: Author) -> String {
        let mut secrets = shapes::secrets(line);
        for value in &self.values {
            let is_ordinary = is_ordinary_word(value);
            if is_ordinary && author == Author::Report {
                continue;
            }
            let joins = |c: char| c.is_alphanumeric() || is_ordinary && "/._-".contains(c);
            for (start, _) in line.match_indices(value.as_str()) {
                let end = start + value.len();
                if !line[..start].ends_with(joins) && !line[end..].starts_with(joins) {
                    secrets.push(start..end);
                }
            }
        }
        secrets.sort_by_key(|secret| secret.start);
        escape(&hide(line, &secrets))
    }
}

/// Masking a password such as `42` or `keepalived` in the report's own words would spoil them, and reveal it.
fn is_ordinary_word(value: &str) -> bool {
    let is_number = value.len() <= 5 && value.bytes().all(|byte| byte.is_ascii_digit());
    is_number
        || value.len() < 4
        || value.len() <= 10 && value.bytes().all(|byte| byte.is_ascii_lowercase())
}

/// A line that stands alone, masked and escaped.
pub(crate) fn clean(line: &str) -> String {
    Masker::default().clean(line, Author::Report)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_characters_are_escaped() {
        assert_eq!(clean("a\x1b[2J\r"), r"a\u001b[2J\r");
    }

    #[test]
    fn a_value_that_is_masked_once_is_masked_everywhere() {
        let mut masker = Masker::default();
        masker.learn("P='s3 cr3t'\ncurl -u \"admin:$P\" https://me:0ther@host");
        masker.learn("$x=hunter2\nauth_pass $x");
        let shown = masker.clean("+ P='s3 cr3t' 0ther $x=hunter2 hunter22", Author::Report);
        assert_eq!(shown, "+ P='***' *** $x=*** hunter22");
    }

    #[test]
    fn an_ordinary_word_is_masked_only_where_it_is_quoted() {
        let mut masker = Masker::default();
        masker.learn("auth_pass keepalived");
        let line = "reload keepalived /etc/keepalived/a";
        assert_eq!(masker.clean(line, Author::Report), line);
        assert_eq!(
            masker.clean(line, Author::Quotation),
            "reload *** /etc/keepalived/a"
        );
    }
}
