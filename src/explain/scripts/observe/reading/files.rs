//! Reads the files that checks name, within limits that hold for all checks together.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use super::probes::among;
use super::summary::ScriptLine;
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

/// Where a text that is being walked comes from.
#[derive(Clone)]
pub(super) enum TextPlace {
    File(Rc<[Line]>),
    /// All of it stands on one line, of the config or of a script.
    Inline(ScriptLine),
}

#[derive(Clone)]
pub(super) struct ScriptFile {
    pub(super) text: Rc<str>,
    pub(super) lines: Rc<[Line]>,
}

/// The scripts that checks name, and what they start with. Each is read once.
pub(super) struct Files<'a> {
    root: &'a Root,
    /// The shell that `/bin/sh` is: `bash`, `dash`, or else `sh`.
    pub(super) sh: Rc<str>,
    /// keepalived's variables, if it runs.
    pub(super) environment: Option<HashMap<String, String>>,
    known: HashMap<PathBuf, Option<ScriptFile>>,
    bytes_left: usize,
    steps_left: usize,
    /// How many more texts a shell may be asked about.
    parses_left: usize,
}

impl Default for TextPlace {
    fn default() -> Self {
        Self::Inline(None)
    }
}

impl TextPlace {
    /// A number past the end stands for the last line.
    pub(super) fn origin(&self, number: usize) -> ScriptLine {
        match self {
            Self::Inline(origin) => origin.clone(),
            Self::File(lines) => lines
                .get(number.saturating_sub(1))
                .or(lines.last())
                .cloned(),
        }
    }
}

impl<'a> Files<'a> {
    pub(super) fn new(node: &'a Node) -> Self {
        let root = &node.installation.root;
        let sh = root.resolve(Path::new("/bin/sh")).unwrap_or_default();
        let daemon = node.installation.daemon.as_ref();
        let environment = daemon.and_then(|daemon| daemon.runner().environment().ok());
        let pair = |word: &std::ffi::OsString| {
            let (name, value) = word.to_str()?.split_once('=')?;
            Some((name.to_owned(), value.to_owned()))
        };
        Self {
            root,
            sh: Some(file_name(&sh))
                .filter(|name| among("bash dash", name))
                .unwrap_or("sh")
                .into(),
            environment: environment.map(|words| words.iter().filter_map(pair).collect()),
            known: HashMap::new(),
            bytes_left: MAX_TOTAL,
            steps_left: MAX_TOTAL_STEPS,
            // A copy of another node's files is only read.
            parses_left: if node.scope() == Scope::Bundle {
                0
            } else {
                MAX_PARSED
            },
        }
    }

    /// `None` for a file that is unreadable, empty, too large or no text.
    pub(super) fn read(&mut self, path: &Path) -> Option<ScriptFile> {
        if self.bytes_left == 0 || !path.is_absolute() {
            return None;
        }
        let file = self.known.entry(path.to_owned()).or_insert_with(|| {
            let bytes = self.root.read(path, MAX_SCRIPT).ok()?;
            let is_text = bytes.starts_with(b"#!") || !bytes.is_empty() && !bytes.contains(&0);
            let text: Rc<str> = String::from_utf8_lossy(&bytes)
                .trim_start_matches('\u{feff}')
                .into();
            let path: Arc<Path> = path.into();
            let lines = (1..)
                .zip(text.lines())
                .map(|(number, line)| Line::new(path.clone(), number, line));
            is_text.then(|| ScriptFile {
                lines: lines.collect(),
                text: text.clone(),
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

    /// Whether a shell may be asked about one more text.
    pub(super) fn spend_parse(&mut self) -> bool {
        let may_ask = self.parses_left > 0;
        self.parses_left -= usize::from(may_ask);
        may_ask
    }

    pub(super) fn spend_step(&mut self) -> bool {
        self.steps_left = self.steps_left.saturating_sub(1);
        self.steps_left > 0
    }
}
