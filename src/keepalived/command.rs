//! What keepalived executes for a `script` line.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::shell;
use crate::format::text::shell_word;

/// A command, as it reaches the kernel.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum KernelCommand {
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

impl KernelCommand {
    /// The command that has a shell run these words.
    pub(crate) fn shell_line(argv: &[OsString]) -> Self {
        let words = argv.iter().map(|word| shell_word(&word.to_string_lossy()));
        Self::Shell(words.collect::<Vec<_>>().join(" ").into())
    }

    /// The file that the command starts, looking past the shell of keepalived 1.x.
    pub(crate) fn file(&self) -> PathBuf {
        match self {
            Self::Exec { program, .. } => program.clone(),
            Self::Shell(text) => {
                let text = text.to_string_lossy();
                text.split_whitespace().next().unwrap_or_default().into()
            }
        }
    }

    /// The file that is executed.
    pub(crate) fn program(&self) -> &Path {
        match self {
            Self::Exec { program, .. } => program,
            Self::Shell(_) => Path::new("/bin/sh"),
        }
    }

    /// The arguments that [`KernelCommand::program`] gets, `argv[0]` first.
    pub(crate) fn argv(&self) -> Vec<OsString> {
        match self {
            Self::Exec { argv, .. } => argv.clone(),
            Self::Shell(text) => vec!["sh".into(), "-c".into(), text.clone()],
        }
    }

    /// The arguments after the program's name, if this runs apicheck and nothing else.
    pub(crate) fn apicheck_arguments(&self) -> Option<Vec<OsString>> {
        let words = match self {
            Self::Exec { argv, .. } => argv.clone(),
            Self::Shell(_) => self.words()?.into_iter().map(Into::into).collect(),
        };
        let (name, arguments) = words.split_first()?;
        (is_apicheck(self.program()) || is_apicheck(name.as_ref())).then(|| arguments.to_vec())
    }

    /// The words of the command, unless it is a line for the shell that is more than words.
    pub(crate) fn words(&self) -> Option<Vec<String>> {
        let text = |word: &OsString| word.to_string_lossy().into_owned();
        match self {
            Self::Exec { argv, .. } => Some(argv.iter().map(text).collect()),
            Self::Shell(text) => shell::plain_words(text.to_str()?),
        }
    }
}

/// Whether a file has apicheck's name, as installed or as downloaded.
pub(crate) fn is_apicheck(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name == "apicheck" || name.starts_with("apicheck-") && name.ends_with("-linux-musl")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shell_line_is_apicheck_only_if_it_does_nothing_else() {
        let arguments = |text: &str| KernelCommand::Shell(text.into()).apicheck_arguments();
        let found = arguments("/opt/apicheck --tag 'a b'").unwrap();
        assert_eq!(found, ["--tag", "a b"]);
        for text in ["/opt/apicheck; reboot", "/opt/apicheck $X", "apicheck.sh"] {
            assert_eq!(arguments(text), None, "{text}");
        }
    }
}
