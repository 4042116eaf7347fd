//! Looks at the control plane: its units, manifests, processes and ports, etcd, and the apiserver.

mod apiserver;
pub(crate) mod etcd;
pub(crate) mod files;
pub(crate) mod missing;
mod need;
pub(crate) mod requests;
pub(crate) mod taken;

use std::sync::Arc;
use std::time::Duration;

pub(crate) use self::apiserver::FailingCheck;
use self::etcd::{Etcd, EtcdEndpoint};
use self::files::SetupFiles;
use self::missing::MissingPod;
pub(crate) use self::need::Need;
use self::requests::{Requests, ServingRequest};
use self::taken::TakenPort;
use super::logs::{self, Log};
use crate::explain::model::{Node, Scope};
use crate::explain::scripts::observe::checks::Checks;
use crate::node::component::Component;
use crate::node::inventory::Inventory;
use crate::node::named_files::Omitted;
use crate::node::process::Process;
use crate::node::role::Role;
use crate::probe::listeners;

/// Far above the sum of the waits for servers and for the journal.
pub(crate) const TIME: Duration = Duration::from_secs(60);

/// A host without a control plane has the default.
#[derive(Debug, Default)]
pub(crate) struct ControlPlane {
    pub(crate) inventory: Arc<Inventory>,
    /// What was seen of each component of the inventory, in the same order.
    pub(crate) states: Vec<ComponentState>,
    /// Whether a component without a process can be called down.
    pub(crate) sees_processes: bool,
    /// The kinds of file that a copy of a node lacks altogether.
    pub(crate) omitted: Omitted,
    pub(crate) missing_pods: Vec<MissingPod>,
    pub(crate) etcd: Etcd,
    /// The checks that the apiserver fails, if they could be why keepalived's check does.
    pub(crate) failing_checks: Vec<FailingCheck>,
    /// The cluster's certificate requests, if the check may list them.
    pub(crate) requests: Option<Requests>,
    /// What the kubelet's files show, if it asks the cluster for its serving certificate.
    pub(crate) serving_request: Option<ServingRequest>,
    /// Whether a distribution that has no separate apiserver process is installed.
    has_distribution: bool,
}

/// What was seen of one component.
#[derive(Debug)]
pub(crate) struct ComponentState {
    pub(crate) need: Need,
    /// Whether it is needed, and is seen to have no process.
    pub(crate) is_stopped: bool,
    /// Read for a stopped component. Of any other, only complaints are kept, once something fails.
    pub(crate) log: Log,
    pub(crate) taken_port: Option<TakenPort>,
    /// The files that its unit or manifest names.
    pub(crate) files: SetupFiles,
    /// The files that its process was given, if those may be others.
    pub(crate) running_files: Option<SetupFiles>,
}

/// A component, with its place in the inventory and what was seen of it.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Seen<'a> {
    pub(crate) index: usize,
    pub(crate) component: &'a Component,
    pub(crate) state: &'a ComponentState,
}

impl Seen<'_> {
    pub(crate) fn is_down(self) -> bool {
        self.state.is_stopped || self.component.is_frozen()
    }
}

impl ControlPlane {
    pub(crate) fn seen(&self, index: usize) -> Seen<'_> {
        Seen {
            index,
            component: &self.inventory.components[index],
            state: &self.states[index],
        }
    }

    /// The components whose files are judged.
    pub(crate) fn in_use(&self) -> impl Iterator<Item = Seen<'_>> {
        let all = (0..self.states.len()).map(|index| self.seen(index));
        all.filter(|seen| seen.state.need != Need::Unused)
    }

    /// The components that should run.
    pub(crate) fn needed(&self) -> impl Iterator<Item = Seen<'_>> {
        self.in_use().filter(|seen| seen.state.need == Need::Needed)
    }

    /// The component in this role that runs, or else the likeliest to.
    pub(crate) fn find(&self, role: Role) -> Option<Seen<'_>> {
        Some(self.seen(self.inventory.position(role)?))
    }

    /// The component that serves an endpoint, if that is this node's.
    pub(crate) fn etcd_behind(&self, endpoint: &EtcdEndpoint) -> Option<Seen<'_>> {
        endpoint.local.map(|index| self.seen(index))
    }

    /// Whether any part of Kubernetes is set up here. etcd alone may serve a database.
    pub(crate) fn has_kubernetes(&self) -> bool {
        self.has_distribution
            || !self.missing_pods.is_empty()
            || self.needed().any(|seen| seen.component.role != Role::Etcd)
    }
}

