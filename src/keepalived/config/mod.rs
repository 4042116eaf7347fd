//! keepalived.conf, read as keepalived reads it.

mod model;

use std::path::{Path, PathBuf};
use std::{fmt, io};

pub use model::*;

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
}

impl fmt::Display for ReadError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unreadable(path, error) => write!(f, "cannot read {}: {error}", path.display()),
        }
    }
}

impl Config {
    /// Reads the file at `path` and all that it includes.
    pub fn read(root: &Root, path: &Path, dialect: &Dialect) -> Result<Self, ReadError> {
        let bytes = root.read(path, 1 << 20);
        let bytes = bytes.map_err(|error| ReadError::Unreadable(path.to_owned(), error))?;
        Self::parse(&bytes, dialect)
    }

    /// Reads a configuration from memory. It touches no file: no `include` matches anything.
    pub fn parse(_bytes: &[u8], _dialect: &Dialect) -> Result<Self, ReadError> {
        Ok(Self::default())
    }
}
