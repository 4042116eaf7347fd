//! Options, the files that they name, and the other places that settings come from.

use std::fs;

use apicheck_support::binary_install::{
    APISERVER_UNIT, APISERVER_VARIABLES, ETCD_UNIT, ETCD_VARIABLES,
};
use apicheck_support::{Authority, Basis, FakeRoot, Severity};

#[test]
fn what_only_looks_odd_is_no_finding() {
    let root = FakeRoot::binary_install();
    for odd in [
        "--advertise-address=0.0.0.0",
        "-v 2 -v4 --etcd_prefix /registry",
        "--runtime-config=api/all=true --cloud-config= --log-file=/var/log/new.log",
        "--audit-log-path - --event-ttl -1s --controllers -ttl",
        "--etcd-servers=10.0.0.2:2379,unix://kine.sock,https://[fd00::1]:2379/",
        "--oidc-issuer-url=https://xn--bcher-kva.example/a%%20b",
    ] {
        root.write(
            APISERVER_UNIT.path,
            APISERVER_UNIT.with("--allow-privileged=true", odd),
        );
        root.report().assert_chains(&[]);
    }
}

#[test]
fn a_bad_endpoint_beside_a_good_one_is_a_warning() {
    let root = FakeRoot::binary_install();
    root.write(
        APISERVER_VARIABLES.path,
        APISERVER_VARIABLES.with("2379", "2379,http:///b:2379"),
    );
    assert_eq!(
        root.report()
            .find_saying("flag-invalid: has no host")
            .severity,
        Severity::Warning
    );
}

#[test]
fn a_client_certificate_alone_makes_an_endpoint_without_a_scheme_https() {
    let root = FakeRoot::empty();
    root.unit(
        "kube-apiserver",
        "ExecStart=/bin/kube-apiserver --etcd-servers=10.0.0.1 --etcd-certfile=/a.crt --etcd-keyfile=/a.key",
    );
    root.enable("kube-apiserver");
    let report = root.report().to_string();
    assert!(report.contains("https://10.0.0.1:2379"), "{report}");
}

#[test]
fn a_member_without_a_url_is_not_taken_for_a_comma_too_many() {
    let root = FakeRoot::binary_install();
    for members in [
        "=cp1=,cp2=https://cp2:2380",
        "=cp1=https://127.0.0.1:2380,cp2=",
    ] {
        let unit = ETCD_UNIT.with("=cp1=https://127.0.0.1:2380", members);
        root.write(ETCD_UNIT.path, unit);
        root.report()
            .find_saying("flag-invalid: has an empty URL")
            .says(&["://ADDRESS:2380"]);
    }
}

#[test]
fn bare_member_names_matter_less_once_etcd_has_data() {
    let root = FakeRoot::binary_install();
    root.write(
        ETCD_UNIT.path,
        ETCD_UNIT.with("=cp1=https://127.0.0.1:2380", "=cp1,cp2"),
    );
    let report = root.report();
    let finding = report.find_saying("flag-invalid: NAME=URL");
    assert_eq!(finding.severity, Severity::Error);
    assert_eq!(
        finding.to_paste(),
        "  --initial-cluster=cp1=https://127.0.0.1:2380,cp2=https://cp2:2380 \\"
    );

    root.write("/var/lib/etcd/member/wal/0.wal", "");
    assert_eq!(
        root.report().find_saying("flag-invalid: NAME=URL").severity,
        Severity::Warning
    );
}

#[test]
fn etcds_file_replaces_its_options_and_variables() {
    let root = FakeRoot::binary_install();
    let variables = ETCD_VARIABLES.with("http://", "http:///") + "ETCD_CONFIG_FILE=/etc/etcd.yml";
    root.write(ETCD_VARIABLES.path, variables);
    let file = "name: a\nlisten-client-urls: https://127.0.0.1:2379\nclient-transport-security:\n  \
                cert-file: /etc/kubernetes/pki/etcd/server.crt\n  key-file: '/etc/kubernetes/pki/etcd/peer.key'\n";
    root.write("/etc/etcd.yml", file);
    let report = root.report();
    report.assert_chains(&["flag-invalid"]);
    let corrected = report
        .find_saying("flag-invalid: is not the key of")
        .corrected(file);
    assert_eq!(corrected, file.replace("peer.key", "server.key"));
}

