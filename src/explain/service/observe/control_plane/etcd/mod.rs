//! Asks each of the apiserver's etcd endpoints for its health, as the apiserver.

mod health;
mod members;
mod metrics;

use std::time::Duration;

pub(crate) use self::health::{Alarm, Health};
pub(crate) use self::members::Member;
pub(crate) use self::metrics::Metrics;
use crate::explain::service::observe::request::{MAX_REPLY, Request, side_by_side};
use crate::format::x509::Certificate;
use crate::node::component::{Component, Setup};
use crate::node::etcd::{self, Server};
use crate::node::flags::Flags;
use crate::probe::failure::ReplyFault;
use crate::probe::{Failure, Reply, Target};
use crate::reason::Reason;

/// The most endpoints that are asked.
const MAX_ENDPOINTS: usize = 16;
/// The time for `/health`. Without quorum, etcd takes a second to answer it.
const HEALTH_WAIT: Duration = Duration::from_secs(4);
/// The time for each question that follows.
const SECOND_WAIT: Duration = Duration::from_secs(2);

#[derive(Debug, Default)]
pub(crate) struct Etcd {
    pub(crate) endpoints: Vec<EtcdEndpoint>,
    /// The endpoints that are not TCP, as written.
    pub(crate) sockets: Vec<String>,
    /// Why the apiserver's files for etcd could not be loaded, so that nothing was asked.
    pub(crate) unusable_files: Option<Failure>,
}

/// One endpoint, and what it said.
#[derive(Debug)]
pub(crate) struct EtcdEndpoint {
    pub(crate) server: Server,
    pub(crate) target: Target,
    /// The index of the component that serves it, if that is this node's.
    pub(crate) local: Option<usize>,
    pub(crate) health: Health,
    pub(crate) metrics: Metrics,
    /// The certificate that it showed.
    pub(crate) certificate: Option<Certificate>,
    /// The members of its cluster. Only this node's own etcd is asked for them.
    pub(crate) members: Vec<Member>,
}

impl Etcd {
    /// The endpoints that keep a resource, or the rest.
    pub(crate) fn cluster(&self, resource: Option<&str>) -> Vec<&EtcdEndpoint> {
        let keeps = |it: &&EtcdEndpoint| it.server.resource.as_deref() == resource;
        self.endpoints.iter().filter(keeps).collect()
    }

    /// Whether the apiserver can read through none of those.
    pub(crate) fn is_out(&self, resource: Option<&str>) -> bool {
        let cluster = self.cluster(resource);
        !cluster.is_empty() && !cluster.iter().any(|it| it.health.serves_reads())
    }
}

impl EtcdEndpoint {
    /// The voting members to which this one has no connection, though it has a quorum.
    pub(crate) fn lost_members(&self) -> impl Iterator<Item = &Member> {
        self.members.iter().filter(|member| {
            let is_other = self.metrics.id.is_some_and(|own| own != member.id);
            is_other
                && self.health.serves_reads()
                && !member.is_learner
                && !self.metrics.connected.contains(&member.id)
        })
    }
}

pub(super) fn observe(apiserver: &Setup, components: &[Component]) -> Etcd {
    let (mut found, mut inquiries) = (Etcd::default(), Vec::new());
    let servers = etcd::servers(&apiserver.flags);
    for server in servers.into_iter().take(MAX_ENDPOINTS) {
        let Some(target) = server.target.clone() else {
            found.sockets.push(server.url.to_string());
            continue;
        };
        let candidates = components.iter().enumerate();
        let serving = candidates.filter(|(_, it)| server.is_served_by(it));
        match as_apiserver(apiserver, target, apiserver.flags.value("etcd-cafile")) {
            Ok(request) => inquiries.push(Inquiry {
                local: serving.min_by_key(|(_, it)| it.process.is_none()),
                apiserver,
                server,
                request,
            }),
            Err(failure) => {
                found.unusable_files = Some(failure);
                return found;
            }
        }
    }
    found.endpoints = side_by_side(&inquiries, Inquiry::run);
    found
}

/// With no CA the apiserver trusts the system's, which are not read here, so nothing is verified.
fn as_apiserver(apiserver: &Setup, target: Target, ca: Option<&str>) -> Result<Request, Failure> {
    let [cert, key] = ["etcd-certfile", "etcd-keyfile"].map(|name| apiserver.flags.value(name));
    Request::with_files(target, &apiserver.view, [ca, cert, key])
}

/// The questions to one endpoint, each chosen by the answer to the one before.
struct Inquiry<'a> {
    apiserver: &'a Setup,
    server: Server,
    /// `/health` on the port that the apiserver dials.
    request: Request,
    /// The etcd behind that port, with its index, if it is this node's.
    local: Option<(usize, &'a Component)>,
}

