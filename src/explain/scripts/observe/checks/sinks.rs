//! Whether apicheck can write its log, state and metrics under keepalived. Nothing is written.

use std::io::ErrorKind::{ConnectionRefused, NotADirectory, NotFound};
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::os::unix::net::UnixDatagram;
use std::path::{Path, PathBuf};

use rustix::fs::{StatVfsMountFlags, statvfs};

use super::CheckFacts;
use crate::explain::model::Node;
use crate::explain::scripts::observe::{Access, Refused};
use crate::format::time;
use crate::keepalived::identity::ScriptIdentity;
use crate::keepalived::vet::{TreeEntry, WRITE};
use crate::node::root::Root;

/// Names for a script's own output, which keepalived discards.
const DISCARDED: [&str; 5] = [
    "/dev/null",
    "/dev/stdout",
    "/dev/stderr",
    "/dev/fd",
    "/proc/self",
];

/// The sinks that do not work.
#[derive(Debug, Default)]
pub(crate) struct Sinks {
    pub(crate) syslog: Option<Blocked>,
    pub(crate) log_file: Option<Blocked>,
    pub(crate) state_file: Option<Blocked>,
    pub(crate) metrics_file: Option<Blocked>,
}

#[derive(Debug)]
pub(crate) struct Blocked {
    /// The file or directory that the check needs to write, or to make.
    pub(crate) wanted: PathBuf,
    /// Where the obstacle is: `wanted`, or the directory that it would be made in.
    pub(crate) at: PathBuf,
    pub(crate) obstacle: WriteFault,
}

#[derive(Debug)]
pub(crate) enum WriteFault {
    Missing,
    NotSocket,
    NotDirectory,
    NoListener,
    /// It is in `/proc` or `/sys`, where not even root can make a file.
    KernelOnly,
    /// keepalived connects it to /dev/null.
    Discarded,
    /// It is another process's descriptor, which only root may open.
    RootOnly,
    /// It has this owner, and its mode excludes the check's user.
    Mode(u32),
    ReadOnly,
    /// The file system at this mount point has no room for another file.
    Full(PathBuf),
    Selinux(Refused),
}

struct Writer<'a> {
    root: &'a Root,
    identity: &'a ScriptIdentity,
    selinux: Option<&'a Access>,
}

pub(super) fn observe(node: &Node, examined: &CheckFacts) -> Option<Sinks> {
    let output = examined.output.as_ref();
    let output = output.filter(|output| node.is_live() && !output.no_record)?;
    let writer = Writer {
        root: &node.installation.root,
        identity: &examined.identity,
        selinux: examined.selinux.as_ref(),
    };
    let socket = output.syslog_socket.as_deref();
    Some(Sinks {
        syslog: writer.socket(socket.unwrap_or(Path::new("/dev/log"))),
        log_file: (output.log_file.as_deref()).and_then(|file| writer.appended(file)),
        state_file: (output.state_file.as_deref()).and_then(|file| writer.replaced(file)),
        metrics_file: (output.metrics_file.as_deref())
            .filter(|file| !writer.has_written(file, examined.stale_after()))
            .and_then(|file| writer.replaced(file)),
    })
}

