//! The families of findings that have not moved to `observe` and `rules` yet.

use std::io::ErrorKind;

use serde_json::{Map, Value};

use super::check::Check;
use super::facts::Facts;
use super::finding::{self, Finding, FindingId, Findings, Severity};
pub(super) use super::report::Report;
use super::selinux::Policy;
use super::trial::{Bench, Trial};
use super::watchdog::Watchdog;
use super::{Settings, config, findings, given, overview, render, report, rules};
use crate::keepalived::config::{Config, ReadError};
use crate::keepalived::failover;
use crate::keepalived::vet::{self, Outcome};

/// The most scripts that one run tries.
const MAX_TRIALS: usize = 16;

/// Examines keepalived, then each check, then what the checks probe.
pub(super) fn observe(facts: &Facts, watchdog: &Watchdog) -> Result<Report, String> {
    let mut report = Report::default();
    let (settings, root, installation) = (&facts.settings, &facts.root, &facts.installation);
    for list in ["scripts", "failover"] {
        report.detail(list, Value::Array(Vec::new()));
    }
    let config = facts.config();
    if let Some(error) = &facts.config.error {
        unread_config(settings, error, &mut report.findings);
    }
    let policy = Policy::read(root, installation, &mut report.findings);
    let bench = Bench {
        installation,
        config: config,
        inherited: installation.context(config),
        policy,
        watchdog,
    };
    let trials = match config {
        _ if !settings.command.is_empty() => vec![given::try_out(settings, &bench, &mut report)?],
        Some(config) => configured(facts, &bench, config, &mut report)?,
        None => Vec::new(),
    };
    report.tried = !trials.is_empty() && trials.iter().all(|trial| trial.tried);
    report.checks = Checks(trials);
    Ok(report)
}

fn unread_config(settings: &Settings, error: &ReadError, findings: &mut Findings) {
    let refusal = |message| Finding::new(FindingId::ConfigSyntax, Severity::Error, message);
    match error {
        ReadError::Refused(line, limit) => findings.add(refusal(limit.to_string()).at(line.into())),
        ReadError::Unreadable(_, cause) if cause.kind() == ErrorKind::FileTooLarge => {
            findings.add(refusal(error.to_string()));
        }
        // A command can be tried on a node that has no config yet.
        ReadError::Unreadable(_, cause)
            if cause.kind() == ErrorKind::NotFound && !settings.command.is_empty() => {}
        _ => findings.skip("keepalived's config", error.to_string()),
    }
}

fn configured(
    facts: &Facts,
    bench: &Bench,
    config: &Config,
    report: &mut Report,
) -> Result<Vec<Trial>, String> {
    let (settings, installation) = (&facts.settings, bench.installation);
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
    let peers = &facts.config.peers;
    report.findings.extend(config::examine(&config::Subject {
        installation,
        config,
        scripts: &scripts,
        peers,
        only,
    }));
    overview::config(report, config);
    let mut predictions = failover::predict(config, &scripts, peers);
    predictions.retain(|prediction| is_chosen(&prediction.script));
    let (mut trials, mut described) = (Vec::new(), Vec::new());
    for vetted in scripts.iter().filter(|it| is_chosen(&it.script.name)) {
        let mut description = overview::script(report, vetted, &bench.inherited);
        let is_wanted = match vetted.outcome {
            Outcome::Runs | Outcome::Unknown => true,
            Outcome::Untracked => only.is_some(),
            Outcome::Dropped | Outcome::ExecFails => false,
        };
        if is_wanted {
            let guarded = predictions
                .iter()
                .filter(|it| it.script == vetted.script.name);
            let addresses = guarded.flat_map(|it| &it.instance.addresses);
            let vips: Vec<_> = addresses.map(|address| address.ip).collect();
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
    Ok(trials)
}

/// What the control plane needs to know of the checks.
#[derive(Debug, Clone, Default)]
pub(crate) struct Checks(Vec<Trial>);

impl Checks {
    pub(crate) fn iter(&self) -> impl Iterator<Item = &Trial> {
        self.0.iter()
    }

    pub(crate) fn named(&self, _script: &str) -> Option<&Trial> {
        self.iter().find(|trial| trial.fails_at_server())
    }
}

impl Trial {
    pub(crate) fn fails_at_server(&self) -> bool {
        self.failure.is_some()
    }

    pub(crate) fn reason(&self) -> Option<crate::reason::Reason> {
        self.reason
    }
}

pub(super) fn judge(facts: &Facts, judgement: &mut findings::Judgement) {
    let old = &facts.legacy;
    judgement
        .found
        .extend(old.findings.found.iter().map(convert));
    judgement.skipped.extend(
        old.findings
            .skipped
            .iter()
            .map(|skipped| findings::Skipped {
                what: skipped.what.clone(),
                why: skipped.why.clone(),
            }),
    );
    if !old.tried {
        judgement.doubt = Some("the check was not tried".to_owned());
    }
}

pub(super) fn render(
    facts: &Facts,
    opening: &mut Vec<String>,
    checklist: &mut Vec<render::Row>,
    members: &mut Map<String, Value>,
) {
    let old = &facts.legacy;
    opening.extend(old.opening.clone());
    checklist.extend(old.checklist.iter().map(|row| render::Row {
        mark: match row.mark {
            report::Mark::Sound => render::Mark::Sound,
            report::Mark::Neutral => render::Mark::Neutral,
            report::Mark::Found(found) => render::Mark::Found(severity(found)),
        },
        label: row.subject,
        detail: row.detail.clone(),
    }));
    for (name, value) in &old.details {
        members.entry(name).or_insert(value.clone());
    }
}

fn convert(old: &Finding) -> findings::Finding {
    let kind = rules::kinds().find(|kind| kind.id == old.id.id());
    let kind = kind.expect("every id has a kind");
    let subject = findings::Subject::Script(String::new());
    let mut new = findings::Finding::new(kind, subject, severity(old.severity), &old.message);
    new.place = old.place.clone().map(|place| findings::Place {
        file: place.file,
        line: place.line,
        source: place.source,
        mark: place.mark,
    });
    new.evidence.clone_from(&old.evidence);
    new.fix = old.fix.as_deref().map(Into::into);
    new.effects = old.effects.iter().map(convert).collect();
    match old.basis {
        finding::Basis::Observed => new,
        finding::Basis::Inferred => new.inferred(),
    }
}

fn severity(old: Severity) -> findings::Severity {
    match old {
        Severity::Error => findings::Severity::Error,
        Severity::Warning => findings::Severity::Warning,
        Severity::Note => findings::Severity::Note,
    }
}
