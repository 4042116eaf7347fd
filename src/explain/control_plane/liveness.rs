//! Whether a component should run here, whether it does, and whether it will after a reboot.

use std::path::Path;

use super::etcd;
use super::last_words::LastWords;
use crate::explain::finding::{Finding, FindingId, Place, Severity};
use crate::node::component::{Component, Starter};
use crate::node::inventory::Inventory;
use crate::node::process::Process;
use crate::node::role::Role;
use crate::node::root::Root;
use crate::node::systemd::units::Boot;
use crate::probe::listeners;

/// What a component is to this node.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Standing {
    /// The control plane needs it.
    Needed,
    /// It is installed, and nothing here needs it: only its own mistakes are reported.
    Spare,
    /// It is replaced, switched off or was never set up: nothing is reported.
    Unused,
}

/// Decides what a component is to this node, so that an idle package makes no noise.
pub fn standing(component: &Component, inventory: &Inventory) -> Standing {
    let any = |test: &dyn Fn(&Component) -> bool| inventory.components.iter().any(test);
    let is_masked = component.boot() == Boot::Masked;
    let is_handmade = !is_masked && component.file().is_some_and(|it| it.starts_with("/etc"));
    let is_kubernetes = |it: &Component| !matches!(it.role, Role::Kubelet | Role::Etcd);
    let is_needed = match component.role {
        role if !component.is_active() && any(&|it| it.role == role && it.is_active()) => {
            return Standing::Unused;
        }
        Role::Kubelet => {
            any(&|it| matches!(it.starter, Starter::Manifest { .. }))
                || (!is_masked && any(&is_kubernetes) && (is_handmade || component.is_active()))
        }
        Role::Etcd => {
            let uses_it = |it: &Component| {
                it.role == Role::ApiServer && etcd::is_used(component, &it.effective().flags)
            };
            component.is_active() || is_handmade || any(&uses_it)
        }
        _ => !is_masked || any(&|it| is_kubernetes(it) && it.is_active()),
    };
    // kubeadm's kubelet is enabled, and lacks its files, until the node joins a cluster.
    let setup = &component.configured;
    let config = setup.flags.value("config").map(Path::new);
    let has_no_config = config.is_some_and(|it| {
        !setup
            .view
            .outside(it)
            .is_ok_and(|it| setup.view.root.exists(&it))
    });
    match is_needed {
        true => Standing::Needed,
        false if is_masked || has_no_config => Standing::Unused,
        false => Standing::Spare,
    }
}

/// Whether a component without a process can be called down. It cannot where `/proc` hides other
/// users, nor where the apiserver's port is open and no check fails, as seen from a container.
pub fn can_see(inventory: &Inventory, check_fails: bool) -> bool {
    let unseen = inventory
        .find(Role::ApiServer)
        .filter(|it| it.process.is_none() && !check_fails);
    let target = unseen.and_then(|it| it.configured.flags.apiserver_target());
    let is_served = target.is_some_and(|target| {
        let listeners = listeners::on_port(target.port()).unwrap_or_default();
        let mut addresses = listeners.iter().map(|listener| listener.address.ip());
        addresses.any(|ip| ip.is_unspecified() || Some(ip) == target.ip())
    });
    Process::with_pid(1).is_some() && !is_served
}

/// The finding for a unit that does not start at boot.
pub fn not_enabled(component: &Component) -> Option<Finding> {
    let Starter::Unit {
        name,
        boot,
        installable,
        ..
    } = &component.starter
    else {
        return None;
    };
    let state = match boot {
        Boot::Starts => return None,
        Boot::UntilReboot => "is enabled only until the next reboot",
        Boot::Disabled => "is not enabled, so it does not start at boot",
        Boot::Masked => "is masked, so it cannot be started",
    };
    let commands = match (boot, installable) {
        (Boot::Masked, _) => format!("unmask {name}\n    systemctl enable --now {name}"),
        (_, true) => format!("enable --now {name}"),
        (_, false) => format!("add-wants multi-user.target {name}\n    systemctl start {name}"),
    };
    let mut finding = Finding::new(
        FindingId::UnitNotEnabled,
        Severity::Warning,
        format!("{name} {state}"),
    );
    finding.place = whole_file(component);
    Some(finding.fix(format!("run\n    systemctl {commands}")))
}

/// The finding for a component of this host that has no process, or a frozen one.
pub fn down(root: &Root, component: &Component, has_cause: bool) -> Option<Finding> {
    let name = component.role.name();
    let finding = |message| Finding::new(FindingId::ComponentDown, Severity::Error, message);
    if let Some(process) = &component.process {
        let frozen = finding(format!(
            "{name} is frozen: process {} has been stopped by a signal",
            process.pid
        ));
        return (process.state == 'T')
            .then(|| frozen.fix(format!("run\n    kill -CONT {}", process.pid)));
    }
    let mut finding = finding(format!("{name} is not running"));
    let words = LastWords::read(root, component);
    let command = match (&component.starter, &words.file) {
        (Starter::Unit { name, .. }, _) => format!("journalctl -eu {name}"),
        (_, Some(file)) => format!("tail -n 50 {}", file.display()),
        _ => "journalctl -eu kubelet".to_owned(),
    };
    finding.evidence.extend(
        words
            .ending
            .map(|ending| format!("its log says: {}", ending.line)),
    );
    if !has_cause {
        let start = match &component.starter {
            Starter::Unit { name, .. } => format!(
                ", and start it\n    {}\n    systemctl restart {name}",
                command
            ),
            _ => format!("\n    {}", command),
        };
        finding.fix = Some(format!("read its log{start}"));
        finding.place = whole_file(component);
    }
    Some(finding)
}

/// A component's line of the checklist.
pub fn summary(component: &Component, live: bool) -> String {
    let state = match &component.process {
        Some(process) => format!("running as process {}", process.pid),
        None if live => "not running".to_owned(),
        None => "configured".to_owned(),
    };
    match &component.starter {
        Starter::Unit { name, .. } => format!("{state}, from {name}"),
        Starter::Manifest { path, .. } => format!("{state}, from {}", path.display()),
        Starter::Unknown => state,
    }
}

fn whole_file(component: &Component) -> Option<Place> {
    Some(Place {
        file: component.file()?.clone(),
        line: None,
        source: None,
        mark: None,
    })
}
