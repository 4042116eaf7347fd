//! The words of a line of haproxy's or nginx's config.

use std::path::Path;
use std::time::Duration;

use crate::format::span::Line;
use crate::node::source::UNKNOWN;

/// The most words of a statement that are read, which is haproxy's own limit.
pub(super) const MAX_WORDS: usize = 64;
/// The most bytes of a word that are kept.
const MAX_WORD: usize = 512;

/// How a program splits its lines.
pub(super) enum Syntax<'a> {
    /// Variables are expanded inside double quotes. The last of a name counts.
    Haproxy(&'a [(String, String)]),
    /// `;`, `{` and `}` are words, and `#` starts a comment only at the start of a word.
    Nginx,
}

/// The line with its comment marked, and its words without their quotes.
pub(super) fn split(
    file: &Path,
    number: usize,
    text: &str,
    syntax: &Syntax,
) -> (Line, Vec<String>) {
    let is_nginx = matches!(syntax, Syntax::Nginx);
    let (mut words, mut word, mut quote) = (Vec::new(), String::new(), None);
    let mut rest = text;
    while let Some(character) = rest.chars().next() {
        if (word.is_empty() || !is_nginx) && character == '#' && quote.is_none() {
            break;
        }
        rest = &rest[character.len_utf8()..];
        match (character, quote, syntax) {
            ('\\', None | Some('"'), _) => {
                let mut after = rest.chars();
                word.extend(after.next());
                rest = after.as_str();
            }
            ('$', Some('"'), Syntax::Haproxy(variables)) => {
                rest = expand(rest, variables, &mut word)
            }
            (_, Some(open), _) if character == open => quote = None,
            ('"' | '\'', None, _) => quote = Some(character),
            (';' | '{' | '}', None, Syntax::Nginx) => {
                words.extend([std::mem::take(&mut word), character.to_string()]);
            }
            (_, None, _) if character.is_whitespace() => {
                words.extend((!word.is_empty()).then(|| std::mem::take(&mut word)));
            }
            _ => word.push(character),
        }
        while word.len() > MAX_WORD {
            word.pop();
        }
        if !is_nginx && words.len() >= MAX_WORDS {
            rest = "";
        }
    }
    words.push(word);
    words.retain(|word| !word.is_empty());
    let line = Line::new(file, number, text).with_comment_at(text.len() - rest.len());
    (line, words)
}

/// Appends the value of `NAME`, `{NAME}` or `{NAME-default}`, and returns the text after it.
fn expand<'a>(text: &'a str, variables: &[(String, String)], word: &mut String) -> &'a str {
    let length = text.find(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    let braced = text
        .strip_prefix('{')
        .map(|inner| inner.split_once('}').unwrap_or((inner, "")));
    let (reference, rest) = braced.unwrap_or(text.split_at(length.unwrap_or(text.len())));
    let (name, default) = match reference.split_once('-') {
        Some((name, default)) => (name, Some(default)),
        None => (reference, None),
    };
    let set = variables.iter().rfind(|(known, _)| known == name);
    match set.map(|(_, value)| value.as_str()).or(default) {
        Some(value) => word.extend(value.chars().take(MAX_WORD)),
        // Whatever starts the program may set it.
        None => word.push(UNKNOWN),
    }
    rest
}

/// A time such as `30s`. A bare number has the program's own unit.
pub(super) fn duration(word: &str, bare_unit: &str) -> Option<Duration> {
    let is_bare = word.ends_with(|c: char| c.is_ascii_digit());
    humantime::parse_duration(&[word, if is_bare { bare_unit } else { "" }].concat()).ok()
}
