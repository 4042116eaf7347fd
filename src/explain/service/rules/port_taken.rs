//! Another program on the port of a component that is not running.

use std::net::IpAddr;

use super::balancer_shared::with_port;
use super::component_faults::subject;
use crate::explain::facts::Facts;
use crate::explain::findings::headline::fit;
use crate::explain::findings::{Finding, FindingKind, Findings, Fix, Harm, Span, Thing};
use crate::explain::rule::Rule;
use crate::explain::service::observe::control_plane::Seen;
use crate::explain::service::observe::control_plane::taken::TakenPort;
use crate::format::span::Line;
use crate::format::text::shell_word;
use crate::node::balancer::Balancer;
use crate::node::role::Role;

pub(crate) const PORT_TAKEN: &FindingKind = &FindingKind {
    id: "port-taken",
    harm: Harm::Now,
    meaning: "Another program listens on the port of a control-plane component, so the component \
        cannot start.",
    advice: "Move that program to another port, or stop it. A balancer on a control-plane node \
        needs a port of its own, such as 8443.",
};

pub(crate) const RULE: Rule = Rule {
    kinds: &[PORT_TAKEN],
    judge,
};

/// The port that kubeadm's guide gives a balancer on a control-plane node.
pub(crate) const BALANCER_PORT: u16 = 8443;

fn judge(facts: &Facts, findings: &mut Findings) {
    for seen in facts.service.control_plane.needed() {
        if let Some(taken) = &seen.state.taken_port {
            findings.add(finding(facts, seen, taken));
        }
    }
}

fn finding(facts: &Facts, seen: Seen, taken: &TakenPort) -> Finding {
    let (role, program) = (seen.component.role, &taken.process.name);
    let (name, pid, address) = (role.name(), taken.process.pid, taken.address);
    let short = format!("{program} holds port {}", address.port());
    let headline = fit([format!("{short}, which {name} needs"), short]);
    let service = taken.unit.as_ref().map(|unit| format!(", of {unit},"));
    let service = service.unwrap_or_default();
    let evidence = format!("process {pid}{service} listens on {address}, so {name} cannot");
    let (line, fix) = move_balancer(facts, seen, taken).unzip();
    let mut fix = fix.unwrap_or_else(|| stop_program(taken));
    if let Some(unit) = seen.component.unit() {
        fix = fix.run(format!("systemctl restart {}", shell_word(&unit.name)));
    }
    let finding = PORT_TAKEN.error(subject(seen), headline).at_if_known(line);
    let finding = finding.breaks([Thing::ComponentStart(role)]);
    finding.evidence(evidence).fix(fix)
}

/// The line on which the local balancer takes the apiserver's port, and what moves it off.
fn move_balancer(facts: &Facts, seen: Seen, taken: &TakenPort) -> Option<(Span, Fix)> {
    let balancer = facts.inventory.balancer.as_ref()?;
    if seen.component.role != Role::ApiServer || balancer.program != taken.process.name {
        return None;
    }
    let port = taken.address.port();
    let line = &balancer.listeners.iter().find(|it| it.port == port)?.line;
    let place = Span::from(line);
    let bound = seen.component.configured.flags.value("bind-address");
    // Otherwise clients of the VIP would find nobody on the port that they know.
    let serves_vip =
        bound.is_none_or(|bound| bound.parse().is_ok_and(|ip: IpAddr| ip.is_unspecified()));
    let program = balancer.program;
    let Some(moved) = moved_off(balancer, line, port).filter(|_| serves_vip) else {
        let advice = format!(
            "give {program} another port. Or set ip_nonlocal_bind, and have {program} bind only the VIP and the apiserver only this node's address. Then restart both"
        );
        return Some((place, advice.into()));
    };
    let fix = Fix::new()
        .say(format!("move {program} to port {BALANCER_PORT}. Clients of port {port} then reach the apiserver of the VIP's holder, until their kubeconfigs name the new port"))
        .replace(place.clone(), &moved)
        .say("then run:")
        .run(format!("systemctl restart {}", shell_word(taken.unit.as_deref().filter(|unit| unit.contains(program)).unwrap_or(program))));
    Some((place, fix))
}

/// The line with [`BALANCER_PORT`] for `port`, if that one edit frees `port` and clashes with nothing.
pub(crate) fn moved_off(balancer: &Balancer, line: &Line, port: u16) -> Option<String> {
    let is_enough = balancer.listeners.iter().all(|listener| {
        listener.port != BALANCER_PORT && (listener.port != port || listener.line == *line)
    });
    with_port(line, port, BALANCER_PORT).filter(|_| is_enough)
}

pub(crate) fn stop_program(taken: &TakenPort) -> Fix {
    let program = &taken.process.name;
    let words = format!("give {program} another port; or, if nothing needs it, stop it:");
    let fix = Fix::new().say(words);
    match &taken.unit {
        // A process may only have been started from a service, such as cron or sshd.
        Some(unit) if unit.starts_with(program) => {
            fix.run(format!("systemctl disable --now {}", shell_word(unit)))
        }
        _ => fix.run(format!("kill {}", taken.process.pid)),
    }
}
