//! A gateway on the nodes' network, and a client behind it.

use crate::{Network, Node};

/// The router's address on the nodes' network.
pub const GATEWAY: &str = "192.0.2.1";

/// The network behind the router.
pub const FAR_SUBNET: &str = "198.51.100.0/24";

const FAR_GATEWAY: &str = "198.51.100.1";
const FAR_CLIENT: &str = "198.51.100.19";

/// A router between the nodes' network and [`FAR_SUBNET`].
pub struct Router {
    /// The router itself: [`GATEWAY`] on `eth0`, and the far network on `eth1`.
    pub gateway: Node,
    /// A host behind it, 198.51.100.19, which runs nothing.
    pub client: Node,
}

impl Network {
    /// Adds a router. A node reaches the far client once it has a route by [`GATEWAY`].
    pub fn router(&self) -> Router {
        let gateway = self.host("gateway", GATEWAY);
        let far_network = Self::new();
        far_network.plug_in(&gateway, "eth1", FAR_GATEWAY);
        gateway.sh("echo 1 >/proc/sys/net/ipv4/ip_forward");
        let client = far_network.host("far", FAR_CLIENT);
        client.sh(&format!("ip route add default via {FAR_GATEWAY}"));
        Router { gateway, client }
    }
}
