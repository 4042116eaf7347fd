//! Static pods.

use apicheck_support::FakeRoot;
use apicheck_support::binary_install::{APISERVER_VARIABLES, File};

pub const MANIFEST: File = File {
    path: "/etc/kubernetes/manifests/kube-apiserver.yaml",
    text: "\
apiVersion: v1
kind: Pod
metadata:
  name: kube-apiserver
spec:
  containers:
  - name: kube-apiserver
    command:
    - kube-apiserver
    - --advertise-address=$(HOST_IP)
    - \"--etcd-servers=$(ETCD)\"
    - --authorization-mode=Node,RBAC
    - --client-ca-file=/pki/ca.crt
    - --oidc-ca-file=/etc/ssl/certs/ca-certificates.crt
    env:
    - name: ETCD
      value: https://127.0.0.1:2379
    - name: HOST_IP
      valueFrom: {fieldRef: {fieldPath: status.hostIP}}
    volumeMounts:
    - {name: certs, mountPath: /pki}
  volumes:
  - name: certs
    hostPath: {path: /etc/kubernetes/pki}
",
};

#[test]
fn each_typo_is_one_error_whose_fix_undoes_it() {
    let root = FakeRoot::with_pki();
    root.write(MANIFEST.path, MANIFEST.text);
    root.report().assert_chains(&[]);
    for (right, wrong, finding) in [
        ("https://", "https:///", "flag-invalid: has no host"),
        ("- --auth", "- -auth", "flag-invalid: two plain dashes"),
        (
            "mode=Node",
            "mode Node",
            "flag-invalid: white space follows",
        ),
        ("mode=Node", "mode: Node", "unit-syntax: as a map"),
        (
            "/pki/ca.crt",
            "/pki/ca.cert",
            "flag-invalid: does not exist",
        ),
    ] {
        let broken = MANIFEST.with(right, wrong);
        root.write(MANIFEST.path, &broken);
        let report = root.report();
        let finding = report.find_saying(finding);
        report.assert_chains(&[&finding.id]);
        assert_eq!(finding.corrected(&broken), MANIFEST.text);
    }
}

#[test]
fn faults_with_no_sure_correction_still_have_their_line() {
    let root = FakeRoot::with_pki();
    for (right, wrong, finding, line) in [
        (
            "    - --client",
            "\t- --client",
            "unit-syntax: not valid YAML",
            13,
        ),
        (
            "    - --client",
            "     - --client",
            "flag-invalid: previous option's value",
            13,
        ),
        (
            "{name: certs",
            "{name: cert",
            "unit-syntax: no such volume",
            21,
        ),
        (
            "=/pki/",
            "=/etc/kubernetes/pki/",
            "flag-invalid: no volume of the pod",
            13,
        ),
    ] {
        root.write(MANIFEST.path, MANIFEST.with(right, wrong));
        let report = root.report();
        let finding = report.find_saying(finding);
        report.assert_chains(&[&finding.id]);
        assert_eq!(finding.line, Some(line), "{report}");
    }
    root.write(MANIFEST.path, "");
    assert_eq!(
        root.report()
            .find_saying("unit-syntax: no container")
            .file
            .as_deref(),
        Some(MANIFEST.path)
    );
}

#[test]
fn a_backup_beside_a_manifest_is_read_by_the_kubelet_too() {
    let root = FakeRoot::with_pki();
    root.write(MANIFEST.path, MANIFEST.text);
    root.write(
        "/etc/kubernetes/manifests/.kube-apiserver.yaml.swp",
        MANIFEST.text,
    );
    root.report().assert_chains(&[]);
    root.write(&format!("{}.bak", MANIFEST.path), MANIFEST.text);
    let report = root.report();
    assert!(
        report
            .find_saying("unit-syntax: two manifests")
            .fix()
            .contains("yaml.bak /etc/kubernetes/")
    );
}

#[test]
fn the_kubelet_says_where_the_manifests_are() {
    let root = FakeRoot::with_pki();
    root.unit(
        "kubelet",
        "ExecStart=/usr/bin/kubelet --config=/opt/k/config.yaml",
    );
    root.write("/opt/k/config.yaml", "staticPodPath: pods\n");
    root.write(
        "/opt/k/pods/api.yaml",
        MANIFEST.with("https://", "https:///"),
    );
    let report = root.report();
    report.assert_chains(&["flag-invalid", "unit-not-enabled"]);
    assert_eq!(
        report.find_saying("flag-invalid: no host").file.as_deref(),
        Some("/opt/k/pods/api.yaml")
    );
}

#[test]
fn a_manifest_that_was_moved_out_is_found_where_only_its_owner_could_have_put_it() {
    let root = FakeRoot::with_pki();
    root.mkdir("/etc/kubernetes/manifests");
    root.report().assert_chains(&[]);
    for parked in [
        "/etc/kubernetes/kube-apiserver.yaml",
        "/tmp/kube-apiserver.yaml.bak",
        "/etc/kubernetes/manifests/.kube-apiserver.yaml",
    ] {
        root.install(parked, 0o600, MANIFEST.text);
        let report = root.report();
        let finding = report
            .assert_errors(&["component-down"])
            .find("component-down: kube-apiserver has no manifest");
        assert_eq!(finding.to_paste(), format!("mv {parked} {}", MANIFEST.path));
        root.chmod(parked, 0o666);
        root.report().assert_chains(&[]);
        root.remove(parked);
    }
}

#[test]
fn utf16_is_read_by_the_kubelet_and_not_by_systemd() {
    let utf16 = |text: &str| -> Vec<u8> {
        format!("\u{feff}{text}")
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect()
    };
    let root = FakeRoot::with_pki();
    root.write(MANIFEST.path, utf16(MANIFEST.text));
    root.report().assert_chains(&[]);
    root.write(
        MANIFEST.path,
        utf16(&MANIFEST.with("/pki/ca.crt", "/pki/none.crt")),
    );
    root.report().find("flag-invalid: names no file");

    let root = FakeRoot::binary_install();
    root.write(APISERVER_VARIABLES.path, utf16(APISERVER_VARIABLES.text));
    let report = root.report();
    report
        .assert_chains(&["unit-syntax"])
        .find("unit-syntax: UTF-16")
        .says(&["iconv"]);
}

#[test]
fn units_are_found_where_generators_and_systemctl_put_them() {
    for directory in ["system.control", "generator.early", "generator.late"] {
        let root = FakeRoot::empty();
        root.write(
            &format!("/run/systemd/{directory}/kube-apiserver.service"),
            "[Service]\nExecStart=/bin/kube-apiserver\n",
        );
        root.report().find("flag-invalid: no --etcd-servers");
    }
}
