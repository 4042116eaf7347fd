//! `apicheck explain -- COMMAND`: what keepalived would make of a command that no config holds.

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;
use std::time::Duration;

use crate::explain::model::Node;
use crate::keepalived::command::KernelCommand;
use crate::keepalived::config::{Script, split_arguments};
use crate::keepalived::identity::ScriptIdentity;
use crate::keepalived::installation::Installation;
use crate::keepalived::vet::{Vetted, vet_command};

/// The timeout for a command that no configured script runs.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);

/// The command and its timeout. A configured script that runs the same file lends its user and timeout.
pub(super) fn vet(node: &Node, configured: &[Vetted]) -> Result<(Vetted, Duration), String> {
    let (settings, installation) = (&node.settings, &node.installation);
    let command = command_of(&settings.command, installation)?;
    let file_of = |command: &KernelCommand| installation.root.resolve(&command.file()).ok();
    let same = file_of(&command).and_then(|file| {
        let mut known = configured.iter().filter(|script| script.identity.is_some());
        known.find(|script| script.command.as_ref().and_then(file_of).as_ref() == Some(&file))
    });
    let lent = same.and_then(|same| same.identity.clone());
    let identity = match (settings.user.as_deref(), lent) {
        (None, Some(identity)) => identity,
        (user, _) => ScriptIdentity::for_command(installation, node.config(), user)
            .map_err(|error| format!("cannot tell who runs the command: {error}"))?,
    };
    let lent = same.and_then(|same| same.script.as_ref().map(Script::time_limit));
    let limit = settings.timeout.or(lent).unwrap_or(DEFAULT_TIMEOUT);
    Ok((vet_command(installation, command, identity), limit))
}

/// What keepalived would execute for these words. A lone word may be a whole `script` operand.
fn command_of(words: &[OsString], installation: &Installation) -> Result<KernelCommand, String> {
    let version = installation.version();
    let mut argv = words.to_vec();
    if let [operand] = words
        && operand.as_encoded_bytes().contains(&b' ')
        && !installation.root.exists(&absolute(operand))
    {
        if version.uses_shell() {
            return Ok(KernelCommand::Shell(operand.clone()));
        }
        argv = split_arguments(operand, version).ok_or("the command leaves a quote open")?;
    }
    let first = argv.first_mut().filter(|first| !first.is_empty());
    let first = first.ok_or("the command is empty")?;
    // `./check.sh` means the caller's directory, not keepalived's.
    if first.as_encoded_bytes().contains(&b'/') {
        *first = absolute(first).into();
    }
    let program = first.clone().into();
    let command = KernelCommand::Exec { program, argv };
    if version.uses_shell() && command.apicheck_arguments().is_none() {
        return Ok(KernelCommand::shell_line(&command.argv()));
    }
    Ok(command)
}

fn absolute(path: &OsStr) -> PathBuf {
    std::path::absolute(path).unwrap_or_else(|_| path.into())
}
