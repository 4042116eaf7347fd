//! Looks at the haproxy or nginx to which the VIP leads: its process, its port and its backends.

pub(crate) mod config_test;
mod front;

use std::fs;
use std::net::IpAddr;
use std::time::Duration;

use self::config_test::Rejection;
use super::control_plane::taken::TakenPort;
use super::dial::{self, Dial, DialResult};
use super::endpoint::{Endpoint, EndpointFacts};
use super::logs::{self, Complaints};
use crate::explain::model::{Node, Scope};
use crate::explain::scripts::observe::ScriptsFacts;
use crate::explain::scripts::observe::reading::probes::Query;
use crate::network::namespace::Namespace;
use crate::node::balancer::{Balancer, BalancerService, Bind, Pool, Protocol, Server};
use crate::node::process::Process;
use crate::node::profile::Profile;
use crate::node::systemd::units::Boot;
use crate::reason::Reason;

/// The most backends that are dialled.
const MAX_BACKENDS: usize = 16;
/// The most requests that are sent through it at once.
const MAX_REQUESTS: usize = 48;
/// The time that a restart gets.
const SHORT_PATIENCE: Duration = Duration::from_secs(1);
/// By default haproxy takes three checks, two seconds apart, to drop a server.
const CHECK_PATIENCE: Duration = Duration::from_secs(8);

#[derive(Debug, Clone)]
pub(crate) struct BalancerFacts {
    pub(crate) config: Balancer,
    /// The listener that is meant for the clients.
    pub(crate) front: Bind,
    pub(crate) service: BalancerService,
    /// Whether a check asks it, or clients would come to it, so that its failure is an outage.
    pub(crate) is_relied_on: bool,
    pub(crate) running: Option<BalancerProcesses>,
    pub(crate) port: Port,
    pub(crate) rejection: Option<Rejection>,
    /// A listener on a VIP, where the kernel lets only the VIP's holder bind it.
    pub(crate) unbindable: Option<Bind>,
    /// What clients of this node's `front` get. If a backend fails, there are enough to meet each.
    pub(crate) answers: Vec<DialResult>,
    pub(crate) backends: Vec<Backend>,
    /// Since its last start.
    pub(crate) complaints: Complaints,
}

/// A balancer's processes in keepalived's network.
#[derive(Debug, Clone)]
pub(crate) struct BalancerProcesses {
    pub(crate) oldest: Process,
    pub(crate) pids: Vec<u32>,
    /// The ids of those that a signal has stopped.
    pub(crate) frozen: Vec<u32>,
    /// The systemd service that it belongs to.
    pub(crate) unit: Option<String>,
    pub(crate) is_in_container: bool,
}

/// Who listens on the port of a balancer's front.
#[derive(Debug, Clone)]
pub(crate) enum Port {
    Nobody,
    /// The balancer, or a process that cannot be seen.
    Balancer,
    Other(TakenPort),
}

#[derive(Debug, Clone)]
pub(crate) struct Backend {
    pub(crate) server: Server,
    /// What it says when it is asked directly from this node.
    pub(crate) answer: Option<DialResult>,
    /// What a client gets from it, if that client refuses the CA or the names of its certificate.
    pub(crate) distrusted: Option<DialResult>,
}

impl BalancerFacts {
    /// `ports` are those that the kubeconfigs have for a VIP.
    fn of(node: &Node, service: &BalancerService, ports: &[u16]) -> Option<Self> {
        let (config, front) = front::find(node, service, ports)?;
        let servers = config.pool_of(&front).map_or(&[][..], |pool| &pool.servers);
        let backend = |server: &Server| Backend {
            server: server.clone(),
            answer: None,
            distrusted: None,
        };
        Some(Self {
            backends: servers.iter().take(MAX_BACKENDS).map(backend).collect(),
            unbindable: unbindable(node, &config),
            running: running(node, service),
            port: front::port_holder(node, service, &front),
            service: service.clone(),
            is_relied_on: false,
            rejection: None,
            answers: Vec::new(),
            complaints: Vec::new(),
            config,
            front,
        })
    }

    pub(crate) fn pool(&self) -> Option<&Pool> {
        self.config.pool_of(&self.front)
    }

    pub(crate) fn is_in_container(&self) -> bool {
        self.running.as_ref().is_some_and(|it| it.is_in_container)
    }

    pub(crate) fn failing(&self) -> impl Iterator<Item = &Backend> {
        self.backends.iter().filter(|backend| backend.fails())
    }

    pub(crate) fn is_frozen(&self) -> bool {
        (self.running.as_ref()).is_some_and(|running| !running.frozen.is_empty())
    }

    pub(crate) fn is_listening(&self) -> bool {
        matches!(self.port, Port::Balancer) && !self.is_frozen()
    }

