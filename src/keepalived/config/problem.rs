//! Lines that keepalived would not read as their author meant.

use std::io;
use std::path::PathBuf;

use super::keywords::{DECISIVE, decisive};
use super::limits::MAX_PROBLEMS;
use super::line::Line;
use super::words::{in_ascii, look_alike};
use crate::keepalived::version::Version;

/// A line that keepalived misreads.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct MisreadLine {
    /// The line.
    pub line: Line,
    pub(crate) kind: ProblemKind,
    /// Whether keepalived exits or crashes over it.
    pub(crate) fatal: bool,
    /// The keywords that bear on failover and are lost because of it.
    pub(crate) lost: Vec<&'static str>,
}

/// What is wrong with a line.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum ProblemKind {
    /// The file starts with a byte order mark, which sticks to the first word.
    ByteOrderMark,
    /// The line overflows keepalived's buffer.
    LongLine,
    /// A quote is never closed.
    OpenQuote,
    /// The first word means nothing in this block.
    UnknownKeyword {
        word: String,
        /// The block that keepalived is reading; `None` is the top level.
        block: Option<&'static str>,
        /// What to write in its place: the keyword that it resembles, and any value that stuck to it.
        meant: Option<String>,
    },
    /// The line has this character, which only looks like one that keepalived knows.
    LookAlike(char),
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
        keyword: String,
        word: String,
        expected: &'static str,
        /// What keepalived takes instead; `None` if it drops the line.
        used: Option<i64>,
    },
    /// An address that keepalived drops.
    BadAddress {
        word: String,
        expected: &'static str,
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
    /// This included file or directory cannot be read here, though keepalived may read it.
    Unreadable(PathBuf, io::ErrorKind),
}

impl MisreadLine {
    pub(super) fn new(line: &Line, kind: ProblemKind) -> Self {
        Self {
            line: line.clone(),
            kind,
            fatal: false,
            lost: Vec::new(),
        }
    }

    /// The keywords that are lost, and those that a part which was not read may have held.
    pub(crate) fn may_have_lost(&self) -> Vec<&'static str> {
        let mut lost = self.lost.clone();
        match self.kind {
            ProblemKind::MissingInclude(_) | ProblemKind::SkippedFile(_) => {
                lost.extend(DECISIVE.split(' '));
            }
            ProblemKind::MissingBrace | ProblemKind::LookAlike(_) => {
                let code = in_ascii(self.line.code());
                lost.extend(code.split_whitespace().find_map(decisive));
            }
            _ => {}
        }
        lost
    }

    pub(super) fn fatal_if(mut self, fatal: bool) -> Self {
        self.fatal = fatal;
        self
    }

    pub(super) fn lose(&mut self, keyword: Option<&'static str>) {
        if let Some(keyword) = keyword
            && !self.lost.contains(&keyword)
        {
            self.lost.push(keyword);
        }
    }

    fn lose_as_well(&mut self, other: &Self) {
        for keyword in &other.lost {
            self.lose(Some(keyword));
        }
    }
}

/// The problems found so far, without those that only repeat an earlier one.
#[derive(Debug, Default)]
pub(super) struct Problems {
    pub(crate) list: Vec<MisreadLine>,
    /// Whether the last problem has put the blocks out of step. Until the next top-level block,
    /// further complaints would only repeat it.
    pub(crate) derailed: bool,
}

impl Problems {
    /// Records a problem. A line gets only its first, made fatal if a later one is.
    pub(crate) fn report(&mut self, mut problem: MisreadLine) {
        let is_odd = |c: &char| look_alike(*c).is_some();
        if let ProblemKind::UnknownKeyword { .. }
        | ProblemKind::BadAddress { .. }
        | ProblemKind::MissingValue(_) = problem.kind
            && let Some(odd) = problem.line.code().chars().find(is_odd)
        {
            problem.kind = ProblemKind::LookAlike(odd);
        }
        let is_first_fatal = problem.fatal && !self.list.iter().any(|known| known.fatal);
        let on_same_line = |known: &&mut MisreadLine| known.line.is_same_place(&problem.line);
        if let Some(known) = self.list.iter_mut().rev().find(on_same_line) {
            known.fatal |= problem.fatal;
            known.lose_as_well(&problem);
        } else if !self.is_full() || is_first_fatal {
            self.list.push(problem);
        }
    }

    /// Records a problem, or adds what it loses to the one that put the blocks out of step.
    pub(crate) fn report_unless_derailed(&mut self, problem: MisreadLine) {
        match self.list.last_mut() {
            Some(cause) if self.derailed => cause.lose_as_well(&problem),
            _ => self.report(problem),
        }
    }

    pub(crate) fn is_full(&self) -> bool {
        self.list.len() >= MAX_PROBLEMS
    }
}
