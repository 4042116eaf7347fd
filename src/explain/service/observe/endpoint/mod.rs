//! Follows the clients' path: finds the endpoints in this node's kubeconfigs, and dials them.

mod plan;
mod proxy;

use std::net::IpAddr;
use std::time::{Duration, Instant};

pub(crate) use self::proxy::CallersProxy;
use super::balancer::BalancerFacts;
use super::dial::{self, Ca, Dial, DialResult};
use super::request::side_by_side;
use crate::explain::model::{Node, Scope};
use crate::explain::scripts::observe::ScriptsFacts;
use crate::network::interfaces::Interfaces;
use crate::node::kubeconfigs::ClientConfig;
use crate::probe::{self, Target};
use crate::reason::Reason;

/// The most endpoints of kubeconfigs that are dialled.
const MAX_ENDPOINTS: usize = 8;
/// How long a failure must last where no failover is to be expected.
const SHORT_PATIENCE: Duration = Duration::from_secs(1);
/// The bounds on the wait for a failover that may be under way.
const LEAST_PATIENCE: Duration = Duration::from_secs(5);
const MOST_PATIENCE: Duration = Duration::from_secs(15);
/// Far above the sum of the waits.
pub(crate) const TIME: Duration = Duration::from_secs(60);

#[derive(Debug, Clone, Default)]
pub(crate) struct EndpointFacts {
    pub(crate) kubeconfigs: Vec<ClientConfig>,
    /// Those of the kubeconfigs first.
    pub(crate) all: Vec<Endpoint>,
}

#[derive(Debug, Clone)]
pub(crate) struct Endpoint {
    pub(crate) source: KnownFrom,
    pub(crate) dial: Dial,
    /// What its host stands for; empty if that is not known.
    pub(crate) addresses: Vec<IpAddr>,
    pub(crate) leads: Leads,
    /// The latest answer, if it was dialled.
    pub(crate) answer: Option<DialResult>,
    /// For how long it was seen to fail.
    pub(crate) failed_for: Duration,
    /// Where a VIP does serve this cluster, if the endpoint fails or is no VIP.
    pub(crate) alternative: Option<Alternative>,
    /// Whether this node had its VIP at the last request, which then did not leave the node.
    pub(crate) is_held_here: bool,
    /// Whether kubectl, started like this program, would send its requests to a proxy.
    pub(crate) callers_proxy: Option<CallersProxy>,
}

/// What is known before the endpoints are dialled.
pub(crate) struct Surroundings<'a> {
    pub(crate) node: &'a Node,
    pub(crate) scripts: &'a ScriptsFacts,
    pub(crate) balancer: Option<&'a BalancerFacts>,
    pub(crate) endpoints: &'a EndpointFacts,
}

impl Surroundings<'_> {
    pub(crate) fn check_fails(&self) -> bool {
        self.scripts.checks.iter().any(|it| it.fails_at_server())
    }
}

/// How an endpoint is known.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum KnownFrom {
    Kubeconfigs,
    /// The local balancer listens there.
    Balancer,
    /// A check's server, or the apiserver, should answer on the VIP as it does here.
    Assumed,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Leads {
    ToVip(IpAddr),
    /// To loopback or this node's own address, on purpose.
    ToThisNode,
    /// To another host, or by a name that has no address.
    Elsewhere,
    ThroughProxy,
}

#[derive(Debug, Clone)]
pub(crate) struct Alternative {
    pub(crate) vip: IpAddr,
    pub(crate) target: Target,
    /// Whether the certificate has the name that clients would verify there.
    pub(crate) is_listed: bool,
}

impl EndpointFacts {
    /// The endpoints that kubeconfigs name, less those on this node.
    pub(crate) fn of_clients(&self) -> impl Iterator<Item = &Endpoint> + Clone {
        (self.all.iter())
            .filter(|endpoint| endpoint.is_of_clients() && endpoint.leads != Leads::ToThisNode)
    }

    /// The address that this node's clients connect to, its name resolved.
    pub(crate) fn client_address(&self) -> Option<IpAddr> {
        self.of_clients().next()?.address()
    }

    pub(crate) fn at_vip(&self, vip: IpAddr) -> Option<&Endpoint> {
        self.all.iter().find(|endpoint| endpoint.vip() == Some(vip))
    }

