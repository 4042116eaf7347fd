//! The steps that the fixes of a balancer share.

use crate::explain::findings::Fix;
use crate::explain::fixes;
use crate::explain::service::observe::balancer::BalancerFacts;
use crate::format::span::Line;
use crate::format::text::shell_word;
use crate::node::systemd::units::Boot;

/// A line of a balancer's config with another port, if it has `old` written out.
pub(crate) fn with_port(line: &Line, old: u16, new: u16) -> Option<String> {
    let statement = line.code().trim();
    let (before, after) = statement.rsplit_once(&old.to_string())?;
    Some(format!("{before}{new}{after}"))
}

/// What makes a balancer run with its config as it now is, and keeps its connections if it can.
pub(crate) fn load_balancer(balancer: &BalancerFacts) -> Fix {
    bring_up(balancer, balancer.is_listening())
}

fn bring_up(balancer: &BalancerFacts, can_reload: bool) -> Fix {
    let (service, fix) = (&balancer.service, Fix::new());
    let name = shell_word(service.name);
    let is_contained = (balancer.running.as_ref()).is_some_and(|running| running.is_in_container);
    match (&service.unit, &balancer.running) {
        (_, None) if service.manifest.is_some() => fix.say(format!(
            "the kubelet restarts the pod. The log of {name} is under /var/log/pods"
        )),
        (_, Some(_)) if is_contained => fix.say(format!("restart {name}'s container")),
        (None, _) => fix.say(format!(
            "start {name} again, in the way that this node starts it"
        )),
        (Some(_), Some(_)) if can_reload => fix.run(format!("systemctl reload {name}")),
        (Some(_), Some(_)) => fix.run(format!("systemctl restart {name}")),
        (Some(unit), None) => match unit.boot {
            Boot::Masked => fix
                .run(fixes::unmask(&name, &unit.path))
                .run(format!("systemctl enable --now {name}")),
            Boot::Disabled | Boot::UntilReboot if unit.installable => {
                fix.run(format!("systemctl enable --now {name}"))
            }
            _ => fix.run(format!("systemctl start {name}")),
        },
    }
}

/// Like [`load_balancer`], for a change that a running process cannot take in.
pub(crate) fn restart_balancer(balancer: &BalancerFacts) -> Fix {
    bring_up(balancer, false)
}

/// Adds options to the line of each of its servers.
pub(crate) fn add_to_servers(balancer: &BalancerFacts, options: &str) -> Fix {
    let lines = balancer.backends.iter().map(|backend| &backend.server.line);
    lines.fold(Fix::new(), |fix, line| {
        let end = line.code().trim_end().len();
        fix.substitute(&line.span(end..end), &format!(" {options}"))
    })
}
