//! Lines of a configuration, and values that remember theirs.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

/// A line of a file, as written.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Line {
    /// The path as the node sees it.
    pub(crate) file: Arc<Path>,
    /// Counted from 1; 0 stands for the file as a whole.
    pub number: usize,
    /// The text before any expansion, without the line ending.
    pub(crate) text: Arc<str>,
}

impl Line {
    /// Whether this line comes before `other` in the same file.
    pub(crate) fn is_above(&self, other: &Self) -> bool {
        self.file == other.file && self.number < other.number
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

/// A value and the line that set it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Setting<T> {
    /// The value as keepalived understands it.
    pub value: T,
    /// The line that sets the value.
    pub(crate) line: Line,
}

/// A value that keepalived supplies when no line sets it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Defaulted<T> {
    /// The value that keepalived uses.
    pub value: T,
    /// The line that sets the value; `None` for the default.
    pub(crate) line: Option<Line>,
}

impl<T> Defaulted<T> {
    pub(super) fn unset(value: T) -> Self {
        Self { value, line: None }
    }
}

impl<T> From<Setting<T>> for Defaulted<T> {
    fn from(setting: Setting<T>) -> Self {
        Self {
            value: setting.value,
            line: Some(setting.line),
        }
    }
}
