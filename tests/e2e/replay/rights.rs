//! Without `--run`, a server gets no credential that the check could not have sent it.

use std::net::TcpListener;
use std::process::Command;

use apicheck_lab::{APICHECK, CA, Daemon, KEEPALIVED_CONF, Node};
use apicheck_support::{Authority, Clients, Server, reply};

use super::{config, explain, explain_as};

const TOKEN: &str = "/opt/secrets/token";

/// A node with a token of this mode, and a server on the apiserver's port that lists a failure.
fn node_with_token(mode: u32) -> (Node, Server) {
    let (node, ca) = (Node::new(), Authority::new("kubernetes"));
    node.add_user("probe", 900, &[]);
    node.write(CA, ca.pem());
    node.install(TOKEN, mode, "sesame\n");
    let listener = node.in_network(|| TcpListener::bind("127.0.0.1:6443").unwrap());
    let pair = ca.issue("kube-apiserver", &["kubernetes", "127.0.0.1"], -1..365);
    let answer = reply(
        500,
        "[-]etcd failed: reason withheld\nreadyz check failed\n",
    );
    (
        node,
        Server::https_on(listener, &pair, Clients::Any, answer),
    )
}

fn with_token(lines: &str) -> String {
    config(
        &format!("{APICHECK} --timeout 20 --ca {CA} --token-file {TOKEN}"),
        lines,
    )
}

fn tokens_received(server: &Server) -> usize {
    let requests = server.requests().into_iter();
    requests
        .filter(|request| request.head.contains("sesame"))
        .count()
}

/// Starts keepalived with these options of `unshare`, after a command in its new namespaces.
fn start_apart(node: &Node, namespace: &str, preparation: &str) -> Daemon {
    node.write(KEEPALIVED_CONF, with_token(""));
    let (keepalived, mut unshare) = (node.keepalived_command(), Command::new("unshare"));
    unshare.args([
        namespace,
        "sh",
        "-c",
        &format!("{preparation} && exec \"$@\""),
        "sh",
    ]);
    unshare
        .arg(keepalived.get_program())
        .args(keepalived.get_args());
    let daemon = node.spawn(unshare);
    node.wait_for_syslog("VRRP_Script(chk) failed");
    daemon
}

#[test]
fn a_token_that_only_root_can_read_is_named_and_not_sent() {
    let (node, server) = node_with_token(0o600);
    let _keepalived = node.keepalived(&with_token("user probe"));
    node.wait_for_syslog("VRRP_Script(chk) failed");
    let report = explain(&node, &[]);
    let found = report.find("differs-user").says(&[TOKEN, "sent nothing"]);
    explain(
        &node,
        &[
            "--user",
            "probe",
            "--",
            APICHECK,
            "--ca",
            CA,
            "--token-file",
            TOKEN,
        ],
    )
    .find("differs-user");
    assert_eq!(tokens_received(&server), 0);

    found.follow(&node);
    node.wait_for("the check to send it", || tokens_received(&server) > 0);
    assert_eq!(
        node.sh(&format!("stat -c %U:%G:%a {TOKEN}")),
        "root:probe:640\n"
    );
}

#[test]
fn a_token_that_keepaliveds_mounts_hide_is_not_sent() {
    let (node, server) = node_with_token(0o600);
    let _keepalived = start_apart(&node, "--mount", "mount -t tmpfs tmpfs /opt/secrets");
    explain(&node, &[]).find("differs-namespace").says(&[TOKEN]);
    assert_eq!(tokens_received(&server), 0);
}

#[test]
fn a_token_leaves_keepaliveds_network_only_with_run() {
    let (node, server) = node_with_token(0o600);
    let links =
        "ip link add eth0 up type veth peer name eth1 && ip link set eth1 up && ip link set lo up";
    let _keepalived = start_apart(&node, "--net", links);
    explain(&node, &[])
        .assert_skipped("add --run")
        .find("check-fails");
    assert_eq!(tokens_received(&server), 0);
    explain(&node, &["--run"]);
    assert_ne!(tokens_received(&server), 0);
}

#[test]
fn a_token_that_a_stopped_unit_would_hide_is_not_sent() {
    let (node, server) = node_with_token(0o600);
    let unit = "[Service]\nExecStart=/usr/sbin/keepalived\nInaccessiblePaths=/opt/secrets\n";
    node.write("/etc/systemd/system/keepalived.service", unit);
    node.write(KEEPALIVED_CONF, with_token(""));
    explain(&node, &[]).assert_skipped("add --run");
    assert_eq!(tokens_received(&server), 0);
}

#[test]
fn the_callers_own_token_is_not_sent_for_another_user() {
    let (node, server) = node_with_token(0o600);
    node.add_user("caller", 901, &[]);
    node.sh(&format!("chown caller {TOKEN}"));
    node.write(KEEPALIVED_CONF, with_token("user probe"));
    explain_as(&node, 901, &[]).assert_skipped("add --run");
    assert_eq!(tokens_received(&server), 0);
}

#[test]
fn a_token_that_the_check_sends_also_asks_for_the_reasons() {
    let (node, server) = node_with_token(0o644);
    node.write(KEEPALIVED_CONF, with_token("user probe"));
    explain(&node, &[]).find("check-fails");
    let mut requests = server.requests().into_iter();
    assert!(requests.any(|request| request.head.contains("/readyz/etcd") && request.head.contains("sesame")));
}
