//! A ready-made cluster whose VIP works.

use std::io::Write;
use std::net::{SocketAddr, TcpListener};
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use apicheck_support::{Authority, Clients, Request, Server, reply};

use crate::{
    APICHECK, CA, Daemon, Exchange, GATEWAY, KEEPALIVED_CONF, LARGE_BYTES, LARGE_PATH, Network,
    Node, Router, Traffic, VIP, program, shipped, vip_holders,
};

/// The number of the host from which the VIP is tried.
const CLIENT: u8 = 9;

/// The nodes `cp1`, `cp2`, ... with an API on port 6443, and a client on the same network.
///
/// Each has [`Cluster::config`], with priorities 103, 102, ..., and [`Node::install_systemctl`].
pub struct Cluster {
    /// Their network, for adding other hosts.
    pub network: Network,
    /// `cp1` first.
    pub nodes: Vec<Node>,
    /// A host that runs nothing.
    pub client: Node,
    /// The port of the VIP that clients use.
    pub port: u16,
    /// etcd and then kube-apiserver of each node in turn, if they are real.
    pub servers: Vec<Daemon>,
    /// The nodes' gateway and a client behind it, after [`Cluster::with_router`].
    router: Option<Router>,
    /// Whether each stand-in API is ready.
    readiness: Vec<Arc<AtomicBool>>,
}

impl Cluster {
    /// A cluster with a stand-in API on each node, which costs next to nothing.
    /// keepalived is enabled and not yet started.
    pub fn new(size: u8) -> Self {
        let mut cluster = Self::without_api(size);
        let ca = Authority::new("kubernetes");
        let names = ["kubernetes", VIP, "192.0.2.11", "192.0.2.12", "192.0.2.13"];
        let pair = ca.issue("kube-apiserver", &names, -1..365);
        cluster.trust(&ca);
        for node in &cluster.nodes {
            let is_ready = Arc::new(AtomicBool::new(true));
            cluster.readiness.push(is_ready.clone());
            let listener =
                node.in_network(|| TcpListener::bind("0.0.0.0:6443").expect("port 6443"));
            Server::https_on(listener, &pair, Clients::Any, move |request, stream| {
                answer_as_api(is_ready.load(Ordering::Relaxed), request, stream);
            });
        }
        cluster
    }

    /// Like [`Self::new`], with a real etcd and kube-apiserver on each node.
    pub fn with_apiservers(size: u8, flags: &[&str]) -> Self {
        let mut cluster = Self::without_api(size);
        for node in &cluster.nodes {
            cluster.servers.push(node.etcd(&[]));
            cluster
                .servers
                .push(node.spawn(node.apiserver_command(flags)));
        }
        cluster.nodes.iter().for_each(Node::wait_ready);
        cluster
    }

    /// Like [`Self::new`], with no API and nothing of Kubernetes.
    pub fn without_api(size: u8) -> Self {
        let network = Network::new();
        let nodes: Vec<Node> = (1..=size).map(|number| network.node(number)).collect();
        for node in &nodes {
            node.write(KEEPALIVED_CONF, Self::config(104 - node.number()));
            node.systemctl("enable keepalived");
        }
        Self {
            client: network.node(CLIENT),
            network,
            nodes,
            port: 6443,
            servers: Vec::new(),
            router: None,
            readiness: Vec::new(),
        }
    }

    /// Gives each node this CA's certificate, and a kubeconfig that names the VIP.
    pub fn trust(&self, ca: &Authority) {
        for node in &self.nodes {
            node.write(CA, ca.pem());
            node.write("/etc/kubernetes/admin.conf", kubeconfig());
        }
    }

    /// The command of the check in [`Self::config`].
    pub fn check_command() -> String {
        format!("{APICHECK} --ca {CA} --timeout 9s")
    }

