//! A check to examine: a configured script, or the command after `--`.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::finding::{Finding, FindingId, Place, Severity};
use super::observe::scripts::ScriptFacts;
use crate::format::text::shell_word;
use crate::keepalived::command::Command;
use crate::keepalived::config::Script;
use crate::keepalived::identity::Identity;
use crate::keepalived::vet::Outcome;
use crate::node::root::Root;
use crate::sys::spawn::Program;

/// The largest script whose text is searched.
const MAX_SCRIPT: usize = 64 << 10;

/// A command, and how keepalived runs it.
#[derive(Debug, Clone)]
pub struct Check<'a> {
    /// Its block; `None` for the command after `--`.
    pub script: Option<&'a Script>,
    /// What is executed.
    pub command: Command,
    /// Who runs it.
    pub identity: Identity,
    /// The time after which keepalived stops it.
    pub limit: Duration,
    /// Whether keepalived runs it every interval.
    pub is_scheduled: bool,
}

impl<'a> Check<'a> {
    /// A script or command, if its command and user are known.
    pub(crate) fn of(script: &'a ScriptFacts) -> Option<Self> {
        let vetted = &script.vetted;
        Some(Self {
            script: script.block(),
            command: vetted.command.clone()?,
            identity: vetted.identity.clone()?,
            limit: script.limit,
            is_scheduled: script.block().is_some() && vetted.outcome != Outcome::Untracked,
        })
    }

    /// What messages call it.
    pub fn name(&self) -> &'a str {
        self.script.map_or("the command", |script| &script.name)
    }

    /// The options of the check, if the command is apicheck.
    pub fn apicheck_options(&self) -> Option<Vec<OsString>> {
        let arguments = self.command.apicheck_arguments()?;
        let skip = usize::from(arguments.first().is_some_and(|first| first == "check"));
        Some(arguments[skip..].to_vec())
    }

    /// What a replay runs. apicheck is our own executable, whatever file the command names.
    pub fn program(&self) -> Program {
        self.apicheck_options().map_or_else(
            || Program {
                path: Some(self.command.program().to_owned()),
                argv: self.command.argv(),
            },
            |options| own_check(&options),
        )
    }

    /// The file that the command starts.
    pub fn file(&self) -> PathBuf {
        file_of(&self.command)
    }

    /// The command and the text of each script that it names, without comments.
    pub fn text(&self, root: &Root) -> String {
        let line = line_of(&self.command);
        let mut text = line.clone();
        for word in line.split([' ', '\'']).filter(|word| word.starts_with('/')) {
            let bytes = root.read(Path::new(word), MAX_SCRIPT).unwrap_or_default();
            if bytes.starts_with(b"#!") || word.ends_with(".sh") {
                let script = String::from_utf8_lossy(&bytes);
                let code = script
                    .lines()
                    .filter(|it| !it.trim_start().starts_with('#'));
                code.for_each(|line| text.extend(["\n", line]));
            }
        }
        text
    }

    /// A finding at its `script` line.
    pub fn finding(&self, id: FindingId, severity: Severity, message: String) -> Finding {
        let command = self.script.and_then(|script| script.command.as_ref());
        let mut finding = Finding::new(id, severity, message);
        finding.place = command.map(|command| Place {
            file: command.line.file.to_path_buf(),
            line: Some(command.line.number),
            source: Some(command.line.text.to_string()),
            mark: None,
        });
        finding
    }
}

/// A command as one would type it.
pub fn line_of(command: &Command) -> String {
    let argv = command.argv();
    let words = argv.iter().map(|word| shell_word(&word.to_string_lossy()));
    words.collect::<Vec<_>>().join(" ")
}

/// The file that a command starts, looking past the shell of keepalived 1.x.
pub fn file_of(command: &Command) -> PathBuf {
    match command {
        Command::Exec { program, .. } => program.clone(),
        Command::Shell(text) => {
            let text = text.to_string_lossy();
            text.split_whitespace().next().unwrap_or_default().into()
        }
    }
}

/// This executable's check, which prints its trace and records nothing.
///
/// The subcommand comes first, so that no option can turn it into `explain` or `init`.
pub fn own_check(options: &[OsString]) -> Program {
    let head = ["apicheck", "check", "--json", "--no-record"].map(OsString::from);
    Program {
        path: None,
        argv: [&head, options].concat(),
    }
}
