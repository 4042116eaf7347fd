//! Text that remembers where each of its characters was written, through quoting and expansion.

use std::ops::{Deref, Range};
use std::path::{Path, PathBuf};
use std::{fmt, io};

use super::root::Root;
use crate::format::span::{Change, Edit, Line, Span};
use crate::format::text::decode;

/// The largest unit, environment file, manifest or configuration file that is read.
pub(crate) const MAX_FILE: usize = 128 << 10;
/// The most text that is kept from all of them together.
pub(crate) const MAX_TOTAL: usize = 1 << 20;
/// The most words in all of them together. Each costs a reader some hundred bytes, however short.
const MAX_WORDS: usize = 40_000;
/// Stands for text that only the running system knows, such as a shell's `$(nproc)`.
pub(crate) const UNKNOWN: char = '\u{fffc}';
/// [`UNKNOWN`] as a string.
pub(crate) const UNKNOWN_TEXT: &str = "\u{fffc}";

/// The files that were read, laid end to end so that one number names a byte of any.
#[derive(Debug, Clone, Default)]
pub struct Sources {
    files: Vec<File>,
    words: usize,
}

#[derive(Debug, Clone)]
struct File {
    path: PathBuf,
    text: String,
    base: usize,
}

/// Bytes of [`Sources`]. With no `end` only the place is known; the default is nowhere.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Extent {
    start: u32,
    end: u32,
}

/// A string with an [`Extent`] for each byte.
#[derive(Debug, Clone, Default)]
pub struct Traced {
    text: String,
    spans: Vec<Extent>,
}

/// New text for some bytes. [`Sources::edit`] makes an [`Edit`] of those on one line.
#[derive(Debug, Clone)]
pub struct Splice {
    span: Extent,
    with: String,
}

impl Sources {
    /// Reads a file of at most [`MAX_FILE`] bytes.
    pub(crate) fn read(&mut self, root: &Root, path: &Path) -> io::Result<Traced> {
        self.add_within_limits(path, &root.read(path, MAX_FILE)?)
    }

    /// Reads a file for Go's YAML parser, which follows a byte order mark to UTF-16.
    pub(crate) fn read_yaml(&mut self, root: &Root, path: &Path) -> io::Result<Traced> {
        self.add_within_limits(path, decode(&root.read(path, MAX_FILE)?).as_bytes())
    }

    fn add_within_limits(&mut self, path: &Path, bytes: &[u8]) -> io::Result<Traced> {
        let words = bytes
            .split(u8::is_ascii_whitespace)
            .filter(|word| !word.is_empty())
            .count();
        if self.end() + bytes.len() > MAX_TOTAL || self.words + words > MAX_WORDS {
            return Err(io::Error::other("the files together are past the limit"));
        }
        self.words += words;
        Ok(self.add(path, bytes))
    }

    /// Takes bytes as the contents of `path`. Whatever is not UTF-8 becomes U+FFFD.
    pub fn add(&mut self, path: &Path, bytes: &[u8]) -> Traced {
        let text = String::from_utf8_lossy(bytes).into_owned();
        let base = self.end() + 1;
        let span = |at: usize| Extent {
            start: at as u32,
            end: at as u32 + 1,
        };
        let traced = Traced {
            text: text.clone(),
            spans: (base..base + text.len()).map(span).collect(),
        };
        let path = path.to_owned();
        self.files.push(File { path, text, base });
        traced
    }

    /// The line on which `text` starts; `None` if it is empty or came from no file.
    pub fn locate(&self, text: &Traced) -> Option<Span> {
        let first = text.spans.first()?.start as usize;
        let (file, line) = self.line_at(first)?;
        let start = first - file.base;
        let ends = text.spans.iter().map(|span| span.end as usize);
        let here = ends.filter(|end| (first..=file.base + line.end).contains(end));
        let end = here.max().map_or(start, |end| end - file.base);
        let number = 1 + file.text[..line.start].matches('\n').count();
        let within = start - line.start..end.saturating_sub(line.start);
        Some(Line::new(&*file.path, number, &file.text[line]).span(within))
    }