    /// The endpoint of the kubeconfigs at this port of a VIP.
    pub(crate) fn of_clients_at(&self, port: u16) -> Option<&Endpoint> {
        let mut all = self.of_clients();
        all.find(|endpoint| endpoint.vip().is_some() && endpoint.port() == port)
    }

    /// The kubeconfigs that name an endpoint.
    pub(crate) fn files_of(&self, endpoint: &Endpoint) -> Vec<&ClientConfig> {
        let names =
            |it: &&ClientConfig| endpoint.is_of_clients() && it.target == endpoint.dial.target;
        self.kubeconfigs.iter().filter(names).collect()
    }
}

impl Endpoint {
    pub(crate) fn port(&self) -> u16 {
        self.dial.target.port()
    }

    /// The VIP that it leads to, or else its first address.
    fn address(&self) -> Option<IpAddr> {
        self.vip().or(self.addresses.first().copied())
    }

    fn new(source: KnownFrom, dial: Dial, leads: Leads) -> Self {
        Self {
            addresses: dial.target.ip().into_iter().collect(),
            source,
            dial,
            leads,
            answer: None,
            failed_for: Duration::ZERO,
            alternative: None,
            is_held_here: false,
            callers_proxy: None,
        }
    }

    pub(crate) fn is_of_clients(&self) -> bool {
        self.source == KnownFrom::Kubeconfigs
    }

    pub(crate) fn vip(&self) -> Option<IpAddr> {
        match self.leads {
            Leads::ToVip(vip) => Some(vip),
            Leads::ToThisNode | Leads::Elsewhere | Leads::ThroughProxy => None,
        }
    }

    /// Its answer, if that is a failure.
    pub(crate) fn failing(&self) -> Option<&DialResult> {
        self.answer.as_ref().filter(|answer| !answer.works())
    }
}

/// Groups the kubeconfigs by their endpoints and, on a live node, looks the names up.
pub(crate) fn find(node: &Node) -> EndpointFacts {
    if matches!(node.scope(), Scope::Lint | Scope::Command) {
        return EndpointFacts::default();
    }
    let kubeconfigs = node.inventory.kubeconfigs.clone();
    let mut all: Vec<Endpoint> = Vec::new();
    for config in &kubeconfigs {
        if all.len() < MAX_ENDPOINTS && all.iter().all(|it| it.dial.target != config.target) {
            all.push(named_by(config));
        }
    }
    if node.is_live() {
        let deadline = Instant::now() + dial::LIMIT;
        let found = side_by_side(&all, |it| probe::resolve(&it.dial.target, deadline));
        for (endpoint, addresses) in all.iter_mut().zip(found) {
            endpoint.addresses = addresses.unwrap_or_default();
            if endpoint.leads != Leads::ThroughProxy {
                endpoint.callers_proxy = proxy::of_caller(&endpoint.dial.target);
            }
        }
    }
    for endpoint in all.iter_mut().filter(|it| it.leads == Leads::Elsewhere) {
        endpoint.leads = leads(node, &endpoint.addresses);
    }
    EndpointFacts { kubeconfigs, all }
}

fn named_by(config: &ClientConfig) -> Endpoint {
    let dial = Dial {
        target: config.target.clone(),
        ca: config.ca.clone().map(|pem| Ca {
            file: config.path.clone(),
            pem,
        }),
        server_name: config.server_name.clone(),
    };
    let leads = if config.uses_proxy {
        Leads::ThroughProxy
    } else {
        Leads::Elsewhere
    };
    Endpoint::new(KnownFrom::Kubeconfigs, dial, leads)
}

fn leads(node: &Node, addresses: &[IpAddr]) -> Leads {
    let vips = node.vips();
    let is_own = |ip: &IpAddr| node.network.is_local(*ip);
    match addresses.iter().find(|ip| vips.contains(ip)) {
        Some(vip) => Leads::ToVip(*vip),
        None if addresses.iter().any(is_own) => Leads::ToThisNode,
        None => Leads::Elsewhere,
    }
}

