//! Real etcd in each state that `etcd-unhealthy` names.

use std::process::Command;

use apicheck_lab::{CA, Node, program};
use apicheck_support::Severity;

use super::{configure_check, explain, node, unit_command};

const UNIT: &str = "/etc/systemd/system/kube-apiserver.service";
const ETCD_CA: &str = "/etc/kubernetes/pki/etcd/ca.crt";

/// Writes and enables a unit for the lab's apiserver with these flags, and returns its text.
pub fn write_unit(node: &Node, flags: &[&str]) -> String {
    let command = node.apiserver_command(flags);
    let words = [command.get_program()]
        .into_iter()
        .chain(command.get_args());
    let words: Vec<_> = words.map(|word| word.to_str().unwrap()).collect();
    let unit = format!("[Service]\nExecStart={}\n", words.join(" \\\n  "));
    node.write(UNIT, &unit);
    node.sh("systemctl --root=/ add-wants multi-user.target kube-apiserver");
    unit
}

#[test]
fn each_tls_mismatch_keeps_the_apiserver_from_starting_and_is_named() {
    let node = node();
    let _etcd = node.etcd(&[]);
    let wrong_ca = format!("--etcd-cafile={CA}");
    let wrong_pair = [
        "--etcd-certfile=/etc/kubernetes/pki/apiserver-kubelet-client.crt",
        "--etcd-keyfile=/etc/kubernetes/pki/apiserver-kubelet-client.key",
    ];
    let sound = write_unit(&node, &[]);
    let lines = |unit: &str| {
        let mut lines: Vec<_> = unit
            .lines()
            .map(|line| line.trim_end_matches(" \\").to_owned())
            .collect();
        lines.sort();
        lines
    };
    let mut broken = Vec::new();
    for (flags, state, port) in [
        (
            &["--etcd-servers=http://127.0.0.1:2379"][..],
            "speaks TLS",
            7001,
        ),
        (&[&*wrong_ca], "distrusts", 7002),
        (
            &wrong_pair,
            "refuses the apiserver's client certificate",
            7003,
        ),
    ] {
        let unit = write_unit(&node, flags);
        let report = explain(&node);
        report.assert_chains(&["etcd-unhealthy > component-down > check-fails"]);
        let finding = report.find_saying(&format!("etcd-unhealthy: {state}"));
        assert!(
            finding.source.as_ref().unwrap().contains(flags[0]),
            "{report}"
        );
        match flags.len() {
            1 => assert_eq!(lines(&finding.corrected(&unit)), lines(&sound)),
            _ => assert!(finding.fix().contains(ETCD_CA), "{report}"),
        }
        broken.push(unit_command(
            &node,
            "kube-apiserver",
            &[&format!("--secure-port={port}")],
        ));
    }
    let broken: Vec<_> = broken
        .into_iter()
        .map(|command| node.spawn(command))
        .collect();
    for mut apiserver in broken {
        assert_ne!(apiserver.wait(), 0);
        assert!(
            apiserver.log().contains("context deadline exceeded"),
            "{}",
            apiserver.log()
        );
    }
}

#[test]
fn tls_to_a_plain_etcd_is_named() {
    let node = node();
    let _etcd = node.etcd(&["--listen-client-urls=http://127.0.0.1:2379"]);
    let unit = write_unit(&node, &[]);
    node.write(
        UNIT,
        explain(&node)
            .find_saying("etcd-unhealthy: speaks plain HTTP")
            .corrected(&unit),
    );
    explain(&node).assert_chains(&["component-down > check-fails"]);
}

#[test]
fn a_member_without_quorum_is_named_before_and_after_it_has_had_one() {
    let node = node();
    write_unit(&node, &[]);
    let cluster = "--initial-cluster=a=http://127.0.0.1:2380,b=http://127.0.0.1:2480";
    let first = [
        cluster,
        "--name=a",
        "--initial-advertise-peer-urls=http://127.0.0.1:2380",
    ];
    let _first = node.spawn(node.etcd_command(&first));
    let wait_for = |state: &str| {
        node.wait_for(state, || {
            let report = explain(&node);
            report.to_string().contains(state)
                && report.chains() == ["etcd-unhealthy > component-down > check-fails"]
        })
    };
    wait_for("has no quorum");

    let mut second = Command::new(program("etcd"));
    second.args([cluster, "--name=b", "--data-dir=/var/lib/b"]);
    second.args(
        ["listen", "initial-advertise"]
            .map(|side| format!("--{side}-peer-urls=http://127.0.0.1:2480")),
    );
    second.args(
        ["listen", "advertise"].map(|side| format!("--{side}-client-urls=http://127.0.0.1:2479")),
    );
    let mut second = node.spawn(second);
    second.wait_until("a quorum", || {
        explain(&node).chains() == ["component-down > check-fails"]
    });
    second.kill();
    wait_for("has no quorum");
}

#[test]
fn a_full_database_and_a_frozen_etcd_are_named_behind_a_running_apiserver() {
    let node = node();
    let etcd = node.etcd(&["--quota-backend-bytes=8388608"]);
    let _apiserver =
        node.apiserver(&["--etcd-servers=https://127.0.0.1:2379,https://127.0.0.1:2479"]);
    let report = explain(&node);
    let lost = report
        .assert_chains(&["etcd-unhealthy"])
        .find_saying("etcd-unhealthy: 2479 cannot be reached");
    assert_eq!(lost.severity, Severity::Warning);

    let pki = "/etc/kubernetes/pki/etcd";
    node.sh(&format!(
        "while head -c 400000 /dev/zero | tr '\\0' x | ETCDCTL_API=3 etcdctl --cacert {ETCD_CA} \
         --cert {pki}/peer.crt --key {pki}/peer.key --endpoints https://127.0.0.1:2379 put filler; do :; done"
    ));
    let report = explain(&node);
    report.assert_chains(&["etcd-unhealthy", "etcd-unhealthy"]);
    let full = report.find_saying("etcd-unhealthy: full database");
    assert_eq!(full.severity, Severity::Error);
    node.sh(&full.to_paste());
    node.sh("test -s /var/lib/etcd-snapshot-*.db");
    node.kubectl(&["create", "namespace", "writes-work"]);
    explain(&node).assert_chains(&["etcd-unhealthy"]);

    etcd.freeze();
    node.wait_for("readyz to fail", || !node.is_ready());
    let report = explain(&node);
    assert!(
        report
            .chains()
            .contains(&"component-down > etcd-unhealthy > check-fails".to_owned()),
        "{report}"
    );
    report.assert_skipped("system:monitoring");
    node.issue_client_certificate("/etc/probe", "/O=system:monitoring/CN=probe", 90);
    configure_check(
        &node,
        &format!("--ca {CA} --cert /etc/probe.crt --key /etc/probe.key"),
    );
    explain(&node)
        .find("check-fails: ")
        .assert_evidence("/readyz/etcd says: ");
}
