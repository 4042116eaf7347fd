//! Quotes what the balancer, etcd and the apiserver complain of. The id is that of the `daemon` area.

use super::component_faults::subject;
use crate::explain::daemon::rules::daemon_complains::DAEMON_COMPLAINS;
use crate::explain::facts::Facts;
use crate::explain::findings::{Finding, Findings, Severity, Subject, Thing};
use crate::explain::rule::Rule;
use crate::explain::service::observe::balancer::BalancerFacts;
use crate::explain::service::observe::control_plane::Seen;
use crate::format::text::clip;
use crate::node::flags::Flag;
use crate::node::repeats::Repeated;
use crate::node::role::Role;

pub(crate) const RULE: Rule = Rule { kinds: &[], judge };

/// How many different complaints of a program are quoted, the latest ones.
const MAX_QUOTED: usize = 3;
const MAX_LINE: usize = 500;

fn judge(facts: &Facts, findings: &mut Findings) {
    findings.extend(facts.balancer().and_then(ignored_config));
    findings.extend(behind_failing_checks(facts));
}

/// Any other complaint of a balancer is about one server or one client, and passes.
fn ignored_config(balancer: &BalancerFacts) -> Option<Finding> {
    let (name, signs) = (balancer.service.name, ["parsing [", "config : ", "[warn]"]);
    let of_config = balancer.complaints.iter().filter(|complaint| {
        let line = &complaint.latest;
        signs.iter().any(|sign| line.contains(sign)) && line.contains("ignor")
    });
    let quoted = quote(name, &latest(of_config))?;
    let headline = format!("{name} ignores a part of its config");
    let finding = note(Subject::Balancer, &headline).evidence(quoted);
    Some(finding.fix("correct or delete the lines that it names"))
}

fn behind_failing_checks(facts: &Facts) -> Option<Finding> {
    let apiserver = facts.service.control_plane.find(Role::ApiServer)?;
    let failing = facts
        .scripts
        .checks
        .iter()
        .filter(|it| it.fails_at_server());
    let finding = note(subject(apiserver), "kube-apiserver complains")
        .follows(failing.map(|it| Thing::Check(it.check.name().to_owned())))
        .evidence_from(of_component(facts, apiserver));
    let is_news = !apiserver.state.is_stopped && !finding.evidence.is_empty();
    (is_news && !finding.needs.is_empty()).then(|| finding.quotation())
}

fn note(subject: Subject, headline: &str) -> Finding {
    Finding::new(DAEMON_COMPLAINS, subject, Severity::Note, headline)
}

pub(super) fn of_balancer(balancer: &BalancerFacts) -> Option<String> {
    quote(balancer.service.name, &latest(balancer.complaints.iter()))
}

/// The component's latest complaints, and the settings whose file or name they mention.
pub(super) fn of_component(facts: &Facts, seen: Seen) -> Vec<String> {
    let (log, component) = (&seen.state.log, seen.component);
    let ending = log
        .ending
        .as_ref()
        .map(|it| it.line.trim_end_matches("..."));
    let is_new = |it: &&Repeated<String>| ending.is_none_or(|end| !it.latest.starts_with(end));
    let complaints = latest(log.complaints.iter().filter(is_new));
    let lines = || complaints.iter().map(|it| &*it.latest).chain(ending);
    let flags = component.configured.flags.all().iter();
    let named = flags.filter(|flag| lines().any(|line| mentions(line, flag)));
    let places = named.take(MAX_QUOTED).filter_map(|flag| {
        let line = facts.inventory.sources.locate(&flag.value)?.line;
        Some(format!(
            "that is about {}, which is set at {line}",
            flag.key
        ))
    });
    let quoted = quote(component.role.name(), &complaints);
    quoted.into_iter().chain(places).collect()
}

fn mentions(line: &str, flag: &Flag) -> bool {
    let is_file = flag.value.starts_with('/') && flag.value.len() > 1;
    let mut words = line.split([' ', '"', '=', ',', ':']);
    is_file && line.contains(&*flag.value)
        || words.any(|word| word.strip_prefix("--") == Some(&flag.name))
}

fn latest<T>(complaints: impl Iterator<Item = T>) -> Vec<T> {
    let mut all: Vec<T> = complaints.collect();
    all.split_off(all.len().saturating_sub(MAX_QUOTED))
}

fn quote(program: &str, complaints: &[&Repeated<String>]) -> Option<String> {
    let mut text = format!("since its last start, {program} has said:");
    for it in complaints {
        text += &format!("\n> {}{}", clip(&it.latest, MAX_LINE), it.times());
    }
    (!complaints.is_empty()).then_some(text)
}
