//! Quotes what the balancer, etcd and the apiserver complain of. The id is that of the `daemon` area.

use crate::explain::daemon::rules::daemon_complains::DAEMON_COMPLAINS;
use crate::explain::facts::Facts;
use crate::explain::findings::{Finding, Findings, Severity, Subject, Thing};
use crate::explain::rule::Rule;
use crate::explain::service::observe::control_plane::Seen;
use crate::format::text::clip;
use crate::node::repeats::Repeated;
use crate::node::role::Role;

pub(crate) const RULE: Rule = Rule { kinds: &[], judge };

/// How many different complaints of a program are quoted, the latest ones.
const MAX_QUOTED: usize = 3;
const MAX_LINE: usize = 500;

fn judge(facts: &Facts, findings: &mut Findings) {
    // Any other complaint of a balancer is about one server or one client, and passes.
    let of_config = facts
        .service
        .complaints
        .balancer
        .iter()
        .filter(|complaint| {
            let line = &complaint.latest;
            (line.contains("parsing [") || line.contains("config : ") || line.contains("[warn]"))
                && line.contains("ignor")
        });
    if let Some(balancer) = &facts.service.balancer
        && let Some(quoted) = quote(balancer.service.name, &of_config.collect::<Vec<_>>())
    {
        let headline = format!("{} ignores a part of its config", balancer.service.name);
        let finding = Finding::new(
            DAEMON_COMPLAINS,
            Subject::Balancer,
            Severity::Note,
            headline,
        );
        findings.add(
            finding
                .evidence(quoted)
                .fix("correct or delete the lines that it names"),
        );
    }
    let failing = facts
        .scripts
        .checks
        .iter()
        .filter(|examined| examined.fails_at_server());
    let checks: Vec<_> = failing
        .map(|examined| Thing::Check(examined.check.name().to_owned()))
        .collect();
    let plane = &facts.service.control_plane;
    if let Some(apiserver) = plane
        .find(Role::ApiServer)
        .filter(|seen| !seen.state.is_stopped && !checks.is_empty())
    {
        let subject = super::component_faults::subject(apiserver);
        let finding = Finding::new(
            DAEMON_COMPLAINS,
            subject,
            Severity::Note,
            "kube-apiserver complains",
        );
        let finding = of_component(facts, apiserver, finding.follows(checks).quotation());
        findings.extend((!finding.evidence.is_empty()).then_some(finding));
    }
}

pub(super) fn of_balancer(facts: &Facts, mut finding: Finding) -> Finding {
    let complaints: Vec<_> = facts.service.complaints.balancer.iter().collect();
    let name = facts
        .service
        .balancer
        .as_ref()
        .map(|balancer| balancer.service.name);
    finding
        .evidence
        .extend(name.and_then(|name| quote(name, &complaints)));
    finding
}

/// Adds the component's latest complaints, and the settings whose file or name they mention.
pub(super) fn of_component(facts: &Facts, seen: Seen, mut finding: Finding) -> Finding {
    let own = facts
        .service
        .complaints
        .components
        .iter()
        .filter(|(index, _)| *index == seen.index);
    let ending = seen
        .state
        .last_words
        .ending
        .as_ref()
        .map(|ending| ending.line.trim_end_matches("..."));
    let complaints = own.flat_map(|(_, complaints)| complaints);
    let complaints: Vec<_> = complaints
        .filter(|complaint| ending.is_none_or(|ending| !complaint.latest.starts_with(ending)))
        .collect();
    finding
        .evidence
        .extend(quote(seen.component.role.name(), &complaints));
    let lines: Vec<&str> = latest(&complaints)
        .iter()
        .map(|complaint| &*complaint.latest)
        .chain(ending)
        .collect();
    let named = seen.component.configured.flags.all().iter().filter(|flag| {
        let is_file = flag.value.starts_with('/') && flag.value.len() > 1;
        let option = format!("--{}", flag.name);
        lines.iter().any(|line| {
            is_file && line.contains(&*flag.value)
                || line
                    .split([' ', '"', '=', ',', ':'])
                    .any(|word| word == option)
        })
    });
    for flag in named.take(MAX_QUOTED) {
        let place = facts.inventory.sources.locate(&flag.value);
        finding.evidence.extend(place.map(|place| {
            format!(
                "that is about {}, which is set at {}",
                &*flag.key, place.line
            )
        }));
    }
    finding
}

fn latest<T>(complaints: &[T]) -> &[T] {
    &complaints[complaints.len().saturating_sub(MAX_QUOTED)..]
}

fn quote(program: &str, complaints: &[&Repeated<String>]) -> Option<String> {
    let lines = latest(complaints).iter().map(|complaint| {
        format!(
            "\n> {}{}",
            clip(&complaint.latest, MAX_LINE),
            complaint.times()
        )
    });
    (!complaints.is_empty()).then(|| {
        format!(
            "since its last start, {program} has said:{}",
            lines.collect::<String>()
        )
    })
}
