//! Looks at the files that a failing check names, to tell which one keepalived's context denies it.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::explain::model::Node;
use crate::explain::scripts::observe::CheckFacts;
use crate::explain::scripts::observe::checks::sinks::is_read_only;
use crate::keepalived::mounts::on_host;
use crate::keepalived::vet::{READ, TreeEntry, closed_parts};
use crate::node::root::Root;

/// The most paths that are taken from a run's output.
const MAX_PRINTED: usize = 64;

#[derive(Debug, Clone, Default)]
pub(crate) struct UsedPath {
    pub(crate) path: PathBuf,
    /// Where the host has the file, without links, if it exists.
    pub(crate) on_host: Option<PathBuf>,
    /// Whether the failing run printed it. Otherwise only the check's text has it.
    pub(crate) is_printed: bool,
    /// Whether keepalived sees another file there than the host, or none.
    pub(crate) is_hidden: bool,
    /// Whether it is read-only for keepalived, and not for the host.
    pub(crate) is_made_read_only: bool,
    /// The directories above the file, and then the file itself, that the check's user may not read.
    pub(crate) closed: Vec<TreeEntry>,
}

/// The absolute paths in the failing run's output, and then those in the check itself.
pub(super) fn observe(node: &Node, check: &CheckFacts, output: &[u8]) -> Vec<UsedPath> {
    let output = String::from_utf8_lossy(output);
    let is_separator = |c: char| c.is_whitespace() || "'\"`:,;()=<>\u{2018}\u{2019}".contains(c);
    let words = output.split(is_separator);
    let printed = words.filter(|word| word.starts_with('/') && !word.starts_with("//"));
    let printed = (printed.take(MAX_PRINTED)).map(|word| (Path::new(word), true));
    let named = check.uses.paths.iter().map(|path| (path.as_path(), false));
    let mut used: Vec<UsedPath> = Vec::new();
    for (path, is_printed) in printed.chain(named) {
        if !check.is_own_file(path) && used.iter().all(|known| known.path != path) {
            used.push(look_at(node, check, path, is_printed));
        }
    }
    used
}

fn look_at(node: &Node, check: &CheckFacts, path: &Path, is_printed: bool) -> UsedPath {
    let (host, inside) = (&node.root, &node.installation.root);
    let inode = |root: &Root| (root.metadata(path).ok()).map(|file| (file.dev(), file.ino()));
    let nearest = path.ancestors().find(|part| inside.exists(part));
    let is_file = inside.metadata(path).is_ok_and(|file| file.is_file());
    let real = inside.resolve(path).ok().filter(|_| is_file);
    UsedPath {
        path: path.to_owned(),
        is_printed,
        is_hidden: inode(host).is_some() && inode(host) != inode(inside),
        is_made_read_only: nearest
            .is_some_and(|part| is_read_only(inside, part) && !is_read_only(host, part)),
        closed: match real {
            Some(_) => closed_parts(inside, path, &check.identity, READ),
            None => Vec::new(),
        },
        on_host: real.map(|file| on_host(&node.installation, &file)),
    }
}