    /// A sound config, whose check is patient enough for a starved machine.
    pub fn config(priority: u8) -> String {
        let command = Self::check_command();
        format!(
            "\
global_defs {{
    enable_script_security
    script_user root
}}
vrrp_script chk {{
    script \"{command}\"
    interval 2
    timeout 10
    weight -20
}}
vrrp_instance api {{
    state BACKUP
    interface eth0
    virtual_router_id 51
    priority {priority}
    advert_int 1
    virtual_ipaddress {{
        {VIP}/24
    }}
    track_script {{
        chk
    }}
}}
"
        )
    }

    /// Starts the shipped haproxy on each node, checks its monitor, and sends clients to port 8443.
    pub fn behind_haproxy(mut self) -> Self {
        self.port = 8443;
        for node in &self.nodes {
            node.write("/etc/haproxy/haproxy.cfg", shipped("haproxy/haproxy.cfg"));
            for absent in self.nodes.len() + 1..=3 {
                let line = format!("    server cp{absent} 192.0.2.1{absent}:6443\n");
                node.edit("/etc/haproxy/haproxy.cfg", &line, "");
            }
            let monitor = "--url http://127.0.0.1:8404/apiservers";
            node.edit(KEEPALIVED_CONF, &format!("--ca {CA}"), monitor);
            node.sh(&format!(
                "sed -i 's/{VIP}:6443/{VIP}:8443/' /etc/kubernetes/*.conf"
            ));
            node.systemctl("enable --now haproxy");
        }
        self
    }

    /// Adds a router, which is every node's default gateway, and a client behind it.
    pub fn with_router(mut self) -> Self {
        self.router = Some(self.network.router());
        for node in self.nodes.iter().chain([&self.client]) {
            node.sh(&format!("ip route add default via {GATEWAY}"));
        }
        self
    }

    /// What [`Self::with_router`] added.
    #[track_caller]
    pub fn router(&self) -> &Router {
        self.router.as_ref().expect("a cluster with a router")
    }

    /// Has a host keep trying the VIP. Only a stand-in API answers a large exchange.
    pub fn traffic(&self, host: &Node, exchange: Exchange) -> Traffic {
        let server = SocketAddr::new(VIP.parse().expect("an address"), self.port);
        Traffic::start(host, server, &self.nodes[0].read(CA), exchange)
    }

    /// Replaces the first `old` in keepalived's config on every node, with no reload.
    #[track_caller]
    pub fn edit_configs(&self, old: &str, new: &str) {
        for node in &self.nodes {
            node.edit(KEEPALIVED_CONF, old, new);
        }
    }

    /// Runs `systemctl` with these words on every node.
    #[track_caller]
    pub fn systemctl(&self, words: &str) {
        for node in &self.nodes {
            node.systemctl(words);
        }
    }

    /// Starts keepalived, and waits until `cp1` alone holds the VIP and it serves the client.
    #[track_caller]
    pub fn start(self) -> Self {
        self.systemctl("start keepalived");
        self.nodes[0].wait_for("the VIP to work on cp1", || {
            self.holders() == ["cp1"] && self.vip_works()
        });
        self
    }

    /// Has the stand-in API of a node answer 200, or 500 as a draining apiserver does.
    pub fn set_ready(&self, index: usize, is_ready: bool) {
        self.readiness[index].store(is_ready, Ordering::Relaxed);
    }

    /// The names of the nodes that hold the VIP now.
    pub fn holders(&self) -> Vec<String> {
        vip_holders(&self.nodes.iter().collect::<Vec<_>>())
    }

    /// Whether one node holds the VIP, and curl on the client gets `/readyz` through it, verified.
    /// With a router, so must the client behind it.
    pub fn vip_works(&self) -> bool {
        let far_client = self.router.as_ref().map(|router| &router.client);
        let mut clients = [&self.client].into_iter().chain(far_client);
        self.holders().len() == 1 && clients.all(|client| self.vip_works_from(client))
    }

    /// Whether curl on this host gets `/readyz` through the VIP, verified.
    pub fn vip_works_from(&self, client: &Node) -> bool {
        let url = format!("https://{VIP}:{}/readyz", self.port);
        let mut curl = Command::new("sh");
        let script = "PATH=$PATH:/usr/sbin:/sbin; ip neighbour flush all; cat >/run/ca.crt
                      exec \"$0\" -q --fail --max-time 2 --cacert /run/ca.crt \"$1\"";
        curl.env_clear()
            .args(["-c", script])
            .arg(program("curl"))
            .arg(url);
        let ca = self.nodes[0].read(CA);
        client.feed(&mut curl, ca.as_bytes()).code == 0
    }
}

/// Answers as a stand-in API does. One that is not ready answers as a draining apiserver.
pub fn answer_as_api(is_ready: bool, request: &Request, stream: &mut dyn Write) {
    if !is_ready {
        reply(500, "[-]shutdown failed: reason withheld\n")(request, stream);
    } else if request.head.starts_with(&format!("GET {LARGE_PATH} ")) {
        reply(200, &"x".repeat(LARGE_BYTES))(request, stream);
    } else {
        reply(200, "ok")(request, stream);
    }
}

/// A kubeconfig that names the VIP, and has no credential.
fn kubeconfig() -> String {
    format!(
        "\
apiVersion: v1
kind: Config
current-context: lab
contexts:
- name: lab
  context: {{cluster: lab, user: lab}}
clusters:
- name: lab
  cluster:
    certificate-authority: {CA}
    server: https://{VIP}:6443
users:
- name: lab
  user: {{}}
"
    )
}