/// Dials each endpoint that has to do with keepalived, once.
pub(crate) fn observe(known: &Surroundings) -> EndpointFacts {
    let (node, mut observed) = (known.node, known.endpoints.clone());
    if !matches!(node.scope(), Scope::Node | Scope::Candidate) {
        return observed;
    }
    if node.installation.daemon.is_some() {
        observed.all.extend(plan::unnamed_endpoints(known));
    }
    let is_for_api = plan::is_for_api(known);
    ask(node, &mut observed.all, |endpoint| match endpoint.leads {
        Leads::ToVip(_) => true,
        Leads::Elsewhere => is_for_api,
        Leads::ToThisNode | Leads::ThroughProxy => false,
    });
    // This is asked now, beside the listening, since nothing else delays a healthy node.
    for endpoint in &mut observed.all {
        let works = endpoint.answer.as_ref().is_some_and(DialResult::works);
        if works && endpoint.leads == Leads::Elsewhere && node.installation.daemon.is_some() {
            endpoint.alternative = alternative(known, endpoint);
        }
    }
    observed
}

/// Gives what failed the time of a `failover` to recover, and then looks for where the VIP serves.
pub(crate) fn confirm(known: &Surroundings, failover: Option<Duration>) -> EndpointFacts {
    let (node, mut observed) = (known.node, known.endpoints.clone());
    if node.scope() == Scope::Candidate && node.installation.daemon.is_none() {
        return observed;
    }
    let fails = |endpoint: &Endpoint| endpoint.failing().is_some();
    let failing = observed.all.iter().filter(|endpoint| fails(endpoint));
    if let Some(patience) = failing.map(|it| patience(known, it, failover)).max() {
        let started = Instant::now();
        let what = "the clients' endpoint, in case the VIP is moving";
        dial::look_again(what, patience, || {
            ask(node, &mut observed.all, fails);
            !observed.all.iter().any(fails)
        });
        for endpoint in observed.all.iter_mut().filter(|endpoint| fails(endpoint)) {
            endpoint.failed_for = started.elapsed();
        }
    }
    for endpoint in &mut observed.all {
        let is_at_vip = endpoint.vip().is_some();
        let is_served = |answer: &DialResult| is_at_vip && answer.certificate.is_some();
        if endpoint.is_of_clients() && endpoint.failing().is_some_and(|it| !is_served(it)) {
            endpoint.alternative = alternative(known, endpoint);
        }
    }
    observed
}

fn ask(node: &Node, all: &mut [Endpoint], is_wanted: impl Fn(&Endpoint) -> bool) {
    let wanted: Vec<_> = all.iter_mut().filter(|it| is_wanted(it)).collect();
    let dials: Vec<Dial> = wanted.iter().map(|it| plan::dial_of(node, it)).collect();
    let answers = dial::send_all(node, &dials);
    let interfaces = node.network.namespace.enter(Interfaces::read).ok();
    for (endpoint, answer) in wanted.into_iter().zip(answers) {
        endpoint.answer = answer;
        endpoint.is_held_here =
            (endpoint.vip().zip(interfaces.as_ref())).is_some_and(|(vip, all)| all.is_local(vip));
    }
}

/// As long as a failover takes, if another node's fault could be what is seen and be about to end.
fn patience(known: &Surroundings, endpoint: &Endpoint, failover: Option<Duration>) -> Duration {
    let reason = endpoint.failing().map(DialResult::reason);
    let is_settled = known.node.installation.daemon.is_none()
        || endpoint.vip().is_none()
        || endpoint.is_held_here
        || matches!(reason, Some(Reason::TlsName | Reason::TlsExpired))
        || known.check_fails()
        || known.balancer.is_some_and(|it| !it.is_serving());
    match failover {
        Some(time) if !is_settled => time
            .saturating_add(SHORT_PATIENCE)
            .clamp(LEAST_PATIENCE, MOST_PATIENCE),
        _ => SHORT_PATIENCE,
    }
}

fn alternative(known: &Surroundings, endpoint: &Endpoint) -> Option<Alternative> {
    let dials = plan::alternatives(known, endpoint);
    let answers = dial::send_all(known.node, &dials);
    let found = dials.into_iter().zip(answers).filter_map(|(dial, answer)| {
        let answer = answer.filter(|it| it.works() || it.reason() == Reason::TlsName)?;
        Some(Alternative {
            vip: dial.target.ip()?,
            target: dial.target,
            is_listed: answer.works(),
        })
    });
    found.min_by_key(|alternative| !alternative.is_listed)
}