pub(crate) fn observe(node: &Node, checks: &Checks) -> ControlPlane {
    let failing = checks.iter().find(|check| check.fails_at_server());
    if node.scope() == Scope::Lint || (node.scope() == Scope::Command && failing.is_none()) {
        return ControlPlane::default();
    }
    let inventory = &node.inventory;
    let state = |component| ComponentState::new(component, node);
    let mut plane = ControlPlane {
        states: inventory.components.iter().map(state).collect(),
        has_distribution: inventory.find(Role::ApiServer).is_none()
            && inventory.apiserver.is_some(),
        missing_pods: missing::find(&node.root, inventory, node.is_live()),
        serving_request: inventory.find(Role::Kubelet).and_then(ServingRequest::of),
        inventory: Arc::clone(inventory),
        ..ControlPlane::default()
    };
    if !node.is_live() {
        plane.omitted = Omitted::among(&inventory.components);
        return plane;
    }
    look_at_stopped(node, &mut plane, failing.is_some());
    if let Some(apiserver) = plane.find(Role::ApiServer)
        && apiserver.state.need == Need::Needed
    {
        plane.etcd = etcd::observe(apiserver.component.effective(), &inventory.components);
    }
    let check = failing.or_else(|| checks.iter().find(|check| check.probe.is_some()));
    if let Some(server) = apiserver::request(node, &plane, check) {
        if failing.is_some_and(|check| apiserver::may_list_checks(check.reason())) {
            plane.failing_checks = apiserver::failing_checks(&server);
        }
        if plane.find(Role::ApiServer).is_some() && !plane.etcd.is_out(None) {
            plane.requests = requests::list(&server);
        }
    }
    plane
}

impl ComponentState {
    fn new(component: &Component, node: &Node) -> Self {
        let read = |setup| SetupFiles::read(setup, node.is_live());
        Self {
            need: Need::of(component, &node.inventory),
            is_stopped: false,
            log: Log::default(),
            taken_port: None,
            files: read(&component.configured),
            running_files: component.running.as_ref().map(read),
        }
    }
}

/// Finds out which needed components have no process, and what each has left behind.
fn look_at_stopped(node: &Node, plane: &mut ControlPlane, check_fails: bool) {
    let is_absent = |component: &Component, state: &ComponentState| {
        state.need == Need::Needed && component.process.is_none()
    };
    for (component, state) in plane.inventory.components.iter().zip(&mut plane.states) {
        if is_absent(component, state) {
            state.taken_port = taken::find(component);
        }
    }
    // /proc may hide other users' processes, and a container has only its own.
    plane.sees_processes =
        Process::with_pid(1).is_some() && (check_fails || !has_unseen_apiserver(plane));
    if !plane.sees_processes {
        plane.missing_pods.clear();
        return;
    }
    for (component, state) in plane.inventory.components.iter().zip(&mut plane.states) {
        if is_absent(component, state) {
            state.is_stopped = true;
            state.log = logs::of_component(&node.root, component);
        }
    }
}

/// Whether the apiserver's port is open although neither it nor another holder can be seen.
fn has_unseen_apiserver(plane: &ControlPlane) -> bool {
    let is_unseen = |it: &Seen| it.component.process.is_none() && it.state.taken_port.is_none();
    let unseen = plane.find(Role::ApiServer).filter(is_unseen);
    let target = unseen.and_then(|seen| seen.component.flags().apiserver_target());
    target.is_some_and(|target| {
        let listeners = listeners::on_port(target.port()).unwrap_or_default();
        let mut addresses = listeners.iter().map(|listener| listener.address.ip());
        addresses.any(|ip| ip.is_unspecified() || Some(ip) == target.ip())
    })
}
