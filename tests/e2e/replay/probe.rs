//! An apicheck command against a real apiserver, stage by stage and through the VIP.

use apicheck_lab::{APICHECK, CA, KEEPALIVED_CONF, Node, VIP};

use super::{config, explain, text};

/// The shipped config, with deadlines that a busy machine cannot miss.
fn patient_config(node: &Node) -> String {
    let config = node.adopt_shipped_config("direct");
    (config.replace("timeout 4\n", "timeout 9\n"))
        .replace("--retry --timeout 3500ms", "--timeout 8")
}

#[test]
fn a_healthy_node_fits_thirty_lines_and_each_fault_is_named() {
    let node = Node::new();
    let (etcd, mut apiserver) = (node.etcd(&[]), node.apiserver(&[]));
    let _keepalived = node.keepalived(&patient_config(&node));
    node.wait_for("the VIP", || node.holds(VIP));

    let page = text(&node, &[]).success();
    assert!(page.lines().count() <= 30, "{page}");
    assert!(
        page.lines().all(|line| line.chars().count() <= 80),
        "{page}"
    );
    let vip = "VIP 192.0.2.100 (kubernetes): held by this node";
    assert_eq!(page.lines().nth(1), Some(vip));
    for seen in [
        "apicheck: ok since",
        "CN=kube-apiserver",
        "for cp1 cp2 cp3 kubernetes 10.96.0.1",
        "etcd-readiness",
    ] {
        assert!(page.contains(seen), "no {seen} in {page}");
    }
    let report = explain(&node, &[]);
    assert_eq!(report.findings, []);
    let through = &report.replay()["through_vip"][0];
    assert_eq!(through["url"], "https://192.0.2.100:6443/readyz");
    assert_eq!(through["trace"]["reason"], "ok");

    etcd.freeze();
    node.wait_for_syslog("reason=etcd-unavailable");
    let report = explain(&node, &[]);
    let failure = report
        .find("check-fails")
        .says(&["etcd-unavailable (exit 44)"]);
    assert!(failure.caused_by.is_some(), "{report}");
    text(&node, &[]);
    etcd.thaw();

    apiserver.kill();
    node.wait_for_syslog("reason=refused");
    let page = text(&node, &[]);
    assert_eq!(page.code, 65);
    for seen in [
        "apicheck: refused (exit 21) since",
        "\n  before: ",
        "×   connect",
    ] {
        assert!(page.stdout.contains(seen), "no {seen} in {page}");
    }
}

#[test]
fn the_vip_and_the_credentials_are_examined() {
    let node = Node::new();
    let _servers = (
        node.etcd(&[]),
        node.apiserver(&["--bind-address=192.0.2.11"]),
    );
    let local = format!("{APICHECK} --timeout 20 --url https://192.0.2.11:6443");
    let admin = format!("{local} --kubeconfig /etc/kubernetes/admin.conf");
    let mut keepalived = node.keepalived(&config(&admin, ""));
    node.wait_for("the VIP", || node.holds(VIP));
    let report = explain(&node, &[]);
    report
        .assert_errors(&["vip-unreachable"])
        .find("vip-unreachable")
        .says(&["refused: nothing listens", "--bind-address"]);
    report
        .find("credential-overprivileged")
        .says(&["kubeadm:cluster-admins"]);
    assert!(!report.has("vip-not-in-cert") && !report.has("cert-expiring"));
    text(&node, &[]);
    keepalived.stop();

    let candidate = ["--config", "/etc/candidate.conf"];
    node.issue_client_certificate("/etc/probe", "/CN=probe", 9);
    let humble = format!("{local} --ca {CA} --cert /etc/probe.crt --key /etc/probe.key");
    node.write(
        candidate[1],
        config(&humble, "").replace(VIP, "192.0.2.200"),
    );
    let report = explain(&node, &candidate);
    report
        .assert_errors(&[])
        .find("vip-not-in-cert")
        .says(&["192.0.2.200", "kubernetes.default"]);
    report
        .find("cert-expiring")
        .says(&["the client certificate CN=probe expires in"]);
    assert!(!report.has("credential-overprivileged") && !report.has("vip-unreachable"));
    text(&node, &candidate);

    node.add_user("probe", 900, &[]);
    node.write(candidate[1], config(&humble, "user probe"));
    let report = explain(&node, &candidate);
    report
        .assert_errors(&["differs-user"])
        .find("differs-user")
        .says(&["file-denied", "/etc/probe.key"]);
    text(&node, &candidate);
}

#[test]
fn a_usage_error_is_folded_under_the_lost_arguments() {
    let node = Node::new();
    let config = config(&format!("{APICHECK} --ca {CA}"), "").replace('"', "");
    let _keepalived = node.keepalived(&config);
    node.wait_for_syslog("exited with status 64");
    let report = explain(&node, &[]);
    report.assert_errors(&["script-arguments-lost", "check-fails"]);
    assert_eq!(
        report
            .find("check-fails")
            .says(&["usage (exit 64)"])
            .caused_by,
        Some(0)
    );
    text(&node, &[]);
}

#[test]
fn a_check_with_no_working_sink_is_warned_about() {
    let node = Node::new();
    node.add_user("probe", 900, &[]);
    node.sh("rm /dev/log");
    for (options, obstacle) in [
        ("", Some("/dev/log does not exist")),
        (
            "--log-file /dev/stderr",
            Some("is /dev/null under keepalived"),
        ),
        (
            "--log-file /var/log/apicheck.log",
            Some("cannot be written by user `probe`"),
        ),
        ("--log-file /proc/1/fd/2", Some("closed to user `probe`")),
        (
            "--log-file /tmp/apicheck.log --no-record",
            Some("--no-record"),
        ),
        ("--log-file /tmp/apicheck.log", None),
    ] {
        let command = format!("{APICHECK} --url http://127.0.0.1:1/ {options}");
        node.write(KEEPALIVED_CONF, config(&command, "user probe"));
        let report = explain(&node, &[]);
        match obstacle {
            Some(obstacle) => _ = report.find("log-unreachable").says(&[obstacle]),
            None => assert!(!report.has("log-unreachable")),
        }
    }
}

#[test]
fn a_tolerated_refusal_says_nothing_of_the_certificate() {
    let node = Node::new();
    let command = format!("{APICHECK} --insecure --tolerate refused");
    node.write(KEEPALIVED_CONF, config(&command, ""));
    let report = explain(&node, &[]);
    assert_eq!(report.replay()["passed"], true);
    assert!(!report.has("vip-not-in-cert"), "{report}");
}
