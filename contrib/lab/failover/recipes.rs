//! The ways to run a VIP that are compared, each moved to an address and ports of its own.

use std::fs;
use std::net::SocketAddr;
use std::process::Command;

use apicheck_lab::{Daemon, Node, VIP, program};

use super::clients::is_ok;
use crate::in_tree;

pub struct Recipe {
    pub name: &'static str,
    /// Where its configs are; `None` for the one in kubeadm's high-availability guide.
    directory: Option<&'static str>,
}

const fn recipe(name: &'static str, directory: &'static str) -> Recipe {
    let directory = Some(directory);
    Recipe { name, directory }
}

pub static RECIPES: [Recipe; 6] = [
    Recipe {
        name: "kubeadm",
        directory: None,
    },
    recipe("0.2.0-direct", "tests/released/0.2.0/direct"),
    recipe("0.2.0-haproxy", "tests/released/0.2.0/haproxy"),
    recipe("direct", "keepalived/direct"),
    recipe("unicast", "keepalived/unicast"),
    recipe("haproxy", "keepalived/haproxy"),
];

impl Recipe {
    /// Whether the targets apply to it.
    pub fn is_shipped(&self) -> bool {
        self.directory
            .is_some_and(|path| path.starts_with("keepalived/"))
    }

    fn file(&self, name: &str) -> Option<String> {
        fs::read_to_string(in_tree(self.directory?).join(name)).ok()
    }

    fn keepalived_conf(&self, node: &Node, index: usize) -> String {
        let Some(config) = self.file("keepalived.conf") else {
            let script = "/etc/keepalived/check_apiserver.sh";
            node.install(script, 0o755, include_str!("../curl-check.sh"));
            let (state, priority) = if index == 0 {
                ("MASTER", 101)
            } else {
                ("BACKUP", 100)
            };
            return format!(
                "vrrp_script check {{\n script {script}\n interval 3\n weight -2\n fall 10\n rise 2\n}}
                 vrrp_instance api {{\n state {state}\n interface eth0\n virtual_router_id 51
                 priority {priority}\n virtual_ipaddress {{\n {VIP}\n }}
                 track_script {{\n check\n }}\n}}\n"
            );
        };
        node.adopt_config(&config)
    }
}

/// One recipe at work on the three nodes.
pub struct Group {
    pub recipe: &'static Recipe,
    pub keepaliveds: Vec<Daemon>,
    haproxies: Vec<Daemon>,
    nodes: [Node; 3],
    /// What sets its VIP, router id and ports apart from the other groups'.
    number: u16,
}

impl Group {
    pub fn start(recipe: &'static Recipe, number: u16, nodes: &[Node; 3]) -> Self {
        let mut group = Self {
            recipe,
            keepaliveds: Vec::new(),
            haproxies: Vec::new(),
            nodes: nodes.clone(),
            number,
        };
        for (index, node) in nodes.iter().enumerate() {
            if let Some(config) = recipe.file("haproxy.cfg") {
                group.haproxies.push(group.haproxy(node, &config));
            }
            let config = recipe.keepalived_conf(node, index);
            group.keepaliveds.push(group.keepalived(node, &config));
        }
        group
    }

    /// Where clients connect.
    pub fn address(&self) -> SocketAddr {
        let port = if self.haproxies.is_empty() {
            6443
        } else {
            8443 + self.number
        };
        SocketAddr::new(self.vip().parse().expect("an address"), port)
    }

    /// The indexes of the nodes that hold the VIP.
    pub fn holders(&self) -> Vec<usize> {
        (0..3)
            .filter(|&index| self.nodes[index].holds(&self.vip()))
            .collect()
    }

    pub fn has_moved(&self) -> bool {
        self.holders() != [0]
    }

    /// Whether this node's haproxy, if the recipe has one, thinks all three apiservers ready.
    pub fn has_every_backend(&self, index: usize) -> bool {
        let address = SocketAddr::from(([127, 0, 0, 1], 8500 + self.number));
        self.haproxies.is_empty() || self.nodes[index].in_network(|| is_ok(address, "GET /", ""))
    }

    fn vip(&self) -> String {
        format!("192.0.2.{}", 100 + self.number)
    }

    fn set_apart(&self, config: &str) -> String {
        let number = self.number;
        config
            .replace(VIP, &self.vip())
            .replace(
                "virtual_router_id 51",
                &format!("virtual_router_id {}", 51 + number),
            )
            .replace(":8443", &format!(":{}", 8443 + number))
            .replace(":8404", &format!(":{}", 8404 + number))
            .replace(".state", &format!("-{number}.state"))
    }

    fn keepalived(&self, node: &Node, config: &str) -> Daemon {
        let stem = format!("/run/lab/keepalived-{}", self.number);
        node.write(&format!("{stem}.conf"), self.set_apart(config));
        let mut command = node.keepalived_command();
        command.args([
            "--vrrp".to_owned(),
            format!("--use-file={stem}.conf"),
            format!("--pid={stem}.pid"),
            format!("--vrrp_pid={stem}-vrrp.pid"),
        ]);
        node.spawn(command)
    }

    /// `balance first` puts every client on the node that will fail, which is the worst case.
    fn haproxy(&self, node: &Node, config: &str) -> Daemon {
        let path = format!("/run/lab/haproxy-{}.cfg", self.number);
        let config = self
            .set_apart(config)
            .replace("balance leastconn", "balance first");
        let monitor = format!(
            "frontend lab\n mode http\n bind 127.0.0.1:{}\n monitor-uri /
             monitor fail if {{ nbsrv(apiservers) lt 3 }}\n",
            8500 + self.number
        );
        node.write(&path, config + &monitor);
        let mut command = Command::new(program("haproxy"));
        command.args(["-db", "-f", &path]);
        node.spawn(command)
    }
}
