//! Places in the files that are read, and edits to them. Every reader gives these types.

use std::fmt;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

/// A line of a file, as written.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Line {
    /// The path as the node sees it, without any `--root` prefix.
    pub(crate) file: Arc<Path>,
    /// Counted from 1; 0 stands for the file as a whole.
    pub number: usize,
    /// The text before any expansion, without the line ending. It is empty if it was not read.
    pub text: Arc<str>,
    /// Where the comment starts, or the length of the text.
    comment: usize,
}

/// A part of a line.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Span {
    /// The whole line.
    pub line: Line,
    /// Bytes of the line's text. If there are none, the span stands for the line as a whole.
    range: Range<usize>,
}

/// A change to a file, by whole lines, as a person makes it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Edit {
    pub(crate) line: Line,
    pub(crate) change: Change,
}

/// What happens to the line of an [`Edit`].
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Change {
    Replace(String),
    /// Below line 0 is the top of the file.
    InsertBelow(String),
    Delete,
}

impl Line {
    pub(crate) fn new(file: impl Into<Arc<Path>>, number: usize, text: &str) -> Self {
        Self {
            file: file.into(),
            number,
            text: text.into(),
            comment: text.len(),
        }
    }

    /// The same line, whose comment starts at this byte.
    pub(crate) fn with_comment_at(mut self, start: usize) -> Self {
        if self.text.is_char_boundary(start) {
            self.comment = start;
        }
        self
    }

    /// Another line of the same file, known by its number alone.
    pub(crate) fn numbered(&self, number: usize) -> Self {
        Self::new(self.file.clone(), number, "")
    }

    /// The text without its comment.
    pub(crate) fn code(&self) -> &str {
        &self.text[..self.comment]
    }

    /// Whether this line comes before `other` in the same file.
    pub(crate) fn is_above(&self, other: &Self) -> bool {
        self.file == other.file && self.number < other.number
    }

    /// Whether both have the same file and number, whatever their text.
    pub(crate) fn is_same_place(&self, other: &Self) -> bool {
        self.file == other.file && self.number == other.number
    }

    /// These bytes of the line, or else the line as a whole.
    pub(crate) fn span(&self, range: Range<usize>) -> Span {
        let is_valid = self.text.get(range.clone()).is_some();
        Span {
            line: self.clone(),
            range: if is_valid { range } else { 0..0 },
        }
    }

    /// Where `text` stands outside the comment. A whole word is preferred to a part of a longer one.
    pub(crate) fn find(&self, text: &str) -> Option<Span> {
        let code = self.code();
        let is_whole = |&start: &usize| {
            let is_in_word = |c: char| c.is_alphanumeric() || c == '_';
            !code[..start].ends_with(is_in_word)
                && !code[start + text.len()..].starts_with(is_in_word)
        };
        let first = code.find(text).filter(|_| !text.is_empty())?;
        let mut starts = code.match_indices(text).map(|(start, _)| start);
        let start = starts.find(is_whole).unwrap_or(first);
        Some(self.span(start..start + text.len()))
    }
}

impl Span {
    /// A file as a whole.
    pub(crate) fn file(file: impl AsRef<Path>) -> Self {
        (&Line::new(file.as_ref(), 0, "")).into()
    }

    /// A word of a line, or the line as a whole if the word is not spelled out there.
    pub(crate) fn marked(line: &Line, word: &str) -> Self {
        line.find(word).unwrap_or_else(|| line.into())
    }

    /// The part of the line; empty for the line as a whole.
    pub fn text(&self) -> &str {
        &self.line.text[self.range.clone()]
    }

    /// The whole line, with `new` in place of this part.
    pub(crate) fn replaced(&self, new: &str) -> String {
        let text = &self.line.text;
        [&text[..self.range.start], new, &text[self.range.end..]].concat()
    }
}

/// The file after the edit; `None` if the file does not have the edit's line as it was read.
pub(crate) fn apply(Edit { line, change }: &Edit, file: &[u8]) -> Option<Vec<u8>> {
    let mut lines: Vec<&[u8]> = file.split(|&byte| byte == b'\n').collect();
    let index = line.number.checked_sub(1);
    if let Some(index) = index {
        // Some readers drop a byte-order mark.
        let bare = |text: &str| text.trim_start_matches('\u{feff}').trim().to_owned();
        let written = String::from_utf8_lossy(lines.get(index)?);
        if !line.text.is_empty() && bare(&written) != bare(&line.text) {
            return None;
        }
    }
    match change {
        Change::Replace(text) => lines[index?] = text.as_bytes(),
        Change::InsertBelow(text) => lines.insert(line.number, text.as_bytes()),
        Change::Delete => drop(lines.remove(index?)),
    }
    Some(lines.join(&b'\n'))
}

impl From<&Line> for Span {
    fn from(line: &Line) -> Self {
        line.span(0..0)
    }
}

impl From<Line> for Span {
    fn from(line: Line) -> Self {
        Self { line, range: 0..0 }
    }
}

impl fmt::Display for Line {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.number {
            0 => write!(f, "{}", self.file.display()),
            number => write!(f, "{}:{number}", self.file.display()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_edit_applies_only_to_the_line_that_it_was_made_for() {
        let edited = |number, text, change| {
            let line = Line::new(Path::new("/f"), number, text);
            apply(&Edit { line, change }, b"a\r\nb and more\n")
                .map(|file| String::from_utf8(file).unwrap())
        };
        assert_eq!(edited(1, "a", Change::Delete).unwrap(), "b and more\n");
        assert_eq!(
            edited(0, "", Change::InsertBelow("c".into())).unwrap(),
            "c\na\r\nb and more\n"
        );
        assert_eq!(
            edited(2, "b and more", Change::Replace("c".into())).unwrap(),
            "a\r\nc\n"
        );
        assert_eq!(edited(2, "b and...", Change::Replace("c".into())), None);
        assert_eq!(edited(9, "", Change::Delete), None);
    }

    #[test]
    fn a_word_is_found_whole_and_never_in_a_comment() {
        let line = Line::new(Path::new("/f"), 1, "eth01 eth0 # no_track").with_comment_at(11);
        assert_eq!(
            line.find("eth0").unwrap().replaced("lo"),
            "eth01 lo # no_track"
        );
        assert_eq!(line.find("01").unwrap().text(), "01");
        assert_eq!(line.find("no_track"), None);
        assert_eq!(line.find(""), None);
    }
}