    /// The line of `text` with the edits made; `None` unless they all fall in order on that line.
    pub fn corrected(&self, text: &Traced, edits: &[Splice]) -> Option<String> {
        let (file, line) = self.line_at(text.spans.first()?.start as usize)?;
        let mut corrected = String::new();
        let mut copied = line.start;
        for edit in edits {
            let start = (edit.span.start as usize).checked_sub(file.base)?;
            corrected += file.text.get(copied..start)?;
            corrected += &edit.with;
            copied = (edit.span.end as usize).checked_sub(file.base + start)? + start;
        }
        corrected += file.text.get(copied..line.end)?;
        (!edits.is_empty()).then_some(corrected)
    }

    /// The change to the line of `text` that makes these edits. A line with nothing left is deleted.
    pub(crate) fn edit(&self, text: &Traced, edits: &[Splice]) -> Option<Edit> {
        let (corrected, line) = (self.corrected(text, edits)?, self.locate(text)?.line);
        let change = match corrected.trim() {
            "\\" | "-" | "- \"\"" | "- ''" => Change::Delete,
            _ => Change::Replace(corrected),
        };
        Some(Edit { line, change })
    }

    fn line_at(&self, at: usize) -> Option<(&File, Range<usize>)> {
        let file = self.files.iter().rfind(|file| file.base <= at)?;
        let (before, after) = file.text.as_bytes().split_at_checked(at - file.base)?;
        let start = before.iter().rposition(|&b| b == b'\n');
        let length = after.iter().position(|&b| b == b'\n' || b == b'\r');
        let end = before.len() + length.unwrap_or(after.len());
        Some((file, start.map_or(0, |newline| newline + 1)..end))
    }

    fn end(&self) -> usize {
        let last = self.files.last();
        last.map_or(0, |file| file.base + file.text.len())
    }
}

impl Extent {
    fn splice(self, with: &str) -> Splice {
        let with = with.to_owned();
        Splice { span: self, with }
    }

    /// From the start of this span to the end of a later one.
    pub(crate) fn to(self, last: Self) -> Self {
        Self {
            start: self.start,
            end: if self.end == 0 { 0 } else { last.end },
        }
    }

    /// The same place, for text that is not spelled there and so cannot be edited there.
    pub(crate) fn roughly(self) -> Self {
        Self { end: 0, ..self }
    }

    /// Whether `next` was written straight after this.
    pub(crate) fn adjoins(self, next: Self) -> bool {
        self.end == next.start
    }
}

impl Traced {
    /// Text that stands wholly at one place.
    pub(crate) fn at(text: &str, span: Extent) -> Self {
        Self {
            text: text.to_owned(),
            spans: vec![span; text.len()],
        }
    }

    /// Text that comes from no file.
    pub fn unplaced(text: &str) -> Self {
        Self::at(text, Extent::default())
    }

    /// Appends a character that was written at `span`.
    pub(crate) fn push(&mut self, c: char, span: Extent) {
        self.text.push(c);
        self.spans.resize(self.text.len(), span);
    }

    /// Appends `other`.
    pub(crate) fn append(&mut self, other: &Self) {
        self.text += &other.text;
        self.spans.extend_from_slice(&other.spans);
    }

    /// Appends `part`, a slice of `whole`.
    pub(crate) fn append_part(&mut self, whole: &Self, part: &str) {
        self.text += part;
        self.spans.extend(&whole.spans[whole.range_of(part)]);
    }

    /// A slice of this text, as `trim` or `split` give them, with its places.
    pub(crate) fn part(&self, part: &str) -> Self {
        let mut traced = Self::default();
        traced.append_part(self, part);
        traced
    }

