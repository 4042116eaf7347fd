//! Upgrading from the previous release: its packages under a running keepalived, its configs and
//! its state files.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use apicheck_lab::{APICHECK, Cluster, KEEPALIVED_CONF, Node, binary};
use apicheck_support::State;

use super::in_tree;

const STATE: &str = "/run/apicheck/haproxy.state";
const PROBE: &str = "--url http://127.0.0.1:8404/apiservers --timeout 50s";
const MONITOR: &str = "frontend m\n mode http\n bind 127.0.0.1:8404\n monitor-uri /apiservers\n";
/// What `previous.sh` exits with in a shallow clone.
const NO_HISTORY: i32 = 3;

#[test]
#[ignore = "builds the previous release; `make test-release` runs it"]
fn an_upgrade_misses_no_check_and_keeps_the_history() {
    let scratch = tempfile::tempdir().unwrap();
    let new = pack(env!("CARGO_PKG_VERSION"), scratch.path().join("new"));
    let old = previous_packages().unwrap_or_else(|| {
        eprintln!("no history: this build, packed as 0.2.0, stands in for that release");
        pack("0.2.0", scratch.path().join("old"))
    });
    upgrade(&old, &new, "deb", "dpkg --install");
    // The node's /bin/sh belongs to no rpm.
    upgrade(
        &old,
        &new,
        "rpm",
        "rpm --dbpath /run/rpm --upgrade --nodeps",
    );
}

#[test]
fn the_previous_direct_config_and_its_state_file_work_unchanged() {
    let cluster = start_as_released(Cluster::new(2), "direct", "apiserver.state");
    cluster.set_ready(0, false);
    wait_for_failover(&cluster);
}

#[test]
fn the_previous_haproxy_configs_and_their_state_file_work_unchanged() {
    let cluster = Cluster::new(3).behind_haproxy();
    for node in &cluster.nodes {
        node.write("/etc/haproxy/haproxy.cfg", released("haproxy/haproxy.cfg"));
    }
    cluster.systemctl("restart haproxy");
    let cluster = start_as_released(cluster, "haproxy", "haproxy.state");
    cluster.nodes[0].systemctl("stop haproxy");
    wait_for_failover(&cluster);
}

/// Starts keepalived on the release's config, with a state file in which that release recorded a
/// failure. The check must carry that history on, and `explain` must find no error.
fn start_as_released(cluster: Cluster, kind: &str, state_file: &str) -> Cluster {
    let path = format!("/run/apicheck/{state_file}");
    let config = released(&format!("{kind}/keepalived.conf"));
    for (node, priority) in cluster.nodes.iter().zip(["103", "102", "101"]) {
        let config = config.replace("priority 103", &format!("priority {priority}"));
        node.write(KEEPALIVED_CONF, config);
        node.write(&path, released(&format!("{kind}/{state_file}")));
    }
    let node = cluster.nodes[0].clone();
    let history = State::read(&node.path(&path)).transitions;
    let cluster = cluster.start();
    node.wait_for_syslog("RECOVERED");
    let transitions = State::read(&node.path(&path)).transitions;
    assert!(transitions.starts_with(&history), "{transitions:?}");
    node.wait_for("explain to be sound", || node.explain(&[]).exit == 0);
    cluster
}

fn wait_for_failover(cluster: &Cluster) {
    cluster.nodes[1].wait_for("the VIP to work on cp2", || {
        cluster.holders() == ["cp2"] && cluster.vip_works()
    });
}

fn released(file: &str) -> String {
    fs::read_to_string(in_tree(&format!("tests/released/0.2.0/{file}"))).unwrap()
}

fn upgrade(old: &Path, new: &Path, format: &str, install: &str) {
    let node = Node::new();
    node.write(&format!("/run/old.{format}"), package(old, format));
    node.write(&format!("/run/new.{format}"), package(new, format));
    node.sh(&format!("{install} /run/old.{format}"));

    let _keepalived = node.keepalived(&format!(
        "vrrp_script check {{\n script \"{APICHECK} {PROBE} --state-file {STATE}\"\n \
         user root\n interval 1\n timeout 55\n fall 1\n rise 1\n}}\n\
         vrrp_instance VI {{\n interface eth0\n virtual_router_id 51\n priority 100\n \
         virtual_ipaddress {{\n  192.0.2.100\n }}\n track_script {{\n  check\n }}\n}}\n"
    ));
    node.wait_for("a failure", || state(&node).failures > 0);
    let _haproxy = node.haproxy(MONITOR, 8404);
    node.wait_for_syslog("RECOVERED");
    node.wait_for("the VIP", || node.holds("192.0.2.100"));
    let history = state(&node).transitions;
    assert_eq!(history[0]["reason"], "refused");
    node.clear_syslog();

    // keepalived comes once a second, and could step over a short gap. This loop would not.
    let failures = node.sh(&format!(
        "({install} /run/new.{format} >&2 || echo 'the upgrade failed'; touch /run/done) &
         until [ -e /run/done ]; do {APICHECK} {PROBE} --no-record >/dev/null || echo \"exit $?\"; done"
    ));
    assert_eq!(failures, "", "{format}");
    assert!(fs::read(node.path(APICHECK)).unwrap() == fs::read(binary()).unwrap());

    let upgraded = state(&node).last_run;
    node.wait_for("more runs", || state(&node).last_run > upgraded + 1);
    assert_eq!(state(&node).transitions, history, "{format}");
    let mut lines = node.syslog();
    lines.retain(|line| line.contains("apicheck") || line.contains("VRRP_Script"));
    // A starved run makes keepalived skip a turn, and say so.
    lines.retain(|line| !line.contains("already running"));
    assert_eq!(lines, [""; 0], "{format}");
    assert!(node.holds("192.0.2.100"));
}

fn previous_packages() -> Option<PathBuf> {
    let output = script("contrib/build/previous.sh").arg("packages").output();
    let output = output.unwrap();
    if output.status.code() == Some(NO_HISTORY) {
        return None;
    }
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    Some(String::from_utf8(output.stdout).unwrap().trim().into())
}

/// Packs the binary under test as this version, in a new directory.
fn pack(version: &str, directory: PathBuf) -> PathBuf {
    fs::create_dir(&directory).unwrap();
    let mut build = script("contrib/package/build.sh");
    build.arg(std::env::consts::ARCH).arg(binary());
    assert!(
        build
            .arg(version)
            .arg(&directory)
            .status()
            .unwrap()
            .success()
    );
    directory
}

fn script(path: &str) -> Command {
    let mut command = Command::new(in_tree(path));
    command.current_dir(in_tree(""));
    command
}

fn package(directory: &Path, format: &str) -> Vec<u8> {
    let mut files = fs::read_dir(directory)
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let file = files.find(|path| path.extension() == Some(format.as_ref()));
    fs::read(file.unwrap()).unwrap()
}

/// The check's memory, or a blank one before its first run has ended.
fn state(node: &Node) -> State {
    State::read(&node.path(STATE))
}
