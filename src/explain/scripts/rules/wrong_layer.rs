//! Checks that look past the balancer to which the VIP leads.

use super::script_fixes::use_apicheck;
use crate::explain::facts::Facts;
use crate::explain::findings::{Finding, FindingKind, Findings, Fix, Harm};
use crate::explain::fixes;
use crate::explain::rule::Rule;
use crate::explain::scripts::observe::Query;
use crate::keepalived::config::Instance;
use crate::node::balancer::{APISERVER_PORTS, Balancer, Bind};

pub(crate) const WRONG_LAYER: &FindingKind = &FindingKind {
    id: "wrong-layer",
    harm: Harm::Later,
    meaning: "The VIP fronts a balancer on this node, but the check probes something else. The VIP \
        stays when the balancer dies.",
    advice: "Check the balancer: `apicheck init --target balancer` prints how.",
};

pub(crate) const RULE: Rule = Rule {
    kinds: &[WRONG_LAYER],
    judge,
};

fn judge(facts: &Facts, findings: &mut Findings) {
    if let (Some(config), Some(balancer)) =
        (facts.loadable_config(), &facts.scripts.configured.balancer)
        && !fixes::is_balancer_unused(facts)
    {
        let mut instances =
            (config.instances.iter()).filter(|instance| !instance.has_other_checks());
        findings.extend(instances.find_map(|instance| misdirected(facts, instance, balancer)));
    }
}

fn misdirected(facts: &Facts, instance: &Instance, balancer: &Balancer) -> Option<Finding> {
    let is_vip = |address| instance.has_address(address);
    let serves_vip =
        |listener: &&Bind| listener.monitor.is_none() && listener.address.is_none_or(is_vip);
    let front = balancer.listeners.iter().find(serves_vip)?;
    // One that is bound to the VIP alone leaves the same port on other addresses to the apiserver.
    let is_balancers = |port| {
        let mut listeners = balancer.listeners.iter();
        listeners.any(|listener| listener.port == port && !listener.address.is_some_and(is_vip))
    };
    let mut of_apiserver = None;
    let scripts = facts.scripts.configured.all.iter();
    for script in scripts.filter(|script| script.guards(instance)) {
        if script.reading.is_opaque {
            return None;
        }
        for probe in &script.reading.probes {
            let is_apiserver = match &probe.question {
                Query::BalancerProcess | Query::Kubectl(_) => return None,
                Query::Nothing(_) => false,
                Query::ApiserverProcess => true,
                Query::Port(port) if is_balancers(*port) => return None,
                Query::Port(port) => APISERVER_PORTS.contains(port),
                Query::Http(request) if request.port.is_none_or(is_balancers) => return None,
                Query::Http(request) => request.tls,
            };
            if is_apiserver && facts.covers(script.name()) {
                of_apiserver.get_or_insert((script, probe));
            }
        }
    }
    let (script, probe) = of_apiserver?;
    let (program, file) = (&balancer.program, balancer.file.display());
    let port = front.port;
    let why = [
        format!("the VIP leads to {program}: {file} spreads port {port} over the apiservers"),
        format!("if {program} dies, the VIP stays here and that port is closed"),
    ];
    let words = format!("check {program}, as `apicheck init --target balancer` would:");
    let found = script.warning(WRONG_LAYER, &format!("checks the apiserver, not {program}"));
    let found = found.inferred().at_origin(&probe.line).evidence_from(why);
    Some(found.fix(Fix::from(words).then(use_apicheck(facts, script))))
}