#[test]
fn a_setting_given_to_etcd_twice_is_a_note_since_old_releases_allow_it() {
    let root = FakeRoot::binary_install();
    root.write(
        ETCD_VARIABLES.path,
        format!("{}ETCD_NAME=cp1\n", ETCD_VARIABLES.text),
    );
    let report = root.report();
    let finding = report.find_saying("flag-invalid: `ETCD_NAME` and an option");
    assert_eq!((finding.severity, finding.line), (Severity::Note, Some(5)));
}

#[test]
fn a_shell_round_etcd_is_looked_through() {
    let root = FakeRoot::empty();
    let script =
        r#"GOMAXPROCS=$(nproc) /usr/bin/etcd --listen-client-urls=\"${URLS}\" --name=$HOSTNAME"#;
    root.unit(
        "etcd",
        &format!("EnvironmentFile=/etc/urls\nExecStart=/bin/bash -c \"{script}\""),
    );
    root.enable("etcd");
    root.write("/etc/urls", "URLS=http://localhost:2379");
    root.report().assert_chains(&[]);
    root.write("/etc/urls", "URLS=http://cp1:2379");
    assert_eq!(
        root.report()
            .find_saying("flag-invalid: has no IP address")
            .file
            .as_deref(),
        Some("/etc/urls")
    );
}

#[test]
fn certificates_that_expired_together_are_one_finding() {
    let (root, ca) = (FakeRoot::binary_install(), Authority::new("ca"));
    for stem in ["etcd/peer", "apiserver"] {
        root.write_pair(stem, &ca.issue("old", &["old"], -368..-3));
    }
    let report = root.report();
    report
        .assert_errors(&["cert-expiring"])
        .assert_chains(&["cert-expiring"]);
    report
        .find("cert-expiring: expired 3d")
        .assert_evidence("peer.crt")
        .assert_evidence("apiserver.crt");
}

#[test]
fn a_bundle_of_cas_needs_only_one_in_date_and_no_byte_order_mark() {
    let (root, ca) = (FakeRoot::binary_install(), Authority::new("ca"));
    let old = ca.issue("old", &["old"], -368..-3).certificate;
    root.write("/etc/kubernetes/pki/ca.crt", old + &ca.pem());
    root.report().assert_chains(&[]);
    root.write(
        "/etc/kubernetes/pki/ca.crt",
        format!("\u{feff}{}", ca.pem()),
    );
    root.report().find_saying("flag-invalid: byte order mark");
}

#[test]
fn a_lost_file_is_not_replaced_by_a_stranger() {
    let root = FakeRoot::binary_install();
    for name in ["ca.crt", "sa.key"] {
        root.remove(&format!("/etc/kubernetes/pki/{name}"));
        let report = root.report();
        assert_eq!(
            report
                .find_saying(&format!("flag-invalid: {name}`, which does not exist"))
                .to_paste(),
            "systemctl daemon-reload && systemctl restart kube-apiserver.service"
        );
    }
}

#[test]
fn a_support_bundle_without_keys_is_not_blamed_for_that() {
    let root = FakeRoot::binary_install();
    for stem in ["apiserver", "sa", "etcd/peer"] {
        root.remove(&format!("/etc/kubernetes/pki/{stem}.key"));
    }
    root.report()
        .assert_chains(&[])
        .assert_skipped("keys and kubeconfigs");
    fs::remove_dir_all(root.path("/etc/kubernetes/pki")).unwrap();
    root.report()
        .assert_chains(&[])
        .assert_skipped("options name");
}

