//! What the rules about a balancer share: the severity of its faults, and steps of their fixes.

use crate::explain::facts::Facts;
use crate::explain::findings::{Finding, FindingKind, Fix, Severity, Subject};
use crate::explain::fixes;
use crate::explain::service::observe::balancer::BalancerFacts;
use crate::format::span::Line;
use crate::node::systemd::units::Boot;

/// A fault of the running balancer, which is an outage if anything relies on it.
pub(super) fn outage(kind: &'static FindingKind, facts: &Facts, headline: String) -> Finding {
    let severity = match facts.balancer() {
        Some(balancer) if balancer.is_relied_on => facts.node_severity(),
        _ => Severity::Warning,
    };
    Finding::new(kind, Subject::Balancer, severity, headline)
}

/// A line of a balancer's config with another port, if it has `old` written out.
pub(super) fn with_port(line: &Line, old: u16, new: u16) -> Option<String> {
    let (before, after) = line.code().trim().rsplit_once(&old.to_string())?;
    Some(format!("{before}{new}{after}"))
}

/// What makes a balancer run with its config as it now is, and keeps its connections if it can.
pub(super) fn load_balancer(balancer: &BalancerFacts) -> Fix {
    bring_up(balancer, balancer.is_listening())
}

/// Like [`load_balancer`], for a change that a running process cannot take in.
pub(super) fn restart_balancer(balancer: &BalancerFacts) -> Fix {
    bring_up(balancer, false)
}

fn bring_up(balancer: &BalancerFacts, can_reload: bool) -> Fix {
    let (service, name) = (&balancer.service, balancer.service.name);
    let systemctl = |verb| Fix::new().run(format!("systemctl {verb} {name}"));
    match (&service.unit, &balancer.running) {
        (_, None) if service.manifest.is_some() => {
            format!("the kubelet restarts the pod. The log of {name} is under /var/log/pods").into()
        }
        _ if balancer.is_in_container() => format!("restart {name}'s container").into(),
        (None, _) => format!("start {name} again, in the way that this node starts it").into(),
        (Some(_), Some(_)) => systemctl(if can_reload { "reload" } else { "restart" }),
        (Some(unit), None) => match unit.boot {
            Boot::Masked => Fix::new()
                .run(fixes::unmask(name, &unit.path))
                .then(systemctl("enable --now")),
            Boot::Disabled | Boot::UntilReboot if unit.is_installable() => {
                systemctl("enable --now")
            }
            _ => systemctl("start"),
        },
    }
}

/// Adds options to the line of each of its servers, and loads the config.
pub(super) fn add_to_servers(mut fix: Fix, balancer: &BalancerFacts, options: &str) -> Fix {
    for line in balancer.backends.iter().map(|backend| &backend.server.line) {
        let end = line.code().trim_end().len();
        fix = fix.substitute(&line.span(end..end), &format!(" {options}"));
    }
    fix.then(load_balancer(balancer))
}
