//! The facts of the `service` area, and their observers. Nothing here judges or words anything.

pub(crate) mod balancer;
pub(crate) mod certificates;

pub(crate) mod control_plane;
pub(crate) mod dial;
pub(crate) mod endpoint;
pub(crate) mod logs;
mod request;

use self::balancer::{Backend, BalancerFacts};
use self::certificates::SeenCertificate;
use self::control_plane::ControlPlane;
use self::endpoint::EndpointFacts;

#[derive(Debug, Default)]
pub(crate) struct ServiceFacts {
    pub(crate) endpoint: EndpointFacts,
    pub(crate) balancer: Option<BalancerFacts>,
    pub(crate) control_plane: ControlPlane,
    /// Every certificate that was seen, once for each place.
    pub(crate) certificates: Vec<SeenCertificate>,
}

impl ServiceFacts {
    /// The servers behind the local balancer.
    pub(crate) fn backends(&self) -> &[Backend] {
        self.balancer.as_ref().map_or(&[], |it| &it.backends)
    }

    /// Whether a component, an endpoint, a backend or a member of etcd was seen to fail.
    pub(crate) fn has_failure(&self) -> bool {
        let (plane, mut endpoints) = (&self.control_plane, self.endpoint.all.iter());
        let mut etcd = plane.etcd.endpoints.iter();
        plane.states.iter().any(|state| state.is_stopped)
            || etcd.any(|it| !it.health.serves_reads() || it.lost_members().next().is_some())
            || endpoints.any(|endpoint| endpoint.failing().is_some())
            || self.backends().iter().any(Backend::fails)
    }
}
