//! Whether a component should run on this node, so that an idle package makes no noise.

use std::path::Path;

use crate::node::component::Component;
use crate::node::etcd;
use crate::node::inventory::Inventory;
use crate::node::role::Role;
use crate::node::systemd::units::Boot;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Need {
    /// The control plane needs the component.
    Needed,
    /// It is installed, and nothing here needs it: only its own mistakes are reported.
    Spare,
    /// It is replaced, switched off or was never set up: nothing is reported.
    Unused,
}

impl Need {
    pub(super) fn of(component: &Component, inventory: &Inventory) -> Self {
        let mut others = inventory.components.iter();
        if !component.is_active()
            && others.any(|other| other.role == component.role && other.is_active())
        {
            Self::Unused
        } else if is_needed(component, &inventory.components) {
            Self::Needed
        } else if component.boot() == Boot::Masked || lacks_config(component) {
            Self::Unused
        } else {
            Self::Spare
        }
    }
}

fn is_needed(component: &Component, all: &[Component]) -> bool {
    let is_masked = component.boot() == Boot::Masked;
    let is_handmade = !is_masked && component.file().is_some_and(|it| it.starts_with("/etc"));
    let is_wanted = is_handmade || component.is_active();
    let is_server = |it: &&Component| !matches!(it.role, Role::Kubelet | Role::Etcd);
    let mut servers = all.iter().filter(is_server);
    match component.role {
        Role::Kubelet => {
            all.iter().any(Component::is_pod) || (!is_masked && is_wanted && servers.count() > 0)
        }
        Role::Etcd => {
            let mut endpoints = servers.flat_map(|server| etcd::servers(server.flags()));
            is_wanted || endpoints.any(|endpoint| endpoint.is_served_by(component))
        }
        Role::ApiServer | Role::ControllerManager | Role::Scheduler => {
            !is_masked || servers.any(Component::is_active)
        }
    }
}

/// kubeadm's kubelet is enabled, and lacks its files, until the node joins a cluster.
fn lacks_config(component: &Component) -> bool {
    let setup = &component.configured;
    let Some(config) = setup.flags.value("config") else {
        return false;
    };
    let outside = setup.view.outside(Path::new(config));
    !outside.is_ok_and(|path| setup.view.root.exists(&path))
}