impl Writer<'_> {
    fn socket(&self, path: &Path) -> Option<Blocked> {
        let metadata = self.root.metadata(path);
        if metadata.is_ok_and(|file| !file.file_type().is_socket()) {
            return blocked(path, path, WriteFault::NotSocket);
        }
        let socket = UnixDatagram::unbound();
        match socket.and_then(|socket| socket.connect(self.root.locate(path)?)) {
            Err(error) if error.kind() == ConnectionRefused => {
                blocked(path, path, WriteFault::NoListener)
            }
            _ => blocked(path, path, self.obstacle(path)?),
        }
    }

    fn appended(&self, path: &Path) -> Option<Blocked> {
        if DISCARDED.iter().any(|name| path.starts_with(name)) {
            return blocked(path, path, WriteFault::Discarded);
        }
        if path.starts_with("/proc") {
            return blocked(path, path, WriteFault::RootOnly).filter(|_| self.identity.uid != 0);
        }
        self.written_or_made(path)
    }

    /// The check writes a new file beside the old one, and makes the last directory if it must.
    fn replaced(&self, path: &Path) -> Option<Blocked> {
        let directory = path.parent()?;
        let nearest = directory.ancestors().find(|part| self.root.exists(part))?;
        if (self.root.metadata(nearest)).is_ok_and(|found| !found.is_dir()) {
            return blocked(directory, nearest, WriteFault::NotDirectory);
        }
        let real = self.root.resolve(nearest).unwrap_or_default();
        if real.starts_with("/proc") || real.starts_with("/sys") {
            return blocked(directory, nearest, WriteFault::KernelOnly);
        }
        self.written_or_made(directory).or_else(|| {
            let refused = self.selinux?.refusal(self.root, path, &["unlink"])?;
            blocked(path, path, WriteFault::Selinux(refused))
        })
    }

    fn written_or_made(&self, path: &Path) -> Option<Blocked> {
        if self.root.exists(path) {
            return blocked(path, path, self.obstacle(path)?);
        }
        let parent = path.parent()?;
        match self.root.metadata(parent) {
            Ok(found) if !found.is_dir() => blocked(path, parent, WriteFault::NotDirectory),
            _ => blocked(path, parent, self.obstacle(parent)?),
        }
    }

    fn full_mount(&self, path: &Path) -> Option<PathBuf> {
        let real = self.root.resolve(path).ok()?;
        let disk = statvfs(self.root.locate(&real).ok()?).ok()?;
        let is_root = self.identity.uid == 0;
        let free = if is_root { disk.f_bfree } else { disk.f_bavail };
        let is_full = disk.f_blocks > 0 && free == 0 || disk.f_files > 0 && disk.f_ffree == 0;
        let device = |path: &Path| self.root.metadata(path).map(|file| file.dev()).ok();
        let same_disk =
            (real.ancestors()).take_while(|part| is_full && device(part) == device(&real));
        same_disk.last().map(Path::to_owned)
    }

    /// Whether the check's user has just written the file after all, as an ACL may let it.
    fn has_written(&self, path: &Path, within: u64) -> bool {
        self.root.metadata(path).is_ok_and(|file| {
            let age = time::now().saturating_add_signed(-file.mtime());
            file.uid() == self.identity.uid && age <= within
        })
    }

    fn obstacle(&self, path: &Path) -> Option<WriteFault> {
        let metadata = match self.root.metadata(path).map_err(|error| error.kind()) {
            Ok(metadata) => metadata,
            Err(NotFound | NotADirectory) => return Some(WriteFault::Missing),
            // What this process may not see is not known to be absent.
            Err(_) => return None,
        };
        // Sockets and devices can be written on a read-only mount.
        let is_stored = metadata.is_dir() || metadata.is_file();
        if is_stored && is_read_only(self.root, path) {
            return Some(WriteFault::ReadOnly);
        }
        if !TreeEntry::new(path, &metadata).allows(self.identity, WRITE) {
            return Some(WriteFault::Mode(metadata.uid()));
        }
        if is_stored && let Some(point) = self.full_mount(path) {
            return Some(WriteFault::Full(point));
        }
        let needed: &[&str] = if metadata.is_dir() {
            &["write", "add_name"]
        } else if metadata.is_file() {
            &["append"]
        } else {
            return None;
        };
        let refused = self.selinux?.refusal(self.root, path, needed);
        refused.map(WriteFault::Selinux)
    }
}

/// Whether `path` is on a mount that is read-only as `root` sees it.
pub(crate) fn is_read_only(root: &Root, path: &Path) -> bool {
    let mount = root.locate(path).ok().and_then(|path| statvfs(path).ok());
    mount.is_some_and(|mount| mount.f_flag.contains(StatVfsMountFlags::RDONLY))
}

fn blocked(wanted: &Path, at: &Path, obstacle: WriteFault) -> Option<Blocked> {
    Some(Blocked {
        wanted: wanted.to_owned(),
        at: at.to_owned(),
        obstacle,
    })
}
