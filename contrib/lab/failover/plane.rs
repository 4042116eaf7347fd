//! Three nodes with one etcd cluster, each with an apiserver that uses its own member.

use std::process::Command;

use apicheck_lab::{Daemon, Network, Node, program};

use super::clients::{TOKEN, Ticker};
use super::recipes::{Group, Recipe};

const TOKEN_FILE: &str = "/etc/kubernetes/tokens.csv";

pub struct Plane {
    pub groups: Vec<Group>,
    /// Processes that only keep a core busy.
    pub burners: Vec<Daemon>,
    _ticker: Ticker,
    pub apiservers: [Daemon; 3],
    pub etcds: [Daemon; 3],
    pub nodes: [Node; 3],
    pub client: Node,
    pub network: Network,
}

impl Plane {
    pub fn start(recipes: &[&'static Recipe]) -> Self {
        let network = Network::new();
        let nodes = [1, 2, 3].map(|number| network.node(number));
        let client = network.node(9);
        client.install_pki();
        let peer_url = |node: &Node| format!("http://{}:2380", node.address());
        let members = nodes
            .each_ref()
            .map(|node| format!("{}={}", node.name(), peer_url(node)));
        let etcds = nodes.each_ref().map(|node| {
            node.spawn(node.etcd_command(&[
                &format!("--name={}", node.name()),
                &format!("--listen-peer-urls={}", peer_url(node)),
                &format!("--initial-advertise-peer-urls={}", peer_url(node)),
                &format!("--initial-cluster={}", members.join(",")),
            ]))
        });
        let apiservers = nodes.each_ref().map(|node| {
            node.wait_for("etcd to be healthy", || node.etcd_is_healthy());
            node.write(TOKEN_FILE, format!("{TOKEN},lab,lab,system:masters\n"));
            node.apiserver(&[&format!("--token-auth-file={TOKEN_FILE}")])
        });
        let groups = recipes.iter().zip(0..);
        Self {
            groups: groups
                .map(|(recipe, number)| Group::start(recipe, number, &nodes))
                .collect(),
            burners: Vec::new(),
            _ticker: Ticker::start(&nodes[2]),
            apiservers,
            etcds,
            nodes,
            client,
            network,
        }
    }

    /// Waits until all is well and the first node has every VIP. The third leads etcd, so that a
    /// fault of the first is not an election as well.
    pub fn settle(&self) {
        self.nodes.iter().for_each(Node::wait_ready);
        self.make_leader(2);
        self.nodes[0].wait_for("every VIP and backend to be back", || {
            let is_whole = |group: &Group| (0..3).all(|index| group.has_every_backend(index));
            self.groups
                .iter()
                .all(|group| !group.has_moved() && is_whole(group))
        });
    }

    pub fn make_leader(&self, index: usize) {
        let wanted = &self.nodes[index];
        wanted.wait_for("this member to lead etcd", || {
            // The endpoint, its member's id, version and size, and whether it leads.
            let status = etcdctl(wanted, &["endpoint", "status"]);
            let [_, id, _, _, leads, ..] = status.split(", ").collect::<Vec<_>>()[..] else {
                return false;
            };
            if leads != "true" {
                // Only the leader takes this request.
                for node in &self.nodes {
                    etcdctl(node, &["move-leader", id]);
                }
            }
            leads == "true"
        });
    }
}

fn etcdctl(node: &Node, arguments: &[&str]) -> String {
    let mut command = Command::new(program("etcdctl"));
    command.args([
        "--endpoints=https://127.0.0.1:2379",
        "--cacert=/etc/kubernetes/pki/etcd/ca.crt",
        "--cert=/etc/kubernetes/pki/etcd/healthcheck-client.crt",
        "--key=/etc/kubernetes/pki/etcd/healthcheck-client.key",
    ]);
    node.run(command.args(arguments)).stdout
}
