//! Which kind of Kubernetes a node has, and how its apiserver is reached.

mod bundled;

use std::path::{Path, PathBuf};

pub(super) use self::bundled::units;
use super::component::{Component, Starter};
use super::flags::Flags;
use super::inventory::Inventory;
use super::role::Role;
use super::root::Root;
use super::source::Traced;
use super::view::View;

/// A way of installing Kubernetes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Distribution {
    Kubeadm,
    K3s,
    Rke2,
    K0s,
    MicroK8s,
    Binary,
}

/// A node's apiserver, as clients meet it.
#[derive(Debug, Clone)]
pub(crate) struct ApiServer {
    pub(crate) distribution: Distribution,
    /// What its settings were read from; `None` if they are only the defaults.
    pub(crate) source: Option<String>,
    /// Its options: the real ones, or those that the distribution would give it.
    pub(crate) flags: Flags,
    /// The file system as the apiserver sees it.
    pub(crate) view: View,
}

impl Distribution {
    /// The name that messages use.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Kubeadm => "kubeadm",
            Self::K3s => "k3s",
            Self::Rke2 => "RKE2",
            Self::K0s => "k0s",
            Self::MicroK8s => "MicroK8s",
            Self::Binary => "a binary install",
        }
    }

    fn of(component: &Component) -> Self {
        match component.flags().value("tls-cert-file").unwrap_or("") {
            file if file.ends_with("/serving-kube-apiserver.crt") => Self::Rke2,
            file if file.contains("k0s") => Self::K0s,
            file if file.contains("microk8s") => Self::MicroK8s,
            _ if component.is_pod() => Self::Kubeadm,
            _ => Self::Binary,
        }
    }
}

impl ApiServer {
    /// The apiserver that runs or is set up. Real options come before a distribution's defaults.
    pub(super) fn find(root: &Root, inventory: &Inventory) -> Option<Self> {
        let component = inventory.find(Role::ApiServer);
        let real = component.map(Self::of);
        match component {
            Some(component) if component.is_active() => real,
            _ => bundled::find(root, inventory).or(real),
        }
    }

    /// What `kubeadm init` will set up, with its CA in this file.
    pub(crate) fn kubeadm(root: &Root, ca: &str) -> Self {
        let mut server = Self::assumed(Distribution::Kubeadm, root);
        server.set("client-ca-file", ca);
        server.set("tls-cert-file", "/etc/kubernetes/pki/apiserver.crt");
        server
    }

    /// The node's own path for the file that an option names.
    pub(crate) fn file(&self, name: &str) -> Option<PathBuf> {
        let path = Path::new(self.flags.value(name)?);
        let outside = self.view.outside(path);
        Some(outside.unwrap_or_else(|_| self.view.directory.join(path)))
    }

    fn of(component: &Component) -> Self {
        let setup = component.effective();
        let source = match (&component.process, component.file()) {
            (Some(process), _) => Some(format!("process {}", process.pid)),
            (None, file) => file.map(|file| file.display().to_string()),
        };
        // A container's paths are the node's only by way of its manifest's mounts.
        let mounted = match component.starter {
            Starter::Manifest { .. } => &component.configured,
            Starter::Unit(_) | Starter::Unknown => setup,
        };
        Self {
            distribution: Distribution::of(component),
            source,
            flags: setup.flags.clone(),
            view: mounted.view.clone(),
        }
    }

    fn assumed(distribution: Distribution, root: &Root) -> Self {
        let mut server = Self {
            distribution,
            source: None,
            flags: Flags::default(),
            view: View::whole(root, "/"),
        };
        server.set("authorization-mode", "Node,RBAC");
        server
    }

    fn set(&mut self, name: &str, value: &str) {
        set(&mut self.flags, name, value);
    }
}

fn set(flags: &mut Flags, name: &str, value: &str) {
    flags.push(name, Traced::default(), Traced::unplaced(value));
}
