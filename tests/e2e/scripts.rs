//! What `explain` asks on a script's behalf, and what it leaves alone.

use std::net::TcpListener;

use apicheck_lab::{APICHECK, CA, Cluster, Node};
use apicheck_support::Output;

const SCRIPT: &str = "/etc/keepalived/check.sh";

fn run(node: &Node, body: &str, options: &[&str]) -> Output {
    node.install(SCRIPT, 0o755, format!("#!/bin/sh\n{body}\n"));
    node.apicheck(&[&["explain"], options, &["--", SCRIPT]].concat())
}

#[test]
fn a_web_servers_check_gets_a_cause_with_no_word_of_kubernetes() {
    let cluster = Cluster::without_api(1);
    cluster.edit_configs(&format!("{APICHECK} --ca {CA} --timeout 9s"), SCRIPT);
    let node = &cluster.nodes[0];
    for (body, cause) in [
        (
            "curl -sf http://localhost/health",
            "asked http://localhost:80/health too, and got: refused",
        ),
        (
            "/bin/bash -c '</dev/tcp/127.0.0.1/3306'",
            "nothing on this node listens on port 3306",
        ),
        ("curl -sf http://localhost/ | cat", "it passed just now"),
    ] {
        let output = run(node, body, &[]);
        assert_eq!(output.says(&[cause]).code, 65);
        let words = ["kube", "etcd", "API", "apiserver"];
        assert!(
            !words.iter().any(|word| output.stdout.contains(word)),
            "{output}"
        );
    }
}

#[test]
fn only_health_paths_of_this_node_are_asked() {
    let cluster = Cluster::without_api(1);
    let (node, other) = (&cluster.nodes[0], &cluster.client);
    let listeners =
        [node, other].map(|host| host.in_network(|| TcpListener::bind("0.0.0.0:8080").unwrap()));
    let body = format!(
        "[ -e /run/alert ] && curl http://127.0.0.1:8080/hooks/page http://{}:8080/healthz\nexit 1",
        other.address()
    );
    run(node, &body, &["--json"])
        .report()
        .assert_errors(&["check-fails"]);
    for listener in listeners {
        listener.set_nonblocking(true).unwrap();
        assert!(listener.accept().is_err(), "a webhook was called");
    }
}

#[test]
fn a_shell_error_behind_a_pass_is_a_warning_and_a_traced_secret_is_masked() {
    let node = Node::new();
    let body = "set -x\nP=s3cr3t-pw\n: curl -u admin:$P\n[ 1 -gt ] && exit 1\nexit 0";
    let output = run(&node, body, &[]);
    output.says(&[
        "warning[script-shell-syntax]: the command passes with a shell error",
        "+ P=***",
    ]);
    assert!(
        output.code == 0 && !output.stdout.contains("s3cr3t"),
        "{output}"
    );
}
