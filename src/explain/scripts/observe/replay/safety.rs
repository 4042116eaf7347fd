//! Decides whether a command may be run as root: only if no other user can change what it runs.

use std::ffi::OsString;
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::format::text::base_name;
use crate::keepalived::shell::SHELLS;
use crate::keepalived::vet::{Shebang, changeable_part};
use crate::node::root::Root;

/// Words, beside shells, after which a file is run though not executable. Versions are ignored.
const INTERPRETERS: [&str; 6] = ["python", "perl", "ruby", "node", "awk", "source"];

/// The first file or directory through which a user other than root could change what runs.
///
/// That covers the program, its `#!` interpreter and the scripts among its arguments. What those
/// go on to run cannot be known.
pub(super) fn writable_part(
    root: &Root,
    cwd: &Path,
    program: &Path,
    argv: &[OsString],
) -> Option<PathBuf> {
    let mut files = vec![cwd.join(program)];
    let text: Vec<_> = argv.iter().map(|word| word.to_string_lossy()).collect();
    let separates = |c: char| c.is_whitespace() || ";|&()<>`'\"".contains(c);
    let pieces = text.iter().skip(1).flat_map(|word| word.split(separates));
    let whole = text.iter().skip(1).map(|word| &**word);
    for words in [whole.collect::<Vec<_>>(), pieces.collect()] {
        let mut interpreted = is_interpreter(&program.to_string_lossy());
        let mut follows_option = false;
        for word in words.iter().filter(|word| !word.is_empty()) {
            if word.starts_with(['-', '+']) {
                // What follows `-c` is code. What follows `-o` or `-W` may be a value before the script.
                follows_option = !word.ends_with('c');
                continue;
            }
            let file = root
                .metadata(&cwd.join(word))
                .ok()
                .filter(Metadata::is_file);
            let is_value = follows_option && file.is_none();
            if file.is_some_and(|file| interpreted || file.mode() & 0o111 != 0) {
                files.push(cwd.join(word));
            }
            interpreted = is_interpreter(word) || interpreted && is_value;
            follows_option = false;
        }
    }
    let interpreters = files.iter().filter_map(|file| Shebang::read(root, file));
    let interpreters = interpreters.map(|shebang| cwd.join(shebang.interpreter));
    let mut all = files.iter().cloned().chain(interpreters);
    all.find_map(|file| changeable_part(root, &file))
}

fn is_interpreter(word: &str) -> bool {
    let name = base_name(word).trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    SHELLS.contains(&name) || INTERPRETERS.contains(&name) || word == "."
}
