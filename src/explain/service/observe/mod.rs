//! The facts of the `service` area, and their observers. Nothing here judges or words anything.

pub(crate) mod balancer;
pub(crate) mod control_plane;
pub(crate) mod dial;
pub(crate) mod endpoint;

use self::balancer::BalancerFacts;
use self::control_plane::ControlPlane;
use self::endpoint::EndpointFacts;

#[derive(Debug, Default)]
pub(crate) struct ServiceFacts {
    pub(crate) endpoint: EndpointFacts,
    pub(crate) balancer: Option<BalancerFacts>,
    pub(crate) control_plane: ControlPlane,
}
