//! The order in which a node is examined.

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;
use std::time::Duration;

use serde_json::Value;

use super::check::{self, Check};
use super::finding::Findings;
use super::report::{Mark, Report};
use super::selinux::Policy;
use super::trial::{Bench, Trial};
use super::watchdog::{Diagnosis, READING, Watchdog};
use super::{Settings, config, control_plane, overview};
use crate::keepalived::command::Command;
use crate::keepalived::config::{Config, ReadError, split_arguments};
use crate::keepalived::failover;
use crate::keepalived::identity::Identity;
use crate::keepalived::installation::Installation;
use crate::keepalived::vet::{self, Fate};
use crate::node::root::Root;

/// The timeout for a command after `--` that no configured script runs.
const COMMAND_TIMEOUT: Duration = Duration::from_secs(10);
/// The most scripts that one run tries.
const MAX_TRIALS: usize = 16;
/// Far above the control plane's own deadlines.
const CONTROL_PLANE_TIME: Duration = Duration::from_secs(60);

/// Examines keepalived, then each check, then what the checks probe.
pub fn diagnose(settings: &Settings, watchdog: &Watchdog) -> Diagnosis {
    let mut report = Report::default();
    let root = node_root(settings)?;
    let installation = Installation::discover(&settings.keepalived);
    overview::keepalived(&mut report, &installation);
    watchdog.stage(&report, "keepalived's config", READING);
    let config = read_config(settings, &installation, &mut report.findings)?;
    let policy = Policy::read(&root, &installation, &mut report.findings);
    let bench = Bench {
        installation: &installation,
        config: config.as_ref(),
        inherited: installation.context(config.as_ref()),
        policy,
        watchdog,
    };
    let trials = match &config {
        _ if !settings.command.is_empty() => vec![given(settings, &bench, &mut report)?],
        Some(config) => configured(settings, &bench, config, &mut report)?,
        None => Vec::new(),
    };
    report.tried = !trials.is_empty() && trials.iter().all(|trial| trial.tried);
    let failing = trials.iter().find(|trial| trial.failure.is_some());
    if settings.command.is_empty() || failing.is_some() {
        watchdog.stage(&report, "the control plane", CONTROL_PLANE_TIME);
        let trial = failing.or(trials.iter().find(|trial| trial.probe.is_some()));
        follow(&root, &installation, trial, &mut report);
    }
    Ok(report)
}

fn node_root(settings: &Settings) -> Result<Root, String> {
    let Some(dir) = &settings.keepalived.root else {
        return Ok(Root::host());
    };
    match std::fs::read_dir(dir) {
        Ok(_) => Ok(Root::at(dir)),
        Err(error) => Err(format!("--root {}: {error}", dir.display())),
    }
}

/// The config, or `None` with the reason noted. One that the user asked for must be readable.
fn read_config(
    settings: &Settings,
    installation: &Installation,
    findings: &mut Findings,
) -> Result<Option<Config>, String> {
    let is_asked_for = settings.keepalived.config.is_some() || settings.script.is_some();
    match installation.read_config() {
        Ok(config) => return Ok(Some(config)),
        Err(error @ ReadError::Unreadable(..)) if is_asked_for => return Err(error.to_string()),
        Err(error) => findings.skip("keepalived's config", error.to_string()),
    }
    Ok(None)
}

fn configured(
    settings: &Settings,
    bench: &Bench,
    config: &Config,
    report: &mut Report,
) -> Result<Vec<Trial>, String> {
    let installation = bench.installation;
    let only = settings.script.as_deref();
    let is_chosen = |name: &str| only.is_none_or(|only| only == name);
    let scripts = vet::vet(installation, config);
    if let Some(only) = only.filter(|_| !scripts.iter().any(|it| is_chosen(&it.script.name))) {
        let names: Vec<_> = scripts.iter().map(|it| it.script.name.as_str()).collect();
        let names = if names.is_empty() {
            "none".to_owned()
        } else {
            names.join(", ")
        };
        return Err(format!(
            "--script {only}: no such vrrp_script; the config has {names}"
        ));
    }
    let mut peers = Vec::new();
    for path in &settings.peers {
        peers.push((installation.read_peer(path)).map_err(|error| format!("--peer: {error}"))?);
    }
    report.findings.extend(config::examine(&config::Subject {
        installation,
        config,
        scripts: &scripts,
        peers: &peers,
        only,
    }));
    overview::config(report, config);
    let mut predictions = failover::predict(config, &scripts, &peers);
    predictions.retain(|prediction| is_chosen(prediction.script));
    let (mut trials, mut described) = (Vec::new(), Vec::new());
    for vetted in scripts.iter().filter(|it| is_chosen(&it.script.name)) {
        let mut description = overview::script(report, vetted, &bench.inherited);
        let is_wanted = match vetted.fate {
            Fate::Runs | Fate::Unknown => true,
            Fate::Untracked => only.is_some(),
            Fate::Dropped | Fate::ExecFails => false,
        };
        if is_wanted {
            let guarded = predictions
                .iter()
                .filter(|it| it.script == vetted.script.name);
            let addresses = guarded.flat_map(|it| &it.instance.addresses);
            let vips: Vec<_> = addresses.map(|address| address.value).collect();
            let trial = match Check::configured(vetted) {
                _ if trials.len() >= MAX_TRIALS => {
                    let what = format!("scripts after the first {MAX_TRIALS}");
                    untried(what, "name one with --script", report)
                }
                Some(check) => bench.try_out(&check, &vips, settings.run, report),
                None => {
                    let what = format!("replay of {}", vetted.script.name);
                    untried(what, "its user or its command is unknown", report)
                }
            };
            trial.describe(&mut description);
            trials.push(trial);
        }
        described.push(description);
    }
    report.detail("scripts", described.into());
    overview::failover(report, &predictions);
    overview::vips(report, installation, config);
    Ok(trials)
}

fn untried(what: String, why: &str, report: &mut Report) -> Trial {
    report.findings.skip(what, why);
    Trial::default()
}

/// Tries the command after `--`, as the configured script that runs the same file if there is one.
fn given(settings: &Settings, bench: &Bench, report: &mut Report) -> Result<Trial, String> {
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
    let check = Check {
        script: None,
        command,
        identity,
        limit: limit.unwrap_or(COMMAND_TIMEOUT),
        is_scheduled: false,
    };
    let mut description = overview::command(report, &check, &bench.inherited);
    let trial = bench.try_out(&check, &[], true, report);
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

/// Examines the control plane, which folds the failure of a check under its cause.
fn follow(root: &Root, installation: &Installation, trial: Option<&Trial>, report: &mut Report) {
    let mut request = control_plane::Request::new(root, !installation.offline);
    if let Some(trial) = trial {
        let found = &mut report.findings.found;
        let index = found
            .iter()
            .position(|it| Some(it) == trial.failure.as_ref());
        request.failure = index.map(|index| found.remove(index));
        request.reason = trial.reason.filter(|_| request.failure.is_some());
        request.check = trial.probe.clone().map(|probe| (probe, &installation.root));
    }
    let diagnosis = control_plane::diagnose(request);
    report.findings.extend(diagnosis.findings);
    for fact in diagnosis.checklist {
        report.row(Mark::of(fact.worst), fact.subject, fact.detail);
    }
}
