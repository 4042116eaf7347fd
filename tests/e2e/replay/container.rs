//! keepalived as the shipped static pod, examined from the host.

use apicheck_lab::{APICHECK, CA, KEEPALIVED_CONF, Node, VIP};
use apicheck_support::Report;

use super::{config, explain, text};
use crate::cluster::pod::start_pod;

/// Rewrites the config in place, since the pod has that very file mounted.
fn explain_with(node: &Node, command: &str, arguments: &[&str]) -> Report {
    node.write("/run/next.conf", config(command, ""));
    node.sh(&format!("cat /run/next.conf >{KEEPALIVED_CONF}"));
    explain(node, arguments)
}

#[test]
fn paths_users_and_replay_go_through_the_container() {
    let node = Node::new();
    let _servers = (node.etcd(&[]), node.apiserver(&[]));
    let mut pod = start_pod(&node);
    pod.wait_until("the VIP", || node.holds(VIP));
    // Only the host has this account.
    node.add_user("keepalived_script", 901, &[]);
    let report = node.wait_for_some("a sound pod", || {
        Some(explain(&node, &[])).filter(|report| report.findings.is_empty())
    });
    assert_eq!(report.exit, 0);
    assert_eq!(
        report.json["scripts"][0]["state"]["context"]["parent_name"],
        "keepalived"
    );
    text(&node, &[]);

    node.sh(&format!("cp {CA} /etc/host-only.crt"));
    let report = explain_with(
        &node,
        &format!("{APICHECK} --timeout 20 --ca /etc/host-only.crt"),
        &[],
    );
    report
        .find("differs-namespace")
        .says(&["container", "file-missing", "/etc/host-only.crt"]);
    report
        .find("log-unreachable")
        .says(&["/dev/log does not exist", "/proc/1/fd/2"]);
    assert_eq!(report.json["scripts"][0]["user"], "root");
    text(&node, &[]);

    node.install("/etc/host-only.sh", 0o755, "#!/bin/sh\n");
    explain_with(&node, "/etc/host-only.sh", &[]).find("script-missing");

    let facts =
        "cat /proc/1/comm; grep CapBnd /proc/self/status /proc/1/status | cut -f2 | uniq -c";
    let report = explain(&node, &["--", "/bin/sh", "-c", facts]);
    let seen: Vec<_> = report.replay()["output"]
        .as_str()
        .unwrap()
        .split_whitespace()
        .collect();
    assert_eq!(seen[..2], ["keepalived", "2"]);

    // A script that only the container has is still compared with the caller's environment.
    let inside = format!(
        "/proc/{}/root/etc/pod-only.sh",
        report.json["keepalived"]["pid"]
    );
    node.install(&inside, 0o755, "#!/bin/sh\n[ -n \"$HOME\" ]\n");
    explain_with(&node, "/etc/pod-only.sh", &["--run"])
        .find("differs-env")
        .says(&["HOME is not set"]);
}
