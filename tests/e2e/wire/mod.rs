//! What `explain` hears on the wire, from each node. `fixes/wire.rs` proves the fixes.

mod faults;
mod healthy;

use apicheck_lab::{Cluster, KEEPALIVED_CONF, Node};
use apicheck_support::Report;

/// One way to run VRRP, as an instance of its own with router id `id` and the VIP .ID or ::ID.
struct Mode {
    id: u8,
    is_ipv6: bool,
    /// Statements, in which `PEER` stands for the other node's address.
    settings: &'static str,
}

const MODES: [Mode; 9] = [
    Mode::v4(
        101,
        "authentication {\nauth_type PASS\nauth_pass hunter22\n}",
    ),
    Mode::v4(102, "authentication {\nauth_type AH\nauth_pass hunter22\n}"),
    Mode::v4(103, "version 3"),
    Mode::v4(104, "unicast_peer {\nPEER\n}"),
    Mode::v4(105, "use_vmac"),
    Mode::v4(106, "use_vmac\nvmac_xmit_base\nunicast_peer {\nPEER\n}"),
    Mode::v6(107, ""),
    Mode::v6(108, "unicast_peer {\nPEER\n}"),
    Mode::v6(109, "use_vmac"),
];

impl Mode {
    const fn v4(id: u8, settings: &'static str) -> Self {
        let is_ipv6 = false;
        Self {
            id,
            is_ipv6,
            settings,
        }
    }

    const fn v6(id: u8, settings: &'static str) -> Self {
        let is_ipv6 = true;
        Self {
            id,
            is_ipv6,
            settings,
        }
    }

    fn address(&self, host: u8) -> String {
        if self.is_ipv6 {
            format!("2001:db8::{host}")
        } else {
            format!("192.0.2.{host}")
        }
    }

    /// The instance on cp1 or cp2.
    fn block(&self, number: u8) -> String {
        let (id, vip) = (self.id, self.address(self.id));
        let mut settings = self.settings.replace("PEER", &self.address(13 - number));
        if self.settings.contains("PEER") {
            settings += &format!("\nunicast_src_ip {}", self.address(10 + number));
        }
        format!(
            "vrrp_instance i{id} {{\ninterface eth0\nvirtual_router_id {id}\npriority {}\n{settings}\n\
             virtual_ipaddress {{\n{vip}\n}}\ntrack_script {{\nchk\n}}\n}}\n",
            104 - number
        )
    }
}

/// Two nodes that run every mode beside the usual instance, with cp1 as the master of all.
fn cluster_in_every_mode() -> Cluster {
    let cluster = Cluster::new(2);
    for (node, number) in cluster.nodes.iter().zip(1..) {
        node.sh(&format!(
            "ip address add 2001:db8::1{number}/64 dev eth0 nodad"
        ));
        // Otherwise an IPv6 instance's virtual interface answers ARP for the node's own address.
        node.sh("echo 1 >/proc/sys/net/ipv4/conf/all/arp_ignore");
        let blocks: String = MODES.iter().map(|mode| mode.block(number)).collect();
        node.write(KEEPALIVED_CONF, node.read(KEEPALIVED_CONF) + &blocks);
    }
    let cluster = cluster.start();
    wait_for_modes(&cluster.nodes[0], MODES.len());
    wait_for_modes(&cluster.nodes[1], 0);
    cluster
}

/// Waits until a node holds the VIPs of this many modes.
fn wait_for_modes(node: &Node, count: usize) {
    node.wait_for(&format!("{count} VIPs"), || {
        let addresses = node.sh("ip -brief address");
        let held = MODES
            .iter()
            .filter(|mode| addresses.contains(&format!(" {}/", mode.address(mode.id))));
        held.count() == count
    });
}

#[track_caller]
fn assert_quiet(report: &Report) {
    assert!(report.exit == 0 && report.chains().is_empty(), "{report}");
}
