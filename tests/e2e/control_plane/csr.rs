//! Certificate requests on a real apiserver, with and without a controller manager.

use std::process::Command;
use std::time::{Duration, Instant};

use apicheck_lab::{CA, Node, program};

use super::{configure_check, explain, node, unit_command};

/// Files a request for a serving certificate, as the kubelet of `host` would.
fn request(node: &Node, name: &str, host: &str) {
    let pem = node.sh(&format!(
        "openssl req -new -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout /tmp/key \
         -subj /O=system:nodes/CN=system:node:{host} -addext subjectAltName=DNS:{host} | base64 -w0"
    ));
    let object = format!(
        "{{apiVersion: certificates.k8s.io/v1, kind: CertificateSigningRequest, metadata: {{name: {name}}}, \
         spec: {{request: '{pem}', signerName: kubernetes.io/kubelet-serving, \
         usages: [digital signature, server auth]}}}}"
    );
    node.write("/tmp/request.yaml", format!("---\n{object}"));
    let user = format!("--as=system:node:{host}");
    node.kubectl(&[
        "create",
        "--validate=false",
        "-f",
        "/tmp/request.yaml",
        &user,
        "--as-group=system:nodes",
    ]);
}

#[test]
fn requests_wait_for_approval_then_for_a_signer_and_the_fixes_get_them_issued() {
    let node = node();
    let _etcd = node.etcd(&[]);
    let _apiserver = node.apiserver(&[]);
    let filed = Instant::now();
    for (name, host) in [("csr-a", "cp1"), ("csr-b", "cp1"), ("csr-c", "cp2")] {
        request(&node, name, host);
    }
    let report = explain(&node);
    let mut skipped = report.assert_chains(&[]).skipped.iter();
    assert!(
        skipped.all(|skipped| !skipped.what.contains("certificate")),
        "{report}"
    );

    node.issue_client_certificate("/etc/probe", "/O=system:nodes/CN=system:node:cp1", 90);
    configure_check(
        &node,
        &format!("--ca {CA} --cert /etc/probe.crt --key /etc/probe.key"),
    );
    let report = node.wait_for_some("the requests to be overdue", || {
        std::thread::sleep(Duration::from_secs(3));
        Some(explain(&node)).filter(|report| report.has("csr-pending"))
    });
    // However slow the machine, young requests must not have counted. Their times are in whole seconds.
    assert!(filed.elapsed() >= Duration::from_secs(29), "{report}");
    let waiting = report.find("csr-pending: 3 serving certificate requests are unapproved");
    waiting.assert_evidence("system:node:cp1: 2 to kubernetes.io/kubelet-serving");
    waiting.assert_evidence("system:node:cp2: 1 to");
    let approve = waiting.to_paste();
    assert!(approve.ends_with(" csr-b csr-c"), "{approve}");
    node.kubectl(&approve.split(' ').skip(1).collect::<Vec<_>>());
    node.kubectl(&["delete", "csr", "csr-a"]);

    let kubeconfig = node
        .read("/etc/kubernetes/super-admin.conf")
        .replace("192.0.2.100", &node.address());
    node.install("/etc/kubernetes/manager.conf", 0o600, kubeconfig);
    let manager = program("kube-controller-manager");
    let unit = format!(
        "[Service]\nExecStart={} --kubeconfig=/etc/kubernetes/manager.conf --leader-elect=false --secure-port=0 \
         --controllers=csrsigning --cluster-signing-cert-file={CA} --cluster-signing-key-file=/etc/kubernetes/pki/ca.key\n\
         [Install]\nWantedBy=multi-user.target\n",
        manager.display()
    );
    node.write("/etc/systemd/system/kube-controller-manager.service", unit);
    let report = explain(&node);
    report.assert_chains(&["unit-not-enabled > component-down > csr-pending"]);
    report.find_saying("csr-pending: 2 kubelet certificate requests are unsigned");

    node.run(Command::new("systemctl").args(["--root=/", "enable", "kube-controller-manager"]))
        .success();
    let mut manager = node.spawn(unit_command(&node, "kube-controller-manager", &[]));
    manager.wait_until("no finding", || explain(&node).chains().is_empty());
    assert_eq!(
        node.kubectl(&["get", "csr"])
            .matches("Approved,Issued")
            .count(),
        2
    );
}
