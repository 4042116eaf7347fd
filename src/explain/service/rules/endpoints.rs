//! What the rules about the clients' path share: which of them a failing endpoint belongs to.

use std::path::Path;

use crate::explain::facts::Facts;
use crate::explain::findings::{Fix, Severity, Subject};
use crate::explain::fixes;
use crate::explain::model::Scope;
use crate::explain::service::observe::balancer::BalancerFacts;
use crate::explain::service::observe::dial::Answer;
use crate::explain::service::observe::endpoint::{Alternative, Endpoint, Leads, Source};
use crate::format::span::Line;
use crate::format::text::shell_word;
use crate::node::component::Starter;
use crate::node::kubeconfigs::ClientConfig;
use crate::node::profile::Profile;
use crate::node::role::Role;
use crate::node::root::file_name;
use crate::node::systemd::units::Boot;
use crate::reason::Reason;

/// With this key on the node, kubeadm can sign certificates.
pub(crate) const KUBEADM_CA_KEY: &str = "/etc/kubernetes/pki/ca.key";

/// Why an endpoint fails.
pub(crate) enum Trouble<'a> {
    /// The certificate lacks the name that clients verify.
    Unlisted,
    Expired,
    /// The kubeconfigs name another host, and a VIP serves the cluster.
    OtherAddress(&'a Alternative),
    /// The VIP serves the cluster on another port, and nothing here is set up for this one.
    OtherPort(&'a Alternative),
    /// The local balancer has the port on another address.
    BoundElsewhere(&'a BalancerFacts),
    Unreachable,
}

pub(crate) struct Failing<'a> {
    pub(crate) endpoint: &'a Endpoint,
    pub(crate) answer: &'a Answer,
    pub(crate) trouble: Trouble<'a>,
}

pub(crate) fn failing(facts: &Facts) -> impl Iterator<Item = Failing<'_>> {
    facts.service.endpoint.all.iter().filter_map(|endpoint| {
        let answer = endpoint.failing()?;
        let trouble = trouble(facts, endpoint, answer)?;
        Some(Failing {
            endpoint,
            answer,
            trouble,
        })
    })
}

fn trouble<'a>(facts: &'a Facts, endpoint: &'a Endpoint, answer: &Answer) -> Option<Trouble<'a>> {
    let port = endpoint.dial.target.port();
    let is_refused = answer.reason() == Reason::Refused;
    let misbound = facts.service.balancer.as_ref().filter(|balancer| {
        balancer.front.port == port
            && endpoint
                .vip()
                .is_some_and(|vip| !balancer.front.accepts(vip))
    });
    Some(match (answer.reason(), &endpoint.alternative, misbound) {
        (Reason::TlsName, ..) if endpoint.is_of_clients() && endpoint.vip().is_some() => {
            Trouble::Unlisted
        }
        (Reason::TlsExpired, ..) => Trouble::Expired,
        // Before keepalived's first start, nobody need hold the VIP.
        _ if facts.scope() == Scope::Candidate && facts.installation.daemon.is_none() => {
            return None;
        }
        (_, _, Some(balancer)) if is_refused => Trouble::BoundElsewhere(balancer),
        (_, Some(alternative), _)
            if endpoint.leads == Leads::Elsewhere && !endpoint.addresses.is_empty() =>
        {
            Trouble::OtherAddress(alternative)
        }
        (_, Some(alternative), _) if is_refused && !is_set_up_for(facts, port) => {
            Trouble::OtherPort(alternative)
        }
        _ => Trouble::Unreachable,
    })
}

/// Whether this node, as the holder, is meant to serve the port.
fn is_set_up_for(facts: &Facts, port: u16) -> bool {
    if let Some(balancer) = &facts.service.balancer {
        return balancer.front.port == port;
    }
    facts.profile.as_ref().is_some_and(|profile| {
        let mut listeners = profile
            .balancer
            .iter()
            .flat_map(|balancer| &balancer.listeners);
        listeners.any(|listener| listener.port == port)
            || profile
                .readyz
                .as_ref()
                .is_some_and(|readyz| readyz.port() == port)
    })
}

