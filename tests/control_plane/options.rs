//! Options, the files that they name, and the other places that settings come from.

use std::fs;

use apicheck_support::Authority;

use crate::bundle::Bundle;
use crate::report::{assert_evidence, mend, text, to_paste};
use crate::slips::{APISERVER_UNIT, APISERVER_VARIABLES, ETCD_UNIT, ETCD_VARIABLES};

#[test]
fn what_only_looks_odd_is_no_finding() {
    let bundle = Bundle::binary_install();
    for odd in [
        "--advertise-address=0.0.0.0",
        "-v 2 -v4 --etcd_prefix /registry",
        "--runtime-config=api/all=true --cloud-config= --log-file=/var/log/new.log",
        "--audit-log-path - --event-ttl -1s --controllers -ttl",
        "--etcd-servers=10.0.0.2:2379,unix://kine.sock,https://[fd00::1]:2379/",
        "--oidc-issuer-url=https://xn--bcher-kva.example/a%%20b",
    ] {
        bundle.write(
            APISERVER_UNIT.path,
            APISERVER_UNIT.with("--allow-privileged=true", odd),
        );
        bundle.explain().assert_chains(&[]);
    }
}

#[test]
fn a_bad_endpoint_beside_a_good_one_is_a_warning() {
    let bundle = Bundle::binary_install();
    bundle.write(
        APISERVER_VARIABLES.path,
        APISERVER_VARIABLES.with("2379", "2379,http:///b:2379"),
    );
    assert_eq!(
        bundle.explain().find("flag-invalid: has no host")["severity"],
        "warning"
    );
}

#[test]
fn bare_member_names_matter_less_once_etcd_has_data() {
    let bundle = Bundle::binary_install();
    bundle.write(
        ETCD_UNIT.path,
        ETCD_UNIT.with("=cp1=https://127.0.0.1:2380", "=cp1,cp2"),
    );
    let report = bundle.explain();
    let finding = report.find("flag-invalid: NAME=URL");
    assert_eq!(finding["severity"], "error");
    assert_eq!(
        to_paste(finding),
        "  --initial-cluster=cp1=https://127.0.0.1:2380,cp2=https://cp2:2380 \\"
    );

    bundle.write("/var/lib/etcd/member/wal/0.wal", "");
    assert_eq!(
        bundle.explain().find("flag-invalid: NAME=URL")["severity"],
        "warning"
    );
}

#[test]
fn etcds_file_replaces_its_options_and_variables() {
    let bundle = Bundle::binary_install();
    let variables = ETCD_VARIABLES.with("http://", "http:///") + "ETCD_CONFIG_FILE=/etc/etcd.yml";
    bundle.write(ETCD_VARIABLES.path, variables);
    let file = "name: a\nlisten-client-urls: https://127.0.0.1:2379\nclient-transport-security:\n  \
                cert-file: /etc/kubernetes/pki/etcd/server.crt\n  key-file: '/etc/kubernetes/pki/etcd/peer.key'\n";
    bundle.write("/etc/etcd.yml", file);
    let report = bundle.explain();
    report.assert_chains(&["flag-invalid"]);
    let mended = mend(report.find("flag-invalid: is not the key of"), file);
    assert_eq!(mended, file.replace("peer.key", "server.key"));
}

#[test]
fn a_setting_given_to_etcd_twice_is_a_note_since_old_releases_allow_it() {
    let bundle = Bundle::binary_install();
    bundle.write(
        ETCD_VARIABLES.path,
        format!("{}ETCD_NAME=cp1\n", ETCD_VARIABLES.text),
    );
    let report = bundle.explain();
    let finding = report.find("flag-invalid: `ETCD_NAME` and an option");
    assert_eq!(
        (text(finding, "severity"), &finding["line"]),
        ("note", &5.into())
    );
}

#[test]
fn a_shell_round_etcd_is_looked_through() {
    let bundle = Bundle::empty();
    let script =
        r#"GOMAXPROCS=$(nproc) /usr/bin/etcd --listen-client-urls=\"${URLS}\" --name=$HOSTNAME"#;
    bundle.unit(
        "etcd",
        &format!("EnvironmentFile=/etc/urls\nExecStart=/bin/bash -c \"{script}\""),
    );
    bundle.enable("etcd");
    bundle.write("/etc/urls", "URLS=http://localhost:2379");
    bundle.explain().assert_chains(&[]);
    bundle.write("/etc/urls", "URLS=http://cp1:2379");
    assert_eq!(
        bundle.explain().find("flag-invalid: has no IP address")["file"],
        "/etc/urls"
    );
}

