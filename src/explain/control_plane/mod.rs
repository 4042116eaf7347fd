//! Follows a failure into the control plane: units, manifests, flags, etcd and certificate requests.

mod ask;
mod chain;
mod csr;
mod etcd;
mod fault;
mod files;
mod inquiry;
mod last_words;
mod liveness;
mod named;
mod readyz;
mod setup;
mod syntax;
mod url;
mod values;

use self::inquiry::Inquiry;
use super::finding::{Finding, Findings, Severity};
use crate::node::inventory::Inventory;
use crate::node::root::Root;
use crate::probe::Settings;
use crate::reason::Reason;

/// What to examine, and what is already known.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Request<'a> {
    /// The node's files.
    pub root: &'a Root,
    /// Whether processes, servers and the journal may be consulted too.
    pub live: bool,
    /// The `check-fails` finding. It comes back exactly once: under its cause, or on its own.
    pub failure: Option<Finding>,
    /// Why the check failed, if it is apicheck.
    pub reason: Option<Reason>,
    /// An apicheck command's settings, passing or not, and the file system that it sees.
    /// Its identity is the only one with which the apiserver is asked anything.
    pub check: Option<(Settings, &'a Root)>,
}

impl<'a> Request<'a> {
    /// A request that knows nothing about the check.
    pub fn new(root: &'a Root, live: bool) -> Self {
        Self {
            root,
            live,
            failure: None,
            reason: None,
            check: None,
        }
    }
}

/// What the control plane's examination produced. A node without one adds nothing to it.
#[derive(Debug, Clone, Default)]
pub struct Diagnosis {
    /// Root causes with their consequences, and what was skipped.
    pub findings: Findings,
    /// A line for each component that is configured or running.
    pub checklist: Vec<Fact>,
}

/// One line of the checklist.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Fact {
    /// What it is about: `kube-apiserver`, `etcd`, ...
    pub subject: &'static str,
    /// How it is configured, and whether it runs.
    pub detail: String,
    /// The worst finding about it; `None` when it is sound.
    pub worst: Option<Severity>,
}

/// Examines the control plane. Read-only, and bounded in time.
pub fn diagnose(request: Request<'_>) -> Diagnosis {
    let inventory = Inventory::read(request.root, request.live);
    Inquiry::new(&request, &inventory).run()
}
