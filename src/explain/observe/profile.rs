//! What `init` knows of this node, so that a fix can offer the check that works here.

use crate::explain::facts::{Facts, Scope};
use crate::node::profile::{CaState, Profile};

/// `None` where there is no sign of an apiserver, its CA or a balancer over apiservers.
pub(super) fn observe(facts: &Facts) -> Option<Profile> {
    if facts.scope() == Scope::Lint {
        return None;
    }
    let vips = facts.vips();
    let mut profile = Profile::read(&facts.root, &facts.control_plane.inventory, &vips);
    let has_ca = profile.trust.state == CaState::Present;
    if !profile.has_apiserver && !has_ca && profile.balancer.is_none() {
        return None;
    }
    if facts.is_live() {
        profile.confirm();
    }
    Some(profile)
}
