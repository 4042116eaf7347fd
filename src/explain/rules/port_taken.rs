//! Another program on the port of a component that is not running.

use super::Rule;
use super::component_faults::fit;
use crate::explain::facts::Facts;
use crate::explain::findings::{Finding, Findings, Fix, Harm, Kind, Part, Severity, Subject};
use crate::explain::observe::control_plane::Seen;
use crate::explain::observe::control_plane::taken::TakenPort;
use crate::format::text::shell_word;
use crate::node::component::Starter;

pub(crate) const PORT_TAKEN: &Kind = &Kind {
    id: "port-taken",
    harm: Harm::Now,
    meaning: "Another program listens on the port of a control-plane component, so the component \
        cannot start.",
    advice: "Move that program to another port, or stop it. A balancer on a control-plane node \
        needs a port of its own, such as 8443.",
};

pub(super) const RULE: Rule = Rule {
    kinds: &[PORT_TAKEN],
    judge,
};

fn judge(facts: &Facts, findings: &mut Findings) {
    for seen in facts.control_plane.needed() {
        if let Some(taken) = &seen.state.taken_port {
            findings.add(finding(facts, seen, taken));
        }
    }
}

fn finding(facts: &Facts, seen: Seen, taken: &TakenPort) -> Finding {
    let (name, program, port) = (
        seen.component.role.name(),
        &taken.process.name,
        taken.address.port(),
    );
    let headline = fit([
        format!("{program} holds port {port}, which {name} needs"),
        format!("{program} holds port {port}"),
    ]);
    let subject = Subject::ControlPlane(Part::Component(seen.index));
    let service = taken
        .unit
        .as_ref()
        .map(|unit| format!(", of {unit},"))
        .unwrap_or_default();
    let evidence = format!(
        "process {}{service} listens on {}, so {name} cannot",
        taken.process.pid, taken.address
    );
    let finding = Finding::new(PORT_TAKEN, subject, Severity::Error, headline).evidence(evidence);
    let mut fix = free_port(facts, taken);
    if let Starter::Unit { name, .. } = &seen.component.starter {
        fix = fix.run(format!("systemctl restart {}", shell_word(name)));
    }
    finding.fix(fix)
}

fn free_port(_facts: &Facts, taken: &TakenPort) -> Fix {
    let program = &taken.process.name;
    let fix = Fix::new().say(format!(
        "give {program} another port; or, if nothing needs it, stop it:"
    ));
    match &taken.unit {
        // A process may only have been started from a service, such as cron or sshd.
        Some(unit) if unit.starts_with(program) => {
            fix.run(format!("systemctl disable --now {}", shell_word(unit)))
        }
        _ => fix.run(format!("kill {}", taken.process.pid)),
    }
}
