//! The parts of a control plane that a finding can be about.

use crate::explain::service::observe::control_plane::requests::Wait;
use crate::node::role::Role;

/// Components and endpoints are named by their places in the facts.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Part {
    /// A component as a whole.
    Component(usize),
    /// Settings that share one fault and one fix, such as the files of a missing directory.
    Settings(Vec<Setting>),
    /// A static pod that has no manifest.
    MissingPod(Role),
    /// The first of some endpoints of etcd that are in the same state.
    EtcdEndpoint(usize),
    /// The other members of etcd's cluster.
    EtcdMembers,
    /// The certificate requests that wait for the same thing.
    Requests(Wait),
}

/// A faulty line or option of a component.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Setting {
    pub(crate) component: usize,
    /// The option's name; empty for a mistake of syntax.
    pub(crate) option: String,
    pub(crate) impact: Impact,
    /// False for a fault that is in the files and not in the running process.
    pub(crate) is_in_effect: bool,
}

/// What a fault does to its component.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Impact {
    /// It cannot start, or starts without some of its options.
    Stops,
    /// It starts, and cannot do its work.
    Harms,
    /// Whether it starts depends on its release.
    MayStop,
    /// It works all the same.
    Odd,
}

impl Part {
    pub(crate) fn settings(&self) -> &[Setting] {
        match self {
            Self::Settings(settings) => settings,
            _ => &[],
        }
    }

    /// Whether this is the component, or one of its settings.
    pub(crate) fn belongs_to(&self, component: usize) -> bool {
        *self == Self::Component(component)
            || self
                .settings()
                .iter()
                .any(|setting| setting.component == component)
    }
}
