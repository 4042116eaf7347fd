//! Follows the clients' path: finds the endpoints in this node's kubeconfigs, and dials them.

mod plan;

use std::net::IpAddr;
use std::time::{Duration, Instant};

use super::control_plane::ask::side_by_side;
use super::dial::{self, Answer, Ca, Dial};
use crate::explain::facts::Facts;
use crate::explain::model::Scope;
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
    pub(crate) source: Source,
    pub(crate) dial: Dial,
    /// What its host stands for; empty if that is not known.
    pub(crate) addresses: Vec<IpAddr>,
    pub(crate) leads: Leads,
    /// The latest answer, if it was dialled.
    pub(crate) answer: Option<Answer>,
    /// For how long it was seen to fail.
    pub(crate) failed_for: Duration,
    /// Where a VIP does serve this cluster, if the endpoint fails or is no VIP.
    pub(crate) alternative: Option<Alternative>,
}

/// How an endpoint is known.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Source {
    /// From the kubeconfigs with these indices.
    Kubeconfigs(Vec<usize>),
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

    pub(crate) fn files_of<'a>(&'a self, endpoint: &'a Endpoint) -> Vec<&'a ClientConfig> {
        match &endpoint.source {
            Source::Kubeconfigs(indices) => indices
                .iter()
                .map(|&index| &self.kubeconfigs[index])
                .collect(),
            Source::Balancer | Source::Assumed => Vec::new(),
        }
    }
}

impl Endpoint {
    /// The VIP that it leads to, or else its first address.
    fn address(&self) -> Option<IpAddr> {
        self.vip().or(self.addresses.first().copied())
    }

    fn new(source: Source, dial: Dial, leads: Leads) -> Self {
        Self {
            addresses: dial.target.ip().into_iter().collect(),
            source,
            dial,
            leads,
            answer: None,
            failed_for: Duration::ZERO,
            alternative: None,
        }
    }

    pub(crate) fn is_of_clients(&self) -> bool {
        matches!(self.source, Source::Kubeconfigs(_))
    }

    pub(crate) fn vip(&self) -> Option<IpAddr> {
        match self.leads {
            Leads::ToVip(vip) => Some(vip),
            Leads::ToThisNode | Leads::Elsewhere | Leads::ThroughProxy => None,
        }
    }

    /// Its answer, if that is a failure.
    pub(crate) fn failing(&self) -> Option<&Answer> {
        self.answer.as_ref().filter(|answer| !answer.works())
    }

    /// Whether this node holds its VIP, so that a request to it never leaves the node.
    pub(crate) fn is_held_here(&self, facts: &Facts) -> bool {
        let Some(vip) = self.vip() else { return false };
        let mut heard = facts.vrrp.wire.groups.iter().flat_map(|group| &group.vips);
        match heard.find(|heard| heard.ip == vip) {
            Some(heard) => heard.is_here,
            None => (facts.network.interfaces.as_ref()).is_some_and(|all| all.is_local(vip)),
        }
    }
}

/// Reads the kubeconfigs and, on a live node, looks their names up.
pub(crate) fn find(facts: &Facts) -> EndpointFacts {
    if matches!(facts.scope(), Scope::Lint | Scope::Command) {
        return EndpointFacts::default();
    }
    let profile = facts
        .profile
        .as_ref()
        .filter(|profile| profile.has_apiserver);
    let distribution = profile.map(|profile| profile.server.distribution);
    let kubeconfigs = ClientConfig::all(&facts.root, &facts.inventory, distribution);
    let mut all: Vec<Endpoint> = Vec::new();
    for (index, config) in kubeconfigs.iter().enumerate() {
        match all
            .iter_mut()
            .find(|known| known.dial.target == config.target)
        {
            Some(Endpoint {
                source: Source::Kubeconfigs(indices),
                ..
            }) => indices.push(index),
            _ => all.push(named_by(config, index)),
        }
    }
    all.truncate(MAX_ENDPOINTS);
    if facts.is_live() {
        let deadline = Instant::now() + dial::LIMIT;
        let found = side_by_side(&all, |endpoint| {
            probe::resolve(&endpoint.dial.target, deadline)
        });
        for (endpoint, addresses) in all.iter_mut().zip(found) {
            endpoint.addresses = addresses.unwrap_or_default();
        }
    }
    for endpoint in all
        .iter_mut()
        .filter(|endpoint| endpoint.leads == Leads::Elsewhere)
    {
        endpoint.leads = leads(facts, &endpoint.addresses);
    }
    EndpointFacts { kubeconfigs, all }
}

fn named_by(config: &ClientConfig, index: usize) -> Endpoint {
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
    Endpoint::new(Source::Kubeconfigs(vec![index]), dial, leads)
}

