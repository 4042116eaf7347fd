//! Lines that keepalived would not read as their author meant.

use std::io;
use std::path::PathBuf;

use super::model::Line;
use crate::keepalived::version::Version;

/// A line that keepalived misreads.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Problem {
    /// The line.
    pub line: Line,
    /// What is wrong with it.
    pub kind: ProblemKind,
    /// Whether keepalived exits or crashes over it.
    pub fatal: bool,
    /// The keywords that bear on failover and are lost because of it.
    pub lost: Vec<&'static str>,
}

/// What is wrong with a line.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum ProblemKind {
    /// The file starts with a byte order mark, which sticks to the first word.
    ByteOrderMark,
    /// The line overflows keepalived's buffer.
    LongLine,
    /// A quote is never closed.
    OpenQuote,
    /// The first word means nothing in this block.
    UnknownKeyword {
        /// The word.
        word: String,
        /// The block that keepalived is reading; `None` is the top level.
        block: Option<&'static str>,
        /// The keyword that it resembles.
        meant: Option<&'static str>,
    },
    /// This syntax came with a later version.
    TooNew(String, Version),
    /// The block that opens here is not closed.
    Unclosed,
    /// No `{` follows the keyword of a block.
    MissingBrace,
    /// A brace that belongs to no block.
    StrayBrace,
    /// A keyword lacks its operand.
    MissingValue(String),
    /// An operand is not read as it is written.
    BadValue {
        /// The operand.
        word: String,
        /// What would be valid.
        expected: &'static str,
        /// What keepalived takes instead; `None` if it drops the line.
        used: Option<i64>,
    },
    /// The name was taken at this earlier line, which wins.
    Duplicate(Line),
    /// This `${NAME}` has no definition, so its braces are taken for a block's.
    Undefined(String),
    /// A `~SEQ` or `~LST` that cannot be expanded.
    BadRepetition,
    /// An `include` of this pattern finds no file.
    MissingInclude(String),
    /// This file is executable or not a regular file, so keepalived skips it.
    SkippedFile(PathBuf),
    /// We cannot read this included file or directory, though keepalived may.
    Unreadable(PathBuf, io::ErrorKind),
}

impl Problem {
    pub(super) fn new(line: &Line, kind: ProblemKind) -> Self {
        Self {
            line: line.clone(),
            kind,
            fatal: false,
            lost: Vec::new(),
        }
    }

    pub(super) fn fatal_if(mut self, fatal: bool) -> Self {
        self.fatal = fatal;
        self
    }

    pub(super) fn lose(&mut self, keyword: Option<&'static str>) {
        self.lost
            .extend(keyword.filter(|keyword| !self.lost.contains(keyword)));
    }
}