#[test]
fn certificates_that_expired_together_are_one_finding() {
    let (bundle, ca) = (Bundle::binary_install(), Authority::new("ca"));
    for stem in ["etcd/peer", "apiserver"] {
        bundle.write_pair(stem, &ca.issue("old", &["old"], -368..-3));
    }
    let report = bundle.explain();
    report.assert_chains(&["flag-invalid"]);
    assert_evidence(
        report.find("flag-invalid: peer.crt`, whose certificate expired 3d"),
        "apiserver.crt",
    );
}

#[test]
fn a_bundle_of_cas_needs_only_one_in_date_and_no_byte_order_mark() {
    let (bundle, ca) = (Bundle::binary_install(), Authority::new("ca"));
    let old = ca.issue("old", &["old"], -368..-3).certificate;
    bundle.write("/etc/kubernetes/pki/ca.crt", old + &ca.pem());
    bundle.explain().assert_chains(&[]);
    bundle.write(
        "/etc/kubernetes/pki/ca.crt",
        format!("\u{feff}{}", ca.pem()),
    );
    bundle.explain().find("flag-invalid: byte order mark");
}

#[test]
fn a_lost_file_is_not_replaced_by_a_stranger() {
    let bundle = Bundle::binary_install();
    for name in ["ca.crt", "sa.key"] {
        fs::remove_file(bundle.path(&format!("/etc/kubernetes/pki/{name}"))).unwrap();
        let report = bundle.explain();
        assert_eq!(
            to_paste(report.find(&format!("flag-invalid: {name}`, which does not exist"))),
            ""
        );
    }
}

#[test]
fn a_support_bundle_without_keys_is_not_blamed_for_that() {
    let bundle = Bundle::binary_install();
    for stem in ["apiserver", "sa", "etcd/peer"] {
        fs::remove_file(bundle.path(&format!("/etc/kubernetes/pki/{stem}.key"))).unwrap();
    }
    assert!(
        bundle
            .explain()
            .assert_chains(&[])
            .skipped()
            .contains("keys and kubeconfigs")
    );
    fs::remove_dir_all(bundle.path("/etc/kubernetes/pki")).unwrap();
    assert!(
        bundle
            .explain()
            .assert_chains(&[])
            .skipped()
            .contains("options name")
    );
}

#[test]
fn a_kubeconfig_is_checked_and_never_quoted() {
    let (bundle, ca) = (Bundle::binary_install(), Authority::new("ca"));
    bundle.unit(
        "kube-scheduler",
        "ExecStart=/bin/kube-scheduler --kubeconfig=/etc/kubernetes/s.conf",
    );
    bundle.enable("kube-scheduler");
    let kubeconfig = "current-context: c\ncontexts: [{name: c, context: {cluster: k, user: u}}]\n\
        clusters: [{name: k, cluster: {server: 'https://a'}}]\n\
        users: [{name: u, user: {client-certificate: pki/s.crt, client-key: pki/s.key}}]\n";
    bundle.write("/etc/kubernetes/s.conf", kubeconfig);
    bundle.write_pair("s", &ca.client("scheduler"));
    bundle.explain().assert_chains(&[]);
    bundle.write_pair("s", &ca.issue("scheduler", &["s"], -9..-2));
    bundle.explain().find("flag-invalid: expired 2d");
    bundle.write("/etc/kubernetes/s.conf", "users:\n  key: [hunter2\n");
    bundle.explain().find("flag-invalid: cannot be used");
    assert!(!bundle.output(&[]).contains("hunter2"));
}

#[test]
fn a_kubelet_without_the_serving_certificate_that_it_asks_for_is_inferred_to_wait() {
    let bundle = Bundle::empty();
    bundle.unit(
        "kubelet",
        "ExecStart=/usr/bin/kubelet --config /etc/kubelet.yaml",
    );
    bundle.write(
        "/etc/kubelet.yaml",
        "kind: KubeletConfiguration\nserverTLSBootstrap: true\n",
    );
    let report = bundle.explain();
    let finding = report
        .assert_chains(&["csr-pending"])
        .find("csr-pending: serving certificate");
    assert_eq!(
        (text(finding, "basis"), &finding["line"]),
        ("inferred", &2.into())
    );
    assert!(to_paste(finding).contains("kubectl certificate approve"));

    bundle.unit(
        "kubelet",
        "ExecStart=/bin/kubelet --config /etc/kubelet.yaml --rotate-server-certificates=false",
    );
    bundle.explain().assert_chains(&[]);
    bundle.unit(
        "kubelet",
        "ExecStart=/bin/kubelet --rotate-server-certificates --cert-dir=/pki",
    );
    bundle.explain().assert_chains(&["csr-pending"]);
    bundle.write(
        "/pki/kubelet-server-current.pem",
        Authority::new("ca").server().certificate,
    );
    bundle.explain().assert_chains(&[]);
}
