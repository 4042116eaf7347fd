//! The CA and the name by which to verify this node's apiserver.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use crate::format::pem;
use crate::format::x509::{Certificate, first_usable_name};
use crate::node::distribution::{ApiServer, Distribution};
use crate::node::root::{Root, file_name};
use crate::probe::Target;
use crate::probe::files::MAX_FILE;

/// Where the user is told to put a CA that is not on the node.
const COPIED_CA: &str = "/etc/apicheck/ca.crt";
/// Where installers keep the cluster's CA, for a node whose apiserver was not found.
const USUAL_CAS: [&str; 5] = [
    "/etc/kubernetes/pki/ca.crt",
    "/etc/kubernetes/pki/ca.pem",
    "/etc/kubernetes/ssl/ca.crt",
    "/etc/kubernetes/ssl/ca.pem",
    COPIED_CA,
];
/// The most files beside the serving certificate that are tried as its CA.
const MAX_CANDIDATES: usize = 64;
/// The name that every distribution puts in the apiserver's certificate.
const SERVICE_NAME: &str = "kubernetes";

#[derive(Debug, Clone)]
pub(crate) struct Trust {
    /// What `--ca` should name.
    pub(crate) ca: PathBuf,
    pub(crate) state: CaState,
    /// The names in the serving certificate, if it could be read.
    names: Option<Vec<String>>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum CaState {
    Present,
    NotYetMade,
    Unreadable {
        error: String,
    },
    /// The certificate in `served` is on the node, and its issuer is not.
    ToBeCopied {
        issuer: String,
        served: PathBuf,
    },
}

impl Trust {
    pub(super) fn read(root: &Root, server: &ApiServer) -> Self {
        // With no certificate named, the apiserver signs one and keeps it with its CA.
        let directory = server.file("cert-dir");
        let directory = directory.unwrap_or("/var/run/kubernetes".into());
        let served = server.file("tls-cert-file");
        let served = served.unwrap_or(directory.join("apiserver.crt"));
        let chain = certificates(root, &served);
        let (ca, state) = match chain.first() {
            Some(leaf) => match issuer_file(root, server, &served, &chain) {
                Some(ca) => (ca, CaState::Present),
                None => {
                    let issuer = leaf.issuer.to_string();
                    (COPIED_CA.into(), CaState::ToBeCopied { issuer, served })
                }
            },
            None => {
                let ca = usual_ca(server).unwrap_or(served);
                let state = match root.metadata(&ca) {
                    Ok(_) => CaState::Present,
                    Err(error) if error.kind() == ErrorKind::NotFound => CaState::NotYetMade,
                    Err(error) => CaState::Unreadable {
                        error: error.to_string(),
                    },
                };
                (ca, state)
            }
        };
        let names = chain.first().map(|leaf| leaf.names.clone());
        Self { ca, state, names }
    }

    /// The name to verify on this node's apiserver, if the target's host will not do.
    pub(crate) fn server_name(&self, target: &Target) -> Option<&str> {
        if self.lists(target.host()) {
            return None;
        }
        self.shared_name(target)
    }

    /// The name to verify where any node's apiserver may answer.
    pub(super) fn shared_name(&self, target: &Target) -> Option<&str> {
        if self.lists(SERVICE_NAME) {
            // On loopback the check tries this name by itself.
            let is_loopback = target.ip().is_some_and(|ip| ip.is_loopback());
            return (!is_loopback).then_some(SERVICE_NAME);
        }
        first_usable_name(self.names()?).map(String::as_str)
    }

    /// The names in the serving certificate, if it could be read.
    pub(crate) fn names(&self) -> Option<&[String]> {
        self.names.as_deref()
    }

    /// Whether the serving certificate has this name or address.
    pub(crate) fn lists(&self, wanted: &str) -> bool {
        match &self.names {
            Some(names) => names.iter().any(|name| name == wanted),
            None => wanted == SERVICE_NAME,
        }
    }
}

/// The apiserver that kubeadm would set up, with whatever CA the node has already.
pub(super) fn assumed_server(root: &Root) -> ApiServer {
    let ca = USUAL_CAS
        .into_iter()
        .find(|path| root.exists(Path::new(path)));
    ApiServer::kubeadm(root, ca.unwrap_or(USUAL_CAS[0]))
}

/// k3s and RKE2 have one CA for servers and another for clients. The rest have one for both.
fn usual_ca(server: &ApiServer) -> Option<PathBuf> {
    server.flags.get("tls-cert-file")?;
    let clients = server.file("client-ca-file")?;
    Some(match server.distribution {
        Distribution::K3s | Distribution::Rke2 => clients.with_file_name("server-ca.crt"),
        _ => clients,
    })
}

/// The first file that holds a CA of the served chain: the usual one, a neighbour, its own, or
/// the copy that the user was told to make.
fn issuer_file(
    root: &Root,
    server: &ApiServer,
    served: &Path,
    chain: &[Certificate],
) -> Option<PathBuf> {
    let mut neighbours = root.list(served.parent()?).unwrap_or_default();
    neighbours.retain(|path| {
        let name = file_name(path);
        path != served && (name.ends_with(".crt") || name.ends_with(".pem"))
    });
    neighbours.truncate(MAX_CANDIDATES);
    let named = [
        usual_ca(server),
        server.file("kubelet-certificate-authority"),
    ];
    let mut candidates = (named.into_iter().flatten())
        .chain(neighbours)
        .chain([served.to_owned(), COPIED_CA.into()]);
    // A neighbour with the same subject as its issuer need not be a CA, as cfssl's often are not.
    let signs_chain = |ca: &Certificate| {
        (ca.is_ca || ca.version == 1) && chain.iter().any(|link| link.issuer == ca.subject)
    };
    candidates.find(|path| {
        let bundle = pem::intact_certificates(&root.read(path, MAX_FILE).unwrap_or_default());
        bundle.iter().flatten().any(|(_, ca)| signs_chain(ca))
    })
}

/// The certificates in a PEM file; none if it cannot be read.
pub(crate) fn certificates(root: &Root, path: &Path) -> Vec<Certificate> {
    let found = pem::certificates(&root.read(path, MAX_FILE).unwrap_or_default());
    found.into_iter().flatten().map(|(_, it)| it).collect()
}
