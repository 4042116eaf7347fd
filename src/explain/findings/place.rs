//! The file and line that a finding points at.

use std::path::PathBuf;

use crate::keepalived::config::Line;

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Place {
    /// The path as the node sees it, without any `--root` prefix.
    pub(crate) file: PathBuf,
    /// The line, counted from 1; `None` for the file as a whole.
    pub(crate) line: Option<usize>,
    /// The text of the line.
    pub(crate) source: Option<String>,
    /// The part of `source` to underline.
    pub(crate) mark: Option<String>,
}

impl Place {
    /// A file as a whole.
    pub(crate) fn file(file: impl Into<PathBuf>) -> Self {
        Self {
            file: file.into(),
            line: None,
            source: None,
            mark: None,
        }
    }

    /// A line of keepalived's config, with a word underlined if the line has it.
    pub(crate) fn marked(line: &Line, word: &str) -> Self {
        Self {
            mark: line.text.contains(word).then(|| word.to_owned()),
            ..line.into()
        }
    }
}

impl From<&Line> for Place {
    fn from(line: &Line) -> Self {
        Self {
            file: line.file.to_path_buf(),
            line: Some(line.number),
            source: Some(line.text.to_string()),
            mark: None,
        }
    }
}