fn leads(facts: &Facts, addresses: &[IpAddr]) -> Leads {
    let vips = facts.vips();
    let is_own = |ip: &IpAddr| facts.network.is_local(*ip);
    match addresses.iter().find(|ip| vips.contains(ip)) {
        Some(vip) => Leads::ToVip(*vip),
        None if addresses.iter().any(is_own) => Leads::ToThisNode,
        None => Leads::Elsewhere,
    }
}

/// Dials each endpoint that has to do with keepalived, once.
pub(crate) fn observe(facts: &Facts) -> EndpointFacts {
    let mut observed = facts.service.endpoint.clone();
    if !matches!(facts.scope(), Scope::Node | Scope::Candidate) {
        return observed;
    }
    if facts.installation.daemon.is_some() {
        observed.all.extend(plan::unnamed_endpoints(facts));
    }
    let is_for_api = plan::is_for_api(facts);
    ask(facts, &mut observed.all, |endpoint| match endpoint.leads {
        Leads::ToVip(_) => true,
        Leads::Elsewhere => is_for_api,
        Leads::ToThisNode | Leads::ThroughProxy => false,
    });
    // This is asked now, beside the listening, since nothing else delays a healthy node.
    for endpoint in &mut observed.all {
        let works = endpoint.answer.as_ref().is_some_and(Answer::works);
        if works && endpoint.leads == Leads::Elsewhere && facts.installation.daemon.is_some() {
            endpoint.alternative = alternative(facts, endpoint);
        }
    }
    observed
}

/// Gives what failed the time to recover, and then looks for where the VIP does serve.
pub(crate) fn confirm(facts: &Facts) -> EndpointFacts {
    let mut observed = facts.service.endpoint.clone();
    if facts.scope() == Scope::Candidate && facts.installation.daemon.is_none() {
        return observed;
    }
    let fails = |endpoint: &Endpoint| endpoint.failing().is_some();
    let failing = observed.all.iter().filter(|endpoint| fails(endpoint));
    if let Some(patience) = failing.map(|endpoint| patience(facts, endpoint)).max() {
        let started = Instant::now();
        dial::look_again(
            "the clients' endpoint, in case the VIP is moving",
            patience,
            || {
                ask(facts, &mut observed.all, fails);
                !observed.all.iter().any(fails)
            },
        );
        for endpoint in observed.all.iter_mut().filter(|endpoint| fails(endpoint)) {
            endpoint.failed_for = started.elapsed();
        }
    }
    for endpoint in &mut observed.all {
        let Some(answer) = endpoint.failing() else {
            continue;
        };
        let is_served = endpoint.vip().is_some() && answer.certificate.is_some();
        if endpoint.is_of_clients() && !is_served {
            endpoint.alternative = alternative(facts, endpoint);
        }
    }
    observed
}

fn ask(facts: &Facts, all: &mut [Endpoint], is_wanted: impl Fn(&Endpoint) -> bool) {
    let mut wanted: Vec<_> = all
        .iter_mut()
        .filter(|endpoint| is_wanted(endpoint))
        .collect();
    let dials: Vec<Dial> = wanted
        .iter()
        .map(|endpoint| plan::dial_of(facts, endpoint))
        .collect();
    for (endpoint, answer) in wanted.iter_mut().zip(dial::send_all(facts, &dials)) {
        endpoint.answer = answer;
    }
}

/// As long as a failover takes, if another node's fault could be what is seen and be about to end.
fn patience(facts: &Facts, endpoint: &Endpoint) -> Duration {
    let mut groups = facts.vrrp.wire.groups.iter();
    let is_settled = facts.installation.daemon.is_none()
        || endpoint.vip().is_none()
        || endpoint.is_held_here(facts)
        || endpoint.failing().is_some_and(Answer::has_bad_certificate)
        || facts
            .scripts
            .checks
            .iter()
            .any(|check| check.fails_at_server())
        || (facts.service.balancer.as_ref()).is_some_and(|balancer| !balancer.is_serving())
        || groups.any(|group| !group.is_healthy() && group.has_outlasted_an_election());
    if is_settled {
        return SHORT_PATIENCE;
    }
    let predictions = facts.standby.failover.predictions.iter();
    let longest = predictions
        .filter_map(|prediction| prediction.after())
        .max();
    let margin = SHORT_PATIENCE;
    (longest.unwrap_or_default().saturating_add(margin)).clamp(LEAST_PATIENCE, MOST_PATIENCE)
}

fn alternative(facts: &Facts, endpoint: &Endpoint) -> Option<Alternative> {
    let dials = plan::alternatives(facts, endpoint);
    let mut found = Vec::new();
    for (dial, answer) in dials.iter().zip(dial::send_all(facts, &dials)) {
        let Some(answer) = answer else { continue };
        if answer.works() || answer.reason() == Reason::TlsName {
            found.push(Alternative {
                vip: dial.target.ip()?,
                target: dial.target.clone(),
                is_listed: answer.works(),
            });
        }
    }
    found
        .into_iter()
        .min_by_key(|alternative| !alternative.is_listed)
}
