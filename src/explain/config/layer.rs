//! `wrong-layer`: the VIP leads to a balancer on this node, and nothing checks that balancer.

use super::probes::Question;
use super::{Examined, Subject};
use crate::explain::finding::{Finding, FindingId, Findings, Severity};
use crate::keepalived::config::Instance;
use crate::node::balancer::{APISERVER_PORTS, Balancer, Listener};

pub fn examine(
    subject: &Subject,
    scripts: &[Examined],
    balancer: &Balancer,
    findings: &mut Findings,
) {
    let instances = subject
        .config
        .instances
        .iter()
        .filter(|it| !it.has_other_checks());
    let mut found =
        instances.filter_map(|instance| misdirected(subject, instance, scripts, balancer));
    findings.found.extend(found.next());
}

fn misdirected(
    subject: &Subject,
    instance: &Instance,
    scripts: &[Examined],
    balancer: &Balancer,
) -> Option<Finding> {
    let is_vip = |address| instance.addresses.iter().any(|vip| vip.ip == address);
    let serves_vip = |it: &&Listener| it.monitor.is_none() && it.address.is_none_or(is_vip);
    let front = balancer.listeners.iter().find(serves_vip)?;
    // One that is bound to the VIP alone leaves the same port on other addresses to the apiserver.
    let is_balancers = |port| {
        let mut listeners = balancer.listeners.iter();
        listeners.any(|it| it.port == port && !it.address.is_some_and(is_vip))
    };
    let mut apiserver = None;
    for script in scripts.iter().filter(|it| it.guards(instance)) {
        if script.reading.is_opaque {
            return None;
        }
        for (question, place) in &script.reading.probes {
            let is_apiserver = match question {
                Question::BalancerProcess => return None,
                Question::Nothing(_) => false,
                Question::ApiserverProcess => true,
                Question::Port(port) if is_balancers(*port) => return None,
                Question::Port(port) => APISERVER_PORTS.contains(port),
                Question::Http(request) if request.port.is_none_or(is_balancers) => return None,
                Question::Http(request) => request.tls,
            };
            let name = &script.vetted.script.name;
            if is_apiserver && subject.covers(name) {
                apiserver.get_or_insert((name, place));
            }
        }
    }
    let ((name, place), Balancer { program, file, .. }) = (apiserver?, balancer);
    let message = format!("{name} checks the apiserver, but the VIP leads to {program}");
    let finding = Finding::new(FindingId::WrongLayer, Severity::Warning, message)
        .inferred()
        .at(place.clone())
        .evidence(format!(
            "{} spreads port {} over the apiservers",
            file.display(),
            front.port
        ))
        .evidence(format!(
            "if {program} dies, the VIP stays here and that port is closed"
        ));
    Some(finding.fix("apicheck init --target balancer"))
}
