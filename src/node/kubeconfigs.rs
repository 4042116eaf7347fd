//! The kubeconfigs through which this node's own clients reach the API. Their keys are never kept.

use std::path::{Path, PathBuf};

use super::distribution::Distribution;
use super::inventory::Inventory;
use super::profile::certificates;
use super::role::Role;
use super::root::Root;
use crate::format::pem;
use crate::format::x509::Certificate;
use crate::probe::Target;
use crate::probe::files::MAX_FILE;
use crate::probe::kubeconfig::{CredentialSource, Kubeconfig};

/// Where installers put kubeconfigs, the most telling first.
const USUAL: [(&str, Owner); 13] = [
    ("/etc/kubernetes/admin.conf", Owner::Administrator),
    ("/etc/kubernetes/kubelet.conf", Owner::Kubelet),
    ("/etc/kubernetes/super-admin.conf", Owner::Person),
    ("/etc/kubernetes/controller-manager.conf", Owner::Component),
    ("/etc/kubernetes/scheduler.conf", Owner::Component),
    ("/etc/rancher/k3s/k3s.yaml", Owner::Administrator),
    ("/etc/rancher/rke2/rke2.yaml", Owner::Administrator),
    ("/var/lib/k0s/pki/admin.conf", Owner::Administrator),
    ("/var/lib/k0s/kubelet.conf", Owner::Kubelet),
    (
        "/var/lib/rancher/k3s/agent/kubelet.kubeconfig",
        Owner::Kubelet,
    ),
    (
        "/var/lib/rancher/rke2/agent/kubelet.kubeconfig",
        Owner::Kubelet,
    ),
    (
        "/var/snap/microk8s/current/credentials/client.config",
        Owner::Administrator,
    ),
    (
        "/var/snap/microk8s/current/credentials/kubelet.config",
        Owner::Kubelet,
    ),
];

/// Where the kubelet keeps the certificate that it rotates.
pub(crate) const ROTATED: &str = "/var/lib/kubelet/pki/kubelet-client-current.pem";

/// Whom a kubeconfig is for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Owner {
    Administrator,
    Kubelet,
    /// The controller manager or the scheduler.
    Component,
    /// Someone who can do without it, such as the holder of a break-glass identity.
    Person,
}

/// What one kubeconfig's current context says.
#[derive(Debug, Clone)]
pub(crate) struct ClientConfig {
    pub(crate) path: PathBuf,
    pub(crate) owner: Owner,
    /// The URL as it is written.
    pub(crate) server: String,
    pub(crate) target: Target,
    /// The CA's PEM; `None` if it names none, or one that cannot be read.
    pub(crate) ca: Option<Vec<u8>>,
    pub(crate) server_name: Option<String>,
    pub(crate) uses_proxy: bool,
    pub(crate) certificate: Option<Certificate>,
    /// The file that holds `certificate`, unless it is embedded.
    pub(crate) certificate_file: Option<PathBuf>,
    /// For a kubelet, the certificate in [`ROTATED`].
    pub(crate) rotated: Option<Certificate>,
}

impl ClientConfig {
    /// Those that can be read: the installers' own, and those that the components' options name.
    pub(crate) fn all(root: &Root, inventory: &Inventory) -> Vec<Self> {
        let mut paths = Vec::from(USUAL.map(|(path, owner)| (PathBuf::from(path), owner)));
        // A distribution that was tried and removed leaves its files behind.
        if let Some(server) = &inventory.apiserver {
            paths.retain(|(path, _)| is_written_by(server.distribution, path));
        }
        for component in inventory.components.iter().filter(|it| it.is_active()) {
            let setup = &component.configured;
            let owner = match component.role {
                Role::Kubelet => Owner::Kubelet,
                Role::ControllerManager | Role::Scheduler => Owner::Component,
                Role::Etcd | Role::ApiServer => continue,
            };
            if let Some(named) = setup.flags.value("kubeconfig")
                && let Ok(path) = setup.view.outside(Path::new(named))
                && paths.iter().all(|(known, _)| *known != path)
            {
                paths.push((path, owner));
            }
        }
        let read = |(path, owner): (PathBuf, Owner)| Self::read(root, &path, owner);
        paths.into_iter().filter_map(read).collect()
    }

    fn read(root: &Root, path: &Path, owner: Owner) -> Option<Self> {
        let config = Kubeconfig::parse(&root.read(path, MAX_FILE).ok()?, path, None).ok()?;
        let server = config.server()?;
        let source = config.user().ok().and_then(|user| user.certificate);
        let chain =
            (source.as_ref()).and_then(|source| pem::certificates(&contents(root, source)?).ok());
        Some(Self {
            path: path.to_owned(),
            owner,
            server: server.to_owned(),
            target: Target::parse(server).ok()?,
            ca: config.ca().ok().and_then(|ca| contents(root, &ca)),
            server_name: config.cluster_field("tls-server-name").map(str::to_owned),
            uses_proxy: config.cluster_field("proxy-url").is_some(),
            certificate: chain.into_iter().flatten().map(|(_, leaf)| leaf).next(),
            rotated: (owner == Owner::Kubelet)
                .then(|| certificates(root, Path::new(ROTATED)).into_iter().next())
                .flatten(),
            certificate_file: match source {
                Some(CredentialSource::File(_, file)) => Some(file),
                Some(CredentialSource::Embedded(..)) | None => None,
            },
        })
    }
}

/// The bytes of a credential, embedded or in its file.
pub(crate) fn contents(root: &Root, source: &CredentialSource) -> Option<Vec<u8>> {
    match source {
        CredentialSource::File(_, path) => root.read(path, MAX_FILE).ok(),
        CredentialSource::Embedded(_, bytes) => Some(bytes.clone()),
    }
}

fn is_written_by(distribution: Distribution, path: &Path) -> bool {
    let directory = match distribution {
        Distribution::Kubeadm | Distribution::Binary => "kubernetes",
        Distribution::K3s => "k3s",
        Distribution::Rke2 => "rke2",
        Distribution::K0s => "k0s",
        Distribution::MicroK8s => "microk8s",
    };
    path.iter().any(|part| part == directory)
}
