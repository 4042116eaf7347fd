//! Asks the apiserver, with the check's identity, for the reasons that `/readyz` withholds.

use std::sync::Arc;
use std::time::Duration;

use super::ControlPlane;
use super::ask::{self, ServerRequest};
use crate::explain::model::Node;
use crate::explain::scripts::observe::checks::CheckFacts;
use crate::format::text::clip;
use crate::node::role::Role;
use crate::node::view::View;
use crate::probe::{CredentialOptions, readyz};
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
pub(super) fn question(
    node: &Node,
    plane: &ControlPlane,
    check: Option<&CheckFacts>,
) -> Option<ServerRequest> {
    let local = plane.find(Role::ApiServer);
    if local.is_some_and(|seen| seen.state.is_stopped || seen.component.is_frozen()) {
        return None;
    }
    let (target, credentials) = match check.and_then(|check| check.access(node)) {
        Some(access) => access,
        None => {
            let running = local.filter(|seen| seen.component.process.is_some())?;
            let nobody = CredentialOptions {
                insecure: true,
                ..CredentialOptions::default()
            };
            let target = running.component.effective().flags.apiserver_target()?;
            (
                target,
                View::whole(&node.root, "/").credentials(&nobody).ok()?,
            )
        }
    };
    Some(ServerRequest {
        target,
        credentials: Arc::new(credentials),
    })
}

/// Whether a check that failed for this reason, or for none that is known, could get a list.
pub(super) fn may_list_checks(reason: Option<Reason>) -> bool {
    use Reason::{EtcdUnavailable, Killed, NotReady, ResponseTimeout};
    matches!(
        reason,
        None | Some(NotReady | EtcdUnavailable | ResponseTimeout | Killed)
    )
}

pub(super) fn failing_checks(apiserver: &ServerRequest) -> Vec<FailingCheck> {
    let Some(Ok(list)) = apiserver.about("/readyz").map(|list| list.ask(LIST_WAIT)) else {
        return Vec::new();
    };
    let failing = readyz::checks(&list.body).filter(|check| !check.passed);
    let paths: Vec<String> = failing
        .take(MAX_CHECKS)
        .map(|check| format!("/readyz/{}", check.name))
        .collect();
    let checks = ask::side_by_side(&paths, |path| {
        let reason = match apiserver.about(path).map(|check| check.ask(REASON_WAIT)) {
            Some(Ok(reply)) if reply.status == 200 => return None,
            Some(Ok(reply)) if reply.status >= 500 => {
                let reason = reply
                    .body
                    .trim()
                    .trim_start_matches("internal server error: ");
                Some(clip(reason, MAX_REASON))
            }
            _ => None,
        };
        let path = path.clone();
        Some(FailingCheck { path, reason })
    });
    checks.into_iter().flatten().collect()
}
