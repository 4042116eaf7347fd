//! A check to examine: a configured script, or the command after `--`.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::explain::model::Node;
use crate::explain::scripts::observe::reading::Reading;
use crate::explain::scripts::observe::reading::ScriptFacts;
use crate::keepalived::command::KernelCommand;
use crate::keepalived::config::Script;
use crate::keepalived::identity::ScriptIdentity;
use crate::keepalived::installation::Installation;
use crate::keepalived::vet::{Fault, Shebang, Vetting};
use crate::keepalived::{mounts, shell, vet};

/// Seconds that a loaded node may be late by, on top of three intervals and a timeout.
const SLACK: u64 = 5;
/// The most paths that are kept of one check.
const MAX_PATHS: usize = 32;

/// A command, and how keepalived runs it.
#[derive(Debug, Clone)]
pub(crate) struct Check {
    /// The `vrrp_script` block; `None` for the command after `--`.
    pub(crate) script: Option<Script>,
    pub(crate) command: KernelCommand,
    pub(crate) identity: ScriptIdentity,
    /// The time after which keepalived stops it.
    pub(crate) limit: Duration,
    /// Whether keepalived runs it every interval.
    pub(crate) is_scheduled: bool,
    /// Whether reading the file has shown why it cannot be started.
    pub(crate) is_known_not_to_start: bool,
    /// Whether a healthy node may fail it by design.
    pub(crate) is_bonus: bool,
    /// Whether it visibly asks only things that are no apiserver.
    pub(crate) asks_another_server: bool,
    /// Whether it stays in keepalived's SELinux domain.
    pub(crate) is_confined: bool,
    pub(crate) uses: Uses,
}

/// What a check's command and scripts show that it uses.
#[derive(Debug, Clone, Default)]
pub(crate) struct Uses {
    pub(crate) ports: Vec<u16>,
    /// The absolute paths that it names.
    pub(crate) paths: Vec<PathBuf>,
    /// The shell script that the command starts, directly or through a shell.
    pub(crate) shell_script: Option<PathBuf>,
    /// The host's name for that script, if it starts with `#!`, below which a line can be added.
    pub(crate) editable_script: Option<PathBuf>,
}

impl Uses {
    fn read(installation: &Installation, check: &Check, reading: &Reading) -> Self {
        let words = (reading.code).split(|c: char| c.is_whitespace() || "=\"'".contains(c));
        let mut paths: Vec<PathBuf> = Vec::new();
        for path in words.filter(|word| word.starts_with('/')).map(Path::new) {
            if paths.len() < MAX_PATHS && !paths.iter().any(|known| known == path) {
                paths.push(path.to_owned());
            }
        }
        let words = check.words().unwrap_or_default();
        let is_started =
            |file: &&PathBuf| words.iter().take(2).any(|word| Path::new(word) == *file);
        let first = reading
            .first_lines
            .first()
            .map(|line| line.file.to_path_buf());
        let shell_script = first.as_ref().filter(is_started).cloned();
        let root = &installation.root;
        let editable = (shell_script.as_ref()).filter(|file| Shebang::read(root, file).is_some());
        let editable = editable.and_then(|file| root.resolve(file).ok());
        Self {
            ports: reading.ports.clone(),
            paths,
            editable_script: editable.map(|file| mounts::on_host(installation, &file)),
            shell_script,
        }
    }
}

impl Check {
    /// `None` if the script's command or user is unknown.
    pub(super) fn of(node: &Node, script: &ScriptFacts) -> Option<Self> {
        let vetted = &script.vetted;
        let mut check = Self {
            script: script.block().cloned(),
            command: vetted.command.clone()?,
            identity: vetted.identity.clone()?,
            limit: script.limit,
            is_scheduled: script.block().is_some() && vetted.outcome != Vetting::Untracked,
            is_known_not_to_start: vetted
                .defects
                .iter()
                .any(|found| matches!(found.fault, Fault::Exec(_))),
            is_bonus: script.may_fail(node),
            asks_another_server: script.reading.asks_another_server(),
            is_confined: false,
            uses: Uses::default(),
        };
        check.uses = Uses::read(&node.installation, &check, &script.reading);
        Some(check)
    }

    /// What messages call it.
    pub(crate) fn label(&self) -> String {
        vet::label(self.script.as_ref())
    }

    pub(crate) fn name(&self) -> &str {
        (self.script.as_ref()).map_or("the command", |script| &script.name)
    }

    /// The options of the check, if the command is apicheck.
    pub(crate) fn apicheck_options(&self) -> Option<Vec<OsString>> {
        let arguments = self.command.apicheck_arguments()?;
        let skip = usize::from(arguments.first().is_some_and(|first| first == "check"));
        Some(arguments[skip..].to_vec())
    }

    /// The words of the command, unless it is a line for the shell that is more than words.
    pub(crate) fn words(&self) -> Option<Vec<String>> {
        match &self.command {
            KernelCommand::Exec { argv, .. } => {
                let words = argv.iter().map(|word| word.to_string_lossy().into_owned());
                Some(words.collect())
            }
            KernelCommand::Shell(text) => shell::plain_words(text.to_str()?),
        }
    }

    /// Whether `path` is the program that the command starts, or its script.
    pub(crate) fn is_own_file(&self, path: &Path) -> bool {
        self.command.file() == path || self.uses.shell_script.as_deref() == Some(path)
    }

    /// The age, in seconds, past which a file that each run writes is stale.
    pub(crate) fn stale_after(&self) -> u64 {
        let period = self.script.as_ref().map_or(Duration::ZERO, Script::period);
        (period * 3 + self.limit).as_secs() + SLACK
    }
}
