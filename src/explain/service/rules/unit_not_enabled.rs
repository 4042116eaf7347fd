//! Units that do not start at boot.

use super::component_faults::subject;
use crate::explain::facts::Facts;
use crate::explain::findings::{Finding, FindingKind, Findings, Fix, Harm, Span, Subject, Thing};
use crate::explain::fixes;
use crate::explain::rule::Rule;
use crate::format::text::{clip, shell_word};
use crate::node::systemd::units::{Boot, Unit};

pub(crate) const UNIT_NOT_ENABLED: &FindingKind = &FindingKind {
    id: "unit-not-enabled",
    harm: Harm::Later,
    meaning: "keepalived, its balancer or a control-plane component has a unit that does not \
        start at boot.",
    advice: "Run `systemctl enable --now` on the unit.",
};

pub(crate) const RULE: Rule = Rule {
    kinds: &[UNIT_NOT_ENABLED],
    judge,
};

/// The most of a unit's name that a headline has room for.
const MAX_NAME: usize = 32;

fn judge(facts: &Facts, findings: &mut Findings) {
    let own = facts.keepalived_unit.as_ref();
    if let Some(unit) = own.and_then(|own| facts.inventory.unit(&own.name)) {
        let is_cause = facts.installation.daemon.is_none()
            && (unit.boot == Boot::Masked || !keepalived_ran_since_boot(facts));
        let broken = is_cause.then_some(Thing::Startup);
        findings.extend(finding(Subject::Daemon, unit, broken));
    }
    // A notify script may start the balancer on the holder alone.
    if !facts.instances().iter().any(|it| it.has_side_effects)
        && let Some(balancer) = facts.balancer().filter(|it| it.is_relied_on)
        && let (Some(unit), Some(running)) = (&balancer.service.unit, &balancer.running)
        && running.unit.as_ref() == Some(&unit.name)
    {
        findings.extend(finding(Subject::Balancer, unit, None));
    }
    for seen in facts.service.control_plane.needed() {
        if let Some(unit) = seen.component.unit() {
            let never_ran = unit.boot == Boot::Masked || !seen.state.log.ran_since_boot;
            let is_cause = seen.state.is_stopped && never_ran;
            let broken = is_cause.then_some(Thing::ComponentStart(seen.component.role));
            findings.extend(finding(subject(seen), unit, broken));
        }
    }
}

/// A disabled unit does not stop a daemon that runs, so it explains only one that never started.
fn keepalived_ran_since_boot(facts: &Facts) -> bool {
    (facts.log.whole()).is_some_and(|log| log.end() >= facts.inventory.booted)
        || facts.daemon.process.pid_file.is_some()
        || facts.keepalived_unit.iter().any(|unit| unit.has_failed)
        || !facts.held_vips().is_empty()
}

fn finding(subject: Subject, unit: &Unit, broken: Option<Thing>) -> Option<Finding> {
    let (name, path) = (&unit.name, &unit.path);
    let (state, consequence) = match unit.boot {
        Boot::Starts => return None,
        Boot::UntilReboot => (
            "is enabled for now",
            "it is enabled only until the next reboot",
        ),
        Boot::Disabled => ("is not enabled", "it does not start at boot"),
        Boot::Masked => ("is masked", "it cannot be started"),
    };
    let headline = format!("{} {state}", clip(name, MAX_NAME));
    let (name, fix) = (shell_word(name), Fix::new().say("run:"));
    let enable = format!("systemctl enable --now {name}");
    let fix = match unit.boot {
        Boot::Masked => fix.run(fixes::unmask(&name, path)).run(enable),
        _ if unit.is_installable() => fix.run(enable),
        _ => fix
            .run(format!("systemctl add-wants multi-user.target {name}"))
            .run(format!("systemctl start {name}")),
    };
    let finding = UNIT_NOT_ENABLED.warning(subject, headline).breaks(broken);
    Some(finding.at(Span::file(path)).evidence(consequence).fix(fix))
}
