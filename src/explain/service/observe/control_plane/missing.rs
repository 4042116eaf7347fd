//! Static pods whose manifest has left the kubelet's directory, as it does for a restart.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::node::component::Component;
use crate::node::etcd::{self, Server};
use crate::node::inventory::Inventory;
use crate::node::role::Role;
use crate::node::root::{Root, file_name};

/// Where people put a manifest, besides the directory itself and the one above it.
const PARKING: [&str; 3] = ["/root", "/tmp", "/var/tmp"];
/// kubeadm writes this only on a control-plane node, and removes it when it resets one.
const SERVING_CERTIFICATE: &str = "/etc/kubernetes/pki/apiserver.crt";

#[derive(Debug)]
pub(crate) struct MissingPod {
    pub(crate) role: Role,
    /// Where the kubelet looks for the manifest.
    pub(crate) directory: PathBuf,
    /// The newest file of its name that lies elsewhere.
    pub(crate) copy: Option<PathBuf>,
}

pub(super) fn find(root: &Root, inventory: &Inventory, is_live: bool) -> Vec<MissingPod> {
    let mut pods = inventory.components.iter().filter(|it| it.is_pod());
    let sibling = pods.find(|pod| pod.role != Role::Etcd);
    let has_certificate = root.exists(Path::new(SERVING_CERTIFICATE));
    let directory = match sibling.and_then(|pod| pod.file()?.parent()) {
        Some(directory) => directory.to_owned(),
        None if has_certificate => inventory.manifest_places().swap_remove(0),
        None => return Vec::new(),
    };
    let apiserver = inventory.find(Role::ApiServer);
    // Where units start the control plane, a stray manifest means nothing.
    if apiserver.is_some_and(|server| !server.is_pod()) {
        return Vec::new();
    }
    let servers = apiserver.map(|server| etcd::servers(server.flags()));
    let needs_etcd = servers.is_none_or(|servers| servers.iter().any(Server::is_loopback));
    let is_absent = |role: &Role| !inventory.find(*role).is_some_and(Component::is_active);
    let absent = Role::ALL.into_iter().filter(is_absent);
    let missing = absent.filter_map(|role| {
        let copy = || newest_copy(root, &directory, role);
        let copy = match role {
            Role::Kubelet => return None,
            Role::Etcd if !needs_etcd => return None,
            // A bundle may hold only some of the manifests, and a worker may run a scheduler.
            Role::ApiServer if is_live && sibling.is_some() && has_certificate => copy(),
            _ => Some(copy()?),
        };
        Some(MissingPod {
            role,
            directory: directory.clone(),
            copy,
        })
    });
    missing.collect()
}

/// The kubelet would run the file as root, so only one of the directory's own owner counts.
fn newest_copy(root: &Root, directory: &Path, role: Role) -> Option<PathBuf> {
    let owner = root.metadata(directory).ok()?.uid();
    let name = format!("{}.yaml", role.name());
    let places = directory.ancestors().take(2).chain(PARKING.map(Path::new));
    let files = places.flat_map(|place| root.list(place).unwrap_or_default());
    let named = files.filter(|path| {
        file_name(path).trim_start_matches('.').starts_with(&name)
            && !file_name(path).ends_with(".swp")
    });
    let dated = named.filter_map(|path| {
        let file = root.symlink_metadata(&path).ok()?;
        let is_trusted =
            file.is_file() && file.uid() == owner && file.mode() & 0o022 == 0 && file.nlink() == 1;
        is_trusted.then_some((file.ctime(), path))
    });
    dated.max().map(|(_, path)| path)
}
