//! Everything that was observed. Rules and rendering read nothing else.

use std::ops::Deref;
use std::sync::{PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

use super::daemon::observe::DaemonFacts;
use super::findings::Severity;
use super::model::{Node, Scope};
use super::path::observe::PathFacts;
use super::scripts::observe::ScriptsFacts;
use super::service::observe::ServiceFacts;
use super::standby::observe::StandbyFacts;
use super::vrrp::observe::VrrpFacts;

/// The node, and a field for each area. An observer that did not get to run leaves its default.
#[derive(Debug)]
pub(crate) struct Facts {
    pub(crate) node: Node,
    pub(crate) daemon: DaemonFacts,
    pub(crate) scripts: ScriptsFacts,
    pub(crate) vrrp: VrrpFacts,
    pub(crate) path: PathFacts,
    pub(crate) service: ServiceFacts,
    pub(crate) standby: StandbyFacts,
    /// Under `--lint`, the facts of every other node that the files describe.
    pub(crate) other_nodes: Vec<Facts>,
    /// The facts of the config on disk, where the node is judged by an older one that is loaded.
    pub(crate) edited: Option<Box<Facts>>,
}

/// The facts so far. An observer that hangs holds only a read lock, so they can still be judged.
pub(crate) struct SharedFacts(RwLock<Facts>);

impl Facts {
    pub(crate) fn new(node: Node) -> Self {
        Self {
            node,
            daemon: DaemonFacts::default(),
            scripts: ScriptsFacts::default(),
            vrrp: VrrpFacts::default(),
            path: PathFacts::default(),
            service: ServiceFacts::default(),
            standby: StandbyFacts::default(),
            other_nodes: Vec::new(),
            edited: None,
        }
    }

    /// The severity of a fault in the running node. It must not bar a candidate that may cure it.
    pub(crate) fn node_severity(&self) -> Severity {
        Severity::error_if(self.scope() != Scope::Candidate)
    }

    /// Whether anything shows that keepalived was ever started on this node.
    pub(crate) fn daemon_has_run(&self) -> bool {
        let checks = self.scripts.checks.iter();
        let mut states = checks.filter_map(|check| check.state_file.as_ref()?.state.as_ref().ok());
        let unit = self.keepalived_unit.as_ref();
        self.log.whole().is_some()
            || self.daemon.process.pid_file.is_some()
            || unit.is_some_and(|unit| unit.has_failed)
            || states.any(|state| state.context.parent_name.starts_with("keepalived"))
            || !self.held_vips().is_empty()
    }
}

/// Nearly every rule asks the node something.
impl Deref for Facts {
    type Target = Node;

    fn deref(&self) -> &Node {
        &self.node
    }
}

impl SharedFacts {
    pub(crate) fn new(facts: Facts) -> Self {
        Self(RwLock::new(facts))
    }

    pub(crate) fn into_inner(self) -> Facts {
        self.0.into_inner().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn read(&self) -> RwLockReadGuard<'_, Facts> {
        self.0.read().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn write(&self) -> RwLockWriteGuard<'_, Facts> {
        self.0.write().unwrap_or_else(PoisonError::into_inner)
    }

    /// Runs an observer on the facts so far. The lock is free again when it returns, so
    /// `shared.write().field = shared.observe(...)` stores the result.
    pub(crate) fn observe<T>(&self, observer: impl FnOnce(&Facts) -> T) -> T {
        observer(&self.read())
    }
}

#[cfg(test)]
impl Facts {
    /// A live node with this keepalived.conf and nothing else. A test fills in what was seen.
    pub(crate) fn with_config(text: &str) -> Self {
        use crate::keepalived::config::Config;
        use crate::keepalived::installation::{Installation, Request};
        use crate::node::root::Root;

        let mut installation = Installation::for_lint(&Request::default());
        installation.offline = false;
        let config = Config::parse(text.as_bytes(), &installation.dialect).unwrap();
        let mut node = Node::new(Default::default(), Root::empty(), installation);
        node.config.own = Some(config);
        Self::new(node)
    }

    /// What one rule finds.
    pub(crate) fn judged_by(&self, rule: &super::rule::Rule) -> Vec<super::findings::Finding> {
        let mut findings = super::findings::Findings::default();
        (rule.judge)(self, &mut findings);
        findings.finish().found
    }
}
