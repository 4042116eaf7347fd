//! A LAN between nodes, with no route to anywhere else.

use std::fs;
use std::process::Command;
use std::sync::Arc;

use crate::namespaces::Namespaces;
use crate::{APICHECK, Node, binary, program};

/// The address that the lab's certificates and the shipped configs give to keepalived.
pub const VIP: &str = "192.0.2.100";

/// A bridge for 192.0.2.0/24, in a namespace of its own.
#[derive(Clone)]
pub struct Network {
    switch: Arc<Namespaces>,
}

impl Network {
    /// A network with no node yet.
    #[expect(clippy::new_without_default, reason = "it starts processes")]
    pub fn new() -> Self {
        let network = Self {
            switch: Arc::new(Namespaces::new("", "")),
        };
        network.ip("link add br0 up type bridge mcast_snooping 0");
        network
    }

    /// Adds the node `cpN`, with 192.0.2.(10 + N) on `eth0`. The certificates cover 1 to 3.
    pub fn node(&self, number: u8) -> Node {
        let node = self.host(&format!("cp{number}"), &format!("192.0.2.{}", 10 + number));
        node.install(APICHECK, 0o755, fs::read(binary()).expect("the binary"));
        node.install_keepalived_build_options();
        node
    }

    /// Adds a host with this address on `eth0`, and without the binary under test.
    pub fn host(&self, name: &str, address: &str) -> Node {
        let node = Node::isolated(name, address, self.clone());
        self.plug_in(&node, "eth0", address);
        node
    }

    /// Gives a host an interface on this network. The switch's port has the host's name.
    ///
    /// With one segment to a packet, frames have their real size, and an MTU has its real effect.
    pub(crate) fn plug_in(&self, node: &Node, interface: &str, address: &str) {
        let (name, pid) = (node.name(), node.pid());
        self.ip(&format!(
            "link add name {name} up master br0 type veth peer name {interface} netns {pid}"
        ));
        node.sh(&format!(
            "ip address add {address}/24 dev {interface}; ip link set {interface} gso_max_segs 1 up"
        ));
        node.wait_for("the interface to come up", || {
            node.read(&format!("/sys/class/net/{interface}/operstate")) == "up\n"
        });
    }

    /// Has the switch drop the frames that an nft expression matches, such as `ip protocol 112`.
    pub fn drop_frames(&self, matching: &str) {
        self.run("nft", "add table bridge lab");
        self.run(
            "nft",
            "add chain bridge lab forward { type filter hook forward priority 0 ; }",
        );
        self.run(
            "nft",
            &format!("add rule bridge lab forward {matching} drop"),
        );
    }

    /// Undoes [`Self::drop_frames`].
    pub fn pass_all_frames(&self) {
        self.run("nft", "delete table bridge lab");
    }

    /// Pulls out a node's cable.
    pub fn unplug(&self, node: &Node) {
        self.ip(&format!("link set {} down", node.name()));
    }

    /// Runs `ip` on the switch. `link set cp1 mtu 1300` has that node's port lose large frames.
    pub fn ip(&self, arguments: &str) {
        self.run("ip", arguments);
    }

    fn run(&self, name: &str, arguments: &str) {
        let mut command = Command::new(program(name));
        command.args(arguments.split(' '));
        let status = self.switch.enter(&["net"], || command.status());
        assert!(status.expect(name).success(), "{name} {arguments} failed");
    }
}

impl Node {
    /// Has the firewall silently drop whatever this node sends to a TCP port, its own included.
    pub fn drop_packets_to(&self, port: u16) {
        self.drop_packets("output", &format!("tcp dport {port}"));
    }

    /// Has the firewall drop what an nft expression matches, on the hook `input` or `output`.
    pub fn drop_packets(&self, hook: &str, matching: &str) {
        self.sh(&format!(
            "nft 'add table inet lab
                  add chain inet lab {hook} {{ type filter hook {hook} priority 0; }}
                  add rule inet lab {hook} {matching} drop'"
        ));
    }

    /// Undoes [`Self::drop_packets`].
    pub fn clear_firewall(&self) {
        self.sh("nft delete table inet lab");
    }
}

/// The names of the nodes that hold [`VIP`] now.
pub fn vip_holders(nodes: &[&Node]) -> Vec<String> {
    let holders = nodes.iter().filter(|node| node.holds(VIP));
    holders.map(|node| node.name()).collect()
}

/// Waits until `holder`, and no other of `nodes`, holds [`VIP`].
#[track_caller]
pub fn wait_for_vip(holder: &Node, nodes: &[&Node]) {
    holder.wait_for("the VIP to be on this node alone", || {
        vip_holders(nodes) == [holder.name()]
    });
}
