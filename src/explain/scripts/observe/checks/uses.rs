//! The ports and files that a check uses, as its options or its scripts show them.

use std::path::{Path, PathBuf};

use super::CheckFacts;
use crate::keepalived::installation::Installation;
use crate::keepalived::mounts;
use crate::keepalived::vet::Shebang;
use crate::probe::Target;

/// The most paths that are kept of one check.
const MAX_PATHS: usize = 32;

#[derive(Debug, Default)]
pub(crate) struct Uses {
    pub(crate) ports: Vec<u16>,
    /// The absolute paths that it names.
    pub(crate) paths: Vec<PathBuf>,
    /// The shell script that the command starts, directly or through a shell.
    pub(crate) shell_script: Option<PathBuf>,
    /// The host's name for that script, if it starts with `#!`, below which a line can be added.
    pub(crate) editable_script: Option<PathBuf>,
}

pub(super) fn observe(installation: &Installation, examined: &CheckFacts) -> Uses {
    let (mut uses, reading) = (Uses::default(), &examined.check.reading);
    if let Some(probe) = &examined.probe {
        let given = &probe.credentials;
        let files = [&given.ca, &given.cert, &given.key, &given.token_file];
        let files = files.into_iter().chain([&given.kubeconfig]);
        uses.paths = files.flatten().cloned().collect();
        uses.ports = probe.targets.iter().map(Target::port).collect();
        return uses;
    }
    uses.ports.clone_from(&reading.ports);
    let words = (reading.code).split(|c: char| c.is_whitespace() || "=\"'".contains(c));
    for path in words.filter(|word| word.starts_with('/')) {
        if uses.paths.len() < MAX_PATHS && !uses.paths.contains(&path.into()) {
            uses.paths.push(path.into());
        }
    }
    let (words, root) = (examined.command.words(), &installation.root);
    if let Some(first) = reading.first_lines.first()
        && (words.iter().flatten().take(2)).any(|word| *Path::new(word) == *first.file)
    {
        let file = Shebang::read(root, &first.file).and(root.resolve(&first.file).ok());
        uses.editable_script = file.map(|file| mounts::on_host(installation, &file));
        uses.shell_script = Some(first.file.to_path_buf());
    }
    uses
}
