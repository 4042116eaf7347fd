//! This host's routes.

use crate::network::interfaces::Interfaces;

/// Whether there is a default route. Unreadable tables count as having one.
pub(crate) fn has_default_route() -> bool {
    Interfaces::read().map_or(true, |interfaces| {
        let mut routes = interfaces.routes.iter();
        routes.any(|route| route.destination.prefix == 0)
    })
}
