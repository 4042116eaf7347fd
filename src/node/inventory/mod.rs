//! The programs of a node, read once from its units, manifests, configs and processes.

mod components;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use self::components::components_among;
use super::balancer::{Balancer, BalancerService};
use super::component::Component;
use super::distribution::{self, ApiServer};
use super::kubeconfigs::ClientConfig;
use super::problem::Unread;
use super::process::Process;
use super::role::Role;
use super::root::{Root, file_name};
use super::source::Sources;
use super::systemd::Version;
use super::systemd::units::{self, Unit};
use crate::format::time::seconds;

/// Where kubeadm and RKE2 put static pods, for when the kubelet does not say.
const MANIFESTS: [&str; 2] = [
    "/etc/kubernetes/manifests",
    "/var/lib/rancher/rke2/agent/pod-manifests",
];

/// The units that are read have one of these words in their name or their text.
const UNIT_WORDS: [&str; 6] = ["kube", "etcd", "keepalived", "haproxy", "nginx", "l4lb"];
/// With this key on the node, kubeadm can sign certificates.
const KUBEADM_CA_KEY: &str = "/etc/kubernetes/pki/ca.key";

/// What is installed on a node, and the files that define it.
#[derive(Debug, Clone, Default)]
pub(crate) struct Inventory {
    /// Those of the control plane, of keepalived and of the balancers.
    pub(crate) units: Vec<Arc<Unit>>,
    /// The files that the kubelet reads as static pods.
    pub(crate) manifests: Vec<PathBuf>,
    /// The apiserver that runs or is set up here, on any distribution.
    pub(crate) apiserver: Option<ApiServer>,
    pub(crate) kubeconfigs: Vec<ClientConfig>,
    pub(crate) has_kubeadm_ca: bool,
    /// Every haproxy and nginx, those that run first.
    pub(crate) balancers: Vec<BalancerService>,
    /// The first of those that has two or more apiservers behind it.
    pub(crate) balancer: Option<Balancer>,
    /// In the order of [`Role::ALL`]; within a role, those that start at boot come first.
    pub(crate) components: Vec<Component>,
    /// The text behind every traced value.
    pub(crate) sources: Sources,
    /// The release of systemd that reads the units.
    pub(crate) systemd: Version,
    /// When the node started, in seconds since 1970; 0 if that is not known.
    pub(crate) booted: u64,
    /// The files that could not be examined.
    pub(crate) unread: Vec<Unread>,
}

impl Inventory {
    /// Reads the files under `root`, and if `live` the processes of this host's network too.
    pub(crate) fn read(root: &Root, live: bool) -> Self {
        let init = Process::with_pid(1).filter(|_| live);
        let mut inventory = Self {
            systemd: Version::installed(root),
            booted: init.and_then(|init| init.started()).map_or(0, seconds),
            ..Self::default()
        };
        let all = if live { Process::all() } else { Vec::new() };
        let processes = components_among(&all);
        // A unit that starts keepalived through a script does not name it.
        let daemons = all.iter().filter(|process| process.name == "keepalived");
        let running: Vec<String> = daemons.filter_map(Process::unit).collect();
        let words = UNIT_WORDS.into_iter().chain(distribution::units());
        let words: Vec<&str> = words.chain(running.iter().map(String::as_str)).collect();
        for unit in units::load(root, &words, &mut inventory.sources) {
            inventory.add_unit(root, Arc::new(unit));
        }
        // The kubelet says where the manifests are.
        inventory.claim(root, &processes, Role::Kubelet);
        inventory.add_manifests(root);
        for role in &Role::ALL[1..] {
            inventory.claim(root, &processes, *role);
        }
        inventory.apiserver = ApiServer::find(root, &inventory);
        inventory.kubeconfigs = ClientConfig::all(root, &inventory);
        inventory.has_kubeadm_ca = root.exists(Path::new(KUBEADM_CA_KEY));
        inventory.balancers = BalancerService::all(root, &inventory, &all);
        let mut balancers = inventory.balancers.iter();
        inventory.balancer = balancers.find_map(BalancerService::over_apiservers);
        inventory
    }

    /// The unit with this full name.
    pub(crate) fn unit(&self, name: &str) -> Option<&Arc<Unit>> {
        self.units.iter().find(|unit| unit.name == name)
    }

    /// The static pod whose file is named after this program.
    pub(crate) fn manifest_of(&self, program: &str) -> Option<&Path> {
        let mut paths = self.manifests.iter().map(PathBuf::as_path);
        paths.find(|path| file_name(path).contains(program))
    }

    /// The component in this role that runs, or else the likeliest to.
    pub(crate) fn find(&self, role: Role) -> Option<&Component> {
        Some(&self.components[self.position(role)?])
    }

    /// The index of [`Self::find`]'s component.
    pub(crate) fn position(&self, role: Role) -> Option<usize> {
        let first = |must_run: bool| {
            let mut all = self.components.iter();
            all.position(|found| found.role == role && (found.process.is_some() || !must_run))
        };
        first(true).or_else(|| first(false))
    }

    /// Where the kubelet looks for static pods.
    pub(crate) fn manifest_places(&self) -> Vec<PathBuf> {
        let kubelet = self.find(Role::Kubelet);
        match kubelet.and_then(|kubelet| kubelet.flags().value("pod-manifest-path")) {
            Some(place) => vec![place.into()],
            None => MANIFESTS.map(PathBuf::from).to_vec(),
        }
    }
}
