//! The healthy cluster with which a trial starts.

use std::{env, fmt};

use apicheck_lab::{APICHECK, CA, Cluster, KEEPALIVED_CONF, Node, VIP};
use apicheck_support::{Authority, Pair};
use fastrand::Rng;

/// The addresses of `cp1`, `cp2` and `cp3`.
pub const NODES: [&str; 3] = ["192.0.2.11", "192.0.2.12", "192.0.2.13"];

/// What the service `api` reads: `LISTEN`, `CERTIFICATE` and `STATE`.
pub const API_SETTINGS: &str = "/etc/default/api";

/// The values of `CERTIFICATE` other than the one in use at first.
pub const SPARE_CERTIFICATES: [&str; 4] = ["renewed", "expired", "without-vip", "other-ca"];

/// The copy of the binary that runs `explain`. A change may spoil the one that keepalived runs.
pub const EXPLAIN: &str = "/usr/local/bin/apicheck";

const CERTIFICATE_DIRECTORY: &str = "/etc/api";

/// The choices that real clusters differ in.
#[derive(Clone, Copy)]
pub struct Site {
    pub has_haproxy: bool,
    is_unicast: bool,
    has_vmac: bool,
    vrrp_version: u8,
}

impl Site {
    pub fn draw(random: &mut Rng) -> Self {
        let is_unicast = random.u8(..3) == 0;
        Self {
            has_haproxy: random.u8(..3) == 0,
            is_unicast,
            has_vmac: random.u8(..5) == 0 && !is_unicast,
            vrrp_version: random.u8(2..=3),
        }
    }

    /// The port of the VIP that clients use.
    pub fn port(self) -> u16 {
        if self.has_haproxy { 8443 } else { 6443 }
    }

    /// What serves the clients on each node.
    pub fn services(self) -> &'static [&'static str] {
        if self.has_haproxy {
            &["api", "haproxy"]
        } else {
            &["api"]
        }
    }

    /// keepalived.conf of the node with this index.
    pub fn config(self, index: usize) -> String {
        let target = if self.has_haproxy {
            "--url http://127.0.0.1:8404/apiservers".to_owned()
        } else {
            format!("--ca {CA}")
        };
        let mut options = format!("    version {}\n", self.vrrp_version);
        if self.has_vmac {
            options += "    use_vmac\n";
        }
        if self.is_unicast {
            options += &format!("    unicast_src_ip {}\n    unicast_peer {{\n", NODES[index]);
            for peer in NODES.iter().filter(|&&peer| peer != NODES[index]) {
                options += &format!("        {peer}\n");
            }
            options += "    }\n";
        }
        let priority = 103 - index;
        format!(
            "\
global_defs {{
    enable_script_security
    script_user root
}}
vrrp_script apicheck {{
    script \"{APICHECK} {target} --timeout 3s --state-file /run/apicheck/api.state\"
    interval 2
    timeout 4
    fall 2
    rise 1
    weight -20
}}
vrrp_instance api {{
    state BACKUP
    interface eth0
    virtual_router_id 51
    priority {priority}
    advert_int 1
{options}    virtual_ipaddress {{
        {VIP}/24
    }}
    track_script {{
        apicheck
    }}
}}
"
        )
    }

    /// Starts the cluster, and waits until `cp1` serves the VIP.
    pub fn start(self) -> Cluster {
        let mut cluster = Cluster::without_api(3).with_router();
        let ca = Authority::new("kubernetes");
        cluster.trust(&ca);
        for node in &cluster.nodes {
            start_api(node, &ca);
        }
        if self.has_haproxy {
            cluster = cluster.behind_haproxy();
        }
        for (index, node) in cluster.nodes.iter().enumerate() {
            node.write(KEEPALIVED_CONF, self.config(index));
            node.sh(&format!(
                "install -d /run/apicheck; cp {APICHECK} {EXPLAIN}"
            ));
        }
        cluster.start()
    }
}

fn start_api(node: &Node, ca: &Authority) {
    let names = [VIP, "kubernetes", NODES[0], NODES[1], NODES[2]];
    let issue = |ca: &Authority, names, days| ca.issue("kube-apiserver", names, days);
    let spares = [
        issue(ca, &names, -1..730),
        issue(ca, &names, -366..-1),
        issue(ca, &names[1..], -1..365),
        issue(&Authority::new("kubernetes"), &names, -1..365),
    ];
    let write = |name: &str, pair: &Pair| {
        let stem = format!("{CERTIFICATE_DIRECTORY}/{name}");
        node.write(&format!("{stem}.crt"), &pair.certificate);
        node.install(&format!("{stem}.key"), 0o600, &pair.key);
    };
    write("first", &issue(ca, &names, -1..365));
    for (name, pair) in SPARE_CERTIFICATES.iter().zip(&spares) {
        write(name, pair);
    }

    node.write(
        API_SETTINGS,
        "LISTEN=0.0.0.0:6443\nCERTIFICATE=first\nSTATE=ready\n",
    );
    let program = env::current_exe().expect("this program's path");
    let script = format!(
        ". {API_SETTINGS}\nexec '{}' stand-in $LISTEN {CERTIFICATE_DIRECTORY}/$CERTIFICATE $STATE",
        program.display()
    );
    node.define_service("api", &script);
    node.systemctl("start api");
}

impl fmt::Display for Site {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let layout = if self.has_haproxy {
            "haproxy"
        } else {
            "direct"
        };
        let adverts = if self.is_unicast {
            "unicast"
        } else {
            "multicast"
        };
        let vmac = if self.has_vmac { ", use_vmac" } else { "" };
        write!(f, "{layout}, {adverts}, VRRP {}{vmac}", self.vrrp_version)
    }
}
