//! Asks each of the apiserver's etcd endpoints for its health, as the apiserver.

mod health;
mod members;
mod metrics;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

pub(crate) use self::health::{Alarm, Health};
pub(crate) use self::members::Member;
pub(crate) use self::metrics::Metrics;
use super::ask::{self, ServerReply, ServerRequest};
use crate::format::x509::Certificate;
use crate::node::component::{Component, Setup};
use crate::node::etcd::{self, Server};
use crate::node::flags::Flags;
use crate::probe::failure::ReplyFault;
use crate::probe::{CredentialOptions, Failure, Target};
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
    /// Whether the apiserver can read through none of the endpoints for a resource, or for the rest.
    pub(crate) fn is_out(&self, resource: Option<&str>) -> bool {
        let cluster = || {
            self.endpoints
                .iter()
                .filter(|endpoint| endpoint.server.resource.as_deref() == resource)
        };
        cluster().next().is_some() && !cluster().any(|endpoint| endpoint.health.serves_reads())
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
    let mut found = Etcd::default();
    let mut asking = Vec::new();
    for server in etcd::servers(&apiserver.flags)
        .into_iter()
        .take(MAX_ENDPOINTS)
    {
        let Some(target) = server.target.clone() else {
            found.sockets.push(server.url.to_string());
            continue;
        };
        match as_apiserver(apiserver, target, None) {
            Ok(question) => asking.push((server, question)),
            Err(failure) => {
                found.unusable_files = Some(failure);
                return found;
            }
        }
    }
    found.endpoints = ask::side_by_side(&asking, |(server, question)| {
        let serves = |component: &&Component| server.is_served_by(component);
        let candidates = components
            .iter()
            .enumerate()
            .filter(|(_, component)| serves(component));
        let local = candidates.min_by_key(|(_, component)| component.process.is_none());
        let flags = local.map(|(_, component)| &component.effective().flags);
        let (answer, certificate) = question.meet(HEALTH_WAIT);
        let (health, metrics) = HealthInquiry {
            apiserver,
            question,
            local: flags,
        }
        .health(answer);
        EtcdEndpoint {
            server: server.clone(),
            target: question.target.clone(),
            local: local.map(|(index, _)| index),
            members: match local {
                Some((_, component))
                    if metrics.id.is_some()
                        || matches!(health, Health::Silent(_)) && !component.is_frozen() =>
                {
                    members::list(component.effective(), &metrics, SECOND_WAIT)
                }
                _ => Vec::new(),
            },
            health,
            metrics,
            certificate,
        }
    });
    found
}

/// With no CA the apiserver trusts the system's, which are not read here, so nothing is verified.
fn as_apiserver(
    apiserver: &Setup,
    target: Target,
    other_ca: Option<&str>,
) -> Result<ServerRequest, Failure> {
    let path = |name| apiserver.flags.value(name).map(PathBuf::from);
    let ca = other_ca.map(PathBuf::from).or(path("etcd-cafile"));
    let options = CredentialOptions {
        insecure: ca.is_none(),
        ca,
        cert: path("etcd-certfile"),
        key: path("etcd-keyfile"),
        server_name: Some(target.host().to_owned()),
        ..CredentialOptions::default()
    };
    let credentials = Arc::new(apiserver.view.credentials(&options)?);
    Ok(ServerRequest {
        target,
        credentials,
    })
}

/// The questions to one endpoint, each chosen by the answer to the one before.
struct HealthInquiry<'a> {
    apiserver: &'a Setup,
    /// `/health` on the port that the apiserver dials.
    question: &'a ServerRequest,
    /// The settings of the etcd behind that port, if it is this node's.
    local: Option<&'a Flags>,
}

