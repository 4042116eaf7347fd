//! Reading a credential file, and finding what stands in the way when that fails.

use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::failure::{FileFault, Obstacle, Origin};
use crate::format::text::read_capped;
use crate::sys::identity::{self, Identity};

/// The largest credential file. A system-wide CA bundle is about 200 KiB, a kubeconfig 6 KiB.
pub(crate) const MAX_FILE: usize = 2 << 20;
const MAX_LINKS: usize = 8;

/// Reads a file of this host.
pub(crate) fn read(path: &Path) -> Result<Vec<u8>, FileFault> {
    let bytes = File::open(path).and_then(|file| read_capped(file, MAX_FILE));
    bytes.map_err(|error| diagnose(path, error))
}

/// The absolute path that an option's relative one probably stands for. It only goes in a hint.
pub(crate) fn probably_meant(origin: &Origin) -> PathBuf {
    let path: PathBuf = origin.path.components().collect();
    let mut homes = ["~", "$HOME", "${HOME}"].into_iter();
    if let Some(rest) = homes.find_map(|home| path.strip_prefix(home).ok()) {
        let is_root = identity::uid() == 0;
        return Path::new(if is_root { "/root" } else { "/home/USER" }).join(rest);
    }
    let path = path.strip_prefix(".").unwrap_or(&path);
    let usual = match origin.name {
        "--state-file" => "/run/apicheck",
        "--log-file" => "/var/log",
        "--metrics-file" => "/var/lib/prometheus/node-exporter",
        "--syslog-socket" => "/dev",
        _ if origin.name == "--kubeconfig" || path.starts_with("pki") => "/etc/kubernetes",
        _ => "/etc/kubernetes/pki",
    };
    // keepalived runs scripts in /, which says nothing about where their files are.
    let here = std::env::current_dir()
        .ok()
        .filter(|directory| directory != Path::new("/"));
    let starts_at_root = ["etc", "var", "run"]
        .iter()
        .any(|top| path.starts_with(top));
    let usual = Path::new(if starts_at_root { "/" } else { usual });
    let others = ["/", "/etc/kubernetes", "/etc/keepalived"].map(Path::new);
    let mut bases = here.as_deref().into_iter().chain([usual]).chain(others);
    let found = bases.find(|base| base.join(path).exists());
    let guess = if starts_at_root {
        None
    } else {
        here.as_deref()
    };
    let meant = found.or(guess).unwrap_or(usual).join(path);
    if path.starts_with("..") {
        return fs::canonicalize(&meant).unwrap_or(meant);
    }
    meant
}

/// Whether an error means that this node has run out of descriptors or memory.
pub(super) fn is_exhaustion(error: &io::Error) -> bool {
    matches!(
        error.raw_os_error(),
        Some(libc::EMFILE | libc::ENFILE | libc::ENOMEM | libc::ENOBUFS)
    )
}

fn diagnose(path: &Path, error: io::Error) -> FileFault {
    match error.kind() {
        ErrorKind::NotFound | ErrorKind::NotADirectory => {
            let (absent, _) = first_unreachable(path);
            match absent.parent() {
                Some(file) if error.kind() == ErrorKind::NotADirectory => {
                    FileFault::NotADirectory {
                        file: file.to_owned(),
                    }
                }
                _ => FileFault::Missing { absent },
            }
        }
        ErrorKind::PermissionDenied => {
            let identity = Identity::current();
            FileFault::Denied {
                obstacle: obstacle(path, &identity),
                identity,
            }
        }
        _ if is_exhaustion(&error) => FileFault::Exhausted {
            error: error.to_string(),
        },
        _ => error.into(),
    }
}

/// The shortest start of `path` that cannot be looked at, following links to where they break.
/// If all of it can, the whole path and its metadata.
fn first_unreachable(path: &Path) -> (PathBuf, Option<Metadata>) {
    let mut path = path.to_owned();
    for _ in 0..MAX_LINKS {
        let broken = path
            .ancestors()
            .filter(|start| fs::metadata(start).is_err())
            .last();
        let Some(broken) = broken else { break };
        match (fs::read_link(broken), broken.parent()) {
            (Ok(target), Some(parent)) => path = parent.join(target),
            _ => return (broken.to_owned(), None),
        }
    }
    let metadata = fs::metadata(&path).ok();
    (path, metadata)
}

/// The file or directory whose mode shuts us out; `None` if the modes allow the read.
fn obstacle(path: &Path, identity: &Identity) -> Option<Obstacle> {
    const READ: u32 = 0o4;
    const SEARCH: u32 = 0o1;
    let (path, metadata, needed) = match first_unreachable(path) {
        (path, Some(metadata)) => (path, metadata, READ),
        (hidden, None) => {
            let directory = hidden.parent()?;
            (directory.to_owned(), fs::metadata(directory).ok()?, SEARCH)
        }
    };
    let (owner, group, mode) = (metadata.uid(), metadata.gid(), metadata.mode() & 0o7777);
    let granted = match identity {
        Identity { uid: 0, .. } => return None,
        Identity { uid, .. } if *uid == owner => mode >> 6,
        Identity { gid, groups, .. } if *gid == group || groups.contains(&group) => mode >> 3,
        _ => mode,
    };
    (granted & needed == 0).then_some(Obstacle {
        path,
        owner,
        group,
        mode,
    })
}
