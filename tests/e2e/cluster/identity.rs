//! Who the check runs as, and who it tells kube-apiserver that it is.

use apicheck_lab::{CA, Node};

use super::{as_nobody, assert_comes_to_fail, assert_fails, assert_passes, check};

const CERT: &str = "/etc/apicheck/probe.crt";
const KEY: &str = "/etc/apicheck/probe.key";

#[test]
fn the_ca_is_all_that_a_kubeadm_node_needs() {
    let node = Node::new();
    let _etcd = node.etcd(&[]);
    let _apiserver = node.apiserver(&[]);

    assert_passes(&node, as_nobody(check(&["--ca", CA])));
    for url in ["https://localhost:6443", "https://192.0.2.11:6443/livez"] {
        assert_passes(&node, as_nobody(check(&["--ca", CA, "--url", url])));
    }
    assert_eq!(node.syslog(), [""; 0], "a pass is not logged");

    let other_ca = check(&["--ca", "/etc/kubernetes/pki/front-proxy-ca.crt"]);
    let names = ["kubernetes", "front-proxy-ca"];
    assert_fails(&node, other_ca, "tls-untrusted", &names);

    let other_name = check(&["--ca", CA, "--server-name", "api.example"]);
    let names = ["api.example", "kubernetes.default.svc", "192.0.2.100"];
    assert_fails(&node, other_name, "tls-name", &names);

    node.kubectl(&["delete", "clusterrolebinding", "system:public-info-viewer"]);
    let anonymous = check(&["--ca", CA]);
    assert_comes_to_fail(&node, anonymous, "forbidden", &["system:anonymous"]);
}

#[test]
fn every_kind_of_identity_works_with_anonymous_access_off() {
    let node = Node::new();
    let _etcd = node.etcd(&[]);
    let _apiserver = node.apiserver(&["--anonymous-auth=false"]);
    let anonymous = check(&["--ca", CA]);
    assert_fails(&node, anonymous, "unauthorized", &["401", "--cert"]);

    node.issue_client_certificate("/etc/apicheck/probe", "/CN=probe", 365);
    node.sh(&format!("chown nobody {KEY}"));
    let certificate = check(&["--ca", CA, "--cert", CERT, "--key", KEY]);
    assert_passes(&node, as_nobody(certificate));

    let token_file = "/etc/apicheck/token";
    node.kubectl(&["create", "serviceaccount", "probe"]);
    node.write(token_file, node.kubectl(&["create", "token", "probe"]));
    let token = || check(&["--ca", CA, "--token-file", token_file]);
    assert_passes(&node, as_nobody(token()));
    node.write(token_file, "not-a-real-one\n");
    assert_fails(&node, token(), "unauthorized", &[token_file]);

    // Its server is the VIP, which nobody holds, so a pass shows that the target stayed local.
    let embedded = check(&["--kubeconfig", "/etc/kubernetes/scheduler.conf"]);
    assert_passes(&node, embedded);

    node.write("/etc/apicheck/kubeconfig", KUBECONFIG_WITH_FILES);
    let with_files = check(&["--kubeconfig", "/etc/apicheck/kubeconfig"]);
    assert_passes(&node, as_nobody(with_files));

    node.issue_client_certificate("/etc/apicheck/probe", "/CN=probe", -1);
    let expired = check(&["--ca", CA, "--cert", CERT, "--key", KEY]);
    let day = node.sh(&format!(
        "date -u +%F -d \"$(openssl x509 -in {CERT} -noout -enddate | cut -d= -f2)\""
    ));
    let evidence = [CERT, day.trim()];
    assert_fails(&node, expired, "client-cert-expired", &evidence);
}

const KUBECONFIG_WITH_FILES: &str = "\
apiVersion: v1
kind: Config
current-context: probe
contexts:
  - name: probe
    context: {cluster: lab, user: probe}
clusters:
  - name: lab
    cluster:
      server: https://192.0.2.100:6443
      certificate-authority: ../kubernetes/pki/ca.crt
users:
  - name: probe
    user: {client-certificate: probe.crt, client-key: probe.key}
";

#[test]
fn a_denied_file_is_blamed_on_the_component_that_blocks() {
    let node = Node::new();
    node.install_pki();

    let admin = "/etc/kubernetes/admin.conf";
    let command = as_nobody(check(&["--kubeconfig", admin]));
    let evidence = [admin, "owner 0:0", "0600", "65534"];
    assert_fails(&node, command, "file-denied", &evidence);

    node.sh("chmod 750 /etc/kubernetes/pki");
    let command = as_nobody(check(&["--ca", CA]));
    let evidence = ["/etc/kubernetes/pki ", "owner 0:0", "0750", "65534"];
    assert_fails(&node, command, "file-denied", &evidence);
}