    /// Whether it listens, and nothing shows that its clients reach no server.
    pub(crate) fn is_serving(&self) -> bool {
        self.is_listening()
            && match self.answers.as_slice() {
                [] => self.backends.is_empty() || !self.backends.iter().all(Backend::fails),
                answers => answers.iter().any(DialResult::works),
            }
    }

    /// The backends that accept connections and fail, which its config gives it no way to notice.
    pub(crate) fn unnoticed(&self) -> impl Iterator<Item = &Backend> {
        let check = self.pool().map(|pool| &pool.health_check);
        let check = check.filter(|check| !check.is_unknown);
        self.failing().filter(move |backend| {
            let (server, answer) = (&backend.server, &backend.answer);
            let is_unasked = check.is_some_and(|it| !server.is_checked || it.request.is_none());
            is_unasked && !server.is_backup && answer.as_ref().is_some_and(was_accepted)
        })
    }

    /// Whether a script asks for its process, or one of its ports.
    pub(crate) fn is_asked_by(&self, question: &Query) -> bool {
        // On a VIP alone, it leaves the same port of other addresses to the apiserver.
        let has_port = |port: Option<u16>, host: Option<IpAddr>| {
            let mut binds = self.config.listeners.iter();
            let covers = |ip: IpAddr| ip.is_loopback() || Some(ip) == host;
            binds.any(|bind| Some(bind.port) == port && bind.address.is_none_or(covers))
        };
        match question {
            Query::BalancerProcess => true,
            Query::Port(port) => has_port(Some(*port), None),
            Query::Http(request) => has_port(request.port, request.host.parse().ok()),
            Query::ApiserverProcess | Query::Kubectl(_) | Query::Nothing(_) => false,
        }
    }

    /// Verifies each backend that answers, as the clients of this endpoint would.
    fn verify(&mut self, node: &Node, clients: &Dial) {
        let working = self.backends.iter_mut().filter(|backend| !backend.fails());
        let (backends, dials): (Vec<_>, Vec<_>) = working
            .filter_map(|backend| {
                let dial = Dial {
                    ca: clients.ca.clone(),
                    server_name: Some(clients.verified_name().to_owned()),
                    ..backend.dial()?
                };
                Some((backend, dial))
            })
            .unzip();
        for (backend, answer) in backends.into_iter().zip(dial::send_all(node, &dials)) {
            backend.distrusted = answer
                .filter(|answer| matches!(answer.reason(), Reason::TlsUntrusted | Reason::TlsName));
        }
    }

    fn ask(&mut self, node: &Node) {
        let front = front::dial(node, &self.front).filter(|_| self.is_listening());
        // One request would meet a failing backend only by luck.
        let count = if self.backends.iter().any(Backend::fails) {
            (8 * self.backends.len()).min(MAX_REQUESTS)
        } else {
            1
        };
        let (backends, mut dials): (Vec<_>, Vec<_>) = (self.backends.iter_mut())
            .filter_map(|backend| backend.dial().map(|dial| (backend, dial)))
            .unzip();
        dials.extend(front.into_iter().cycle().take(count));
        let mut answers = dial::send_all(node, &dials).into_iter();
        for backend in backends {
            backend.answer = answers.next().flatten();
        }
        self.answers = answers.flatten().collect();
    }
}

impl Backend {
    pub(crate) fn fails(&self) -> bool {
        self.answer.as_ref().is_some_and(|answer| !answer.works())
    }

    pub(crate) fn works(&self) -> bool {
        self.answer.as_ref().is_some_and(DialResult::works)
    }

    fn dial(&self) -> Option<Dial> {
        if self.server.is_indirect {
            return None;
        }
        dial::https(self.server.authority()).map(Dial::unverified)
    }
}

fn was_accepted(answer: &DialResult) -> bool {
    let silences = [Reason::TlsTimeout, Reason::ResponseTimeout];
    answer.status.is_some() || silences.contains(&answer.reason())
}

/// `None` unless a balancer over apiservers is in use here: installing one is not enough.
pub(crate) fn observe(
    node: &Node,
    scripts: &ScriptsFacts,
    endpoints: &EndpointFacts,
) -> Option<BalancerFacts> {
    if !matches!(node.scope(), Scope::Node | Scope::Candidate) {
        return None;
    }
    let at_vip = endpoints.of_clients().filter(|it| it.vip().is_some());
    let ports: Vec<u16> = at_vip.map(Endpoint::port).collect();
    let has_named_clients = endpoints.of_clients().next().is_some();
    let mut seen = node.inventory.balancers.iter().find_map(|service| {
        let mut seen = BalancerFacts::of(node, service, &ports)?;
        seen.is_relied_on = reliance(node, scripts, &seen, &ports, has_named_clients)?;
        Some(seen)
    })?;
    seen.rejection = config_test::rejection(&node.root, &seen);
    seen.ask(node);
    if let Some(endpoint) = endpoints.of_clients_at(seen.front.port)
        && seen.front.protocol == Protocol::PassedThrough
    {
        seen.verify(node, &endpoint.dial);
    }
    Some(seen)
}

