//! systemd units, read as systemd reads them.

pub mod command;
pub mod environment;
pub mod lines;
mod pasted;
pub mod service;
#[cfg(test)]
mod tests;
pub mod units;
pub mod words;

use std::path::Path;

use self::words::Quoting;
use super::root::{Root, file_name};
use super::source::MAX_FILE;
use crate::format::text::decode;

/// A release of systemd, for the rules of syntax that have changed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Version(pub u32);

impl Version {
    /// What is assumed where no systemd is to be seen.
    pub const NEWEST: Self = Self(u32::MAX);
    /// The release of RHEL 7 and its rebuilds.
    const RHEL_7: Self = Self(219);
    /// The release of Ubuntu 16.04, the last that kept systemd outside /usr and gave it no number.
    const UBUNTU_16: Self = Self(229);

    /// The release that is installed under `root`.
    pub fn installed(root: &Root) -> Self {
        Self::of_library(root).unwrap_or_else(|| Self::unnumbered(root))
    }

    /// From release 231 on, systemd's shared library bears its number.
    fn of_library(root: &Root) -> Option<Self> {
        let libraries = [
            "lib",
            "lib64",
            "lib/x86_64-linux-gnu",
            "lib/aarch64-linux-gnu",
        ];
        let directories = libraries
            .iter()
            .flat_map(|library| ["/usr", ""].map(|top| format!("{top}/{library}/systemd")));
        let mut files =
            directories.flat_map(|directory| root.list(Path::new(&directory)).unwrap_or_default());
        files.find_map(|path| {
            let number = file_name(&path).strip_prefix("libsystemd-shared-")?;
            number.get(..3)?.parse().ok().map(Self)
        })
    }

    fn unnumbered(root: &Root) -> Self {
        let read = |path: &str| decode(&root.read(Path::new(path), MAX_FILE).unwrap_or_default());
        let package = read("/usr/share/pkgconfig/systemd.pc");
        let stated = package
            .lines()
            .find_map(|line| line.strip_prefix("Version: ")?.parse().ok());
        if let Some(number) = stated {
            Self(number)
        } else if root.exists(Path::new("/usr/lib/systemd/systemd"))
            || read("/etc/redhat-release").contains(" release 7")
        {
            Self::RHEL_7
        } else if root.exists(Path::new("/lib/systemd/systemd")) {
            Self::UBUNTU_16
        } else {
            Self::NEWEST
        }
    }

    /// Where a quote counts in `ExecStart=` and `Environment=`.
    pub(crate) fn quoting(self) -> Quoting {
        if self.0 <= Self::RHEL_7.0 {
            Quoting::AtStart
        } else {
            Quoting::Anywhere
        }
    }

    /// Whether a line `.include FILE` reads that file.
    fn follows_include(self) -> bool {
        self.0 < 246
    }

    /// Whether a unit's comment lines are left out before its continued lines are joined.
    fn drops_comments_first(self) -> bool {
        self.0 >= 240
    }

    /// Whether quotes in an environment file change what a backslash does, as in a shell.
    fn quotes_like_a_shell(self) -> bool {
        self.0 >= 241
    }

    /// Whether a backslash and a carriage return are both kept inside double quotes.
    fn keeps_escaped_return(self) -> bool {
        self.0 >= 247
    }

    /// Whether a backslash continues a comment in an environment file.
    fn continues_comments(self) -> bool {
        self.0 < 254
    }
}

impl Default for Version {
    fn default() -> Self {
        Self::NEWEST
    }
}
