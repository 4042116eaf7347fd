//! systemd units, read as systemd reads them.

pub mod command;
pub mod environment;
pub mod lines;
pub mod service;
#[cfg(test)]
mod tests;
pub mod units;
pub mod words;

use std::path::Path;

use super::root::{Root, file_name};

/// A release of systemd, for the rules of syntax that have changed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Version(pub u32);

impl Version {
    /// What is assumed where no systemd is to be seen.
    pub const NEWEST: Self = Self(u32::MAX);
    /// The first whose shared library bears its number.
    const NUMBERED: u32 = 231;

    /// The release that is installed under `root`.
    pub fn installed(root: &Root) -> Self {
        let libraries = [
            "lib",
            "lib64",
            "lib/x86_64-linux-gnu",
            "lib/aarch64-linux-gnu",
        ];
        let mut version = Self::NEWEST;
        for library in libraries {
            for top in ["/usr", ""] {
                let dir = format!("{top}/{library}/systemd");
                for path in root.list(Path::new(&dir)).unwrap_or_default() {
                    let name = file_name(&path);
                    let number = name.strip_prefix("libsystemd-shared-");
                    if let Some(number) = number.and_then(|number| number.get(..3)?.parse().ok()) {
                        return Self(number);
                    } else if name == "systemd" {
                        version = Self(Self::NUMBERED - 1);
                    }
                }
            }
        }
        version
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
