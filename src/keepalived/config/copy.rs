//! A config that is not in its place on a node: another node's, one in a repository, or one in a pipe.

use std::fs::{self, File};
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::limits::MAX_BYTES;
use super::reader::{ConfigReader, Includes};
use super::{Config, Dialect, ReadError};
use crate::format::text::read_capped;
use crate::node::root::Root;

/// The content of a main file that the user named. A pipe can be read only once, so it is kept.
#[derive(Debug)]
pub(crate) struct ConfigCopy {
    path: PathBuf,
    bytes: Arc<[u8]>,
    is_piped: bool,
    host: Root,
}

impl ConfigCopy {
    /// `host` is the file system of this machine.
    pub(crate) fn read(host: &Root, path: &Path) -> Result<Self, ReadError> {
        let is_piped = is_stream(path);
        let path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
        let bytes = if is_piped && host.overlaid(&path).is_none() {
            File::open(&path).and_then(|file| read_capped(file, MAX_BYTES))
        } else {
            host.read(&path, MAX_BYTES)
        };
        match bytes {
            Ok(bytes) => Ok(Self {
                path,
                bytes: bytes.into(),
                is_piped,
                host: host.clone(),
            }),
            Err(error) => Err(ReadError::Unreadable(path, error)),
        }
    }

    /// Relative includes are read from beside the file, and absolute ones from `node` if there is one.
    pub(crate) fn parse(
        &self,
        dialect: &Dialect,
        node: Option<&Root>,
    ) -> Result<Config, ReadError> {
        let includes = Includes {
            absolute: node,
            relative: (!self.is_piped).then_some(&self.host),
            environment: None,
        };
        ConfigReader::read(includes, dialect, &self.path, &self.bytes, None)
    }

    /// The one of these `@id`s that the file's path names, as `cp2.conf` and `cp2/keepalived.conf` do.
    pub(crate) fn named_id<'a>(&self, ids: &'a [String]) -> Option<&'a String> {
        let stem = self.path.with_extension("");
        ids.iter()
            .find(|id| stem.iter().any(|part| part == id.as_str()))
    }
}

/// Whether a path is a pipe or the standard input, whose directory says nothing of its includes.
pub(crate) fn is_stream(path: &Path) -> bool {
    let is_pipe = fs::metadata(path).is_ok_and(|metadata| metadata.file_type().is_fifo());
    is_pipe || path == Path::new("/dev/stdin")
}
