//! What keepalived executes for a `script` line.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

/// A command, as it reaches the kernel.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Command {
    /// `execve(program, argv)`, as from 2.0.
    Exec {
        /// The file, after the search of `PATH` and the resolution of links.
        program: PathBuf,
        /// The arguments, `argv[0]` first.
        argv: Vec<OsString>,
    },
    /// `/bin/sh -c TEXT`, as in 1.x.
    Shell(OsString),
}

impl Command {
    /// The file that is executed.
    pub fn program(&self) -> &Path {
        match self {
            Self::Exec { program, .. } => program,
            Self::Shell(_) => Path::new("/bin/sh"),
        }
    }

    /// The arguments that [`Command::program`] gets, `argv[0]` first.
    pub fn argv(&self) -> Vec<OsString> {
        match self {
            Self::Exec { argv, .. } => argv.clone(),
            Self::Shell(text) => vec!["sh".into(), "-c".into(), text.clone()],
        }
    }

    /// The arguments after the program's name, if this runs apicheck and nothing else.
    pub fn apicheck_arguments(&self) -> Option<Vec<OsString>> {
        match self {
            Self::Exec { program, argv } if program.ends_with("apicheck") => {
                Some(argv.get(1..)?.to_vec())
            }
            _ => None,
        }
    }
}
