//! keepalived.conf, read as keepalived reads it.
//!
//! `reader` turns files into lines, `grammar` follows the blocks, `builder` fills the model and
//! `settle` applies the rules that span blocks.

mod builder;
mod copy;
mod expand;
mod grammar;
mod hmac;
mod hook;
mod instance;
mod instance_block;
mod keywords;
pub(crate) mod limits;
mod line;
mod model;
mod problem;
mod reader;
mod script_block;
mod settle;
mod statement;
#[cfg(test)]
mod tests;
mod tracking;
mod words;

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::{fmt, io};

pub(crate) use copy::{ConfigCopy, is_stream};
pub(crate) use hmac::HmacKey;
pub(crate) use hook::{Hook, HookOwner};
pub use instance::*;
use limits::{Limit, MAX_BYTES};
pub(crate) use line::{Line, Setting};
pub use model::*;
pub(crate) use problem::{MisreadLine, ProblemKind};
use reader::{ConfigReader, Includes};
pub(crate) use tracking::Tracker;
use words::{Escapes, quoted_words};
pub(crate) use words::{in_ascii, milliseconds, umask};

use super::version::Version;
use crate::node::root::Root;

/// What, beside the text, decides how a configuration is read.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Dialect {
    /// The version that reads it.
    pub version: Version,
    /// What `@id` lines are compared with.
    pub config_id: Option<String>,
}

/// Why a configuration could not be read at all.
#[derive(Debug)]
pub enum ReadError {
    /// The main file cannot be read.
    Unreadable(PathBuf, io::Error),
    /// A limit was passed at this line.
    Refused(Line, Limit),
}

impl fmt::Display for ReadError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unreadable(path, error) => write!(f, "cannot read {}: {error}", path.display()),
            Self::Refused(line, limit) => write!(f, "{line}: {limit}"),
        }
    }
}

impl Config {
    /// Reads the file at `path` and all that it includes. `environment` is keepalived's, if known.
    pub(crate) fn read(
        root: &Root,
        path: &Path,
        dialect: &Dialect,
        environment: Option<&[OsString]>,
    ) -> Result<Self, ReadError> {
        let bytes = root.read(path, MAX_BYTES);
        let bytes = bytes.map_err(|error| ReadError::Unreadable(path.to_owned(), error))?;
        let includes = Includes {
            absolute: Some(root),
            relative: Some(root),
            environment,
        };
        let installed = root.metadata(path).ok();
        ConfigReader::read(includes, dialect, path, &bytes.into(), installed)
    }

    /// Reads a configuration from memory. It touches no file: every `include` is left out.
    pub fn parse(bytes: &[u8], dialect: &Dialect) -> Result<Self, ReadError> {
        Self::parse_as("keepalived.conf", bytes, dialect)
    }

    /// The same, with the name that its lines are to have.
    pub(crate) fn parse_as(name: &str, bytes: &[u8], dialect: &Dialect) -> Result<Self, ReadError> {
        let (includes, path) = (Includes::default(), Path::new(name));
        ConfigReader::read(includes, dialect, path, &bytes.into(), None)
    }
}

/// The second quoting pass: the operand of `script` as arguments. `None` if a quote is left open.
pub fn split_arguments(operand: &OsStr, version: Version) -> Option<Vec<OsString>> {
    let words = quoted_words(operand.as_bytes(), Escapes::second_pass(version))?;
    Some(words.into_iter().map(OsString::from_vec).collect())
}

/// Whether this keyword belongs in a `vrrp_instance`.
pub(crate) fn is_instance_keyword(word: &str) -> bool {
    keywords::Block::Instance.knows(word)
}
