//! Units that do not start at boot.

use std::path::Path;

use crate::explain::facts::Facts;
use crate::explain::findings::{
    Finding, FindingKind, Findings, Fix, Harm, Severity, Span, Subject, Thing,
};
use crate::explain::fixes;
use crate::explain::rule::Rule;
use crate::format::text::{clip, shell_word};
use crate::node::component::Starter;
use crate::node::systemd::units::Boot;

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
    if let Some(unit) = &facts.keepalived_unit {
        let is_cause = facts.installation.daemon.is_none()
            && (unit.boot == Boot::Masked || !keepalived_ran_since_boot(facts));
        let found = finding(
            Subject::Daemon,
            &unit.name,
            &unit.path,
            unit.boot,
            unit.installable,
        );
        findings.extend(found.map(|found| found.breaks(is_cause.then_some(Thing::Startup))));
    }
    // A notify script may start the balancer on the holder alone.
    let may_notify = facts
        .instances()
        .iter()
        .any(|instance| instance.has_side_effects);
    if !may_notify
        && let Some(balancer) = facts
            .service
            .balancer
            .as_ref()
            .filter(|balancer| balancer.is_relied_on)
        && let Some(unit) = &balancer.service.unit
        && let Some(name) = (balancer.running.as_ref()).and_then(|running| running.unit.as_ref())
        && *name == format!("{}.service", balancer.service.name)
    {
        findings.extend(finding(
            Subject::Balancer,
            name,
            &unit.path,
            unit.boot,
            unit.installable,
        ));
    }
    for seen in facts.service.control_plane.needed() {
        if let Starter::Unit {
            name,
            path,
            boot,
            installable,
        } = &seen.component.starter
        {
            let subject = super::component_faults::subject(seen);
            let is_cause = seen.state.is_stopped
                && (*boot == Boot::Masked || !seen.state.last_words.ran_since_boot);
            let broken = is_cause.then_some(Thing::ComponentStart(seen.component.role));
            let found = finding(subject, name, path, *boot, *installable);
            findings.extend(found.map(|found| found.breaks(broken)));
        }
    }
}

/// A disabled unit does not stop a daemon that runs, so it explains only one that never started.
fn keepalived_ran_since_boot(facts: &Facts) -> bool {
    let has_logged = (facts.log.whole()).is_some_and(|log| log.end() >= facts.inventory.booted);
    has_logged
        || facts.daemon.process.pid_file.is_some()
        || facts
            .keepalived_unit
            .as_ref()
            .is_some_and(|unit| unit.has_failed)
        || !facts.held_vips().is_empty()
}

fn finding(
    subject: Subject,
    name: &str,
    path: &Path,
    boot: Boot,
    installable: bool,
) -> Option<Finding> {
    let (state, consequence) = match boot {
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
    let fix = match boot {
        Boot::Masked => fix.run(fixes::unmask(&name, path)).run(enable),
        _ if installable => fix.run(enable),
        _ => fix
            .run(format!("systemctl add-wants multi-user.target {name}"))
            .run(format!("systemctl start {name}")),
    };
    let finding = Finding::new(UNIT_NOT_ENABLED, subject, Severity::Warning, headline);
    Some(finding.at(Span::file(path)).evidence(consequence).fix(fix))
}
