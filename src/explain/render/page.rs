//! A text under construction: masked, wrapped and coloured as it is written.

use super::mask::{Author, Masker};
use super::wrap::{DEFAULT_WIDTH, wrap};
use crate::format::text::clip;

/// The most bytes of a line before it is wrapped. keepalived's own lines end at 1,024.
const LINE_LIMIT: usize = 2048;

/// Where a text goes.
#[derive(Debug, Clone, Copy)]
pub struct Screen {
    pub(crate) colour: bool,
    pub(crate) width: usize,
}

impl Default for Screen {
    /// A file or a pipe.
    fn default() -> Self {
        Self {
            colour: false,
            width: DEFAULT_WIDTH,
        }
    }
}

pub(super) struct Page<'a> {
    pub(super) masker: &'a Masker,
    screen: Screen,
    out: String,
    column: usize,
}

impl<'a> Page<'a> {
    pub(super) fn new(masker: &'a Masker, screen: Screen) -> Self {
        Self {
            masker,
            screen,
            out: String::new(),
            column: 0,
        }
    }

    /// Writes untrusted text, and ends its line. Every later line is indented, so that none can pass
    /// for a line of the report. A quotation stays whole.
    pub(super) fn prose(&mut self, style: &str, indent: &str, text: &str) {
        for (index, line) in text.split('\n').enumerate() {
            if index > 0 {
                self.paint("", indent);
            }
            let author = Author::Report.of(line);
            let line = self.clean(line, author);
            let lines = match author {
                Author::Quotation => vec![line],
                Author::Report => wrap(&line, self.screen.width, self.column, indent),
            };
            for line in lines {
                self.paint(style, &line);
                self.end_line();
            }
        }
    }

    /// Writes an untrusted line that is to be pasted, and ends it.
    pub(super) fn whole(&mut self, line: &str) {
        self.paint("", &self.clean(line, Author::Report));
        self.end_line();
    }

    /// Writes text that is fixed or already clean. `style` is a terminal's code, or empty.
    pub(super) fn paint(&mut self, style: &str, text: &str) {
        self.column += text.chars().count();
        if self.screen.colour && !style.is_empty() {
            self.out.extend(["\x1b[", style, "m", text, "\x1b[0m"]);
        } else {
            self.out.push_str(text);
        }
    }

    pub(super) fn end_line(&mut self) {
        self.out.push('\n');
        self.column = 0;
    }

    /// Leaves one blank line.
    pub(super) fn gap(&mut self) {
        if !self.out.is_empty() && !self.out.ends_with("\n\n") {
            self.end_line();
        }
    }

    pub(super) fn finish(self) -> String {
        self.out
    }

    fn clean(&self, line: &str, author: Author) -> String {
        clip(&self.masker.clean(&without_tabs(line), author), LINE_LIMIT)
    }
}

pub(super) fn without_tabs(line: &str) -> String {
    line.replace('\t', "    ")
}
