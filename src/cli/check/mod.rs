//! The check's command line. A mistake in it is a failure like any other, and must be logged.

mod mistake;
mod options;
mod settings;

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::time::Duration;

use clap::ArgMatches;

pub use self::mistake::Mistake;
pub use self::options::command;
use crate::probe::Settings;
use crate::report::Output;

/// One run of the check.
#[derive(Debug, Clone)]
pub struct Invocation {
    /// What to probe, or what is wrong with the arguments.
    pub settings: Result<Settings, Mistake>,
    /// The deadline for the whole process.
    pub timeout: Duration,
    /// Where the verdict goes. After a mistake, as much of it as could be understood.
    pub output: Output,
    /// Whether a test asks for a panic.
    #[cfg(debug_assertions)]
    pub panics: bool,
}

/// Reads the arguments after the program's name. `None` if they ask for help or the version.
pub fn parse(arguments: &[OsString]) -> Option<Invocation> {
    let options = match arguments {
        [first, options @ ..] if first == "check" => options,
        options => options,
    };
    let parsed = command().no_binary_name(true).try_get_matches_from(options);
    let (given, mistake) = match &parsed {
        Ok(_) if options.is_empty() => (Given::Raw(options), Some(Mistake::no_options())),
        Ok(matches) => (Given::Parsed(matches), None),
        Err(error) if error.use_stderr() => {
            let mistake = Mistake::single_dash(options).unwrap_or_else(|| error.into());
            (Given::Raw(options), Some(mistake))
        }
        Err(_) => (
            Given::Raw(options),
            Some(Mistake::accidental_help(options)?),
        ),
    };
    let mut mistakes = Vec::from_iter(mistake);
    let timeout = settings::timeout(&given).unwrap_or_else(|mistake| {
        mistakes.push(mistake);
        settings::DEFAULT_TIMEOUT
    });
    let output = settings::output(&given, &mut mistakes);
    Some(Invocation {
        settings: match mistakes.into_iter().next() {
            Some(mistake) => Err(mistake),
            None => settings::probe(&given),
        },
        timeout,
        output,
        #[cfg(debug_assertions)]
        panics: given.has("test-panic"),
    })
}

/// The options that were given.
enum Given<'a> {
    Parsed(&'a ArgMatches),
    /// clap refused them, but they may still say where to log that.
    Raw(&'a [OsString]),
}

impl Given<'_> {
    fn has(&self, name: &str) -> bool {
        match self {
            Self::Parsed(matches) => matches.get_flag(name),
            Self::Raw(words) => words.iter().any(|word| after(word, name) == Some(b"")),
        }
    }

    fn values(&self, name: &str) -> Vec<&OsStr> {
        let words = match self {
            Self::Parsed(matches) => return matches.get_raw(name).into_iter().flatten().collect(),
            Self::Raw(words) => words,
        };
        let value = |(index, word)| match after(word, name)? {
            [] => words.get(index + 1).map(OsString::as_os_str),
            [b'=', value @ ..] => Some(OsStr::from_bytes(value)),
            _ => None,
        };
        let values = words.iter().enumerate().filter_map(value);
        values
            .filter(|value| !value.as_bytes().starts_with(b"--"))
            .collect()
    }

    fn value(&self, name: &str) -> Option<&OsStr> {
        self.values(name).pop()
    }
}

/// What follows `--name` in `word`.
fn after<'a>(word: &'a OsString, name: &str) -> Option<&'a [u8]> {
    word.as_bytes()
        .strip_prefix(b"--")?
        .strip_prefix(name.as_bytes())
}
