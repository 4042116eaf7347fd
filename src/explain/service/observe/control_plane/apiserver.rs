//! Asks the apiserver, with the check's identity, for the reasons that `/readyz` withholds.

use std::time::Duration;

use super::{ControlPlane, Seen};
use crate::explain::model::Node;
use crate::explain::scripts::observe::checks::CheckFacts;
use crate::explain::service::observe::request::{Request, side_by_side};
use crate::format::text::clip;
use crate::node::component::Setup;
use crate::node::role::Role;
use crate::probe::readyz;
use crate::reason::Reason;

/// The most failing checks that are asked about.
const MAX_CHECKS: usize = 8;
/// With etcd down, the list takes two checks' timeouts of 2 s.
const LIST_WAIT: Duration = Duration::from_secs(5);
const REASON_WAIT: Duration = Duration::from_secs(3);
const MAX_REASON: usize = 300;

/// One of the apiserver's own checks that fails.
#[derive(Debug)]
pub(crate) struct FailingCheck {
    /// Such as `/readyz/etcd`.
    pub(crate) path: String,
    /// `None` if the apiserver will not tell this identity.
    pub(crate) reason: Option<String>,
}

/// The apiserver, as the check or else as nobody; `None` if it is known not to run.
pub(super) fn request(
    node: &Node,
    plane: &ControlPlane,
    check: Option<&CheckFacts>,
) -> Option<Request> {
    let local = plane.find(Role::ApiServer);
    if local.is_some_and(Seen::is_down) {
        return None;
    }
    if let Some((target, credentials)) = check.and_then(|check| check.access(node)) {
        return Some(Request::new(target, credentials));
    }
    let running = local.filter(|seen| seen.component.process.is_some())?;
    let Setup { flags, view } = running.component.effective();
    Request::with_files(flags.apiserver_target()?, view, [None; 3]).ok()
}

/// Whether a check that failed for this reason, or for none that is known, could get a list.
pub(super) fn may_list_checks(reason: Option<Reason>) -> bool {
    use Reason::{EtcdUnavailable, Killed, NotReady, ResponseTimeout};
    matches!(
        reason,
        None | Some(NotReady | EtcdUnavailable | ResponseTimeout | Killed)
    )
}

pub(super) fn failing_checks(apiserver: &Request) -> Vec<FailingCheck> {
    let Some(list) = apiserver.get("/readyz", LIST_WAIT) else {
        return Vec::new();
    };
    let failing = readyz::checks(&list.body).filter(|check| !check.passed);
    let failing: Vec<_> = failing.take(MAX_CHECKS).collect();
    let checks = side_by_side(&failing, |check| {
        let path = format!("/readyz/{}", check.name);
        let reason = match apiserver.get(&path, REASON_WAIT) {
            Some(reply) if reply.status == 200 => return None,
            Some(reply) if reply.status >= 500 => {
                let text = reply.body.trim();
                let reason = text.trim_start_matches("internal server error: ");
                Some(clip(reason, MAX_REASON))
            }
            _ => None,
        };
        Some(FailingCheck { path, reason })
    });
    checks.into_iter().flatten().collect()
}
