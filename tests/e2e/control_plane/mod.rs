//! `explain` against real etcd, Kubernetes and systemd: what it flags breaks, and its fixes work.

mod chains;
mod csr;
mod etcd;
mod kubeadm;
mod members;
mod systemd;
mod units;

use std::process::Command;

use apicheck::node::root::Root;
use apicheck::node::source::Sources;
use apicheck::node::systemd::service::Service;
use apicheck_lab::{APICHECK, CA, KEEPALIVED_CONF, Node, VIP, program};
use apicheck_support::Report;
use apicheck_support::binary_install::FILES;

/// A node with kubeadm's certificates, whose keepalived config runs the check anonymously.
pub fn node() -> Node {
    let node = Node::new();
    node.install_pki();
    configure_check(&node, &format!("--ca {CA}"));
    node
}

/// Unless the options say otherwise, the check is patient enough for a starved machine.
fn configure_check(node: &Node, options: &str) {
    let timeout = if options.contains("--timeout") {
        ""
    } else {
        " --timeout 9s"
    };
    let config = format!(
        "global_defs {{\n enable_script_security\n script_user root\n}}\n\
         vrrp_script api {{\n script \"{APICHECK} {options}{timeout}\"\n interval 10\n weight -20\n}}\n\
         vrrp_instance api {{\n interface eth0\n virtual_router_id 51\n priority 100\n\
         virtual_ipaddress {{\n {VIP}\n }}\n\
         track_script {{\n api\n }}\n}}\n"
    );
    node.write(KEEPALIVED_CONF, config);
}

/// A [`node`] with the files of the sound binary install, and nothing running.
pub fn binary_install() -> Node {
    let node = node();
    for file in FILES {
        node.write(file.path, file.text);
    }
    for name in ["etcd", "kube-apiserver"] {
        let real = program(name);
        node.sh(&format!("ln -sf {} /usr/local/bin/{name}", real.display()));
        node.sh(&format!("systemctl --root=/ enable {name}"));
    }
    node
}

fn explain(node: &Node) -> Report {
    node.apicheck(&["explain", "--json", "--listen", "0"])
        .report()
}

/// A unit of the node as we read it. The tests in [`systemd`] hold that reading to systemd's.
fn read_unit(node: &Node, name: &str) -> Service {
    let root = Root::at(node.path("/"));
    let units = apicheck::node::systemd::units::load(&root, &[name], &mut Sources::default());
    let unit = units
        .into_iter()
        .find(|unit| unit.name == format!("{name}.service"));
    unit.expect("the unit").service
}

/// What systemd would run for a unit, with `first` before its own arguments.
pub fn unit_command(node: &Node, name: &str, first: &[&str]) -> Command {
    let service = read_unit(node, name);
    let mut command = Command::new(&*service.argv[0]);
    command
        .env_clear()
        .args(first)
        .args(service.argv[1..].iter().map(|word| &**word));
    for variable in &service.variables {
        if let Some(value) = &variable.value {
            command.env(&*variable.name, &**value);
        }
    }
    command
}
