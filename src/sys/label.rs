//! The SELinux label of a file.

use std::fs::File;
use std::io;
use std::path::Path;

use rustix::fs::{XattrFlags, fsetxattr, getxattr};

const ATTRIBUTE: &str = "security.selinux";

/// The label of what `path` leads to, if it has one.
pub(crate) fn of_file(path: &Path) -> Option<String> {
    let mut label = [0; 256];
    let length = getxattr(path, ATTRIBUTE, &mut label).ok()?;
    let label = String::from_utf8_lossy(&label[..length]);
    Some(label.trim_end_matches('\0').to_owned())
}

pub(super) fn set(file: &File, label: &str) -> io::Result<()> {
    let value = format!("{label}\0");
    let flags = XattrFlags::empty();
    Ok(fsetxattr(file, ATTRIBUTE, value.as_bytes(), flags)?)
}
