//! What is wrong with a command line, said without repeating a secret that was put on it.

use std::ffi::{OsStr, OsString};

use clap::error::{ContextKind, ErrorKind};

use super::options;
use crate::format::secret::{looks_secret, mask_url};
use crate::format::suggest::nearest;
use crate::format::text::clip;
use crate::probe::failure::{FileFault, Origin};
use crate::probe::{Failure, Outcome, files};
use crate::reason::Reason;

/// No hint names `--help` or `--version`: added to a script line, they would exit 0 for ever.
const HELP: &str = "in a shell, `apicheck help` lists the options";

/// Why the arguments cannot be used.
#[derive(Debug, Clone)]
pub enum Mistake {
    /// Always a [`Failure::Usage`].
    Usage(Failure),
    /// A file is named by a relative path.
    Relative {
        /// The option and the path.
        origin: Origin,
        /// Whether `--tolerate` lets that pass.
        tolerated: bool,
    },
}

impl Mistake {
    /// The verdict. Guessing which file a relative path meant looks at the disk, and may block.
    pub fn outcome(&self) -> Outcome {
        let (failure, tolerated) = match self {
            Self::Usage(failure) => (failure.clone(), false),
            Self::Relative { origin, tolerated } => {
                let meant = files::probably_meant(origin);
                let fault = FileFault::Relative { meant };
                (Failure::file(origin.clone(), fault), *tolerated)
            }
        };
        Outcome::early(failure, tolerated)
    }

    pub(crate) fn usage(problem: &str, hint: &str) -> Self {
        Self::Usage(Failure::usage(problem, hint))
    }

    pub(crate) fn value(option: &str, value: &OsStr, problem: &str, hint: &str) -> Self {
        let value = quote(&value.to_string_lossy());
        Self::usage(&format!("{option} {value} {problem}"), hint)
    }

    pub(super) fn no_options() -> Self {
        Self::usage(
            "no options were given, and https://127.0.0.1:6443/readyz needs --ca, --kubeconfig or --insecure",
            "keepalived drops the arguments unless the whole command is in double quotes: \
             script \"/usr/libexec/keepalived/apicheck --ca /etc/kubernetes/pki/ca.crt\"; \
             see also `apicheck help` in a shell",
        )
    }

    /// One of our options written as Go programs take them, which clap reads as single letters.
    pub(super) fn single_dash(words: &[OsString]) -> Option<Self> {
        words.iter().find_map(|word| {
            let name = word.to_str()?.strip_prefix('-')?.split('=').next()?;
            options::exists(name).then(|| {
                let problem = format!("unexpected argument '-{name}'");
                Self::usage(&problem, &format!("did you mean --{name}?"))
            })
        })
    }

    /// `-h HOST` or `-host`, which would print help and exit 0: healthy, to keepalived, for ever.
    pub(super) fn accidental_help(words: &[OsString]) -> Option<Self> {
        let is_option = |word: &OsString| word.as_encoded_bytes().starts_with(b"-");
        words.iter().enumerate().find_map(|(index, word)| {
            let word = word.to_string_lossy();
            let flag = word.get(..2).filter(|flag| matches!(*flag, "-h" | "-V"))?;
            let is_alone = word == flag && words.get(index + 1).is_none_or(is_option);
            (!is_alone).then(|| {
                Self::usage(
                    &format!("{flag} takes no value, and no other option starts with {flag}"),
                    &format!("the host goes in --url; {HELP}"),
                )
            })
        })
    }

    pub(super) fn relative(origin: Origin) -> Self {
        let (option, text) = (origin.name, origin.path.to_string_lossy());
        let problem = match &*text {
            "" => "is given an empty path",
            _ if looks_secret(&text) => "is given what may be a secret, not an absolute path",
            _ => {
                let tolerated = false;
                return Self::Relative { origin, tolerated };
            }
        };
        let hint = format!("write {option} /ABSOLUTE/PATH");
        Self::usage(&format!("{option} {problem}"), &hint)
    }

