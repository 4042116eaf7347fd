//! Files as keepalived's checks see them: owner, group and mode bits, and nothing else.

use std::fs::{self, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::keepalived::config::Config;
use crate::keepalived::identity::ScriptIdentity;
use crate::keepalived::installation::{Installation, RunContext};

pub(crate) const READ: u32 = 4;
pub(crate) const WRITE: u32 = 2;
pub(crate) const EXECUTE: u32 = 1;
/// Where packages put programs. A support bundle leaves these out.
const PACKAGED: [&str; 5] = ["/bin", "/sbin", "/usr/bin", "/usr/sbin", "/usr/libexec"];

/// A file, directory or link.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct TreeEntry {
    /// The path, as the node sees it.
    pub(crate) path: PathBuf,
    pub(crate) uid: u32,
    pub(crate) gid: u32,
    /// The type and permissions, as `stat` gives them.
    pub(crate) mode: u32,
}

impl TreeEntry {
    pub(crate) fn new(path: &Path, metadata: &Metadata) -> Self {
        Self {
            path: path.to_owned(),
            uid: metadata.uid(),
            gid: metadata.gid(),
            mode: metadata.mode(),
        }
    }

    /// Whether it is of this `S_IF` type.
    pub(crate) fn is(&self, kind: u32) -> bool {
        self.mode & libc::S_IFMT == kind
    }

    /// Whether its mode gives `who` this access.
    pub(crate) fn allows(&self, who: &ScriptIdentity, access: u32) -> bool {
        let bits = match who.uid {
            0 if access == EXECUTE && !self.is(libc::S_IFDIR) => 0o111,
            0 => return true,
            uid if uid == self.uid => access << 6,
            _ if who.gid == self.gid => access << 3,
            _ => access,
        };
        self.mode & bits != 0
    }

    pub(super) fn grants_root(&self) -> bool {
        let sets = |bits| self.mode & bits == bits;
        self.uid == 0 && sets(0o4100) || self.gid == 0 && sets(0o2010)
    }
}

pub(crate) struct Tree<'a> {
    pub(crate) node: &'a Installation,
    pub(crate) context: RunContext,
    pub(crate) has_script_security: bool,
    /// `use_symlink_paths`.
    pub(crate) keeps_links: bool,
    /// Whether this is a bundle of chosen files and not a whole system.
    pub(crate) is_partial: bool,
    /// The user and group that unpacked a bundle, who stand for root in it.
    unpacker: (u32, u32),
}

impl<'a> Tree<'a> {
    pub(crate) fn new(node: &'a Installation, config: Option<&Config>) -> Self {
        let unpacker = match fs::metadata(node.root.dir()) {
            Ok(top) if node.offline => (top.uid(), top.gid()),
            _ => (0, 0),
        };
        Self {
            node,
            context: node.context(config),
            has_script_security: config.is_some_and(|config| config.script_security.is_some()),
            keeps_links: config.is_some_and(|config| config.keeps_links),
            is_partial: node.offline && !node.root.exists(Path::new("/bin/sh")),
            unpacker,
        }
    }

    /// What `path` leads to.
    pub(crate) fn target(&self, path: &Path) -> io::Result<TreeEntry> {
        let real = self.node.root.resolve(path)?;
        Ok(self.entry(&real, &self.node.root.metadata(&real)?))
    }

    /// Each component of `path` from the top down, as far as they exist.
    pub(crate) fn components(&self, path: &Path) -> Vec<TreeEntry> {
        // The directory that holds a bundle says nothing of the node's `/`.
        let parts = (path.ancestors()).filter(|part| part.parent().is_some() || !self.node.offline);
        let entry = |part| Some(self.entry(part, &self.node.root.symlink_metadata(part).ok()?));
        let mut entries: Vec<TreeEntry> = parts.filter_map(entry).collect();
        entries.reverse();
        entries
    }

    /// Whether a missing file may merely have been left out of a bundle.
    pub(crate) fn leaves_out(&self, path: &Path) -> bool {
        let has_directory = path.parent().is_some_and(|dir| self.node.root.exists(dir));
        let is_packaged = PACKAGED.iter().any(|dir| path.starts_with(dir));
        self.node.root.is_empty() || self.is_partial && !has_directory && is_packaged
    }

    fn entry(&self, path: &Path, metadata: &Metadata) -> TreeEntry {
        let as_root = |id, unpacker| if id == unpacker { 0 } else { id };
        TreeEntry {
            uid: as_root(metadata.uid(), self.unpacker.0),
            gid: as_root(metadata.gid(), self.unpacker.1),
            ..TreeEntry::new(path, metadata)
        }
    }
}
