//! Replacing a file whole, while other runs may do the same or be killed halfway.
//!
//! Every run uses one temporary name and locks it. So runs take turns, and those that are killed
//! leave no more than one file behind, which the next run takes over.

use std::ffi::OsString;
use std::fs::{self, DirBuilder, File, OpenOptions, Permissions};
use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, Instant};

use crate::sys::{fd, identity};

/// A planted link, pipe or terminal must neither mislead nor block us.
const FLAGS: i32 = libc::O_NOFOLLOW | libc::O_NONBLOCK | libc::O_NOCTTY;

/// How to tell one of our files from one that a mistyped option names.
pub(crate) struct FileSignature {
    /// What a message calls the file.
    pub(crate) name: &'static str,
    /// A file with this extension is ours, whatever it holds.
    pub(crate) extension: &'static str,
    /// A file that starts with this text is ours too.
    pub(crate) opening: &'static str,
    /// How much of the old file is wanted.
    pub(crate) read: usize,
}

/// The file that is about to be replaced.
pub(crate) struct Old {
    pub(crate) bytes: Vec<u8>,
    pub(crate) owner: u32,
}

/// The sole right to replace a file, until dropped.
pub(crate) struct Replacement<'a> {
    path: &'a Path,
    /// `None` once it has been renamed.
    temporary: Option<PathBuf>,
    file: File,
}

impl<'a> Replacement<'a> {
    /// Waits its turn until `deadline`, and refuses to replace what is not of this kind.
    pub(crate) fn begin(
        path: &'a Path,
        kind: &FileSignature,
        deadline: Instant,
    ) -> io::Result<(Self, Option<Old>)> {
        let mut name = OsString::from(".");
        name.push(path.file_name().ok_or_else(not_regular)?);
        name.push(".tmp");
        let temporary = path.with_file_name(name);
        let replacement = Self {
            path,
            file: lock(&temporary, deadline)?,
            temporary: Some(temporary),
        };
        Ok((replacement, old(path, kind)?))
    }

    pub(crate) fn commit(mut self, text: &str) -> io::Result<()> {
        self.file.write_all(text.as_bytes())?;
        self.file.set_permissions(Permissions::from_mode(0o644))?;
        if let Some(temporary) = &self.temporary {
            fs::rename(temporary, self.path)?;
        }
        self.temporary = None;
        Ok(())
    }
}

impl Drop for Replacement<'_> {
    fn drop(&mut self) {
        if let Some(temporary) = &self.temporary {
            let _ = fs::remove_file(temporary);
        }
    }
}

/// Opens and locks an empty file of our own at `temporary`.
fn lock(temporary: &Path, deadline: Instant) -> io::Result<File> {
    // Something planted or a missing directory takes a try or two, however late it is.
    let mut tries = 0;
    loop {
        match try_lock(temporary) {
            Err(error) if error.kind() == ErrorKind::WouldBlock => tries += 1,
            result => return result,
        }
        if tries > 2 {
            if Instant::now() >= deadline {
                return Err(io::Error::other("another run holds its lock"));
            }
            thread::sleep(Duration::from_millis(1));
        }
    }
}

/// One try, which fails with [`ErrorKind::WouldBlock`] if another may do better.
fn try_lock(temporary: &Path) -> io::Result<File> {
    let again = || Err(ErrorKind::WouldBlock.into());
    let mut options = OpenOptions::new();
    options.write(true).create(true).mode(0o600);
    let file = match options.custom_flags(FLAGS).open(temporary) {
        Ok(file) => file,
        Err(error) => {
            let prepared = match (error.kind(), temporary.parent()) {
                (ErrorKind::NotFound, Some(directory)) => make_directory(directory),
                _ => fs::remove_file(temporary).map_err(|_| error),
            };
            return prepared.and_then(|()| again());
        }
    };
    fd::try_lock(file.as_fd())?;
    let ours = file.metadata()?;
    // The run that held the lock may have renamed this file since we opened it.
    if !fs::symlink_metadata(temporary).is_ok_and(|named| named.ino() == ours.ino()) {
        return again();
    }
    if !ours.is_file() || ours.nlink() > 1 || ours.len() > 0 || ours.uid() != identity::uid() {
        return fs::remove_file(temporary).and_then(|()| again());
    }
    Ok(file)
}

/// Makes the last directory only: /run is emptied at boot, but a longer gap is a typo.
fn make_directory(directory: &Path) -> io::Result<()> {
    match DirBuilder::new().mode(0o755).create(directory) {
        Ok(()) => {
            let made = OpenOptions::new()
                .read(true)
                .custom_flags(FLAGS)
                .open(directory);
            made?.set_permissions(Permissions::from_mode(0o755))
        }
        // Another run has just made it, unless it is a link to nowhere.
        Err(error) if error.kind() == ErrorKind::AlreadyExists => fs::metadata(directory).map(drop),
        Err(error) => Err(error),
    }
}

/// What is at `path`, if it may be replaced. A link may be, and is not followed.
fn old(path: &Path, kind: &FileSignature) -> io::Result<Option<Old>> {
    let metadata = match fs::symlink_metadata(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        result => result?,
    };
    // The rest of the system needs /dev/stdout and its kind.
    if metadata.is_symlink() && path.parent() != Some("/dev".as_ref()) {
        return Ok(None);
    }
    if !metadata.is_file() {
        return Err(not_regular());
    }
    let named_as_ours = path
        .extension()
        .is_some_and(|extension| extension == kind.extension);
    let mut bytes = Vec::with_capacity(kind.read.min(metadata.len() as usize + 1));
    match OpenOptions::new().read(true).custom_flags(FLAGS).open(path) {
        Ok(file) => drop(file.take(kind.read as u64).read_to_end(&mut bytes)?),
        Err(_) if named_as_ours => {}
        Err(error) => return Err(error),
    }
    // A power cut can leave one of ours empty, cut short or full of zeroes.
    let mut start = bytes.iter().zip(kind.opening.bytes());
    if !named_as_ours && !start.all(|(&found, wanted)| found == wanted || found == 0) {
        let problem = format!("it is not {}, so it is left alone", kind.name);
        return Err(io::Error::other(problem));
    }
    let owner = metadata.uid();
    Ok(Some(Old { bytes, owner }))
}

fn not_regular() -> io::Error {
    io::Error::other("it is not a regular file")
}
