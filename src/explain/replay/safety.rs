//! Decides whether a command may be run as root: only if no other user can change what it runs.

use std::ffi::OsString;
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::format::text::base_name;
use crate::keepalived::shell::SHELLS;
use crate::node::root::Root;

/// Words, beside shells, after which a file is run though not executable. Versions are ignored.
const INTERPRETERS: [&str; 6] = ["python", "perl", "ruby", "node", "awk", "source"];
const MAX_LINKS: usize = 40;

/// The first file or directory through which a user other than root could change what runs.
///
/// That covers the program, its `#!` interpreter and the scripts among its arguments. What those
/// go on to run cannot be known.
pub fn writable_part(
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
        for word in words
            .iter()
            .filter(|w| !w.is_empty() && !w.starts_with('-'))
        {
            let file = root
                .metadata(&cwd.join(word))
                .ok()
                .filter(|it| it.is_file());
            if file.is_some_and(|file| interpreted || file.mode() & 0o111 != 0) {
                files.push(cwd.join(word));
            }
            interpreted = is_interpreter(word);
        }
    }
    let interpreters = files.iter().filter_map(|file| shebang(root, file));
    let interpreters: Vec<_> = interpreters.map(|path| cwd.join(path)).collect();
    let mut all = files.iter().chain(&interpreters);
    all.find_map(|file| walk(root, file, &mut 0))
}

fn is_interpreter(word: &str) -> bool {
    let name = base_name(word).trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    SHELLS.contains(&name) || INTERPRETERS.contains(&name) || word == "."
}

fn shebang(root: &Root, file: &Path) -> Option<PathBuf> {
    let mut start = [0; 256];
    let length = root.open(file).ok()?.read(&mut start).ok()?;
    let line = String::from_utf8_lossy(start[..length].strip_prefix(b"#!")?);
    Some(line.split_whitespace().next()?.into())
}

fn walk(root: &Root, path: &Path, links: &mut usize) -> Option<PathBuf> {
    path.ancestors().find_map(|part| {
        let metadata = root.symlink_metadata(part).ok()?;
        if metadata.is_symlink() && metadata.uid() == 0 && *links < MAX_LINKS {
            *links += 1;
            return walk(
                root,
                &part.parent()?.join(root.read_link(part).ok()?),
                links,
            );
        }
        let mode = metadata.mode();
        let is_shared = mode & 0o002 != 0 || mode & 0o020 != 0 && metadata.gid() != 0;
        let is_sticky = metadata.is_dir() && mode & 0o1000 != 0;
        (metadata.uid() != 0 || is_shared && !is_sticky).then(|| part.to_owned())
    })
}
