//! Looks at the haproxy or nginx to which the VIP leads: its process, its port and its backends.

pub(crate) mod config_test;
pub(crate) mod service;

use std::fs;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::time::Duration;

use self::config_test::Rejection;
use self::service::{Running, Service};
use super::control_plane::taken::TakenPort;
use super::dial::{self, Answer, Dial};
use crate::explain::facts::Facts;
use crate::explain::model::Scope;
use crate::explain::scripts::observe::reading::probes::Question;
use crate::node::balancer::{Balancer, Family, Listener, Pool, Protocol, Server};
use crate::node::ports;
use crate::node::profile::Profile;
use crate::node::systemd::units::Boot;

/// The most backends that are dialled.
const MAX_BACKENDS: usize = 16;
/// The time that a restart gets.
const SHORT_PATIENCE: Duration = Duration::from_secs(1);
/// haproxy's default for taking a recovered server back is two checks, two seconds apart.
const RISE_PATIENCE: Duration = Duration::from_secs(5);
/// Programs that hold a port for a container in a network of its own.
const FORWARDERS: [&str; 5] = [
    "docker-proxy",
    "rootlesskit",
    "rootlessport",
    "conmon",
    "pasta",
];

#[derive(Debug, Clone)]
pub(crate) struct BalancerFacts {
    pub(crate) config: Balancer,
    /// The listener that is meant for the clients.
    pub(crate) front: Listener,
    pub(crate) service: Service,
    /// Whether a check asks it, or clients would come to it, so that its failure is an outage.
    pub(crate) is_relied_on: bool,
    pub(crate) running: Option<Running>,
    pub(crate) port: Port,
    pub(crate) rejection: Option<Rejection>,
    /// A listener on a VIP, where the kernel lets only the VIP's holder bind it.
    pub(crate) unbindable: Option<Listener>,
    /// What a client of this node's `front` gets, if that can be asked.
    pub(crate) answer: Option<Answer>,
    pub(crate) backends: Vec<Backend>,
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
    pub(crate) answer: Option<Answer>,
}

impl BalancerFacts {
    pub(crate) fn pool(&self) -> Option<&Pool> {
        let mut pools = self.config.pools.iter();
        pools.find(|pool| Some(&pool.name) == self.front.pool.as_ref())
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
            && match &self.answer {
                Some(answer) => answer.works(),
                None => self.backends.is_empty() || !self.backends.iter().all(Backend::fails),
            }
    }

    /// Whether a script asks for its process, or one of its ports.
    pub(crate) fn is_asked_by(&self, question: &Question) -> bool {
        let mut listeners = self.config.listeners.iter();
        // On a VIP alone, it leaves the same port of other addresses to the apiserver.
        let mut has_port = |port: u16, host: Option<IpAddr>| {
            listeners.any(|listener| {
                listener.port == port
                    && listener
                        .address
                        .is_none_or(|bound| bound.is_loopback() || Some(bound) == host)
            })
        };
        match question {
            Question::BalancerProcess => true,
            Question::Port(port) => has_port(*port, None),
            Question::Http(request) => request
                .port
                .is_some_and(|port| has_port(port, request.host.parse().ok())),
            Question::ApiserverProcess | Question::Kubectl(_) | Question::Nothing(_) => false,
        }
    }

    fn look(&mut self, facts: &Facts) {
        self.running = self.service.running(facts);
        self.port = self.port_holder(facts);
        self.ask(facts);
    }

    fn ask(&mut self, facts: &Facts) {
        let front = self.front_dial(facts);
        let backends = self.backends.iter().map(|backend| backend.dial());
        let dials: Vec<Dial> = backends.flatten().chain(front.clone()).collect();
        let mut answers = dial::send_all(facts, &dials).into_iter();
        for backend in self
            .backends
            .iter_mut()
            .filter(|backend| backend.dial().is_some())
        {
            backend.answer = answers.next().flatten();
        }
        self.answer = answers.next().flatten();
    }

    fn port_holder(&self, facts: &Facts) -> Port {
        let holders = facts
            .network
            .namespace
            .enter(|| Ok(ports::on_port(self.front.port)));
        let mut port = Port::Nobody;
        for holder in holders.unwrap_or_default() {
            if self
                .front
                .address
                .is_some_and(|ip| !holder.listener.accepts(ip))
            {
                continue;
            }
            match holder.process {
                Some(process)
                    if !self.service.is_named(&process)
                        && !FORWARDERS.contains(&&*process.name) =>
                {
                    port = Port::Other(TakenPort::new(holder.listener.address, process));
                }
                _ => return Port::Balancer,
            }
        }
        port
    }

    /// A request to the VIP would go to its holder, which may be another node.
    fn front_dial(&self, facts: &Facts) -> Option<Dial> {
        let front = &self.front;
        let address = match front.address {
            Some(address) => address,
            // Only the balancer knows what the name stood for when it started.
            None if front.name.is_some() => return None,
            None if front.family == Family::V6 => Ipv6Addr::LOCALHOST.into(),
            None => Ipv4Addr::LOCALHOST.into(),
        };
        let is_here = address.is_loopback() || facts.network.interfaces.as_ref()?.is_local(address);
        // One that routes by name turns away a request to an address.
        let is_choosy = front.is_restricted || front.is_conditional;
        if !is_here || is_choosy || !self.is_listening() {
            return None;
        }
        let target = dial::https(SocketAddr::new(address, front.port))?;
        Some(Dial::unverified(
            target.with_tls(front.protocol != Protocol::PlainHttp),
        ))
    }
}

