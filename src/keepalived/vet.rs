//! Whether keepalived runs a script, and as what.

use super::command::Command;
use super::config::{Config, Script};
use super::identity::Identity;
use super::installation::Installation;

/// What becomes of a script when keepalived loads the configuration.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fate {
    /// It runs every interval.
    Runs,
    /// Nothing tracks it, so it is never started.
    Untracked,
    /// keepalived refuses it at load, and carries on without it.
    Dropped,
    /// It is started, and `execve` fails.
    ExecFails,
    /// A file or account that decides this is out of our sight.
    Unknown,
}

impl Fate {
    /// Its name in JSON.
    pub fn id(self) -> &'static str {
        match self {
            Self::Runs => "runs",
            Self::Untracked => "untracked",
            Self::Dropped => "dropped",
            Self::ExecFails => "exec-fails",
            Self::Unknown => "unknown",
        }
    }
}

/// A script, as keepalived would run it.
#[derive(Debug, Clone)]
pub struct Vetted<'a> {
    /// Its block.
    pub script: &'a Script,
    /// Whether it runs.
    pub fate: Fate,
    /// What is executed; `None` if the block has no usable `script` line.
    pub command: Option<Command>,
    /// Who runs it; `None` if the account is unknown.
    pub identity: Option<Identity>,
}

/// Vets every script of a configuration, in order.
pub fn vet<'a>(installation: &Installation, config: &'a Config) -> Vec<Vetted<'a>> {
    let vet_one = |script| Vetted {
        script,
        fate: Fate::Unknown,
        command: None,
        identity: Identity::for_command(installation, Some(config), None).ok(),
    };
    config.scripts.iter().map(vet_one).collect()
}
