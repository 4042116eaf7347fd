//! The aarch64 binary, under qemu-user. Its cryptography is other code than x86_64's.

use std::process::Command;

use apicheck_lab::{CA, Node, program};

use super::in_tree;

#[test]
#[ignore = "needs the aarch64 binary; `make test-release` runs it"]
fn the_aarch64_binary_verifies_authenticates_and_says_why_it_failed() {
    let node = Node::new();
    let _etcd = node.etcd(&[]);
    let mut apiserver = node.apiserver(&["--anonymous-auth=false"]);
    let check = |arguments: &[&str], code: i32, text: &str| {
        let mut qemu = Command::new(program("qemu-aarch64-static"));
        qemu.arg(in_tree("dist/apicheck-aarch64-unknown-linux-musl"));
        let output = node.run(qemu.args(["--timeout", "60s"]).args(arguments));
        assert_eq!(output.code, code, "{output}");
        assert!(output.stderr.contains(text), "{output}");
    };

    node.issue_client_certificate("/etc/apicheck/p256", "/CN=apicheck", 1);
    let (cert, key) = ("/etc/apicheck/p256.crt", "/etc/apicheck/p256.key");
    check(&["--ca", CA, "--cert", cert, "--key", key], 0, "");
    // kubeadm's keys are RSA.
    check(&["--kubeconfig", "/etc/kubernetes/scheduler.conf"], 0, "");
    check(&["--ca", CA], 40, "reason=unauthorized");
    let other_ca = "/etc/kubernetes/pki/etcd/ca.crt";
    check(&["--ca", other_ca], 30, "reason=tls-untrusted");

    apiserver.kill();
    check(&["--ca", CA], 21, "reason=refused");
    node.wait_for_syslog("FAIL reason=refused exit=21");
}