impl Inquiry<'_> {
    fn run(&self) -> EtcdEndpoint {
        let (answer, trace) = self.request.send(HEALTH_WAIT, MAX_REPLY);
        let mut metrics = Metrics::default();
        let health = self.health(answer, &mut metrics);
        let is_silent = matches!(health, Health::Silent(_));
        let members = match self.local {
            Some((_, etcd)) if metrics.id.is_some() || is_silent && !etcd.is_frozen() => {
                members::list(etcd.effective(), &metrics, SECOND_WAIT)
            }
            _ => Vec::new(),
        };
        EtcdEndpoint {
            server: self.server.clone(),
            target: self.request.target.clone(),
            local: self.local.map(|(index, _)| index),
            certificate: trace.chain.into_iter().next(),
            health,
            metrics,
            members,
        }
    }

    /// Fills in the metrics, where etcd may give them.
    fn health(&self, answer: Result<Reply, Failure>, metrics: &mut Metrics) -> Health {
        let failure = match answer {
            Ok(reply) if reply.status == 400 && self.speaks_other_scheme() => {
                return Health::OtherScheme;
            }
            Ok(reply) => {
                *metrics = Metrics::ask(&self.request, SECOND_WAIT);
                return Health::of_reply(&reply, metrics);
            }
            Err(failure) => failure,
        };
        let http_urls = self
            .flags()
            .and_then(|it| it.get("listen-client-http-urls"));
        match failure.reason() {
            _ if failure.is_our_limit() => Health::Untold(failure),
            _ if is_grpc(&failure) => self.beside_grpc(metrics).unwrap_or(Health::OnlyGrpc),
            Reason::Closed | Reason::TlsProtocol | Reason::BadResponse
                if self.speaks_other_scheme() =>
            {
                Health::OtherScheme
            }
            // The gRPC server may hang up on HTTP/1.1 before its first frame arrives.
            Reason::Closed if http_urls.is_some() => {
                self.beside_grpc(metrics).unwrap_or(Health::OnlyGrpc)
            }
            // An etcd that has never had a leader answers only on its metrics port.
            Reason::TlsTimeout | Reason::ResponseTimeout => {
                let side = self.side_port();
                *metrics = Metrics::ask(side.as_ref().unwrap_or(&self.request), SECOND_WAIT);
                match metrics.has_leader {
                    Some(false) => Health::NoQuorum(String::new()),
                    _ => Health::Silent(failure),
                }
            }
            Reason::TlsUntrusted => Health::Untrusted {
                failure,
                own_ca_works: self.own_ca_works(),
            },
            Reason::TlsName | Reason::TlsExpired => Health::BadCertificate(failure),
            Reason::ClientCertRejected | Reason::ClientCertExpired => Health::Rejects(failure),
            _ => Health::Unreachable(failure),
        }
    }

    fn flags(&self) -> Option<&Flags> {
        self.local.map(|(_, etcd)| etcd.flags())
    }

    /// With `--listen-client-http-urls`, etcd answers HTTP only there and on its metrics port.
    fn beside_grpc(&self, metrics: &mut Metrics) -> Option<Health> {
        let side = self.side_port()?;
        let reply = side.get("/health", HEALTH_WAIT)?;
        *metrics = Metrics::ask(&side, SECOND_WAIT);
        Some(Health::of_reply(&reply, metrics))
    }

    /// Another port of this node's etcd that speaks HTTP.
    fn side_port(&self) -> Option<Request> {
        let flags = self.flags()?;
        let lists = ["listen-metrics-urls", "listen-client-http-urls"].into_iter();
        let target = lists.flat_map(|name| etcd::listed(flags, name)).next()?;
        Some(self.request.to(target))
    }

    fn speaks_other_scheme(&self) -> bool {
        use Reason::{ClientCertRejected, TlsExpired, TlsName, TlsUntrusted};
        // Any complaint about certificates shows that TLS is spoken.
        let of_tls = [TlsUntrusted, TlsName, TlsExpired, ClientCertRejected];
        let target = &self.request.target;
        let other = self.request.to(target.with_tls(!target.is_tls()));
        match other.ask(SECOND_WAIT) {
            Ok(reply) => reply.status != 400,
            Err(failure) => is_grpc(&failure) || of_tls.contains(&failure.reason()),
        }
    }

    /// Whether the CA that etcd itself trusts has signed its certificate.
    fn own_ca_works(&self) -> bool {
        let Some(ca) = self.flags().and_then(|it| it.value("trusted-ca-file")) else {
            return false;
        };
        let request = as_apiserver(self.apiserver, self.request.target.clone(), Some(ca));
        let answer = request.and_then(|request| request.ask(SECOND_WAIT));
        answer.err().is_none_or(|failure| is_grpc(&failure))
    }
}

/// An HTTP/2 server opens with a short frame of type 4, without flags, on stream 0.
fn is_grpc(failure: &Failure) -> bool {
    let Failure::Reply(ReplyFault::NotHttp { opening, .. }) = failure else {
        return false;
    };
    matches!(opening.as_bytes(), [0, 0, _, 4, 0, 0, 0, 0, 0, ..])
}
