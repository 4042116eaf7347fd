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
use apicheck_support::binary_install::FILES;
use apicheck_support::{Finding, Report, Severity};

/// Starts a program where it sees none of the node's processes, as in a container.
const CONTAINED: &str = "unshare --pid --fork --mount-proc";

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
    explain_under(node, "")
}

/// What `explain` says when this command starts it, less that keepalived has never been started.
fn explain_under(node: &Node, launcher: &str) -> Report {
    let script =
        format!("exec {launcher} {APICHECK} explain --json --listen 0 --config {KEEPALIVED_CONF}");
    let mut report = node.run(Command::new("sh").args(["-c", &script])).report();
    let never_started =
        |finding: &Finding| finding.is("keepalived-down") && finding.severity == Severity::Warning;
    if let Some(index) = report.findings.iter().position(never_started) {
        assert!(report.findings.remove(index).effects.is_empty());
        let causes = report
            .findings
            .iter_mut()
            .filter_map(|finding| finding.caused_by.as_mut());
        causes
            .filter(|cause| **cause > index)
            .for_each(|cause| *cause -= 1);
    }
    report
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