/// Whether anything relies on the balancer; `None` if it is not even meant to run.
fn reliance(
    node: &Node,
    scripts: &ScriptsFacts,
    seen: &BalancerFacts,
    ports: &[u16],
    has_named_clients: bool,
) -> Option<bool> {
    let is_others = matches!(seen.port, Port::Other(_));
    let is_started = seen.running.is_some()
        || matches!(seen.port, Port::Balancer)
        || seen.service.manifest.is_some()
        || (seen.service.unit.as_ref()).is_some_and(|unit| unit.boot == Boot::Starts);
    let is_checked = queries(scripts)
        .any(|query| seen.is_asked_by(query) && (!is_others || *query == Query::BalancerProcess));
    let has_clients = ports.contains(&seen.front.port) && !is_others;
    let is_apiservers_port =
        node.profile.as_ref().and_then(Profile::apiserver_port) == Some(seen.front.port);
    // A notify script may start it on the holder alone.
    let is_due = has_clients && !node.held_vips().is_empty();
    let takes_vip = node.vips().iter().any(|vip| seen.front.accepts(*vip));
    (is_started || !is_apiservers_port && (is_due || is_checked))
        .then_some(is_checked || has_clients || takes_vip && !has_named_clients && !is_others)
}

/// What the configured scripts ask.
pub(super) fn queries(scripts: &ScriptsFacts) -> impl Iterator<Item = &Query> {
    let probes = scripts.configured.iter().flat_map(|it| &it.reading.probes);
    probes.map(|probe| &probe.question)
}

/// Lets a balancer recover, and then reads its log.
pub(crate) fn confirm(node: &Node, mut seen: BalancerFacts) -> BalancerFacts {
    look_again(node, &mut seen);
    if node.is_live() {
        seen.complaints = logs::of_balancer(&node.root, &seen);
    }
    seen
}

/// It may be restarting, or about to drop a server or take one back.
fn look_again(node: &Node, seen: &mut BalancerFacts) {
    let all_fail = seen.backends.iter().all(Backend::fails);
    let is_whole = seen.is_serving() && !seen.backends.iter().any(Backend::fails);
    if is_whole || node.installation.daemon.is_none() && !seen.is_listening() {
        return;
    }
    let may_notice = seen.is_listening() && !all_fail && seen.unnoticed().next().is_none();
    let patience = if may_notice {
        CHECK_PATIENCE
    } else {
        SHORT_PATIENCE
    };
    let what = format!("{} to test its servers", seen.service.name);
    dial::look_again(&what, patience, || {
        seen.running = running(node, &seen.service);
        seen.port = front::port_holder(node, &seen.service, &seen.front);
        seen.ask(node);
        seen.is_serving()
            && seen.answers.iter().all(DialResult::works)
            && seen.unnoticed().next().is_none()
    });
}

fn running(node: &Node, service: &BalancerService) -> Option<BalancerProcesses> {
    let mut processes = Process::all();
    let is_own_network = node.network.namespace == Namespace::Own;
    processes
        .retain(|process| service.is_named(process) && process.shares_network() == is_own_network);
    let oldest = processes.first()?.clone();
    let frozen = processes.iter().filter(|process| process.is_frozen());
    Some(BalancerProcesses {
        pids: processes.iter().map(|process| process.pid).collect(),
        frozen: frozen.map(|process| process.pid).collect(),
        unit: oldest.unit(),
        is_in_container: oldest.is_in_container(),
        oldest,
    })
}

fn unbindable(node: &Node, config: &Balancer) -> Option<Bind> {
    let vips = node.vips();
    let is_refused = |vip: IpAddr| {
        let setting = format!("/proc/sys/{}", nonlocal_bind(vip).replace('.', "/"));
        let value = node.network.namespace.enter(|| fs::read_to_string(setting));
        value.is_ok_and(|value| value.trim() == "0")
    };
    let found = config.listeners.iter().find(|bind| {
        let on_vip = bind.address.filter(|ip| vips.contains(ip));
        !bind.is_transparent && !bind.is_uncertain && on_vip.is_some_and(is_refused)
    });
    found.cloned()
}

/// The sysctl that lets a program bind this address while another node has it.
pub(crate) fn nonlocal_bind(address: IpAddr) -> &'static str {
    match address {
        IpAddr::V4(_) => "net.ipv4.ip_nonlocal_bind",
        IpAddr::V6(_) => "net.ipv6.ip_nonlocal_bind",
    }
}
