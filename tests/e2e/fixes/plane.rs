//! The control plane: units, flags, components and etcd.

use std::process::Command;

use apicheck_lab::{CA, Cluster, Node};
use apicheck_support::FakeRoot;
use apicheck_support::binary_install::{APISERVER_VARIABLES, ETCD_UNIT};

use super::Scene;
use crate::control_plane::{binary_install, node};

const MANIFESTS: &str = "/etc/kubernetes/manifests";

rows! {
    "flag-invalid: has no host" => fix(an_etcd_url_has_three_slashes),
    "unit-syntax: run together" => fix(a_unit_is_pasted_without_line_ends_or_backslashes),
    "unit-syntax: doubled backslashes" => fix(a_unit_keeps_the_backslashes_of_a_here_document),
    "unit-syntax: UTF-16" => fix(a_unit_is_saved_as_utf16),
    "unit-syntax: two manifests" => fix(a_backup_lies_among_the_manifests),
    "unit-not-enabled: is not enabled" => outage(keepalived_is_disabled_and_was_never_started),
    "unit-not-enabled: is masked" => outage(keepalived_is_masked),
    "port-taken: haproxy holds port 6443" => outage(haproxy_binds_the_apiservers_port),
    "port-taken: holds port 2379" => fix(another_program_binds_etcds_port),
    "component-down: etcd is frozen" => fix(etcd_is_frozen),
    "component-down: has no manifest" => fix(a_manifest_is_moved_out_and_forgotten),
    "etcd-unhealthy: distrusts" => fix(the_apiserver_has_the_wrong_ca_for_etcd),
    "csr-pending" => judgement("whether a request is its node's own; control_plane::csr pastes the approval"),
}

fn an_etcd_url_has_three_slashes() -> Scene {
    let root = FakeRoot::binary_install();
    let variables = APISERVER_VARIABLES.with("http://", "http:///");
    root.write(APISERVER_VARIABLES.path, variables);
    Scene::in_files(root)
}

/// A node on which only files are judged, so that a restart has nothing to do.
fn files_of(node: Node) -> Scene {
    node.define_service("etcd", "exit");
    Scene::on_node(node).options(&["--root", "/"])
}

fn with_etcd_unit(text: String) -> Scene {
    let node = binary_install();
    node.write(ETCD_UNIT.path, text);
    files_of(node).afterwards(|scene| assert_eq!(scene.node().read(ETCD_UNIT.path), ETCD_UNIT.text))
}

fn a_unit_is_pasted_without_line_ends_or_backslashes() -> Scene {
    with_etcd_unit(ETCD_UNIT.text.replacen('\n', " ", 2).replace(" \\", ""))
}

fn a_unit_keeps_the_backslashes_of_a_here_document() -> Scene {
    with_etcd_unit(ETCD_UNIT.text.replace('\\', r"\\"))
}

fn a_unit_is_saved_as_utf16() -> Scene {
    let scene = with_etcd_unit(ETCD_UNIT.text.replace('\n', "\r\n"));
    scene.node().sh(&format!(
        "iconv -t UTF-16 {0} >/run/unit && cat /run/unit >{0}",
        ETCD_UNIT.path
    ));
    scene
}

fn with_apiserver_manifest(paths: &[&str]) -> Scene {
    let node = node();
    let command = "[kube-apiserver, '--etcd-servers=https://etcd:2379']";
    let pod = format!(
        "metadata: {{name: kube-apiserver}}\nspec: {{containers: [{{command: {command}}}]}}\n"
    );
    node.sh(&format!("mkdir -p {MANIFESTS}"));
    paths
        .iter()
        .for_each(|path| node.install(&format!("{MANIFESTS}/{path}"), 0o600, &pod));
    files_of(node).afterwards(|scene| {
        assert_eq!(
            scene.node().sh(&format!("ls {MANIFESTS}")).trim(),
            "kube-apiserver.yaml"
        )
    })
}

fn a_backup_lies_among_the_manifests() -> Scene {
    with_apiserver_manifest(&["kube-apiserver.yaml", "kube-apiserver.yaml.bak"])
}

fn a_manifest_is_moved_out_and_forgotten() -> Scene {
    with_apiserver_manifest(&["../kube-apiserver.yaml"])
}

fn keepalived_is_disabled_and_was_never_started() -> Scene {
    // As after a reboot: nothing has started it.
    let cluster = Cluster::new(1);
    cluster.systemctl("disable keepalived");
    Scene::in_cluster(cluster, 0)
}

fn keepalived_is_masked() -> Scene {
    let cluster = Cluster::new(1).start();
    cluster.systemctl("mask --now keepalived");
    Scene::in_cluster(cluster, 0)
}

/// Writes and enables a unit for a server of the lab, which `systemctl` then starts as it stands.
fn install_service(node: &Node, name: &str, command: &Command) {
    let words = [command.get_program()]
        .into_iter()
        .chain(command.get_args());
    let words: Vec<_> = words.map(|word| word.to_str().unwrap()).collect();
    let path = format!("/etc/systemd/system/{name}.service");
    node.write(
        &path,
        format!(
            "[Service]\nExecStart={}\n[Install]\nWantedBy=multi-user.target\n",
            words.join(" ")
        ),
    );
    node.define_service(name, &format!("exec $(sed -n 's/^ExecStart=//p' {path})"));
    node.systemctl(&format!("enable {name}"));
}

fn haproxy_binds_the_apiservers_port() -> Scene {
    let cluster = Cluster::without_api(1);
    let node = &cluster.nodes[0];
    let etcd = node.etcd(&[]);
    let config = "defaults\n    mode tcp\n    timeout connect 1s\n    timeout client 1m\n    timeout server 1m\n\
        frontend api\n    bind *:6443\n    default_backend apiservers\n\
        backend apiservers\n    server cp1 192.0.2.11:6443 maxconn 4\n    server cp2 192.0.2.12:6443 disabled\n";
    node.write("/etc/haproxy/haproxy.cfg", config);
    node.systemctl("enable --now haproxy");
    node.wait_for("haproxy to listen", || {
        node.sh("ss -Hltn").contains(":6443")
    });
    install_service(node, "kube-apiserver", &node.apiserver_command(&[]));
    node.systemctl("start kube-apiserver");
    node.wait_for("the apiserver to give up", || {
        node.read("/run/lab/log/kube-apiserver")
            .contains("address already in use")
    });
    node.systemctl("start keepalived");
    Scene::in_cluster(cluster, 0).keep(etcd)
}

fn another_program_binds_etcds_port() -> Scene {
    let node = node();
    install_service(&node, "etcd", &node.etcd_command(&[]));
    let other = node.haproxy(
        "defaults\n    mode tcp\nlisten other\n    bind 127.0.0.1:2379\n",
        2379,
    );
    Scene::on_node(node).keep(other).afterwards(|scene| {
        scene
            .node()
            .wait_for("etcd", || scene.node().etcd_is_healthy())
    })
}

fn etcd_is_frozen() -> Scene {
    let node = node();
    let etcd = node.etcd(&[]);
    etcd.freeze();
    Scene::on_node(node).keep(etcd)
}

fn the_apiserver_has_the_wrong_ca_for_etcd() -> Scene {
    let node = node();
    let etcd = node.etcd(&[]);
    let apiserver = node.apiserver_command(&[&format!("--etcd-cafile={CA}")]);
    install_service(&node, "kube-apiserver", &apiserver);
    Scene::on_node(node)
        .keep(etcd)
        .afterwards(|scene| scene.node().wait_ready())
}
