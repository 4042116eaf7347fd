//! The parts of a control plane that a finding can be about.

use crate::node::role::Role;

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Part {
    /// Components, by their places in the inventory. Several may share one fault and one fix.
    Components(Vec<usize>),
    /// A static pod that has no manifest.
    MissingPod(Role),
    /// The endpoints and members of etcd.
    Etcd,
    /// The kubelets' certificate requests.
    Requests,
}
