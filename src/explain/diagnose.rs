//! The order in which a node is examined.

use std::io::ErrorKind;
use std::time::Duration;

use super::check::Check;
use super::finding::{Finding, FindingId, Findings, Severity};
use super::report::Report;
use super::selinux::Policy;
use super::trial::{Bench, Trial};
use super::watchdog::{Diagnosis, READING, Watchdog};
use super::{Settings, config, control_plane, given, overview};
use crate::keepalived::config::{Config, ReadError};
use crate::keepalived::failover;
use crate::keepalived::installation::Installation;
use crate::keepalived::vet::{self, Fate};
use crate::node::root::Root;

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
        _ if !settings.command.is_empty() => vec![given::try_out(settings, &bench, &mut report)?],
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
    let error = match installation.read_config() {
        Ok(config) => return Ok(Some(config)),
        Err(error) => error,
    };
    let refusal = |message| Finding::new(FindingId::ConfigSyntax, Severity::Error, message);
    match &error {
        ReadError::Refused(line, limit) => findings.add(refusal(limit.to_string()).at(line.into())),
        ReadError::Unreadable(_, cause) if cause.kind() == ErrorKind::FileTooLarge => {
            findings.add(refusal(error.to_string()));
        }
        _ if is_asked_for => return Err(error.to_string()),
        // A command can be tried on a node that has no config yet.
        ReadError::Unreadable(_, cause)
            if cause.kind() == ErrorKind::NotFound && !settings.command.is_empty() => {}
        _ => findings.skip("keepalived's config", error.to_string()),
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
                    Trial::skipped(what, "name one with --script", report)
                }
                _ if vetted.is_mistaken() => Trial::mistaken(&vetted.script.name, report),
                Some(check) => bench.try_out(&check, &vips, settings.run, report),
                None => {
                    let what = format!("replay of {}", vetted.script.name);
                    Trial::skipped(what, "its user or its command is unknown", report)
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
    overview::control_plane(report, &diagnosis.checklist);
}
