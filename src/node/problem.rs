//! What keeps a unit, a manifest or a command line from meaning what its author meant.

use std::io;
use std::path::{Path, PathBuf};

use super::source::{Edit, Traced, split_first};

/// The most problems that are kept from one file or unit.
pub(crate) const MAX_PROBLEMS: usize = 50;

/// One mistake in a file.
#[derive(Debug, Clone)]
pub struct Misreading {
    /// Which mistake.
    pub(crate) kind: Mistake,
    /// The text in question.
    pub at: Traced,
    /// What corrects its line, if that is clear.
    pub edits: Vec<Edit>,
}

/// The mistakes that are recognised.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Mistake {
    /// White space follows a backslash that was meant to continue the line.
    SpaceAfterBackslash,
    /// The next line holds more arguments, and this one is not continued.
    MissingBackslash,
    /// A line ends in two backslashes, as it would in a here-document.
    DoubledBackslash,
    /// The carriage return of a DOS line end follows a backslash.
    CarriageReturn,
    /// A backslash ends a line inside single quotes, which keep it.
    QuotedBackslash,
    /// A blank line ends a continued one early.
    BlankLine,
    /// A backslash joins the next directive to the command.
    ExtraBackslash,
    /// A `#` that does not start a comment.
    Comment,
    /// A comment's last backslash makes the next line a comment too.
    ContinuedComment,
    /// A line that is neither a section nor an assignment.
    NotAssignment,
    /// A directive of `[Service]` that stands elsewhere.
    OutsideService,
    /// A directive whose name is nearly right.
    Misspelled,
    /// A section header with no `]` at its end.
    BadSection,
    /// One line holds what was meant to be several, as when a paste loses its line ends.
    RunTogether,
    /// `.include`, which this release of systemd or this kind of file does not follow.
    IgnoredInclude,
    /// `.include` names a file that does not exist.
    MissingInclude,
    /// Bytes that are not UTF-8.
    NotUtf8,
    /// The whole file is UTF-16.
    Utf16,
    /// A quote that is not closed.
    OpenQuote,
    /// `Environment=` has a word that is no assignment, or a backslash that is no escape.
    BadEnvironment,
    /// `Environment=` has flags after a space, with no quotes round them.
    UnquotedEnvironment,
    /// `export` or a byte order mark spoils a variable's name.
    BadName,
    /// `%` and a letter that is no specifier.
    BadSpecifier,
    /// A program or an environment file is named by a relative path.
    RelativePath,
    /// A required environment file does not exist.
    MissingFile,
    /// The service has no command.
    NoCommand,
    /// The service has more than one command.
    SecondCommand,
    /// `$NAME` inside a word, or shell syntax, where nothing expands it.
    NotExpanded,
    /// `${NAME}` passes several flags as one argument.
    NotSplit,
    /// The parser's complaint about a YAML file.
    Yaml(String),
    /// A command's argument is a map or a list.
    NotString,
    /// A mount names no volume of the pod.
    NoVolume,
    /// A manifest defines no container.
    NoContainer,
    /// These two manifests define the same pod.
    SamePod([PathBuf; 2]),
    /// A long option has one dash, three, or a typographer's.
    Dashes,
    /// An argument that is neither an option nor an option's value.
    Stray,
    /// An argument is a no-break space, as web pages have them.
    OddSpace,
    /// An argument starts with a typographer's quote.
    CurlyQuote,
    /// An argument ends in a backslash, as it did in the unit that it was copied from.
    StrayBackslash,
    /// White space after `=` or a comma cuts a value in two.
    SplitValue,
    /// White space stands in an option where `=` belongs, or round it.
    SpaceInFlag,
    /// `true` or `false` is a word of its own after a switch.
    DetachedSwitch,
    /// One argument holds two options.
    Joined,
    /// etcd has this setting both as an option and as a variable.
    Shadowed,
}

/// Problems in the order found, up to [`MAX_PROBLEMS`].
#[derive(Debug, Clone, Default)]
pub struct Misreadings(Vec<Misreading>);

impl Misreadings {
    /// Notes a problem with `part`, a slice of `text`.
    pub(crate) fn add(&mut self, kind: Mistake, text: &Traced, part: &str, edits: &[Edit]) {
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
    /// The file.
    pub(crate) path: PathBuf,
    /// Why not.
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