impl Backend {
    pub(crate) fn fails(&self) -> bool {
        self.answer.as_ref().is_some_and(|answer| !answer.works())
    }

    fn dial(&self) -> Option<Dial> {
        if self.server.is_indirect {
            return None;
        }
        dial::https(self.server.authority()).map(Dial::unverified)
    }
}

/// `None` unless a balancer over apiservers is in use here: installing one is not enough.
pub(crate) fn observe(facts: &Facts) -> Option<BalancerFacts> {
    if !matches!(facts.scope(), Scope::Node | Scope::Candidate) {
        return None;
    }
    let vips = facts.vips();
    let at_vip = facts
        .service
        .endpoint
        .of_clients()
        .filter(|endpoint| endpoint.vip().is_some());
    let ports: Vec<u16> = at_vip.map(|endpoint| endpoint.dial.target.port()).collect();
    let mut services = Service::all(facts).into_iter();
    services.find_map(|service| examine(facts, service, &vips, &ports))
}

fn examine(
    facts: &Facts,
    service: Service,
    vips: &[IpAddr],
    ports: &[u16],
) -> Option<BalancerFacts> {
    let config = service.read_config(facts, ports.first().copied())?;
    let mut seen = BalancerFacts {
        front: front(&config, vips, ports)?.clone(),
        unbindable: unbindable(facts, &config, vips),
        running: service.running(facts),
        config,
        service,
        is_relied_on: false,
        port: Port::Nobody,
        rejection: None,
        answer: None,
        backends: Vec::new(),
    };
    seen.port = seen.port_holder(facts);
    let is_others = matches!(seen.port, Port::Other(_));
    let is_started = seen.running.is_some()
        || matches!(seen.port, Port::Balancer)
        || seen.service.manifest.is_some()
        || (seen.service.unit.as_ref()).is_some_and(|unit| unit.boot == Boot::Starts);
    let mut probes = facts
        .scripts
        .configured
        .iter()
        .flat_map(|script| &script.reading.probes);
    let is_checked = probes.any(|probe| {
        seen.is_asked_by(&probe.question)
            && (!is_others || probe.question == Question::BalancerProcess)
    });
    let has_clients = ports.contains(&seen.front.port) && !is_others;
    let is_apiservers_port =
        facts.profile.as_ref().and_then(Profile::apiserver_port) == Some(seen.front.port);
    // A notify script may start it on the holder alone.
    let is_due = has_clients && !is_apiservers_port && !facts.held_vips().is_empty();
    if !is_started && !is_due && (!is_checked || is_apiservers_port) {
        return None;
    }
    let takes_vip = vips.iter().any(|vip| seen.front.accepts(*vip));
    let has_other_clients = facts.service.endpoint.of_clients().next().is_some();
    seen.is_relied_on = is_checked || has_clients || takes_vip && !has_other_clients && !is_others;
    seen.rejection = config_test::rejection(&seen);
    let servers = seen
        .pool()
        .map(|pool| pool.servers.clone())
        .unwrap_or_default();
    let servers = servers.into_iter().take(MAX_BACKENDS);
    seen.backends = servers
        .map(|server| Backend {
            server,
            answer: None,
        })
        .collect();
    seen.ask(facts);
    Some(seen)
}

/// Looks again at a balancer that may be restarting, or about to take a server back.
pub(crate) fn confirm(facts: &Facts) -> Option<BalancerFacts> {
    let mut seen = facts.service.balancer.clone()?;
    let is_whole =
        |seen: &BalancerFacts| seen.is_serving() && !seen.backends.iter().any(Backend::fails);
    if is_whole(&seen) || facts.installation.daemon.is_none() && !seen.is_listening() {
        return Some(seen);
    }
    let may_rise =
        seen.is_listening() && !seen.is_serving() && !seen.backends.iter().all(Backend::fails);
    let patience = if may_rise {
        RISE_PATIENCE
    } else {
        SHORT_PATIENCE
    };
    dial::look_again(
        &format!("{} to take a server back", seen.config.program),
        patience,
        || {
            seen.look(facts);
            seen.is_serving()
        },
    );
    Some(seen)
}

/// The listener with the clients' port on a VIP, or the one that comes closest.
fn front<'a>(config: &'a Balancer, vips: &[IpAddr], ports: &[u16]) -> Option<&'a Listener> {
    // kubeasz has a balancer on every node's loopback, to which the VIP does not lead.
    let fronts = config.listeners.iter().filter(|listener| {
        listener.pool.is_some()
            && listener
                .address
                .is_none_or(|ip| !ip.is_loopback() || ports.contains(&listener.port))
    });
    fronts.min_by_key(|listener| {
        let takes_vip = vips.iter().any(|vip| listener.accepts(*vip));
        (!ports.contains(&listener.port), !takes_vip)
    })
}

fn unbindable(facts: &Facts, config: &Balancer, vips: &[IpAddr]) -> Option<Listener> {
    let is_refused = |vip: IpAddr| {
        let setting = format!("/proc/sys/{}", nonlocal_bind(vip).replace('.', "/"));
        let value = facts
            .network
            .namespace
            .enter(|| fs::read_to_string(setting));
        value.is_ok_and(|value| value.trim() == "0")
    };
    let mut listeners = config
        .listeners
        .iter()
        .filter(|listener| !listener.is_transparent);
    let found = listeners.find(|listener| {
        listener
            .address
            .is_some_and(|ip| vips.contains(&ip) && is_refused(ip))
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
