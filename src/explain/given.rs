//! `apicheck explain -- COMMAND`: a command tried as if keepalived ran it.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::Value;

use super::check::{self, Check};
use super::finding::{Finding, FindingId};
use super::report::Report;
use super::trial::{Bench, Trial};
use super::{Settings, config, overview};
use crate::keepalived::command::Command;
use crate::keepalived::config::{Account, Config, Setting, split_arguments};
use crate::keepalived::identity::Identity;
use crate::keepalived::installation::Installation;
use crate::keepalived::vet::{self, Fault, Outcome};

/// The timeout for a command that no configured script runs.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);

/// Tries the command after `--`, as the configured script that runs the same file if there is one.
pub fn try_out(settings: &Settings, bench: &Bench, report: &mut Report) -> Result<Trial, String> {
    let (installation, root) = (bench.installation, &bench.installation.root);
    let command = command_of(&settings.command, installation)?;
    let file = root.resolve(&check::file_of(&command)).ok();
    let scripts = bench.config.map(|config| vet::vet(installation, config));
    let mut checks = scripts.iter().flatten().filter_map(Check::configured);
    let same = checks.find(|check| file.is_some() && root.resolve(&check.file()).ok() == file);
    let user = settings.user.as_deref();
    let identity = match same.as_ref().filter(|_| user.is_none()) {
        Some(same) => same.identity.clone(),
        None => Identity::for_command(installation, bench.config, user)
            .map_err(|error| format!("cannot tell who runs the command: {error}"))?,
    };
    let limit = settings.timeout.or(same.map(|same| same.limit));
    let mut check = Check {
        script: None,
        command,
        identity,
        limit: limit.unwrap_or(DEFAULT_TIMEOUT),
        is_scheduled: false,
    };
    let found = read_as_script(installation, &mut check).unwrap_or_default();
    let is_mistaken = (found.iter()).any(|it| it.id == FindingId::ScriptArgumentsLost);
    report.findings.found.extend(found);
    let mut description = overview::command(report, &check, &bench.inherited);
    let trial = match is_mistaken {
        true => Trial::mistaken(check.name(), report),
        false => bench.try_out(&check, &[], true, report),
    };
    trial.describe(&mut description);
    report.detail("scripts", Value::Array(vec![description]));
    Ok(trial)
}

/// What keepalived would execute for these words. A lone word may be a whole `script` operand.
fn command_of(words: &[OsString], installation: &Installation) -> Result<Command, String> {
    let version = installation.version();
    let mut argv = words.to_vec();
    if let [operand] = words
        && operand.as_encoded_bytes().contains(&b' ')
        && !installation.root.exists(&absolute(operand))
    {
        if version.uses_shell() {
            return Ok(Command::Shell(operand.clone()));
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
    let command = Command::Exec { program, argv };
    Ok(
        match version.uses_shell() && command.apicheck_arguments().is_none() {
            true => Command::Shell(check::line_of(&command).into()),
            false => command,
        },
    )
}

fn absolute(path: &OsStr) -> PathBuf {
    std::path::absolute(path).unwrap_or_else(|_| path.into())
}

/// Reads the command as a `script` line: whether it can be started, and what its pass would prove.
///
/// A build that hands a file with no `#!` to the shell changes the command.
fn read_as_script(installation: &Installation, check: &mut Check) -> Option<Vec<Finding>> {
    use FindingId::{
        ScriptArgumentsLost, ScriptExecFails, ScriptFalseHealthy, ScriptMissing, ScriptShellSyntax,
    };
    let mut config = Config::parse(b"vrrp_script command {\n}\n", &installation.dialect).ok()?;
    let script = config.scripts.first_mut()?;
    script.name = check.name().to_owned();
    script.line.file = Path::new("").into();
    let line = script.line.clone();
    let value = match &check.command {
        Command::Exec { argv, .. } => argv.join(OsStr::new(" ")),
        Command::Shell(text) => text.clone(),
    };
    script.command = Some(Setting {
        value,
        line: line.clone(),
    });
    let value = Account {
        user: check.identity.user.clone(),
        group: None,
    };
    script.user = Some(Setting { value, line });
    let mut vetted = vet::vet(installation, &config).pop()?;
    if let (Some(Command::Shell(_)), Command::Exec { .. }) = (&vetted.command, &check.command)
        && check.apicheck_options().is_none()
    {
        check.command = Command::Shell(check::line_of(&check.command).into());
    }
    // The replay says why a file cannot be found, except where only keepalived fails to find it.
    let is_kept = |it: &Fault| {
        matches!(
            it,
            Fault::Exec(_) | Fault::NameLost(_) | Fault::Unsearchable(_)
        )
    };
    vetted.faults.retain(|it| is_kept(&it.0));
    (vetted.outcome, vetted.command) = (Outcome::Runs, Some(check.command.clone()));
    vetted.identity = Some(check.identity.clone());
    let subject = config::Subject {
        installation,
        config: &config,
        scripts: &[vetted],
        peers: &[],
        only: None,
    };
    let mut found = config::examine(&subject).found;
    found.retain(|it| {
        matches!(
            it.id,
            ScriptArgumentsLost
                | ScriptMissing
                | ScriptExecFails
                | ScriptFalseHealthy
                | ScriptShellSyntax
        )
    });
    for finding in &mut found {
        finding
            .place
            .take_if(|place| place.file.as_os_str().is_empty());
    }
    Some(found)
}
