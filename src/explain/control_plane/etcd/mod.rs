//! Asks each of the apiserver's etcd endpoints for its health, as the apiserver.

mod health;
mod report;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

pub use self::health::Health;
pub use self::report::finding;
use super::ask::{self, Answer, Question};
use super::{files, values};
use crate::explain::finding::Findings;
use crate::node::component::{Component, Setup};
use crate::node::flags::{Flag, Flags};
use crate::node::role::Role;
use crate::probe::failure::FileFault;
use crate::probe::{CredentialOptions, Failure, Target};
use crate::reason::Reason;

/// The most endpoints that are asked.
const MAX_ENDPOINTS: usize = 16;
/// The time for `/health`. Without quorum, etcd takes a second to answer it.
const FIRST_WAIT: Duration = Duration::from_secs(4);
/// The time for the question that finds the cause.
const SECOND_WAIT: Duration = Duration::from_secs(2);

/// One endpoint, and what it said.
pub struct Endpoint<'a> {
    /// The option that names it.
    pub flag: &'a Flag,
    /// Its URL as written: a slice of that option's value.
    pub written: &'a str,
    pub question: Question,
    /// The index of the component that serves it, if it is this node's.
    pub local: Option<usize>,
    pub health: Health,
}

/// The endpoints of `apiserver` that could be asked. The others are noted as skipped.
pub fn survey<'a>(
    apiserver: &'a Setup,
    components: &[Component],
    findings: &mut Findings,
) -> Vec<Endpoint<'a>> {
    let mut endpoints = Vec::new();
    for (flag, written) in values::etcd_servers(&apiserver.flags)
        .into_iter()
        .take(MAX_ENDPOINTS)
    {
        let Some(target) = target(&apiserver.flags, written) else {
            findings.skip(
                format!("the health of etcd at {written}"),
                "only TCP endpoints are asked",
            );
            continue;
        };
        let is_it = |it: &Component| serves(it, &target);
        let local = components.iter().position(is_it);
        match question(apiserver, target, None) {
            Ok(question) => endpoints.push(Endpoint {
                flag,
                written,
                question,
                local,
                health: Health::Unknown(String::new()),
            }),
            Err(failure) => {
                // Any other fault of these files has a finding of its own.
                if matches!(
                    failure.file_fault(),
                    Some(FileFault::Unreadable { .. } | FileFault::UnsupportedKey { .. })
                ) {
                    findings.skip("the health of etcd", failure.to_string());
                }
                return Vec::new();
            }
        }
    }
    let questions = endpoints.iter().map(|it| Some(it.question.clone()));
    let first = ask::all(questions.collect(), FIRST_WAIT);
    let mut questions = Vec::new();
    for (endpoint, answer) in endpoints.iter().zip(&first) {
        let local = endpoint.local.map(|at| &components[at].effective().flags);
        questions.push(
            (answer.as_ref()).and_then(|it| follow_up(apiserver, &endpoint.question, local, it)),
        );
    }
    let second = ask::all(questions, SECOND_WAIT);
    for ((endpoint, first), second) in endpoints.iter_mut().zip(first).zip(second) {
        endpoint.health = Health::judge(first, second);
        if let Health::Unknown(why) = &endpoint.health {
            findings.skip(format!("the health of etcd at {}", endpoint.written), why);
        }
    }
    endpoints
}

/// Whether this component is an etcd that some endpoint of the apiserver leads to.
pub fn is_used(component: &Component, apiserver: &Flags) -> bool {
    let servers = values::etcd_servers(apiserver);
    let mut targets = servers.iter().filter_map(|(_, url)| target(apiserver, url));
    targets.any(|target| serves(component, &target))
}

fn serves(component: &Component, target: &Target) -> bool {
    let flags = &component.effective().flags;
    let is_loopback =
        target.host() == "localhost" || target.ip().is_some_and(|ip| ip.is_loopback());
    let lists = ["listen-client-urls", "advertise-client-urls"];
    let lists = lists.map(|name| flags.value(name).unwrap_or("http://localhost:2379"));
    let mut urls = lists
        .iter()
        .flat_map(|list| list.split(','))
        .flat_map(Target::parse);
    component.role == Role::Etcd
        && urls
            .any(|url| url.port() == target.port() && (is_loopback || url.host() == target.host()))
}

/// Without a scheme, the apiserver uses TLS if it has any of the files for it.
fn target(flags: &Flags, url: &str) -> Option<Target> {
    let has_files = ["etcd-cafile", "etcd-certfile"]
        .iter()
        .any(|name| flags.get(name).is_some());
    let (scheme, rest) = url
        .split_once("://")
        .unwrap_or((if has_files { "https" } else { "http" }, url));
    let authority = rest.split('/').next()?;
    Target::parse(&format!("{scheme}://{authority}/health")).ok()
}

/// With no CA the apiserver trusts the system's, which we do not read, so nothing is verified.
fn question(
    apiserver: &Setup,
    target: Target,
    other_ca: Option<&str>,
) -> Result<Question, Failure> {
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
    let credentials = Arc::new(files::load(&apiserver.view, &options)?);
    Ok(Question {
        target,
        credentials,
    })
}

/// The question whose answer tells apart the causes of `first`. [`Health::judge`] reads it.
fn follow_up(
    apiserver: &Setup,
    asked: &Question,
    local: Option<&Flags>,
    first: &Answer,
) -> Option<Question> {
    let reason = match first {
        Ok(reply) if reply.status == 400 => Reason::TlsProtocol,
        Ok(reply) if reply.status < 500 => return None,
        Ok(_) => return asked.about("/metrics"),
        Err(failure) => failure.reason(),
    };
    let credentials = asked.credentials.clone();
    match reason {
        Reason::Closed | Reason::TlsProtocol | Reason::BadResponse => {
            let target = asked.target.with_tls(!asked.target.is_tls());
            Some(Question {
                target,
                credentials,
            })
        }
        // An etcd that has never had a leader answers only on its metrics port.
        Reason::TlsTimeout | Reason::ResponseTimeout => {
            let urls = local.and_then(|flags| flags.value("listen-metrics-urls"));
            let target = urls.and_then(|urls| Target::parse(urls.split(',').next()?).ok());
            let target = target.unwrap_or_else(|| asked.target.clone());
            Question {
                target,
                credentials,
            }
            .about("/metrics")
        }
        Reason::TlsUntrusted => {
            let ca = local?.value("trusted-ca-file")?;
            question(apiserver, asked.target.clone(), Some(ca)).ok()
        }
        _ => None,
    }
}
