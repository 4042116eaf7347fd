//! The families of findings that have not moved to `observe` and `rules` yet.

use serde_json::{Map, Value};

use super::check::Check;
use super::facts::Facts;
use super::finding::{self, Finding, Severity};
pub(super) use super::report::Report;
use super::selinux::Policy;
use super::trial::{Bench, Trial};
use super::watchdog::Watchdog;
use super::{findings, render, report, rules};
use crate::keepalived::vet::Outcome;

/// The most scripts that one run tries.
const MAX_TRIALS: usize = 16;

/// Examines keepalived, then each check, then what the checks probe.
pub(super) fn observe(facts: &Facts, watchdog: &Watchdog) -> Result<Report, String> {
    let mut report = Report::default();
    let (root, installation) = (&facts.root, &facts.installation);
    let config = facts.config();
    let policy = Policy::read(root, installation, &mut report.findings);
    let bench = Bench {
        installation,
        config: config,
        inherited: installation.context(config),
        policy,
        watchdog,
    };
    let trials = tried(facts, &bench, &mut report);
    report.tried = !trials.is_empty() && trials.iter().all(|trial| trial.tried);
    report.checks = Checks(trials);
    Ok(report)
}

fn tried(facts: &Facts, bench: &Bench, report: &mut Report) -> Vec<Trial> {
    let (mut trials, mut described) = (Vec::new(), Vec::new());
    for script in facts.scripts.iter() {
        let (vetted, mut description) = (&script.vetted, Value::Object(Map::new()));
        let is_wanted = match vetted.outcome {
            Outcome::Runs | Outcome::Unknown => true,
            Outcome::Untracked => facts.settings.script.is_some(),
            Outcome::Dropped | Outcome::ExecFails => false,
        };
        if is_wanted {
            let instances = bench.config.iter().flat_map(|config| &config.instances);
            let addresses = instances
                .filter(|it| script.guards(it))
                .flat_map(|it| &it.addresses);
            let vips: Vec<_> = addresses.map(|address| address.ip).collect();
            let may_run = facts.settings.run || script.block().is_none();
            let trial = match Check::of(script) {
                _ if trials.len() >= MAX_TRIALS => {
                    let what = format!("scripts after the first {MAX_TRIALS}");
                    Trial::skipped(what, "name one with --script", report)
                }
                _ if vetted.is_mistaken() => Trial::mistaken(script.name(), report),
                Some(check) => bench.try_out(&check, &vips, may_run, report),
                None => {
                    let what = format!("replay of {}", script.name());
                    Trial::skipped(what, "its user or its command is unknown", report)
                }
            };
            trial.describe(&mut description);
            trials.push(trial);
        }
        described.push(description);
    }
    report.detail("scripts", described.into());
    trials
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
    let at = checklist
        .iter()
        .position(|row| row.label == "failover")
        .unwrap_or(checklist.len());
    checklist.splice(
        at..at,
        old.checklist.iter().map(|row| render::Row {
            mark: match row.mark {
                report::Mark::Sound => render::Mark::Sound,
                report::Mark::Neutral => render::Mark::Neutral,
                report::Mark::Found(found) => render::Mark::Found(severity(found)),
            },
            label: row.subject,
            detail: row.detail.clone(),
        }),
    );
    for (name, value) in &old.details {
        if let (Some(Value::Array(ours)), Some(theirs)) =
            (members.get_mut(&name.to_string()), value.as_array())
        {
            for (ours, theirs) in ours.iter_mut().zip(theirs) {
                for (key, value) in theirs.as_object().into_iter().flatten() {
                    ours[key] = value.clone();
                }
            }
        }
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