    /// The same problem with another hint.
    pub(crate) fn with_hint(self, hint: &str) -> Self {
        match self {
            Self::Usage(Failure::Usage { problem, .. }) => Self::usage(&problem, hint),
            other => other,
        }
    }

    pub(super) fn under(mut self, tolerate: &[Reason]) -> Self {
        if let Self::Relative { tolerated, .. } = &mut self {
            *tolerated = tolerate.contains(&Reason::PathRelative);
        }
        self
    }
}

impl From<&clap::Error> for Mistake {
    fn from(error: &clap::Error) -> Self {
        let context = |kind| error.get(kind).map(ToString::to_string);
        let argument = context(ContextKind::InvalidArg).unwrap_or_default();
        let option = argument.split(' ').next().unwrap_or_default();
        match error.kind() {
            ErrorKind::UnknownArgument => Self::usage(
                &format!("unexpected argument {}", quote(&argument)),
                &instead_of(&argument, context(ContextKind::SuggestedArg))
                    .unwrap_or_else(|| HELP.into()),
            ),
            ErrorKind::InvalidValue => Self::usage(
                &format!("{option} needs a value"),
                &format!("write {}", argument.replace(['<', '>'], "")),
            ),
            ErrorKind::ArgumentConflict if !breaks_rule(error) => {
                Self::usage(&format!("{option} is given twice"), "keep one")
            }
            ErrorKind::ArgumentConflict => Self::usage(
                "--ca and --insecure contradict each other",
                "leave out --insecure to verify the server",
            ),
            ErrorKind::MissingRequiredArgument if option == "--cert" => {
                Self::usage("--key is given without --cert", "add --cert FILE")
            }
            ErrorKind::MissingRequiredArgument => Self::usage(
                "--context is given without --kubeconfig",
                "add --kubeconfig FILE; KUBECONFIG and ~/.kube/config are never read",
            ),
            ErrorKind::TooManyValues => Self::usage(
                &format!("{option} takes no value"),
                "give it alone, or leave it out",
            ),
            other => Self::usage(&format!("{other}: {}", quote(&argument)), HELP),
        }
    }
}

/// Whether every option is sound alone, and one needs or rules out another.
pub(super) fn breaks_rule(error: &clap::Error) -> bool {
    let is_repeat = error.get(ContextKind::PriorArg) == error.get(ContextKind::InvalidArg);
    match error.kind() {
        ErrorKind::ArgumentConflict => !is_repeat,
        kind => kind == ErrorKind::MissingRequiredArgument,
    }
}

/// What a stray argument was probably meant to be. Many come from the curl script it replaces.
fn instead_of(argument: &str, similar: Option<String>) -> Option<String> {
    let ours = match argument {
        "-k" => "--insecure",
        "--cacert" | "--certificate-authority" => "--ca",
        "-m" | "--max-time" | "--connect-timeout" => "--timeout",
        "--token" => "--token-file",
        "-v" | "--v" | "--verbose" | "--debug" => {
            return Some(
                "leave it out: every failure is logged, and --json prints all the evidence".into(),
            );
        }
        _ if argument.contains("://") => return Some("put --url before it".into()),
        _ if argument.starts_with(['|', '&', '>', ';']) || argument.starts_with("2>") => {
            return Some(
                "keepalived does not use a shell, so remove this argument and those after \
             it"
                .into(),
            );
        }
        _ if argument.starts_with('-') => {
            let option = similar?;
            let is_ours = options::exists(option.trim_start_matches('-'));
            return is_ours.then(|| format!("did you mean {option}?"));
        }
        _ => {
            let command = nearest(argument, ["check", "explain", "init", "notify"].into_iter())?;
            return Some(format!("a command comes first: apicheck {command} ..."));
        }
    };
    Some(format!("did you mean {ours}?"))
}

/// A value in quotes, less a URL's password and query, unless all of it may be a secret.
fn quote(value: &str) -> String {
    let shown = mask_url(value);
    if looks_secret(&shown) {
        return "(withheld: it may be a secret)".into();
    }
    format!("'{}'", clip(&shown, 200))
}