#[test]
fn a_kubeconfig_is_checked_and_never_quoted() {
    let (root, ca) = (FakeRoot::binary_install(), Authority::new("ca"));
    root.unit(
        "kube-scheduler",
        "ExecStart=/bin/kube-scheduler --kubeconfig=/etc/kubernetes/s.conf",
    );
    root.enable("kube-scheduler");
    let kubeconfig = "current-context: c\ncontexts: [{name: c, context: {cluster: k, user: u}}]\n\
        clusters: [{name: k, cluster: {server: 'https://a'}}]\n\
        users: [{name: u, user: {client-certificate: pki/s.crt, client-key: pki/s.key}}]\n";
    root.write("/etc/kubernetes/s.conf", kubeconfig);
    root.write_pair("s", &ca.client("scheduler"));
    root.report().assert_chains(&[]);
    root.write_pair("s", &ca.issue("scheduler", &["s"], -9..-2));
    root.report().find_saying("cert-expiring: expired 2d");
    root.write("/etc/kubernetes/s.conf", "users:\n  key: [hunter2\n");
    root.report().find_saying("flag-invalid: cannot be used");
    assert!(!root.explain(&[]).stdout.contains("hunter2"));
}

#[test]
fn a_kubelet_without_the_serving_certificate_that_it_asks_for_is_inferred_to_wait() {
    let root = FakeRoot::empty();
    root.unit(
        "kubelet",
        "ExecStart=/usr/bin/kubelet --config /etc/kubelet.yaml",
    );
    root.write(
        "/etc/kubelet.yaml",
        "kind: KubeletConfiguration\nserverTLSBootstrap: true\n",
    );
    let report = root.report();
    let finding = report
        .assert_chains(&["csr-pending"])
        .find_saying("csr-pending: serving certificate");
    assert_eq!((finding.basis, finding.line), (Basis::Inferred, Some(2)));
    assert!(finding.fix().contains("kubectl certificate approve"));

    root.unit(
        "kubelet",
        "ExecStart=/bin/kubelet --config /etc/kubelet.yaml --rotate-server-certificates=false",
    );
    root.report().assert_chains(&[]);
    root.unit(
        "kubelet",
        "ExecStart=/bin/kubelet --rotate-server-certificates --cert-dir=/pki",
    );
    root.report().assert_chains(&["csr-pending"]);
    root.write(
        "/pki/kubelet-server-current.pem",
        Authority::new("ca").server().certificate,
    );
    root.report().assert_chains(&[]);
}

#[test]
fn a_variable_that_etcd_does_not_know_names_no_file() {
    let root = FakeRoot::binary_install();
    let with = |variable: &str| {
        root.write(
            ETCD_VARIABLES.path,
            format!("{}{variable}=/etc/etcd/gone.yml\n", ETCD_VARIABLES.text),
        );
        root.report()
    };
    with("ETCD_CONF_FILE").assert_chains(&[]);
    with("ETCD_CONFIG_FILE").assert_errors(&["flag-invalid"]);
}

#[test]
fn openshifts_apiserver_takes_etcd_from_its_own_file() {
    let root = FakeRoot::binary_install();
    root.write("/etc/kubernetes/config.yaml", "kind: KubeAPIServerConfig\n");
    root.write(
        APISERVER_UNIT.path,
        APISERVER_UNIT.with(
            "$KUBE_ETCD_SERVERS",
            "--openshift-config=/etc/kubernetes/config.yaml",
        ),
    );
    root.report().assert_chains(&[]);
    root.write(
        APISERVER_UNIT.path,
        APISERVER_UNIT.with("$KUBE_ETCD_SERVERS", ""),
    );
    root.report().find("flag-invalid: no --etcd-servers");
}

#[test]
fn a_headline_fits_a_terminal_whatever_the_names() {
    let root = FakeRoot::binary_install();
    let long = "--cluster-signing-kube-apiserver-client-cert-file=/etc/kubernetes/pki/gone.crt";
    root.unit(
        "kube-controller-manager",
        &format!("ExecStart=/usr/bin/kube-controller-manager {long} \\ \n-v=2"),
    );
    root.unit(
        "kube-scheduler",
        &format!("ExecStart=/usr/bin/kube-scheduler {long}x -leader-elect --tls-cert-file=/none"),
    );
    let report = root.report();
    assert!(
        report.has("unit-syntax") && report.has("flag-invalid"),
        "{report}"
    );
    for finding in &report.findings {
        let headline = format!("warning[{}]: {}", finding.id, finding.message);
        assert!(headline.len() < 80, "{headline}");
    }
}