pub(crate) fn subject(endpoint: &Endpoint) -> Subject {
    match (&endpoint.source, endpoint.vip()) {
        (Source::Assumed, Some(vip)) => Subject::Vip(vip),
        _ => Subject::Endpoint,
    }
}

/// Nothing shows that any client uses an assumed endpoint.
pub(crate) fn severity(facts: &Facts, endpoint: &Endpoint) -> Severity {
    match endpoint.source {
        Source::Kubeconfigs(_) | Source::Balancer => facts.node_severity(),
        Source::Assumed => Severity::Warning,
    }
}

pub(crate) fn balancer_severity(facts: &Facts, balancer: &BalancerFacts) -> Severity {
    if balancer.is_relied_on {
        facts.node_severity()
    } else {
        Severity::Warning
    }
}

/// `admin.conf and kubelet.conf name https://192.0.2.100:6443`.
pub(crate) fn named_in(facts: &Facts, endpoint: &Endpoint) -> Option<String> {
    let files = facts.service.endpoint.files_of(endpoint);
    let verb = if files.len() == 1 { "names" } else { "name" };
    let mut words = format!(
        "{} {verb} {}",
        file_names(&files)?,
        endpoint.dial.target.origin()
    );
    if let (None, Some(address)) = (endpoint.dial.target.ip(), endpoint.addresses.first()) {
        words += &format!(", which is {}", endpoint.vip().unwrap_or(*address));
    }
    Some(words)
}

/// `a`, `a and b`, or `a and 2 more`.
pub(crate) fn file_names(files: &[&ClientConfig]) -> Option<String> {
    let name = |config: &ClientConfig| file_name(&config.path).to_owned();
    Some(match files {
        [] => return None,
        [only] => name(only),
        [first, second] => format!("{} and {}", name(first), name(second)),
        [first, rest @ ..] => format!("{} and {} more", name(first), rest.len()),
    })
}

pub(crate) fn is_apiservers_port(facts: &Facts, port: u16) -> bool {
    facts.profile.as_ref().and_then(Profile::apiserver_port) == Some(port)
}

pub(crate) fn has_kubeadm_ca(facts: &Facts) -> bool {
    facts.root.exists(Path::new(KUBEADM_CA_KEY))
}

/// A line of a balancer's config with another port, if it has `old` written out.
pub(crate) fn with_port(line: &Line, old: u16, new: u16) -> Option<String> {
    let statement = line.text.split('#').next()?.trim();
    let (before, after) = statement.rsplit_once(&old.to_string())?;
    Some(format!("{before}{new}{after}"))
}

/// What makes a balancer run with its config as it now is, and keeps its connections if it can.
pub(crate) fn load_balancer(balancer: &BalancerFacts) -> Fix {
    bring_up(balancer, balancer.is_listening())
}

fn bring_up(balancer: &BalancerFacts, can_reload: bool) -> Fix {
    let (service, fix) = (&balancer.service, Fix::new());
    let name = shell_word(&service.name);
    let is_contained = (balancer.running.as_ref()).is_some_and(|running| running.is_in_container);
    match (&service.unit, &balancer.running) {
        (_, None) if service.manifest.is_some() => fix.say(format!(
            "the kubelet restarts the pod; /var/log/pods has what {name} last said"
        )),
        (_, Some(_)) if is_contained => fix.say(format!("restart {name}'s container")),
        (None, _) => fix.say(format!(
            "start {name} afresh, in the way that this node starts it"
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

/// What makes the kubelet read its kubeconfig again.
pub(crate) fn restart_kubelet(facts: &Facts) -> Fix {
    match facts
        .service
        .control_plane
        .find(Role::Kubelet)
        .map(|seen| &seen.component.starter)
    {
        Some(Starter::Unit { name, .. }) => {
            Fix::new().run(format!("systemctl restart {}", shell_word(name)))
        }
        _ => Fix::new().say("then restart the kubelet"),
    }
}
