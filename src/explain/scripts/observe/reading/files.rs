//! Reads the files that checks name, within limits that hold for all checks together.

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use super::ScriptLine;
use crate::explain::model::{Node, Scope};
use crate::format::span::Line;
use crate::node::root::{Root, file_name};

const MAX_SCRIPT: usize = 64 << 10;
/// The bytes of text that are read or kept for all checks together.
const MAX_TOTAL: usize = 4 << 20;
/// The commands that are visited for all checks together.
const MAX_TOTAL_STEPS: usize = 100_000;
/// The most texts that a shell is asked about, for all checks together.
const MAX_PARSED: usize = 16;

/// Shell text, and where it stands.
#[derive(Clone, Default)]
pub(super) struct Source {
    pub(super) text: Rc<str>,
    /// The lines of its file, or else the one line that holds all of it, as with `sh -c`.
    pub(super) lines: Rc<[Line]>,
}

impl Source {
    /// A number past the end stands for the last line.
    pub(super) fn line(&self, number: usize) -> ScriptLine {
        let line = self.lines.get(number.saturating_sub(1));
        line.or(self.lines.last()).cloned()
    }
}

/// The scripts that checks name, and what they start with. Each is read once.
pub(super) struct Files {
    root: Root,
    /// The shell that `/bin/sh` is: `bash`, `dash`, or else `sh`.
    pub(super) sh: Rc<str>,
    /// keepalived's variables, if it runs.
    pub(super) environment: Option<HashMap<String, String>>,
    known: HashMap<PathBuf, Option<Source>>,
    bytes_left: usize,
    pub(super) steps_left: usize,
    /// How many more texts a shell may be asked about.
    pub(super) parses_left: usize,
}

impl Files {
    pub(super) fn new(node: &Node) -> Self {
        let root = node.installation.root.clone();
        let sh = root.resolve(Path::new("/bin/sh")).unwrap_or_default();
        let daemon = node.installation.daemon.as_ref();
        let environment = daemon.and_then(|daemon| daemon.runner().environment().ok());
        let pair = |word: &OsString| {
            let (name, value) = word.to_str()?.split_once('=')?;
            Some((name.to_owned(), value.to_owned()))
        };
        // A copy of another node's files is only read.
        let is_copy = node.scope() == Scope::Bundle;
        Self {
            root,
            sh: match file_name(&sh) {
                name @ ("bash" | "dash") => name.into(),
                _ => "sh".into(),
            },
            environment: environment.map(|words| words.iter().filter_map(pair).collect()),
            known: HashMap::new(),
            bytes_left: MAX_TOTAL,
            steps_left: MAX_TOTAL_STEPS,
            parses_left: if is_copy { 0 } else { MAX_PARSED },
        }
    }

    /// `None` for a file that is unreadable, empty, too large or no text.
    pub(super) fn read(&mut self, path: &Path) -> Option<Source> {
        if self.bytes_left == 0 || !path.is_absolute() {
            return None;
        }
        let file = self.known.entry(path.to_owned()).or_insert_with(|| {
            let bytes = self.root.read(path, MAX_SCRIPT).ok()?;
            let is_text = bytes.starts_with(b"#!") || !bytes.is_empty() && !bytes.contains(&0);
            let (text, path) = (String::from_utf8_lossy(&bytes), Arc::<Path>::from(path));
            let text = text.trim_start_matches('\u{feff}');
            let line = |(number, line)| Line::new(path.clone(), number, line);
            is_text.then(|| Source {
                text: text.into(),
                lines: (1..).zip(text.lines()).map(line).collect(),
            })
        });
        self.bytes_left = self.bytes_left.saturating_sub(file.as_ref()?.text.len());
        file.clone()
    }

    /// Adds a line to `code`, within the limits.
    pub(super) fn keep(&mut self, code: &mut String, line: &str) {
        if code.len() < MAX_SCRIPT && line.len() < self.bytes_left {
            self.bytes_left -= line.len();
            code.extend([line, "\n"]);
        }
    }
}
