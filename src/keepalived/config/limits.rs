//! Bounds on what a configuration may cost. keepalived has none, and may loop past these.

use std::fmt;

use crate::format::text::size;
use crate::node::glob::Exhausted;

/// keepalived's line buffer, without the terminating NUL.
pub(crate) const MAX_LINE: usize = 1023;
/// All files together.
pub(crate) const MAX_BYTES: usize = 4 << 20;
/// Files opened.
pub(crate) const MAX_FILES: usize = 1024;
/// Includes, repetitions and definitions inside one another.
pub(crate) const MAX_DEPTH: usize = 32;
/// Bytes produced or compared by expansions and globs.
pub(crate) const MAX_EXPANSION: usize = 8 << 20;
/// Each of: definitions, `@` ids, scripts, instances, sync groups.
pub(crate) const MAX_NAMES: usize = 1024;
/// Addresses, group members and tracked scripts together.
pub(crate) const MAX_ENTRIES: usize = 4096;
/// The words of all `script` lines together.
pub(crate) const MAX_COMMAND_WORDS: usize = 32 << 10;
/// Problems beyond this many are not recorded, unless one is the first that is fatal.
pub(crate) const MAX_PROBLEMS: usize = 50;

/// A bound that a configuration exceeds.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Limit {
    Bytes,
    Files,
    IncludeLoop,
    Depth,
    Expansion,
    Names,
    Entries,
    CommandWords,
}

impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bytes => write!(f, "the files exceed the limit of {}", size(MAX_BYTES)),
            Self::Files => write!(f, "includes exceed the limit of {MAX_FILES} files"),
            Self::IncludeLoop => f.write_str("this include leads back to a file that includes it"),
            Self::Depth => write!(
                f,
                "includes and expansions nest beyond the limit of {MAX_DEPTH} levels"
            ),
            Self::Expansion => write!(
                f,
                "definitions, repetitions and globs expand beyond the limit of {}",
                size(MAX_EXPANSION)
            ),
            Self::Names => write!(f, "names of one kind exceed the limit of {MAX_NAMES}"),
            Self::CommandWords => write!(
                f,
                "the commands exceed the limit of {MAX_COMMAND_WORDS} words"
            ),
            Self::Entries => write!(
                f,
                "addresses, group members and tracked scripts exceed the limit of {MAX_ENTRIES}"
            ),
        }
    }
}

impl From<Exhausted> for Limit {
    fn from(_: Exhausted) -> Self {
        Self::Expansion
    }
}

/// Fails if a list of `length` names has no room for another.
pub(super) fn room_for_name(length: usize) -> Result<(), Limit> {
    if length >= MAX_NAMES {
        return Err(Limit::Names);
    }
    Ok(())
}

/// A count of the entries of lists, held to [`MAX_ENTRIES`].
#[derive(Debug, Default)]
pub(super) struct Entries(usize);

impl Entries {
    pub(crate) fn add(&mut self, count: usize) -> Result<(), Limit> {
        self.0 += count;
        if self.0 > MAX_ENTRIES {
            return Err(Limit::Entries);
        }
        Ok(())
    }
}