impl HealthInquiry<'_> {
    fn health(&self, answer: ServerReply) -> (Health, Metrics) {
        let failure = match answer {
            Ok(reply) if reply.status == 400 && self.speaks_other_scheme() => {
                return (Health::OtherScheme, Metrics::default());
            }
            Ok(reply) => {
                let metrics = Metrics::ask(self.question, SECOND_WAIT);
                return (Health::of_reply(&reply, &metrics), metrics);
            }
            Err(failure) => failure,
        };
        let splits_ports = self
            .local
            .is_some_and(|flags| flags.get("listen-client-http-urls").is_some());
        let health = match failure.reason() {
            _ if failure.is_our_limit() => Health::Untold(failure),
            _ if is_grpc(&failure) => return self.beside_grpc(),
            Reason::Closed | Reason::TlsProtocol | Reason::BadResponse
                if self.speaks_other_scheme() =>
            {
                Health::OtherScheme
            }
            // The gRPC server may hang up on HTTP/1.1 before its first frame arrives.
            Reason::Closed if splits_ports => return self.beside_grpc(),
            Reason::TlsTimeout | Reason::ResponseTimeout => return self.silent(failure),
            Reason::TlsUntrusted => Health::Untrusted {
                failure,
                own_ca_works: self.own_ca_works(),
            },
            Reason::TlsName | Reason::TlsExpired => Health::BadCertificate(failure),
            Reason::ClientCertRejected | Reason::ClientCertExpired => Health::Rejects(failure),
            _ => Health::Unreachable(failure),
        };
        (health, Metrics::default())
    }

    /// With `--listen-client-http-urls`, etcd answers HTTP only there and on its metrics port.
    fn beside_grpc(&self) -> (Health, Metrics) {
        let Some(side) = self.side_port() else {
            return (Health::OnlyGrpc, Metrics::default());
        };
        match side.ask(HEALTH_WAIT) {
            Ok(reply) => {
                let metrics = Metrics::ask(&side, SECOND_WAIT);
                (Health::of_reply(&reply, &metrics), metrics)
            }
            Err(_) => (Health::OnlyGrpc, Metrics::default()),
        }
    }

    /// An etcd that has never had a leader answers only on its metrics port.
    fn silent(&self, failure: Failure) -> (Health, Metrics) {
        let metrics = Metrics::ask(
            self.side_port().as_ref().unwrap_or(self.question),
            SECOND_WAIT,
        );
        if metrics.has_leader == Some(false) {
            return (Health::NoQuorum(String::new()), metrics);
        }
        (Health::Silent(failure), metrics)
    }

    /// `/health` on another port of this node's etcd that speaks HTTP.
    fn side_port(&self) -> Option<ServerRequest> {
        let flags = self.local?;
        let lists = ["listen-metrics-urls", "listen-client-http-urls"].into_iter();
        let target = lists.flat_map(|name| etcd::listed(flags, name)).next()?;
        self.question.to(target).about("/health")
    }

    fn speaks_other_scheme(&self) -> bool {
        use Reason::{ClientCertRejected, TlsExpired, TlsName, TlsUntrusted};
        let target = &self.question.target;
        match self
            .question
            .to(target.with_tls(!target.is_tls()))
            .ask(SECOND_WAIT)
        {
            Ok(reply) => reply.status != 400,
            // Any complaint about certificates shows that TLS is spoken.
            Err(failure) => {
                is_grpc(&failure)
                    || matches!(
                        failure.reason(),
                        TlsUntrusted | TlsName | TlsExpired | ClientCertRejected
                    )
            }
        }
    }

    /// Whether the CA that etcd itself trusts has signed its certificate.
    fn own_ca_works(&self) -> bool {
        let Some(ca) = self.local.and_then(|flags| flags.value("trusted-ca-file")) else {
            return false;
        };
        let question = as_apiserver(self.apiserver, self.question.target.clone(), Some(ca));
        let answer: ServerReply = question.and_then(|question| question.ask(SECOND_WAIT));
        answer.err().is_none_or(|failure| is_grpc(&failure))
    }
}

fn is_grpc(failure: &Failure) -> bool {
    matches!(failure, Failure::Reply(ReplyFault::NotHttp { opening, .. }) if is_settings_frame(opening.as_bytes()))
}

/// An HTTP/2 server opens with a short frame of type 4, without flags, on stream 0.
fn is_settings_frame(bytes: &[u8]) -> bool {
    matches!(bytes, [0, 0, _, 4, 0, 0, 0, 0, 0, ..])
}
