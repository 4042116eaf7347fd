//! What keeps a unit, a manifest or a command line from meaning what its author meant.

use std::io;
use std::path::{Path, PathBuf};

use super::source::{Splice, Traced, split_first};

/// The most problems that are kept from one file or unit.
pub(crate) const MAX_PROBLEMS: usize = 50;

/// One mistake in a file.
#[derive(Debug, Clone)]
pub struct Misreading {
    pub(crate) kind: Mistake,
    /// The text in question.
    pub at: Traced,
    /// What corrects its line, if that is clear.
    pub edits: Vec<Splice>,
}

/// The mistakes that are recognised. The `wording.rs` of `explain` says what each one is.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Mistake {
    // In a unit or an environment file.
    SpaceAfterBackslash,
    MissingBackslash,
    DoubledBackslash,
    CarriageReturn,
    QuotedBackslash,
    BlankLine,
    ExtraBackslash,
    Comment,
    ContinuedComment,
    NotAssignment,
    OutsideService,
    Misspelled,
    BadSection,
    RunTogether,
    IgnoredInclude,
    MissingInclude,
    NotUtf8,
    Utf16,
    OpenQuote,
    BadEnvironment,
    UnquotedEnvironment,
    BadName,
    BadSpecifier,
    RelativePath,
    MissingFile,
    NoCommand,
    SecondCommand,
    NotExpanded,
    NotSplit,
    // In a manifest. This one has the complaint of the parser.
    Yaml(String),
    NotString,
    NoVolume,
    NoContainer,
    SamePod([PathBuf; 2]),
    // In the arguments that the component gets.
    Dashes,
    Stray,
    OddSpace,
    CurlyQuote,
    StrayBackslash,
    SplitValue,
    SpaceInFlag,
    DetachedSwitch,
    Joined,
    Shadowed,
}

/// Problems in the order found, up to [`MAX_PROBLEMS`].
#[derive(Debug, Clone, Default)]
pub struct Misreadings(Vec<Misreading>);

impl Misreadings {
    /// Notes a problem with `part`, a slice of `text`.
    pub(crate) fn add(&mut self, kind: Mistake, text: &Traced, part: &str, edits: &[Splice]) {
        if self.0.len() < MAX_PROBLEMS {
            self.0.push(Misreading {
                kind,
                at: text.part(part),
                edits: edits.to_vec(),
            });
        }
    }

    /// Notes that `part`, a slice of `text`, should read `with`.
    pub(crate) fn replace(&mut self, kind: Mistake, text: &Traced, part: &str, with: &str) {
        self.add(kind, text, part, &[text.edit(part, with)]);
    }

    /// Notes a file that was saved as UTF-16, and says whether this is one.
    pub(crate) fn refuses_utf16(&mut self, file: &Traced) -> bool {
        // Every other byte of ASCII text is zero, and a byte order mark may come first.
        let is_utf16 = file.chars().take(8).filter(|c| *c == '\0').count() >= 3;
        if is_utf16 {
            self.add(Mistake::Utf16, file, split_first(file).0, &[]);
        }
        is_utf16
    }

    /// Takes over the problems of `other`.
    pub(crate) fn append(&mut self, other: Self) {
        self.0.extend(other.0);
        self.0.truncate(MAX_PROBLEMS);
    }

    /// The problems.
    pub fn all(&self) -> &[Misreading] {
        &self.0
    }
}

/// A file that could not be examined.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Unread {
    pub(crate) path: PathBuf,
    pub(crate) why: String,
}

impl Unread {
    /// A unit, manifest or component that has too many of `what`.
    pub(crate) fn past_limit(name: impl Into<PathBuf>, what: &str) -> Self {
        Self {
            path: name.into(),
            why: format!("its {what} are past the limit, and the rest were not read"),
        }
    }

    /// A file that gave this error.
    pub(crate) fn new(path: &Path, error: &io::Error) -> Self {
        let why = match error.kind() {
            io::ErrorKind::PermissionDenied => "permission denied; run as root".to_owned(),
            _ => error.to_string(),
        };
        let path = path.to_owned();
        Self { path, why }
    }
}
