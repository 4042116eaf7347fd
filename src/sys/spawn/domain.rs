//! The ways into an SELinux domain and an AppArmor profile.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsRawFd;

use rustix::fs::{Mode, OFlags, StatVfsMountFlags, fchmod, fstatvfs, openat};

use super::Domain;
use crate::sys::label;

/// Where a nameless file may be made. A sandbox can leave any of them read-only.
const DIRECTORIES: [&str; 6] = ["/usr/sbin", "/var/tmp", "/etc", "/tmp", "/run", "/dev/shm"];

/// Returns a file that enters `domain` when this process executes it.
///
/// A policy admits only files of one label to a domain, and none from a memfd or a nosuid mount.
/// So this is a copy of `image` with that label, which never has a name and ends with the process.
pub(super) fn prepare(domain: &Domain, mut image: &File, own_entry: &File) -> io::Result<File> {
    let mut copy = nameless_file()?;
    io::copy(&mut image, &mut copy)?;
    fchmod(&copy, Mode::from_raw_mode(0o555))?;
    label::set(&copy, &domain.entry_label)?;
    // A file that is open for writing cannot be executed.
    let reopened = format!("fd/{}", copy.as_raw_fd());
    let entry_point = open_in(own_entry, &reopened, OFlags::RDONLY)?;
    open_in(own_entry, "attr/exec", OFlags::WRONLY)?.write_all(domain.context.as_bytes())?;
    Ok(entry_point)
}

fn nameless_file() -> io::Result<File> {
    // With EXCL, nobody can give the file a name later.
    let flags = OFlags::TMPFILE | OFlags::EXCL | OFlags::WRONLY | OFlags::CLOEXEC;
    let unfit = StatVfsMountFlags::NOSUID | StatVfsMountFlags::NOEXEC;
    for directory in DIRECTORIES {
        if let Ok(file) = rustix::fs::open(directory, flags, Mode::RWXU)
            && !fstatvfs(&file)?.f_flag.intersects(unfit)
        {
            return Ok(file.into());
        }
    }
    Err(io::Error::from_raw_os_error(libc::EROFS))
}

/// An AppArmor profile that this process is ready to enter, even after it has given up root.
pub(super) struct Profile {
    attribute: File,
    command: String,
}

impl Profile {
    pub(super) fn open(name: &str, own_entry: &File) -> io::Result<Self> {
        // Kernels before 5.8 have one file for whichever security module is in use.
        let attribute = open_in(own_entry, "attr/apparmor/current", OFlags::WRONLY)
            .or_else(|_| open_in(own_entry, "attr/current", OFlags::WRONLY))?;
        let command = format!("changeprofile {name}");
        Ok(Self { attribute, command })
    }

    pub(super) fn enter(mut self) -> io::Result<()> {
        self.attribute.write_all(self.command.as_bytes())
    }
}

fn open_in(directory: &File, name: &str, flags: OFlags) -> io::Result<File> {
    Ok(openat(directory, name, flags | OFlags::CLOEXEC, Mode::empty())?.into())
}
