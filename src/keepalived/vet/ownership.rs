//! Who can change, and who can reach, what a path leads to.

use std::path::{Path, PathBuf};

use super::tree::{EXECUTE, TreeEntry};
use crate::keepalived::identity::ScriptIdentity;
use crate::node::root::{MAX_LINKS, Root};

impl TreeEntry {
    /// Whether a user other than root can replace this entry's content.
    pub(super) fn is_changeable_by_others(&self) -> bool {
        self.uid != 0 || self.is_shared()
    }

    /// Whether the mode lets others than the owner and root's group do so.
    pub(crate) fn is_shared(&self) -> bool {
        let is_writable = self.mode & 0o002 != 0 || self.mode & 0o020 != 0 && self.gid != 0;
        let is_sticky = self.is(libc::S_IFDIR) && self.mode & 0o1000 != 0;
        is_writable && !is_sticky && !self.is(libc::S_IFLNK)
    }
}

/// The directories that `who` may not enter on the way to `path`, and then the file, if its mode
/// denies `access`.
pub(crate) fn closed_parts(
    root: &Root,
    path: &Path,
    who: &ScriptIdentity,
    access: u32,
) -> Vec<TreeEntry> {
    let real = root.resolve(path).unwrap_or_else(|_| path.to_owned());
    let mut parts: Vec<_> = path.ancestors().skip(1).chain(real.ancestors()).collect();
    parts.sort();
    parts.dedup();
    let closed = parts.into_iter().filter_map(|part| {
        let entry = TreeEntry::new(part, &root.metadata(part).ok()?);
        let needed = if part == real { access } else { EXECUTE };
        (!entry.allows(who, needed)).then_some(entry)
    });
    closed.collect()
}

/// The first file, link or directory through which another user could change what `path` leads to.
///
/// keepalived looks only at the path as written and at its final target. This also looks at every
/// link in between, and so is fit to decide what may be run as root.
pub(crate) fn changeable_part(root: &Root, path: &Path) -> Option<PathBuf> {
    walk(root, path, &mut 0)
}

fn walk(root: &Root, path: &Path, links: &mut usize) -> Option<PathBuf> {
    path.ancestors().find_map(|part| {
        let entry = TreeEntry::new(part, &root.symlink_metadata(part).ok()?);
        let is_link = entry.is(libc::S_IFLNK);
        if entry.is_changeable_by_others() || is_link && *links >= MAX_LINKS {
            return Some(entry.path);
        }
        if !is_link {
            return None;
        }
        *links += 1;
        let target = part.parent()?.join(root.read_link(part).ok()?);
        walk(root, &target, links)
    })
}

/// A name in `directory` for a copy of `file`, which no file has yet.
pub(crate) fn free_name(root: &Root, directory: &str, file: &Path) -> Option<PathBuf> {
    let name = file.file_name()?.to_str()?;
    let numbered = (2..10).map(|number| format!("{number}-{name}"));
    let names = std::iter::once(name.to_owned()).chain(numbered);
    let mut paths = names.map(|name| Path::new(directory).join(name));
    paths.find(|path| root.symlink_metadata(path).is_err())
}
