//! The SELinux label of a file.

use std::ffi::CString;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

/// The label of what `path` leads to, if it has one.
pub fn of_file(path: &Path) -> Option<String> {
    let path = CString::new(path.as_os_str().as_bytes()).ok()?;
    let mut label = [0u8; 256];
    let (name, buffer) = (c"security.selinux", label.as_mut_ptr().cast());
    // SAFETY: both strings are terminated, and the buffer has the stated length.
    let length = unsafe { libc::getxattr(path.as_ptr(), name.as_ptr(), buffer, label.len()) };
    let label = String::from_utf8_lossy(label.get(..usize::try_from(length).ok()?)?);
    Some(label.trim_end_matches('\0').to_owned())
}
