//! The `#!` line of a script, as the kernel reads it.

use std::io::Read;
use std::path::{Path, PathBuf};

use crate::node::root::Root;

/// Enough for a `#!` line, or for an ELF file's program headers and the name of its loader.
const HEAD: u64 = 4096;

/// The program that a script asks for.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Shebang {
    /// The first word. A carriage return after it is part of it.
    pub(crate) interpreter: PathBuf,
    /// The rest of the line, which the interpreter gets as one argument.
    pub(crate) argument: String,
}

impl Shebang {
    pub(crate) fn read(root: &Root, file: &Path) -> Option<Self> {
        Self::parse(&head(root, file)?)
    }

    /// `None` if `content` does not start with `#!` and a word.
    pub(crate) fn parse(content: &[u8]) -> Option<Self> {
        let mut lines = content.strip_prefix(b"#!")?.split(|&byte| byte == b'\n');
        let line = String::from_utf8_lossy(lines.next()?);
        let line = line.trim_matches([' ', '\t']);
        let (interpreter, argument) = line.split_once([' ', '\t']).unwrap_or((line, ""));
        (!interpreter.is_empty()).then(|| Self {
            interpreter: interpreter.into(),
            argument: argument.trim_start_matches([' ', '\t']).to_owned(),
        })
    }

    /// The name of the program that ends up reading the script, looking past `env` and busybox.
    pub(crate) fn program(&self) -> &str {
        let interpreter = self.interpreter.to_str().unwrap_or_default();
        let words = std::iter::once(interpreter).chain(self.argument.split_whitespace());
        let mut names = words.map(|word| crate::format::text::base_name(word.trim_end()));
        let is_launcher = |name: &str| matches!(name, "env" | "busybox") || name.starts_with('-');
        names.find(|name| !is_launcher(name)).unwrap_or_default()
    }
}

/// The start of a file.
pub(super) fn head(root: &Root, file: &Path) -> Option<Vec<u8>> {
    let (file, mut head) = (root.open(file).ok()?, Vec::new());
    file.take(HEAD).read_to_end(&mut head).ok()?;
    Some(head)
}
