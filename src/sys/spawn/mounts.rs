//! A process's table of mounts.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

/// A line of `mountinfo`.
#[derive(Debug)]
pub(crate) struct Mount {
    pub(crate) device: String,
    /// The directory of the file system that is mounted.
    pub(crate) source: PathBuf,
    pub(crate) point: PathBuf,
    pub(crate) is_noexec: bool,
}

/// The mounts in the text of a `mountinfo` file.
pub(crate) fn parse(table: &[u8]) -> Vec<Mount> {
    let lines = table.split(|&byte| byte == b'\n');
    lines.filter_map(mount).collect()
}

fn mount(line: &[u8]) -> Option<Mount> {
    let mut fields = line.split(|&byte| byte == b' ').skip(2);
    Some(Mount {
        device: String::from_utf8_lossy(fields.next()?).into_owned(),
        source: path(fields.next()?)?,
        point: path(fields.next()?)?,
        is_noexec: (fields.next()?.split(|&byte| byte == b',')).any(|option| option == b"noexec"),
    })
}

/// The kernel writes white space and backslashes as a backslash and three octal digits.
fn path(field: &[u8]) -> Option<PathBuf> {
    let mut pieces = field.split(|&byte| byte == b'\\');
    let mut bytes = pieces.next()?.to_vec();
    for piece in pieces {
        let (digits, rest) = piece.split_at_checked(3)?;
        bytes.push(u8::from_str_radix(str::from_utf8(digits).ok()?, 8).ok()?);
        bytes.extend(rest);
    }
    Some(OsString::from_vec(bytes).into())
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_mount_point_may_hold_any_byte() {
        let table = super::parse(b"36 35 98:0 /a /b\\040c\\012d\\134 rw,noexec - ext3 /dev/x rw\n");
        assert_eq!(table[0].point.to_str(), Some("/b c\nd\\"));
        assert!(table[0].is_noexec);
    }
}
