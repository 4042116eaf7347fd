//! The state file: one line of JSON that starts with its format's version.
//!
//! A release may add fields under the same version. What earlier releases stored must keep opening.

use std::path::Path;
use std::time::Instant;
use std::{fmt, io};

use serde::{Deserialize, Serialize};

use super::State;
use crate::format::json;
use crate::format::text::size;
use crate::report::replace::{FileSignature, Replacement};
use crate::sys::identity;

/// The largest state file. A usual one is under 3 KiB.
pub(crate) const MAX_STATE: usize = 64 << 10;
const VERSION: u64 = 1;
const KIND: FileSignature = FileSignature {
    name: "a state file",
    extension: "state",
    opening: "{\"apicheck_state_version\":",
    read: MAX_STATE + 1,
};

/// The version of a state file's format; by default, the one that this release writes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Format(u64);

impl Default for Format {
    fn default() -> Self {
        Self(VERSION)
    }
}

/// What every format has.
#[derive(Deserialize)]
struct Header {
    #[serde(rename = "apicheck_state_version")]
    format: Format,
}

/// Why a file is no [`State`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum StateError {
    /// It is larger than [`MAX_STATE`].
    TooLarge,
    /// It is damaged, or something else altogether.
    Damaged,
    /// A later release wrote it, in this version of the format.
    Newer(u64),
}

/// The state file, locked until it is saved or dropped.
pub(crate) struct Store<'a>(Replacement<'a>);

impl<'a> Store<'a> {
    /// A file that is absent, damaged or written by a stranger gives an empty memory.
    pub(crate) fn open(path: &'a Path, deadline: Instant) -> io::Result<(Self, State)> {
        let (replacement, old) = Replacement::begin(path, &KIND, deadline)?;
        let state = match old.map(|old| (State::parse(&old.bytes), old.owner)) {
            Some((Err(newer @ StateError::Newer(_)), _)) => {
                return Err(io::Error::other(newer.to_string()));
            }
            Some((Ok(state), owner)) if owner == 0 || owner == identity::uid() => state,
            _ => State::default(),
        };
        Ok((Self(replacement), state))
    }

    pub(crate) fn save(self, state: &State) -> io::Result<()> {
        self.0.commit(&state.render())
    }
}

impl State {
    /// Reads a state file's contents.
    pub fn parse(bytes: &[u8]) -> Result<Self, StateError> {
        if bytes.len() > MAX_STATE {
            return Err(StateError::TooLarge);
        }
        let text = str::from_utf8(bytes).map_err(|_| StateError::Damaged)?;
        let state = serde_json::from_str::<Self>(text);
        let format = match &state {
            Ok(state) => Ok(state.format),
            // A newer format may have other members.
            Err(_) => serde_json::from_str::<Header>(text).map(|header| header.format),
        };
        match format {
            Ok(Format(VERSION)) => state.map_err(|_| StateError::Damaged),
            Ok(Format(version)) if version > VERSION => Err(StateError::Newer(version)),
            _ => Err(StateError::Damaged),
        }
    }

    /// The file's contents.
    pub fn render(&self) -> String {
        json::line(self)
    }
}

impl fmt::Display for StateError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::TooLarge => write!(f, "it is larger than the limit of {}", size(MAX_STATE)),
            Self::Damaged => f.write_str("it is damaged, or is not a state file"),
            Self::Newer(version) => write!(
                f,
                "a newer apicheck wrote it, in format {version}; delete it to start afresh"
            ),
        }
    }
}
