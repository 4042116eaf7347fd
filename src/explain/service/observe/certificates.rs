//! One list of every certificate that the files hold and that the servers showed.

use std::fmt;
use std::path::{Path, PathBuf};

use super::ServiceFacts;
use super::control_plane::Seen;
use super::dial::DialResult;
use super::endpoint::KnownFrom;
use crate::explain::model::Node;
use crate::explain::scripts::observe::checks::Checks;
use crate::explain::scripts::observe::checks::credentials::CertificateRole::{
    self, Ca, Client, Server,
};
use crate::format::pem;
use crate::format::x509::Certificate;
use crate::node::balancer::Protocol;
use crate::node::profile::certificates;
use crate::node::role::Role;
use crate::probe::failure::{Position, TlsFault};

/// The most files that are read from a distribution's directory of certificates.
const MAX_FILES: usize = 64;

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct SeenCertificate {
    pub(crate) place: CertificatePlace,
    pub(crate) usage: CertificateRole,
    pub(crate) subject: String,
    /// Its start and its end, in seconds since 1970. The start is 0 where it is not known.
    pub(crate) not_before: u64,
    pub(crate) not_after: u64,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum CertificatePlace {
    /// In a kubeconfig, or in a file that it names.
    Kubeconfig(PathBuf),
    /// In the file that an option of this component names.
    Option {
        component: usize,
        role: Role,
        name: String,
        file: PathBuf,
    },
    /// In the directory of a distribution that sets the options itself.
    File(PathBuf),
    /// Shown at this `HOST:PORT` on the clients' path. `is_used` if clients are known to go there.
    Served { authority: String, is_used: bool },
    /// Shown by etcd at this `HOST:PORT`.
    Etcd(String),
    /// Met by the check of this name.
    Check(String),
}

impl CertificatePlace {
    pub(crate) fn file(&self) -> Option<&Path> {
        match self {
            Self::Kubeconfig(file) | Self::Option { file, .. } | Self::File(file) => Some(file),
            Self::Served { .. } | Self::Etcd(_) | Self::Check(_) => None,
        }
    }
}

/// The file, the address or the check's name.
impl fmt::Display for CertificatePlace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Kubeconfig(file) | Self::Option { file, .. } | Self::File(file) => {
                file.display().fmt(f)
            }
            Self::Served { authority, .. } => f.write_str(authority),
            Self::Etcd(name) | Self::Check(name) => f.write_str(name),
        }
    }
}

impl SeenCertificate {
    fn new(place: CertificatePlace, usage: CertificateRole, certificate: &Certificate) -> Self {
        Self {
            place,
            usage,
            subject: certificate.subject.to_string(),
            not_before: certificate.not_before,
            not_after: certificate.not_after,
        }
    }
}

/// Those in this node's files come first.
pub(crate) fn list(node: &Node, checks: &Checks, service: &ServiceFacts) -> Vec<SeenCertificate> {
    let plane = &service.control_plane;
    let mut all: Vec<_> = plane.in_use().flat_map(of_options).collect();
    for config in &service.endpoint.kubeconfigs {
        all.retain(|seen| seen.place.file() != Some(&config.path));
        let bundle = pem::intact_certificates(config.ca.as_deref().unwrap_or_default());
        let ca = bundle.iter().flatten().max_by_key(|(_, ca)| ca.not_after);
        let place = || CertificatePlace::Kubeconfig(config.path.clone());
        let client = config.certificate.as_ref();
        all.extend(client.map(|client| SeenCertificate::new(place(), Client, client)));
        all.extend(ca.map(|(_, ca)| SeenCertificate::new(place(), Ca, ca)));
    }
    if plane.has_kubernetes() {
        all.extend(of_distribution(node));
    }
    for endpoint in &service.endpoint.all {
        let (target, is_used) = (&endpoint.dial.target, endpoint.source != KnownFrom::Assumed);
        all.extend(served(target.authority(), &endpoint.answer, is_used));
    }
    if let Some(balancer) = &service.balancer {
        // Behind a balancer that ends TLS itself, clients never see the servers' certificates.
        let is_used = balancer.is_relied_on && balancer.front.protocol == Protocol::PassedThrough;
        for backend in &balancer.backends {
            all.extend(served(backend.server.authority(), &backend.answer, is_used));
        }
    }
    for endpoint in &plane.etcd.endpoints {
        let place = CertificatePlace::Etcd(endpoint.target.authority());
        let shown = endpoint.certificate.as_ref();
        all.extend(shown.map(|shown| SeenCertificate::new(place, Server, shown)));
    }
    for check in checks.iter() {
        all.extend(check.certificates().into_iter().map(|it| SeenCertificate {
            place: CertificatePlace::Check(check.check.name().to_owned()),
            usage: it.role,
            subject: it.subject,
            not_before: 0,
            not_after: it.not_after,
        }));
    }
    all
}

fn of_options(seen: Seen<'_>) -> impl Iterator<Item = SeenCertificate> {
    let view = &seen.component.configured.view;
    seen.state.files.named.iter().filter_map(move |named| {
        let certificate = named.contents.as_ref().ok()?.as_ref()?;
        let usage = match &*named.flag.name {
            _ if certificate.is_ca => Ca,
            "tls-cert-file" | "cert-file" | "peer-cert-file" => Server,
            _ => Client,
        };
        let place = CertificatePlace::Option {
            component: seen.index,
            role: seen.component.role,
            name: named.flag.name.clone(),
            file: view.outside(Path::new(&*named.flag.value)).ok()?,
        };
        Some(SeenCertificate::new(place, usage, certificate))
    })
}

/// k3s and its like keep their certificates beside the apiserver's, and etcd's below it.
fn of_distribution(node: &Node) -> Vec<SeenCertificate> {
    let is_bundled = node.inventory.find(Role::ApiServer).is_none();
    let server = node.inventory.apiserver.as_ref().filter(|_| is_bundled);
    let serving = server.and_then(|server| server.file("tls-cert-file"));
    let directories = (serving.iter()).flat_map(|it| ["", "etcd"].map(|to| it.with_file_name(to)));
    let files = directories.flat_map(|directory| node.root.list(&directory).unwrap_or_default());
    let files = files.filter(|file| file.extension().is_some_and(|ending| ending == "crt"));
    let seen = files.take(MAX_FILES).filter_map(|file| {
        let first = certificates(&node.root, &file).into_iter().next()?;
        let usage = match first.names.as_slice() {
            _ if first.is_ca => Ca,
            [] => Client,
            _ => Server,
        };
        let place = CertificatePlace::File(file);
        Some(SeenCertificate::new(place, usage, &first))
    });
    seen.collect()
}

fn served(authority: String, got: &Option<DialResult>, is_used: bool) -> Option<SeenCertificate> {
    let answer = got.as_ref()?;
    let (certificate, usage) = match answer.tls_fault() {
        Some(TlsFault::Expired {
            certificate,
            position,
            ..
        }) if *position != Position::Server => (certificate, Ca),
        // It is another cluster's.
        Some(TlsFault::Untrusted { .. }) => return None,
        _ => (answer.certificate.as_ref()?, Server),
    };
    let place = CertificatePlace::Served { authority, is_used };
    Some(SeenCertificate::new(place, usage, certificate))
}
