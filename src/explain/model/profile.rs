//! What `init` knows of this node, so that a fix can offer the check that works here.

use super::{Node, Scope};
use crate::node::profile::{CaState, Profile};

/// `None` where there is no sign of an apiserver, its CA or a balancer over apiservers.
pub(crate) fn observe(node: &Node) -> Option<Profile> {
    if node.scope() == Scope::Lint {
        return None;
    }
    let vips = node.vips();
    let mut profile = Profile::read(&node.root, &node.inventory, &vips);
    let has_ca = profile.trust.state == CaState::Present;
    if !profile.has_apiserver && !has_ca && profile.balancer.is_none() {
        return None;
    }
    if node.is_live() {
        profile.confirm();
    }
    Some(profile)
}