    /// Where a slice of this text was written. An empty one lies just after what precedes it.
    pub(crate) fn span(&self, part: &str) -> Extent {
        let range = self.range_of(part);
        let before = range.start.checked_sub(1).map(|at| self.spans[at]);
        match (&self.spans[range], before, self.spans.first()) {
            ([first, .., last], ..) => first.to(*last),
            ([only], ..) => *only,
            ([], Some(before), _) if before.end == 0 => before,
            ([], Some(Extent { end, .. }), _) => Extent { start: end, end },
            ([], None, Some(first)) => Extent {
                start: first.start,
                end: first.start.min(first.end),
            },
            ([], None, None) => Extent::default(),
        }
    }

    /// The edit that puts `with` in place of a slice of this text.
    pub(crate) fn edit(&self, part: &str, with: &str) -> Splice {
        self.span(part).splice(with)
    }

    /// The edit that adds `with` just after a slice of this text.
    pub(crate) fn edit_after(&self, part: &str, with: &str) -> Splice {
        self.edit(&part[part.len()..], with)
    }

    /// The edit that puts `with` in place of whatever is written between this text and `next`.
    pub(crate) fn edit_up_to(&self, next: &Self, with: &str) -> Splice {
        let after = self.span(&self[self.len()..]);
        after.to(next.span(&next[..0])).splice(with)
    }

    /// The edit that deletes this text, `last`, and whatever is written between them.
    pub(crate) fn delete_through(&self, last: &Self) -> Splice {
        let (start, end) = (self.span(self), last.span(last));
        // The value of a switch is not spelled out.
        let span = if end.end == 0 { start } else { start.to(end) };
        span.splice("")
    }

    /// Whether all of it is known; see [`UNKNOWN`].
    pub(crate) fn is_known(&self) -> bool {
        !self.text.contains(UNKNOWN)
    }

    /// Where a slice of this text starts in it.
    pub(crate) fn offset(&self, part: &str) -> usize {
        part.as_ptr() as usize - self.text.as_ptr() as usize
    }

    fn range_of(&self, part: &str) -> Range<usize> {
        let start = self.offset(part);
        start..start + part.len()
    }
}

impl fmt::Display for Traced {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.text.fmt(f)
    }
}

impl Deref for Traced {
    type Target = str;

    fn deref(&self) -> &str {
        &self.text
    }
}

/// Splits off the first character; both halves are empty at the end.
pub(crate) fn split_first(text: &str) -> (&str, &str) {
    text.split_at(text.chars().next().map_or(0, char::len_utf8))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_joined_from_two_files_is_corrected_in_the_right_one() {
        let mut sources = Sources::default();
        let unit = sources.add(Path::new("/unit"), b"\nrun --url=");
        let variables = sources.add(Path::new("/env"), "#é\n\nURL=\"ftp://a\"\r\n".as_bytes());
        let mut word = unit.part(&unit[5..]);
        word.append_part(&variables, &variables[10..17]);
        assert_eq!(&*word, "--url=ftp://a");
        assert_eq!(sources.locate(&word).unwrap().text(), "--url=");

        let url = word.part(&word[6..]);
        let location = sources.locate(&url).unwrap();
        assert_eq!(
            (&*location.line.file, location.line.number),
            (Path::new("/env"), 3)
        );
        let edits = [url.edit(&url[..3], "http"), url.edit_after(&url, ":1")];
        let corrected = sources.corrected(&url, &edits);
        assert_eq!(corrected.as_deref(), Some("URL=\"http://a:1\""));
        assert_eq!(sources.corrected(&word, &edits), None);
    }

    #[test]
    fn text_that_is_not_spelled_out_has_a_line_and_no_correction() {
        let mut sources = Sources::default();
        let file = sources.add(Path::new("/unit"), b"\n%p");
        let name = Traced::at("etcd", file.span(&file[1..]).roughly());
        assert_eq!(sources.locate(&name).unwrap().line.number, 2);
        for edit in [name.edit(&name, "x"), name.edit_after(&name, "x")] {
            assert_eq!(sources.corrected(&name, &[edit]), None);
        }
        assert_eq!(sources.locate(&Traced::at("x", Extent::default())), None);
    }
}
