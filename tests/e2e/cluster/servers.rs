//! What the check says of real servers in trouble, and of the wrong server.

use std::process::Command;

use apicheck_lab::{CA, Node, shipped};

use super::{assert_comes_to_fail, assert_fails, assert_passes, check, hasty_check};

fn default_check() -> Command {
    hasty_check(&["--ca", CA])
}

#[test]
fn each_state_of_the_apiserver_has_its_own_verdict() {
    let node = Node::new();
    let etcd = node.etcd(&[]);
    let mut apiserver = node.apiserver(&["--shutdown-delay-duration=10m"]);

    let json = node.run(&mut check(&["--ca", CA, "--json"])).success();
    assert!(json.contains(r#""name":"etcd""#), "{json}");

    // The apiserver takes 4 s to report this itself, twice the check's deadline.
    etcd.freeze();
    assert_comes_to_fail(&node, default_check(), "etcd-unavailable", &["etcd"]);
    let without_etcd = ["--ca", CA, "--exclude=etcd", "--exclude=etcd-readiness"];
    assert_passes(&node, check(&without_etcd));
    etcd.thaw();
    node.wait_ready();

    apiserver.freeze();
    let evidence = ["127.0.0.1:6443", "phase=tls"];
    assert_comes_to_fail(&node, default_check(), "tls-timeout", &evidence);
    apiserver.thaw();
    node.wait_ready();

    apiserver.drain();
    assert_comes_to_fail(&node, default_check(), "shutting-down", &["shut"]);

    apiserver.kill();
    let evidence = ["nothing listens on 127.0.0.1:6443"];
    assert_fails(&node, check(&["--ca", CA]), "refused", &evidence);
}

#[test]
fn an_apiserver_that_starts_without_etcd_stalls_the_handshake() {
    let node = Node::new();
    let mut apiserver = node.spawn(node.apiserver_command(&[]));
    // It gives up after 20 s, and the kubelet would start it again.
    node.wait_for("the stall", || {
        if apiserver.exit_code().is_some() {
            apiserver.restart();
        }
        node.run(&mut default_check()).code == super::exit_code("tls-timeout")
    });
    let line = node.wait_for_syslog(&super::verdict("tls-timeout"));
    assert!(line.contains("etcd"), "{line}");
}

#[test]
fn a_balancer_with_no_backend_hangs_up() {
    let node = Node::new();
    node.install_pki();
    let _haproxy = node.haproxy(&shipped("haproxy/haproxy.cfg"), 8443);
    let command = check(&["--ca", CA, "--url", "https://127.0.0.1:8443"]);
    assert_fails(&node, command, "closed", &["127.0.0.1:8443"]);
}

#[test]
fn a_monitor_with_an_apiservers_path_still_matches() {
    let node = Node::new();
    let config = "frontend monitor\n mode http\n bind 127.0.0.1:8404\n timeout client 5s\n monitor-uri /readyz\n";
    let _haproxy = node.haproxy(config, 8404);
    let url = "http://127.0.0.1:8404/readyz";
    assert_passes(&node, check(&["--url", url, "--json", "--exclude", "etcd"]));
}

#[test]
fn etcd_rejects_the_wrong_certificate_with_an_alert() {
    let node = Node::new();
    let _etcd = node.etcd(&[]);
    let as_identity = |url, stem: &str| {
        let (cert, key) = (format!("{stem}.crt"), format!("{stem}.key"));
        let ca = "/etc/kubernetes/pki/etcd/ca.crt";
        check(&["--url", url, "--ca", ca, "--cert", &cert, "--key", &key])
    };
    let right = "/etc/kubernetes/pki/etcd/healthcheck-client";
    let wrong = "/etc/kubernetes/pki/front-proxy-client";

    assert_passes(&node, as_identity("https://127.0.0.1:2379/health", right));
    let command = as_identity("https://127.0.0.1:2379/health", wrong);
    assert_fails(&node, command, "client-cert-rejected", &["alert"]);
    let command = as_identity("https://127.0.0.1:2381/health", right);
    assert_fails(&node, command, "tls-protocol", &["127.0.0.1:2381"]);
}
