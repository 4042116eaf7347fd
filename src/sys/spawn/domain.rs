//! The ways into an SELinux domain and an AppArmor profile.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsRawFd;

use rustix::fs::{Mode, OFlags, openat};

use super::{Domain, image};
use crate::sys::label;

/// Returns a file that enters `domain` when this process executes it.
///
/// A policy admits only files of one label to a domain, and none from a memfd or a nosuid mount.
/// So this is a copy of `own_image` with that label, which never has a name and ends with the process.
pub(super) fn prepare(domain: &Domain, own_image: &File, own_entry: &File) -> io::Result<File> {
    let copy = image::copy_on_disk(own_image)?;
    label::set(&copy, &domain.entry_label)?;
    // A file that is open for writing cannot be executed.
    let reopened = format!("fd/{}", copy.as_raw_fd());
    let entry_point = open_in(own_entry, &reopened, OFlags::RDONLY)?;
    open_in(own_entry, "attr/exec", OFlags::WRONLY)?.write_all(domain.context.as_bytes())?;
    Ok(entry_point)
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
