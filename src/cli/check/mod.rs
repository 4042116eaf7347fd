//! The check's command line. A mistake in it is a failure like any other, and must be logged.

mod mistake;
mod options;
mod settings;

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::time::Duration;

use clap::ArgMatches;

pub(crate) use self::mistake::Mistake;
pub(crate) use self::options::{command, options_named};
pub(crate) use self::settings::output as log_output;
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
    pub(crate) output: Output,
    /// Whether a test asks for a panic.
    pub(crate) panics: bool,
}

/// Reads the arguments after the program's name. `None` if they ask for help or the version.
pub fn parse(words: &[OsString]) -> Option<Invocation> {
    let options = match words {
        [first, options @ ..] if first == "check" => options,
        options => options,
    };
    let parsed = command().no_binary_name(true).try_get_matches_from(options);
    let (arguments, mistake) = match &parsed {
        Ok(_) if options.is_empty() => (Arguments::Raw(options), Some(Mistake::no_options())),
        Ok(matches) => (Arguments::Parsed(matches), None),
        Err(error) if error.use_stderr() => {
            let mistake = Mistake::single_dash(options).unwrap_or_else(|| error.into());
            (Arguments::Raw(options), Some(mistake))
        }
        Err(_) => (
            Arguments::Raw(options),
            Some(Mistake::accidental_help(options)?),
        ),
    };
    let breaks_rule = parsed.as_ref().is_err_and(mistake::breaks_rule);
    let mut mistakes = Vec::from_iter(mistake);
    let timeout = settings::timeout(&arguments).unwrap_or_else(|mistake| {
        mistakes.push(mistake);
        settings::DEFAULT_TIMEOUT
    });
    let output = settings::output(&arguments, &mut mistakes);
    Some(Invocation {
        settings: match mistakes.into_iter().next() {
            Some(mistake) if breaks_rule => Err(relative_path(&arguments).unwrap_or(mistake)),
            Some(mistake) => Err(mistake),
            None => settings::probe(&arguments),
        },
        timeout,
        output,
        panics: arguments.has("test-panic"),
    })
}

/// A relative path has an exit code of its own, which comes before a rule between options.
fn relative_path(arguments: &Arguments<'_>) -> Option<Mistake> {
    let mistake = settings::probe(arguments).err()?;
    matches!(mistake, Mistake::Relative { .. }).then_some(mistake)
}

/// The options that were given.
pub(crate) enum Arguments<'a> {
    Parsed(&'a ArgMatches),
    /// clap refused them, but they may still say where to log that.
    Raw(&'a [OsString]),
}

impl Arguments<'_> {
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
