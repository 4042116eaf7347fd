//! The facts of the `service` area, and their observers. Nothing here judges or words anything.

pub(crate) mod balancer;
pub(crate) mod certificates;
pub(crate) mod complaints;
pub(crate) mod control_plane;
pub(crate) mod dial;
pub(crate) mod endpoint;

use self::balancer::BalancerFacts;
use self::certificates::SeenCertificate;
use self::complaints::ServiceComplaints;
use self::control_plane::ControlPlane;
use self::endpoint::EndpointFacts;

#[derive(Debug, Default)]
pub(crate) struct ServiceFacts {
    pub(crate) endpoint: EndpointFacts,
    pub(crate) balancer: Option<BalancerFacts>,
    pub(crate) control_plane: ControlPlane,
    pub(crate) complaints: ServiceComplaints,
    /// Every certificate that was seen, once for each place.
    pub(crate) certificates: Vec<SeenCertificate>,
}

impl ServiceFacts {
    /// Whether a component, an endpoint, a backend or a member of etcd was seen to fail.
    pub(crate) fn has_failure(&self) -> bool {
        let mut etcd = self.control_plane.etcd.endpoints.iter();
        let mut backends = self.balancer.iter().flat_map(|balancer| &balancer.backends);
        self.control_plane
            .states
            .iter()
            .any(|state| state.is_stopped)
            || etcd.any(|endpoint| {
                !endpoint.health.serves_reads() || endpoint.lost_members().next().is_some()
            })
            || self
                .endpoint
                .all
                .iter()
                .any(|endpoint| endpoint.failing().is_some())
            || backends.any(|backend| backend.fails())
    }
}
